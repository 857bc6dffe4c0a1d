# SPDX-License-Identifier: GPL-2.0-only
"""A second revision of our packages, and another build of the compiler."""

import re

import pytest

from debian_disk import ROOT_UUID
from debian_drivers import DRIVERS, rebuild, states
from debian_host import assert_runs_krx
from debian_packages import APT, POLICY
from debian_repack import other_compiler_build

pytestmark = pytest.mark.long


def assert_works_as_before(disk, release, drivers):
    with disk.boot() as guest:
        assert_runs_krx(guest, release)
        assert guest.run("cat /etc/krx/policy.toml").output == POLICY
        assert states(guest, "excepted") == {"excepted": "excepted"}
        for driver in drivers:
            driver.check(guest)


def test_new_kernel_gets_the_drivers_and_keeps_the_policy(upgraded, second):
    with upgraded.scratch("new-kernel") as disk:
        assert_works_as_before(disk, second.release, DRIVERS)


def test_previous_kernel_builds_and_loads_drivers_with_newer_tools(upgraded, first):
    for package in "krx-gcc-plugin", "krx-modtool":
        (versions,) = re.findall(rf"Unpacking {package} \((\S+)\) over \((\S+)\)", upgraded.output)
        assert len(set(versions)) == 2
    with upgraded.scratch("previous-kernel") as disk:
        with disk.shell() as shell:
            rebuild(shell, first.release, [driver.name for driver in DRIVERS])
            entry = f"gnulinux-advanced-{ROOT_UUID}>gnulinux-{first.release}-advanced-{ROOT_UUID}"
            shell.run(f"grub-reboot '{entry}'")
        assert_works_as_before(disk, first.release, DRIVERS)


def test_drivers_build_after_the_compiler_changed(suite, upgraded, second):
    def load(plugin):
        return shell.attempt(f"gcc-{suite.gcc} -fplugin={plugin} -fno-pie -S -xc /dev/null -o -")

    shipped = "/usr/lib/krx/gcc-plugin/krx.so"
    quick = [driver for driver in DRIVERS if driver.module_count == 1]
    with upgraded.scratch("compiler") as disk:
        with disk.shell() as shell:
            assert load(shipped).returncode == 0
            output = shell.run(f"dpkg --install {other_compiler_build(suite, shell)}")
            assert "Rebuilding the kR^X plugin" in output

            control = load(shipped)
            assert control.returncode != 0
            assert "initialize plugin" in control.stdout
            used = load(f"/lib/modules/{second.release}/build/scripts/gcc-plugins/krx.so")
            assert used.returncode == 0, used.stdout

            rebuild(shell, second.release, [*(driver.name for driver in quick), "excepted"])
        assert_works_as_before(disk, second.release, quick)


def test_autoremove_keeps_the_stock_kernel(suite, upgraded):
    image = f"linux-image-{suite.stock_release}"
    with upgraded.scratch("autoremove") as disk, disk.shell() as shell:
        # Its metapackage would hold it anyway, and so would apt's own rule.
        autoremove = f"{APT} -o APT::Protect-Kernels=false autoremove"
        shell.run(f"apt-mark auto {image}; {APT} remove linux-image-cloud-amd64")
        assert f"Remv {image} " not in shell.run(f"{autoremove} --simulate")
        shell.run(f"{APT} autoremove")
        shell.run(f"test -s /boot/vmlinuz-{suite.stock_release}")
        assert f"initrd.img-{suite.stock_release}" in shell.run("cat /boot/grub/grub.cfg")

        shell.run("rm /etc/apt/apt.conf.d/01krx-fallback")
        assert f"Remv {image} " in shell.run(f"{autoremove} --simulate")
