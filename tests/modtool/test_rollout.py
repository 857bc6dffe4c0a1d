# SPDX-License-Identifier: GPL-2.0-only
"""What packages do around a kernel's installation."""

import re

import pytest

from fake_host import KRX, STOCK, exception
from rollout_host import SECURE_BOOT, RolloutHost
from shipping import broken, cpio, sound


@pytest.fixture
def host(tmp_path):
    host = RolloutHost(tmp_path)
    host.add_kernel(STOCK)
    host.add_kernel(KRX)
    return host


@pytest.fixture
def mode(host, modtool):
    return lambda: modtool("policy", "check", "--root", host.root).stdout.split()[1]


def test_first_install_with_a_refused_driver_starts_in_audit_mode(host, mode):
    host.install_dkms("vendor/1", "vendor", broken("vendor"))
    done = host.call("check-drivers")
    assert (done.returncode, mode()) == (10, "audit")
    assert "vendor.ko.xz: refused" in done.stderr
    assert "starts in audit mode" in done.stderr


def test_later_refusal_is_reported_and_weakens_nothing(host, mode):
    host.install_dkms("good/1", "good", sound("good"))
    first = host.call("check-drivers")
    assert (first.returncode, first.stderr, mode()) == (0, "", "enforce")

    host.install_dkms("vendor/1", "vendor", broken("vendor"))
    later = host.call("check-drivers")
    assert (later.returncode, mode()) == (0, "enforce")
    assert "vendor.ko.xz: refused" in later.stderr


def test_replaced_build_in_the_initramfs_is_not_reported(host, modtool):
    host.install_dkms("vendor/2", "vendor", sound("vendor"))
    old = {f"usr/lib/modules/{KRX}/updates/dkms/vendor.ko": broken("vendor")}
    host.write({f"/boot/initrd.img-{KRX}": cpio(old)})
    audit = modtool("audit", "--root", host.root, "--kernel", KRX, status=1)
    assert "vendor.ko): refused" in audit.stdout
    done = host.call("check-drivers")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ('mode = "enforce"', "enforce"),
        ('mode = "off"', "off"),
        (exception("vendor"), "enforce"),
        (exception("another"), "audit"),
    ],
    ids=["enforce", "off", "excepted", "no mode"],
)
def test_first_install_respects_the_admins_policy(host, mode, policy, expected):
    host.install_dkms("vendor/1", "vendor", broken("vendor"))
    host.set_policy(policy)
    written = host.path("/etc/krx/policy.toml").read_text()
    host.call("check-drivers")
    assert mode() == expected
    assert host.path("/etc/krx/policy.toml").read_text() == written


def test_installing_the_tool_alone_is_not_the_first_install(host, mode):
    image = host.path(f"/boot/vmlinuz-{KRX}")
    image.unlink()
    assert host.call("settle-kernels").returncode == 0
    assert not host.path("/etc/apt/apt.conf.d/01krx-fallback").exists()

    image.touch()
    host.install_dkms("vendor/1", "vendor", broken("vendor"))
    done = host.call("settle-kernels")
    assert (done.returncode, mode()) == (0, "audit")
    assert done.stdout == f"update-initramfs -u -k {KRX}\n"
    assert host.call("settle-kernels").stdout == ""


def test_newest_stock_kernel_is_kept_from_autoremove(host):
    host.add_kernel("6.1.0-9-amd64")
    host.call("settle-kernels")
    (pattern,) = re.findall('"(.*)"', host.path("/etc/apt/apt.conf.d/01krx-fallback").read_text())
    releases = [STOCK, KRX, "6.1.0-9-amd64"]
    assert [name for name in releases if re.search(pattern, f"linux-image-{name}")] == [STOCK]


def run_hooks(host, failing=None):
    for hook in ["etc/dkms", "usr/share/initramfs", "etc/zz-grub", "usr/share/zz-grub"]:
        place, _, name = hook.rpartition("/")
        body = f'echo {hook} "$1" "$DEB_MAINT_PARAMS"; exit {int(name == failing)}'
        host.add_script(f"/{place}/kernel/postinst.d/{name}", body)
    return host.call("run-kernel-hooks", "postinst", KRX, "configure")


def test_failed_driver_stops_no_other_hook(host):
    done = run_hooks(host, failing="dkms")
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        f"etc/dkms {KRX} configure",
        f"usr/share/initramfs {KRX} configure",
        f"link install {KRX} /boot/vmlinuz-{KRX}",
        f"etc/zz-grub {KRX} configure",
    ]
    assert "a DKMS driver did not build" in done.stderr


def test_failed_initramfs_keeps_the_kernel_from_the_boot_loader(host):
    done = run_hooks(host, failing="initramfs")
    assert done.returncode == 1
    assert [line.split()[0] for line in done.stdout.splitlines()][-1] == "usr/share/initramfs"


def test_kernel_that_cannot_boot_gets_no_link(host):
    host.write({SECURE_BOOT: b"\x06\0\0\0\x01"})
    done = run_hooks(host)
    assert "link" not in done.stdout
    assert f"do not boot {KRX} yet: Secure Boot is on" in done.stderr
