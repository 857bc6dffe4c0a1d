# SPDX-License-Identifier: GPL-2.0-only
"""Count the gadgets that keep their place between boots and seeds, or that pointers locate."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import gadgets, parallel
from bench.command import exit_with
from bench.gadgets import Gadget
from harness import memory
from harness.guest import boot
from harness.host import BUILD, ROOT, static_program
from harness.kernel import Kernel
from harness.layout import Layout
from harness.leaks import Leaks
from harness.qemu import Machine
from harness.snapshot import Snapshot
from harness.workload import WORKLOAD

FORMAT_VERSION = 1
STUB_SIZE = 16
BOOTS = "keep their offset in the text over two boots"
SEEDS = "keep their offset in their function over two seeds"
LOCATED = "are located by readable addresses and the files"
MAX_PERCENT = {BOOTS: 1.0, SEEDS: 5.0, LOCATED: 5.0}


@dataclass(frozen=True)
class Boot:
    layout: Layout
    gadgets: set[Gadget]
    leaks: Leaks

    def percent(self, counts: Callable[[Gadget], bool]) -> dict[str, float]:
        chainable = [gadget for gadget in self.gadgets if gadget.can_chain]
        return {
            kind: 100 * sum(map(counts, some)) / len(some)
            for kind, some in (("all", self.gadgets), ("chainable", chainable))
        }

    def place_in_function(self, gadget: Gadget) -> tuple[str, int, bytes]:
        function = self.layout.function_at(gadget.offset) or 0
        offset = gadget.offset - self.layout.offsets[function]
        return self.layout.names[function], offset, gadget.code


def survey(kernel: Kernel, *, has_limit: bool = True) -> Boot:
    print(f"searching a boot of {kernel.tree}", file=sys.stderr)
    programs = [static_program(source) for source in (ROOT / "tests/programs").glob("*.c")]
    with boot(kernel, Machine(memory_mib=256), programs) as guest:
        guest.run(WORKLOAD)
        with tempfile.TemporaryDirectory() as directory:
            limit = memory.limit(guest) if has_limit else None
            snapshot = Snapshot(guest, limit, Path(directory))
        layout = Layout.of_kernel(guest)
        text = guest.dump(layout.start, layout.size)
    return Boot(layout, gadgets.find(text), Leaks.find(snapshot, layout, text))


def located(survey: Boot, other: Boot, linked: Layout) -> dict[str, float]:
    """Everyone knows where the stubs are, but only a pointer says what one jumps to."""
    layout, leaks = survey.layout, survey.leaks.offsets(other.leaks)
    functions = layout.located_by(leaks, linked)
    named_stubs = {offset // STUB_SIZE for offset in leaks}

    def is_located(gadget: Gadget, *, with_every_stub: bool = False) -> bool:
        function = layout.function_at(gadget.offset)
        if function is not None and layout.names[function] == "__krx_stubs":
            return with_every_stub or gadget.offset // STUB_SIZE in named_stubs
        return function in functions

    most = survey.percent(partial(is_located, with_every_stub=True))["all"]
    print(f"{most:.2f}% are located, or lie in any stub")
    return survey.percent(is_located)


def measure_control(kernel: Kernel) -> dict[str, dict[str, float]]:
    first, second = parallel.each(partial(survey, has_limit=False), [kernel, kernel])
    return {
        BOOTS: first.percent(second.gadgets.__contains__),
        LOCATED: located(first, second, first.layout),
    }


def measure(kernel: Kernel, reseeded: Kernel) -> dict[str, dict[str, float]]:
    with boot(kernel, Machine(parameters="nokaslr")) as guest:
        linked = Layout.of_kernel(guest)
    first, second, other = parallel.each(survey, [kernel, kernel, reseeded])
    chainable = sum(gadget.can_chain for gadget in first.gadgets)
    print(f"{len(first.gadgets):,} gadgets, {chainable:,} of them chainable")

    shares = {BOOTS: first.percent(second.gadgets.__contains__)}
    places = set(map(other.place_in_function, other.gadgets))
    shares[SEEDS] = first.percent(lambda gadget: first.place_in_function(gadget) in places)
    shares[LOCATED] = located(first, second, linked)
    return shares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", type=Path, default=Kernel.mini().tree)
    parser.add_argument("--reseeded", type=Path, default=Kernel.mini("reseeded").tree)
    parser.add_argument("--off", type=Path, default=Kernel.mini("off").tree, help="the control")
    parser.add_argument("--json", type=Path, default=BUILD / "bench/diversity.json")
    arguments = parser.parse_args()

    shares = measure(Kernel(arguments.kernel.resolve()), Kernel(arguments.reseeded.resolve()))
    control = measure_control(Kernel(arguments.off.resolve()))
    verdicts = {what: max(shares[what].values()) < limit for what, limit in MAX_PERCENT.items()}

    report = {"version": FORMAT_VERSION, "percent": shares, "off": control, "targets_met": verdicts}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps(report, indent=2) + "\n")

    for what, met in verdicts.items():
        print(f"{'met' if met else 'MISSED'}: under {MAX_PERCENT[what]:.0f}% {what}")
        for name, figures in (("kR^X", shares[what]), ("off", control.get(what))):
            if figures:
                print(f"  {name}: {figures['all']:.2f}%, {figures['chainable']:.2f}% of chainable")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    exit_with(main)
