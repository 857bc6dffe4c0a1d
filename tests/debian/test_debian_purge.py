# SPDX-License-Identifier: GPL-2.0-only
"""The way back."""

import re

import pytest

from debian_disk import ROOT_UUID, TIMEOUT
from debian_host import assert_runs_stock, booted_release
from debian_packages import APT

pytestmark = pytest.mark.long

PURGE = f"{APT} purge '?name(krx)'"
# Logs, and the state of programs that stay. The tests keep packages in /srv.
OTHERS = re.compile(r"/(srv|var/(cache|log|lib/(apt|dkms|dpkg)))/")
HISTORY = re.compile(r"/(srv|var/log)/")


def files(shell):
    """Without the two nodes that the shell adds, which are named after the host's loop device."""
    nodes = shell.run(f"realpath /dev/boot-disk /dev/disk/by-uuid/{ROOT_UUID}").splitlines()
    return set(shell.run("find / -xdev").splitlines()) - set(nodes)


def traces(shell, stock_files):
    """What is named after kR^X, what speaks of it, and what is new and in no package."""
    present = files(shell)
    named = {path for path in present if "krx" in path.lower() and not HISTORY.match(path)}
    places = "/etc /boot/grub/grub.cfg /var/lib/systemd"
    speaking = shell.run(f"grep -rlsF -e krx -e KRX -e 'kR^X' {places} || :").split()
    packaged = shell.run("cat /var/lib/dpkg/info/*.list").splitlines()
    new = {path for path in present - stock_files - set(packaged) if not OTHERS.match(path)}
    return named | set(speaking) | new


@pytest.fixture(scope="session")
def stock_files(stock):
    """Those of a machine that has booted and never had kR^X."""
    with stock.scratch("never-installed") as disk:
        with disk.boot():
            pass
        with disk.shell() as shell:
            return files(shell) | {"/etc/apt/sources.list"}


def test_files_are_the_same_on_any_loop_device(stock):
    with (
        stock.scratch("one-loop") as one,
        stock.scratch("other-loop") as other,
        one.shell() as here,
        other.shell() as there,
    ):
        assert here.run("ls /dev") != there.run("ls /dev")
        assert files(here) == files(there)
        there.run("mknod /dev/loop99 b 7 99")
        assert files(there) - files(here) == {"/dev/loop99"}


def test_purge_leaves_a_stock_machine(suite, troubled, first, stock_files):
    with troubled.scratch("purge") as disk:
        with disk.boot() as guest:
            assert booted_release(guest) == first.release
            guest.run("systemctl start krx-audit.service", TIMEOUT)
        with disk.shell() as shell:
            assert {"/etc/krx/policy.toml", "/boot/grub/grub.cfg"} <= traces(shell, stock_files)
            shell.run(PURGE)
            assert traces(shell, stock_files) == set()
        with disk.boot() as guest:
            assert_runs_stock(guest, suite.stock_release)


def test_purge_takes_both_revisions_and_their_drivers(upgraded, stock_files):
    with upgraded.scratch("purge-upgraded") as disk, disk.shell() as shell:
        shell.run(PURGE)
        assert traces(shell, stock_files) == set()
