# SPDX-License-Identifier: GPL-2.0-only
"""The kernel boots with two CPUs and base KASLR, by either firmware, and does not warn."""

import re

import pytest

from harness import log, memory
from harness.guest import boot
from harness.kernel import LEVEL_PROFILES, Kernel
from harness.probe import boot_with_probe
from harness.qemu import Machine
from outcomes import CODE, assert_read, assert_stopped

FIRMWARE = ["bios", "uefi"]


def boot_cleanly(kernel, machine):
    """Boot, see that all is well and that the protection works, and return the limit."""
    with boot_with_probe(kernel, machine) as probe:
        guest = probe.guest
        assert re.fullmatch(r"6\.12\.\d+\+krx1-mini-amd64", guest.output("uname -r"))
        assert guest.output("nproc") == "2"
        assert ("efi" in guest.output("ls /sys/firmware").split()) == (machine.firmware == "uefi")
        if machine.firmware == "uefi":
            # This calls the firmware's runtime services.
            guest.run("modprobe efivarfs; mount -t efivarfs efi /mnt")
            assert "BootOrder-" in guest.output("ls /mnt")
        assert "Checked W+X mappings: passed" in guest.boot_log
        assert not log.warnings(guest.log)
        assert guest.violations() == 0

        assert_read(probe.read("load8", probe.targets["kernel-data"]), b"Linux ve")
        for target in CODE:
            assert_stopped(probe, "load8", probe.targets[target])
        return memory.limit(guest)


def limit_after_boot(kernel, machine):
    with boot(kernel, machine) as guest:
        return memory.limit(guest)


@pytest.mark.parametrize("firmware", FIRMWARE)
def test_kaslr_moves_the_limit(protected_kernel, firmware):
    machine = Machine(firmware=firmware)
    first = boot_cleanly(protected_kernel, machine)
    # Two boots pick the same place about once in some hundreds.
    assert any(limit_after_boot(protected_kernel, machine) != first for _ in range(3))


@pytest.mark.parametrize("firmware", ["bios", pytest.param("uefi", marks=pytest.mark.long)])
def test_nokaslr_keeps_the_limit_in_place(protected_kernel, firmware):
    machine = Machine(firmware=firmware, parameters="nokaslr")
    assert boot_cleanly(protected_kernel, machine) == limit_after_boot(protected_kernel, machine)


def test_page_table_isolation(protected_kernel):
    # The emulated CPU is not one that would get it by default.
    with boot(protected_kernel, Machine(parameters="pti=on")) as guest:
        assert "page tables isolation: enabled" in guest.boot_log
        assert not log.warnings(guest.log)
        limit = memory.limit(guest)
        visible = [m for m in memory.mappings(guest, "current_user") if m.start >= 1 << 63]
        entry_code = [mapping for mapping in visible if mapping.executable]
        assert entry_code
        assert all(mapping.start >= limit + memory.GUARD for mapping in entry_code)


@pytest.mark.long
@pytest.mark.parametrize("firmware", FIRMWARE)
@pytest.mark.parametrize("level", LEVEL_PROFILES)
def test_each_level_boots(level, firmware):
    boot_cleanly(Kernel.mini(LEVEL_PROFILES[level]), Machine(firmware=firmware))


@pytest.mark.long
@pytest.mark.parametrize("firmware", FIRMWARE)
def test_twenty_boots_running(protected_kernel, firmware):
    limits = {boot_cleanly(protected_kernel, Machine(firmware=firmware)) for _ in range(20)}
    assert len(limits) > 10
