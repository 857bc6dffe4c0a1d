# SPDX-License-Identifier: GPL-2.0-only
"""The installed kernel boots with a dracut initramfs, and the gate holds there and after."""

import hashlib
import re
from contextlib import contextmanager

import pytest

from harness.agent import agent_script
from harness.guest import launch
from harness.qemu import Machine
from rpm_root import STOCK

pytestmark = pytest.mark.long

# Sound, broken and excepted. The early ones are only in the initramfs, the late only on the disk.
EARLY = [f"krx_sample_1{n}" for n in range(3)]
LATE = [f"krx_sample_2{n}" for n in range(3)]
TIMEOUT = 3600.0
OMITTED = {"systemd": "", "shell": "systemd", "control": "systemd krx"}
COMMANDS_UNIT = "[Service]\nExecStart=/bin/sh /commands.sh\n[Install]\nWantedBy=multi-user.target\n"


def add_modules(root, release, modules, names):
    """Install a sound module and two broken ones, and lock a policy that excepts the last."""
    for name, kind in zip(names, ["sound", "broken", "broken"], strict=True):
        content = modules[kind].read_bytes().replace(b"krx_sample_00", name.encode())
        (root.shared["/scratch"] / "module").write_bytes(content)
        root.run(f"install -D -m 644 /scratch/module /usr/lib/modules/{release}/extra/{name}.ko")
    root.run(f"depmod {release}")
    root.write("/etc/krx/policy.toml", "version = 1\nlock = true\n")
    digest = hashlib.sha256(content).hexdigest()
    exception = f'version = 1\n[[exception]]\nsha256 = "{digest}"\nreason = "A test."\n'
    root.write("/etc/krx/policy.d/test.toml", exception)


@pytest.fixture(scope="module")
def disk(installed, release, modules, tmp_path_factory):
    root = installed.branch(tmp_path_factory.mktemp("disk"))
    add_modules(root, release, modules, LATE)
    root.write("/commands.sh", agent_script())
    root.write("/etc/systemd/system/commands.service", COMMANDS_UNIT)
    root.run(f"""
        systemctl enable commands.service
        systemctl mask ldconfig.service getty.target
        cp /boot/vmlinuz-{release} /scratch/vmlinuz
        mount --bind / /mnt
        mke2fs -q -t ext4 -O ^has_journal -d /mnt /scratch/disk 3G
    """)
    yield root.shared["/scratch"] / "disk"
    (root.shared["/scratch"] / "disk").unlink()


@pytest.fixture(scope="module")
def start(installed, release, modules, disk, tmp_path_factory):
    @contextmanager
    def start_guest(variant):
        directory = tmp_path_factory.mktemp(variant)
        root = installed.branch(directory)
        add_modules(root, release, modules, EARLY)
        settings = f'add_drivers+=" {" ".join(EARLY)} "\n'
        settings += f'omit_dracutmodules+=" {OMITTED[variant]} "\n'
        root.write("/etc/dracut.conf.d/variant.conf", settings)
        root.run(f"dracut --force /scratch/initramfs {release}")
        has_systemd = root.run("lsinitrd --mod /scratch/initramfs").split().count("systemd")
        assert has_systemd == (variant == "systemd")

        early = ",".join(EARLY)
        parameters = f"root=/dev/vda rw rd.driver.pre={early} rd.modules_load={early}"
        parameters += " rd.shell=0 rd.emergency=poweroff systemd.default_timeout_start_sec=3600"
        parameters += " quiet norandmaps mitigations=off"
        machine = Machine(cpus=1, parameters=parameters, disk=disk, memory_mib=1024)
        command = machine.command(disk.with_name("vmlinuz"), disk.with_name("initramfs"))
        with launch([*command, "-snapshot"], directory, TIMEOUT) as guest:
            guest.attempt("systemctl is-system-running --wait", TIMEOUT)
            yield guest

    return start_guest


@pytest.fixture(scope="module", params=["systemd", "shell"])
def guest(request, start):
    with start(request.param) as guest:
        yield guest


def state(guest, name):
    return guest.attempt(f"cat /sys/module/{name}/krx 2>/dev/null").output.partition(" ")[0]


def refusals(guest, name):
    return set(re.findall(rf"module {name} refused: ([a-z-]+)", guest.log))


def test_boots_enforcing_with_no_failed_unit(guest, release):
    assert guest.output("uname -r") == release
    assert guest.output("cat /sys/kernel/krx/modules") == "enforce"
    assert guest.output("systemctl --failed --no-legend") == ""
    assert state(guest, "virtio_blk") == "signed"


def test_gate_and_policy_hold_in_the_initramfs(guest):
    assert [state(guest, name) for name in EARLY] == ["verified", "", "excepted"]
    assert [refusals(guest, name) for name in EARLY] == [set(), {"unchecked-read"}, set()]


def test_roots_policy_replaces_the_initramfs_copy_and_locks(guest):
    for name in LATE:
        guest.attempt(f"modprobe {name}")
    assert [state(guest, name) for name in LATE] == ["verified", "", "excepted"]
    assert refusals(guest, LATE[1]) == {"unchecked-read"}
    assert "lock" in guest.output("cat /sys/kernel/krx/policy").splitlines()


def test_dkms_driver_loads(guest):
    guest.run("modprobe sound")
    assert state(guest, "sound") == "verified"


def test_control_without_our_dracut_module_no_unsigned_module_loads(start):
    with start("control") as guest:
        assert [refusals(guest, name) for name in EARLY] == [{"helper-failed"}] * 3


def test_stock_initramfs_holds_nothing_of_ours(root, release):
    listing = "dracut --force --no-kernel /tmp/image {}; lsinitrd /tmp/image | grep -c krx-modtool"
    assert root.run(listing.format(release)).splitlines()[-1] != "0"
    assert root.attempt(listing.format(STOCK)).stdout.splitlines()[-1] == "0"
