# SPDX-License-Identifier: GPL-2.0-only
"""What the kernel's log says."""

import re
from dataclasses import dataclass

VIOLATION = re.compile(
    r"krx: violation: read of the code region in (?P<function>[\w.]+)"
    r"\+0x(?P<offset>[0-9a-f]+)/0x(?P<size>[0-9a-f]+)(?: \[(?P<module>\w+)\])?$",
    re.MULTILINE,
)
PAGE_FAULT = re.compile(r"unable to handle page fault for address: ([0-9a-f]+)\n.*supervisor (\w+)")
WARNING_OR_WORSE = re.compile(r"^<[0-4]>.*", re.MULTILINE)

# An unpatched kernel says these too: the first three when the host stalls its emulated CPUs,
# and the fourth when kexec leaves a timer pending.
NOT_ABOUT_THE_KERNEL = re.compile(
    r"APIC calibration not consistent with PM-Timer"
    r"|hrtimer: interrupt took \d+ ns"
    r"|clocksource: Long readout interval"
    r"|Spurious LAPIC timer interrupt on cpu 0"
    r"|krx_probe: loading out-of-tree module taints kernel"
)


@dataclass(frozen=True)
class Violation:
    function: str
    offset: int
    size: int
    module: str | None


@dataclass(frozen=True)
class PageFault:
    address: int
    access: str


def violations(log: str) -> list[Violation]:
    return [
        Violation(line["function"], int(line["offset"], 16), int(line["size"], 16), line["module"])
        for line in VIOLATION.finditer(log)
    ]


def page_faults(log: str) -> list[PageFault]:
    return [PageFault(int(address, 16), access) for address, access in PAGE_FAULT.findall(log)]


def warnings(log: str) -> list[str]:
    """Every line of priority KERN_WARNING or worse."""
    return [line for line in WARNING_OR_WORSE.findall(log) if not NOT_ABOUT_THE_KERNEL.search(line)]
