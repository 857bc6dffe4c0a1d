# SPDX-License-Identifier: GPL-2.0-only
"""A run traps if and only if it would read code, however the checks were merged and moved."""

import pytest

import random_flow
from harness.host import run
from plugin_toolchain import (
    NATIVE,
    assert_verified,
    compile_object,
    diversified,
    link,
    plugin_flags,
    support_object,
)

FUNCTIONS = 60


def build_and_run(source, name, *flags):
    code = compile_object(source, source.with_name(f"{name}.o"), f"-I{NATIVE}", *flags)
    program = link(source.with_name(name), code, support_object("flow_runner"))
    return code, run(program).splitlines()


def check_seed(directory, seed, optimization, level):
    source = directory / "flows.c"
    source.write_text(random_flow.program(seed, FUNCTIONS))
    _, expected = build_and_run(source, "reference", "-O0", "-DREFERENCE")
    traps = sum(line.endswith("trap") for line in expected)
    assert len(expected) / 10 < traps < len(expected) * 9 / 10

    for order in ([], diversified(directory, seed)):
        flags = plugin_flags(f"checks={level}", *order)
        code, found = build_and_run(source, "checked", optimization, *flags)
        assert [pair for pair in zip(expected, found, strict=True) if pair[0] != pair[1]] == []
        assert_verified(code)


@pytest.mark.parametrize(
    ("seed", "optimization", "level"),
    [(0, "-O2", 0), (1, "-O2", 1), (2, "-O2", 3), (3, "-O1", 4), (4, "-O2", 4), (5, "-Os", 4)],
)
def test_traps_exactly_where_the_reference_does(tmp_path, seed, optimization, level):
    check_seed(tmp_path, seed, optimization, level)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 160))
def test_many_more_flows(tmp_path, seed):
    check_seed(tmp_path, seed, ["-O2", "-O1", "-O2", "-Os", "-O3"][seed % 5], 4)


def test_nothing_traps_without_the_plugin(tmp_path):
    source = tmp_path / "flows.c"
    source.write_text(random_flow.program(4, FUNCTIONS))
    _, found = build_and_run(source, "control", "-O2")
    assert found
    assert not [line for line in found if line.endswith(("trap", "fault"))]
