# SPDX-License-Identifier: GPL-2.0-only
"""Checks and text size, counted in relocatable objects."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.host import run

CODE_SECTION = re.compile(
    r"^ *\d+ (?P<name>\S+) +(?P<size>\w+) +\w+ +\w+ +(?P<offset>\w+) .*\bCODE\b", re.MULTILINE
)
# What stands before the relocated operand in `cmp $limit, %reg` and `cmp limit(%rip), %reg`.
COMPARES = {
    "_krx_edata": re.compile(rb"(\x48\x3d|[\x48\x49]\x81[\xf8-\xff])\Z"),
    "_krx_percpu_limit": re.compile(rb"[\x48\x4c]\x3b[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]\Z"),
}
LIMIT_RELOCATION = re.compile(rf"^(\w+) +\w+ +({'|'.join(COMPARES)})\b", re.MULTILINE)


@dataclass(frozen=True)
class Code:
    checks: int
    text_bytes: int


def count(objects: Iterable[Path]) -> Code:
    checks = text_bytes = 0
    for path in objects:
        content = path.read_bytes()
        sections = list(CODE_SECTION.finditer(run("objdump", "--wide", "--section-headers", path)))
        text_bytes += sum(int(section["size"], 16) for section in sections)
        starts = {section["name"]: int(section["offset"], 16) for section in sections}
        listing = run("objdump", "--reloc", *(f"--section={name}" for name in starts), path)
        for records in listing.split("RELOCATION RECORDS FOR [")[1:]:
            start = starts[records[: records.index("]")]]
            for offset, symbol in LIMIT_RELOCATION.findall(records):
                operand = start + int(offset, 16)
                checks += bool(COMPARES[symbol].search(content[operand - 3 : operand]))
    return Code(checks, text_bytes)
