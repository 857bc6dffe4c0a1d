# SPDX-License-Identifier: GPL-2.0-only
"""Time the paper's workloads on the running kernel, and compare two such runs."""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench import chart, markdown, namespace, options, overheads, packages, stored
from bench.command import exit_with
from bench.emulated import BACKEND_FILE
from bench.rows import GROUPS, ROWS, NoFigure
from harness.host import BUILD, HarnessError


def record(names: list[str], rounds: int) -> stored.Run:
    rows = [row for row in ROWS if row.name in names]
    samples: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory(prefix="root-", dir=packages.unpacked().parent) as directory:
        namespace.prepare(rows, Path(directory))
        # One CPU, as in the guest: where the scheduler puts a peer matters more than any check.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        for number in range(1, rounds + 1):
            print(f"round {number} of {rounds}", file=sys.stderr)
            for row in rows:
                try:
                    figure = namespace.measure(row, Path(directory))
                except NoFigure as error:
                    # Three rows are differences, and LMBench is silent if noise makes one negative.
                    print(error, file=sys.stderr)
                else:
                    samples.setdefault(row.name, []).append(figure)

    backend = Path(BACKEND_FILE)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return stored.Run(
        kernel=platform.release(),
        backend=backend.read_text().strip() if backend.exists() else "none",
        cpu=model[1] if model else platform.machine(),
        programs=", ".join(f"{name} {version}" for name, version in packages.versions().items()),
        nanoseconds={name: samples[name] for name in names if name in samples},
    )


def medians(result: stored.Run) -> dict[str, float]:
    return {name: statistics.median(samples) for name, samples in result.nanoseconds.items()}


def spread(samples: list[float]) -> str:
    """The range of the rounds, against their median, and their number."""
    if len(samples) < 2:
        return "unknown"
    return f"{(max(samples) - min(samples)) / statistics.median(samples):.1%} in {len(samples)}"


def compare(base: stored.Run, other: stored.Run) -> dict[str, float]:
    for field in ("cpu", "programs"):
        if (first := getattr(base, field)) != (second := getattr(other, field)):
            raise HarnessError(
                f"the runs differ in their {field}, {first!r} and {second!r}: "
                "make both on one machine, from one build directory"
            )
    shared = {name: value for name, value in medians(base).items() if name in other.nanoseconds}
    if not shared:
        raise HarnessError("the runs have no row in common: give both the same --rows")
    return overheads.percentages(shared, medians(other))


def comparison_table(base: stored.Run, other: stored.Run, added: dict[str, float]) -> str:
    lines = []
    for group, names in GROUPS.items():
        for name in (name for name in names if name in added):
            cells = [cell for result in (base, other) for cell in row_cells(result, name)]
            lines.append([name, *cells, f"{added[name]:+.1f}%"])
        if group in added:
            lines.append([f"**{group}, mean**", "", "", "", "", f"{added[group]:+.1f}%"])
    return markdown.table(["", "base, ns", "spread", "other, ns", "spread", "added"], *lines)


def row_cells(result: stored.Run, name: str) -> list[str]:
    return [f"{medians(result)[name]:,.1f}", spread(result.nanoseconds[name])]


def describe(result: stored.Run) -> str:
    return f"{result.kernel}, back end {result.backend}"


def run_command(arguments: argparse.Namespace) -> None:
    if arguments.rounds < 1:
        raise HarnessError("--rounds must be at least 1")
    names = options.select_rows(arguments.rows, GROUPS)
    if arguments.result.exists():
        raise HarnessError(f"{str(arguments.result)!r} exists: remove it, or choose another name")
    options.prepare_output(arguments.result)
    result = record(names, arguments.rounds)
    header = {"format": stored.FORMAT, "version": stored.FORMAT_VERSION}
    options.store(header | asdict(result), arguments.result)
    lines = [[name, *row_cells(result, name)] for name in result.nanoseconds]
    print(markdown.table(["", "ns", "spread"], *lines))
    print(f"\n{describe(result)}. Stored in {arguments.result}")
    if missing := [name for name in names if name not in result.nanoseconds]:
        raise HarnessError(
            f"no round gave a figure for {', '.join(missing)}: use a quiet machine or more --rounds"
        )


def compare_command(arguments: argparse.Namespace) -> None:
    base, other = stored.load(arguments.base), stored.load(arguments.other)
    added = compare(base, other)
    picture = BUILD / "bench/hardware.svg"
    picture.parent.mkdir(parents=True, exist_ok=True)
    chart.draw({describe(other): added}, f"Time added to {describe(base)}", picture)
    print(comparison_table(base, other, added))
    print(f"\nBase: {describe(base)}\nOther: {describe(other)}\nCPU: {base.cpu}\nChart: {picture}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.hardware", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="run|compare")

    runner = commands.add_parser("run", help="measure this machine and store the result")
    runner.add_argument("result", type=Path, help="the JSON file to create")
    runner.add_argument("--rows", type=options.words, metavar="A,B", help="rows or groups")
    runner.add_argument("--rounds", type=int, default=5, help="how often to run each row")
    runner.set_defaults(command=run_command)

    comparer = commands.add_parser("compare", help="compare two stored results")
    comparer.add_argument("base", type=Path, help="from the stock kernel")
    comparer.add_argument("other", type=Path, help="from the protected one")
    comparer.set_defaults(command=compare_command)

    arguments = parser.parse_args()
    arguments.command(arguments)
    return 0


if __name__ == "__main__":
    exit_with(main)
