# SPDX-License-Identifier: GPL-2.0-only
"""Blocks are permuted behind an entry jump, as the seed says, at little cost to hot paths."""

import hashlib
import itertools
import math
import random
import re
import subprocess

import pytest

import random_flow
from harness.host import PLUGIN, ROOT, run
from plugin_toolchain import (
    KERNEL_FLAGS,
    NATIVE,
    compile_object,
    diversified,
    plugin_flags,
    statements,
)

LEAF = "long f(long a) { return a + 1; }"
CALLS = 'void g(int); void {attribute} f(void) {{ {calls} asm(""); }}'
BRANCHES = "int a[40]; void __attribute__((cold)) f(int n) {{ {tests} a[0] = n; }}"
LOOP = """int g(int);
    int f(int *p, int n) {
        int sum = 0; while (n--) { sum += g(*p++); sum ^= g(sum); } return sum; }"""


def shape(directory, source, *arguments, seed=0):
    flags = plugin_flags("checks=off", *diversified(directory, seed), *arguments)
    lines = statements(source, *KERNEL_FLAGS, "-fcf-protection=none", *flags)
    lines = lines[lines.index("f:") + 1 :]
    return list(itertools.takewhile(lambda line: not line.startswith(".LFE"), lines))


def instructions(lines):
    return [line for line in lines if not line.endswith(":")]


def real_blocks(lines):
    return sum(line.startswith(("jmp", "ret")) for line in lines) - 1


def calls(count, attribute=""):
    return CALLS.format(attribute=attribute, calls=" ".join(f"g({i});" for i in range(count)))


@pytest.mark.parametrize("bits", [1, 10, 30, 31, 33, 64, 256])
def test_phantoms_make_up_the_fewest_blocks_that_give_the_entropy(tmp_path, bits):
    lines = shape(tmp_path, LEAF, f"entropy={bits}")
    blocks = real_blocks(lines) + lines.count("nop")
    assert math.factorial(blocks - 1) < 2**bits <= math.factorial(blocks)
    assert instructions(lines)[0].startswith("jmp .L")


def test_phantom_is_a_nop_and_a_few_traps_that_nothing_reaches(tmp_path):
    letters = {"nop": "n", "int3": "t", "jmp": "j", "ret": "j"}
    sizes = set()
    for seed in range(4):
        lines = shape(tmp_path, LEAF, seed=seed)
        text = "".join(letters.get(line.split()[0], "x") for line in lines)
        assert re.fullmatch(r"x*j(nt{1,5})*x+j(nt{1,5})*", text)
        sizes |= set(map(len, re.findall("nt+", text)))
    assert sizes == {2, 3, 4, 5, 6}


def test_entropy_zero_keeps_the_compilers_code():
    assert statements(LOOP, *plugin_flags("checks=off", "entropy=0")) == statements(LOOP)


def test_cold_function_is_cut_at_call_sites_and_needs_no_phantom(tmp_path):
    lines = instructions(shape(tmp_path, calls(30, "__attribute__((cold))")))
    before_jumps = [lines[i - 1] for i, line in enumerate(lines) if i and line.startswith("jmp")]
    assert before_jumps == ["call g"] * 12
    assert "nop" not in lines


def test_function_without_calls_is_cut_at_basic_blocks(tmp_path):
    tests = " ".join(f"if (__builtin_expect(a[{i}] == n, 0)) return;" for i in range(20))
    lines = shape(tmp_path, BRANCHES.format(tests=tests))
    assert real_blocks(lines) == 13
    assert "nop" not in lines


@pytest.mark.parametrize("source", [calls(30), LOOP], ids=["straight", "loop"])
def test_hot_path_keeps_falling_through(tmp_path, source):
    lines = instructions(shape(tmp_path, source))
    assert not [i for i, line in enumerate(lines) if line == "call g" and "jmp" in lines[i + 1]]
    assert real_blocks(lines) + lines.count("nop") == 13


def test_every_order_is_about_as_likely(tmp_path):
    """Three blocks, in 600 functions: each of the six orders is expected 100 times."""
    body = "{ g(1); g(2); return 3; }"
    source = "void g(int);" + "".join(
        f"int __attribute__((cold)) f{i}(void) {body}" for i in range(600)
    )
    flags = plugin_flags("checks=off", *diversified(tmp_path), "entropy=2")
    numbers = "".join(
        re.findall(
            r"movl \$(\d), %e[ad]",
            "\n".join(statements(source, "-fno-ipa-icf", "-mtune=generic", *flags)),
        )
    )
    orders = re.findall("...", numbers)
    assert len(orders) == 600
    assert len(set(orders)) == 6
    assert all(60 < orders.count(order) < 140 for order in set(orders))


def test_naked_function_is_left_alone(tmp_path):
    source = 'void __attribute__((naked)) f(void) { asm("ret"); }'
    assert instructions(shape(tmp_path, source)) == ["ret", "ud2"]


@pytest.fixture(scope="module")
def flows():
    return random_flow.program(7, 10)


def object_bytes(directory, text, *flags):
    directory.mkdir(exist_ok=True)
    (directory / "flows.c").write_text(text)
    output = compile_object(
        directory / "flows.c", directory / "flows.o", "-O2", f"-I{NATIVE}", *flags
    )
    return output.read_bytes()


def test_seed_decides_the_bytes_wherever_the_build_runs(tmp_path, flows):
    def build(place, seed):
        return object_bytes(tmp_path / place, flows, *plugin_flags(*diversified(tmp_path, seed)))

    assert build("here", 1) == build("there", 1) != build("here", 2)


def test_without_a_seed_each_build_draws_one(tmp_path, flows):
    builds = {object_bytes(tmp_path, flows, f"-fplugin={PLUGIN}") for _ in range(3)}
    assert len(builds) == 3


def test_function_keeps_its_order_when_its_neighbours_change(tmp_path):
    def code(source):
        return [re.sub(r"\.L\w+", "", line) for line in shape(tmp_path, source)]

    assert code(LOOP) == code(LOOP + "int other(void) { return 1; }")


def test_seed_is_not_in_the_object(tmp_path, flows):
    seed = random.Random(0).randbytes(32)
    (tmp_path / "secret").write_bytes(seed)
    flags = plugin_flags("entropy=30", f"seed-file={tmp_path / 'secret'}")
    output = object_bytes(tmp_path, flows, "-g3", "-frecord-gcc-switches", *flags)
    for secret in (seed, hashlib.blake2s(seed).digest()):
        assert secret[:8] not in output
        assert secret.hex()[:16].encode() not in output


def test_debug_information_changes_no_instruction(tmp_path, flows):
    flags = plugin_flags(*diversified(tmp_path))
    assert object_bytes(tmp_path, flows, "-g", "-fcompare-debug", "-fchecking=2", *flags)


def test_hash_is_blake2s(tmp_path):
    program = tmp_path / "hash"
    (tmp_path / "main.cc").write_text("""
        #include <iostream>
        #include <iterator>
        #include "blake2s.h"
        int main() {
            auto digest = krx::blake2s(std::string(std::istreambuf_iterator<char>(std::cin), {}));
            std::cout.write(reinterpret_cast<char *>(digest.data()), sizeof(digest));
        }""")
    sources = ROOT / "plugin/src"
    run("g++", f"-I{sources}", "-o", program, tmp_path / "main.cc", sources / "blake2s.cc")
    for size in (0, 1, 63, 64, 65, 128, 4096):
        message = random.Random(size).randbytes(size)
        done = subprocess.run([program], input=message, capture_output=True, check=True)
        assert done.stdout == hashlib.blake2s(message).digest()
