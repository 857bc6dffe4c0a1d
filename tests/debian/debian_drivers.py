# SPDX-License-Identifier: GPL-2.0-only
"""Six real DKMS drivers from Debian 13, and work that shows each to function."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from debian_disk import TIMEOUT
from debian_packages import APT, make_package, upload
from debian_stock import WORK, Suite
from harness.chroot import Chroot, bootstrap, download_hook
from harness.guest import Guest
from harness.log import violations


def evaluate_acpi_method(guest: Guest) -> None:
    call = r"printf %s '\_SB.{}._STA' >/proc/acpi/call; tr -d '\0' </proc/acpi/call"
    # Present, enabled and working, or the same but disabled.
    assert guest.output(call.format("LNKA")) in {"0xb", "0x9"}
    assert guest.output(call.format("NONE")) == "Error: AE_NOT_FOUND"


def bind_pci_device(guest: Guest) -> None:
    guest.run("echo 1234 11e8 >/sys/bus/pci/drivers/igb_uio/new_id")
    described = guest.output("cd /sys/class/uio/uio0; cat name device/device maps/map0/size")
    name, device, size = described.split()
    assert (name, device, int(size, 16)) == ("igb_uio", "0x11e8", 1 << 20)
    # Opening it sets up the interrupt.
    assert "igb_uio" in guest.output("cat /proc/interrupts 3</dev/uio0")


def write_through_cache(guest: Guest) -> None:
    status = guest.output("""
        modprobe brd rd_nr=2 rd_size=16384
        head -c 2M /dev/urandom >/run/data
        dmsetup create cached --table '0 32768 writeboost /dev/ram0 /dev/ram1'
        dd if=/run/data of=/dev/mapper/cached bs=64k oflag=direct conv=fsync status=none
        dd if=/dev/mapper/cached bs=64k count=32 iflag=direct status=none | cmp - /run/data
        dmsetup status cached
        dmsetup message cached 0 drop_caches
        dmsetup remove --retry cached
        cmp -n 2M /dev/ram0 /run/data
    """)
    dirty_blocks = int(status.split()[9])
    assert dirty_blocks > 0, status


def run_crypto_self_tests(guest: Guest) -> None:
    # It fails to load if any of its test vectors does.
    result = guest.run("rmmod gost_test; modprobe gost-test", TIMEOUT)
    assert "Starting GOST crypto tests" in result.log
    algorithms = set(guest.output("sed -n 's/^name *: //p' /proc/crypto").split())
    assert {"cmac(kuznyechik)", "ecb(magma)", "hmac(streebog512)", "hmac(gosthash94)"} <= algorithms


def open_video_device(guest: Guest) -> None:
    # VIDIOC_QUERYCAP fills 104 bytes, which start with the driver's name.
    query = 'ioctl(STDIN, 0x80685600, $_ = "\\0" x 104) or die $!; print unpack "Z16"'
    assert guest.output(f"perl -e '{query}' </dev/video0") == "v4l2 loopback"


def count_pings(guest: Guest) -> None:
    rule = "INPUT -i lo -p icmp -m quota2 --name pings --grow --packets"
    count = guest.output(f"""
        iptables-legacy -A {rule}
        ping -c 3 -i 0.2 -W 600 127.0.0.1 >/dev/null
        cat /proc/net/xt_quota/pings
    """)
    assert count == "6", "three requests and three replies"


@dataclass(frozen=True)
class Driver:
    name: str
    module_count: int
    exercise: Callable[[Guest], None]

    @property
    def package(self) -> Path:
        (found,) = (debian_13_tools().root / "srv/debs").glob(f"{self.name}-dkms_*")
        return found

    def check(self, guest: Guest) -> None:
        """Load all that DKMS built for the running kernel, and put it to work."""
        start = len(guest.log)
        built = guest.output(f"ls /var/lib/dkms/{self.name}/kernel-$(uname -r)-x86_64/module")
        names = [name.replace("-", "_") for name in re.findall(r"(\S+)\.ko", built)]
        assert len(names) == self.module_count, built
        # A module that tests the others goes last.
        names.sort(key=lambda name: name.endswith("_test"))
        guest.run(f"modprobe --all {' '.join(names)}", TIMEOUT)
        assert states(guest, *names) == dict.fromkeys(names, "verified")
        self.exercise(guest)
        assert (guest.violations(), violations(guest.log)) == (0, [])
        assert "Call Trace" not in guest.log[start:]


ACPI_CALL = Driver("acpi-call", 1, evaluate_acpi_method)
DRIVERS = [
    ACPI_CALL,
    Driver("dpdk-kmods", 1, bind_pci_device),
    Driver("dm-writeboost", 1, write_through_cache),
    Driver("gost-crypto", 6, run_crypto_self_tests),
    Driver("v4l2loopback", 1, open_video_device),
    Driver("xtables-addons", 24, count_pings),
]


def debian_13_tools() -> Chroot:
    """A root with virt-fw-vars, which Debian 12 lacks, and the drivers' packages in /srv/debs."""
    download = download_hook(" ".join(f"{driver.name}-dkms" for driver in DRIVERS))
    return Chroot(bootstrap(WORK / "tools", "trixie", ["python3-virt-firmware"], download))


def states(guest: Guest, *modules: str) -> dict[str, str]:
    """The gate's verdict on each of these modules that is loaded."""
    lines = guest.output(f"cd /sys/module; grep -sH . {'/krx '.join(modules)}/krx || :")
    return dict(re.findall(r"^(\w+)/krx:(\w+)", lines, re.MULTILINE))


def install_drivers(suite: Suite, shell: Chroot) -> str:
    packages = [upload(shell, driver.package) for driver in DRIVERS]
    if suite.name == "bookworm":
        # They ask for Debian 13's versions. Debian 12's own, which stay, are the ones under test.
        provides = "Provides: dkms (= 3.0.11), xtables-addons-common (= 3.99)"
        packages.append(make_package(shell, "newer-versions", 1, provides, {}))
    return shell.run(f"{APT} install {' '.join(packages)}")


def rebuild(shell: Chroot, release: str, names: Iterable[str]) -> None:
    """Throw away what DKMS has built for a kernel, and build it again."""
    for name in names:
        (built,) = (shell.root / "var/lib/dkms" / name).glob(f"*/{release}")
        driver = f"-m {name} -v {built.parent.name} -k {release}"
        shell.run(f"""
            dkms unbuild {driver}
            test ! -e /var/lib/dkms/{name}/{built.parent.name}/{release}/x86_64/module
            dkms install {driver}
        """)
