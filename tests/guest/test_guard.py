# SPDX-License-Identifier: GPL-2.0-only
"""A loop that starts in data never arrives in code, whatever its stride."""

import pytest

from harness import memory
from outcomes import assert_read, assert_stopped

HOP = 4 << 20


@pytest.fixture
def border(protected):
    """The last word of data and the first word of code."""
    limit = memory.limit(protected.guest)
    mapped = memory.mappings(protected.guest)
    last_data = max(mapping.end for mapping in mapped if mapping.start < limit) - 8
    return last_data, min(mapping.start for mapping in mapped if mapping.start >= limit)


@pytest.mark.parametrize("way", ["walk", "drift"])
@pytest.mark.parametrize("distance", [512, -512])
def test_loop_within_data_arrives(protected, way, distance):
    target = protected.targets["module-data"] + 1024
    assert_read(protected.read(way, target, target - distance), protected.guest.peek(target, 8))


def test_small_stride_ends_at_the_guard(protected, border):
    last_data, code = border
    # Level 4 checks such a loop once, and the page fault in the guard is the violation.
    assert assert_stopped(protected, "walk", code, last_data - 64).function == "read_walk"


def test_stride_over_the_guard_is_stopped(protected, border):
    last_data, _ = border
    protected.guest.peek(last_data + HOP, 8)  # It would land on a mapped page.
    assert assert_stopped(protected, "hop", last_data + HOP, last_data).function == "read_hop"


def test_pointer_that_drifts_over_the_guard_is_stopped(protected, border):
    last_data, code = border
    assert assert_stopped(protected, "drift", code, last_data).function == "read_drift"


@pytest.mark.parametrize("way", ["walk", "hop", "drift"])
def test_control_loop_goes_from_data_to_code(control, way):
    # Without kR^X the image's data follows its code, so the same loops run downwards.
    symbols = control.guest.symbols("__start_rodata", "_stext", "_etext")
    start = symbols["__start_rodata"]
    assert symbols["_stext"] <= start - HOP < symbols["_etext"] <= start
    assert_read(control.read(way, start - HOP, start), control.guest.peek(start - HOP, 8))
