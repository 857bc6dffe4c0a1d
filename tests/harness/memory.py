# SPDX-License-Identifier: GPL-2.0-only
"""The guest's memory map, from its page-table dump and its symbols."""

import re
from dataclasses import dataclass

from .guest import Guest

PAGE = 4096
GUARD = 2 << 20
SLACK = 64 << 10
TOP = 1 << 64
MODULE_TABLE_SECTIONS = [
    ".orc_unwind_ip",
    ".orc_unwind",
    ".smp_locks",
    ".static_call_sites",
    "__bug_table",
    "__ex_table",
    "__jump_table",
    "__ksymtab",
    "__ksymtab_gpl",
    "__mcount_loc",
]

# The dump gives no flags for a range that is not mapped.
MAPPED_RANGE = re.compile(r"^0x(\w{16})-0x(\w{16}) +\w+ +(\S.*\S) +p[a-z4]{2}$", re.MULTILINE)


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    writable: bool
    executable: bool

    def __repr__(self) -> str:
        return f"{self.start:#x}-{self.end:#x} r{'-w'[self.writable]}{'-x'[self.executable]}"

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


@dataclass(frozen=True)
class Symbol:
    address: int
    kind: str
    name: str
    owner: str = ""

    def __repr__(self) -> str:
        return f"{self.address:#x} {self.kind} {self.name} {self.owner}"


def mappings(guest: Guest, tables: str = "kernel") -> list[Mapping]:
    dump = guest.output(f"cat /sys/kernel/debug/page_tables/{tables}")
    return [
        Mapping(int(start, 16), int(end, 16) or TOP, "RW" in flags, "x" in flags.split())
        for start, end, flags in MAPPED_RANGE.findall(dump)
    ]


def kallsyms(guest: Guest, reader: str = "cat") -> list[Symbol]:
    lines = guest.output(f"{reader} /proc/kallsyms").splitlines()
    return [Symbol(int(address, 16), *rest) for address, *rest in map(str.split, lines)]


def limit(guest: Guest) -> int:
    return guest.symbols("_krx_edata")["_krx_edata"]


def direct_map_address(guest: Guest, address: int) -> int:
    base = guest.peek(guest.symbols("page_offset_base")["page_offset_base"], 8)
    return int.from_bytes(base, "little") + guest.physical(address)


def top_entries(guest: Guest) -> dict[int, int]:
    """The page-table entry of each page in the top 2 GiB, by its address, as QEMU reads it."""
    present, large, frame_bits = 1, 1 << 7, (1 << 52) - PAGE

    def walk(table: int, start: int, size: int) -> dict[int, int]:
        words = re.findall(r" 0x(\w{16})", guest.ask_qemu(f"xp /512gx {table:#x}"))
        found: dict[int, int] = {}
        for index, entry in enumerate(int(word, 16) for word in words):
            address = start + index * size
            if not entry & present or address < TOP - (2 << 30):
                continue
            is_leaf = size == PAGE or entry & large
            found |= {address: entry} if is_leaf else walk(entry & frame_bits, address, size // 512)
        return found

    table = guest.physical(guest.symbols("level3_kernel_pgt")["level3_kernel_pgt"])
    return walk(table, TOP - (512 << 30), 1 << 30)
