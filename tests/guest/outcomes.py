# SPDX-License-Identifier: GPL-2.0-only
"""The ways in which a read by the probe driver can end."""

import struct
import time
from collections.abc import Callable

from harness import log
from harness.guest import Result
from harness.probe import Probe

DATA = ["kernel-data", "module-data"]
CODE = ["kernel-code", "module-code"]


def word(value: int) -> bytes:
    return value.to_bytes(8, "little")


def ip_checksum(content: bytes) -> bytes:
    total = sum(half for (half,) in struct.iter_unpack("<H", content))
    return struct.pack("<H", 0xFFFF - (total % 0xFFFF or 0xFFFF))


def eventually(condition: Callable[[], bool]) -> bool:
    """Wait for what the kernel leaves to a worker."""
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.1)
    return False


def assert_read(result: Result, expected: bytes) -> None:
    assert result.status == 0, str(result)
    assert not log.warnings(result.log), str(result)
    assert result.output.strip() == expected.hex()


def assert_stopped(probe: Probe, way: str, address: int, argument: int = 0) -> log.Violation:
    """The reader is killed, one violation is logged and counted, and the guest lives on."""
    result = probe.read(way, address, argument)
    assert result.killed, str(result)
    found = log.violations(result.log)
    assert len(found) == 1, str(result)
    assert result.violations == 1
    return found[0]


def assert_refused_softly(probe: Probe, way: str, address: int, argument: int = 0) -> None:
    result = probe.read(way, address, argument)
    assert (result.status, result.output) == (1, f"probe: {way}: Bad address\n"), str(result)
    assert not log.warnings(result.log), str(result)
    assert result.violations == 0


def assert_reached_read_only_code(result: Result, start: int, size: int) -> None:
    """The control for a read that also writes: nothing but page protection is in its way."""
    assert result.killed, str(result)
    (fault,) = log.page_faults(result.log)
    assert fault.access == "write"
    assert start <= fault.address <= start + size
