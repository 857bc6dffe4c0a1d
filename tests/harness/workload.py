# SPDX-License-Identifier: GPL-2.0-only
"""Work that leaves its traces in a guest's memory. It needs the programs of tests/programs."""

# Code of every kind, some of it freed again: modules, BPF programs, trampolines, kprobe slots.
WORKLOAD = """
    modprobe -a ext4 virtio_net loop; rmmod loop
    ip link set lo up
    for kind in ebpf socket seccomp xdp; do bpf $kind; done
    cd /sys/kernel/tracing
    echo function_graph > current_tracer; echo nop > current_tracer
    echo do_sys_openat2 > set_ftrace_filter; echo function > current_tracer
    echo p:hit version_proc_show+9 > kprobe_events; echo r:back vfs_read >> kprobe_events
    echo 1 > events/kprobes/enable; echo 1 > events/sched/enable; cat /proc/version
    bpf ebpf 'touch /tmp/loaded; sleep 3600' > /dev/null 2>&1 &
    while [ ! -e /tmp/loaded ]; do usleep 10000; done
"""
