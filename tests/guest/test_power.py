# SPDX-License-Identifier: GPL-2.0-only
"""Suspend, hibernation, kexec and kdump work, and leave the protection as it was."""

import struct
from dataclasses import replace

import pytest

from harness import initramfs, log, memory
from harness.guest import GuestDied, boot
from harness.probe import Probe, boot_with_probe
from harness.qemu import Machine
from harness.snapshot import Snapshot
from outcomes import CODE, assert_read, assert_stopped, eventually

SMALL = Machine(memory_mib=256)
DISK_DRIVERS = "modprobe -a virtio_pci virtio_blk"
# Moves free pages to the lists of each CPU while free memory is being wiped.
KEEP_ALLOCATING = "echo 1 > /sys/module/krx_probe/parameters/keeps_allocating"


def assert_protected(probe):
    assert_read(probe.read("load8", probe.targets["kernel-data"]), b"Linux ve")
    for target in CODE:
        assert_stopped(probe, "load8", probe.targets[target])


def assert_back_at_work(probe):
    assert probe.guest.output("nproc") == "2"
    assert probe.guest.violations() == 0
    assert not log.warnings(probe.guest.log)
    assert_protected(probe)


def test_suspend_to_ram(protected_kernel, tmp_path):
    with boot_with_probe(protected_kernel, SMALL) as probe:
        guest = probe.guest

        def wake():
            assert eventually(lambda: "suspended" in guest.ask_qemu("info status"))
            guest.ask_qemu("system_wakeup")

        result = guest.attempt("echo mem > /sys/power/state", meanwhile=wake)
        assert "Waking up from system sleep state S3" in result.log, str(result)
        assert not Snapshot(guest, memory.limit(guest), tmp_path).second_mappings()
        assert_back_at_work(probe)


def assert_no_copy_is_left(probe, directory):
    snapshot = Snapshot(probe.guest, memory.limit(probe.guest), directory)
    assert not snapshot.second_mappings()
    assert not snapshot.copies().secret


@pytest.fixture
def with_swap(tmp_path):
    disk = tmp_path / "swap"
    with disk.open("wb") as file:
        file.truncate(256 << 20)
    return replace(SMALL, disk=disk)


def test_hibernation(protected_kernel, with_swap, tmp_path):
    with boot_with_probe(protected_kernel, with_swap) as probe:
        probe.guest.run(f"{DISK_DRIVERS}; mkswap /dev/vda; swapon /dev/vda; echo kept > /tmp/mark")
        probe.guest.run(KEEP_ALLOCATING)
        with pytest.raises(GuestDied, match="Image saving done"):
            probe.guest.run("echo /dev/vda > /sys/power/resume; echo disk > /sys/power/state")

    # Another boot, with its code elsewhere. The answer comes from the first one's shell.
    with boot_with_probe(protected_kernel, with_swap) as second:
        probe.guest = second.guest
        result = probe.guest.run(f"{DISK_DRIVERS}; echo /dev/vda > /sys/power/resume")
        assert "hibernation exit" in result.log, str(result)
        assert probe.guest.output("cat /tmp/mark") == "kept"
        assert_no_copy_is_left(probe, tmp_path)
        assert_back_at_work(probe)


def test_hibernation_that_fails_leaves_no_copy_of_the_code(protected_kernel, tmp_path):
    with boot_with_probe(protected_kernel, SMALL) as probe:
        probe.guest.run(KEEP_ALLOCATING)
        # The image is made before the kernel finds that it has nowhere to put it.
        result = probe.guest.attempt("echo disk > /sys/power/state")
        assert result.status != 0
        assert "Image created" in result.log, str(result)
        assert_no_copy_is_left(probe, tmp_path)
        assert_protected(probe)


def test_the_page_that_no_image_holds_is_wiped(protected_kernel):
    with boot(protected_kernel, SMALL) as guest:
        address = guest.symbols("__nosave_begin")["__nosave_begin"] + 64
        guest.run(f"printf stale | dd of=/dev/mem bs=1 seek={guest.physical(address)} conv=notrunc")
        assert guest.peek(address, 5) == b"stale"
        assert "Image created" in guest.attempt("echo disk > /sys/power/state").log
        assert guest.peek(address, 5) == bytes(5)


@pytest.fixture(scope="module")
def next_kernel(protected_kernel, programs, tmp_path_factory):
    """The files with which a guest can start the same kernel again."""
    directory = tmp_path_factory.mktemp("next")
    archive = initramfs.build(protected_kernel, Probe.files(protected_kernel), directory)
    return [protected_kernel.image, archive, *programs]


def load(when, parameters=""):
    return f'kexec_file {when} /bin/bzImage /bin/initramfs.cpio "$(cat /proc/cmdline) {parameters}"'


def test_kexec(protected_kernel, next_kernel):
    with boot(protected_kernel, files=next_kernel) as guest:
        guest.restart(load("now", "second"))
        assert guest.output("cat /proc/cmdline").endswith("second")
        assert_back_at_work(Probe(guest))


def in_vmcore(guest, address, size):
    def read(offset, count):
        options = f"iflag=skip_bytes,count_bytes skip={offset} count={count}"
        return bytes.fromhex(guest.output(f"dd if=/proc/vmcore {options} 2>/dev/null | xxd -p"))

    (segments,) = struct.unpack("<H", read(56, 2))
    for *_, offset, start, _, length, _, _ in struct.iter_unpack(
        "<IIQQQQQQ", read(64, segments * 56)
    ):
        if start <= address < start + length:
            return read(offset + address - start, size)
    return None


def test_kdump_after_a_violation(protected_kernel, next_kernel):
    machine = Machine(parameters="crashkernel=160M krx.violation=panic")
    with boot_with_probe(protected_kernel, machine, next_kernel) as probe:
        guest = probe.guest
        places = [probe.targets["kernel-data"], probe.targets["kernel-code"]]
        before = [guest.peek(address, 32) for address in places]
        guest.run(load("on-crash", "nr_cpus=1 reset_devices irqpoll"))
        guest.restart(f"probe load8 {probe.targets['kernel-code']:#x}")
        assert "Kernel panic - not syncing: kR^X violation" in guest.console
        assert [in_vmcore(guest, address, 32) for address in places] == before
        assert guest.violations() == 0
