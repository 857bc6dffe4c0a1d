# SPDX-License-Identifier: GPL-2.0-only
"""The CPUs in a dump: their registers, and the words on their stacks."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .dump_file import PAGE_SIZE
from .layout import Layout
from .memory import Memory
from .terminal import InputError

NT_PRSTATUS = 1
# RIP, CS and RSP in a struct elf_prstatus.
REGISTERS = struct.Struct("<240xQQ8xQ")
CORE_NOTE_HEAD = 20
MOST_CPUS = 8192
KERNEL_CS = 0x10
KERNEL_SS = (0x18, 0)
STACK_SIZE = 4 * PAGE_SIZE
# A task's, an interrupt's, and those of exceptions.
MOST_STACKS = 6


class Cpu(NamedTuple):
    number: int
    rip: int
    cs: int
    rsp: int


class Word(NamedTuple):
    value: int
    was_interrupted: bool


def cpus(memory: Memory, layout: Layout) -> list[Cpu]:
    dump = memory.dump
    saved = [data for owner, kind, data in dump.notes if (owner, kind) == ("CORE", NT_PRSTATUS)]
    if not saved or len(saved) > MOST_CPUS or any(len(data) < REGISTERS.size for data in saved):
        raise InputError(dump.damaged("the registers of its CPUs are missing"))
    numbers = kdump_numbers(memory, layout) if "CRASHTIME" in memory.info else {}
    return [
        Cpu(numbers.get(data[: REGISTERS.size], index), *REGISTERS.unpack_from(data))
        for index, data in enumerate(saved)
    ]


def kdump_numbers(memory: Memory, layout: Layout) -> dict[bytes, int]:
    """kdump leaves offline CPUs out, so only the kernel's copy of a note tells whose it is."""
    notes = memory.integer(layout.variable("crash_notes")) + CORE_NOTE_HEAD
    offsets = layout.variable("__per_cpu_offset")
    count = min(memory.integer(layout.variable("nr_cpu_ids"), 4), MOST_CPUS)
    return {
        memory.read((notes + memory.integer(offsets + 8 * cpu)) % (1 << 64), REGISTERS.size): cpu
        for cpu in range(count)
    }


def is_kernel_frame(words: tuple[int, ...]) -> bool:
    """Whether these are the RIP, CS, RFLAGS, RSP and SS of an interrupt in the kernel."""
    return len(words) == 5 and words[1] == KERNEL_CS and words[2] & 2 != 0 and words[4] in KERNEL_SS


def stack_end(memory: Memory, start: int) -> int:
    """A guard page ends each stack. Those that have none are aligned to their size."""
    page = start - start % PAGE_SIZE
    for end in range(page + PAGE_SIZE, page + STACK_SIZE + 1, PAGE_SIZE):
        if not memory.holds(end):
            return end
    return start - start % STACK_SIZE + STACK_SIZE


def stacks(memory: Memory, rsp: int) -> Iterator[tuple[int, list[Word]]]:
    """The stack at `rsp`, then each that it interrupted."""
    start = rsp - rsp % 8
    if not memory.holds(start):
        # After an overflow, RSP is in the guard page below.
        start += PAGE_SIZE - start % PAGE_SIZE
    ends: set[int] = set()
    while memory.holds(start) and len(ends) < MOST_STACKS:
        end = stack_end(memory, start)
        if end in ends:
            return
        ends.add(end)
        words = struct.unpack(f"<{(end - start) // 8}Q", memory.read(start, end - start))
        yield start, [Word(word, is_kernel_frame(words[i : i + 5])) for i, word in enumerate(words)]
        # An exception's stack begins with its frame, and an interrupt's with the former RSP.
        start = (words[-2] if is_kernel_frame(words[-5:]) else words[-1]) & ~7
