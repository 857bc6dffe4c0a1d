# SPDX-License-Identifier: GPL-2.0-only
"""Run the paper's benchmarks on each kernel and back end, and compare with PROFILE=off."""

import argparse
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench import (
    binaries,
    boot_cost,
    build_cost,
    chart,
    columns,
    emulated,
    options,
    overheads,
    packages,
    parallel,
    published,
    userland,
)
from bench.columns import Column
from bench.command import exit_with
from bench.rows import EMULATED, GROUPS, ROWS
from harness.host import BUILD, HarnessError, run

FORMAT_VERSION = 1
ALL_GROUPS = GROUPS | {"footprint": list(overheads.LABELS)}
QUICK_ROWS = ["latency", "text", "module-text", "memory", "boot"]


def unsupported(names: list[str], chosen: list[Column]) -> dict[str, str]:
    """The rows that some kernel's configuration cannot run, and why."""
    reasons = {}
    for row in ROWS:
        for column in chosen if row.name in names and row.kernel_option else ():
            settings = (column.kernel.tree / ".config").read_text().splitlines()
            if f"{row.kernel_option}=y" not in settings:
                reasons[row.name] = f"{column.profile} lacks {row.kernel_option}=y"
    return reasons


def measure(chosen: list[Column], names: list[str]) -> overheads.Figures:
    figures: overheads.Figures = {column.name: {} for column in chosen}
    rows = [row for row in ROWS if row.name in names]
    # Every column boots at least once, which confirms its back end.
    if "boot" in names or "memory" in names or not rows:
        print("booting each kernel", file=sys.stderr)
        figures = dict(zip(figures, parallel.each(boot_cost.measure, chosen), strict=True))

    if rows:
        with tempfile.TemporaryDirectory(prefix="krx-bench-") as directory:
            root = userland.build(rows, Path(directory))
            measured = parallel.each(lambda column: emulated.measure(column, rows, root), chosen)
        for column, found in zip(chosen, measured, strict=True):
            figures[column.name] |= found

    kernels = list(dict.fromkeys(column.kernel for column in chosen))
    by_kernel = {}
    if "text" in names:
        by_kernel["text"] = {k: text_bytes([k.tree / "vmlinux.o"]) for k in kernels}
    if "module-text" in names:
        by_kernel["module-text"] = {k: text_bytes(k.modules) for k in kernels}
    if "build" in names:
        print("compiling a sample of each kernel", file=sys.stderr)
        by_kernel["build"] = build_cost.measure(kernels)
    for column in chosen:
        figures[column.name] |= {name: found[column.kernel] for name, found in by_kernel.items()}
    return {column: {name: found[name] for name in names} for column, found in figures.items()}


def text_bytes(objects: list[Path]) -> float:
    return binaries.count(objects).text_bytes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench.suite", description=__doc__)
    parser.add_argument(
        "--columns",
        type=options.words,
        metavar="A,B",
        help="columns such as default/pks, or profiles (default: all that are built)",
    )
    parser.add_argument(
        "--rows",
        type=options.words,
        metavar="A,B",
        help=f"rows, or the groups {', '.join(ALL_GROUPS)} (default: all)",
    )
    parser.add_argument(
        "--quick", action="store_true", help="default to the columns and rows that have goals"
    )
    parser.add_argument(
        "--json", type=Path, default=BUILD / "bench/suite.json", help="the chart goes beside it"
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    names = options.select_rows(
        arguments.rows or (QUICK_ROWS if arguments.quick else None), ALL_GROUPS
    )
    if arguments.columns:
        chosen = columns.named(arguments.columns)
    else:
        with_goals = [column for column, _, _ in overheads.GOALS]
        chosen = columns.built(columns.named(with_goals) if arguments.quick else columns.COLUMNS)
    options.prepare_output(arguments.json)
    # This also refuses a kernel that is not built.
    images = {column.name: str(column.kernel.image) for column in chosen}

    left_out = unsupported(names, chosen)
    for name, reason in left_out.items():
        if name in (arguments.rows or ()):
            raise HarnessError(f"cannot run {name}: {reason}. Set it, and rebuild the kernels")
        names.remove(name)

    figures = measure(chosen, names)
    base, *others = figures.values()
    added = {
        column.name: overheads.percentages(base, found)
        for column, found in zip(chosen[1:], others, strict=True)
    }
    verdicts = overheads.verdicts(added)
    report = {
        "version": FORMAT_VERSION,
        "qemu": run("qemu-system-x86_64", "--version").splitlines()[0],
        "packages": packages.versions() if any(row.name in names for row in ROWS) else {},
        "effort": asdict(EMULATED),
        "images": images,
        "figures": figures,
        "added_percent": added,
        "paper_percent": published.OVERHEADS,
        "left_out": left_out,
        "goals_met": verdicts,
    }
    options.store(report, arguments.json)

    print(overheads.table(base, added))
    print("\nWorkloads are in guest instructions per operation, or per MB for bandwidth.")
    print(f"The paper's figures are time on hardware.\nDetails: {arguments.json}")
    if added:
        picture = arguments.json.with_suffix(".svg")
        chart.draw(added, "Added to PROFILE=off; workloads in guest instructions", picture)
        print(f"Chart: {picture}")
    for name, reason in left_out.items():
        print(f"not measured: {name}, because {reason}")
    for goal, met in verdicts.items():
        print(f"{'not measured' if met is None else 'met' if met else 'MISSED'}: {goal}")
    return 1 if False in verdicts.values() else 0


if __name__ == "__main__":
    exit_with(main)
