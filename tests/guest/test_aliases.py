# SPDX-License-Identifier: GPL-2.0-only
"""Code has no second mapping, and leaves no copy behind. QEMU is the witness."""

import re

import pytest

from harness import log
from harness.guest import boot
from harness.memory import PAGE
from harness.probe import boot_with_probe
from harness.qemu import Machine
from outcomes import CODE, DATA, assert_read

KERNEL_MAP = 0xFFFFFFFF80000000
LARGE_PAGE = 2 << 20
TLB_ENTRY = re.compile(r"^(\w{16}): (\w{16}) (\S{9})", re.MULTILINE)

# Module code, an ftrace trampoline, kprobe slots and a BPF program.
WORKLOAD = """
    modprobe -a ext4 virtio_net loop; rmmod loop
    cd /sys/kernel/tracing
    echo do_sys_openat2 > set_ftrace_filter; echo function > current_tracer
    echo p:hit version_proc_show+9 > kprobe_events; echo 1 > events/kprobes/hit/enable
    bpf ebpf 'touch /tmp/loaded; sleep 3600' > /dev/null 2>&1 &
    while [ ! -e /tmp/loaded ]; do usleep 10000; done
"""


def direct_map_address(guest, address):
    base = guest.peek(guest.symbols("page_offset_base")["page_offset_base"], 8)
    return int.from_bytes(base, "little") + guest.physical(address)


def second_mappings(guest):
    """The pages that are not executable, but show a frame that is code elsewhere."""
    code, others = set(), []
    for virtual, frame, flags in TLB_ENTRY.findall(guest.ask_qemu("info tlb")):
        address = int(virtual, 16)
        for offset in range(0, LARGE_PAGE if flags[2] == "P" else PAGE, PAGE):
            if address >= KERNEL_MAP and flags[0] != "X":
                code.add(int(frame, 16) + offset)
            else:
                others.append((address + offset, int(frame, 16) + offset))
    assert len(code) > 1000
    return [hex(address) for address, frame in others if frame in code]


def test_no_code_frame_has_a_second_mapping(protected_kernel, programs):
    with boot_with_probe(protected_kernel, files=programs) as probe:
        probe.guest.run(WORKLOAD)
        assert not second_mappings(probe.guest)


def test_control_maps_code_frames_twice(control):
    assert len(second_mappings(control.guest)) > 1000


@pytest.mark.parametrize("target", CODE)
def test_direct_map_does_not_show_code(protected, target):
    alias = direct_map_address(protected.guest, protected.targets[target])
    result = protected.read("load8", alias)
    assert result.killed, str(result)
    assert log.page_faults(result.log) == [log.PageFault(alias, "read")]


@pytest.mark.parametrize("target", DATA)
def test_direct_map_shows_data(protected, target):
    guest, address = protected.guest, protected.targets[target]
    assert_read(protected.read("load8", direct_map_address(guest, address)), guest.peek(address, 8))


@pytest.mark.parametrize("target", CODE)
def test_control_direct_map_shows_code(control, target):
    guest, address = control.guest, control.targets[target]
    assert_read(control.read("load8", direct_map_address(guest, address)), guest.peek(address, 8))


def pages_that_outlive_a_module(guest):
    """How many of ext4's code pages still hold the same bytes after it is unloaded."""
    guest.run("modprobe ext4")
    start = int(guest.output("cat /sys/module/ext4/sections/.text"), 16)
    frames = [guest.physical(start + page * PAGE) for page in range(64)]

    def contents():
        return [guest.ask_qemu(f"xp /8xg {frame + PAGE // 2:#x}") for frame in frames]

    loaded = contents()
    guest.run("modprobe -r ext4")
    return sum(before == after for before, after in zip(loaded, contents(), strict=True))


def test_freed_code_is_wiped(protected):
    assert pages_that_outlive_a_module(protected.guest) == 0


def test_control_leaves_freed_code_behind(control):
    assert pages_that_outlive_a_module(control.guest) > 0


def test_rodata_off_cannot_bring_the_alias_back(protected_kernel):
    with boot(protected_kernel, Machine(parameters="rodata=off")) as guest:
        assert "krx: ignoring rodata=off" in guest.boot_log
        assert not second_mappings(guest)
