# SPDX-License-Identifier: GPL-2.0-only
"""`apt install linux-image-krx`, and boots from the disks that real machines have."""

import pytest

from debian_disk import TIMEOUT
from debian_drivers import states
from debian_host import assert_runs_krx
from flavours import GENERIC
from harness.qemu import OVMF_VARS
from server import Network, generic_disk, scratch_disk

pytestmark = pytest.mark.long

DRIVERS = {
    "sata": {"ahci", "sd_mod"},
    "nvme": {"nvme"},
    "usb": {"xhci_pci", "usb_storage", "sd_mod"},
}
CONTROLLERS = {"sata": "ahci", "nvme": "nvme", "usb": "usb-storage"}
DESKTOP = "-device VGA -device intel-hda -device usb-ehci,id=usb2 -device usb-kbd,bus=usb2.0"


def test_it_becomes_the_default():
    output = generic_disk().path.with_name("apt.log").read_text()
    assert f"the default kernel is {GENERIC.release}" in output
    assert "audit mode" not in output


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
@pytest.mark.parametrize("bus", DRIVERS)
def test_it_boots_to_multi_user_and_serves_ssh(bus, firmware):
    network, variables = Network("e1000e"), OVMF_VARS if firmware == "uefi" else None
    with (
        scratch_disk(generic_disk(), f"{bus}-{firmware}") as disk,
        disk.boot(variables, [*network.devices, *DESKTOP.split()], bus) as guest,
    ):
        assert_runs_krx(guest, GENERIC.release)
        seen = network.ssh(
            guest,
            """
            systemctl is-active multi-user.target; cat /sys/kernel/krx/refusals
            [ -d /sys/firmware/efi ] && echo uefi || echo bios
            """,
        ).split()
        assert seen == ["active", "0", firmware]
        parents = guest.output("udevadm info --attribute-walk $(findmnt -no SOURCE /)")
        assert f'DRIVERS=="{CONTROLLERS[bus]}"' in parents
        # Multi-user does not wait for the display.
        guest.run("udevadm settle --timeout=3600", TIMEOUT)
        drivers = DRIVERS[bus] | {"e1000e", "bochs", "snd_hda_intel", "usbhid"}
        assert states(guest, *drivers) == dict.fromkeys(drivers, "signed")
        guest.run("krx-modtool status", TIMEOUT)
        assert guest.violations() == 0
        assert "Call Trace" not in guest.log
