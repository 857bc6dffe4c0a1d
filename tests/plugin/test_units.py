# SPDX-License-Identifier: GPL-2.0-only
"""With `units=1` each function can be moved, and a row says where it is."""

import re
import struct

import pytest

from harness.host import run
from plugin_toolchain import KERNEL_FLAGS, assert_verified, compile_object, plugin_flags

SOURCE = """
    void rare(void) __attribute__((cold));
    static __attribute__((noipa)) int callee(int n) { return n + 1; }
    int tail(int n) { return callee(n); }
    int split(int n) { if (n == 7) { rare(); n = callee(n) * 3; } return n; }
    __attribute__((aligned(64))) int aligned(void) { return 2; }
    __attribute__((section(".sched.text"))) int elsewhere(void) { return 3; }
    void trailer(void) { asm("jmp 1f; .subsection 1; 1: jmp 2f; .previous; 2:"); }
"""
NO_ENTRY = 0xFFFF


def link(directory, *flags):
    (directory / "units.c").write_text(SOURCE)
    code = compile_object(
        directory / "units.c", directory / "plain.o", "-O2", *KERNEL_FLAGS, *flags
    )
    run("ld", "-r", "-o", directory / "units.o", code)
    return directory / "units.o"


def rows(module):
    """By section and start: size, entry, alignment and version."""
    table = module.with_name("table")
    run("objcopy", f"--dump-section=.krx.units={table}", module, module.with_name("unused.o"))
    listing = run("objdump", "-r", "-j", ".krx.units", module)
    starts = re.findall(r"R_X86_64_PC32 +([\w.]+)(?:\+(\w+))?", listing)
    return {
        (section, int(start or "0", 16)): rest
        for (section, start), (_, *rest) in zip(
            starts, struct.iter_unpack("<iIHBB", table.read_bytes()), strict=True
        )
    }


@pytest.mark.parametrize("padding", [0, 16])
def test_each_function_has_a_row(tmp_path, padding):
    flags = [f"-fpatchable-function-entry={padding},{padding}", *plugin_flags("units=1")]
    module = link(tmp_path, *flags)
    found = rows(module)
    functions = re.findall(
        r"^(\w+) .{6}F (\S+)\t(\w+) (\S+)$", run("objdump", "-t", module), re.MULTILINE
    )
    assert len(functions) == len(found) == 7

    for address, section, size, name in functions:
        lead = 0 if name == "split.cold" else padding
        unit_size, entry, alignment, version = found[section, int(address, 16) - lead]
        assert entry == (NO_ENTRY if name == "split.cold" else padding)
        assert (1 << alignment, version) == (64 if name == "aligned" else 16, 1)
        assert unit_size > lead + int(size, 16)
        assert unit_size % 16 == 0


def test_verifier_finds_that_the_units_can_move(tmp_path):
    assert_verified(link(tmp_path, *plugin_flags("units=1")))


def test_call_of_a_static_function_gets_a_relocation(tmp_path):
    def tail_is_relocated(*arguments):
        module = link(tmp_path, *plugin_flags(*arguments))
        return "R_X86_64" in run("objdump", "-r", "--disassemble=tail", module).partition("jmp")[2]

    assert tail_is_relocated("units=1")
    assert not tail_is_relocated()
