# SPDX-License-Identifier: GPL-2.0-only
"""An instruction that reads and writes is checked like any read."""

import pytest

from outcomes import CODE, assert_reached_read_only_code, assert_read, assert_stopped

WAYS = ["add_to_memory", "atomic_add", "xchg", "cmpxchg", "test_and_set_bit", "percpu_add"]


@pytest.mark.parametrize("way", WAYS)
def test_data_is_read(protected, way):
    address = protected.targets["module-data"]
    before = protected.guest.peek(address, 8)
    assert_read(protected.read(way, address), before)


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_code_is_stopped(protected, way, target):
    assert assert_stopped(protected, way, protected.targets[target]).function == f"read_{way}"


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_control_reaches_code(control, way, target):
    address = control.targets[target]
    assert_reached_read_only_code(control.read(way, address), address, 8)
