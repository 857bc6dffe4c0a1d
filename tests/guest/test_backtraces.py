# SPDX-License-Identifier: GPL-2.0-only
"""Backtraces name the same functions whether return addresses are hidden or not."""

import re

import pytest

from harness.guest import boot
from harness.host import ROOT
from outcomes import eventually

ACT = "/sys/module/krx_chain/parameters/act"
CHAIN = ["innermost", "variadic", "realigned", "chain"]
TRACING = "/sys/kernel/tracing"


def with_chain(kernel):
    with boot(kernel, files=[kernel.build_module(ROOT / "tests/chain")]) as guest:
        guest.run("insmod /krx_chain.ko")
        yield guest


@pytest.fixture(scope="module")
def guest(hiding_kernel):
    yield from with_chain(hiding_kernel)


@pytest.fixture(scope="module")
def control(control_kernel):
    yield from with_chain(control_kernel)


def act(guest, action):
    return guest.attempt(f"taskset 1 sh -c 'echo {action} > {ACT}'")


def logged_traces(guest, action):
    result = act(guest, action)
    assert result.status == 0, str(result)
    lines = re.findall(r"trace: (.*)", result.log.replace(" [krx_chain]", ""))
    return [tuple(line.split()) for line in lines]


def assert_whole(trace):
    assert [name for name in trace if name in CHAIN] == CHAIN
    assert trace[-1] == "entry_SYSCALL_64_after_hwframe"


@pytest.mark.parametrize("action", ["call", "interrupt", "nmi"])
def test_saved_trace(guest, control, action):
    (trace,) = logged_traces(guest, action)
    assert_whole(trace)
    assert [trace] == logged_traces(control, action)


def test_exception_at_every_instruction(guest, control):
    traces = logged_traces(guest, "steps")
    assert len(traces) > 100
    assert set(traces) == set(logged_traces(control, "steps"))


def sleeping_trace(guest):
    task = guest.output(f"sh -c 'echo sleep > {ACT}' >/dev/null 2>&1 & echo $!")
    assert eventually(lambda: "msleep" in guest.output(f"cat /proc/{task}/stack"))
    trace = re.findall(r"\] (\S+)\+", guest.output(f"cat /proc/{task}/stack"))
    return trace, guest.output(f"cat /proc/{task}/wchan; kill {task}")


def test_sleeping_task(guest, control):
    trace, channel = sleeping_trace(guest)
    assert_whole(trace)
    assert (trace, channel) == sleeping_trace(control)


def oops_trace(guest):
    """Without the guesses, which start with a question mark."""
    return re.findall(r"^<\d> (\S+)\+0x", act(guest, "oops").log, re.MULTILINE)


def test_oops(guest, control):
    trace = oops_trace(guest)
    assert_whole(trace)
    assert trace == oops_trace(control)


@pytest.mark.parametrize(
    ("start", "stop"),
    [
        (
            "echo variadic realigned > set_ftrace_filter; echo function_graph > current_tracer",
            "echo nop > current_tracer; echo > set_ftrace_filter",
        ),
        (
            "for f in variadic realigned; do echo r:$f krx_chain:$f; done >> kprobe_events;"
            "echo 1 > events/kprobes/enable",
            "echo 0 > events/kprobes/enable; echo > kprobe_events",
        ),
    ],
    ids=["function_graph", "kretprobes"],
)
def test_trace_through_hooked_returns(guest, start, stop):
    plain = logged_traces(guest, "call")
    # An oops turns tracing off.
    guest.run(f"cd {TRACING}; echo 1 > tracing_on; {start}")
    hooked = logged_traces(guest, "call")
    assert "realigned" in guest.output(f"cd {TRACING}; cat trace; {stop}")
    assert hooked == plain
