# SPDX-License-Identifier: GPL-2.0-only
"""All that is printed. Names and lines come from files, so none may steer the terminal."""

import sys


class InputError(Exception):
    """An input cannot be used. The message names the cause and the way out."""


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def decode(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


class Terminal:
    def __init__(self) -> None:
        self._said: set[str] = set()
        self.has_complained = False

    def show(self, *lines: str) -> None:
        for line in lines:
            print(printable(line))
        sys.stdout.flush()

    def note(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            print(f"krx-symbolize: {printable(message)}", file=sys.stderr)

    def complain(self, problem: InputError | str) -> None:
        """Tell of something that leaves the output incomplete."""
        self.has_complained = True
        self.note(str(problem))
