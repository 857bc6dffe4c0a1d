# SPDX-License-Identifier: GPL-2.0-only
"""Time the kernel's lib/ code and SQLite in user space, with and without the plugin."""

import argparse
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench import binaries, native_build, native_protection, native_sources
from bench.command import exit_with
from bench.native_build import Variant
from bench.native_statistics import Estimate, across_workloads, estimate, paired_ratio
from bench.native_timing import WORKLOADS, Samples, time_in_turns
from harness.host import BUILD, MODTOOL, PLUGIN, HarnessError, run

FORMAT_VERSION = 1
BASELINE = "baseline"
# The baseline's objects in other layouts, so what it differs by is noise and luck.
CONTROL = "control"
VARIANTS = {
    BASELINE: Variant(),
    CONTROL: Variant(),
    "checks": Variant(checks=True),
    "checks+order": Variant(checks=True, block_order=True),
    "all-xor": Variant(checks=True, block_order=True, retaddr="xor"),
    "all-decoy": Variant(checks=True, block_order=True, retaddr="decoy"),
    "xor": Variant(retaddr="xor"),
    "decoy": Variant(retaddr="decoy"),
}
LAYOUTS, QUICK_LAYOUTS = 32, 16
ROUNDS, QUICK_ROUNDS = 11, 7
MAX_CHECKS_PERCENT = 6.0
MAX_EVERYTHING_PERCENT = 9.0
MAX_XOR_PERCENT = 2.0


def build(variant: Variant, layouts: int, quick: bool) -> list[list[Path]]:
    """The objects of each layout."""
    objects = [native_build.objects(variant, layout, quick) for layout in range(layouts)]
    native_protection.confirm(variant, sorted(set().union(*objects)))
    return objects


def time_layout(objects: Mapping[str, list[Path]], layout: int, rounds: int) -> Samples:
    with tempfile.TemporaryDirectory(dir=native_sources.WORK) as directory:
        Path(directory, "corpus").write_bytes(native_sources.corpus())
        programs = {
            name: native_build.link(
                Path(directory, name), compiled, ~layout if name == CONTROL else layout
            )
            for name, compiled in objects.items()
        }
        return time_in_turns(programs, rounds, seed=layout)


def summarize(layouts: Sequence[Samples], name: str) -> dict[str, Any]:
    ratios = {
        workload: [
            paired_ratio(*([s.cost for s in samples[workload][side]] for side in (name, BASELINE)))
            for samples in layouts
        ]
        for workload in layouts[0]
    }
    return {
        "workloads": {workload: asdict(estimate(each)) for workload, each in ratios.items()},
        "geometric_mean": asdict(estimate(across_workloads(list(ratios.values())))),
        "ratios_by_layout": ratios,
    }


def targets(means: Mapping[str, float]) -> dict[str, bool]:
    """`means` are percentages of the baseline's time."""
    return {
        f"{what} at most {limit:.0f}%": added <= limit
        for what, added, limit in (
            ("range checks add", means["checks"], MAX_CHECKS_PERCENT),
            ("checks, block order and XOR add", means["all-xor"], MAX_EVERYTHING_PERCENT),
            ("XOR adds", means["all-xor"] - means["checks+order"], MAX_XOR_PERCENT),
        )
    }


def cpu_model() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def measure(quick: bool = False) -> dict[str, Any]:
    """Build what is out of date, time it, and return what `main` stores as JSON."""
    for path, target in ((PLUGIN, "plugin"), (MODTOOL, "modtool")):
        if not path.exists():
            raise HarnessError(f"{path} is missing: run `make {target}`")
    native_sources.unpack_kernel()
    native_sources.amalgamate_sqlite()
    layouts, rounds = (QUICK_LAYOUTS, QUICK_ROUNDS) if quick else (LAYOUTS, ROUNDS)

    objects = {}
    for name, variant in VARIANTS.items():
        print(f"building {name}", file=sys.stderr)
        objects[name] = build(variant, layouts, quick)
    print(f"timing {layouts} layouts", file=sys.stderr)
    timed = [
        time_layout({name: each[layout] for name, each in objects.items()}, layout, rounds)
        for layout in range(layouts)
    ]

    variants = {name: summarize(timed, name) for name in VARIANTS if name != BASELINE}
    means = {name: Estimate(**found["geometric_mean"]).percent for name, found in variants.items()}
    return {
        "version": FORMAT_VERSION,
        "cpu": cpu_model(),
        "compiler": run(native_build.CC, "--version").splitlines()[0],
        "sources": native_sources.versions(),
        "unit": timed[0][WORKLOADS[0]][BASELINE][0].unit,
        "layouts": layouts,
        "rounds": rounds,
        "code": {name: asdict(binaries.count(each[0])) for name, each in objects.items()},
        "baseline_cost": {
            workload: statistics.median(s.cost for each in timed for s in each[workload][BASELINE])
            for workload in WORKLOADS
        },
        "variants": variants,
        "mean_overhead_percent": means,
        "targets_met": targets(means),
    }


def table(report: Mapping[str, Any]) -> str:
    variants, code = report["variants"], report["code"]
    text = code[BASELINE]["text_bytes"]
    rows = [["", BASELINE, *variants], ["---", *["--:"] * (1 + len(variants))]]
    for workload, cost in report["baseline_cost"].items():
        cells = (Estimate(**found["workloads"][workload]) for found in variants.values())
        rows.append([workload, f"{cost:,.0f} {report['unit']}", *map(str, cells)])
    means = (Estimate(**found["geometric_mean"]) for found in variants.values())
    rows.append(["geometric mean", "", *map(str, means)])
    growth = (f"{code[name]['text_bytes'] / text - 1:+.1%}" for name in variants)
    rows.append(["text bytes", f"{text:,}", *growth])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer seeds, layouts and rounds")
    parser.add_argument("--json", type=Path, default=BUILD / "bench/native.json")
    arguments = parser.parse_args()

    report = measure(arguments.quick)
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(report, indent=2) + "\n")

    print(table(report))
    print(f"\n± is half of a 95% confidence interval, in points. Details: {arguments.json}")
    for target, met in report["targets_met"].items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(report["targets_met"].values()) else 1


if __name__ == "__main__":
    exit_with(main)
