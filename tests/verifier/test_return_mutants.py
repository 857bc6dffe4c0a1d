# SPDX-License-Identifier: GPL-2.0-only
"""The plugin's output passes, and is refused once one step of hiding a return address is gone."""

import os

import pytest

from harness.host import MODTOOL, PLUGIN, run, tool

CHECKS = ["removed", "bypassed", "second-entry", "moved"]
STEPS = ["hide-removed", "restore-removed", "wipe-removed", "number-changed", "row-dropped"]
KERNEL_FLAGS = [
    *("-w", "-fno-pie", "-mcmodel=kernel", "-mno-sse", "-mpreferred-stack-boundary=3"),
    *("-fno-jump-tables", "-fcf-protection=branch", "-pg", "-mfentry", "-mrecord-mcount"),
    *("-mindirect-branch=thunk-extern", "-mindirect-branch-register"),
    "-mfunction-return=thunk-extern",
]
# What csmith does not write.
EXITS = """
    long other(long);
    __attribute__((cold)) long rare(long);
    long tail(long n) { return n ? other(n) : 0; }
    long indirect(long (*next)(long), long n) { return n ? next(n) : other(1); }
    long parted(long *n) { return *n ? rare(*n) + 1 : other(0) + 2; }
    void *caller(void) { other(0); return __builtin_return_address(0); }
    void in_assembly(void) { asm volatile("call other" ::: "memory"); }
"""
GOTOS = """
    long other(long);
    __attribute__((cold, noreturn)) void give_up(void);
    long table(int n) {
        switch (n) {
        case 0: return other(7) + 1;
        case 1: return other(3);
        case 2: give_up();
        case 3: return 5;
        case 4: return other(n) * 3;
        case 5: return 9;
        }
        return 0;
    }
    long computed(int n) {
        static void *const labels[] = { &&one, &&two };
        goto *labels[n];
        one: return other(1) + 1;
        two: return other(2);
    }
"""


def compile_for_kernel(directory, name, source, scheme, *flags):
    (directory / "seed").write_bytes(bytes(16))
    (directory / f"{name}.c").write_text(source)
    settings = [f"retaddr={scheme}", "entropy=30", "units=1", "seed-file=seed"]
    plugin = [f"-fplugin={PLUGIN}", *(f"-fplugin-arg-krx-{setting}" for setting in settings)]
    compiler = os.environ.get("CC", "gcc")
    run(compiler, *KERNEL_FLAGS, *plugin, *flags, "-c", f"{name}.c", cwd=directory)
    return directory / f"{name}.o"


@pytest.mark.parametrize("scheme", ["xor", "decoy"])
def test_a_skipped_step_is_refused(mutate, tmp_path, scheme):
    objects = [compile_for_kernel(tmp_path, "exits", EXITS, scheme, "-O2")]
    for seed, level in enumerate(["-O1", "-O2", "-Os"], start=1):
        options = ["--seed", str(seed), "--max-funcs", "5", "--max-block-depth", "4"]
        source = run(tool("csmith", "csmith"), *options, cwd=tmp_path)
        flags = [level, "-I/usr/include/csmith"]
        objects.append(compile_for_kernel(tmp_path, f"random{seed}", source, scheme, *flags))
    run(MODTOOL, "check", f"--retaddr={scheme}", *objects)

    steps = [*STEPS, "tripwire-removed"] if scheme == "decoy" else STEPS
    results = mutate(f"--kinds={','.join(steps + CHECKS)}", *objects)
    assert results["failures"] == []
    for kind in steps:
        tally = results["kinds"][kind]
        assert tally["refused"] >= 8, kind
        # Only a wipe can be spare, where every path leads on to another call.
        assert tally["refused"] == tally["mutants"] or kind == "wipe-removed", kind
    assert results["kinds"]["removed"]["refused"] > 0
    assert results["kinds"]["moved"]["refused"] == 0 < results["kinds"]["moved"]["mutants"]


@pytest.mark.parametrize("scheme", ["xor", "decoy"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_jump_tables_and_computed_gotos_are_proven(mutate, tmp_path, scheme, level):
    flags = [level, "-fjump-tables", "-fcf-protection=none"]
    code = compile_for_kernel(tmp_path, "gotos", GOTOS, scheme, *flags)
    run(MODTOOL, "check", f"--retaddr={scheme}", code)
    assert mutate("--kinds=restore-removed", code)["kinds"]["restore-removed"]["refused"] >= 2
