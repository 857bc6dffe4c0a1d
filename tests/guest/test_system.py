# SPDX-License-Identifier: GPL-2.0-only
"""Ordinary work on an instrumented kernel."""

import re
from dataclasses import replace

from harness import log
from harness.guest import boot
from harness.host import run, tool
from harness.probe import boot_with_probe


def test_warning_prints_a_backtrace_and_resumes(protected_kernel):
    with boot_with_probe(protected_kernel) as probe:
        result = probe.read("warn", 0)
        assert result.status == 0, str(result)
        assert re.search(r"WARNING: .* read_warn\+0x", result.log), str(result)
        frames = re.findall(r"^<\d> (\w+)\+0x", result.log, re.MULTILINE)
        assert {"probe_ioctl", "do_syscall_64"} <= set(frames), str(result)
        assert log.warnings(result.log)
        assert probe.guest.violations() == 0


def test_cpu_goes_offline_and_comes_back(guest):
    for _ in range(3):
        for state, online in (0, "0"), (1, "0-1"):
            guest.run(f"echo {state} > /sys/devices/system/cpu/cpu1/online")
            assert guest.output("cat /sys/devices/system/cpu/online") == online
    assert guest.output("taskset 2 cut -d' ' -f39 /proc/self/stat") == "1"


def test_every_module_loads(guest, variant):
    names = {module.stem.replace("-", "_") for module in variant[0].modules}
    if variant[1].firmware == "bios":
        names.remove("efivarfs")  # It refuses to load without UEFI. test_boot.py mounts it.
    guest.run(f"modprobe -a {' '.join(names)}")
    assert names <= set(guest.output("cut -d' ' -f1 /proc/modules").split())


def test_file_written_to_ext4_on_virtio_reads_back_on_the_host(variant, tmp_path):
    kernel, machine = variant
    disk = tmp_path / "disk"
    run(tool("mkfs.ext4", "e2fsprogs"), "-q", disk, "16M")
    with boot(kernel, replace(machine, disk=disk)) as guest:
        guest.run("""modprobe -a virtio_pci virtio_blk ext4
            mount -t ext4 /dev/vda /mnt
            mkdir /mnt/a; seq 50000 > /mnt/a/file; mv /mnt/a /mnt/b
            umount /mnt""")
        assert not log.warnings(guest.log)
        assert guest.violations() == 0
    run(tool("e2fsck", "e2fsprogs"), "-fn", disk)
    content = run(tool("debugfs", "e2fsprogs"), "-R", "cat /b/file", disk)
    assert content.split() == [str(number) for number in range(1, 50_001)]


def test_loop_device_shows_its_file(guest):
    guest.run("modprobe loop; seq 5000 > /tmp/disk; losetup /dev/loop0 /tmp/disk")
    assert guest.output("head -n 3 /dev/loop0; losetup -d /dev/loop0").split() == ["1", "2", "3"]


def test_loopback_carries_icmp_and_tcp(guest):
    guest.run("ip link set lo up")
    assert "1 packets received" in guest.output("ping -c 1 127.0.0.1")
    guest.run("""
        httpd -p 127.0.0.1:8000 -h /bin
        wget -q -O /tmp/download http://127.0.0.1:8000/busybox
        killall httpd""")
    assert guest.attempt("cmp /tmp/download /bin/busybox").status == 0
