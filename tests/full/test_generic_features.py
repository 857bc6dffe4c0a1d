# SPDX-License-Identifier: GPL-2.0-only
"""Entry code that only the generic flavour has: for 16-bit stacks, and for x32."""

import re

import pytest

from flavours import GENERIC, StockKernel, stock_kernel
from harness.guest import boot
from harness.initramfs import with_libraries
from harness.kernel import Kernel
from harness.qemu import Machine
from selftests import collection

pytestmark = pytest.mark.long

TIMEOUT = 3600
PROGRAMS = ["sigreturn_64", "sigreturn_32", "ldt_gdt_64", "syscall_numbering_64"]


class WithoutModules(Kernel):
    modules = ()


class StockWithoutModules(StockKernel):
    modules = ()


def verdicts(guest):
    results = {name: guest.attempt(name, TIMEOUT) for name in PROGRAMS}
    return {
        name: (result.status, re.findall(r"^\[(OK|FAIL|SKIP)\]", result.output, re.MULTILINE))
        for name, result in results.items()
    }


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("x86")
    for name in PROGRAMS:
        with_libraries(collection("x86").files() / "selftests/x86" / name, directory)
    return directory


@pytest.mark.parametrize("isolation", ["on", "off"])
def test_same_results_as_stock(programs, isolation):
    machine = Machine(parameters=f"syscall.x32=y pti={isolation}")
    with boot(StockWithoutModules(stock_kernel("amd64").tree), machine, [programs]) as guest:
        expected = verdicts(guest)
    assert all("OK" in cases for _, cases in expected.values())
    with boot(WithoutModules(GENERIC.tree), machine, [programs]) as guest:
        assert verdicts(guest) == expected
        assert guest.violations() == 0
