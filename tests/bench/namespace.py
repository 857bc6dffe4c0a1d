# SPDX-License-Identifier: GPL-2.0-only
"""Run the workloads on this machine, in namespaces of their own.

LMBench's servers listen on fixed ports of every address, and lat_proc wants a file in /var/tmp.
Here they have a private loopback and root directory, and no process outlives its row.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from bench import userland
from bench.rows import HARDWARE, Row
from harness.host import HarnessError, run, tool
from harness.initramfs import static_busybox

ENTER = """
mount -t tmpfs tmp tmp
for device in null zero urandom; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
exec chroot . /bin/env -i PATH=/bin sh -ec "$1"
"""


def unshare() -> list[str]:
    command = [tool("unshare", "util-linux"), "--mount", "--net", "--ipc", "--pid", "--kill-child"]
    return [*command, "--map-root-user"] if os.geteuid() else command


def prepare(rows: Iterable[Row], root: Path) -> None:
    try:
        run(*unshare(), "true")
    except HarnessError as error:
        raise HarnessError(f"{error}The workloads need namespaces: run this as root") from None
    userland.build(rows, root)
    for directory in ("dev", "tmp"):
        (root / directory).mkdir()
    busybox = shutil.copy(static_busybox(), root / "bin")
    for applet in set(run(busybox, "--list").split()) - {path.name for path in root.glob("bin/*")}:
        (root / "bin" / applet).symlink_to("busybox")


def measure(row: Row, root: Path) -> float:
    """Nanoseconds per operation."""
    shell = ["env", "-i", f"PATH={root}/bin", "sh", "-ec", ENTER, "-", row.script(HARDWARE)]
    return row.figure(run(*unshare(), *shell, cwd=root), HARDWARE)
