# SPDX-License-Identifier: GPL-2.0-only
"""The places that a forged stack or frame pointer is aimed at."""

from harness.probe import Probe

MARK = 0x1122_3344_5566_7788


def inside(probe: Probe, target: str) -> int:
    """A frame reaches below its address too, where a target's page may have no neighbour."""
    return probe.targets[target] + 128


def spare_stack(probe: Probe) -> int:
    """The top of an empty stack in the driver's data. It holds MARK, and then a way back."""
    return int.from_bytes(bytes.fromhex(probe.read("spare_stack", 0, MARK).output), "little")
