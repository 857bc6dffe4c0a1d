# SPDX-License-Identifier: GPL-2.0-only
"""What the first oops in a log, or on the console of a dead guest, shows of the CPU."""

import re
from dataclasses import dataclass

from .host import HarnessError

OOPS = re.compile(
    r"Oops: (?P<reason>[^\n]*?):? [0-9a-f]{4} \[#\d+\].*?"
    r"RIP: 0010:(?:(?P<function>[\w.]+)\+)?0x(?P<offset>[0-9a-f]+)(?P<registers>.*?CR2: \w+)",
    re.DOTALL,
)
REGISTER = re.compile(r"\b(R\w\w|CR2): (?:[0-9a-f]{4}:)?([0-9a-f]{16})\b")


@dataclass(frozen=True)
class Crash:
    reason: str
    function: str | None
    """None outside any function. The offset is then the whole address."""
    offset: int
    registers: dict[str, int]


def first_crash(log: str) -> Crash:
    oops = OOPS.search(log)
    if oops is None:
        raise HarnessError(f"the kernel has not oopsed:\n{log[-5000:]}")
    registers = {name: int(value, 16) for name, value in REGISTER.findall(oops["registers"])}
    return Crash(oops["reason"], oops["function"], int(oops["offset"], 16), registers)
