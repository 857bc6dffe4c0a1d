# SPDX-License-Identifier: GPL-2.0-only
"""Stack and heap start zeroed, in a driver that is built out of tree as DKMS builds it."""

import pytest

from harness.kernel import Kernel
from harness.probe import boot_with_probe
from outcomes import assert_read

WAYS = {"fresh_padding": 16, "fresh_stack": 64, "fresh_slab": 64, "fresh_page": 64}
STALE = "a5" * 7


@pytest.fixture(scope="module")
def bare():
    with boot_with_probe(Kernel.mini("bare")) as probe:
        yield probe


@pytest.mark.parametrize("way", WAYS)
def test_fresh_memory_reads_as_zero(protected, way):
    assert_read(protected.read(way, 0), bytes(WAYS[way]))


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
def test_control_shows_what_was_there_before(bare, way):
    assert STALE in bare.read(way, 0).output
