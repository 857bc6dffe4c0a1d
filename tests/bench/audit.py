# SPDX-License-Identifier: GPL-2.0-only
"""The time and memory that an audit takes of the cloud kernel's modules, as they are shipped."""

import json
import statistics
import tempfile
from pathlib import Path

from harness.host import BUILD, MODTOOL, ROOT, run, tool
from harness.kernel import Kernel

RUNS = 5


def main() -> None:
    release = Kernel(BUILD / "kernel/cloud-trial-packaged").release
    with tempfile.TemporaryDirectory(prefix="krx-audit-") as name:
        root, usage = Path(name, "root"), Path(name, "usage")
        kernel = [f"BUILD={BUILD}", "FLAVOUR=cloud", "PROFILE=trial", "PACKAGED=1"]
        run("make", "-C", ROOT / "kernel-patches", *kernel, f"DESTDIR={root}", "install-image")
        (root / "lib").symlink_to("usr/lib")
        timer = [tool("time", "time"), "--append", f"--output={usage}", "--format=%e %U %S %M"]
        audit = ["audit", "--json", "--jobs=2", f"--root={root}", f"--kernel={release}"]
        reports = [json.loads(run(*timer, MODTOOL, *audit)) for _ in range(RUNS)]
        rows = [list(map(float, line.split())) for line in usage.read_text().splitlines()]
    wall, user, system, kib = map(statistics.median, zip(*rows, strict=True))
    print(
        f"{reports[0]['summary']['passed']} modules pass in {wall:.1f} s"
        f" ({user + system:.1f} s of CPU time) and {kib / 1024:.0f} MiB; the median of {RUNS} runs"
    )


if __name__ == "__main__":
    main()
