# SPDX-License-Identifier: GPL-2.0-only
"""What `krx-modtool check` costs for one module, and how it spreads many over the cores.

Usage: PYTHONPATH=tests python3 tests/modtool/bench_cores.py MODULE...
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness.host import MODTOOL, run, tool
from shipping import cpio, measure

RUNS = 5
COPIES = 20


class Times(NamedTuple):
    elapsed: float
    cpu: float


def timed(*arguments: str | Path) -> Times:
    """GNU time counts in steps of 10 ms, which is more than most modules take."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([MODTOOL, "check", *arguments], capture_output=True, check=True)
    elapsed, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Times(elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def print_costs(modules: list[Path]) -> None:
    print("| Module | File KiB | CPU ms | Peak MiB |\n|---|--:|--:|--:|")
    by_size = sorted(modules, key=lambda module: module.stat().st_size)
    for label, module in [("Median", by_size[len(by_size) // 2]), ("Largest", by_size[-1])]:
        cpu = statistics.median(timed(module).cpu for _ in range(RUNS))
        size, memory = module.stat().st_size >> 10, measure("check", module).memory
        print(f"| {label}, `{module.name}` | {size} | {cpu * 1000:.1f} | {memory:.1f} |")


def print_scaling(inputs: dict[str, list[Path]]) -> None:
    cores = len(os.sched_getaffinity(0))
    print(f"\n| Input | Seconds, one job | Seconds, {cores} cores | Cores busy |")
    print("|---|--:|--:|--:|")
    for name, files in inputs.items():
        alone = min(timed("--jobs=1", *files) for _ in range(RUNS))
        spread = min(timed(*files) for _ in range(RUNS))
        busy = spread.cpu / spread.elapsed
        print(f"| {name} | {alone.elapsed:.2f} | {spread.elapsed:.2f} | {busy:.2f} |")


def main(originals: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        modules = [Path(directory, original.name) for original in originals]
        for original, module in zip(originals, modules, strict=True):
            run(tool("strip", "binutils"), "-g", "-o", module, original)
        print_costs(modules)
        archive = Path(directory, "initramfs")
        archive.write_bytes(cpio({module.name: module.read_bytes() for module in modules}) * COPIES)
        files = modules * COPIES
        print_scaling({f"{len(files)} files": files, "The same in one archive": [archive]})


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("no modules to measure: run `make kernel` first, or name some")
    main([Path(name) for name in sys.argv[1:]])
