# SPDX-License-Identifier: GPL-2.0-only
"""A crash dump in any format: its notes and its physical memory."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import BinaryIO

from . import elf
from .terminal import InputError

PAGE_SIZE = 4096
MOST_NOTE_BYTES = 1 << 24


class MissingMemoryError(InputError):
    """The dump lacks a page, or the kernel had not mapped it."""


def damaged(name: str, how: str) -> str:
    return f"{name} is truncated or damaged, as {how}: copy it again, or use the log"


class DumpFile(ABC):
    def __init__(self, stream: BinaryIO) -> None:
        self.name = str(stream.name)
        self.notes: list[tuple[str, int, bytes]] = []
        self._stream = stream
        self._length = stream.seek(0, os.SEEK_END)
        self._note_bytes = 0
        with elf.blaming(self.damaged("its headers cannot be read")):
            self._read_headers()

    def damaged(self, how: str) -> str:
        return damaged(self.name, how)

    def read(self, address: int, size: int) -> bytes:
        """Physical memory, within one page."""
        page = self._page(address - address % PAGE_SIZE)
        if page is None:
            raise MissingMemoryError(self.damaged(f"it lacks the physical address {address:#x}"))
        return page[address % PAGE_SIZE :][:size]

    @abstractmethod
    def pages(self) -> Iterator[int]:
        """The address of each."""

    @abstractmethod
    def _page(self, address: int) -> bytes | None: ...

    @abstractmethod
    def _read_headers(self) -> None: ...

    def _expect(self, offset: int, size: int) -> None:
        if size and offset + size > self._length:
            raise InputError(
                self.damaged(f"it has {self._length} bytes of at least {offset + size}")
            )

    def _bytes(self, offset: int, size: int) -> bytes:
        self._expect(offset, size)
        if size:
            self._stream.seek(offset)
        return self._stream.read(size)

    def _read_notes(self, offset: int, size: int) -> None:
        self._note_bytes += size
        if self._note_bytes > MOST_NOTE_BYTES:
            raise InputError(self.damaged(f"its notes exceed {MOST_NOTE_BYTES} bytes"))
        self.notes += elf.notes(self._bytes(offset, size))
