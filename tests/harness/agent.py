# SPDX-License-Identifier: GPL-2.0-only
"""The command loop of init.sh, as a script for a guest that runs a distribution."""

from pathlib import Path

INIT = Path(__file__).with_name("init.sh")
# The loop asks for raw output as well, which only busybox's dmesg can combine with this.
DMESG = "dmesg() { command dmesg --read-clear; }\n"


def agent_script() -> str:
    _, start, loop = INIT.read_text().partition("exec <>")
    return DMESG + start + loop
