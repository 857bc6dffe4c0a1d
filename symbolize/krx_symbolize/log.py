# SPDX-License-Identifier: GPL-2.0-only
"""Copies a log, and adds the source lines below each `name+offset/size`."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import BinaryIO

from .debug_file import DebugFile
from .debug_tree import RELEASE, Build, DebugTree, Places
from .elf import Symbol
from .terminal import InputError, Terminal, decode

LONGEST_LINE = 1 << 16
INDENT = " " * 8
# An oops names its kernel a few lines after its headline.
LOOKAHEAD = 16
# What alignment adds to a function wherever it lands.
USUAL_PADDING = 32

COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
FRAME = re.compile(
    r"(?<![\w.])(?P<name>[A-Za-z_][\w.]*)\+0x(?P<offset>[0-9a-f]{1,16})/0x(?P<size>[0-9a-f]{1,16})"
    r"(?: \[(?P<module>[\w-]+)(?: (?P<build_id>[0-9a-f]{40}))?\])?"
)
HEADLINE = re.compile(r"WARNING: CPU: |krx: violation: |[Kk]ernel BUG at ")
# After these comes an instruction's own address. Any other is taken for a return address.
NOT_A_CALL = re.compile(rf"{HEADLINE.pattern}|\b[Rr]?IP: |idling at |krx: W\^X: ")
BANNER = re.compile(rf"Linux version ({RELEASE}) \(.{{0,400}}?\) (#\d\S*)")
OOPS_HEADER = re.compile(
    rf"\bCPU: \d+ .{{0,40}}Comm: .{{0,100}} ({RELEASE}) (#\d\S*)(?:.{{0,100}} ([0-9a-f]{{40}})\b)?"
)


def read_lines(stream: BinaryIO) -> Iterator[str]:
    for number in count(1):
        line = stream.readline(LONGEST_LINE + 1)
        if not line:
            return
        if len(line) > LONGEST_LINE:
            raise InputError(
                f"line {number} is longer than {LONGEST_LINE} bytes:"
                " give a kernel log as plain text, or an intact crash dump"
            )
        yield COLOUR.sub("", decode(line.rstrip(b"\r\n")))


def with_builds(lines: Iterable[str]) -> Iterator[tuple[str, Build]]:
    """Pair each line with the kernel that logged it. A journal can span several."""
    build = Build()
    held: list[str] = []
    for line in lines:
        banner = BANNER.search(line)
        if banner:
            yield from ((earlier, build) for earlier in held)
            held.clear()
        if header := banner or OOPS_HEADER.search(line):
            build = Build(*header.groups(""))
        awaits_header = bool(held or HEADLINE.search(line))
        awaits_header |= not build.release and bool(FRAME.search(line))
        held.append(line)
        if header or not awaits_header or len(held) > LOOKAHEAD:
            yield from ((earlier, build) for earlier in held)
            held.clear()
    yield from ((earlier, build) for earlier in held)


def least_size(file: DebugFile, symbol: Symbol) -> int:
    """The kernel logs the distance to the next symbol, which the shuffle can only widen."""
    return min(file.extent(symbol), file.distance_to_next(symbol))


def explain(tree: DebugTree, frame: re.Match[str], is_call: bool) -> list[str]:
    name, size = frame["name"], int(frame["size"], 16)
    offset = int(frame["offset"], 16)
    if is_call and offset:
        offset -= 1

    file = tree.vmlinux
    if frame["module"]:
        file = tree.module(frame["module"], lambda found: frame["build_id"] in (None, found))
    namesakes = file.code_symbols.get(name, [])
    if not namesakes and any(symbol.name == name for symbol in file.symbols):
        return []
    if not namesakes and name.startswith("bpf_"):
        return ["generated at run time"]
    fitting = [symbol for symbol in namesakes if least_size(file, symbol) <= size]
    if not fitting:
        raise InputError(
            f"{file.path} has no {name} of at most {size:#x} bytes:"
            " use the debug files of the build that wrote the log"
        )

    paddings: dict[tuple[str, ...], int] = {}
    for symbol in sorted(fitting, key=lambda symbol: -least_size(file, symbol)):
        if offset < file.extent(symbol):
            lines = tree.describe(file, symbol, offset) or ["no source line"]
            paddings.setdefault(tuple(lines), size - least_size(file, symbol))
    if len(paddings) <= 1:
        return list(next(iter(paddings), ["no source line"]))

    told = [f"ambiguous: {len(paddings)} functions of this name fit"]
    for number, (choice, padding) in enumerate(paddings.items(), 1):
        unusual = f", if {padding} bytes of padding follow it" if padding > USUAL_PADDING else ""
        told += [f"  choice {number}{unusual}:", *(f"    {line}" for line in choice)]
    return told


class Annotator:
    def __init__(self, places: Places, terminal: Terminal) -> None:
        self._places = places
        self._terminal = terminal
        self._trees: dict[Build, DebugTree | None] = {}

    def copy(self, stream: BinaryIO) -> None:
        for line, build in with_builds(read_lines(stream)):
            self._terminal.show(line)
            is_call = not NOT_A_CALL.search(line)
            for frame in FRAME.finditer(line):
                try:
                    if tree := self._tree(build):
                        told = explain(tree, frame, is_call)
                        self._terminal.show(*(INDENT + text for text in told))
                except InputError as problem:
                    self._terminal.complain(problem)
        if not self._trees:
            self._terminal.complain(
                "the input has no frame such as vfs_read+0x9a/0x330: give the log of an oops"
            )

    def _tree(self, build: Build) -> DebugTree | None:
        if build not in self._trees:
            self._trees[build] = None
            assumed = build
            if not build.release and not self._places.kernel:
                assumed = Build(os.uname().release)
            tree = self._trees[build] = DebugTree(self._places, assumed)
            if not build.release:
                self._terminal.note(f"the log names no kernel, so {tree.vmlinux.path} is assumed")
        return self._trees[build]
