# SPDX-License-Identifier: GPL-2.0-only
"""Runs the cases in native/ on data and on "code", at each level and without the plugin."""

import functools
import re

import pytest
from plugin_toolchain import (
    LEVELS,
    NATIVE,
    assert_verified,
    compile_object,
    link,
    plugin_flags,
    support_object,
    verify,
)

from harness.host import run

OPTIMIZATIONS = ["-O0", "-O2", "-Os"]
STOPPED = {"trap", "fault"}


def cases(name):
    return re.findall(r"\bCASE\((\w+),", (NATIVE / f"{name}.c").read_text())


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Returns the object, and each case's outcomes on data and on code."""

    @functools.cache
    def build(name, optimization, level):
        directory = tmp_path_factory.mktemp(name)
        flags = [] if level is None else plugin_flags(f"checks={level}")
        code = compile_object(NATIVE / f"{name}.c", directory / "cases.o", optimization, *flags)
        output = run(link(directory / "cases", code, support_object("runner")))
        return code, {case: rest for case, *rest in map(str.split, output.splitlines())}

    return build


@pytest.mark.parametrize("case", cases("reads"))
@pytest.mark.parametrize("optimization", OPTIMIZATIONS)
def test_read_traps_on_code_and_works_on_data(build, optimization, case):
    on_data, on_code = build("reads", optimization, None)[1][case]
    assert on_data not in STOPPED
    assert on_code == on_data
    outcomes = {level: build("reads", optimization, level)[1][case] for level in LEVELS}
    assert outcomes == {level: [on_data, "trap"] for level in LEVELS}


@pytest.mark.parametrize("case", cases("harmless"))
@pytest.mark.parametrize("optimization", OPTIMIZATIONS)
def test_no_trap_without_a_read_of_code(build, optimization, case):
    control = build("harmless", optimization, None)[1][case]
    assert not STOPPED & set(control)
    outcomes = {level: build("harmless", optimization, level)[1][case] for level in LEVELS}
    assert outcomes == dict.fromkeys(LEVELS, control)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("optimization", OPTIMIZATIONS)
@pytest.mark.parametrize("name", ["reads", "harmless"])
def test_verifier_accepts_the_cases(build, name, optimization, level):
    assert_verified(build(name, optimization, level)[0])


def test_verifier_refuses_the_control(build):
    done = verify(build("reads", "-O2", None)[0])
    assert done.returncode == 1
    assert "unchecked-read" in done.stdout


def test_checks_off_is_the_compiler_alone(build):
    assert (
        build("reads", "-O2", "off")[0].read_bytes() == build("reads", "-O2", None)[0].read_bytes()
    )
