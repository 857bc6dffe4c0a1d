# SPDX-License-Identifier: GPL-2.0-only
"""What the verifier, objtool and the kernel's patching expect of the code around the checks."""

import itertools
import re

import pytest

import random_flow
from harness.host import run
from plugin_toolchain import (
    KERNEL_FLAGS,
    LEVELS,
    NATIVE,
    assert_verified,
    compile_object,
    diversified,
    plugin_flags,
    statements,
)

TRAP = "ud1 %eax, %eax"
HARDENING = (
    "-fcf-protection=branch",
    "-mindirect-branch=thunk-extern",
    "-mfunction-return=thunk-extern",
    "-pg",
    "-mfentry",
)


@pytest.mark.parametrize(
    ("body", "last"),
    [
        ("stop();", "call stop"),
        ("__builtin_trap();", "ud2"),
        ('asm volatile("ud2"); __builtin_unreachable();', "ud2"),
        # GCC 16 gives an empty function a trap of its own.
        ("__builtin_unreachable();", (".LFB0:", "ud2")),
        ('asm goto("jmp %l0" :::: out); __builtin_unreachable(); out: return;', "jmp .L"),
    ],
)
def test_int3_where_the_compiler_assumes_that_control_stops(body, last):
    source = f"_Noreturn void stop(void); void f(void) {{ {body} }}"
    lines = statements(source, *plugin_flags())
    assert lines[lines.index("int3") - 1].startswith(last)
    assert "int3" not in statements(source)


@pytest.mark.parametrize("level", LEVELS)
def test_entry_stays_first_and_the_speculation_trap_follows_the_return(level):
    flags = ["-fcf-protection=branch", "-pg", "-mfentry", "-mharden-sls=all"]
    lines = statements("long f(long *p) { return *p; }", *flags, *plugin_flags(f"checks={level}"))
    code = [line.removeprefix("1: ") for line in lines if not line.endswith(":")]
    assert code[:2] == ["endbr64", "call __fentry__"]
    assert code[-3:] == ["ret", "int3", TRAP]


@pytest.mark.parametrize("seed", range(4))
def test_no_check_lies_behind_a_label_that_nothing_names(tmp_path, seed):
    """As in XFS, whose verifiers return the place where they failed."""
    source = """#define HERE ({ __label__ here; here: asm volatile("" ::: "memory"); &&here; })
        void complain(void), proceed(long *);
        static void *fault_of(long *header, long a, long b) {
            if (header[0] != a) return HERE;
            if (header[1] != b) return HERE;
            if (header[2] != a + b) return HERE;
            if (header[3] != a - b) return HERE;
            return 0;
        }
        void f(long *header, long a, long b) {
            if (fault_of(header, a, b)) complain(); else proceed(header);
        }"""
    lines = statements(source, *plugin_flags(*diversified(tmp_path, seed)))
    named = {
        word for line in lines if not line.endswith(":") for word in re.findall(r"\.L\d+", line)
    }
    is_reached = True
    for line in lines:
        if line.endswith(":"):
            is_reached |= line[:-1] in named
        elif line.startswith("cmpq $_krx_edata"):
            assert is_reached, lines
        elif line.startswith(("jmp", "ret", "int3", TRAP)):
            is_reached = False


def test_cold_part_has_its_own_trap():
    source = """__attribute__((cold)) void g(long);
        long f(long *p, long *q) { if (*p) { g(0); g(*q); } return 1; }"""
    lines = statements(source, *plugin_flags())
    cold = lines.index("f.cold:")
    for part in lines[:cold], lines[cold:]:
        targets = [line.split()[1] for line in part if line.startswith("jnb")]
        assert targets
        assert all(part[part.index(f"{target}:") + 1] == TRAP for target in targets)


def test_checks_with_different_stack_frames_share_no_trap():
    source = """long g(long, long, long, long, long, long, long, long);
        long f(volatile long *p, volatile long *q) {
            long a = g(1, 2, 3, 4, 5, 6, 7, 8); return g(1, 2, 3, 4, 5, 6, *p, a) + *q; }"""
    lines = statements(source, *plugin_flags())
    depth, depths = 0, {}
    for line in lines:
        if step := re.fullmatch(r"(add|sub)q \$(\d+), %rsp", line):
            depth += int(step[2]) * (1 if step[1] == "sub" else -1)
        depth += 8 * (line.startswith("push") - line.startswith("pop"))
        if line.startswith("jnb"):
            depths.setdefault(line, set()).add(depth)
    assert len(set.union(*depths.values())) > 1
    assert all(len(found) == 1 for found in depths.values())


def test_function_that_saves_all_registers_pushes_its_scratch():
    source = "long v; %s void f(long *p, long i) { v = p[i]; }"
    flags = ["-mgeneral-regs-only", *plugin_flags()]

    def before_lea(attribute):
        lines = statements(source % attribute, *flags)
        lea = next(i for i, line in enumerate(lines) if line.startswith("leaq"))
        return lines[lea - 1], lines[lea + 3]

    assert before_lea("__attribute__((no_caller_saved_registers))") == ("pushq %rax", "popq %rax")
    assert "popq %rax" not in before_lea("")


def test_callers_learn_of_the_scratch_register():
    """With -fipa-ra a caller keeps values in the registers that its callee leaves alone."""
    source = """static __attribute__((noinline)) void leaf(long *p, long i) { p[i]++; }
        void f(long *p, long i) { long kept; asm volatile("mov $1, %0" : "=r"(kept));
            leaf(p, i); asm volatile("test %0, %0" : : "r"(kept)); }"""
    assert "mov $1, %rax" in statements(source)
    lines = statements(source, *plugin_flags())
    assert "cmpq $_krx_edata, %rax" in lines
    assert "mov $1, %rax" not in lines


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    source = tmp_path_factory.mktemp("flows") / "flows.c"
    source.write_text(random_flow.program(7, 25))
    return source


@pytest.mark.parametrize(
    "flags",
    [
        (*KERNEL_FLAGS, *HARDENING),
        (*KERNEL_FLAGS, "-fno-omit-frame-pointer", "-fzero-call-used-regs=used-gpr"),
        ("-O3", "-march=haswell"),
        ("-mtune=atom", "-fexceptions", "-fnon-call-exceptions"),
        ("-Oz",),
    ],
    ids=" ".join,
)
def test_verifier_accepts_other_compiler_flags(flows, flags):
    output = flows.with_suffix(".o")
    assert_verified(compile_object(flows, output, f"-I{NATIVE}", "-O2", *flags, *plugin_flags()))


def test_debug_information_changes_no_code(flows):
    def code(*flags):
        output = flows.with_suffix(".o")
        compile_object(flows, output, f"-I{NATIVE}", "-O2", *flags, *plugin_flags())
        return run("objdump", "-d", output)

    assert code("-g") == code()


@pytest.mark.parametrize("probes", ["-fstack-check", "-fstack-clash-protection"])
def test_verifier_accepts_stack_probes(tmp_path, probes):
    source = tmp_path / "probes.c"
    source.write_text("void g(char *, char *); void f(long n) { char a[99999], b[n]; g(a, b); }")
    assert_verified(compile_object(source, tmp_path / "probes.o", "-O2", probes, *plugin_flags()))


def test_register_restored_by_mov_starts_another_stack_frame():
    source = "long g(void); long f(volatile long *p) { return g() + *p; }"
    lines = statements(source, "-fno-omit-frame-pointer", *plugin_flags("checks=2"))
    restore = lines.index("movq -8(%rbp), %rbx")
    before, after = lines[restore - 1], lines[restore + 2]
    assert before.startswith("jnb")
    assert after.startswith("jnb")
    assert before != after


def test_no_check_lands_in_the_padding_before_a_loop():
    # The loop is entered in its middle, so its aligned top follows a jump.
    source = """
        struct node { struct node *next; int key; };
        int f(struct node *head, int key) {
            for (struct node *n = head->next; n != head; n = n->next)
                if (n->key == key)
                    return 1;
            return 0;
        }
    """
    lines = statements(source, "-O2", *plugin_flags())
    after_a_stop = [
        following
        for line, following in itertools.pairwise(lines)
        if line.startswith(("jmp", "ret", "ud1"))
    ]
    assert after_a_stop
    assert all(line.endswith(":") for line in after_a_stop), "\n".join(lines)
