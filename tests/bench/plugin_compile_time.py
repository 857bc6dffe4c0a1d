# SPDX-License-Identifier: GPL-2.0-only
"""Measure the processor time that the plugin adds to compiling hot kernel files."""

import resource
import statistics
import tempfile
from pathlib import Path

from bench.command import exit_with
from bench.plugin_rules import SAMPLE, argument_parser, compile_command, write_report
from harness.host import run

MAX_OVERHEAD_PERCENT = 10.0


def user_seconds(command: list[str], tree: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    run(*command, cwd=tree)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def measure_round(tree: Path, number: int) -> dict[str, float]:
    """Compile each file both ways in a row, taking turns to go first."""
    seconds = {"without": 0.0, "with": 0.0}
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "sample.o")
        for turn, name in enumerate(SAMPLE, number):
            pair = [
                ("without", compile_command(tree, name, output)),
                ("with", compile_command(tree, name, output, "checks=4")),
            ]
            for side, command in pair if turn % 2 else reversed(pair):
                seconds[side] += user_seconds(command, tree)
    return seconds


def main() -> int:
    parser = argument_parser(__doc__, "plugin_compile_time")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    rounds = [measure_round(arguments.tree.resolve(), n) for n in range(arguments.rounds)]
    overheads = [100 * (seconds["with"] / seconds["without"] - 1) for seconds in rounds]
    median = statistics.median(overheads)

    print("| Round | Without the plugin | With it | Added |\n|---|--:|--:|--:|")
    for number, (seconds, added) in enumerate(zip(rounds, overheads, strict=True), 1):
        print(f"| {number} | {seconds['without']:.1f} s | {seconds['with']:.1f} s | {added:.1f}% |")
    write_report(arguments.json, {"user_seconds": rounds, "median_overhead_percent": median})
    met = median <= MAX_OVERHEAD_PERCENT
    print(f"{'met' if met else 'MISSED'}: {median:.1f}% added, of at most {MAX_OVERHEAD_PERCENT}%")
    return 0 if met else 1


if __name__ == "__main__":
    exit_with(main)
