# SPDX-License-Identifier: GPL-2.0-only
"""A fake host for the scripts that packages run, with stand-ins for what asks the hardware."""

import subprocess
from pathlib import Path

from fake_host import FakeHost
from harness.host import MODTOOL, ROOT, run, tool
from shipping import sound

EFI_VARIABLES = "/sys/firmware/efi/efivars"
SECURE_BOOT = f"{EFI_VARIABLES}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
STAND_INS = {
    "findmnt": "echo ext4 /dev/vda1",
    "lsblk": "echo vda1 part; echo vda disk",
    "mokutil": '[ "$2" = --db ] || cp "$KRX_ROOT"/enrolled/*.der .',
    "linux-update-symlinks": 'echo "link $*"',
    "update-initramfs": 'echo "update-initramfs $*"; touch "$KRX_ROOT/boot/initrd.img-$3"',
}


class RolloutHost(FakeHost):
    """Its root is ext4 on a virtio disk."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.path("/usr/lib").mkdir()
        self.path("/lib").symlink_to("usr/lib")
        self.path("/etc/apt/apt.conf.d").mkdir(parents=True)
        scripts = [*ROOT.glob("systemd/rollout/*"), *ROOT.glob("debian/scripts/*")]
        run("install", "-D", "-t", self.path("/usr/libexec/krx"), *scripts)
        for name, body in STAND_INS.items():
            self.add_script(f"/stand-ins/{name}", body)

        disk = self.path("/sys/devices/pci0/virtio0")
        for directory in ["driver", "block/vda/vda1"]:
            (disk / directory).mkdir(parents=True)
        (disk / "driver/module").symlink_to("../../../../module/virtio_blk")
        self.path("/sys/class/block").mkdir(parents=True)
        for name in ["vda", "vda/vda1"]:
            self.path(f"/sys/class/block/{Path(name).name}").symlink_to(disk / "block" / name)

    def add_script(self, name: str, body: str) -> None:
        self.write({name: f"#!/bin/sh\n{body}\n"})
        self.path(name).chmod(0o755)

    def add_kernel(self, release: str, drivers: tuple[str, ...] = ("ext4", "virtio_blk")) -> None:
        self.install_kernel(release, {name: sound(name) for name in drivers if name != "ext4"})
        built_in = "ext4" in drivers
        directory = f"/lib/modules/{release}"
        self.write({f"{directory}/modules.builtin": "kernel/ext4.ko\n" * built_in})
        self.write({f"{directory}/modules.builtin.modinfo": "ext4.alias=fs-ext4\0" * built_in})
        run(tool("depmod", "kmod"), "--basedir", self.root, release)
        # An empty cpio archive.
        trailer = f"070701{'0' * 88}0000000B00000000TRAILER!!!".ljust(124, "\0")
        self.write({f"/boot/initrd.img-{release}": trailer})

    def call(self, name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        path = f"{self.path('/stand-ins')}:{MODTOOL.parent}:/usr/sbin:/usr/bin"
        return subprocess.run(
            [self.path(f"/usr/libexec/krx/{name}"), *arguments],
            env={"KRX_ROOT": str(self.root), "PATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
