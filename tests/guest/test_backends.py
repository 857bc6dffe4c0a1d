# SPDX-License-Identifier: GPL-2.0-only
"""The choice of a back end, and what each does to the checks. `make test-backends` runs every
other guest test with each."""

import re

import pytest

from harness import log, memory
from harness.guest import boot
from harness.host import run
from harness.probe import boot_with_probe
from harness.qemu import BACKEND_CPUS, Machine
from harness.workload import WORKLOAD
from outcomes import CODE, DATA, assert_read, assert_refused_softly, assert_stopped, eventually

# How a compare with the limit, a long NOP and a BNDCU begin.
FORMS = {
    "sfi": re.compile(rb"\x48\x3d|[\x48\x49]\x81[\xf8-\xff]"),
    "pks": re.compile(rb"\x66*\x0f\x1f\x84\x00{5}"),
    "mpx": re.compile(rb"\x2e*\xf2[\x40\x41]\x0f\x1a"),
}
KEY_BITS, CODE_KEY = 0xF << 59, 1 << 59


@pytest.fixture(scope="module", params=BACKEND_CPUS)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def probe(protected_kernel, backend, programs):
    with boot_with_probe(protected_kernel, Machine(backend=backend), programs) as probe:
        yield probe


def backend_of(guest):
    return guest.output("cat /sys/kernel/krx/backend")


def assert_protects(probe):
    for target in DATA:
        address = probe.targets[target]
        assert_read(probe.read("load8", address), probe.guest.peek(address, 8))
    for target in CODE:
        assert_stopped(probe, "load8", probe.targets[target])


def test_cpu_decides(probe, backend):
    assert backend_of(probe.guest) == backend
    assert f"krx: back end: {backend}" in probe.guest.boot_log
    assert not log.warnings(probe.guest.boot_log)
    assert_protects(probe)


def check_offsets(file, function):
    listing = run("objdump", "-r", f"--disassemble={function}", file)
    entry = int(re.search(rf"^(\w+) <{function}>:", listing, re.MULTILINE)[1], 16)
    compares = re.findall(
        r"^ *(\w+):\t.*\tcmp +\$.*\n(?:.*R_X86.*\n)?.*\tjae ", listing, re.MULTILINE
    )
    assert compares, listing
    return [int(compare, 16) - entry for compare in compares]


@pytest.mark.parametrize("function", ["read_load8", "strlen"])
def test_checks_are_rewritten(probe, backend, function, protected_kernel):
    start = probe.guest.symbols(function)[function]
    driver, _ = probe.files(protected_kernel)
    file = protected_kernel.tree / "vmlinux" if function == "strlen" else driver
    for offset in check_offsets(file, function):
        assert FORMS[backend].match(probe.guest.peek(start + offset, 13))


@pytest.mark.parametrize(("optimised", "opcode"), [(0, b"\xcc"), (1, b"\xe9")], ids=["int3", "jmp"])
def test_check_under_a_kprobe(probe, optimised, opcode, protected_kernel):
    guest = probe.guest
    start = guest.symbols("read_load8")["read_load8"]
    driver, _ = probe.files(protected_kernel)
    guest.run(f"cd /sys/kernel/tracing; echo {optimised} > /proc/sys/debug/kprobes-optimization")
    for offset in check_offsets(driver, "read_load8"):
        guest.run(f"""cd /sys/kernel/tracing
            echo p:hit read_load8+{offset} > kprobe_events; echo 1 > events/kprobes/hit/enable""")
        try:
            assert eventually(lambda at=start + offset: guest.peek(at, 1) == opcode)
            result = guest.attempt(f"taskset 1 probe load8 {probe.targets['kernel-code']:#x}")
            assert (result.killed, result.violations) == (True, 1), str(result)
            result = guest.attempt(f"taskset 1 probe load8 {probe.targets['kernel-data']:#x}")
            assert_read(result, b"Linux ve")
            hits_and_misses = guest.output("cat /sys/kernel/tracing/kprobe_profile").split()[1:]
            assert hits_and_misses == ["2", "0"]
        finally:
            guest.run("cd /sys/kernel/tracing; echo 0 > events/enable; echo > kprobe_events")


@pytest.mark.parametrize("target", CODE)
def test_checks_that_fail_softly_stay(probe, target):
    assert_refused_softly(probe, "get_kernel_nofault", probe.targets[target])


@pytest.mark.parametrize("way", ["percpu", "memcmp", "rep_movs", "field_huge_negative"])
def test_other_kinds_of_check(probe, way):
    assert_stopped(probe, way, probe.targets["kernel-code"])


def test_cpu_that_comes_back_is_armed(probe):
    probe.guest.run("cd /sys/devices/system/cpu/cpu1; echo 0 > online; echo 1 > online")
    for target, status in [("kernel-data", 0), ("kernel-code", 1)]:
        result = probe.guest.attempt(f"taskset 2 probe load8 {probe.targets[target]:#x}")
        assert (result.killed, result.violations) == (status, status), str(result)


def test_every_cpu_is_armed_after_a_suspend(probe):
    guest = probe.guest

    def wake():
        assert eventually(lambda: "suspended" in guest.ask_qemu("info status"))
        guest.ask_qemu("system_wakeup")

    assert "sleep state S3" in guest.attempt("echo mem > /sys/power/state", meanwhile=wake).log
    for cpus in (1, 2):
        result = guest.attempt(f"taskset {cpus} probe load8 {probe.targets['kernel-code']:#x}")
        assert (result.killed, result.violations) == (True, 1), str(result)


def test_key_is_on_all_of_the_code_region_and_only_there(probe, backend):
    guest = probe.guest
    assert not log.warnings(guest.run(WORKLOAD).log)
    limit = memory.limit(guest)
    keys = {
        (address >= limit, entry & KEY_BITS) for address, entry in memory.top_entries(guest).items()
    }
    assert keys == {(False, 0), (True, CODE_KEY if backend == "pks" else 0)}


@pytest.mark.parametrize(
    ("cpu", "parameters", "chosen", "complaint"),
    [
        ("pks", "krx.backend=sfi", "sfi", None),
        ("pks", "krx.backend=mpx", "mpx", None),
        ("mpx", "krx.backend=pks", "sfi", "pks back end, because this CPU does not have it"),
        ("pks", "krx.backend=none", "pks", "ignoring krx.backend=none: use auto, pks, mpx, or sfi"),
        ("pks", "krx.selftest=unarmed", "sfi", "pks back end, because its self-test failed"),
        ("mpx", "krx.selftest=unarmed", "sfi", "mpx back end, because its self-test failed"),
    ],
)
def test_parameters(protected_kernel, cpu, parameters, chosen, complaint):
    with boot_with_probe(protected_kernel, Machine(backend=cpu, parameters=parameters)) as probe:
        assert backend_of(probe.guest) == chosen
        warnings = log.warnings(probe.guest.boot_log)
        assert [complaint in line for line in warnings] == ([True] if complaint else [])
        assert_protects(probe)


def test_ftrace_s_search_of_all_symbols_at_boot_lets_others_run(protected_kernel):
    # Each lookup opens the key some 40 times. With counted instructions no clock is involved.
    events = "sched_switch,workqueue_execute_start,workqueue_execute_end"
    machine = Machine(cpus=1, count_instructions=True, parameters=f"trace_event={events}")
    with boot(protected_kernel, machine) as guest:
        search = "/ftrace_check_work_func/,/ftrace_check_work_func/p"
        first, *between, last = guest.output(
            f"sed -n '{search}' /sys/kernel/tracing/trace"
        ).splitlines()
    assert "execute_start" in first
    assert "execute_end" in last
    worker = re.search(r"-(\d+) +\[", first)[1]
    yields = [line for line in between if re.search(rf"prev_pid={worker} .*prev_state=R", line)]
    # The first can come from the lock that it takes before the search.
    assert len(yields) > 1


def test_pks_with_isolated_page_tables_verw_and_a_request_not_to_seal(protected_kernel):
    machine = Machine(
        backend="pks", cpu_flags="vendor=GenuineIntel", parameters="pti=on mds=full rodata=off"
    )
    with boot_with_probe(protected_kernel, machine) as probe:
        faults = probe.guest.output("cd /sys/devices/system/cpu/vulnerabilities; cat meltdown mds")
        assert "Mitigation: PTI" in faults
        assert "Clear CPU buffers" in faults
        assert backend_of(probe.guest) == "pks"
        assert_protects(probe)
