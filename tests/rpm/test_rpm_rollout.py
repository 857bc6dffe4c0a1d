# SPDX-License-Identifier: GPL-2.0-only
"""Installing and removing the packages leaves a machine that boots."""

from pathlib import Path

import pytest

from rpm_files import KERNEL, NAMES
from rpm_root import STOCK, add_dkms_driver, default_kernel, dnf, install, install_stock_kernel

pytestmark = pytest.mark.long

NEWER_STOCK = "7.0.2-1.x86_64"
UNITS = "krx-policy.service krx-refresh.path krx-audit.timer"


@pytest.fixture(scope="module")
def without_kernel(installed, tmp_path_factory):
    """As before the first install, but with the plugin already built for this compiler."""
    root = installed.branch(tmp_path_factory.mktemp("without-kernel"))
    root.run(f"rpm --erase {KERNEL}; rm /var/lib/krx/installed; dkms remove sound/1 --all")
    root.run(f"rm -r /usr/src/sound-1; kernel-install add {STOCK} /lib/modules/{STOCK}/vmlinuz")
    return root


@pytest.fixture
def new_host(without_kernel, tmp_path):
    return without_kernel.branch(tmp_path)


def mode(root):
    return root.run("krx-modtool policy check | sed -n 's/^Mode: *//p'")


def initramfs_policy(root, release):
    return root.run(f"lsinitrd --file etc/krx/policy.toml /boot/initramfs-{release}.img")


def install_kmod(root, release, module):
    """A package with the dependencies that kmodtool gives one."""
    return install(
        root,
        "kmod-sample",
        tags=[f"Requires: kernel-uname-r = {release}"],
        files={f"/lib/modules/{release}/extra/sample/krx_sample_00.ko": module},
        scripts=f"%post\ndepmod {release}",
    )


def test_install(root, release):
    log = root.run("cat /root/dnf.log")
    assert f"the default kernel is {release}" in log
    assert "scriptlet failed" not in log
    assert "refuses" not in log
    assert default_kernel(root) == release
    assert root.has(f"/boot/vmlinuz-{STOCK}")
    assert root.run(f"systemctl is-enabled {UNITS}").split() == ["enabled"] * 3
    assert mode(root) == "enforce"
    assert root.run("rpm --verify --all 'k*'") == ""


def test_dkms_driver_is_built_with_its_checks(root, release):
    assert root.run(f"dkms status -k {release} sound").endswith(": installed")
    root.run(f"krx-modtool check $(modinfo -k {release} -n sound)")


def mask_plugins(root, *names):
    root.run("mkdir -p /etc/kernel/install.d")
    for name in names:
        root.run(f"ln -s /dev/null /etc/kernel/install.d/{name}.install")


def test_newer_stock_kernel_does_not_become_the_default(root, release):
    output = install_stock_kernel(root, NEWER_STOCK)
    assert "40-dkms.install failed" in output
    assert default_kernel(root) == release, output


def test_nor_does_one_whose_installation_runs_to_its_end(root, release):
    mask_plugins(root, "40-dkms")
    assert f"the default kernel is {release}" in install_stock_kernel(root, NEWER_STOCK)
    assert default_kernel(root) == release


def test_control_newer_stock_kernel_is_the_default_without_our_plugin(root):
    mask_plugins(root, "21-krx", "99-krx")
    install_stock_kernel(root, NEWER_STOCK)
    assert default_kernel(root) == NEWER_STOCK


def test_admin_can_keep_the_default(root):
    root.write("/etc/sysconfig/kernel", "UPDATEDEFAULT=no\n")
    root.run(f"""
        entry=$(basename /boot/loader/entries/*-{STOCK}.conf .conf)
        grub2-editenv /boot/grub2/grubenv set saved_entry=$entry
    """)
    assert "UPDATEDEFAULT=no" in root.run("/usr/libexec/krx/set-boot-entry")
    assert default_kernel(root) == STOCK


def test_stock_stays_the_default_where_ours_cannot_boot(new_host):
    new_host.write("/sys/hypervisor/guest_type", "PV\n")
    install_stock_kernel(new_host, NEWER_STOCK)
    assert "Xen PV" in dnf(new_host, f"install {KERNEL}")
    assert default_kernel(new_host) == NEWER_STOCK
    new_host.run(f"rpm --erase kernel-core-{NEWER_STOCK}")
    assert default_kernel(new_host) == STOCK


def test_stock_stays_the_default_if_dracut_fails(new_host):
    new_host.write("/etc/dracut.conf.d/fail.conf", "exit 1\n")
    log = new_host.attempt(f"dnf --assumeyes --releasever=1 install {KERNEL}").stdout
    assert "is not fully installed" in log
    assert "it has no initramfs" in log
    assert default_kernel(new_host) == STOCK


def test_driver_that_fails_to_build_does_not_cost_the_initramfs(new_host, release):
    image = f"/boot/initramfs-{release}.img"
    add_dkms_driver(new_host, "unbuildable", "$(error made for another kernel)")
    assert "now runs without DKMS" in dnf(new_host, f"install {KERNEL}")
    assert new_host.has(image)
    assert default_kernel(new_host) == release

    plain = f"rm {image}; kernel-install add {release} /usr/lib/modules/{release}/vmlinuz"
    assert new_host.attempt(plain).returncode != 0
    assert not new_host.has(image)


def test_first_install_with_a_refused_driver_audits(new_host, release):
    add_dkms_driver(new_host, "unchecked", "ccflags-remove-y := $(GCC_PLUGINS_CFLAGS)")
    log = dnf(new_host, f"install {KERNEL}")
    assert "unchecked.ko.xz: refused" in log
    assert "starts in audit mode" in log
    assert mode(new_host) == "audit"
    assert 'mode = "audit"' in initramfs_policy(new_host, release)


def test_first_install_waits_for_akmods(new_host, release, modules):
    new_host.write("/usr/src/akmods/sample-kmod.latest", "")
    dnf(new_host, f"install {KERNEL}")
    assert mode(new_host) == "enforce"
    assert "starts in audit mode" in install_kmod(new_host, release, modules["broken"])
    assert 'mode = "audit"' in initramfs_policy(new_host, release)


@pytest.mark.parametrize("kind", ["broken", "sound"])
def test_later_kmod_is_reported_and_changes_no_mode(root, release, modules, kind):
    log = install_kmod(root, release, modules[kind])
    assert ("krx_sample_00.ko: refused" in log) == (kind == "broken")
    assert mode(root) == "enforce"


def test_later_dkms_package_is_reported(root, release, tmp_path):
    add_dkms_driver(root, "unchecked", "ccflags-remove-y := $(GCC_PLUGINS_CFLAGS)")
    path = "/usr/src/unchecked-1/dkms.conf"
    settings = tmp_path / "dkms.conf"
    settings.write_text(root.run(f"cat {path}"))
    build = f"%post\ndkms install -k {release} unchecked/1"
    log = install(root, "unchecked-dkms", files={path: settings}, scripts=build)
    assert "unchecked.ko.xz: refused" in log


def test_site_key_signs_the_copy_in_boot(new_host, release):
    site = "/etc/kernel/krx/secure-boot"
    new_host.run(f"""
        mkdir -p {Path(site).parent}
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -keyout {site}.key -out {site}.crt
    """)
    dnf(new_host, f"install {KERNEL}")
    verify = f"sbverify --cert {site}.crt"
    new_host.run(f"{verify} /boot/vmlinuz-{release}")
    assert new_host.attempt(f"{verify} /usr/lib/modules/{release}/vmlinuz").returncode != 0


def test_removal_leaves_stock_and_nothing_of_ours(root):
    log = dnf(root, f"remove {' '.join(NAMES)}")
    assert "scriptlet failed" not in log
    assert default_kernel(root) == ""
    assert root.run("cat /boot/loader/entries/* | sed -n 's/^version //p'") == STOCK
    left = root.run("find /boot /etc /usr /var/lib -name '*krx*' ! -path '/var/lib/dnf/*'")
    assert left == "/etc/yum.repos.d/krx.repo"
