# SPDX-License-Identifier: GPL-2.0-only
"""Disks of Debian as it comes, which boot by BIOS and under Secure Boot. They are made once."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from debian_disk import ROOT_UUID, Disk
from harness.agent import INIT, agent_script
from harness.chroot import bootstrap, download_hook
from harness.host import BUILD, cached, run, tool
from harness.qemu import KERNEL_PARAMETERS, host_tsc_khz

HERE = Path(__file__).parent
WORK = BUILD / "tests/debian"

SYSTEM = "apt dbus e2fsprogs initramfs-tools kmod linux-image-cloud-amd64 systemd-sysv udev zstd"
BOOT = "grub-efi-amd64-signed grub-pc mokutil openssl sbsigntool shim-signed"
# What our packages and the drivers depend on, since the guests have no network.
DEPENDENCIES = "dkms g++ gcc libc6-dev libelf-dev libmpc-dev make xtables-addons-common xz-utils"
EXERCISES = "dmsetup iproute2 iptables iputils-ping"

# Without norandmaps, QEMU translates the C library anew for every process.
FOR_SPEED = "norandmaps mitigations=off init_on_alloc=0 cryptomgr.notests audit=0 apparmor=0"

MIB = 1 << 20
ESP_START, ROOT_START, ROOT_SIZE = 2, 34, 10000
PARTITIONS = f"""label: gpt
start=1MiB, size=1MiB, type="BIOS boot"
start={ESP_START}MiB, size={ROOT_START - ESP_START}MiB, type="EFI System"
start={ROOT_START}MiB, size={ROOT_SIZE}MiB, type="Linux filesystem"
"""


@dataclass(frozen=True)
class Suite:
    name: str
    gcc: int
    grub: str

    @property
    def directory(self) -> Path:
        return WORK / self.name

    @property
    def packages(self) -> list[str]:
        return f"{SYSTEM} {BOOT} {DEPENDENCIES} {EXERCISES} gcc-{self.gcc}-plugin-dev".split()

    @property
    def root(self) -> Path:
        owners = 'chroot "$1" dpkg-query --search "*/cc1" "/boot/vmlinuz-*" | cut -d: -f1'
        download = download_hook(f"gcc-{self.gcc}-plugin-dev $({owners})")
        return bootstrap(self.directory / "root", self.name, self.packages, download)

    @property
    def downloads(self) -> Path:
        """The packages of the compiler proper, its plugin headers and the kernel."""
        return self.root / "srv/debs"

    @property
    def stock_release(self) -> str:
        (image,) = self.root.glob("boot/vmlinuz-*")
        return image.name.removeprefix("vmlinuz-")


SUITES = [Suite("bookworm", gcc=12, grub="2.06"), Suite("trixie", gcc=14, grub="2.12")]


def stock_disk(suite: Suite) -> Disk:
    root = suite.root
    disk = Disk(suite.directory / "stock/disk.img")
    setup = HERE / "set-up-stock.sh"

    def build() -> None:
        format_disk(disk.path, root)
        with disk.shell() as shell:
            (shell.root / "usr/local/bin/test-agent").write_text(agent_script())
            shutil.copy(setup, shell.root / "tmp")
            parameters = f"{KERNEL_PARAMETERS} {FOR_SPEED} tsc_early_khz={host_tsc_khz()}"
            shell.run(f"sh /tmp/{setup.name} {ROOT_UUID} '{parameters}'")
            fill_esp(disk.path, shell.root / "tmp/esp/EFI")
            shell.run("rm -r /tmp/*")

    cached(disk.path.parent, [root / ".bootstrapped", setup, INIT], build)
    return disk


def format_disk(image: Path, root: Path) -> None:
    with image.open("wb") as file:
        file.truncate((ROOT_START + ROOT_SIZE + 1) * MIB)
    run(tool("sfdisk", "fdisk"), image, stdin=PARTITIONS)
    options = ["-t", "ext4", "-U", ROOT_UUID, "-E", f"offset={ROOT_START * MIB}", "-d", str(root)]
    run(tool("mke2fs", "e2fsprogs"), *options, image, f"{ROOT_SIZE}M")


def fill_esp(image: Path, directory: Path) -> None:
    """With mtools, because the host's kernel may lack FAT."""
    offset, kib = f"--offset={ESP_START * MIB // 512}", str((ROOT_START - ESP_START) * 1024)
    run(tool("mkfs.fat", "dosfstools"), "-F", "16", "-s", "4", "-n", "ESP", offset, image, kib)
    run(tool("mcopy", "mtools"), "-i", f"{image}@@{ESP_START}M", "-s", directory, "::")
