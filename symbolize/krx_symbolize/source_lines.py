# SPDX-License-Identifier: GPL-2.0-only
"""Asks binutils' addr2line, which stays running because it reads its file only once."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from .terminal import InputError, decode

# An answer has no fixed length, so the echo of this address marks its end.
END = b"0xffffffffffffffff\n"


class SourceLine(NamedTuple):
    function: str
    path: str
    number: int


class Addr2line:
    def __init__(self, path: Path, section: str | None) -> None:
        self._path = path
        command = ["addr2line", "--addresses", "--functions", "--inlines", f"--exe={path}"]
        if section:
            command.append(f"--section={section}")
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "LC_ALL": "C"},
            )
        except FileNotFoundError:
            raise InputError("addr2line is missing: install the package binutils") from None

    def lines(self, address: int) -> list[SourceLine]:
        """The innermost first, then those into which it was inlined."""
        answer = self._ask(b"%#018x\n" % address)
        places = (re.fullmatch(r"(.+):([1-9]\d*)( \(.*\))?", place) for place in answer[1::2])
        return [
            SourceLine(function, os.path.normpath(place[1]), int(place[2]))
            for function, place in zip(answer[::2], places, strict=False)
            if place
        ]

    def _ask(self, question: bytes) -> list[str]:
        questions, answers = self._process.stdin, self._process.stdout
        assert questions and answers
        if self._process.poll() is None:
            os.write(questions.fileno(), question + END)
        answer: list[str] = []
        for line in answers:
            if line == END:
                return answer
            if line == question:
                answer.clear()
            else:
                answer.append(decode(line.rstrip(b"\n")))
        raise InputError(f"addr2line cannot read {self._path}: install or build it again")
