# SPDX-License-Identifier: GPL-2.0-only
"""Drivers that do not build or are refused, and the gate in the initramfs."""

import re

import pytest

from debian_disk import TIMEOUT
from debian_drivers import states
from debian_host import assert_runs_krx
from debian_packages import APT, EXCEPTED, POLICY, REFUSED, SOUND, write

pytestmark = pytest.mark.long

SAMPLES = "sound", "refused", "excepted"


def reported(output):
    return set(re.findall(r"/(\w+)\.ko\S*: refused\n *why: *unchecked-read: sample_read", output))


def test_driver_that_does_not_build_leaves_an_initramfs(troubled, first):
    assert f"a DKMS driver did not build, and {first.release} goes on" in troubled.output
    initramfs = f"/boot/initrd.img-{first.release}"
    with troubled.scratch("unbuildable") as disk, disk.shell() as shell:
        assert shell.run("dpkg --audit") == ""
        assert "usr/sbin/krx-modtool" in shell.run(f"lsinitramfs {initramfs}")

        # The control runs the same hooks as Debian's own kernels do.
        arguments = f"--arg={first.release} --arg=/boot/vmlinuz-{first.release}"
        control = shell.attempt(
            f"rm {initramfs}; run-parts --exit-on-error {arguments} /etc/kernel/postinst.d"
        )
        assert control.returncode != 0
        assert "unbuildable" in control.stdout
        shell.run(f"test ! -e {initramfs}")


def test_refused_driver_makes_a_first_install_start_in_audit_mode(troubled, first):
    assert reported(troubled.output) == {"refused"}
    assert "this host starts in audit mode" in troubled.output
    with troubled.scratch("audit-mode") as disk, disk.boot() as guest:
        assert_runs_krx(guest, first.release, "audit")
        guest.run("modprobe refused")
        assert states(guest, "refused") == {"refused": "audited"}


@pytest.fixture(scope="session")
def with_samples(installed):
    """Three drivers came after kR^X. The initramfs loads them, and nothing else does."""

    def step(disk):
        with disk.shell() as shell:
            write(shell.root / "etc/krx/policy.toml", POLICY.replace('mode = "enforce"\n', ""))
            shell.run(f"printf '%s\\n' {' '.join(SAMPLES)} >>/etc/initramfs-tools/modules")
            packages = [sample.package(shell) for sample in (SOUND, REFUSED, EXCEPTED)]
            return shell.run(f"{APT} install {' '.join(packages)}")

    yield from installed.then("with-samples", step)


def test_refused_driver_is_reported_when_it_is_installed(with_samples):
    assert reported(with_samples.output) == {"refused"}
    assert "audit mode" not in with_samples.output


def test_only_our_initramfs_holds_anything_of_ours(suite, installed, first):
    def listing(release):
        shell.run(f"update-initramfs -u -k {release}")
        return shell.run(f"lsinitramfs /boot/initrd.img-{release}")

    with installed.scratch("stock-initramfs") as disk, disk.shell() as shell:
        assert "scripts/init-top/00_krx" in listing(first.release)
        assert "krx" not in listing(suite.stock_release)


def test_control_initramfs_without_the_hook_loads_no_driver(with_samples, first):
    with with_samples.scratch("no-hook") as disk:
        with disk.shell() as shell:
            shell.run("rm /usr/share/initramfs-tools/hooks/krx")
            shell.run(f"update-initramfs -u -k {first.release}")
        with disk.boot() as guest:
            assert states(guest, *SAMPLES) == {}
            assert "module sound refused: helper-failed" in guest.boot_log


class TestEnforcingHost:
    @pytest.fixture(scope="class")
    def guest(self, with_samples, first):
        with with_samples.scratch("enforcing") as disk:
            with disk.shell() as shell:
                EXCEPTED.package(shell, version=2)
            with disk.boot() as guest:
                assert_runs_krx(guest, first.release)
                yield guest

    def test_gate_holds_in_the_initramfs(self, guest):
        before_root, mounted, _ = guest.boot_log.partition("EXT4-fs (vda3): mounted")
        assert mounted
        assert "module refused refused: unchecked-read: sample_read" in before_root
        assert states(guest, *SAMPLES) == {"sound": "verified", "excepted": "excepted"}

    def test_dkms_exception_survives_a_rebuild(self, guest):
        state = "cat /sys/module/excepted/version /sys/module/excepted/krx"
        old_hash = guest.output(state).split()[-1]
        result = guest.run(f"rmmod excepted; {APT} install /srv/excepted-dkms.deb", TIMEOUT)
        assert reported(result.output) == {"refused"}
        guest.run('while [ "$(systemctl list-jobs --no-legend)" ]; do sleep 1; done')
        guest.run("modprobe excepted")
        version, verdict, new_hash = guest.output(state).split()
        assert (version, verdict) == ("2", "excepted")
        assert new_hash != old_hash
        assert guest.attempt("modprobe refused").status != 0

    @pytest.fixture
    def slow_helper(self, guest):
        """It makes /run/asked, and does its work only when /run/go exists."""
        guest.run(r"""
            rm -f /run/asked /run/go
            mv /usr/sbin/krx-modtool /usr/sbin/real-helper
            printf '%s\n' '#!/bin/sh' ': >/run/asked' 'until [ -e /run/go ]; do sleep 1; done' \
                'exec /usr/sbin/real-helper "$@"' >/usr/sbin/krx-modtool
            chmod +x /usr/sbin/krx-modtool
        """)
        yield
        guest.run("mv /usr/sbin/real-helper /usr/sbin/krx-modtool")

    @pytest.mark.usefixtures("slow_helper")
    @pytest.mark.parametrize("module", ["sound", "refused"])
    def test_load_that_waits_through_a_suspend_gets_its_verdict(self, guest, module):
        result = guest.attempt(f"""
            modprobe --remove {module}
            echo 1 >/sys/module/suspend/parameters/pm_test_delay
            echo freezer >/sys/power/pm_test
            modprobe {module} &
            until [ -e /run/asked ]; do sleep 1; done
            echo freeze >/sys/power/state
            : >/run/go
            wait $!
        """)
        assert "Freezing user space processes completed" in result.log, result
        assert "helper-failed" not in result.log, result
        if module == "sound":
            assert result.status == 0, result
            assert states(guest, module) == {module: "verified"}
        else:
            assert "Operation not permitted" in result.output, result
            assert "module refused refused: unchecked-read" in result.log, result
            assert states(guest, module) == {}
