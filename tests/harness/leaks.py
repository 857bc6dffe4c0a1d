# SPDX-License-Identifier: GPL-2.0-only
"""The places in some code that readable memory names, apart from return addresses."""

from dataclasses import dataclass

from .layout import Layout, without_return_addresses
from .snapshot import Snapshot


@dataclass(frozen=True)
class Leaks:
    layout: Layout
    pointers: set[int]
    distances: set[tuple[int, int]]

    @classmethod
    def find(cls, snapshot: Snapshot, layout: Layout, text: bytes) -> "Leaks":
        pointers = without_return_addresses(snapshot.pointers_into(layout.start, layout.size), text)
        return cls(layout, pointers, snapshot.distances_into(layout.start, layout.size))

    def offsets(self, other_boot: "Leaks") -> set[int]:
        """Many a number reaches the code if it is taken for a distance. A field that is one leads
        to the same place in the same function at another boot."""
        again = {(other_boot.layout.place(at), field) for at, field in other_boot.distances}
        real = {at for at, field in self.distances if (self.layout.place(at), field) in again}
        return self.pointers | real
