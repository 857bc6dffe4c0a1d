# SPDX-License-Identifier: GPL-2.0-only
"""Prints what a dump's CPUs were doing, or what given addresses were."""

from collections.abc import Sequence

from .cpus import Cpu, cpus, stacks
from .debug_tree import DebugTree, Places
from .dump_file import DumpFile
from .keys import Keys
from .layout import Layout
from .memory import Memory
from .terminal import Terminal


class DumpReport:
    def __init__(self, dump: DumpFile, places: Places, terminal: Terminal) -> None:
        self._terminal = terminal
        self._memory = Memory(dump)
        self._tree = DebugTree(places, self._memory.build)
        self._layout = Layout(self._memory, self._tree, terminal)

    def show_addresses(self, addresses: Sequence[int]) -> None:
        for address in addresses:
            if not self._show("", address):
                self._terminal.complain(
                    f"{address:#x} is in no function of the kernel or of a module:"
                    " give an address of code from the boot that was dumped"
                )

    def show_cpus(self) -> None:
        for cpu in cpus(self._memory, self._layout):
            self._terminal.show(f"CPU {cpu.number}")
            if cpu.cs & 3:
                self._terminal.show(f"  RIP {cpu.rip:#x} in user space")
                continue
            if not self._show("  RIP ", cpu.rip):
                self._terminal.show(f"  RIP {cpu.rip:#x} in no function")
            self._show_stacks(cpu)

    def _show_stacks(self, cpu: Cpu) -> None:
        found = list(stacks(self._memory, cpu.rsp))
        if not found:
            self._terminal.show(f"  no stack at {cpu.rsp:#x} in the dump")
        keys = Keys(self._memory, self._layout)
        keys.learn(cpu.rip)
        for start, words in found:
            self._terminal.show(f"  stack from {start:#x}")
            for word, was_interrupted in words:
                value = keys.decrypt(word)
                if self._show(
                    "    RIP " if was_interrupted else "    ", value, not was_interrupted
                ):
                    keys.learn(value if was_interrupted else value - 1)

    def _show(self, lead: str, address: int, may_follow_call: bool = False) -> bool:
        body = self._layout.behind_stub(address)
        place = self._layout.find(body or address)
        # A call that ends its function returns to the byte after it.
        back = int(may_follow_call and not body and (not place or place.offset > 0))
        if back:
            place = self._layout.find(address - 1)
        if not place:
            return False

        symbol, offset, module, file = place
        name = f"stub of {symbol.name}" if body else f"{symbol.name}+{offset + back:#x}"
        head = f"{lead}{address:#x} {name}" + (f" [{module}]" if module else "")
        if not file:
            self._terminal.show(head)
            return True
        lines = self._tree.describe(file, symbol, offset) or ["no source line"]
        self._terminal.show(
            f"{head}, linked at {file.link_address(symbol, offset + back)}",
            *(f"        {line}" for line in lines),
        )
        return True
