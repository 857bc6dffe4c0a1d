# SPDX-License-Identifier: GPL-2.0-only
"""The BPF JIT checks its loads, and hides an ordinary user's constants."""

import pytest

from harness import memory
from outcomes import CODE, DATA, assert_reached_read_only_code, assert_read, word
from stacks import MARK, inside, spare_stack

LOADS = {"bpf_load": 8, "bpf_signed_load": 4, "bpf_arena_load": 8}
# By what the generated code does first with its frame, once the callee has returned.
FRAME_LOADS = ["bpf_frame", "bpf_trampoline_program"]
FRAME_STORES = ["bpf_trampoline_function", "bpf_trampoline_caller"]
GADGET = 0x3C5F58C3


def assert_reads(probe, way, target, size=8):
    address = probe.targets[target]
    assert_read(probe.read(way, address), probe.guest.peek(address, size))


def assert_stopped_in_generated_code(result):
    assert (result.killed, result.violations) == (True, 1), str(result)
    assert "violation: read of the code region in unnamed code\n" in result.log


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", [*LOADS, "bpf_atomic", "bpf_tail_call"])
def test_code_is_stopped(protected, way, target):
    assert_stopped_in_generated_code(protected.read(way, protected.targets[target]))


@pytest.mark.parametrize("target", DATA)
@pytest.mark.parametrize("way", [*LOADS, "bpf_probe_load"])
def test_data_is_read(protected, way, target):
    assert_reads(protected, way, target, LOADS.get(way, 8))


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", [*LOADS, "bpf_probe_load"])
def test_control_reads_code(control, way, target):
    assert_reads(control, way, target, LOADS.get(way, 8))


def test_load_that_may_fault_gives_zero_for_code_and_for_a_hole(protected):
    # The second address passes the check, and takes the program's exception table.
    hole = 0xFFFF_FFFF_0000_0000
    assert not any(each.overlaps(hole, hole + 8) for each in memory.mappings(protected.guest))
    (register,) = protected.guest.symbols("bpf_prog_kallsyms_add").values()
    for address in [*(protected.targets[target] for target in CODE), hole]:
        assert_read(protected.read("bpf_probe_load", address, register), word(0))


def test_atomic_works_on_data_and_reaches_code_in_the_control(protected, control):
    assert_reads(protected, "bpf_atomic", "module-data")
    address = control.targets["module-code"]
    assert_reached_read_only_code(control.read("bpf_atomic", address), address, 8)


def test_tail_call_reads_data_and_in_the_control_code(protected, control):
    assert_read(protected.read("bpf_tail_call", protected.targets["kernel-data"]), word(1))
    assert_read(control.read("bpf_tail_call", control.targets["kernel-code"]), word(1))


def forge_frame(probe, way, address):
    (prepare,) = probe.guest.symbols("arch_prepare_bpf_trampoline").values()
    return probe.read(way, address, prepare)


def assert_frame_is_read(probe, way, target):
    address = inside(probe, target)
    assert_read(forge_frame(probe, way, address), probe.guest.peek(address, 8))


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", [*FRAME_LOADS, *FRAME_STORES])
def test_frame_in_code_is_stopped(protected, way, target):
    assert_stopped_in_generated_code(forge_frame(protected, way, inside(protected, target)))


@pytest.mark.parametrize("target", DATA)
@pytest.mark.parametrize("way", FRAME_LOADS)
def test_frame_in_data_is_read(protected, way, target):
    assert_frame_is_read(protected, way, target)


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", FRAME_LOADS)
def test_control_reads_frame_in_code(control, way, target):
    assert_frame_is_read(control, way, target)


@pytest.mark.parametrize("way", FRAME_STORES)
def test_trampoline_returns_through_frame_in_data(protected, way):
    assert_read(forge_frame(protected, way, spare_stack(protected)), word(MARK))


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", FRAME_STORES)
def test_control_stores_to_frame_in_code(control, way, target):
    frame = inside(control, target)
    assert_reached_read_only_code(forge_frame(control, way, frame), frame - 8, 0)


def plants_gadget(probe):
    start = int.from_bytes(bytes.fromhex(probe.read("bpf_constant", 0, GADGET).output), "little")
    return GADGET.to_bytes(4, "little") in probe.guest.peek(start, 64)


def test_unprivileged_constants_are_blinded(protected, control):
    assert not plants_gadget(protected)
    assert plants_gadget(control)
