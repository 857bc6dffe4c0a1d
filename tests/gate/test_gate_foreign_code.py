# SPDX-License-Identifier: GPL-2.0-only
"""Modules that link code which the plugin did not compile."""

import errno
import re
from pathlib import Path

import pytest

from gate_control import load
from harness.guest import boot
from harness.host import ROOT

HERE = Path(__file__).parent
NOTE = "(assembly or a prebuilt object)"


def test_a_prebuilt_object_is_refused_as_one(guest):
    result = load(guest, "prebuilt")
    assert result.status == errno.EPERM
    assert re.search(rf"refused: unchecked-read: blob_first\+0x\w+ {re.escape(NOTE)};", result.log)
    explained = guest.attempt("/usr/sbin/krx-modtool explain /prebuilt.ko").output
    assert "it links assembly or a prebuilt object, with blob_first;" in explained


def test_a_module_without_the_plugin_is_not_taken_for_one(guest):
    result = load(guest, "broken")
    assert result.status == errno.EPERM
    assert NOTE not in result.log


@pytest.mark.parametrize("protected", [True, False], ids=["protected", "control"])
def test_the_manual_s_assembly(protected, protected_kernel, control_kernel):
    source = (HERE / "ported/load.S").read_text().partition("\n\n")[2]
    assert source in (ROOT / "docs/drivers.md").read_text()
    kernel = protected_kernel if protected else control_kernel
    with boot(kernel, files=[kernel.build_module(HERE / "ported")]) as guest:
        addresses = guest.symbols("linux_banner", "vfs_read")
        # The oops leaves the module half loaded, so code comes last.
        for name in ("linux_banner", "vfs_read"):
            address = addresses[name]
            word = int.from_bytes(guest.peek(address, 8), "little")
            result = guest.attempt(f"insmod /krx_ported.ko address={address:#x}")
            is_stopped = protected and name == "vfs_read"
            assert (f"loaded {word:016x}" not in result.log) == is_stopped, str(result)
            assert result.violations == is_stopped
