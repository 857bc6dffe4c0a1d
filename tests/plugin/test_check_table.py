# SPDX-License-Identifier: GPL-2.0-only
"""Each check has one row in `.krx.checks`, and the rows leave the code as it is."""

import re

import pytest

from harness.host import run
from plugin_toolchain import (
    CHECK_ROW,
    LEVELS,
    NATIVE,
    SCHEMES,
    assert_verified,
    compile_object,
    diversified,
    plugin_flags,
    try_compile,
)

SOURCE = f"""
    #define _krx_edata another_symbol /* A compare in the source is no check. */
    #include "{NATIVE}/reads.c"
    void rare(long) __attribute__((cold));
    long counted(long __seg_gs *counter) {{ return *counter; }}
    long split(long **n) {{ if (*n) {{ rare(**n); rare(**n); }} return 1; }}
    __attribute__((section(".init.text"))) long elsewhere(long *n) {{ return *n; }}
"""


def assemble(path, text):
    path.with_suffix(".s").write_text(text)
    return compile_object(path.with_suffix(".s"), path)


def disassembly(code):
    return run("objdump", "-dr", "--wide", code).partition("Disassembly")[2]


def compares(code):
    """The section and offset of each compare with a limit."""
    return sorted(
        (section, int(offset, 16))
        for section, text in re.findall(
            r" of section (\S+):\n(.*?)(?=Disassembly|\Z)", disassembly(code), re.DOTALL
        )
        for offset in re.findall(r"(\w+):\t.*\tcmp .*_krx_(?:edata|percpu_limit)", text)
    )


def rows(code):
    listing = run("objdump", "-r", "-j", ".krx.checks", code)
    targets = re.findall(r"R_X86_64_PC32 +([\w.]+)(?:\+(\w+))?", listing)
    return sorted((section, int(offset or "0", 16)) for section, offset in targets)


@pytest.mark.parametrize("scheme", ["off", *SCHEMES])
@pytest.mark.parametrize("level", LEVELS)
def test_each_check_has_one_row_that_changes_no_code(tmp_path, level, scheme):
    settings = [f"checks={level}", f"retaddr={scheme}", *diversified(tmp_path)]
    done = try_compile(SOURCE, *plugin_flags(*settings))
    assert done.returncode == 0, done.stderr
    listed = assemble(tmp_path / "listed.o", done.stdout)
    assert rows(listed) == compares(listed)
    assert len(rows(listed)) > 20
    assert_verified(listed)

    unlisted = assemble(tmp_path / "unlisted.o", CHECK_ROW.sub("", done.stdout))
    assert ".krx.checks" not in run("objdump", "-h", unlisted)
    assert disassembly(unlisted) == disassembly(listed)


def test_a_check_in_inline_assembly_has_no_row(tmp_path):
    source = """
        long read(long *n) {
            asm goto("cmpq $_krx_edata, %0; jae %l1" :: "r"(n) :: fault);
            return *n;
            fault: return -1;
        }
    """
    code = assemble(tmp_path / "soft.o", try_compile(source, *plugin_flags()).stdout)
    _, of_plugin = compares(code)
    assert rows(code) == [of_plugin]


def test_no_table_without_checks():
    assert ".krx.checks" in try_compile(SOURCE, *plugin_flags()).stdout
    done = try_compile(SOURCE, *plugin_flags("checks=off"))
    assert done.returncode == 0
    assert ".krx.checks" not in done.stdout
