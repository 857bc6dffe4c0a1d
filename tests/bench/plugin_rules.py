# SPDX-License-Identifier: GPL-2.0-only
"""Measure what each rule of level 4 gains, by compiling hot kernel files without it."""

import argparse
import json
import re
import shlex
import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from bench import binaries, parallel
from bench.command import exit_with
from harness.host import BUILD, PLUGIN, HarnessError, run
from harness.kernel import Kernel

FORMAT_VERSION = 1
# Where the system-call workloads spend their time.
SAMPLE = (
    "fs/dcache",
    "fs/file",
    "fs/namei",
    "fs/open",
    "fs/pipe",
    "fs/read_write",
    "fs/select",
    "kernel/fork",
    "kernel/sched/fair",
    "kernel/signal",
    "lib/iov_iter",
    "mm/filemap",
    "mm/memory",
    "mm/slub",
    "net/unix/af_unix",
)
RULES = (
    "copy",
    "origin",
    "known-address",
    "completed-access",
    "bounded-index",
    "hoist",
    "dead-flags",
    "near-trap",
)
ESTIMATE = re.compile(r"krx: .* a call runs ([\d.]+) instructions and ([\d.]+) added ones")
# GCC's guesses for nested loops run to millions, and would drown all other functions.
MAX_INSTRUCTIONS_PER_CALL = 150
PADDING = re.compile(r"(data16 |cs )*nop|xchg +%ax,%ax")


@dataclass(frozen=True)
class Cost:
    checks: int
    flag_saves: int
    instructions: int
    text_bytes: int
    estimated_percent: float


def recorded_command(tree: Path, name: str, output: Path) -> list[str]:
    """kbuild's command for an object, without ccache, and writing nothing into the tree."""
    record = tree / Path(name).parent / f".{Path(name).name}.o.cmd"
    if not record.exists():
        raise HarnessError(f"{record} is missing: run `make kernel`, or name a built tree")
    line = record.read_text().splitlines()[0].partition(":=")[2].partition(" ; ")[0]
    dropped = ("ccache", "-Wp,-MMD")
    words = [word for word in shlex.split(line) if not word.startswith(dropped)]
    words[words.index("-o") + 1] = str(output)
    return words


def compile_command(tree: Path, name: str, output: Path, *plugin_arguments: str) -> list[str]:
    """kbuild's command for an object, with our plugin only if it is given arguments."""
    words = [w for w in recorded_command(tree, name, output) if not w.startswith("-fplugin")]
    if plugin_arguments:
        words += [
            f"-fplugin={PLUGIN}",
            *(f"-fplugin-arg-krx-{a}" for a in ("entropy=0", "retaddr=off", *plugin_arguments)),
        ]
    return words


def measure(tree: Path, argument: str) -> Cost:
    with tempfile.TemporaryDirectory() as directory:
        remarks = Path(directory, "remarks")
        objects = [Path(directory, f"{number}.o") for number in range(len(SAMPLE))]
        for name, output in zip(SAMPLE, objects, strict=True):
            command = compile_command(tree, name, output, argument)
            run(*command, f"-fopt-info-optimized={remarks}", cwd=tree)
        code = binaries.count(objects)
        listing = run("objdump", "--disassemble", "--no-show-raw-insn", *objects)
        calls = [(float(a), float(b)) for a, b in ESTIMATE.findall(remarks.read_text())]

    instructions = [line.partition(":\t")[2] for line in listing.splitlines() if ":\t" in line]
    weights = [min(1, MAX_INSTRUCTIONS_PER_CALL / max(own, 1)) for own, _ in calls]
    own, added = (sum(w * c[i] for w, c in zip(weights, calls, strict=True)) for i in (0, 1))
    return Cost(
        checks=code.checks,
        flag_saves=instructions.count("popf"),
        instructions=sum(not PADDING.match(text) for text in instructions),
        text_bytes=code.text_bytes,
        estimated_percent=round(100 * added / own, 2) if own else 0,
    )


def table(costs: dict[str, Cost]) -> str:
    off = costs["checks=off"]
    rows = [
        "| Argument | Checks | Flag saves | Added instructions | Added bytes | Estimated cost |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    rows += [
        f"| `{name}` | {cost.checks:,} | {cost.flag_saves - off.flag_saves:,} "
        f"| {cost.instructions - off.instructions:,} | {cost.text_bytes - off.text_bytes:,} "
        f"| {cost.estimated_percent:.2f}% |"
        for name, cost in costs.items()
        if cost is not off
    ]
    rows.append(f"\nWithout checks: {off.instructions:,} instructions, {off.text_bytes:,} bytes.")
    return "\n".join(rows)


def argument_parser(description: str, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "tree", nargs="?", type=Path, default=Kernel.mini().tree, help="a built kR^X kbuild tree"
    )
    parser.add_argument("--json", type=Path, default=BUILD / f"bench/{name}.json")
    return parser


def write_report(path: Path, results: dict[str, object]) -> None:
    compiler = run("gcc", "--version").splitlines()[0]
    report = {"version": FORMAT_VERSION, "compiler": compiler, "files": SAMPLE} | results
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report, indent=2) + "\n")
    print(f"Details: {path}")


def main() -> int:
    arguments = argument_parser(__doc__, "plugin_rules").parse_args()
    variants = ["checks=off", "checks=3", "checks=4", *(f"without={rule}" for rule in RULES)]
    measured = parallel.each(partial(measure, arguments.tree.resolve()), variants)
    costs = dict(zip(variants, measured, strict=True))

    full = asdict(costs["checks=4"])
    idle = [
        rule
        for rule in RULES
        if all(value <= full[key] for key, value in asdict(costs[f"without={rule}"]).items())
    ]
    print(table(costs))
    results = {name: asdict(cost) for name, cost in costs.items()}
    write_report(arguments.json, {"costs": results, "rules_without_gain": idle})
    print(f"MISSED: no gain from {', '.join(idle)}" if idle else "met: every rule gains something")
    return 1 if idle else 0


if __name__ == "__main__":
    exit_with(main)
