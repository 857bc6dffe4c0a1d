# SPDX-License-Identifier: GPL-2.0-only
"""`retaddr=`: programs behave as before, and their stacks stop showing where calls return."""

import itertools
import re
import struct

import pytest

from harness.host import run
from plugin_toolchain import (
    KERNEL_FLAGS,
    NATIVE,
    SCHEMES,
    assert_verified,
    compile_object,
    diversified,
    link,
    plugin_flags,
    statements,
    try_compile,
)

# With decoys, GCC makes tail calls only where the stack needs no more alignment than a word's.
KERNEL_STACK = "-mpreferred-stack-boundary=3"
BUILDS = ["-O0", "-O2 -g", "-O2 -fno-omit-frame-pointer -fcf-protection=branch"]
BUILDS += [f"{level} {KERNEL_STACK} -DKERNEL_STACK" for level in ("-O2", "-Os")]
DEPTH = 8
INT3 = 0xCC


def output_of(directory, name, *flags):
    code = compile_object(NATIVE / f"{name}.c", directory / "code.o", *flags)
    return run(link(directory / name, code))


def hiding(directory, scheme, *arguments, seed=0):
    return plugin_flags(f"retaddr={scheme}", *diversified(directory, seed), *arguments)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("build", BUILDS)
def test_every_calling_convention_works(tmp_path, scheme, build):
    expected = output_of(tmp_path, "conventions", *build.split())
    assert "from_assembly(own_caller) = 0" in expected
    # Enough seeds for each function to get both orders, most likely.
    for seed in range(4):
        flags = hiding(tmp_path, scheme, seed=seed)
        assert output_of(tmp_path, "conventions", *build.split(), *flags) == expected


def scan(directory, scheme, seed=0):
    """For each part of the stack, the index, value and first byte of each address of code."""
    flags = hiding(directory, scheme, "checks=off", seed=seed)
    lines = map(str.split, output_of(directory, "stack_scan", "-O2", *flags).splitlines())
    return {part: [tuple(map(int, word.split(":"))) for word in words] for part, *words in lines}


def test_encryption_leaves_no_address_on_the_stack(tmp_path):
    control = scan(tmp_path, "off")
    assert len(control["live"]) >= DEPTH
    assert len(control["dead"]) >= DEPTH
    assert scan(tmp_path, "xor") == {"live": [], "dead": []}


def test_each_real_address_has_a_tripwire_beside_it(tmp_path):
    arrangements = set()
    for seed in range(16):
        live = scan(tmp_path, "decoy", seed)["live"]
        pairs = [(a, b) for a, b in itertools.pairwise(live) if a[0] + 1 == b[0]]
        assert len(pairs) == DEPTH
        for (_, lower, lower_byte), (_, upper, upper_byte) in pairs:
            assert abs(upper - lower) == 17
            assert (lower_byte == INT3) != (upper_byte == INT3)
            arrangements.add((lower_byte == INT3, lower < upper))
    assert len(arrangements) == 4


def rows(directory, source, *flags):
    (directory / "rows.c").write_text(source)
    code = compile_object(directory / "rows.c", directory / "rows.o", "-O2", *KERNEL_FLAGS, *flags)
    run("objcopy", "-O", "binary", "-j", ".krx.returns", code, directory / "rows")
    return list(struct.iter_unpack("<iIBBBB", (directory / "rows").read_bytes()))


@pytest.mark.parametrize(
    ("scheme", "kinds"), [("xor", [1, 2, 1, 2, 1, 3, 2]), ("decoy", [4, 6, 4, 5, 4, 7, 6])]
)
def test_each_site_has_a_row_with_its_functions_number(tmp_path, scheme, kinds):
    source = """
        void other(void);
        void leaf(void) {}
        void tail(void) { other(); }
        void *reader(void) { return __builtin_return_address(0); }
    """
    found = rows(tmp_path, source, KERNEL_STACK, *hiding(tmp_path, scheme))
    assert [row[2] for row in found] == kinds
    assert {row[5] for row in found} == {1}
    numbers = [row[1] for row in found]
    assert len(set(numbers)) == 3
    assert numbers == sorted(numbers, key=numbers.index)


def test_namesakes_in_files_of_one_name_get_numbers_of_their_own(tmp_path):
    source = "static __attribute__((used)) void namesake(void) {}"
    flags = hiding(tmp_path, "xor")
    numbers = [rows(tmp_path, source + more, *flags)[0][1] for more in ("", "int other;", "")]
    assert numbers[0] == numbers[2] != numbers[1]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_naked_function_counts_as_assembly(tmp_path, scheme):
    source = 'void f(void) {} __attribute__((naked)) void g(void) { asm("ret"); }'
    assert len({row[1] for row in rows(tmp_path, source, *hiding(tmp_path, scheme))}) == 1
    assert_verified(tmp_path / "rows.o")


def test_tracers_see_the_plain_address():
    flags = ["-pg", "-mfentry", "-fcf-protection=branch", *plugin_flags("retaddr=xor")]
    lines = statements("void f(void) {}", *flags)
    names = [re.sub(r"^\d+: ", "", line).split()[0] for line in lines if not line.endswith(":")]
    assert [name for name in names if name[-1] != ":" and name[0] != "."] == [
        "endbr64",
        "call",
        "xorq",
        "xorq",
        "ret",
    ]


@pytest.mark.parametrize(
    ("between", "wipes"),
    [
        ("", 1),
        ("n = *p;", 1),
        ("if (n) g(1); else n = *p;", 1),
        ("if (!n) return 0;", 2),
        ("while (*p) ;", 2),
        ('asm volatile("pause");', 2),
        ("*p = n; " * 60, 2),
    ],
    ids=["nothing", "check", "branch", "exit", "loop", "assembly", "long-way"],
)
def test_wipe_is_left_to_a_call_that_soon_follows_on_every_path(between, wipes):
    source = f"int g(int); int f(volatile int *p) {{ int n = g(0); {between} return g(n) + 1; }}"
    # Or GCC 15 gives each branch its own copy of the last call, and so of its wipe.
    lines = statements(source, "-freorder-blocks-algorithm=simple", *plugin_flags("retaddr=xor"))
    assert sum("%rsp, -8(%rsp)" in line for line in lines) == wipes


def test_encryption_is_the_default_but_not_for_a_kernel_that_names_no_scheme():
    plugin = plugin_flags()[0]
    assert "xorq" in try_compile("void f(void) {}", plugin).stdout
    older_kernel = try_compile("void f(void) {}", plugin, "-fplugin-arg-krx-contract=1")
    assert older_kernel.returncode == 0
    assert "xorq" not in older_kernel.stdout


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("", ["retaddr=rot13"], "use xor, decoy or off"),
        ("", ["retaddr=xor", "contract=1", "retaddr=off"], "differs from the kernel's"),
        ("void *f(void) { return __builtin_return_address(1); }", ["retaddr=xor"], "pass it down"),
        (
            "__attribute__((interrupt)) void f(void *frame) {}",
            ["retaddr=xor"],
            "enter it through assembly",
        ),
        (
            "__attribute__((no_caller_saved_registers)) void f(void) {}",
            ["retaddr=decoy"],
            "enter it through assembly",
        ),
    ],
)
def test_what_cannot_be_hidden_is_refused(source, arguments, message):
    done = try_compile(source, "-mgeneral-regs-only", *plugin_flags(*arguments))
    assert done.returncode != 0
    assert message in done.stderr
