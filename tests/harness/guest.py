# SPDX-License-Identifier: GPL-2.0-only
"""A running guest, and shell commands in it."""

import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import initramfs
from .host import HarnessError
from .kernel import Kernel
from .qemu import Machine, Monitor

# Only a hang should get here, however busy the host is.
TIMEOUT = 300.0


class GuestDied(HarnessError):
    """QEMU ended, as it does when the kernel panics."""


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    output: str
    log: str
    """What the kernel logged meanwhile, each line behind its <priority>."""
    violations: int
    """By how much the kernel's counter rose meanwhile."""

    @property
    def killed(self) -> bool:
        return self.status > 128

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.output}[status {self.status}]\n{self.log}"


class Guest:
    def __init__(
        self, channel: socket.socket, monitor: Monitor, directory: Path, timeout: float = TIMEOUT
    ) -> None:
        self._channel = channel
        self._monitor = monitor
        self._directory = directory
        self._failure = ""
        self.log = ""
        """All that the kernel has logged so far."""
        self.files: list[Path] = []
        """What the guest was started from, which an attacker may have too."""
        self._await_boot(timeout)

    @property
    def console(self) -> str:
        """All that the firmware, the kernel and QEMU have printed."""
        return (self._directory / "console").read_text(errors="replace")

    def attempt(
        self, command: str, timeout: float = TIMEOUT, meanwhile: Callable[[], None] | None = None
    ) -> Result:
        """Run a script under `sh -e`, whatever its status."""
        self._send(command)
        if meanwhile:
            meanwhile()
        reply = self._receive(b"@@done@@\n", f"running `{command}`", timeout)
        output, status, violations, log = re.split(r"@@status (\d+) (\d+)@@", reply)
        self.log += log
        return Result(command, int(status), output, log, int(violations))

    def run(self, command: str, timeout: float = TIMEOUT) -> Result:
        """Run a script that has to succeed."""
        result = self.attempt(command, timeout)
        if result.status != 0:
            raise HarnessError(f"a command failed in the guest:\n{result}")
        return result

    def restart(
        self, command: str, timeout: float = TIMEOUT, meanwhile: Callable[[], None] | None = None
    ) -> None:
        """Run a script that makes the machine start another kernel, and go on with that."""
        self._send(command)
        if meanwhile:
            meanwhile()
        self.log = ""
        self._await_boot(timeout)

    def output(self, command: str) -> str:
        return self.run(command).output.strip()

    def violations(self) -> int:
        return int(self.output("cat /sys/kernel/krx/violations"))

    def symbols(self, *names: str) -> dict[str, int]:
        """Look names up in the guest's kallsyms, which takes about a second."""
        patterns = " ".join(f"-e '{name}'" for name in names)
        lines = self.attempt(f"grep -F {patterns} /proc/kallsyms").output.splitlines()
        found = {fields[2]: int(fields[0], 16) for fields in map(str.split, lines)}
        if missing := [name for name in names if name not in found]:
            raise HarnessError(f"the guest's kallsyms lacks {', '.join(missing)}")
        return {name: found[name] for name in names}

    def ask_qemu(self, line: str) -> str:
        """Run a command of QEMU's monitor."""
        try:
            return self._monitor.execute(line)
        except ConnectionError:
            raise self._died(f"answering `{line}`") from None

    def physical(self, address: int) -> int:
        return int(self.ask_qemu(f"gva2gpa {address:#x}").split()[-1], 16)

    def peek(self, address: int, size: int) -> bytes:
        """Read virtual memory through QEMU, which no check in the guest can stop."""
        dump = self.ask_qemu(f"x /{size}xb {address:#x}")
        content = bytes.fromhex("".join(re.findall(r" 0x([0-9a-f]{2})\b", dump)))
        if len(content) != size:
            raise HarnessError(f"QEMU cannot read {size} bytes at {address:#x}: {dump}")
        return content

    def dump(self, address: int, size: int) -> bytes:
        """As peek(), for megabytes."""
        file = self._directory / "dump"
        if complaint := self.ask_qemu(f'memsave {address:#x} {size} "{file}"'):
            raise HarnessError(f"QEMU cannot read {size} bytes at {address:#x}: {complaint}")
        return file.read_bytes()

    def _await_boot(self, timeout: float) -> None:
        self._receive(b"@@ready@@\n", "booting", timeout)
        self.boot_log = self.run("true").log

    def _send(self, command: str) -> None:
        if self._failure:
            raise HarnessError(f"this guest was lost earlier: {self._failure}")
        line = command.replace("\\", "\\\\").replace("\n", "\\n")
        try:
            self._channel.sendall(f"{line}\n".encode())
        except ConnectionError:
            raise self._died(f"taking `{command}`") from None

    def _receive(self, end: bytes, doing: str, timeout: float) -> str:
        deadline = time.monotonic() + timeout
        received = bytearray()
        while not received.endswith(end):
            self._channel.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                chunk = self._channel.recv(65536)
            except TimeoutError:
                self._failure = f"no answer within {timeout:.0f} s while {doing}"
                places = re.findall(r"[ER]IP=\w+", self.ask_qemu("info registers -a"))
                raise HarnessError(f"{self._report(bytes(received))}\nCPUs: {places}") from None
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                raise self._died(doing, bytes(received))
            received += chunk
        return received[: -len(end)].decode(errors="replace")

    def _died(self, doing: str, received: bytes = b"") -> GuestDied:
        self._failure = f"QEMU ended while {doing}"
        return GuestDied(self._report(received))

    def _report(self, received: bytes) -> str:
        console = "\n".join(self.console.splitlines()[-100:])
        output = received[-2000:].decode(errors="replace")
        # Firmware output is full of escape sequences that would clear the reader's terminal.
        return f"{self._failure}\n--- output\n{output}\n--- console\n{console}".replace(
            "\x1b", "^["
        )


@contextmanager
def boot(
    kernel: Kernel, machine: Machine | None = None, files: Iterable[Path] = ()
) -> Iterator[Guest]:
    """Boot `kernel` with `files` in its initramfs. The guest is discarded afterwards."""
    image = kernel.image
    with tempfile.TemporaryDirectory(prefix="krx-guest-") as name:
        directory = Path(name)
        archive = initramfs.build(kernel, files, directory)
        with launch((machine or Machine()).command(image, archive), directory) as guest:
            guest.files = [kernel.tree / "vmlinux", image, archive]
            yield guest


@contextmanager
def launch(emulator: Iterable[str], directory: Path, timeout: float = TIMEOUT) -> Iterator[Guest]:
    """Run QEMU, with its console in `directory`, on a system that runs the loop of init.sh."""
    command = list(emulator)
    with ExitStack() as stack:
        channel, qemu_channel = map(stack.enter_context, socket.socketpair())
        monitor, qemu_monitor = map(stack.enter_context, socket.socketpair())
        command += ["-chardev", f"file,id=console,path={directory}/console,append=on"]
        command += ["-chardev", f"socket,id=channel,fd={qemu_channel.fileno()}"]
        command += ["-chardev", f"socket,id=monitor,fd={qemu_monitor.fileno()}"]
        command += ["-serial", "chardev:console", "-serial", "chardev:channel"]
        command += ["-mon", "chardev=monitor,mode=control"]

        with (directory / "console").open("a") as console, qemu_channel, qemu_monitor:
            qemu = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[qemu_channel.fileno(), qemu_monitor.fileno()],
            )
        stack.callback(qemu.wait)
        stack.callback(qemu.kill)
        yield Guest(channel, Monitor(monitor), directory, timeout)
