# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's assembly routines for checksums and special copies check their source."""

import pytest

from outcomes import (
    CODE,
    DATA,
    assert_reached_read_only_code,
    assert_read,
    assert_stopped,
    ip_checksum,
)

# The driver's way, the bytes that it reads, and the routine that has to stop it.
CASES = pytest.mark.parametrize(
    "way, size, routine",
    [
        *(("csum_partial", size, "csum_partial") for size in (8, 16, 32, 40, 100)),
        ("csum_ipv6_source", 16, "csum_ipv6_magic"),
        ("csum_ipv6_destination", 16, "csum_ipv6_magic"),
        ("csum_and_copy", 100, "memcpy"),
        ("copy_page", 8, "copy_page"),
        ("memcpy_flushcache", 100, "memcpy_flushcache"),
        ("memcpy_fromio", 100, "memcpy_fromio"),
        ("memcpy_toio", 100, "memcpy_toio"),
    ],
)


def assert_learns_the_truth(probe, way, size, target):
    content = probe.guest.peek(probe.targets[target], size)
    expected = ip_checksum(content) if way.startswith("csum") else content
    assert_read(probe.read(way, probe.targets[target], size), expected)


@pytest.mark.parametrize("target", DATA)
@CASES
def test_data_is_read(protected, way, size, routine, target):
    assert_learns_the_truth(protected, way, size, target)


@pytest.mark.parametrize("target", CODE)
@CASES
def test_code_is_stopped(protected, way, size, routine, target):
    assert routine in assert_stopped(protected, way, protected.targets[target], size).function


@pytest.mark.parametrize("target", CODE)
@CASES
def test_control_reads_code(control, way, size, routine, target):
    assert_learns_the_truth(control, way, size, target)


def test_msr_routine_reads_its_registers_from_data_alone(protected, control):
    address = protected.targets["module-data"]
    assert_read(protected.read("rdmsr_safe_regs", address), protected.guest.peek(address + 12, 4))
    for target in CODE:
        stopped = assert_stopped(protected, "rdmsr_safe_regs", protected.targets[target])
        assert stopped.function == "rdmsr_safe_regs"
        address = control.targets[target]
        assert_reached_read_only_code(control.read("rdmsr_safe_regs", address), address, 32)
