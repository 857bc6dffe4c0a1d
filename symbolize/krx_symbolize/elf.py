# SPDX-License-Identifier: GPL-2.0-only
"""What debug files and dumps have in common as ELF files."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from .terminal import InputError, decode

MAGIC = b"\x7fELF"
SYMBOL = struct.Struct("<IBBHQQ")
NOTE = struct.Struct("<III")
STT_FUNC, STT_SECTION = 2, 3
STB_GLOBAL = 1


class Symbol(NamedTuple):
    name: str
    section: int
    value: int
    size: int
    is_function: bool
    is_global: bool


@contextmanager
def blaming(message: str) -> Iterator[None]:
    """Turn the many ways in which parsing a damaged file fails into one error."""
    try:
        yield
    except (
        ELFError,
        ConstructError,
        struct.error,
        ArithmeticError,
        AssertionError,
        LookupError,
        MemoryError,
        OSError,
        ValueError,
    ) as error:
        raise InputError(message) from error


def open_x86_64(stream: BinaryIO) -> ELFFile:
    elf = ELFFile(stream)
    if (elf.elfclass, elf["e_machine"]) != (64, "EM_X86_64"):
        raise InputError(f"{stream.name} is for another architecture: only x86-64 is supported")
    return elf


def c_string(strings: bytes, start: int = 0) -> str:
    end = strings.find(b"\0", start)
    return decode(strings[start : end if end >= 0 else None])


def symbols(table: bytes, strings: bytes) -> Iterator[Symbol]:
    """The named ones, in order. Unlike pyelftools, this can read a table from a dump's memory."""
    for name, info, _, section, value, size in SYMBOL.iter_unpack(table):
        kind, binding = info & 0xF, info >> 4
        if name and section and kind < STT_SECTION:
            yield Symbol(
                c_string(strings, name),
                section,
                value,
                size,
                kind == STT_FUNC,
                binding == STB_GLOBAL,
            )


def notes(data: bytes) -> Iterator[tuple[str, int, bytes]]:
    """Each note's owner, type and contents."""
    position = 0
    while position + NOTE.size <= len(data):
        name_size, size, kind = NOTE.unpack_from(data, position)
        if not name_size:
            return
        name = position + NOTE.size
        start = name + name_size + -name_size % 4
        if start + size > len(data):
            raise ValueError("a note runs past its segment")
        yield c_string(data[name:start]), kind, data[start : start + size]
        position = start + size + -size % 4
