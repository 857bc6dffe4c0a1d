# SPDX-License-Identifier: GPL-2.0-only
"""A guest with the probe driver loaded, and the places that it is aimed at."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .guest import Guest, Result, boot
from .host import ROOT, static_program
from .kernel import Kernel
from .qemu import Machine

SOURCE = ROOT / "tests/probe"
TARGETS = {
    "kernel-data": "linux_banner",
    "module-data": "probe_data",
    "kernel-code": "commit_creds",
    "module-code": "probe_ioctl",
}


class Probe:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        guest.run("insmod /krx_probe.ko")
        symbols = guest.symbols(*TARGETS.values())
        self.targets = {target: symbols[name] for target, name in TARGETS.items()}

    @staticmethod
    def files(kernel: Kernel) -> list[Path]:
        return [kernel.build_module(SOURCE), static_program(SOURCE / "probe.c")]

    def read(self, way: str, address: int, argument: int = 0) -> Result:
        """Have the driver's read_<way>() read. On success the output is the bytes, in hex."""
        return self.guest.attempt(f"probe {way} {address:#x} {argument:#x}")


@contextmanager
def boot_with_probe(
    kernel: Kernel, machine: Machine | None = None, files: Iterable[Path] = ()
) -> Iterator[Probe]:
    with boot(kernel, machine, [*Probe.files(kernel), *files]) as guest:
        yield Probe(guest)
