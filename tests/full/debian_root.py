# SPDX-License-Identifier: GPL-2.0-only
"""Debian 13's programs on a disk, for guests that boot from the busybox initramfs."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flavours import MEMORY_MIB
from harness.chroot import bootstrap
from harness.guest import Guest, Result, boot
from harness.host import BUILD, run, tool
from harness.kernel import Kernel
from harness.qemu import Machine

WORK = BUILD / "tests/full"
# Only a hang should get here.
TIMEOUT = 4 * 3600.0
PACKAGES = """
    binutils gawk iproute2 iputils-ping kmod lib32gcc-s1 libc6-i386 libcap2 libelf1t64 libnuma1
    mount procps psmisc stress-ng sudo
"""
MACHINE = Machine(memory_mib=2 * MEMORY_MIB)

MOUNT = """
    modprobe virtio_blk
    mount -t ext4 /dev/vda /mnt
    mkdir -p /dev/shm /dev/pts /mnt/lib/modules
    mount -t tmpfs shm /dev/shm
    mount -t devpts pts /dev/pts
    ln -s /proc/self/fd /dev/fd; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
    for directory in dev proc sys lib/modules; do mount -o rbind /$directory /mnt/$directory; done
    ip link set lo up
"""


def root() -> Path:
    return bootstrap(WORK / "root", "trixie", PACKAGES.split())


@contextmanager
def boot_with_root(
    kernel: Kernel, directory: Path, files: Iterable[Path] = (), machine: Machine = MACHINE
) -> Iterator[Guest]:
    disk = directory / "root.img"
    run(tool("mke2fs", "e2fsprogs"), "-t", "ext4", "-d", root(), disk, "2G")
    try:
        with boot(kernel, replace(machine, disk=disk), files) as guest:
            guest.run(MOUNT)
            yield guest
    finally:
        disk.unlink()


def in_root(guest: Guest, script: str) -> Result:
    path = "PATH=/usr/sbin:/usr/bin"
    return guest.run(f"chroot /mnt /usr/bin/env {path} sh -ec {shlex.quote(script)}", TIMEOUT)
