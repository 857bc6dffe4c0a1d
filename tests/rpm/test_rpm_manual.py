# SPDX-License-Identifier: GPL-2.0-only
"""The commands of docs/rpm.md for the host."""

import pytest

from harness.manual import block
from rpm_files import REPOSITORY
from rpm_root import DNF_OPTIONS, default_kernel

pytestmark = pytest.mark.long

INSTALL = block("rpm", "dnf install")
CONFIGURE = block("rpm", "kernel-install add")


def test_install_and_configure_again(fedora, release, tmp_path):
    root = fedora.branch(tmp_path)
    root.run("rm /etc/yum.repos.d/krx.repo")
    script = INSTALL.text.replace("build/dist/rpm", str(REPOSITORY))
    root.run(f'dnf() {{ command dnf {DNF_OPTIONS} "$@"; }}\n{script}')
    assert default_kernel(root) == release

    root.run(f"rm /boot/initramfs-{release}.img")
    root.run(CONFIGURE.text.replace("RELEASE", release))
    assert root.has(f"/boot/initramfs-{release}.img")
    assert default_kernel(root) == release
