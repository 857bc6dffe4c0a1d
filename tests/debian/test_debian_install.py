# SPDX-License-Identifier: GPL-2.0-only
"""A first install, and real DKMS drivers on it."""

import pytest

from debian_disk import TIMEOUT
from debian_drivers import ACPI_CALL, DRIVERS
from debian_host import assert_no_failed_unit, assert_runs_krx
from debian_packages import APT, upload

pytestmark = pytest.mark.long


def test_machine_reboots_into_krx_and_enforces(installed, first):
    assert f"the default kernel is {first.release}" in installed.output
    assert "audit mode" not in installed.output
    with installed.scratch("install") as disk, disk.boot() as guest:
        assert_runs_krx(guest, first.release)
        units = "krx-policy.service krx-refresh.path krx-audit.timer boot-efi.mount"
        assert guest.output(f"systemctl is-active {units}").split() == ["active"] * 4
        guest.run("systemctl start krx-audit.service", TIMEOUT)
        guest.run("krx-modtool status", TIMEOUT)
        assert guest.output("cat /sys/kernel/krx/refusals") == "0"
        assert_no_failed_unit(guest)


class TestDrivers:
    @pytest.fixture(scope="class")
    def guest(self, with_drivers, first):
        """One driver is built in here, on the kR^X kernel. The others were built in a chroot."""
        with with_drivers.scratch("drivers") as disk:
            with disk.shell() as shell:
                shell.run(f"{APT} purge acpi-call-dkms")
                assert not list(shell.root.glob("usr/lib/modules/*/updates/dkms/acpi_call.*"))
                package = upload(shell, ACPI_CALL.package)
            with disk.boot() as guest:
                assert_runs_krx(guest, first.release)
                guest.run(f"{APT} install {package}", TIMEOUT)
                yield guest

    @pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.name)
    def test_driver_is_verified_and_works(self, guest, driver):
        driver.check(guest)

    def test_nothing_is_reported(self, guest, with_drivers):
        assert "refuses" not in with_drivers.output
        guest.run("krx-modtool status", TIMEOUT)
