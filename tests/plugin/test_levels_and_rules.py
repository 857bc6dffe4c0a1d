# SPDX-License-Identifier: GPL-2.0-only
"""What each level and each rule of level 4 changes in the code."""

import re

import pytest

from harness.host import run
from plugin_toolchain import (
    KERNEL_FLAGS,
    assert_verified,
    compile_object,
    count_checks,
    plugin_flags,
    statements,
)

TWO_FIELDS = "long f(volatile long *p) { p[1]; return p[2]; }"
# The read of *q lies between an addition and the use of its carry.
LIVE_FLAGS = """
long f(long a, long b, volatile long *q) {
    _Bool carry;
    asm volatile("addq %2, %1" : "=@ccc"(carry), "+r"(a) : "r"(b));
    long value = *q;
    return carry ? value : a;
}"""


def at_level(source, level, *flags):
    return statements(source, *plugin_flags(f"checks={level}"), *flags)


def mnemonics(lines):
    return [line.split()[0] for line in lines if not line.endswith(":")]


def checks_in_loops(lines):
    """Checks between a label and a later branch back to it."""
    loops = [
        lines[lines.index(f"{line.split()[1]}:") : end]
        for end, line in enumerate(lines)
        if re.match(r"j(?!ae|mp)\w+ \.L", line) and f"{line.split()[1]}:" in lines[:end]
    ]
    assert loops
    return sum(map(count_checks, loops))


def test_level_0_saves_flags_and_computes_each_address():
    check = ["pushfq", "leaq", "cmpq", "jnb", "popfq", "movq"]
    assert mnemonics(at_level(TWO_FIELDS, 0))[:12] == check * 2


def test_level_1_saves_only_live_flags():
    assert mnemonics(at_level(TWO_FIELDS, 1))[:8] == ["leaq", "cmpq", "jnb", "movq"] * 2
    assert "pushfq" in at_level(LIVE_FLAGS, 1)


def test_level_2_checks_the_base():
    assert mnemonics(at_level(TWO_FIELDS, 2))[:6] == ["cmpq", "jnb", "movq"] * 2


@pytest.mark.parametrize(
    "source",
    [
        TWO_FIELDS,
        'long f(long *p, long i) { long a = p[i]; asm("" ::: "memory"); return a + p[i]; }',
    ],
)
def test_level_3_checks_once(source):
    assert [count_checks(at_level(source, level)) for level in (2, 3)] == [2, 1]


def test_level_4_is_the_default():
    assert statements(LIVE_FLAGS, *plugin_flags()) == at_level(LIVE_FLAGS, 4)
    assert at_level(LIVE_FLAGS, 4) != at_level(LIVE_FLAGS, 3)


def pinned(name, register, value):
    return f'register char *{name} asm("{register}") = {value}; asm volatile("" : : "r"({name}));'


def through(register):
    """A statement that reads through one register, whatever else holds the same address."""
    return f'asm volatile("" : "+r"({register})); sum += *(volatile char *){register};'


FEWER_CHECKS = {
    "copy": f"""long f(char *p) {{ long sum = *(volatile char *)p;
        {pinned("q", "r8", "p + 8")} {through("q")} return sum; }}""",
    "origin": f"""long f(char *p) {{ long sum = 0;
        {pinned("q", "r8", "p")} {through("q")} {through("p")} return sum; }}""",
    "known-address": f"""extern char a[]; long f(void) {{ long sum = 0; char local[8];
        char *p = a, *q = local; {through("p")} {through("q")} return sum; }}""",
    "bounded-index": "extern long a[]; long f(unsigned char i, long j) { return a[i] + a[j & 7]; }",
}


@pytest.mark.parametrize(
    ("rule", "with_rule", "without_rule"),
    [("copy", 1, 2), ("origin", 1, 2), ("known-address", 0, 2), ("bounded-index", 0, 2)],
)
def test_rule_saves_checks(tmp_path, rule, with_rule, without_rule):
    source = FEWER_CHECKS[rule]
    assert count_checks(statements(source, *plugin_flags())) == with_rule
    assert count_checks(statements(source, *plugin_flags(f"without={rule}"))) == without_rule
    (tmp_path / "rule.c").write_text(source)
    assert_verified(compile_object(tmp_path / "rule.c", tmp_path / "o", "-O2", *plugin_flags()))


@pytest.mark.parametrize("rule", ["completed-access", "hoist", "copy"])
@pytest.mark.parametrize(
    "source",
    [
        "long f(long *p) { long s = 0; do s += *p++; while (s < 99); return s; }",
        "void f(long *a, long *b, long n) { for (long i = 0; i < n; i++) a[i] += b[i]; }",
    ],
)
def test_small_stride_loop_is_checked_before_it_starts(source, rule):
    assert checks_in_loops(statements(source, *plugin_flags())) == 0
    assert checks_in_loops(statements(source, *plugin_flags(f"without={rule}"))) > 0


def test_large_stride_loop_is_checked_each_time():
    source = "long f(long *p) { long s = 0; do s += *p, p += 1 << 18; while (s < 99); return s; }"
    assert checks_in_loops(statements(source, *plugin_flags())) == 1


def test_hoist_shares_a_check_between_branches():
    source = "long f(volatile long *p, long c) { return c ? p[1] * 3 : p[2]; }"
    assert count_checks(statements(source, *plugin_flags())) == 1
    assert count_checks(statements(source, *plugin_flags("without=hoist"))) == 2


def test_hoist_moves_a_check_onto_the_rare_branch_back():
    source = """long g(void); long f(volatile long *p) {
        long a = p[0]; do a += p[1]; while (__builtin_expect(g(), 0)); return a; }"""

    def on_the_hot_path(*arguments):
        lines = statements(source, "-fno-reorder-blocks-and-partition", *plugin_flags(*arguments))
        return count_checks(lines[: lines.index("ret")])

    assert (on_the_hot_path(), on_the_hot_path("without=hoist")) == (1, 2)


def test_dead_flags_moves_the_check_instead_of_saving():
    assert "pushfq" not in statements(LIVE_FLAGS, *plugin_flags())
    assert "pushfq" in statements(LIVE_FLAGS, *plugin_flags("without=dead-flags"))


def test_near_trap_shortens_branches(tmp_path):
    body = "".join(f"if (c == {i * i}) return **p[{i}] * {i + 3};" for i in range(30))
    source = tmp_path / "long.c"
    source.write_text(f"long f(long ***p, long c) {{ {body} return 0; }}")

    def long_branches(*arguments):
        code = compile_object(source, tmp_path / "long.o", "-O1", *plugin_flags(*arguments))
        return len(re.findall(r"\t0f 83 .*\tjae", run("objdump", "-d", code)))

    assert long_branches() == 0
    assert long_branches("without=near-trap") > 30


def test_a_call_ends_facts():
    source = "void g(void); long f(volatile long *p) { long a = *p; g(); return a + *p; }"
    assert count_checks(statements(source, *plugin_flags())) == 2


def test_a_taken_label_starts_with_no_facts():
    source = """void *at; long f(volatile long *p) {
        long a = *p; again: a += *p; at = %s; if (a < 9) goto again; return a; }"""
    assert count_checks(statements(source % "&&again", *plugin_flags())) == 2
    assert count_checks(statements(source % "0", *plugin_flags())) == 1


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(
    ("expression", "in_kernel", "elsewhere"),
    [
        ("data[9]", 0, 0),
        ("data[1 << 20]", 1, 1),
        ("*(volatile char *)g", 1, 1),
        ("in_text", 1, 1),
        ("*(char *)0x1000", 0, 1),
        ("*(char *)0xffffffff81000000", 1, 1),
        ("*(char __seg_gs *)40", 0, 0),
    ],
)
def test_fixed_addresses(expression, in_kernel, elsewhere, level):
    source = f"""extern char data[], in_text __attribute__((section(".text.x"))); void g(void);
        long f(void) {{ return {expression}; }}"""
    assert count_checks(at_level(source, level, *KERNEL_FLAGS)) == in_kernel
    assert count_checks(at_level(source, level)) == elsewhere


def test_thread_local_variable_is_a_fixed_address_outside_the_kernel():
    lines = at_level("static __thread long v; long f(void) { return v++; }", 0)
    assert any("%fs:" in line for line in lines)
    assert count_checks(lines) == 0


def test_store_that_the_compiler_writes_as_an_update_is_checked():
    lines = at_level("void f(long *p) { *p = -1; }", 4, "-Oz")
    assert "orq $-1, (%rdi)" in lines
    assert count_checks(lines) == 1
