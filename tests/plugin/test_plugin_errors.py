# SPDX-License-Identifier: GPL-2.0-only
"""Bad arguments, unsupported flags and instructions that cannot be checked."""

import pytest

from plugin_toolchain import KERNEL_FLAGS, plugin_flags, try_compile

SIMPLE = "long f(long *p) { return *p; }"


def assert_refused(done, *messages):
    assert done.returncode == 1
    assert "internal compiler error" not in done.stderr
    for message in messages:
        assert message in done.stderr


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("checks=5", "unknown value '5' for 'checks'; use 0, 1, 2, 3, 4 or off"),
        ("checks=-1", "unknown value '-1'"),
        ("checks=44", "unknown value '44'"),
        ("checks=", "unknown value ''"),
        ("checks", "unknown value ''"),
        ("check=4", "unknown argument 'check'; the arguments are 'checks', 'without', 'retaddr',"),
        ("entropy=257", "unknown value '257' for 'entropy'; give a number of bits from 0 to 256"),
        ("entropy=-1", "unknown value '-1' for 'entropy'"),
        ("entropy=30x", "unknown value '30x' for 'entropy'"),
        ("entropy=99999999999", "unknown value '99999999999' for 'entropy'"),
        ("entropy", "unknown value '' for 'entropy'"),
        ("units=2", "does not know version '2' of the table of units; upgrade krx-gcc-plugin"),
        ("contract=2", "does not know version '2' of the contract; upgrade krx-gcc-plugin"),
        ("contract", "does not know version '' of the contract"),
        ("retaddr", "unknown value '' for 'retaddr'"),
        ("without=hoisting", "unknown rule 'hoisting' in 'without'; the rules are copy, origin,"),
        ("without=copy,", "unknown rule ''"),
        ("without", "unknown rule ''"),
        ("checks=\x1b[2J%s", r"unknown value '\x1b[2J%s'"),
    ],
)
def test_bad_argument(argument, message):
    assert_refused(try_compile(SIMPLE, *plugin_flags(argument)), message)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("absent", None, "No such file or directory; name a readable file with 'seed-file'"),
        (".", None, "Is a directory; name a readable file"),
        ("/dev/zero", None, "must have 16 to 4096 bytes"),
        ("empty", 0, "must have 16 to 4096 bytes; make one with 'head -c 32 /dev/urandom'"),
        ("short", 15, "must have 16 to 4096 bytes"),
        ("long", 4097, "must have 16 to 4096 bytes"),
    ],
)
def test_bad_seed(tmp_path, name, size, message):
    if size is not None:
        (tmp_path / name).write_bytes(bytes(size))
    flags = plugin_flags("entropy=30", f"seed-file={tmp_path / name}")
    assert_refused(try_compile(SIMPLE, *flags), message)


def test_bad_argument_is_an_error_even_with_checks_off():
    assert_refused(try_compile(SIMPLE, *plugin_flags("checks=off", "bogus")), "'bogus'")


def test_last_level_wins_and_rules_add_up():
    def output(*arguments):
        done = try_compile(SIMPLE, *plugin_flags(*arguments))
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert output("checks=0", "checks=2") == output("checks=2") != output("checks=0")
    assert output("without=copy,hoist") == output("without=copy", "without=hoist")


@pytest.mark.parametrize("level", ["off", "0"])
def test_driver_cannot_change_the_kernels_level(level):
    kernel = ["checks=3", "contract=1"]
    for own in ([f"checks={level}"], [f"checks={level}", "contract=1"]):
        done = try_compile(SIMPLE, *plugin_flags(*kernel, *own))
        assert_refused(done, "remove '-fplugin-arg-krx-checks' from the driver's own flags")
    assert try_compile(SIMPLE, *plugin_flags(*kernel, "checks=3")).returncode == 0


@pytest.mark.parametrize(
    ("flag", "way_out"),
    [
        ("-fpie", "-fno-pie"),
        ("-fPIC", "-fno-pic"),
        ("-m32", "-m64"),
        ("-mx32", "-m64"),
        ("-flto", "-fno-lto"),
        ("-mcmodel=large", "-mcmodel=small"),
        ("-masm=intel", "-masm=att"),
    ],
)
def test_unsupported_flag(flag, way_out):
    assert_refused(try_compile(SIMPLE, flag, *plugin_flags()), way_out)
    assert try_compile(SIMPLE, flag, *plugin_flags("checks=off")).returncode == 0


GATHER = """typedef int v4 __attribute__((vector_size(16)));
    v4 victim(int *p, v4 i) { return __builtin_ia32_gathersiv4si(i, p, i, i, 4); }"""
BIT_TEST = """int victim(unsigned *p, int n) { unsigned mask = 1u << n;
    return (__atomic_fetch_or(p, mask, __ATOMIC_SEQ_CST) & mask) != 0; }"""


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        (GATHER, ["-mavx2"], "its address is not base + index * scale + displacement"),
        (BIT_TEST, [], "a bit offset in a register"),
        ("void victim(void *p) { __builtin_ia32_fxrstor(p); }", [], "extent"),
        ("long victim(long __seg_fs *p) { return *p; }", [], "%fs"),
        ("long victim(void) { return *(long __seg_fs *)40; }", KERNEL_FLAGS, "%fs"),
    ],
    ids=["gather", "bit test", "fxrstor", "fs register", "fs in the kernel"],
)
def test_instruction_that_cannot_be_checked(source, flags, cause, level):
    done = try_compile(source, *flags, *plugin_flags(f"checks={level}"))
    assert_refused(done, "krx: cannot check", "in function 'victim'", cause)
    assert try_compile(source, *flags).returncode == 0
