# SPDX-License-Identifier: GPL-2.0-only
"""A Debian server of this machine's release, which installs our packages with apt."""

import platform
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from debian_disk import TIMEOUT, Disk
from debian_packages import APT, offer, write
from debian_root import WORK
from debian_stock import SUITES, Suite, stock_disk
from harness.chroot import bootstrap, mirror
from harness.guest import Guest
from harness.host import HarnessError, cached, run, tool
from harness.qemu import KERNEL_PARAMETERS, host_tsc_khz

KEY = WORK / "host/id"
INSTALL = f"{APT.replace('apt-get', 'apt')} install"


class ServerSuite(Suite):
    @property
    def directory(self) -> Path:
        return WORK / "host"

    @property
    def root(self) -> Path:
        """Its downloads are ZFS and what that needs. Debian 12's own is too old for Linux 6.12."""
        release = "bookworm-backports" if self.name == "bookworm" else self.name
        source = f"deb {mirror()} {release} main contrib"
        download = f"""
            export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"; mkdir "$1/srv/debs"
            echo {source} >>"$1/etc/apt/sources.list"; apt-get update
            apt-get -y -t {release} -o Dir::Cache::archives="$1/srv/debs" --download-only \\
                install zfs-dkms zfsutils-linux
        """
        packages = [*self.packages, "openssh-server"]
        return bootstrap(
            self.directory / "root", self.name, packages, f"--customize-hook={download}"
        )


def suite() -> ServerSuite:
    name = platform.freedesktop_os_release()["VERSION_CODENAME"]
    (found,) = (known for known in SUITES if known.name == name)
    return ServerSuite(**asdict(found))


def make_it_a_server(disk: Disk) -> None:
    """With a network and a key for ssh, and without what other tests do for speed."""
    if not KEY.exists():
        KEY.parent.mkdir(parents=True, exist_ok=True)
        run(tool("ssh-keygen", "openssh-client"), "-q", "-t", "ed25519", "-N", "", "-f", KEY)
    parameters = f"{KERNEL_PARAMETERS} tsc_early_khz={host_tsc_khz()}"
    files = {
        "root/.ssh/authorized_keys": KEY.with_suffix(".pub").read_text(),
        "etc/systemd/network/dhcp.network": "[Match]\nType=ether\n[Network]\nDHCP=ipv4\n",
        "etc/default/grub.d/zz.cfg": f'GRUB_CMDLINE_LINUX="{parameters}"\n',
    }
    with disk.shell() as shell:
        for path, text in files.items():
            write(shell.root / path, text)
        shell.run("""
            rm /etc/initramfs-tools/conf.d/small; : >/etc/initramfs-tools/modules
            systemctl enable systemd-networkd; systemctl mask systemd-networkd-wait-online
        """)


def installed_disk(flavour: str, install: Callable[[Disk], str]) -> Disk:
    """A server on which `install` has run once. Its output lies beside the disk, in apt.log."""
    repository = WORK / flavour / "apt" / suite().name
    if not (repository / "Packages").exists():
        raise HarnessError(f"{repository} holds no apt repository: run `make test-{flavour}`")
    stock, disk = stock_disk(suite()), Disk(WORK / "host" / flavour / "disk.img")

    def build() -> None:
        make_it_a_server(stock.copy(disk.path))
        with disk.shell() as shell:
            offer(repository, shell)
        disk.path.with_name("apt.log").write_text(install(disk))

    cached(disk.path.parent, [stock.path, repository / "Packages"], build)
    return disk


def cloud_disk() -> Disk:
    """Booted on its stock kernel, the server has installed ours."""

    def install(disk: Disk) -> str:
        with disk.boot() as guest:
            return guest.run(f"{INSTALL} linux-image-krx-cloud", TIMEOUT).output

    return installed_disk("cloud", install)


def generic_disk() -> Disk:
    """Installed in a chroot, since an emulated CPU takes long over an initramfs of this size."""

    def install(disk: Disk) -> str:
        with disk.shell() as shell:
            return shell.run(f"{INSTALL} linux-image-krx")

    return installed_disk("generic", install)


@contextmanager
def scratch_disk(installed: Disk, name: str) -> Iterator[Disk]:
    """A copy that goes afterwards. The console's log stays beside it."""
    directory = installed.path.parent / name
    shutil.rmtree(directory, ignore_errors=True)
    disk = installed.copy(directory / "disk.img")
    try:
        yield disk
    finally:
        disk.path.unlink()


class Network:
    """The guest reaches nothing. Its ssh port is one of the host's loopback."""

    def __init__(self, card: str = "virtio-net-pci") -> None:
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        forward = f"hostfwd=tcp:127.0.0.1:{self.port}-:22"
        self.devices = ["-nic", f"user,model={card},restrict=on,{forward}"]

    def ssh(self, guest: Guest, command: str) -> str:
        guest.run("/usr/lib/systemd/systemd-networkd-wait-online --any --ipv4 --timeout=0")
        known = KEY.with_name(f"known_hosts.{self.port}")
        known.write_text("* " + guest.output("cat /etc/ssh/ssh_host_ed25519_key.pub"))
        options = ["BatchMode=yes", "IdentitiesOnly=yes", f"UserKnownHostsFile={known}"]
        client = [tool("ssh", "openssh-client"), "-Fnone", f"-i{KEY}", f"-p{self.port}"]
        return run(*client, *(f"-o{option}" for option in options), "root@127.0.0.1", command)
