# SPDX-License-Identifier: GPL-2.0-only
"""A read that is allowed to fail does so on code, and that is no violation."""

import pytest

from outcomes import CODE, DATA, assert_read, assert_refused_softly

# How many bytes each reads.
WAYS = {
    "copy_from_kernel_nofault": 15,
    "get_kernel_nofault": 8,
    "get_user": 8,
    "unsafe_get_user": 8,
    "copy_to_nontemporal": 100,
    "copy_mc_to_kernel": 100,
}


@pytest.mark.parametrize("target", DATA)
@pytest.mark.parametrize("way", WAYS)
def test_data_is_read(protected, way, target):
    address = protected.targets[target]
    assert_read(protected.read(way, address), protected.guest.peek(address, WAYS[way]))


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_code_is_refused(protected, way, target):
    assert_refused_softly(protected, way, protected.targets[target])


@pytest.mark.parametrize("target", CODE)
@pytest.mark.parametrize("way", WAYS)
def test_control_reads_code(control, way, target):
    address = control.targets[target]
    assert_read(control.read(way, address), control.guest.peek(address, WAYS[way]))


@pytest.mark.parametrize("address", [0xFFFF800000000000, 2**64 - 8], ids=hex)
@pytest.mark.parametrize("way", WAYS)
def test_unmapped_address_still_fails_softly(protected, way, address):
    assert_refused_softly(protected, way, address)
