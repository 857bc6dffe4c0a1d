# SPDX-License-Identifier: GPL-2.0-only
"""A call through a pointer in memory reads that memory."""

from outcomes import assert_read, assert_stopped, word

CALLEE_RESULT = word(0xCA11ED)


def slot_in_code(probe):
    symbols = probe.guest.symbols("probe_code_with_slot", "probe_callee_slot")
    start = symbols["probe_code_with_slot"]
    pointer = probe.guest.peek(symbols["probe_callee_slot"], 8)
    return start + probe.guest.peek(start, 128).index(pointer)


def test_pointer_in_data_is_called(protected):
    slot = protected.guest.symbols("probe_callee_slot")["probe_callee_slot"]
    assert_read(protected.read("call", slot), CALLEE_RESULT)


def test_pointer_in_code_is_stopped(protected):
    for slot in slot_in_code(protected), protected.targets["kernel-code"]:
        assert assert_stopped(protected, "call", slot).function == "read_call"


def test_control_calls_pointer_in_code(control):
    assert_read(control.read("call", slot_in_code(control)), CALLEE_RESULT)
