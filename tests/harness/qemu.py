# SPDX-License-Identifier: GPL-2.0-only
"""The emulated machine: QEMU's command line and its monitor."""

import json
import os
import socket
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from .host import HarnessError, run, static_program, tool

OVMF_CODE = Path("/usr/share/OVMF/OVMF_CODE_4M.fd")
OVMF_VARS = Path("/usr/share/OVMF/OVMF_VARS_4M.fd")

# A busy host stalls a guest at any moment, which the kernel's timer tests take for broken
# hardware. A panic resets the machine at once, and that ends QEMU.
KERNEL_PARAMETERS = "console=ttyS0 earlyprintk=ttyS0 no_timer_check tsc=reliable panic=-1"

# The CPU on which the kernel picks each back end.
BACKEND_CPUS = {"pks": "max", "mpx": "max,pks=off", "sfi": "max,pks=off,mpx=off"}
# With sfi, nothing but the compiled checks can stop a read.
DEFAULT_BACKEND = os.environ.get("KRX_BACKEND", "sfi")


@cache
def host_tsc_khz() -> int:
    return int(run(static_program(Path(__file__).with_name("tsc_khz.c"))))


@dataclass(frozen=True)
class Machine:
    firmware: Literal["bios", "uefi"] = "bios"
    cpus: int = 2
    cpu_flags: str = ""
    parameters: str = ""
    disk: Path | None = None
    count_instructions: bool = False
    instruction_shift: int = 0
    """While they are counted, each takes two to this power of nanoseconds."""
    memory_mib: int = 512
    backend: str = DEFAULT_BACKEND

    def emulator(self) -> list[str]:
        """QEMU with CPUs and memory, and nothing to boot yet."""
        if self.backend not in BACKEND_CPUS:
            raise HarnessError(f"no back end {self.backend!r}: use {', '.join(BACKEND_CPUS)}")
        cpu = ",".join(filter(None, [BACKEND_CPUS[self.backend], self.cpu_flags]))
        command = [tool("qemu-system-x86_64", "qemu-system-x86")]
        command += ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]
        # With a thread per CPU, QEMU 7.2 can run stale translations of text that is being patched.
        command += ["-accel", "tcg,thread=single", "-cpu", cpu, "-smp", str(self.cpus)]
        return [*command, "-m", str(self.memory_mib)]

    def command(self, image: Path, initramfs: Path) -> list[str]:
        command = self.emulator()
        command += ["-kernel", str(image), "-initrd", str(initramfs)]
        extra = os.environ.get("KRX_BOOT_PARAMETERS", "")
        if not self.count_instructions:
            # A guest that is stalled while it measures this gets a clock many times too fast.
            extra += f" tsc_early_khz={host_tsc_khz()}"
        command += ["-append", f"{KERNEL_PARAMETERS} {extra} {self.parameters}"]
        if self.firmware == "uefi":
            if not OVMF_CODE.exists():
                raise HarnessError(f"{OVMF_CODE} is missing: install the package ovmf")
            command += ["-drive", f"if=pflash,format=raw,readonly=on,file={OVMF_CODE}"]
            command += ["-drive", f"if=pflash,format=raw,snapshot=on,file={OVMF_VARS}"]
        if self.disk:
            command += ["-drive", f"if=virtio,format=raw,file={self.disk}"]
        if self.count_instructions:
            command += ["-icount", f"shift={self.instruction_shift},sleep=off", "-seed", "1"]
            command += ["-rtc", "base=2025-01-01,clock=vm"]
        return command


class Monitor:
    """Looks at the guest from outside, over QMP."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(60)
        self._connection = connection
        # For reading alone: a write to a text stream drops what it has read ahead.
        self._replies = connection.makefile("rb")
        self._negotiated = False

    def execute(self, line: str) -> str:
        """Run a command of QEMU's human monitor. ConnectionError says that QEMU has ended."""
        if not self._negotiated:
            self._request("qmp_capabilities", {})
            self._negotiated = True
        return self._request("human-monitor-command", {"command-line": line})

    def _request(self, name: str, arguments: dict[str, str]) -> str:
        request = json.dumps({"execute": name, "arguments": arguments})
        self._connection.sendall(f"{request}\n".encode())
        for line in self._replies:
            reply = json.loads(line)
            # A command that meets QEMU 7.2's exit can leave it hanging, with the socket open.
            if reply.get("event") == "SHUTDOWN":
                break
            if "error" in reply:
                raise HarnessError(f"QEMU refused {name} {arguments}: {reply['error']}")
            if "return" in reply:
                return str(reply["return"])
        raise ConnectionAbortedError("QEMU has ended")
