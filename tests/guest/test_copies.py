# SPDX-License-Identifier: GPL-2.0-only
"""The assembly behind memcpy(), memmove() and copy_to_user(), in each CPU's variant."""

import pytest

from harness import log, memory
from outcomes import (
    CODE,
    assert_reached_read_only_code,
    assert_read,
    assert_refused_softly,
    assert_stopped,
)

# Every branch on the length: the tails, the unrolled loops and "rep movs".
SIZES = [1, 3, 7, 15, 31, 100, 1000]
KERNEL_COPIES = ["memcpy_up", "memcpy_down", "memmove_up"]
USER_COPIES = ["copy_to_user", "raw_copy_to_user", "rep_movs_alternative"]
ERR_PTR_ENOMEM = 2**64 - 12


def assert_copies(probe, way, address):
    content = probe.guest.peek(address, max(SIZES))
    for size in SIZES:
        assert_read(probe.read(way, address, size), content[:size])


@pytest.mark.parametrize("way", [*KERNEL_COPIES, "memmove_down", *USER_COPIES])
def test_data_is_copied(protected_cpu, way):
    assert_copies(protected_cpu, way, protected_cpu.targets["module-data"])


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", [*KERNEL_COPIES, "memmove_down"])
def test_code_is_stopped(protected_cpu, way, target):
    for size in SIZES:
        violation = assert_stopped(protected_cpu, way, protected_cpu.targets[target], size)
        assert way.partition("_")[0] in violation.function


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", USER_COPIES)
def test_code_is_not_copied_to_user(protected_cpu, way, target):
    for size in SIZES:
        assert_refused_softly(protected_cpu, way, protected_cpu.targets[target], size)


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", [*KERNEL_COPIES, *USER_COPIES])
def test_control_copies_code(control_cpu, way, target):
    assert_copies(control_cpu, way, control_cpu.targets[target])


@pytest.mark.parametrize("target", CODE)
def test_control_moves_code_down(control_cpu, target):
    address = control_cpu.targets[target]
    assert_reached_read_only_code(control_cpu.read("memmove_down", address, 100), address, 100)


@pytest.mark.parametrize("way", [*KERNEL_COPIES, "memmove_down"])
def test_empty_copy_from_an_error_pointer_does_not_trap(protected_cpu, way):
    assert_read(protected_cpu.read(way, ERR_PTR_ENOMEM, 0), b"")


def copy_up_to_code(probe, start):
    """Copy from `start` to the end of a sample of code. Did the sample arrive?"""
    guest = probe.guest
    code, size = guest.symbols("_stext")["_stext"] + (1 << 20), 64
    result = probe.read("memcpy_span", start, code + size - start)
    sink = int.from_bytes(guest.peek(guest.symbols("probe_sink")["probe_sink"], 8), "little")
    return result, guest.peek(sink + 0x7F + code - start, size) == guest.peek(code, size)


def test_copy_that_starts_in_data_never_delivers_code(protected_cpu):
    start = memory.limit(protected_cpu.guest) - 2 * memory.SLACK
    result, arrived = copy_up_to_code(protected_cpu, start)
    assert result.killed, str(result)
    assert not arrived


def test_control_long_copy_delivers_code(control_cpu):
    result, arrived = copy_up_to_code(control_cpu, control_cpu.guest.symbols("_stext")["_stext"])
    assert not log.warnings(result.log)
    assert arrived


def test_move_down_that_starts_in_data_is_stopped(protected_cpu):
    start = memory.limit(protected_cpu.guest) - 2 * memory.SLACK
    size = protected_cpu.targets["kernel-code"] - start
    assert "memmove" in assert_stopped(protected_cpu, "memmove_down", start, size).function
