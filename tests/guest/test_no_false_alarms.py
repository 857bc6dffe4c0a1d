# SPDX-License-Identifier: GPL-2.0-only
"""An address in the code region is harmless until it is read."""

import pytest

from harness import log
from outcomes import CODE, assert_read, assert_stopped, word


def test_error_pointer_is_tested_before_it_is_read(protected):
    result = protected.read("unless_error", 2**64 - 22)
    assert (result.status, result.output) == (1, "probe: unless_error: Invalid argument\n")
    assert not log.warnings(result.log)


@pytest.mark.parametrize("target", CODE)
def test_loop_traps_only_if_it_runs(protected, target):
    address = protected.targets[target]
    assert_read(protected.read("sum", address, 0), word(0))
    assert_stopped(protected, "sum", address, 1)


@pytest.mark.parametrize("target", CODE)
def test_prefetch_is_not_a_read(protected, target):
    assert_read(protected.read("prefetch", protected.targets[target]), b"")
