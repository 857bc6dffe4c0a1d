# SPDX-License-Identifier: GPL-2.0-only
"""No command gets into the manual without a case that runs it."""

import re
from importlib import import_module

import pytest

from harness.host import ROOT
from harness.manual import Block, block, blocks, pages, quotations

NEEDS_FEDORA = block("rpm", "mock --chain")


def followed():
    modules = [import_module(path.stem) for path in ROOT.glob("tests/*/test_*manual*.py")]
    return [value for module in modules for value in vars(module).values() if type(value) is Block]


@pytest.mark.parametrize("page", pages())
def test_each_script_has_a_case(page):
    cases = followed()
    assert [one.text for one in blocks(page) if one.language == "sh" and one not in cases] == []


def test_the_manual_admits_the_script_that_no_case_runs():
    assert "`mock`" in pages()[NEEDS_FEDORA.page].read_text().partition("## Not tried")[2]


@pytest.mark.parametrize("page", pages())
def test_each_target_exists(page):
    lines = [line for one in blocks(page) if one.language == "sh" for line in one.commands]
    for line in lines + quotations(page):
        if found := re.match(r"(?:sudo )?make (?:-C ([a-z-]+) )?([^#']*)", line):
            rules = re.findall(
                r"(?m)^(\w[\w -]*):", (ROOT / (found[1] or "") / "Makefile").read_text()
            )
            targets = re.findall(r"(?<!\S)[a-z][a-z-]*(?!\S)", found[2])
            assert set(targets) <= set(" ".join(rules).split()), line
