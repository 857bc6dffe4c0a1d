# SPDX-License-Identifier: GPL-2.0-only
"""The direct map does not show code, and freed code leaves no copy behind."""

import pytest

from harness import log
from harness.memory import PAGE, direct_map_address
from outcomes import CODE, DATA, assert_read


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
