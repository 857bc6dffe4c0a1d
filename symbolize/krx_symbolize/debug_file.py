# SPDX-License-Identifier: GPL-2.0-only
"""A vmlinux or a module as it was linked, with its symbols and line tables."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from elftools.elf.constants import SH_FLAGS

from . import elf
from .elf import Symbol
from .source_lines import Addr2line, SourceLine
from .terminal import InputError

NT_GNU_BUILD_ID = 3


class Section(NamedTuple):
    name: str
    kind: str
    is_code: bool
    address: int
    offset: int
    size: int


class DebugFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._damaged = f"{path} is damaged or no ELF file: install or build it again"
        self._finders: dict[str | None, Addr2line] = {}
        with path.open("rb") as stream, elf.blaming(self._damaged):
            file = elf.open_x86_64(stream)
            self.is_module = file["e_type"] == "ET_REL"
            self.sections = [
                Section(
                    section.name,
                    section["sh_type"],
                    bool(section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR),
                    section["sh_addr"],
                    section["sh_offset"],
                    section["sh_size"],
                )
                for section in file.iter_sections()
            ]

    @property
    def has_lines(self) -> bool:
        return any(section.name == ".debug_line" for section in self.sections)

    @cached_property
    def build_id(self) -> str:
        with elf.blaming(self._damaged):
            for section in self.sections:
                if section.kind == "SHT_NOTE":
                    for owner, kind, contents in elf.notes(self.contents(section.name)):
                        if (owner, kind) == ("GNU", NT_GNU_BUILD_ID):
                            return contents.hex()
        return ""

    @cached_property
    def release(self) -> str:
        if self.is_module:
            found = re.search(rb"(?:^|\0)vermagic=([^ \0]+)", self.contents(".modinfo"))
            return elf.c_string(found[1]) if found else ""
        return self.banner.removeprefix("Linux version ").partition(" ")[0]

    @cached_property
    def banner(self) -> str:
        symbol = self.variable("linux_banner")
        return elf.c_string(self.read(symbol, symbol.size))

    @cached_property
    def symbols(self) -> list[Symbol]:
        with elf.blaming(self._damaged):
            every = elf.symbols(self.contents(".symtab"), self.contents(".strtab"))
            return [symbol for symbol in every if symbol.section < len(self.sections)]

    @cached_property
    def code_symbols(self) -> dict[str, list[Symbol]]:
        """By name, and those of one name in the file's order."""
        named = defaultdict(list)
        for symbol in self.symbols:
            if self.sections[symbol.section].is_code:
                named[symbol.name].append(symbol)
        return dict(named)

    @cached_property
    def _code_starts(self) -> list[tuple[int, int]]:
        return sorted({(s.section, s.value) for same in self.code_symbols.values() for s in same})

    def distance_to_next(self, symbol: Symbol) -> int:
        """The size that the kernel would log if it did not shuffle."""
        index = bisect_right(self._code_starts, (symbol.section, symbol.value))
        for section, value in self._code_starts[index : index + 1]:
            if section == symbol.section:
                return value - symbol.value
        home = self.sections[symbol.section]
        return home.address + home.size - symbol.value

    def extent(self, symbol: Symbol) -> int:
        """How many bytes surely moved with the symbol. A label in assembly has no size."""
        return symbol.size or self.distance_to_next(symbol)

    def variable(self, name: str) -> Symbol:
        for symbol in self.symbols:
            if symbol.name == name and symbol.is_global:
                return symbol
        raise InputError(f"{self.path} has no symbol {name}: use the debug package's vmlinux")

    def contents(self, section_name: str) -> bytes:
        for section in self.sections:
            if section.name == section_name:
                return self._read(section.offset, section.size)
        return b""

    def read(self, symbol: Symbol, size: int) -> bytes:
        section = self.sections[symbol.section]
        return self._read(section.offset + symbol.value - section.address, size)

    def link_address(self, symbol: Symbol, offset: int) -> str:
        section = f"{self.sections[symbol.section].name}+" if self.is_module else ""
        return f"{section}{symbol.value + offset:#x}"

    def lines(self, symbol: Symbol, offset: int) -> list[SourceLine]:
        # Each section of a module starts at 0.
        section = self.sections[symbol.section].name if self.is_module else None
        if section not in self._finders:
            self._finders[section] = Addr2line(self.path, section)
        return self._finders[section].lines(symbol.value + offset)

    def _read(self, offset: int, size: int) -> bytes:
        if offset < 0 or offset + size > self.path.stat().st_size:
            raise InputError(self._damaged)
        with self.path.open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)
