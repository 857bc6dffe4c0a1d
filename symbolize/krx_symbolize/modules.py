# SPDX-License-Identifier: GPL-2.0-only
"""The modules in a dump, each with its symbol table as the loader left it."""

from collections.abc import Iterator
from functools import cached_property

from . import elf
from .debug_file import DebugFile
from .elf import Symbol
from .memory import Memory
from .terminal import InputError

MOST_MODULES = 1 << 14
NAME_SIZE = 56
LONGEST_SYMBOL = 512


class LoadedModule:
    def __init__(self, memory: Memory, address: int) -> None:
        self._memory = memory
        self._address = address
        self.name = elf.c_string(memory.read(self._field("name"), NAME_SIZE))
        self._text = self._region(0)
        self._init_text = self._region(memory.number("NUMBER(MOD_INIT_TEXT)"))

    def has_code_at(self, address: int) -> bool:
        return address in self._text or address in self._init_text

    def has_build_id(self, build_id: str) -> bool:
        """The note lies somewhere in the read-only data."""
        rodata = self._region(self._memory.number("NUMBER(MOD_RODATA)"))
        note = b"GNU\0" + bytes.fromhex(build_id)
        return bool(build_id) and note in self._memory.read(rodata.start, len(rodata))

    @cached_property
    def code_symbols(self) -> list[Symbol]:
        """In the file's order, with the addresses of this load."""
        memory = self._memory
        kallsyms = memory.integer(self._field("kallsyms"))
        count = memory.integer(kallsyms + memory.number("OFFSET(mod_kallsyms.num_symtab)"), 4)
        table = memory.read(memory.integer(kallsyms), count * elf.SYMBOL.size)

        # Nothing records the size of the strings, and the page after them may be absent.
        start = memory.integer(kallsyms + memory.number("OFFSET(mod_kallsyms.strtab)"))
        size = max((row[0] for row in elf.SYMBOL.iter_unpack(table)), default=0)
        strings = memory.read(start, size)
        for address in range(start + size, start + size + LONGEST_SYMBOL):
            strings += memory.read(address, 1)
            if strings.endswith(b"\0"):
                break
        return [symbol for symbol in elf.symbols(table, strings) if self.has_code_at(symbol.value)]

    def in_file(self, symbol: Symbol, file: DebugFile) -> Symbol:
        """Stripping and loading drop symbols, but keep the order of the others."""
        is_init = symbol.value in self._init_text
        loaded = [
            other
            for other in self.code_symbols
            if other.name == symbol.name and (other.value in self._init_text) == is_init
        ]
        linked = [
            other
            for other in file.code_symbols.get(symbol.name, [])
            if file.sections[other.section].name.startswith(".init") == is_init
        ]
        if len(loaded) != len(linked):
            raise InputError(
                f"{file.path} and the dump disagree on {symbol.name}:"
                " name the file that was loaded with --modules"
            )
        return linked[loaded.index(symbol)]

    def _field(self, name: str) -> int:
        return self._address + self._memory.number(f"OFFSET(module.{name})")

    def _region(self, kind: int) -> range:
        memory = self._memory
        region = self._field("mem") + kind * memory.number("SIZE(module_memory)")
        base = memory.integer(region)
        size = memory.integer(region + memory.number("OFFSET(module_memory.size)"), 4)
        return range(base, base + size)


def loaded_modules(memory: Memory, head: int) -> Iterator[LoadedModule]:
    seen: set[int] = set()
    link = memory.integer(head)
    while link != head:
        if link in seen or len(seen) == MOST_MODULES:
            raise InputError(memory.dump.damaged("its list of modules does not end"))
        seen.add(link)
        yield LoadedModule(memory, link - memory.number("OFFSET(module.list)"))
        link = memory.integer(link)
