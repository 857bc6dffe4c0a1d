# SPDX-License-Identifier: GPL-2.0-only
"""What an admin would look at on a booted machine."""

import re

from debian_disk import TIMEOUT
from harness.guest import Guest


def booted_release(guest: Guest) -> str:
    """The kernel that GRUB chose."""
    (release,) = re.findall(r"BOOT_IMAGE=\S*/vmlinuz-(\S+)", guest.output("cat /proc/cmdline"))
    return str(release)


def assert_no_failed_unit(guest: Guest) -> None:
    state = guest.attempt("systemctl is-system-running", TIMEOUT).output.strip()
    assert state == "running", guest.attempt("systemctl status --failed --full --no-pager")


def assert_runs_stock(guest: Guest, release: str) -> None:
    assert booted_release(guest) == release
    assert guest.attempt("test -e /sys/kernel/krx").status == 1
    assert_no_failed_unit(guest)


def assert_runs_krx(guest: Guest, release: str, mode: str = "enforce") -> None:
    assert guest.output("uname -r") == release
    assert guest.output("cat /sys/kernel/krx/modules") == mode
    assert guest.violations() == 0
    assert_no_failed_unit(guest)
