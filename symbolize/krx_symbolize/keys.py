# SPDX-License-Identifier: GPL-2.0-only
"""Decrypts the return addresses on a stack, with the keys in the dumped code."""

import re

from .layout import Layout
from .memory import Memory

# [endbr64;] [ftrace's site;] xorq $key, (%rsp)
ENCRYPTION = re.compile(rb"(?:.{4})?(?:.{5})?\x48\x81\x34\x24(.{4})", re.DOTALL)
LONGEST_ENCRYPTION = 17
# Direct, or through a register or memory.
CALL = re.compile(
    rb"(\xe8.{4}|\xff[\xd0-\xd7]|\xff[\x10-\x17\x50-\x57\x90-\x97].{0,5})\Z", re.DOTALL
)
LONGEST_CALL = 7


class Keys:
    """Those of the functions met so far, going up one CPU's stacks. Each leads to a caller."""

    def __init__(self, memory: Memory, layout: Layout) -> None:
        self._memory = memory
        self._layout = layout
        self._keys: list[int] = []

    def learn(self, address: int) -> None:
        for start in self._layout.entries_of(address):
            found = ENCRYPTION.match(self._bytes(start, LONGEST_ENCRYPTION))
            if found and (key := int.from_bytes(found[1], "little", signed=True)) not in self._keys:
                self._keys.append(key)

    def decrypt(self, word: int) -> int:
        """`word` itself, unless a key makes a return address of it."""
        if word < 1 << 31:
            for key in reversed(self._keys):
                address = (word ^ key) % (1 << 64)
                if self._layout.is_code(address) and CALL.search(
                    self._bytes(address - LONGEST_CALL, LONGEST_CALL)
                ):
                    return address
        return word

    def _bytes(self, start: int, size: int) -> bytes:
        is_held = self._memory.holds(start) and self._memory.holds(start + size - 1)
        return self._memory.read(start, size) if is_held else b""
