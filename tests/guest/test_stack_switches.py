# SPDX-License-Identifier: GPL-2.0-only
"""Entry code and stack switches check a stack pointer that comes from memory.

No exception can be delivered on a stack in code. So many cases end in a double fault, and boot a
guest of their own, whose console shows where the CPU was and what it had read.
"""

from contextlib import suppress
from dataclasses import dataclass

import pytest

from harness import log
from harness.crash import Crash, first_crash
from harness.guest import GuestDied
from harness.host import HarnessError
from harness.memory import PAGE
from harness.probe import boot_with_probe
from harness.qemu import Machine
from outcomes import CODE, assert_reached_read_only_code, assert_read, assert_stopped, word
from stacks import MARK, inside, spare_stack

TRAP = bytes.fromhex("0fb9c0")
MOVE_RAX_TO_RSP = bytes.fromhex("4889c4")
ROUTINE_BYTES = 512

# The driver's way, and the routine that has its check.
ROUTINES = {
    "next_task": "__switch_to_asm",
    "next_stack": "__switch_to_asm",
    "exception_stack": "asm_exc_segment_not_present",
    "rewound_stack": "rewind_stack_and_make_dead",
    "efi_frame": "__efi_call",
    "irq_stack": "read_irq_stack",
    "interrupted_stack": "read_interrupted_stack",
    "wakeup_stack": "wakeup_long64",
    "resumed_stack": "do_suspend_lowlevel",
}

# Each costs a boot.
FATAL_TARGETS = pytest.mark.parametrize(
    "target", ["kernel-code", pytest.param("module-code", marks=pytest.mark.long)]
)


def code_at(guest, start):
    """In two parts, because the routine's page may be the last of its module."""
    code = guest.peek(start, min(PAGE - start % PAGE, ROUTINE_BYTES))
    with suppress(HarnessError):
        code += guest.peek(start + len(code), ROUTINE_BYTES)
    return code


def locate(probe, way):
    """The routine's code, and the argument that the way needs."""
    start, lookup = probe.guest.symbols(ROUTINES[way], "kallsyms_lookup_name").values()
    code = code_at(probe.guest, start)
    if way == "exception_stack":
        return code, start + code.index(MOVE_RAX_TO_RSP)
    return code, lookup if way in ("wakeup_stack", "resumed_stack") else start


def switch(probe, way, address):
    _, argument = locate(probe, way)
    return probe.read(way, address, argument)


@dataclass(frozen=True)
class Death:
    address: int
    word: int
    """What the address held."""
    routine: bytes
    crash: Crash
    console: str


def die(kernel, way, target):
    with boot_with_probe(kernel, Machine(cpus=1, memory_mib=256)) as probe:
        address = inside(probe, target)
        content = int.from_bytes(probe.guest.peek(address, 8), "little")
        routine, argument = locate(probe, way)
        with pytest.raises(GuestDied, match="Kernel panic"):
            probe.read(way, address, argument)
        console = probe.guest.console
    return Death(address, content, routine, first_crash(console), console)


def assert_died_at_the_check(death, way):
    assert death.crash.function == ROUTINES[way], death.console
    assert death.routine[death.crash.offset :].startswith(TRAP), death.console
    assert f"{death.word:016x}" not in death.console


@pytest.mark.parametrize("way", ["next_stack", "exception_stack", "efi_frame"])
def test_stack_in_data_is_read(protected, way):
    assert_read(switch(protected, way, spare_stack(protected)), word(MARK))


@pytest.mark.parametrize("way", ["irq_stack", "wakeup_stack", "resumed_stack"])
def test_stack_in_data_is_written(protected, way):
    top = spare_stack(protected)
    assert_read(switch(protected, way, top), b"")
    assert any(protected.guest.peek(top - 8, 8))


def test_task_dies_quietly_on_a_stack_in_data(protected):
    top = spare_stack(protected)
    result = switch(protected, "rewound_stack", top)
    assert (result.killed, result.violations) == (True, 0), str(result)
    assert not log.warnings(result.log), str(result)
    assert any(protected.guest.peek(top - 8, 8))


def test_interrupted_stack_in_data_is_read(protected):
    """It has to be writable, for the wipe that follows the call."""
    assert_read(protected.read("interrupted_stack", spare_stack(protected)), word(MARK))


@pytest.mark.long
def test_task_in_data_is_read(protected_kernel):
    # What it holds is no stack. Every case that switches to one passes this check with a real task.
    death = die(protected_kernel, "next_task", "module-data")
    assert death.crash.registers["RSP"] == death.word, death.console


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", ["next_task", "efi_frame", "irq_stack"])
def test_code_is_stopped_before_the_switch(protected, way, target):
    _, argument = locate(protected, way)
    violation = assert_stopped(protected, way, inside(protected, target), argument)
    assert violation.function == ROUTINES[way]


@FATAL_TARGETS
@pytest.mark.parametrize(
    "way", ["next_stack", "exception_stack", "interrupted_stack", "wakeup_stack", "resumed_stack"]
)
def test_code_is_stopped_after_the_switch(protected_kernel, way, target):
    death = die(protected_kernel, way, target)
    assert death.crash.reason == "double fault", death.console
    assert_died_at_the_check(death, way)


@FATAL_TARGETS
def test_code_is_stopped_as_the_stack_of_a_dying_task(protected_kernel, target):
    # The oops ends in the same routine, so the machine cannot go on.
    death = die(protected_kernel, "rewound_stack", target)
    assert log.violations(death.console)[0].function == ROUTINES["rewound_stack"]
    assert_died_at_the_check(death, "rewound_stack")


@pytest.mark.parametrize("target", CODE)
def test_control_reads_code_as_the_interrupted_stack(control, target):
    address = inside(control, target)
    assert_read(control.read("interrupted_stack", address), control.guest.peek(address, 8))


@FATAL_TARGETS
@pytest.mark.parametrize(
    "way, register",
    [("next_task", "RSP"), ("next_stack", "RBP"), ("exception_stack", "RSI"), ("efi_frame", "RBP")],
)
def test_control_shows_code_in_a_register(control_kernel, way, register, target):
    death = die(control_kernel, way, target)
    assert death.crash.registers[register] == death.word, death.console


@pytest.mark.parametrize("target", CODE)
def test_control_writes_to_code_as_the_irq_stack(control, target):
    address = inside(control, target)
    assert_reached_read_only_code(control.read("irq_stack", address), address, 0)


@FATAL_TARGETS
@pytest.mark.parametrize(
    "way, writer",
    [
        ("rewound_stack", "rewind_stack_and_make_dead"),
        ("wakeup_stack", "do_suspend_lowlevel"),
        ("resumed_stack", "restore_processor_state"),
    ],
)
def test_control_pushes_to_code(control_kernel, way, writer, target):
    death = die(control_kernel, way, target)
    assert (death.crash.reason, death.crash.function) == ("double fault", writer), death.console
    for register in ("RSP", "CR2"):
        assert abs(death.crash.registers[register] - death.address) < 32, death.console
