# SPDX-License-Identifier: GPL-2.0-only
"""The benchmarks' commands. Each has to reach its verdict, which depends on the machine."""

import re

import pytest

from harness.manual import block

pytestmark = pytest.mark.long

SUITE = block("benchmarks", "make bench-suite")
NATIVE = block("benchmarks", "make bench-native")
HARDWARE = block("benchmarks", "bench.hardware")
OVERVIEW = block("performance", "make bench")

COMMANDS = dict.fromkeys(
    command.partition("#")[0].strip() for command in [*SUITE.commands, *OVERVIEW.commands]
)


def measure(user, command):
    """A benchmark may end with status 1 and name the goal that it missed. Nothing else may fail."""
    status, output = user.attempt(command)
    failures = dict(re.findall(r"(?m)^make.*: \*\*\* \[.*: (\S+)\] Error (\d+)$", output))
    failures.pop("bench", None)
    misses = re.findall("(?m)^MISSED: ", output)
    assert set(failures.values()) <= {"1"}, output[-6000:]
    assert status in ((1, 2) if misses else (0,)), output[-6000:]
    assert len(failures) <= len(misses), output[-6000:]
    return output


@pytest.mark.parametrize("command", COMMANDS)
def test_target(user, command):
    assert "%" in measure(user, command)


def test_native(user):
    for command in NATIVE.commands:
        assert "zstd-compress" in measure(user, command)


def test_hardware(user):
    """Both runs are on the kernel of this machine."""
    assert "fork-exit" in user.run(HARDWARE.text).rpartition("other, ns")[2]
    user.run("ls build/bench/hardware.svg")
