# SPDX-License-Identifier: GPL-2.0-only
"""Each way to read works on data, is stopped on code, and reads code once kR^X is off.

The true bytes come from QEMU, so the guest has no say in what is expected of it.
"""

import pytest

from outcomes import CODE, DATA, assert_read, assert_stopped, ip_checksum, word


def first(size):
    return lambda memory: memory[:size]


def string(memory):
    return memory[: memory.index(0)]


# What the driver's read_<way>() learns, given the memory at its target.
WAYS = {
    "load1": first(1),
    "load2": first(2),
    "load4": first(4),
    "load8": first(8),
    "field_small": first(8),
    "field_negative": first(8),
    "field_past_guard": first(8),
    "field_huge": first(8),
    "field_huge_negative": first(8),
    "index": first(1),
    "index_scaled": first(8),
    "index_32bit": first(1),
    "index_masked": first(1),
    "symbol_index": first(1),
    "either_pointer": first(8),
    "pointer_chain": first(8),
    "unless_error": first(8),
    "loop_up": first(64),
    "loop_down": first(64),
    "struct_small": first(24),
    "struct_large": first(512),
    "struct_argument": first(24),
    "compare": first(1),
    "arithmetic": first(8),
    "builtin_memcpy": first(23),
    "builtin_memcmp": first(2),
    "rep_movs": first(200),
    "test_bit": first(8),
    "percpu": first(8),
    "percpu_index": first(1),
    "ip_fast_csum": lambda memory: ip_checksum(memory[:20]),
    "zeropad": first(8),
    "memcmp": first(10),
    "strlen": lambda memory: word(len(string(memory))),
    "strscpy": lambda memory: string(memory)[:63],
}
# These read in the kernel's library. All others read in the driver itself.
LIBRARY = {"memcmp": "memcmp", "strlen": "strlen", "strscpy": "sized_strscpy"}


def assert_learns_the_truth(probe, way, target):
    address = probe.targets[target]
    assert_read(probe.read(way, address), WAYS[way](probe.guest.peek(address, 2048)))


@pytest.mark.parametrize("target", DATA)
@pytest.mark.parametrize("way", WAYS)
def test_data_is_read(protected, way, target):
    assert_learns_the_truth(protected, way, target)


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_code_is_stopped(protected, way, target):
    violation = assert_stopped(protected, way, protected.targets[target])
    place = (LIBRARY[way], None) if way in LIBRARY else (f"read_{way}", "krx_probe")
    assert (violation.function, violation.module) == place


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_control_reads_code(control, way, target):
    assert_learns_the_truth(control, way, target)
