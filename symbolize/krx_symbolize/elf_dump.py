# SPDX-License-Identifier: GPL-2.0-only
"""The format of /proc/vmcore, of `makedumpfile -E` and of QEMU."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from . import elf
from .dump_file import PAGE_SIZE, DumpFile
from .terminal import InputError

MOST_SEGMENTS = 1 << 20
# makedumpfile sets this in e_flags when the disk fills up.
INCOMPLETE = 1


class Segment(NamedTuple):
    start: int
    size: int
    offset: int


class ElfDump(DumpFile):
    def pages(self) -> Iterator[int]:
        for start, size, _ in self._segments:
            yield from range(start + -start % PAGE_SIZE, start + size - PAGE_SIZE + 1, PAGE_SIZE)

    def _page(self, address: int) -> bytes | None:
        index = bisect_right(self._segments, address, key=lambda segment: segment.start)
        if index:
            start, size, offset = self._segments[index - 1]
            if address + PAGE_SIZE <= start + size:
                return self._bytes(offset + address - start, PAGE_SIZE)
        return None

    def _read_headers(self) -> None:
        file = elf.open_x86_64(self._stream)
        if file["e_type"] != "ET_CORE":
            raise InputError(
                f"{self.name} is no crash dump: give a vmcore, and name debug files with --debug"
            )
        if file["e_flags"] & INCOMPLETE:
            raise InputError(self.damaged("makedumpfile marked it incomplete"))
        if file.num_segments() > MOST_SEGMENTS:
            raise InputError(self.damaged(f"it claims over {MOST_SEGMENTS} segments"))

        memory = []
        for segment in file.iter_segments():
            offset, size = segment["p_offset"], segment["p_filesz"]
            self._expect(offset, size)
            if segment["p_type"] == "PT_LOAD":
                memory.append(Segment(segment["p_paddr"], size, offset))
            elif segment["p_type"] == "PT_NOTE":
                self._read_notes(offset, size)

        # kdump lists the kernel's image a second time, within the RAM around it.
        self._segments: list[Segment] = []
        end = 0
        for part in sorted(memory):
            if part.size and part.start + part.size > end:
                self._segments.append(part)
                end = part.start + part.size
