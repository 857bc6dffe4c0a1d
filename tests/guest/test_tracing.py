# SPDX-License-Identifier: GPL-2.0-only
"""ftrace, kprobes and static keys read and patch code, and still work."""

import re

import pytest

from harness import memory
from harness.guest import boot
from outcomes import eventually

TRACING = "cd /sys/kernel/tracing"
# A function, and a command that calls it.
PLACES = {
    "kernel": ("do_sys_openat2", "cat /proc/version"),
    "module": ("probe_ioctl", "probe prefetch 0"),
}
JMP, INT3 = b"\xe9", b"\xcc"


@pytest.fixture
def tracing(guest):
    yield guest
    guest.run(f"""{TRACING}
        echo nop > current_tracer; echo > set_ftrace_filter
        echo 0 > events/enable; echo > kprobe_events; echo > trace""")


def trace_of(guest, command):
    return guest.output(f"{TRACING}; {command} > /dev/null; cat trace")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("tracer, entry", [("function", " <-"), ("function_graph", r"[^|]*\(\)")])
def test_tracer_sees_a_function(tracing, tracer, entry, place):
    function, command = PLACES[place]
    tracing.run(f"{TRACING}; echo {function} > set_ftrace_filter; echo {tracer} > current_tracer")
    assert re.search(function + entry, trace_of(tracing, command))


def test_every_function_can_be_traced_at_once(tracing):
    traced = tracing.output(f"""{TRACING}
        echo 0 > tracing_on; echo function > current_tracer
        echo 1 > tracing_on; cat /proc/version > /dev/null; echo 0 > tracing_on
        head -n 500 trace; echo nop > current_tracer; echo 1 > tracing_on""")
    assert len(set(re.findall(r": (\S+) <-", traced))) > 20


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind, event", [("p", r"hit: \({}\+0x"), ("r", r"hit: \(\S+ <- {}\)")])
def test_probe_on_entry_or_return(tracing, kind, event, place):
    function, command = PLACES[place]
    tracing.run(f"{TRACING}; echo {kind}:hit {function} > kprobe_events")
    tracing.run(f"{TRACING}; echo 1 > events/kprobes/hit/enable")
    assert re.search(event.format(function), trace_of(tracing, command))


def first_block(code):
    """Past endbr64, the ftrace site, the hiding and the entry jump, where there are any."""
    hiding = rb"\x48\x81\x34\x24.{4}|\xff\x34\x24\x4c\x89\x5c\x24."
    found = re.match(rb"(?s).{9}(?:%b)?(?:\xeb(.)|\xe9(.{4}))?" % hiding, code)
    return found.end() + int.from_bytes(found[1] or found[2] or b"", "little")


@pytest.mark.parametrize("optimised", [False, True], ids=["int3", "optimised"])
@pytest.mark.parametrize(
    "function, command",
    [("version_proc_show", "cat /proc/version"), ("read_sum", "probe sum 0")],
    ids=PLACES,
)
def test_probe_inside_a_function(tracing, function, command, optimised):
    start = tracing.symbols(function)[function]
    offset = first_block(tracing.peek(start, 32))
    address = start + offset
    original = tracing.peek(address, 5)
    tracing.run(f"""{TRACING}
        echo 0 > /proc/sys/debug/kprobes-optimization
        echo p:hit {function}+{offset} > kprobe_events; echo 1 > events/kprobes/hit/enable""")
    if optimised:
        tracing.run("echo 1 > /proc/sys/debug/kprobes-optimization")
    assert eventually(lambda: tracing.peek(address, 1) == (JMP if optimised else INT3))
    assert f"hit: ({function}+{offset:#x}/" in trace_of(tracing, command)

    if optimised:
        detour = address + 5 + int.from_bytes(tracing.peek(address + 1, 4), "little", signed=True)
        assert detour >= memory.limit(tracing) + memory.GUARD
    tracing.run(f"""{TRACING}
        echo 0 > events/enable; echo 0 > /proc/sys/debug/kprobes-optimization""")
    assert tracing.peek(address, 5) == original


def test_static_key_turns_a_tracepoint_on_and_off(tracing):
    event = "events/sched/sched_process_exec/enable"
    tracing.run(f"{TRACING}; echo 1 > {event}")
    assert "filename=/bin/probe" in trace_of(tracing, "probe prefetch 0")
    tracing.run(f"{TRACING}; echo 0 > {event}; echo > trace")
    assert "filename=" not in trace_of(tracing, "probe prefetch 0")


def test_sorting_the_unwind_table_of_a_module_yields(protected_kernel):
    """Otherwise a large one holds its CPU for long enough to count as a soft lockup."""
    with boot(protected_kernel) as guest:
        callers = guest.output(f"""{TRACING}
            echo __cond_resched > set_ftrace_filter; echo function > current_tracer
            modprobe loop; echo 0 > tracing_on
            sed -n 's/.* __cond_resched <-//p' trace | sort -u""")
    assert "orc_sort_swap" in callers.split()
