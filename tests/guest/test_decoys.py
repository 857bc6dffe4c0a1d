# SPDX-License-Identifier: GPL-2.0-only
"""With PROFILE=decoy each return address has a decoy beside it, and a decoy traps."""

import random
import re
import statistics

import pytest

from harness.guest import boot
from harness.host import ROOT
from harness.kernel import Kernel
from harness.layout import Layout
from harness.qemu import Machine
from harness.returns import kernel_sites, secrets, task_stacks

pytestmark = pytest.mark.long

KERNEL = Kernel.mini("decoy")
ACT = "/sys/module/krx_chain/parameters/act"
DISTANCE = 17
TRAPPED = "krx: violation: return to a decoy in "
# leaq DECOY(%rip), %r11; call
DIRECT_CALL = re.compile(rb"\x4c\x8d\x1d(....)\xe8....", re.DOTALL)
# The same with call *REGISTER, which the kernel has put in the place of a call to a thunk.
INDIRECT_CALL = re.compile(rb"\x4c\x8d\x1d(....)\x2e*\x41?\xff[\xd0-\xd7]", re.DOTALL)


def with_chain(kernel):
    with boot(kernel, files=[kernel.build_module(ROOT / "tests/chain")]) as guest:
        guest.run("insmod /krx_chain.ko")
        yield guest


@pytest.fixture(scope="module")
def guest():
    yield from with_chain(KERNEL)


@pytest.fixture(scope="module")
def control(control_kernel):
    yield from with_chain(control_kernel)


def text_of(guest):
    layout = Layout.of_kernel(guest)
    return layout, guest.dump(layout.start, layout.size)


@pytest.fixture(scope="module")
def text(guest):
    return text_of(guest)


def test_each_boot_draws_each_functions_order(text):
    with boot(KERNEL, Machine(parameters="nokaslr")) as other:
        linked, code = text_of(other)
    sites = kernel_sites(KERNEL, linked)
    first, second = secrets(sites, *text), secrets(sites, linked, code)
    real_first = statistics.mean(distance == 8 for distance in first.values())
    kept = statistics.mean(first[function] == second[function] for function in first)
    print(f"{len(first)} functions: {real_first:.1%} real first, {kept:.1%} as in another boot")
    assert len(first) > 1000
    assert 0.45 <= real_first <= 0.55
    assert 0.45 <= kept <= 0.55


def test_each_load_draws_each_functions_order(guest):
    def orders():
        guest.run("modprobe ext4")
        layout = Layout.of_module(guest, "ext4")
        code = guest.dump(layout.start, layout.size)
        guest.run("rmmod ext4")
        stores = re.finditer(rb"\xff\x34\x24\x4c\x89\x5c\x24(.)", code, re.DOTALL)
        return {layout.function_at(store.start()): store[1] for store in stores}

    first, second = orders(), orders()
    assert len(first) > 900
    assert 0.4 <= statistics.mean(first[name] == second[name] for name in first) <= 0.6


def decoy_of(call):
    return call.end(1) + int.from_bytes(call[1], "little", signed=True)


@pytest.mark.parametrize(
    ("form", "at_least"), [(DIRECT_CALL, 10_000), (INDIRECT_CALL, 1000)], ids=["direct", "indirect"]
)
def test_neither_size_nor_distance_tells_the_two_apart(text, form, at_least):
    offsets = [decoy_of(call) - call.end() for call in form.finditer(text[1])]
    assert len(offsets) > at_least
    # The rest are calls in assembly statements.
    assert statistics.mean(abs(offset) == DISTANCE for offset in offsets) > 0.98
    assert 0.45 <= statistics.mean(offset > 0 for offset in offsets) <= 0.55


def assert_traps(guest, address):
    result = guest.attempt(f"sh -c 'echo {address:#x} > {ACT}'")
    assert (result.killed, result.violations) == (True, 1), str(result)
    assert TRAPPED in result.log


def test_each_decoy_on_the_stacks_traps(guest, text):
    layout, code = text
    # Assembly passes no decoy, so only the returns of compiled calls have one beside them.
    returns = {
        layout.start + call.end()
        for form in (DIRECT_CALL, INDIRECT_CALL)
        for call in form.finditer(code)
    }
    decoys = [
        other
        for stack in task_stacks(guest)
        for pair in stack.pairs()
        for real, other in (pair, reversed(pair))
        if real in returns and abs(real - other) == DISTANCE
    ]
    print(f"{len(decoys)} pairs, {len(set(decoys))} different decoys")
    assert len(decoys) > 100
    for decoy in set(decoys):
        assert_traps(guest, decoy)


def test_decoys_from_all_over_the_text_trap(guest, text):
    """Sleeping tasks share a few dozen call sites."""
    layout, code = text
    decoys = [decoy_of(call) for call in DIRECT_CALL.finditer(code)]
    for decoy in random.Random(0).sample(decoys, 100):
        assert_traps(guest, layout.start + decoy)


def test_return_to_a_decoy_is_a_violation(guest, control):
    result = guest.attempt(f"sh -c 'echo swap > {ACT}'")
    assert (result.killed, result.violations) == (True, 1)
    assert TRAPPED + "innermost+" in result.log
    control.run(f"echo swap > {ACT}")
