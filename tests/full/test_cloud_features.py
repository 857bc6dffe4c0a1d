# SPDX-License-Identifier: GPL-2.0-only
"""What Debian's configuration has and mini lacks: KVM, 32-bit programs, more mitigations."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from flavours import CLOUD, MEMORY_MIB
from harness import log, memory
from harness.host import ROOT, run, static_program
from harness.probe import boot_with_probe
from harness.qemu import Machine
from harness.snapshot import Snapshot
from harness.workload import WORKLOAD

pytestmark = pytest.mark.long

HERE = Path(__file__).parent
SKYLAKE = "vendor=GenuineIntel,family=6,model=94"


@contextmanager
def protected_guest(files=(), **machine):
    """Afterwards it has not complained, and still stops a read of code."""
    with boot_with_probe(CLOUD, Machine(memory_mib=MEMORY_MIB, **machine), files) as probe:
        yield probe.guest
        assert probe.guest.violations() == 0
        assert "Call Trace" not in probe.guest.log
        assert not [line for line in log.warnings(probe.guest.log) if "krx:" in line]
        result = probe.read("load8", probe.targets["module-code"])
        assert (result.killed, result.violations) == (True, 1), str(result)


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
@pytest.mark.parametrize("backend", ["sfi", "pks"])
def test_boot(firmware, backend):
    with protected_guest(firmware=firmware, backend=backend) as guest:
        assert guest.output("cat /sys/kernel/krx/backend") == backend
        assert guest.output("uname -r").endswith("-cloud-amd64")


@pytest.mark.parametrize("backend", ["sfi", "pks"])
def test_kvm_runs_a_guest(backend):
    with protected_guest([static_program(HERE / "kvm_guest.c")], backend=backend) as guest:
        for nested_paging in "YN":
            guest.run(f"modprobe kvm-amd npt={nested_paging}")
            assert guest.output("kvm_guest").splitlines() == ["out 42", "store 1", "out 21"]
            guest.run("rmmod kvm-amd kvm")


def test_nothing_readable_maps_or_repeats_the_code(tmp_path):
    """tests/guest/test_from_outside.py has the control."""
    programs = [static_program(source) for source in (ROOT / "tests/programs").glob("*.c")]
    with protected_guest([*programs, static_program(HERE / "kvm_guest.c")]) as guest:
        guest.run(f"{WORKLOAD} modprobe kvm-amd; kvm_guest")
        snapshot = Snapshot(guest, memory.limit(guest), tmp_path)
    assert len(snapshot.hidden) > 1000
    assert not snapshot.second_mappings()
    assert not snapshot.copies().secret


@pytest.mark.parametrize("vendor", ["AuthenticAMD", "GenuineIntel"])
def test_32_bit_program(vendor, tmp_path):
    program = tmp_path / "hello32"
    run("gcc", "-m32", "-nostdlib", "-static", "-o", program, HERE / "hello32.s")
    with protected_guest([program], cpu_flags=f"vendor={vendor}", parameters="pti=on") as guest:
        assert guest.output("hello32").split() == ["int", "vdso"]


@pytest.mark.parametrize(
    ("cpu", "parameters", "fault", "mitigation"),
    [
        (SKYLAKE, "spectre_v2=retpoline retbleed=stuff", "retbleed", "Stuffing"),
        (
            SKYLAKE,
            "spectre_v2=retpoline indirect_target_selection=force",
            "indirect_target_selection",
            "Aligned branch/return thunks",
        ),
        ("family=23", "retbleed=unret", "retbleed", "untrained return thunk"),
        ("family=25", "spec_rstack_overflow=safe-ret", "spec_rstack_overflow", "Safe RET"),
    ],
    ids=["call-depth", "its", "unret", "srso"],
)
def test_mitigation_that_rewrites_code(cpu, parameters, fault, mitigation):
    with protected_guest(cpu_flags=cpu, parameters=parameters) as guest:
        assert mitigation in guest.output(f"cat /sys/devices/system/cpu/vulnerabilities/{fault}")
        trace = guest.output("""
            cd /sys/kernel/tracing
            echo function_graph > current_tracer; echo nop > current_tracer
            echo r:back vfs_read > kprobe_events; echo 1 > events/kprobes/enable
            echo probe_ioctl > set_ftrace_filter; echo function > current_tracer
            probe prefetch 0; read -r line < /proc/loadavg; cat trace
        """)
        assert "probe_ioctl <-" in trace
        assert "<- vfs_read" in trace
