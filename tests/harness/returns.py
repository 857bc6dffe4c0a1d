# SPDX-License-Identifier: GPL-2.0-only
"""The sites that hide return addresses, in a running guest, and the words on its stacks."""

import re
import struct
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from .guest import TIMEOUT, Guest
from .host import HarnessError, run
from .kernel import Kernel
from .layout import Layout

ROW = struct.Struct("<iIBBxx")
STACK_SIZE = 16 << 10


class Kind(IntEnum):
    HIDE = 1
    REVEAL = 2
    READ_HIDDEN = 3
    STORE_DECOY = 4
    DROP_DECOY = 5
    LOAD_REAL = 6
    READ_PAIRED = 7


@dataclass(frozen=True)
class Site:
    kind: Kind
    function: int
    """Its index in the layout."""
    end: int
    """From the function's start to the instruction's end."""


def kernel_sites(kernel: Kernel, linked: Layout) -> list[Site]:
    """Those in named functions that outlive the boot. `linked` is from a boot with nokaslr."""
    with tempfile.NamedTemporaryFile() as rows:
        section = f"--dump-section=.krx.returns={rows.name}"
        run("objcopy", section, kernel.tree / "vmlinux", "/dev/null")
        table = rows.read()

    listing = map(str.split, run("nm", "--print-size", kernel.tree / "vmlinux").splitlines())
    text = kernel.symbols()["_stext"]
    sizes = {int(line[0], 16) - text: int(line[1], 16) for line in listing if len(line) == 4}
    sites = []
    for index, (start, _, kind, length) in enumerate(ROW.iter_unpack(table)):
        offset = (index * ROW.size + start) % 2**64 - text
        function = linked.function_at(offset)
        if function is not None:
            inside = offset - linked.offsets[function]
            if inside < sizes.get(linked.offsets[function], 0):
                sites.append(Site(Kind(kind), function, inside + length))
    return sites


def secrets(sites: list[Site], layout: Layout, text: bytes) -> dict[int, int]:
    """By function: its key, or the decoy's distance from %rsp."""
    sizes = {Kind.HIDE: 4, Kind.STORE_DECOY: 1}
    return {
        site.function: int.from_bytes(text[end - sizes[site.kind] : end], "little")
        for site in sites
        if site.kind in sizes and (end := layout.offsets[site.function] + site.end)
    }


@dataclass(frozen=True)
class Stack:
    words: tuple[int, ...]

    def pairs(self) -> Iterator[tuple[int, int]]:
        return zip(self.words, self.words[1:], strict=False)


def stop_when_idle(guest: Guest) -> None:
    """A running task, like the one that just replied, may be between a return and its wipe."""
    deadline = time.monotonic() + TIMEOUT
    while time.monotonic() < deadline:
        guest.ask_qemu("stop")
        if set(re.findall(r"HLT=(\d)", guest.ask_qemu("info registers -a"))) == {"1"}:
            return
        guest.ask_qemu("cont")
        time.sleep(0.05)
    raise HarnessError(f"the guest's CPUs were never all idle in {TIMEOUT:.0f} s")


def stack_starts(guest: Guest, *other_allocators: str) -> list[int]:
    allocators = "|".join(["kernel_clone", "copy_process", "fork_idle", *other_allocators])
    areas = guest.output(f"""echo 1 > /proc/sys/kernel/kptr_restrict
        grep -E '{allocators}' /proc/vmallocinfo""")
    return [int(start, 16) for start in re.findall(r"^(0x\w+)-\w+ +20480 ", areas, re.MULTILINE)]


def task_stacks(guest: Guest) -> list[Stack]:
    """Whole, with their dead parts, and also those of tasks that have ended."""
    starts = stack_starts(guest)
    stop_when_idle(guest)
    try:
        # The task that made the list has ended since.
        starts = [start for start in starts if "gpa" in guest.ask_qemu(f"gva2gpa {start:#x}")]
        contents = [guest.dump(start, STACK_SIZE) for start in starts]
    finally:
        guest.ask_qemu("cont")
    return [Stack(struct.unpack(f"<{STACK_SIZE // 8}Q", content)) for content in contents]
