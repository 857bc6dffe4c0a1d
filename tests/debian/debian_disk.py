# SPDX-License-Identifier: GPL-2.0-only
"""A Debian machine's disk: boot it through its own GRUB, or work on it natively in a chroot."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.chroot import Chroot
from harness.guest import Guest, GuestDied, launch
from harness.host import HarnessError, run, tool
from harness.qemu import Machine

ROOT_PARTITION = 3
ROOT_UUID = "6b72785f-7465-4374-9f72-6f6f74667321"
SECURE_FIRMWARE = Path("/usr/share/OVMF/OVMF_CODE_4M.secboot.fd")
# Only a hang should get here, even while apt and GCC run under emulation on a busy host.
TIMEOUT = 3600.0
# Features that are slower to emulate than to do without. Linux 6.1 hangs with fsrm but no erms.
CPU_FLAGS = "avx=off,avx2=off,erms=off,fsrm=off,la57=off,pku=off,smap=off"
# The controller, if the disk is not its own, and the disk.
BUSES = {
    "virtio": ["virtio-blk-pci,drive=root"],
    "sata": ["ahci,id=sata", "ide-hd,bus=sata.0,drive=root"],
    "nvme": ["nvme,serial=krx,drive=root"],
    "usb": ["qemu-xhci", "usb-storage,drive=root"],
}


class Shell(Chroot):
    """A chroot in which GRUB's tools find the disk, and no other device or firmware of the host."""

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        return super().attempt(f"""
            mount -t sysfs -o ro sys /sys
            mount -t tmpfs firmware /sys/firmware
            mount -t tmpfs run /run
            # systemd 257 takes our PID namespace for a container, where GRUB's hook does nothing.
            mount --bind /usr/bin/false /usr/bin/systemd-detect-virt
            export DEBIAN_FRONTEND=noninteractive
            {script}
        """)


@dataclass(frozen=True)
class Disk:
    path: Path

    def copy(self, path: Path) -> "Disk":
        path.parent.mkdir(parents=True, exist_ok=True)
        run("cp", "--reflink=auto", self.path, path)
        return Disk(path)

    @contextmanager
    def shell(self) -> Iterator[Shell]:
        """Mount the root file system. In the chroot, /dev/boot-disk names the whole disk."""
        with ExitStack() as stack:
            losetup = tool("losetup", "mount")
            loop = Path(run(losetup, "--find", "--partscan", "--show", self.path).strip())
            stack.callback(run, losetup, "--detach", loop)
            # The host's kernel may not read GPT by itself.
            run(tool("partx", "util-linux"), "--update", loop)
            partition = Path(f"{loop}p{ROOT_PARTITION}")

            root = Path(tempfile.mkdtemp(prefix="krx-disk-"))
            stack.callback(root.rmdir)
            run("mount", "-o", "nobarrier,noatime", partition, root)
            stack.callback(run, "umount", root)

            for device in loop, partition:
                status = device.stat()
                node = root / "dev" / device.name
                os.mknod(node, status.st_mode, status.st_rdev)
                stack.callback(node.unlink)
            for name, device in ("boot-disk", loop), (f"disk/by-uuid/{ROOT_UUID}", partition):
                link = root / "dev" / name
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(device)
                stack.callback(link.unlink)
            yield Shell(root)

    @contextmanager
    def boot(
        self,
        secure_boot_variables: Path | None = None,
        devices: Iterable[str] = (),
        bus: str = "virtio",
    ) -> Iterator[Guest]:
        """Boot by BIOS, or by UEFI with these variables. Power off in good order afterwards."""
        command = Machine(cpus=1, cpu_flags=CPU_FLAGS, memory_mib=1024).emulator()
        command += ["-drive", f"if=none,id=root,format=raw,cache=unsafe,file={self.path}"]
        for device in [*BUSES[bus], "edu"]:
            command += ["-device", device]
        command += devices
        if secure_boot_variables:
            command += ["-machine", "q35,smm=on", "-global", "cfi.pflash01.secure=on"]
            command += ["-drive", f"if=pflash,format=raw,readonly=on,file={SECURE_FIRMWARE}"]
            command += ["-drive", f"if=pflash,format=raw,snapshot=on,file={secure_boot_variables}"]
        with launch(command, self.path.parent, TIMEOUT) as guest:
            if "Linux version" not in guest.boot_log:
                raise HarnessError(f"the guest does not pass on its kernel's log: {guest.boot_log}")
            guest.attempt("systemctl is-system-running --wait", TIMEOUT)
            yield guest
            with suppress(GuestDied):
                guest.run("systemctl --no-block poweroff; sleep infinity", TIMEOUT)
            if not guest.console.rstrip().endswith("reboot: Power down"):
                raise HarnessError(f"the guest did not power off:\n{guest.console[-2000:]}")
