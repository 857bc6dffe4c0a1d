# SPDX-License-Identifier: GPL-2.0-only
"""The assembly routines that fill registers from memory check their pointer."""

import pytest

from harness.crash import first_crash
from outcomes import CODE, DATA, assert_reached_read_only_code, assert_read, assert_stopped

EXCHANGE = "this_cpu_cmpxchg16b_emu"
MSR_ROUTINES = pytest.mark.parametrize("routine", ["rdmsr_safe_regs", "wrmsr_safe_regs"])
# Where in the array each register lies that neither instruction changes.
MSR_REGISTERS = {"RCX": 4, "RBX": 12, "R12": 20, "RSI": 24, "RDI": 28}


def exchange(probe, target):
    return "cmpxchg16b_emu", probe.targets[target], probe.guest.symbols(EXCHANGE)[EXCHANGE]


def assert_exchange_reads(probe, target):
    assert_read(probe.read(*exchange(probe, target)), probe.guest.peek(probe.targets[target], 16))


@pytest.mark.parametrize("target", DATA)
def test_exchange_reads_data(protected, target):
    assert_exchange_reads(protected, target)


@pytest.mark.parametrize("target", CODE)
def test_exchange_is_stopped_on_code(protected, target):
    assert assert_stopped(protected, *exchange(protected, target)).function == EXCHANGE


@pytest.mark.parametrize("target", CODE)
def test_control_exchange_reads_code(control, target):
    assert_exchange_reads(control, target)


@MSR_ROUTINES
def test_msr_routine_reads_data(protected, routine):
    address = protected.targets["module-data"]
    expected = protected.guest.peek(address + MSR_REGISTERS["RBX"], 4)
    assert_read(protected.read(routine, address), expected)


@pytest.mark.parametrize("target", CODE)
@MSR_ROUTINES
def test_msr_routine_is_stopped_on_code(protected, routine, target):
    assert assert_stopped(protected, routine, protected.targets[target]).function == routine


@pytest.mark.parametrize("target", CODE)
@MSR_ROUTINES
def test_control_shows_code_when_msr_routine_fails_to_store_it(control, routine, target):
    address = control.targets[target]
    result = control.read(routine, address)
    assert_reached_read_only_code(result, address, 32)
    registers = first_crash(result.log).registers
    for name, offset in MSR_REGISTERS.items():
        assert registers[name].to_bytes(4, "little") == control.guest.peek(address + offset, 4)
