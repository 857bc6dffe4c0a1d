# SPDX-License-Identifier: GPL-2.0-only
"""Compare kernels with PROFILE=off: checks, text size and instructions per system call."""

import argparse
import json
import statistics
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import binaries, markdown, parallel
from bench.command import exit_with
from harness.guest import boot
from harness.host import BUILD, HarnessError, run, static_program
from harness.kernel import LEVEL_PROFILES, Kernel
from harness.qemu import Machine

FORMAT_VERSION = 1
# With KASLR, since without it no call goes through a stub.
MACHINE = Machine(cpus=1, parameters="norandmaps startup=workloads", count_instructions=True)
CALIBRATION_INSTRUCTIONS = 10_000
MAX_MEAN_OVERHEAD_PERCENT = 14.0
MAX_DIVERSITY_PERCENT = 5.0
MAX_XOR_PERCENT = 9.0


@dataclass(frozen=True)
class Measurement:
    release: str
    image: binaries.Code
    modules: binaries.Code
    instructions: dict[str, float]


def count_instructions(kernel: Kernel) -> dict[str, float]:
    with boot(kernel, MACHINE, [static_program(Path(__file__).with_name("workloads.c"))]) as guest:
        rows = guest.output("cat /tmp/startup.out; exit $(cat /tmp/startup.status)").splitlines()
    counts = {name: float(ticks) for name, ticks in map(str.split, rows)}
    ticks = counts.pop("calibration")
    if abs(ticks / CALIBRATION_INSTRUCTIONS - 1) > 0.005:
        raise HarnessError(
            f"this QEMU does not count instructions: {CALIBRATION_INSTRUCTIONS} took {ticks} ticks"
        )
    return counts


def measure(kernel: Kernel) -> Measurement:
    print(f"measuring {kernel.tree}", file=sys.stderr)
    instructions = count_instructions(kernel)
    # vmlinux.o still has its relocations, and none of the linker script's padding.
    image = binaries.count([kernel.tree / "vmlinux.o"])
    return Measurement(kernel.release, image, binaries.count(kernel.modules), instructions)


def percent(value: float, base: float) -> float:
    return 100 * (value / base - 1)


def mean_overhead(measured: Measurement, off: Measurement) -> float:
    return statistics.mean(
        percent(measured.instructions[name], base) for name, base in off.instructions.items()
    )


def table(off: Measurement, others: dict[str, Measurement]) -> str:
    def relative(label: str, base: float, values: list[float]) -> list[str]:
        return [label, f"{base:,.0f}", *(f"{percent(value, base):+.1f}%" for value in values)]

    columns = list(others.values())
    rows = [["", "off", *others]]
    for part in ("image", "modules"):
        base, *codes = (getattr(column, part) for column in (off, *columns))
        rows.append([f"checks, {part}", *(f"{code.checks:,}" for code in (base, *codes))])
        rows.append(relative(f"text bytes, {part}", base.text_bytes, [c.text_bytes for c in codes]))
    for name, count in off.instructions.items():
        rows.append(relative(name, count, [column.instructions[name] for column in columns]))
    rows.append(["mean of the ten", "", *(f"{mean_overhead(c, off):+.1f}%" for c in columns)])
    return markdown.table(*rows)


def targets(means: dict[str, float]) -> dict[str, bool]:
    """Judge the default settings, as far as the kernels that were measured allow."""
    verdicts = {}
    if "level 4" in means:
        limit = MAX_MEAN_OVERHEAD_PERCENT
        verdicts[f"level 4 adds at most {limit:.0f}%"] = means["level 4"] <= limit
        if "level 3" in means:
            verdicts["level 4 adds less than level 3"] = means["level 4"] < means["level 3"]
    # Of the unprotected kernel's instructions, which is the smaller base.
    for what, without, with_it, limit in (
        ("block order and stubs add", "level 4", "plain", MAX_DIVERSITY_PERCENT),
        ("XOR adds", "plain", "default", MAX_XOR_PERCENT),
    ):
        if without in means and with_it in means:
            verdicts[f"{what} at most {limit:.0f}%"] = means[with_it] - means[without] <= limit
    return verdicts


def built_levels() -> dict[str, Kernel]:
    levels = {f"level {level}": Kernel.mini(name) for level, name in LEVEL_PROFILES.items()}
    levels["plain"] = Kernel.mini("plain")
    levels["default"] = Kernel.mini()
    levels["decoy"] = Kernel.mini("decoy")
    if missing := [name for name, kernel in levels.items() if not kernel.is_built]:
        print(f"not built, so left out: {', '.join(missing)}", file=sys.stderr)
    if len(missing) == len(levels):
        raise HarnessError("there is no kernel to measure: run `make kernel`")
    return {name: kernel for name, kernel in levels.items() if name not in missing}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "trees", nargs="*", type=Path, help="kbuild trees (default: every level that is built)"
    )
    parser.add_argument("--off", type=Path, default=Kernel.mini("off").tree, help="the baseline")
    parser.add_argument("--json", type=Path, default=BUILD / "bench/syscalls.json")
    arguments = parser.parse_args()

    kernels = {str(tree): Kernel(tree.resolve()) for tree in arguments.trees} or built_levels()
    off = measure(Kernel(arguments.off.resolve()))
    others = dict(zip(kernels, parallel.each(measure, kernels.values()), strict=True))
    means = {name: mean_overhead(measured, off) for name, measured in others.items()}
    verdicts = targets(means)

    report = {
        "version": FORMAT_VERSION,
        "qemu": run("qemu-system-x86_64", "--version").splitlines()[0],
        "kernels": {name: asdict(measured) for name, measured in ({"off": off} | others).items()},
        "mean_overhead_percent": means,
        "targets_met": verdicts,
    }
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(report, indent=2) + "\n")

    print(table(off, others))
    print(f"\nWorkloads are in guest instructions per operation. Details: {arguments.json}")
    for target, met in verdicts.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    exit_with(main)
