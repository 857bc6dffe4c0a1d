# SPDX-License-Identifier: GPL-2.0-only
"""Our generic kernel has the drivers of Debian's."""

import pytest

from debian_disk import TIMEOUT
from debian_drivers import states
from flavours import GENERIC, module_names, stock_kernel
from server import generic_disk, scratch_disk

pytestmark = pytest.mark.long

LARGEST = ["amdgpu", "i915", "nouveau", "radeon", "xe"]
# They belong to options that configs/generic.config turns off.
LEFT_OUT = {
    *("padlock_aes", "padlock_sha", "via_rng"),
    *("sev_guest", "tdx_guest", "tsm"),
    *("xen_acpi_processor", "xen_pcifront"),
}


def test_all_are_built():
    assert module_names(stock_kernel("amd64")) - module_names(GENERIC) == LEFT_OUT


def test_the_largest_load():
    """They do so without their hardware."""
    with scratch_disk(generic_disk(), "largest") as disk, disk.boot() as guest:
        guest.run(f"modprobe -a {' '.join(LARGEST)}", TIMEOUT)
        assert states(guest, *LARGEST) == dict.fromkeys(LARGEST, "signed")
        assert guest.violations() == 0
        assert guest.output("cat /sys/kernel/krx/wx_pages") == "0"
        assert "Call Trace" not in guest.log
