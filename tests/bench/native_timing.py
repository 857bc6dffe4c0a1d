# SPDX-License-Identifier: GPL-2.0-only
"""Runs the native benchmark's programs in turns, so that all meet the same noise."""

import os
import random
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness.host import HarnessError

WORKLOADS = ("zstd-compress", "zstd-decompress", "rbtree", "sort", "sqlite")


@dataclass(frozen=True)
class Sample:
    unit: str
    cost: int
    checksum: str

    @classmethod
    def parse(cls, line: str) -> "Sample":
        match line.split():
            case [("cycles" | "ns") as unit, cost, checksum] if cost.isdecimal() and int(cost):
                return cls(unit, int(cost), checksum)
        raise HarnessError(f"the runner printed {line!r}, and not UNIT COST CHECKSUM")


# By workload and then by program: a sample for each round.
Samples = dict[str, dict[str, list[Sample]]]


def take_sample(name: str, process: subprocess.Popen[str], workload: str) -> Sample:
    assert process.stdin and process.stdout
    print(workload, file=process.stdin, flush=True)
    if line := process.stdout.readline():
        return Sample.parse(line)
    raise HarnessError(
        f"{workload} ended with status {process.wait()} as '{name}'. "
        f"To debug it, start {process.args!s} in its directory and type the workload's name."
    )


def require_agreement(workload: str, by_program: Mapping[str, list[Sample]]) -> None:
    results = {name: {(s.unit, s.checksum) for s in taken} for name, taken in by_program.items()}
    if len(set().union(*results.values())) > 1:
        raise HarnessError(f"{workload} must give one unit and one checksum, but gave {results}")


def time_in_turns(programs: Mapping[str, Path], rounds: int, seed: int) -> Samples:
    samples: Samples = {workload: {name: [] for name in programs} for workload in WORKLOADS}
    cpus = sorted(os.sched_getaffinity(0))
    order = random.Random(seed)
    with ExitStack() as stack:
        processes = {}
        for name, path in programs.items():
            pipe = subprocess.PIPE
            process = subprocess.Popen(path, cwd=path.parent, stdin=pipe, stdout=pipe, text=True)
            processes[name] = stack.enter_context(process)
            os.sched_setaffinity(process.pid, {cpus[seed % len(cpus)]})
        for workload, by_program in samples.items():
            for _ in range(rounds):
                for name in order.sample(list(programs), len(programs)):
                    by_program[name].append(take_sample(name, processes[name], workload))
            require_agreement(workload, by_program)
    return samples
