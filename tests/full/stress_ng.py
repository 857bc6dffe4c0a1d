# SPDX-License-Identifier: GPL-2.0-only
"""Tells the failures that stress-ng finds from two races of its own."""

import re

FAILED = 2
NO_RESOURCE = 3

COMPLAINT = re.compile(r"stress-ng: (?:fail|error):|skipping stressor|aborted early")
# It also ends so when its time is up just before a request. A real shortage is printed.
TIME_UP = re.compile(r"io-uring: \[\d+\] aborted early")
# It does not join its threads, so each may count one operation after the total is copied.
LATE_COUNT = re.compile(r"\] (sem instance \d+) corrupted bogo-ops counter, (\d+) vs (\d+)")
SEM_THREADS = 2


def faults_of_run(output: str, status: int) -> list[str]:
    excused = []
    for match in LATE_COUNT.finditer(output):
        if 0 < int(match[2]) - int(match[3]) <= SEM_THREADS:
            excused += [match[0], f"] {match[1]} hash error in bogo-ops", "] metrics-check: "]
    found = [
        line
        for line in output.splitlines()
        if COMPLAINT.search(line)
        and not TIME_UP.search(line)
        and not any(text in line for text in excused)
    ]
    if status not in ({FAILED} if excused else {0, NO_RESOURCE}):
        found.append(f"status {status}")
    return found


def faults(output: str) -> list[str]:
    """In the output of several runs, each followed by the line `status N`."""
    runs = re.findall(r"(.*?)^status (\d+)$", output, re.DOTALL | re.MULTILINE)
    if not runs:
        return ["no run ended"]
    return [fault for text, status in runs for fault in faults_of_run(text, int(status))]
