# SPDX-License-Identifier: GPL-2.0-only
"""Runs krx-symbolize, and reads its output."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .host import ROOT

SYMBOLIZE = ROOT / "symbolize/krx-symbolize"


@dataclass(frozen=True)
class Answer:
    status: int
    output: str
    errors: str

    def below(self, pattern: str) -> list[str]:
        """What was added to the first line that matches."""
        found = re.search(rf"^(?! {{8}}).*(?:{pattern}).*\n((?: {{8}}.*\n)*)", self.output, re.M)
        assert found, f"no line matches {pattern}:\n{self.output}{self.errors}"
        return [line.strip() for line in found[1].splitlines()]


def symbolize(*arguments: str | Path, stdin: str | bytes = b"", tool: Path = SYMBOLIZE) -> Answer:
    data = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run([tool, *arguments], input=data, capture_output=True, check=False)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return Answer(done.returncode, done.stdout.decode(), done.stderr.decode())


def line_with(source: Path, text: str) -> int:
    """The number of the one line that holds `text`."""
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if text in line)
    return number
