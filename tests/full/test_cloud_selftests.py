# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's own selftests give the same results as on Debian's cloud kernel."""

import pytest

from flavours import CLOUD
from harness import log
from selftests import SUITES

pytestmark = pytest.mark.long

# What passes only there.
INTENDED = {
    "ftrace": {
        # They need the stack tracer, which the flavour's fragment turns off.
        "ftrace - Max stack tracer",
        "ftrace - function graph filters with stack tracer",
        "Kprobe dynamic event with function tracer",
        # It takes the next line of /proc/kallsyms for the next function in memory.
        "Kprobe events - probe points",
        "selftests: ftrace: ftracetest-ktap",
    }
}
FAILS_ONLY_ON_STOCK = {"ITIMER_VIRTUAL"}


@pytest.mark.parametrize("suite", SUITES, ids=lambda suite: suite.name)
def test_same_results_as_stock(stock, suite):
    expected = suite.results(suite.log(stock))
    assert expected.count > 2 * len(expected.not_passed)
    output = suite.log(CLOUD)
    ours = suite.results(output)
    assert not log.violations(output)
    assert ours.not_passed - expected.not_passed == INTENDED.get(suite.name, set())
    assert expected.not_passed - ours.not_passed <= FAILS_ONLY_ON_STOCK
    assert ours.count == expected.count
