# SPDX-License-Identifier: GPL-2.0-only
"""ROPgadget's view of a dump of code."""

import re
import tempfile
from dataclasses import dataclass

from harness.host import run, tool

LINE = re.compile(r"^0x(\w+) : (.*) // (\w+)$", re.MULTILINE)
DIRECT_BRANCH = re.compile(r"(jmp|call) (0x\w+|\d)$")


@dataclass(frozen=True, slots=True)
class Gadget:
    offset: int
    code: bytes
    can_chain: bool
    """It ends in a return or an indirect branch, so an attacker chooses what comes next."""


def find(text: bytes) -> set[Gadget]:
    """Every one, however often the same instructions occur. A kernel takes minutes."""
    with tempfile.NamedTemporaryFile(prefix="krx-text-") as dump:
        dump.write(text)
        dump.flush()
        raw = ["--binary", dump.name, "--rawArch", "x86", "--rawMode", "64"]
        listing = run(tool("ROPgadget", "python3-ropgadget"), *raw, "--all", "--dump")
    return {
        Gadget(int(offset, 16), bytes.fromhex(code), not DIRECT_BRANCH.search(instructions))
        for offset, instructions, code in LINE.findall(listing)
    }
