# SPDX-License-Identifier: GPL-2.0-only
"""A guest's page tables and memory as QEMU sees them, with no help from its kernel."""

import random
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from .guest import Guest
from .host import run, static_program
from .memory import PAGE

KERNEL_MAP = 0xFFFFFFFF80000000
LARGE_PAGE = 2 << 20
TLB_ENTRY = re.compile(r"^(\w{16}): (\w{16}) (\S{9})", re.MULTILINE)
# Stands for a hole in the address space, so that no run spans one. It matches nothing.
HOLE = random.Random(0).randbytes(PAGE)


@dataclass(frozen=True)
class Page:
    address: int
    frame: int
    executable: bool

    @property
    def is_code(self) -> bool:
        return self.executable and self.address >= KERNEL_MAP


@dataclass(frozen=True)
class Copies:
    of_files: int
    """How many runs are also in the guest's files, and so tell nothing of this boot."""
    secret: list[str]


def pages(guest: Guest) -> list[Page]:
    return [
        Page(int(address, 16) + offset, int(frame, 16) + offset, flags[0] != "X")
        for address, frame, flags in TLB_ENTRY.findall(guest.ask_qemu("info tlb"))
        for offset in range(0, LARGE_PAGE if flags[2] == "P" else PAGE, PAGE)
    ]


class Snapshot:
    """Readable is what is mapped below `limit`. Without one it is all that is not code."""

    def __init__(self, guest: Guest, limit: int | None, directory: Path) -> None:
        self._directory = directory
        self._public = b"".join(file.read_bytes() for file in guest.files)
        dump = directory / "ram"
        guest.ask_qemu("stop")
        try:
            mapped = pages(guest)
            size = re.findall(r"base memory: (\d+)", guest.ask_qemu("info memory_size_summary"))[0]
            guest.ask_qemu(f'pmemsave 0 {size} "{dump}"')
        finally:
            guest.ask_qemu("cont")
        self._ram = dump.read_bytes()
        dump.unlink()

        def is_hidden(page: Page) -> bool:
            return page.is_code if limit is None else page.address >= limit

        in_ram = [page for page in mapped if page.frame < len(self._ram)]
        self.hidden = [page for page in in_ram if is_hidden(page)]
        self.readable = [page for page in in_ram if not is_hidden(page)]
        self._frames = sorted({page.frame for page in self.readable})

    def leave_out(self, addresses: Container[int]) -> None:
        """Search the pages at these addresses no more, by any of their mappings."""
        frames = {page.frame for page in self.readable if page.address in addresses}
        self.readable = [page for page in self.readable if page.frame not in frames]
        self._frames = [frame for frame in self._frames if frame not in frames]

    def second_mappings(self) -> list[str]:
        frames = {page.frame for page in self.hidden}
        return [hex(page.address) for page in self.readable if page.frame in frames]

    def copies(self) -> Copies:
        """The runs of 64 hidden bytes that readable memory holds."""
        hidden: dict[int, bytes] = {}
        for page in self.hidden:
            hidden[page.address] = self._ram[page.frame : page.frame + PAGE]
            hidden[page.address + PAGE] = HOLE
        addresses = list(hidden)
        contents = {
            "secret": b"".join(hidden.values()),
            "public": self._public,
            "memory": self._join(self._frames),
        }
        paths = [self._directory / name for name in contents]
        for path, content in zip(paths, contents.values(), strict=True):
            path.write_bytes(content)
        lines = run(static_program(Path(__file__).with_name("find_copies.c")), *paths).splitlines()
        for path in paths:
            path.unlink()
        found = [(int(at), int(of)) for kind, at, of in map(str.split, lines) if kind == "secret"]
        secret = [
            f"{addresses[of // PAGE] + of % PAGE:#x}"
            f" in frame {self._frames[at // PAGE] + at % PAGE:#x}"
            f": {contents['secret'][of : of + 64].hex()}"
            for at, of in found
        ]
        return Copies(len(lines) - len(secret), secret)

    def readable_words(self, wanted: set[int]) -> set[int]:
        """Those of `wanted` that are an aligned word somewhere in readable memory."""
        ram, blank, found = memoryview(self._ram), bytes(PAGE), set[int]()
        for frame in self._frames:
            if self._ram[frame : frame + PAGE] != blank:
                found |= wanted.intersection(ram[frame : frame + PAGE].cast("Q"))
        return found

    def readable_numbers(self, wanted: set[int]) -> set[int]:
        """Those of `wanted` that are 32 bits at an even address in readable memory."""
        ram, blank, found = memoryview(self._ram), bytes(PAGE), set[int]()
        for frame in self._frames:
            if self._ram[frame : frame + PAGE] != blank:
                found |= wanted.intersection(ram[frame : frame + PAGE].cast("I"))
                found |= wanted.intersection(ram[frame + 2 : frame + PAGE - 2].cast("I"))
        return found

    def pointers_into(self, start: int, size: int) -> set[int]:
        """The offsets from `start` that readable memory names, as 64 bits at any alignment."""
        first, last = (address.to_bytes(8, "little")[3] for address in (start, start + size - 1))
        pointer = re.compile(rb"(?=(...[\x%02x-\x%02x]\xff{4}))" % (first, last), re.DOTALL)
        found = set[int]()
        for frame in self._frames:
            if b"\xff\xff\xff\xff" in (content := self._ram[frame : frame + PAGE]):
                found.update(int.from_bytes(word, "little") for word in pointer.findall(content))
        return {address - start for address in found if 0 <= address - start < size}

    def distances_into(self, start: int, size: int) -> set[tuple[int, int]]:
        """The same for 32 bits in the top 2 GiB, each taken as a distance from itself.

        With each offset comes the field's own place in its page.
        """
        found = set[tuple[int, int]]()
        for page in self.readable:
            if page.address >= KERNEL_MAP:
                distances = memoryview(self._ram)[page.frame : page.frame + PAGE].cast("i")
                base = page.address - start
                found.update((base + 4 * i + far, 4 * i) for i, far in enumerate(distances) if far)
        return {(offset, field) for offset, field in found if 0 <= offset < size}

    def _join(self, frames: Iterable[int]) -> bytes:
        return b"".join(self._ram[frame : frame + PAGE] for frame in frames)
