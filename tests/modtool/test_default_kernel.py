# SPDX-License-Identifier: GPL-2.0-only
"""Which kernel a host is told to boot."""

import shutil

import pytest

from fake_host import KRX, STOCK
from harness.host import run
from rollout_host import EFI_VARIABLES, SECURE_BOOT, RolloutHost

ON, OFF = b"\x06\0\0\0\x01", b"\x06\0\0\0\0"


@pytest.fixture
def host(tmp_path):
    host = RolloutHost(tmp_path)
    host.add_kernel(STOCK)
    host.add_kernel(KRX)
    return host


def default(host):
    done = host.call("default-kernel")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


def test_newest_krx_kernel_wins_over_a_newer_stock_one(host):
    for release in ["6.12.100+deb12-amd64", "6.12.10+krx2-amd64", "6.12.10+krx10-amd64"]:
        host.add_kernel(release)
    host.write({"/boot/vmlinuz-6.12.11+krx1-amd64.dpkg-new": ""})
    assert default(host) == ("6.12.10+krx10-amd64", "")


def test_without_a_krx_kernel_nothing_is_chosen(host):
    host.path(f"/boot/vmlinuz-{KRX}").unlink()
    assert default(host) == ("", "")


@pytest.mark.parametrize(
    ("file", "harmless", "harmful", "reason"),
    [
        ("/sys/hypervisor/guest_type", "HVM\n", "PV\n", "a Xen PV domain"),
        ("/sys/hypervisor/guest_type", "HVM\n", "PVH\n", "a Xen PVH domain"),
        ("/proc/cpuinfo", "flags\t: hypervisor\n", "flags\t: fpu tdx_guest\n", "confidential"),
        ("/proc/cpuinfo", "flags\t: sev\n", "flags\t: hypervisor lm sev sev_es\n", "confidential"),
        (SECURE_BOOT, OFF, ON, "Secure Boot is on"),
        (f"/boot/initrd.img-{KRX}", "content", "", "has no initramfs"),
    ],
)
def test_obstacle_leaves_stock_the_default(host, file, harmless, harmful, reason):
    host.write({file: harmless})
    assert default(host) == (KRX, "")
    host.write({file: harmful})
    release, message = default(host)
    assert release == STOCK
    assert reason in message


def test_unknown_secure_boot_state_is_an_obstacle(host):
    host.path(EFI_VARIABLES).mkdir(parents=True)
    release, message = default(host)
    assert release == STOCK
    assert "mount efivarfs" in message


@pytest.mark.parametrize(("kept", "missing"), [("ext4", "virtio_blk"), ("virtio_blk", "ext4")])
def test_kernel_without_the_roots_driver_yields_to_the_previous_one(host, kept, missing):
    host.add_kernel("6.12.9+krx2-amd64", (kept,))
    release, message = default(host)
    assert release == KRX
    assert f"lacks the driver {missing}," in message


def test_having_no_fallback_is_said(host):
    host.path(f"/boot/vmlinuz-{STOCK}").unlink()
    host.write({SECURE_BOOT: ON})
    release, message = default(host)
    assert release == ""
    assert "no stock kernel to fall back on" in message


def make_key(host, name, *options):
    key, certificate = (host.path(f"{name}.{kind}") for kind in ["key", "crt"])
    key.parent.mkdir(parents=True, exist_ok=True)
    subject = ["-subj", "/CN=site", "-newkey", "rsa:2048", "-nodes", "-keyout", key]
    run("openssl", "req", "-x509", *subject, *options, "-out", certificate)
    return certificate


def enrol(host, certificate):
    host.path("/enrolled").mkdir(exist_ok=True)
    output = host.path(f"/enrolled/{certificate.stem}.der")
    run("openssl", "x509", "-in", certificate, "-outform", "DER", "-out", output)


@pytest.mark.parametrize(
    ("usage", "expected"), [("codeSigning", KRX), ("codeSigning,1.3.6.1.4.1.2312.16.1.2", STOCK)]
)
def test_secure_boot_takes_an_enrolled_kernel_key(host, protected_kernel, usage, expected):
    image = shutil.copy(protected_kernel.image, host.path(f"/boot/vmlinuz-{KRX}"))
    host.write({SECURE_BOOT: ON})
    enrol(host, make_key(host, "/namesake"))
    site = make_key(host, "/etc/kernel/krx/secure-boot", "-addext", f"extendedKeyUsage={usage}")
    assert host.call("sign-kernel", image).returncode == 0
    assert default(host)[0] == STOCK
    enrol(host, site)
    assert default(host)[0] == expected

    signed = image.read_bytes()
    assert host.call("sign-kernel", image).returncode == 0
    assert image.read_bytes() == signed


def test_bad_key_leaves_the_image_whole(host, protected_kernel):
    image = shutil.copy(protected_kernel.image, host.path(f"/boot/vmlinuz-{KRX}"))
    before = sorted(image.parent.iterdir())
    make_key(host, "/etc/kernel/krx/secure-boot")
    host.write({"/etc/kernel/krx/secure-boot.key": "junk"})
    done = host.call("sign-kernel", image)
    assert done.returncode == 1
    assert "in PEM format" in done.stderr
    assert image.read_bytes() == protected_kernel.image.read_bytes()
    assert sorted(image.parent.iterdir()) == before
