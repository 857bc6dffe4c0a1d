# SPDX-License-Identifier: GPL-2.0-only
"""How long bad input takes to be refused, and in how much memory. Fails at a second or more.

Usage: PYTHONPATH=tests python3 tests/modtool/bench_limits.py
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from shipping import COMPRESSORS, MIB, compress, cpio, deb, measure, sound

RUNS = 5


def write_inputs(directory: Path) -> list[Path]:
    pieces = {name: compress(name, sound() + bytes(8 * MIB)) for name in COMPRESSORS}
    inputs = {
        "empty": b"",
        "cut off": compress("xz", sound())[:-20],
        "arm64": sound()[:18] + b"\xb7\0" + sound()[20:],
        **{f"16 GiB bomb, {name}": piece * 2048 for name, piece in pieces.items()},
        "2,048 bombs in an initramfs": compress(
            "zstd", cpio({f"{number}.ko.xz": pieces["xz"] for number in range(2048)})
        ),
        "bomb in a .deb": deb({"a.ko.xz": pieces["xz"] * 2048}, "zstd"),
        "64 GiB file": sound(),
    }
    for name, content in inputs.items():
        (directory / name).write_bytes(content)
    os.truncate(directory / "64 GiB file", 64 << 30)
    return [directory / name for name in inputs]


def main() -> int:
    failed = False
    print("| Input | CPU seconds | Peak MiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for path in write_inputs(Path(directory)):
            runs = [measure("check", path) for _ in range(RUNS)]
            seconds = statistics.median(run.seconds for run in runs)
            print(f"| {path.name} | {seconds:.2f} | {max(run.memory for run in runs):.0f} |")
            failed |= seconds >= 1 or any(run.status != 2 for run in runs)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
