# SPDX-License-Identifier: GPL-2.0-only
"""The commands and files that the manual shows, taken from its text so that no copy can age."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from .host import ROOT, HarnessError

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    text: str

    @property
    def commands(self) -> list[str]:
        return re.split(r"(?<!\\)\n", self.text.strip())


def pages() -> dict[str, Path]:
    return {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page: str) -> list[Block]:
    found = FENCE.findall(pages()[page].read_text())
    return [Block(page, language, textwrap.dedent(text)) for language, text in found]


def block(page: str, words: str) -> Block:
    """The one on that page that holds these words."""
    found = [candidate for candidate in blocks(page) if words in candidate.text]
    if len(found) != 1:
        raise HarnessError(f"{len(found)} blocks of {page}.md hold `{words}`: mend the test")
    return found[0]


def quotations(page: str) -> list[str]:
    """What the page's sentences and tables have between backquotes."""
    prose = FENCE.sub("", pages()[page].read_text())
    return [" ".join(words.split()) for words in re.findall(r"`([^`]+)`", prose)]


def quoted(page: str, command: str) -> str:
    if command not in quotations(page):
        raise HarnessError(f"{page}.md no longer says `{command}`: mend the test")
    return command
