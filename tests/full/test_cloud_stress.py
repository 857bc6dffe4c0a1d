# SPDX-License-Identifier: GPL-2.0-only
"""stress-ng, while modules come and go and tracers start and stop."""

import os
import re

import pytest

import stress_ng
from debian_root import boot_with_root, in_root
from flavours import CLOUD

pytestmark = pytest.mark.long

SECONDS = int(os.environ.get("KRX_STRESS_SECONDS", "3600"))
STRESSORS = """
    af-alg clone dentry dev-shm epoll fork futex get io-uring key madvise mmap mprotect mq
    msg open pipe pkey procfs pthread ptrace seccomp sem sigsegv sock sockpair splice switch
    timer udp userfaultfd vm x86syscall
"""
MODULES = "xfs btrfs nf_tables wireguard kvm-amd dm-crypt"

CHURN = f"""
    cd /sys/kernel/tracing
    while [ ! -e /tmp/stop ]; do
        for module in {MODULES}; do modprobe $module; modprobe -r $module; done
        echo 'vfs_*' > set_ftrace_filter
        for tracer in function function_graph nop; do echo $tracer > current_tracer; sleep 1; done
        echo r:back do_sys_openat2 > kprobe_events
        echo 1 > events/kprobes/enable; echo 1 > events/sched/enable; sleep 1
        echo 0 > events/enable; echo > kprobe_events
        echo round
    done
"""


def test_no_violation_warning_or_hang(tmp_path):
    stress = f"stress-ng --temp-path /tmp --seq 2 --timeout 2 --with {','.join(STRESSORS.split())}"
    with boot_with_root(CLOUD, tmp_path) as guest:
        script = f"""
            ({CHURN}) & churn=$!
            end=$(($(date +%s) + {SECONDS}))
            while [ $(date +%s) -lt $end ]; do {stress} && :; echo "status $?"; done
            touch /tmp/stop; wait $churn
        """
        result = in_root(guest, script)
        assert " successful run completed" in result.output
        assert not stress_ng.faults(result.output)
        assert "round" in result.output.split()
        assert not re.findall(r".*(?:krx:|WARNING:|BUG:|Call Trace|stall).*", result.log)
        assert guest.violations() == 0
        assert guest.output("cat /sys/kernel/krx/wx_pages") == "0"
