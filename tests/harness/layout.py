# SPDX-License-Identifier: GPL-2.0-only
"""Where a boot or a load has put each function, and what two layouts have in common."""

import bisect
import itertools
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from . import memory
from .guest import Guest

FUNCTION_KINDS = "tTwW"
AFTER_CALL = re.compile(rb"\xe8....$|\xff[\xd0-\xd7]$|\xff\x15....$", re.DOTALL)


@dataclass(frozen=True)
class Layout:
    """The symbols of some code, in the order of their listing, which no boot changes."""

    start: int
    size: int
    names: list[str]
    offsets: list[int]

    @classmethod
    def between(cls, start: int, end: int, symbols: list[memory.Symbol]) -> "Layout":
        inside = [s for s in symbols if s.kind in FUNCTION_KINDS and start <= s.address < end]
        return cls(
            start, end - start, [s.name for s in inside], [s.address - start for s in inside]
        )

    @classmethod
    def of_kernel(cls, guest: Guest) -> "Layout":
        symbols = memory.kallsyms(guest, "grep -i ' [tw] [^\t]*$'")
        bounds = {symbol.name: symbol.address for symbol in symbols}
        return cls.between(bounds["_stext"], bounds["_etext"], symbols)

    @classmethod
    def of_module(cls, guest: Guest, name: str) -> "Layout":
        start = int(guest.output(f"cat /sys/module/{name}/sections/.text"), 16)
        symbols = memory.kallsyms(guest, f"grep -F '[{name}]'")
        (text,) = (m for m in memory.mappings(guest) if m.overlaps(start, start + 1))
        return cls.between(start, text.end, symbols)

    def address(self, name: str) -> int:
        return self.start + self.offsets[self.names.index(name)]

    @cached_property
    def functions(self) -> list[int]:
        """Indices by address, one for each function however many names it has."""
        first: dict[int, int] = {}
        for index, offset in enumerate(self.offsets):
            first.setdefault(offset, index)
        return [first[offset] for offset in sorted(first)]

    @cached_property
    def _starts(self) -> list[int]:
        return [self.offsets[index] for index in self.functions]

    def function_at(self, offset: int) -> int | None:
        rank = bisect.bisect_right(self._starts, offset)
        return self.functions[rank - 1] if rank and offset < self.size else None

    def place(self, offset: int) -> tuple[int | None, int]:
        """The function, and the offset in it."""
        function = self.function_at(offset)
        return function, offset - (0 if function is None else self.offsets[function])

    def share_of_code(self, functions: Container[int | None], text: bytes) -> float:
        """In bytes other than INT3, which is padding."""
        bounds = itertools.pairwise([*self._starts, self.size])
        sizes = {
            function: end - start - text.count(0xCC, start, end)
            for function, (start, end) in zip(self.functions, bounds, strict=True)
        }
        return sum(size for f, size in sizes.items() if f in functions) / sum(sizes.values())

    def kept_neighbours(self, other: "Layout") -> float:
        """The share of adjacent pairs that are adjacent there too, in either order."""
        assert self.names == other.names
        ours, theirs = (
            set(map(frozenset, itertools.pairwise(layout.functions))) for layout in (self, other)
        )
        return len(ours & theirs) / len(ours)

    def unmoved(self, other: "Layout") -> list[int]:
        assert self.names == other.names
        return [index for index in self.functions if self.offsets[index] == other.offsets[index]]

    def moved(self, other: "Layout") -> float:
        return 1 - len(self.unmoved(other)) / len(self.functions)

    def located_by(self, offsets: set[int], linked: "Layout") -> set[int]:
        """The functions that one who has the files can place, from these leaked offsets.

        That is all that has moved along with a leak, or has not moved at all.
        """
        shifts = [new - old for new, old in zip(self.offsets, linked.offsets, strict=True)]
        leaked = set(map(self.function_at, offsets))
        located: set[int] = set()
        for shift, group in itertools.groupby(linked.functions, shifts.__getitem__):
            piece = set(group)
            if shift == 0 or piece & leaked:
                located |= piece
        return located


def without_return_addresses(offsets: set[int], text: bytes) -> set[int]:
    return {at for at in offsets if not AFTER_CALL.search(text[max(at - 6, 0) : at])}
