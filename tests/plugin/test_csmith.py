# SPDX-License-Identifier: GPL-2.0-only
"""Random programs give the same output with the plugin, and the verifier accepts their code."""

import itertools
import os
import subprocess

import pytest

from harness.host import run, tool
from plugin_toolchain import (
    LEVELS,
    SCHEMES,
    assert_verified,
    compile_object,
    diversified,
    link,
    plugin_flags,
)

# Three and five share no factor, so fifteen programs cover every pair.
OPTIMIZATIONS = ["-O1", "-O2", "-Os"]
SIZE = ["--max-funcs", "5", "--max-block-depth", "4", "--no-argc"]
# Processor time, so that a busy machine skips the same seeds. The rest take milliseconds.
SECONDS_TO_TERMINATE = 1


def output_of(program, seconds):
    """None if the program runs out of time."""
    command = [tool("prlimit", "util-linux"), f"--cpu={seconds}", "--core=0", program]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode == -9 else (done.returncode, done.stdout)


def compare_programs(directory, first_seed, count):
    source = directory / "random.c"
    seeds = itertools.count(first_seed)
    done = 0
    while done < count:
        seed = next(seeds)
        optimization, level = OPTIMIZATIONS[done % 3], LEVELS[done % 5]
        flags = [optimization, "-I/usr/include/csmith"]
        source.write_text(run(tool("csmith", "csmith"), "--seed", str(seed), *SIZE, cwd=directory))

        plain = compile_object(source, directory / "plain.o", *flags)
        expected = output_of(link(directory / "plain", plain), SECONDS_TO_TERMINATE)
        if expected is None:
            continue
        print(f"seed {seed}, {optimization}, level {level}")
        assert expected[0] == 0
        assert expected[1].startswith("checksum = ")

        for scheme in SCHEMES:
            settings = [f"checks={level}", f"retaddr={scheme}", *diversified(directory, seed)]
            checked = compile_object(source, directory / "out.o", *flags, *plugin_flags(*settings))
            assert output_of(link(directory / "checked", checked), 60) == expected, scheme
            assert_verified(checked)
        done += 1


def test_csmith_sample(tmp_path):
    compare_programs(tmp_path, first_seed=1, count=15)


@pytest.mark.long
def test_csmith_long_run(tmp_path):
    compare_programs(tmp_path, 1000, int(os.environ.get("KRX_CSMITH_PROGRAMS", "1000")))
