# SPDX-License-Identifier: GPL-2.0-only
"""`apt install linux-image-krx-cloud` on a Debian host, and its next boot."""

import pytest

from debian_disk import TIMEOUT
from debian_host import assert_runs_krx
from flavours import CLOUD
from harness.qemu import OVMF_VARS
from server import Network, cloud_disk, scratch_disk

pytestmark = pytest.mark.long


def test_it_becomes_the_default():
    output = cloud_disk().path.with_name("apt.log").read_text()
    assert f"the default kernel is {CLOUD.release}" in output
    assert "audit mode" not in output


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
def test_it_boots_to_multi_user_and_serves_ssh(firmware):
    network, variables = Network(), OVMF_VARS if firmware == "uefi" else None
    with (
        scratch_disk(cloud_disk(), firmware) as disk,
        disk.boot(variables, network.devices) as guest,
    ):
        assert_runs_krx(guest, CLOUD.release)
        seen = network.ssh(
            guest,
            """
            uname -r; systemctl is-active multi-user.target; findmnt -no SOURCE /
            cut -d' ' -f1 /sys/module/virtio_blk/krx /sys/module/virtio_net/krx
            cat /sys/kernel/krx/refusals
            [ -d /sys/firmware/efi ] && echo uefi || echo bios
            """,
        ).split()
        assert seen == [CLOUD.release, "active", "/dev/vda3", "signed", "signed", "0", firmware]
        guest.run("krx-modtool status", TIMEOUT)
        assert guest.violations() == 0
        assert "Call Trace" not in guest.log
