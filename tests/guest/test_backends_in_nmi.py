# SPDX-License-Identifier: GPL-2.0-only
"""An NMI's handler cannot read code, not even where the code that it interrupts could."""

import time

import pytest

from harness import log
from harness.guest import GuestDied
from harness.host import static_program
from harness.probe import SOURCE, boot_with_probe
from harness.qemu import Machine

ANYWHERE, IN_USER_MODE = 0, 1
WRMSR = bytes.fromhex("0f30")
# Spends its time in the accessor.
LIST_SYMBOLS = "head -n 300 /proc/kallsyms"


def in_accessor(guest):
    """Where it has just opened the key. QEMU 10 takes no interrupt during the copy itself."""
    start = guest.symbols("__krx_read_code")["__krx_read_code"]
    return start + guest.peek(start, 64).index(WRMSR) + len(WRMSR)


def before_bound_is_loaded(guest):
    return guest.symbols("entry_SYSCALL_64")["entry_SYSCALL_64"]


# The back end, where the NMI has to land, and the work that gets it there.
CASES = {
    "sfi": ("sfi", lambda _: ANYWHERE, "true"),
    "pks-accessor": ("pks", in_accessor, LIST_SYMBOLS),
    "mpx-user": ("mpx", lambda _: IN_USER_MODE, "mpx spin"),
    "mpx-entry": ("mpx", before_bound_is_loaded, "mpx spin"),
}


def read_in_nmi(probe, address, landing, work):
    """Send NMIs until one has landed there, and return what it has read."""
    guest = probe.guest
    assert probe.read("in_nmi", address, landing).status == 0
    guest.run(f"(while {work}; do :; done; touch /tmp/failed) > /dev/null 2>&1 &")
    for _ in range(200):
        for _ in range(200):
            guest.ask_qemu("nmi")
            time.sleep(0.002)
        if any(word := bytes.fromhex(probe.read("from_nmi", 0).output)):
            return word
    pytest.fail("no NMI has landed there")


@pytest.fixture(params=CASES)
def case(request, protected_kernel):
    backend, landing, work = CASES[request.param]
    machine = Machine(backend=backend, cpus=1)
    with boot_with_probe(protected_kernel, machine, [static_program(SOURCE / "mpx.c")]) as probe:
        yield probe, landing(probe.guest), work


def test_code_is_stopped(case):
    probe, landing, work = case
    with pytest.raises(GuestDied):
        read_in_nmi(probe, probe.targets["kernel-code"], landing, work)
    assert [violation.function for violation in log.violations(probe.guest.console)] == ["on_nmi"]


def test_data_is_read_and_the_interrupted_code_goes_on(case):
    probe, landing, work = case
    symbols = probe.guest.output(LIST_SYMBOLS)
    work = f'[ "$({work})" = "$(cat /tmp/before)" ]' if work == LIST_SYMBOLS else work
    probe.guest.run(f"{LIST_SYMBOLS} > /tmp/before")
    assert read_in_nmi(probe, probe.targets["kernel-data"], landing, work) == b"Linux ve"
    assert probe.guest.output(LIST_SYMBOLS) == symbols
    assert "failed" not in probe.guest.output("ls /tmp")
    assert probe.guest.violations() == 0
    assert not log.warnings(probe.guest.log)


def test_control_reads_code(control_kernel):
    with boot_with_probe(control_kernel, Machine(cpus=1)) as probe:
        address = probe.targets["kernel-code"]
        assert read_in_nmi(probe, address, ANYWHERE, "true") == probe.guest.peek(address, 8)
