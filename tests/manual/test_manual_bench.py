# SPDX-License-Identifier: GPL-2.0-only
"""The benchmarks' commands. What they measure is not judged here, beyond their own exit status."""

import pytest

from harness.manual import block, quoted

pytestmark = pytest.mark.long

SUITE = block("benchmarks", "make bench-suite")
NATIVE = block("benchmarks", "make bench-native")
HARDWARE = block("benchmarks", "bench.hardware")
OVERVIEW = block("performance", "make bench")

COMMANDS = dict.fromkeys(
    command.partition("#")[0].strip() for command in [*SUITE.commands, *OVERVIEW.commands]
)
PARTS = [
    ("plugin", "plugin"),
    ("shuffle", "shuffle"),
    ("shuffle", "diversity"),
    ("modtool", "modtool"),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_target(user, command):
    assert "%" in user.run(command)


@pytest.mark.parametrize(("page", "name"), PARTS)
def test_part(user, page, name):
    assert "\nmet: " in user.run(quoted(page, f"make bench-{name}"))


def test_native(user):
    for command in NATIVE.commands:
        assert "zstd-compress" in user.run(command)


def test_hardware(user):
    """Both runs are on the kernel of this machine."""
    assert "fork-exit" in user.run(HARDWARE.text).rpartition("other, ns")[2]
    user.run("ls build/bench/hardware.svg")
