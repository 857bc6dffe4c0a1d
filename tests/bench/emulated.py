# SPDX-License-Identifier: GPL-2.0-only
"""Run the workloads in a guest whose clock counts instructions."""

import statistics
import sys
from collections.abc import Iterable
from pathlib import Path

from bench.columns import Column
from bench.rows import EMULATED, Row
from harness.guest import Guest, boot
from harness.host import HarnessError

BACKEND_FILE = "/sys/kernel/krx/backend"
CALIBRATION_TOLERANCE = 0.005
# Timer interrupts alone take 0.5% of a protected kernel's time.
MAX_BACKGROUND_SHARE = 0.02


def check_clock(guest: Guest) -> None:
    loops = [float(nanoseconds) for nanoseconds in guest.output("stopwatch").split()]
    typical = statistics.median(loops)
    if abs(typical - 1) > CALIBRATION_TOLERANCE:
        raise HarnessError(
            f"an instruction took {typical} ns instead of 1: this QEMU does not count instructions"
        )
    if (background := statistics.mean(loops) - typical) > MAX_BACKGROUND_SHARE:
        raise HarnessError(f"the guest's kernel is busy: it took {background:.1%} of a loop's time")
    if "stopwatch: idle" not in guest.output("stopwatch true"):
        raise HarnessError("the guest does not account for idle time: set CONFIG_NO_HZ_IDLE")


def measure(column: Column, rows: Iterable[Row], userland: Path) -> dict[str, float]:
    """Instructions per operation, by row."""
    print(f"measuring {column.name}", file=sys.stderr)
    figures = {}
    with boot(column.kernel, column.machine("norandmaps"), [userland]) as guest:
        column.confirm(guest.output(f"[ ! -e {BACKEND_FILE} ] || cat {BACKEND_FILE}"))
        # Let work that was deferred at boot finish. The emulator skips the rest of the wait.
        guest.run("sleep 10")
        check_clock(guest)
        for row in rows:
            # If an orphan exits later, the signal makes init's shell drop part of the next command.
            result = guest.run(f"{row.script(EMULATED)}\nsleep 1")
            if result.violations:
                raise HarnessError(f"{column.name} stopped a read in the row {row.name}:\n{result}")
            figures[row.name] = row.figure(result.output, EMULATED)
    return figures
