# SPDX-License-Identifier: GPL-2.0-only
"""What the kernel does about a violation."""

import re

import pytest

from harness import log
from harness.guest import GuestDied
from harness.probe import boot_with_probe
from harness.qemu import Machine
from outcomes import assert_read, assert_stopped

# What stops the read: a UD1, a BNDCU, or the load itself.
TRAPS = {
    "sfi": rb"\x0f\xb9\xc0",
    "mpx": rb"\x2e*\xf2[\x40\x41]\x0f\x1a",
    "pks": rb"[\x48-\x4d]\x8b",
}


def test_log_names_the_trap(protected):
    violation = assert_stopped(protected, "load8", protected.targets["kernel-code"])
    assert (violation.function, violation.module) == ("read_load8", "krx_probe")
    assert violation.offset < violation.size
    start = protected.guest.symbols("read_load8")["read_load8"]
    backend = protected.guest.output("cat /sys/kernel/krx/backend")
    assert re.match(TRAPS[backend], protected.guest.peek(start + violation.offset, 13))


def test_oops_has_a_backtrace_and_none_of_the_target(protected):
    address = protected.targets["kernel-code"]
    result = protected.read("load8", address)
    assert re.search(r"^<\d> probe_ioctl\+0x", result.log, re.MULTILINE), str(result)
    assert protected.guest.peek(address, 8)[::-1].hex() not in result.log


def test_control_has_no_interface(control):
    assert "krx" not in control.guest.output("ls /sys/kernel").split()


def test_oops_leaves_the_guest_working(protected_kernel):
    with boot_with_probe(protected_kernel, Machine(parameters="krx.violation=oops")) as probe:
        assert probe.guest.violations() == 0
        for _ in range(3):
            assert_stopped(probe, "load8", probe.targets["kernel-code"])
        assert probe.guest.violations() == 3

        data = probe.targets["kernel-data"]
        assert_read(probe.read("load8", data), b"Linux ve")
        probe.guest.run("rmmod krx_probe; insmod /krx_probe.ko")


def test_panic_stops_the_guest(protected_kernel):
    with boot_with_probe(protected_kernel, Machine(parameters="krx.violation=panic")) as probe:
        assert_read(probe.read("load8", probe.targets["kernel-data"]), b"Linux ve")
        with pytest.raises(GuestDied):
            probe.read("load8", probe.targets["kernel-code"])
        console = probe.guest.console
        assert log.violations(console)[0].function == "read_load8"
        assert "Kernel panic" in console


def test_unknown_setting_is_reported_and_protection_stays(protected_kernel):
    with boot_with_probe(protected_kernel, Machine(parameters="krx.violation=ignore")) as probe:
        assert any("krx.violation" in line for line in log.warnings(probe.guest.boot_log))
        assert_stopped(probe, "load8", probe.targets["kernel-code"])
