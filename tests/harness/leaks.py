# SPDX-License-Identifier: GPL-2.0-only
"""The places in some code that readable memory names, apart from return addresses."""

from dataclasses import dataclass

from .layout import Layout, without_return_addresses
from .snapshot import Snapshot


@dataclass(frozen=True)
class Leaks:
    layout: Layout
    pointers: set[int]
    distances: set[int]

    @classmethod
    def find(cls, snapshot: Snapshot, layout: Layout, text: bytes) -> "Leaks":
        pointers, distances = (
            without_return_addresses(search(layout.start, layout.size), text)
            for search in (snapshot.pointers_into, snapshot.distances_into)
        )
        return cls(layout, pointers, distances)

    def offsets(self, other_boot: "Leaks") -> set[int]:
        """Many a number reaches the code if it is taken for a distance. One that is a distance
        leads to the same place in the same function at another boot."""
        again = set(map(other_boot.layout.place, other_boot.distances))
        return self.pointers | {at for at in self.distances if self.layout.place(at) in again}
