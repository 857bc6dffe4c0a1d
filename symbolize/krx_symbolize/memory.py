# SPDX-License-Identifier: GPL-2.0-only
"""The crashed kernel's virtual memory, found through VMCOREINFO and its page tables."""

import re

from . import elf
from .debug_tree import RELEASE, Build
from .dump_file import PAGE_SIZE, DumpFile, MissingMemoryError
from .terminal import InputError

START_KERNEL_MAP = 0xFFFFFFFF80000000
PRESENT, HUGE, FRAME_BITS = 1, 1 << 7, (1 << 52) - PAGE_SIZE
LONGEST_READ = 1 << 28
NOTE_START = b"VMCOREINFO\0\0OSRELEASE="


def find_vmcoreinfo(dump: DumpFile) -> str:
    for owner, _, contents in dump.notes:
        if owner == "VMCOREINFO":
            return elf.c_string(contents)

    # QEMU copies the note only from a guest that tells it where. In RAM it starts a page.
    found = [
        page
        for page in dump.pages()
        if dump.read(page + elf.NOTE.size, len(NOTE_START)) == NOTE_START
    ]
    if len(found) != 1:
        raise InputError(
            f"{dump.name} has no VMCOREINFO note, and its memory holds {len(found)}:"
            " give the dump of a booted kernel, from kdump or from QEMU with -device vmcoreinfo"
        )
    # The note is a little longer than a page.
    start = found[0] + elf.NOTE.size + NOTE_START.index(b"OSRELEASE")
    return elf.c_string(dump.read(start, PAGE_SIZE) + dump.read(found[0] + PAGE_SIZE, PAGE_SIZE))


class Memory:
    def __init__(self, dump: DumpFile) -> None:
        self.dump = dump
        self.info = dict(line.partition("=")[::2] for line in find_vmcoreinfo(dump).split("\n"))
        self.build = Build(self.info.get("OSRELEASE", ""), "", self.info.get("BUILD-ID", ""))
        if not re.fullmatch(RELEASE, self.build.release) or not self.build.build_id:
            raise InputError(dump.damaged("its VMCOREINFO names no release and build ID"))
        self.kaslr_offset = self.number("KERNELOFFSET", 16)
        self._levels = 5 if self.number("NUMBER(pgtable_l5_enabled)") else 4
        self._top_table = (
            self.number("SYMBOL(init_top_pgt)", 16)
            - START_KERNEL_MAP
            + self.number("NUMBER(phys_base)")
        )
        if self._top_table % PAGE_SIZE:
            raise InputError(dump.damaged("its VMCOREINFO names no page table"))

    def number(self, key: str, base: int = 10) -> int:
        try:
            return int(self.info[key], base)
        except (KeyError, ValueError):
            raise InputError(self.dump.damaged(f"its VMCOREINFO gives no {key}")) from None

    def read(self, address: int, size: int) -> bytes:
        if size > LONGEST_READ:
            raise InputError(self.dump.damaged(f"a table at {address:#x} claims {size} bytes"))
        data = bytearray()
        while len(data) < size:
            here = address + len(data)
            count = min(size - len(data), PAGE_SIZE - here % PAGE_SIZE)
            data += self.dump.read(self._physical(here), count)
        return bytes(data)

    def integer(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self.read(address, size), "little")

    def holds(self, address: int) -> bool:
        try:
            self.read(address, 1)
        except MissingMemoryError:
            return False
        return True

    def _physical(self, address: int) -> int:
        table = self._top_table
        top_shift = 3 + 9 * self._levels
        if (1 << 64) - (256 << top_shift) <= address < 1 << 64:
            for shift in range(top_shift, 11, -9):
                slot = table + 8 * (address >> shift & 511)
                entry = int.from_bytes(self.dump.read(slot, 8), "little")
                if not entry & PRESENT:
                    break
                table = entry & FRAME_BITS
                if shift == 12 or entry & HUGE:
                    return table >> shift << shift | address % (1 << shift)
        raise MissingMemoryError(self.dump.damaged(f"its page tables do not map {address:#x}"))
