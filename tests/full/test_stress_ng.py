# SPDX-License-Identifier: GPL-2.0-only
"""Which reports of stress-ng fail the hour of load."""

import pytest

from stress_ng import faults

PASSED = "stress-ng: info:  [181] successful run completed in 1 min, 13.91 secs\nstatus 0\n"


def miscount(stressor="sem", counter=21016):
    lines = [
        f"{stressor} instance 0 corrupted bogo-ops counter, {counter} vs 21015",
        f"{stressor} instance 0 hash error in bogo-ops counter and run flag, 16 vs 24",
        "metrics-check: stressor metrics corrupted, data is compromised",
    ]
    return "".join(f"stress-ng: fail:  [10825] {line}\n" for line in lines)


def early_end(stressor):
    return f"stress-ng: warn:  [1] {stressor}: [2] aborted early, out of system resources\n"


@pytest.mark.parametrize(
    ("output", "status", "count"),
    [
        ("round\n", 0, 0),
        (miscount(), 2, 0),
        (early_end("io-uring"), 3, 0),
        (early_end("vm"), 3, 1),
        ("stress-ng: info:  [1] vm: out of memory, skipping stressor\n", 3, 1),
        (miscount("vm"), 2, 4),
        (miscount(counter=7), 2, 4),
        (miscount(counter=21018), 2, 4),
        (miscount() + miscount("vm"), 2, 2),
        (miscount() + "stress-ng: fail:  [3] sem: sem_post failed, errno=22\n", 2, 1),
        (miscount(), 139, 1),
        (miscount() + "status 2\n", 2, 1),
    ],
)
def test_only_its_own_races_pass(output, status, count):
    assert len(faults(f"{PASSED}{output}status {status}\n{PASSED}")) == count


def test_no_run_is_a_fault():
    assert faults("round\n") == ["no run ended"]
