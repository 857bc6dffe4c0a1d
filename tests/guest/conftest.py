# SPDX-License-Identifier: GPL-2.0-only
"""Guests that cases share. A case that could spoil one for the next boots its own."""

import pytest

from harness import log
from harness.guest import boot
from harness.host import ROOT, static_program
from harness.kernel import LEVEL_PROFILES, Kernel
from harness.layout import Layout
from harness.probe import boot_with_probe
from harness.qemu import Machine

pytest.register_assert_rewrite("outcomes")

# memcpy() and its kin have a variant for each. QEMU 7.2 offers FSRM only when forced to.
STRING_FEATURES = {
    "plain": "erms=off,fsrm=off",
    "erms": "erms=on,fsrm=off",
    "fsrm": "erms=on,fsrm=on,x-force-features=on",
}

EVERY_LEVEL = [
    pytest.param((level, firmware), id=f"level{level}-{firmware}", marks=pytest.mark.long)
    for level in LEVEL_PROFILES
    for firmware in ("bios", "uefi")
]


@pytest.fixture(scope="session", params=[pytest.param(None, id="default"), *EVERY_LEVEL])
def variant(request, protected_kernel):
    """The default kernel and, in long runs, each level by each firmware."""
    if request.param is None:
        return protected_kernel, Machine()
    level, firmware = request.param
    return Kernel.mini(LEVEL_PROFILES[level]), Machine(firmware=firmware)


@pytest.fixture(scope="session", params=["xor", pytest.param("decoy", marks=pytest.mark.long)])
def hiding_kernel(request, protected_kernel):
    """The default kernel and, in long runs, the one with decoys."""
    return protected_kernel if request.param == "xor" else Kernel.mini("decoy")


@pytest.fixture(scope="session")
def linked(protected_kernel):
    """The order of the link."""
    with boot(protected_kernel, Machine(parameters="nokaslr")) as guest:
        assert not log.warnings(guest.log)
        return Layout.of_kernel(guest)


@pytest.fixture(scope="session")
def protected(variant):
    """For reads that may oops."""
    with boot_with_probe(*variant) as probe:
        yield probe


@pytest.fixture(scope="session")
def control(control_kernel):
    with boot_with_probe(control_kernel) as probe:
        yield probe


@pytest.fixture(scope="session")
def programs():
    return [static_program(source) for source in (ROOT / "tests/programs").glob("*.c")]


@pytest.fixture(scope="session")
def workhorse(variant, programs):
    """For ordinary work, where nothing oopses."""
    with boot_with_probe(*variant, programs) as probe:
        yield probe


@pytest.fixture
def guest(workhorse):
    """The workhorse, for a case that has to cause neither a warning nor a violation."""
    start = len(workhorse.guest.log)
    yield workhorse.guest
    assert workhorse.guest.violations() == 0
    assert not log.warnings(workhorse.guest.log[start:])


@pytest.fixture(scope="module", params=STRING_FEATURES)
def string_features(request):
    return request.param


def boot_with_features(kernel, features):
    with boot_with_probe(kernel, Machine(cpu_flags=STRING_FEATURES[features])) as probe:
        flags = probe.guest.output("grep -m1 ^flags /proc/cpuinfo").split()
        assert ("erms" in flags, "fsrm" in flags) == (features != "plain", features == "fsrm")
        yield probe


@pytest.fixture(scope="module")
def protected_cpu(protected_kernel, string_features):
    yield from boot_with_features(protected_kernel, string_features)


@pytest.fixture(scope="module")
def control_cpu(control_kernel, string_features):
    yield from boot_with_features(control_kernel, string_features)
