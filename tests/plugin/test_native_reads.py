# SPDX-License-Identifier: GPL-2.0-only
"""Runs the cases in native/ on data and on "code", at each level and without the plugin."""

import functools
import re

import pytest

from harness.host import run
from plugin_toolchain import (
    LEVELS,
    NATIVE,
    assert_verified,
    compile_object,
    diversified,
    link,
    plugin_flags,
    support_object,
    verify,
)

OPTIMIZATIONS = ["-O0", "-O2", "-Os"]
STRING_FLAGS = [
    f"-O2 -minline-all-stringops -mstringop-strategy={strategy}"
    for strategy in ("rep_byte", "rep_8byte", "unrolled_loop")
]
# Or GCC 16 leaves the copy of a large structure to libc, which has no checks.
READS = [("reads", f"{flags} -minline-all-stringops") for flags in OPTIMIZATIONS]
READS += [("inline_strings", flags) for flags in STRING_FLAGS]
HARMLESS = [("harmless", flags) for flags in OPTIMIZATIONS]
STOPPED = {"trap", "fault"}


def cases(builds):
    return [
        (name, flags, case)
        for name, flags in builds
        for case in re.findall(r"\bCASE\((\w+),", (NATIVE / f"{name}.c").read_text())
    ]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Returns the object, and each case's outcomes on data and on code."""

    @functools.cache
    def build(name, flags, level):
        directory = tmp_path_factory.mktemp(name)
        plugin = [] if level is None else plugin_flags(f"checks={level}", *diversified(directory))
        code = compile_object(NATIVE / f"{name}.c", directory / "cases.o", *flags.split(), *plugin)
        output = run(link(directory / "cases", code, support_object("runner")))
        return code, {case: rest for case, *rest in map(str.split, output.splitlines())}

    return build


@pytest.mark.parametrize(("name", "flags", "case"), cases(READS))
def test_read_traps_on_code_and_works_on_data(build, name, flags, case):
    on_data, on_code = build(name, flags, None)[1][case]
    assert on_data not in STOPPED
    assert on_code == on_data
    outcomes = {level: build(name, flags, level)[1][case] for level in LEVELS}
    assert outcomes == {level: [on_data, "trap"] for level in LEVELS}


@pytest.mark.parametrize(("name", "flags", "case"), cases(HARMLESS))
def test_no_trap_without_a_read_of_code(build, name, flags, case):
    control = build(name, flags, None)[1][case]
    assert not STOPPED & set(control)
    outcomes = {level: build(name, flags, level)[1][case] for level in LEVELS}
    assert outcomes == dict.fromkeys(LEVELS, control)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("name", "flags"), READS + HARMLESS)
def test_verifier_accepts_the_cases(build, name, flags, level):
    assert_verified(build(name, flags, level)[0])


def test_verifier_refuses_the_control(build):
    done = verify(build("reads", "-O2", None)[0])
    assert done.returncode == 1
    assert "unchecked-read" in done.stdout


def test_with_everything_off_it_is_the_compiler_alone(build, tmp_path):
    flags = ["-O2", *plugin_flags("checks=off")]
    code = compile_object(NATIVE / "reads.c", tmp_path / "off.o", *flags)
    assert code.read_bytes() == build("reads", "-O2", None)[0].read_bytes()
