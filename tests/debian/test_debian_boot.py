# SPDX-License-Identifier: GPL-2.0-only
"""Which kernel GRUB boots: beside a newer stock one, and under Secure Boot."""

import shutil
from pathlib import Path

import pytest

from debian_disk import TIMEOUT
from debian_drivers import debian_13_tools
from debian_host import assert_runs_krx, assert_runs_stock, booted_release
from debian_packages import APT, write
from debian_repack import NEWER_STOCK, newer_stock_kernel
from harness.host import locked, run, tool

pytestmark = pytest.mark.long

MICROSOFT_KEYS = Path("/usr/share/OVMF/OVMF_VARS_4M.ms.fd")
SHIM_GUID = "605dab50-e046-4300-abb6-3dd810dd8b23"


def test_newer_stock_kernel_does_not_take_over(suite, installed, first):
    with installed.scratch("newer-stock") as disk:
        with disk.shell() as shell:
            assert f"(GRUB) {suite.grub}" in shell.run("grub-mkconfig --version")
            shell.run(f"{APT} install {newer_stock_kernel(suite, shell)}")
        with disk.boot() as guest:
            assert_runs_krx(guest, first.release)

        with disk.shell() as shell:
            shell.run("chmod -x /etc/grub.d/11_krx; update-grub")
        with disk.boot() as control:
            assert booted_release(control) == NEWER_STOCK


@pytest.fixture
def site(tmp_path):
    """A directory with a site's key, and UEFI variables that have it as a machine owner's key."""
    key, certificate = tmp_path / "secure-boot.key", tmp_path / "secure-boot.crt"
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=site"]
    run(tool("openssl", "openssl"), "req", *options, "-keyout", key, "-out", certificate)
    tools = debian_13_tools()
    with locked(tools.root):
        shutil.copy(certificate, tools.root / "tmp/site.crt")
        shutil.copy(MICROSOFT_KEYS, tools.root / "tmp/vars.fd")
        tools.run(f"cd /tmp; virt-fw-vars -i vars.fd -o site.fd --add-mok {SHIM_GUID} site.crt")
        shutil.move(tools.root / "tmp/site.fd", tmp_path / "vars.fd")
    return tmp_path


def test_secure_boot_takes_krx_only_once_the_site_has_signed_it(suite, stock, first, site):
    with stock.scratch("secure-boot") as disk:
        with disk.shell() as shell:
            first.offer(shell)
        with disk.boot(site / "vars.fd") as guest:
            assert guest.output("mokutil --sb-state") == "SecureBoot enabled"
            output = guest.run(f"{APT} install linux-image-krx-mini", TIMEOUT).output
        assert f"{first.release} will not be the default, because Secure Boot is on" in output
        assert f"the stock kernel {suite.stock_release} stays the default" in output

        with disk.shell() as shell:
            # The control: GRUB tries to load our kernel before it goes on to its default.
            probe = f"if linux /boot/vmlinuz-{first.release}; then true; else echo REFUSED; fi\n"
            write(shell.root / "boot/grub/custom.cfg", probe)
            keys = shutil.ignore_patterns("vars.fd")
            shutil.copytree(site, shell.root / "etc/kernel/krx", ignore=keys, dirs_exist_ok=True)
        with disk.boot(site / "vars.fd") as guest:
            assert "REFUSED" in guest.console
            assert "signature" in guest.console.partition("REFUSED")[0]
            assert_runs_stock(guest, suite.stock_release)
            guest.run("rm /boot/grub/custom.cfg")
            output = guest.run(f"dpkg-reconfigure linux-image-{first.release}", TIMEOUT).output
        assert f"the default kernel is {first.release}" in output

        with disk.boot(site / "vars.fd") as guest:
            assert_runs_krx(guest, first.release)
            assert guest.output("mokutil --sb-state") == "SecureBoot enabled"
