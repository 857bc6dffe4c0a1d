# SPDX-License-Identifier: GPL-2.0-only
"""Undoes the shuffle: from an address in a dump to a place in a debug file."""

import re
import struct
from bisect import bisect_right
from typing import NamedTuple

from .debug_file import DebugFile
from .debug_tree import DebugTree
from .elf import Symbol
from .memory import Memory
from .modules import LoadedModule, loaded_modules
from .terminal import InputError, Terminal

STUB_SIZE = 16
# [endbr64;] jmp body; int3; ud1 %edx, %edx
STUB = re.compile(rb"(\xf3\x0f\x1e\xfa)?\xe9(.{4})\xcc\x0f\xb9\xd2", re.DOTALL)


class Place(NamedTuple):
    symbol: Symbol
    offset: int
    module: str
    file: DebugFile | None
    """The file that `symbol` is from. Without one, it is from the dump."""


def preference(symbol: Symbol) -> tuple[bool, int]:
    """Of several names for one address, the greatest by this is shown."""
    return symbol.is_function, len(symbol.name.lstrip("_")) - len(symbol.name)


class Layout:
    def __init__(self, memory: Memory, tree: DebugTree, terminal: Terminal) -> None:
        self._memory = memory
        self._tree = tree
        self._terminal = terminal
        vmlinux = tree.vmlinux
        self._kernel_code = [
            range(start := section.address + memory.kaslr_offset, start + section.size)
            for section in vmlinux.sections
            if section.is_code
        ]
        self._kernel_symbols = self._pair_kallsyms()
        self._modules: list[LoadedModule] = []
        try:
            # One by one, since a crash that broke the list may have spared its start.
            for module in loaded_modules(memory, self.variable("modules")):
                self._modules.append(module)
        except InputError as problem:
            terminal.complain(f"modules are left out: {problem}")

    def variable(self, name: str) -> int:
        """Data is not shuffled."""
        return self._tree.vmlinux.variable(name).value + self._memory.kaslr_offset

    def is_code(self, address: int) -> bool:
        return any(address in code for code in self._kernel_code) or any(
            module.has_code_at(address) for module in self._modules
        )

    def behind_stub(self, address: int) -> int | None:
        """The start of the function whose entry stub holds `address`."""
        stub = address - address % STUB_SIZE
        if not self.is_code(address) or not self._memory.holds(stub):
            return None
        found = STUB.match(self._memory.read(stub, STUB_SIZE))
        if not found:
            return None
        # An ENDBR moves the jump as far on as its target.
        return stub + 5 + int.from_bytes(found[2], "little", signed=True)

    def find(self, address: int) -> Place | None:
        if any(address in code for code in self._kernel_code):
            return self._in_kernel(address)
        for module in self._modules:
            if module.has_code_at(address):
                return self._in_module(module, address)
        return None

    def entries_of(self, address: int) -> list[int]:
        """The start of the function that holds `address`. For a cold part, of each that may."""
        place = self.find(address)
        if not place:
            return []
        name, is_cold, _ = place.symbol.name.partition(".cold")
        if not is_cold:
            return [address - place.offset]
        if not place.module:
            return [start for start, symbol in self._kernel_symbols if symbol.name == name]
        module = next(module for module in self._modules if module.has_code_at(address))
        return [symbol.value for symbol in module.code_symbols if symbol.name == name]

    def _pair_kallsyms(self) -> list[tuple[int, Symbol]]:
        """kallsyms_offsets has the same rows in the file and in memory, with other values."""
        vmlinux = self._tree.vmlinux
        (count,) = struct.unpack("<I", vmlinux.read(vmlinux.variable("kallsyms_num_syms"), 4))
        (base,) = struct.unpack("<Q", vmlinux.read(vmlinux.variable("kallsyms_relative_base"), 8))
        linked = vmlinux.read(vmlinux.variable("kallsyms_offsets"), 4 * count)
        running = self._memory.read(self.variable("kallsyms_offsets"), 4 * count)

        code = (symbol for same in vmlinux.code_symbols.values() for symbol in same)
        at = {symbol.value: symbol for symbol in sorted(code, key=preference)}
        pairs = []
        for (old,), (new,) in zip(
            struct.iter_unpack("<i", linked), struct.iter_unpack("<i", running), strict=True
        ):
            symbol = at.get(base - 1 - old) if old < 0 else None
            if symbol:
                if new >= 0:
                    raise InputError(self._memory.dump.damaged("its kallsyms is overwritten"))
                pairs.append((base + self._memory.kaslr_offset - 1 - new, symbol))
        # A label at the end of one function can land on the start of another.
        return sorted(pairs, key=lambda pair: (pair[0], preference(pair[1])))

    def _in_kernel(self, address: int) -> Place | None:
        index = bisect_right(self._kernel_symbols, address, key=lambda pair: pair[0])
        if not index:
            return None
        start, symbol = self._kernel_symbols[index - 1]
        file = self._tree.vmlinux
        if address - start >= file.extent(symbol):
            return None
        return Place(symbol, address - start, "", file)

    def _in_module(self, module: LoadedModule, address: int) -> Place | None:
        place = None
        try:
            before = [symbol for symbol in module.code_symbols if symbol.value <= address]
            symbol = max(before, key=lambda s: (s.value, preference(s)), default=None)
            if not symbol or 0 < symbol.size <= address - symbol.value:
                return None
            place = Place(symbol, address - symbol.value, module.name, None)
            file = self._tree.module(module.name, module.has_build_id)
            linked = module.in_file(symbol, file)
            if place.offset >= file.extent(linked):
                return None
            return place._replace(symbol=linked, file=file)
        except InputError as problem:
            self._terminal.complain(problem)
            return place
