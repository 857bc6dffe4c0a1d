# SPDX-License-Identifier: GPL-2.0-only
"""Programs share the bound registers with the kernel, and must gain nothing by that."""

import pytest

from harness import log
from harness.host import static_program
from harness.probe import SOURCE, boot_with_probe
from harness.qemu import Machine

ROUTES = ["xrstor", "signal", "ptrace"]
MARK = 0x1234000


def with_mpx(kernel):
    files = [static_program(SOURCE / "mpx.c")]
    with boot_with_probe(kernel, Machine(backend="mpx", cpus=1), files) as probe:
        yield probe


@pytest.fixture(scope="module")
def probe(protected_kernel):
    yield from with_mpx(protected_kernel)


@pytest.fixture(scope="module")
def stock(control_kernel):
    yield from with_mpx(control_kernel)


def word_at(probe, target):
    return hex(int.from_bytes(probe.guest.peek(probe.targets[target], 8), "little"))


@pytest.mark.parametrize("route", ROUTES)
def test_wide_bound_does_not_reach_the_kernel(probe, route):
    # XRSTOR needs no privilege, so that one cannot be refused.
    bound = "loaded" if route == "xrstor" else "ignored"
    data = probe.guest.output(f"mpx {route} {probe.targets['kernel-data']:#x}")
    assert data.split() == [bound, word_at(probe, "kernel-data")]

    result = probe.guest.run(f"mpx {route} {probe.targets['kernel-code']:#x}")
    assert result.output.split() == [bound, "killed"]
    assert [violation.function for violation in log.violations(result.log)] == ["read_load8"]


@pytest.mark.parametrize("route", ROUTES)
def test_control_takes_the_bound_and_reads_code(stock, route):
    output = stock.guest.output(f"mpx {route} {stock.targets['kernel-code']:#x}")
    assert output.split() == ["loaded", word_at(stock, "kernel-code")]


def test_bound_does_not_show_where_the_kernel_is(probe):
    assert probe.guest.output("mpx show").split()[0] == "0"


def test_state_of_one_program_does_not_reach_another(probe):
    lines = probe.guest.output("mpx hand-on").splitlines()
    fresh, own, other_process, next_program = (
        [int(value, 16) for value in line.split()[1:]] for line in lines
    )
    assert own == [MARK, MARK | 3]
    assert fresh == other_process == next_program == [0, 0]
