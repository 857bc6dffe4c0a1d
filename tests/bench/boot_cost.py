# SPDX-License-Identifier: GPL-2.0-only
"""Instructions from power-on to init, and the memory in use by then.

A booting kernel sleeps, so its clock will not do: QEMU is asked for its own count. The initramfs
holds one program, because the usual one has modules, whose size differs from kernel to kernel.
"""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from bench.columns import Column
from harness.guest import TIMEOUT
from harness.host import HarnessError, run, static_program, tool


def instructions_until_reset(emulator: list[str]) -> int | None:
    """None if QEMU fails or the guest hangs."""
    command = ["timeout", "--foreground", str(TIMEOUT), *emulator]
    command += ["-S", "-no-shutdown", "-qmp", "stdio"]
    count = None
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as qemu:

        def execute(*names: str) -> None:
            for name in names:
                print(json.dumps({"execute": name}), file=qemu.stdin, flush=True)

        for message in map(json.loads, qemu.stdout or ()):
            if "QMP" in message:
                execute("qmp_capabilities", "cont")
            elif message.get("event") == "STOP":
                execute("query-replay", "quit")
            elif "icount" in message.get("return", ()):
                count = int(message["return"]["icount"])
    return count


def measure(column: Column) -> dict[str, float]:
    machine = column.machine("quiet reboot=triple")
    with tempfile.TemporaryDirectory(prefix="krx-boot-") as name:
        archive, console = Path(name, "initramfs.cpio"), Path(name, "console")
        shutil.copy(static_program(Path(__file__).with_name("first_process.c")), f"{name}/init")
        run(tool("cpio", "cpio"), "-o", "-Hnewc", "-O", archive, cwd=Path(name), stdin="init\n")
        console.touch()
        emulator = [*machine.command(column.kernel.image, archive), "-serial", f"file:{console}"]
        count = instructions_until_reset(emulator)
        printed = console.read_text(errors="replace")

    report = re.search(r"free_bytes=(\d+) backend=(\w*)", printed)
    if count is None or report is None:
        ending = printed[-4000:].replace("\x1b", "^[")
        raise HarnessError(f"{column.name} did not reach init. Its console ends with:\n{ending}")
    column.confirm(report[2])
    return {"boot": count, "memory": machine.memory_mib * 2**20 - int(report[1])}
