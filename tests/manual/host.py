# SPDX-License-Identifier: GPL-2.0-only
"""The admin's host: a Debian guest with ssh, the mirror, and the newcomer's repository."""

import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from debian_disk import TIMEOUT, Disk
from debian_packages import write
from debian_stock import SUITES, SYSTEM, Suite, stock_disk
from driver import write_driver
from harness.chroot import apt_sources, bootstrap
from harness.guest import Guest, Result
from harness.host import HarnessError
from newcomer import CHECKOUT, SUITE, WORK
from server import make_it_a_server, scratch_disk

REPOSITORY = CHECKOUT / "build/dist/apt" / SUITE
INSTALLED = "grub-efi-amd64-signed grub-pc man-db openssh-server shim-signed"
# Room for kdump's kernel, and a reboot that starts the firmware again.
DEVICES = ["-m", "2048", "-action", "reboot=reset", "-nic", "user,model=virtio-net-pci"]


class PlainSuite(Suite):
    """With no compiler, and nothing else that our packages depend on."""

    @property
    def directory(self) -> Path:
        return WORK / "host"

    @property
    def root(self) -> Path:
        packages = f"{SYSTEM} {INSTALLED}".split()
        hook = '--customize-hook=mkdir "$1/srv/debs"'
        return bootstrap(self.directory / "root", self.name, packages, hook)


PLAIN = PlainSuite(**asdict(next(suite for suite in SUITES if suite.name == SUITE)))


class Admin:
    def __init__(self, guest: Guest, log: Path) -> None:
        self.guest = guest
        self._log = log

    def attempt(self, script: str) -> Result:
        started = time.monotonic()
        result = self.guest.attempt(f"cd /root; exec bash -ec {shlex.quote(script)}", TIMEOUT)
        with self._log.open("a") as log:
            took = time.monotonic() - started
            print(f"$ {script}\n{result.output}[status {result.status}, {took:.0f} s]", file=log)
        return result

    def run(self, script: str) -> str:
        result = self.attempt(script)
        if result.status != 0:
            raise HarnessError(f"a command failed in the guest:\n{result}")
        return result.output.strip()

    def write(self, path: str, text: str) -> None:
        self.run(f"printf %s {shlex.quote(text)} >{path}")

    def reboot(self, command: str = "reboot", keys: dict[str, list[str]] | None = None) -> None:
        """Whenever the console shows the next of these prompts, press its keys."""
        seen = len(self.guest.console)

        def answer() -> None:
            nonlocal seen
            deadline = time.monotonic() + TIMEOUT
            for prompt, names in (keys or {}).items():
                while (found := self.guest.console.find(prompt, seen)) < 0:
                    if time.monotonic() > deadline:
                        raise HarnessError(f"the console never showed '{prompt}'")
                    time.sleep(0.5)
                seen = found
                for name in names:
                    time.sleep(1)
                    self.guest.ask_qemu(f"sendkey {name}")

        self.guest.restart(command, TIMEOUT, answer)
        self.attempt("systemctl is-system-running --wait")


@contextmanager
def fresh_host(name: str, secure_boot_variables: Path | None = None) -> Iterator[Admin]:
    if not (REPOSITORY / "InRelease").exists():
        raise HarnessError(f"{REPOSITORY} holds no signed repository: run `make test-manual`")
    log = WORK / f"{name}.log"
    log.unlink(missing_ok=True)
    with scratch_disk(stock_disk(PLAIN), name) as disk:
        prepare(disk)
        with disk.boot(secure_boot_variables, DEVICES) as guest:
            guest.run("/usr/lib/systemd/systemd-networkd-wait-online --any --ipv4 --timeout=0")
            yield Admin(guest, log)


def prepare(disk: Disk) -> None:
    make_it_a_server(disk)
    with disk.shell() as shell:
        shutil.copytree(REPOSITORY, shell.root / "srv/krx")
        write(shell.root / "etc/apt/sources.list", apt_sources(SUITE))
        write(shell.root / "etc/apt/apt.conf.d/yes", 'APT::Get::Assume-Yes "true";\n')
        # QEMU's own forwarder.
        write(shell.root / "etc/resolv.conf", "nameserver 10.0.2.3\n")
        write_driver(shell.root / "root/sound")
        write_driver(shell.root / "root/unchecked", has_check=False)
