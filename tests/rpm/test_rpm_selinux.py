# SPDX-License-Identifier: GPL-2.0-only
"""The SELinux module links with Debian's policy, and grants what the helper needs."""

import pytest

from rpm_files import make_package
from rpm_root import dnf

pytestmark = pytest.mark.long

HELPER = "kernel_generic_helper_t"
# Fedora's policy has this domain. Debian's does not.
HELPER_MODULE = f"(type {HELPER}) (roletype system_r {HELPER}) (typeattributeset domain ({HELPER}))"


def is_allowed(root, kind, permission):
    rule = f"--source {HELPER} --target kmod_t --class {kind} --perms {permission}"
    return root.run(f"sesearch --allow {rule} /etc/selinux/default/policy/policy.*") != ""


def test_helper_may_use_the_loaders_pipes(root):
    needs = [("fd", "use"), ("fifo_file", "read"), ("fifo_file", "write")]
    tags = ["Provides: selinux-policy-base"]
    policy = make_package(root.shared["/scratch"], "selinux-policy", tags=tags)
    dnf(root, f"install /scratch/{policy}")
    assert "200 krx" in root.run("semodule --list-modules=full")

    root.write("/tmp/helper.cil", HELPER_MODULE)
    root.run("semodule --install /tmp/helper.cil")
    assert all(is_allowed(root, *need) for need in needs)
    assert not is_allowed(root, "fifo_file", "open")

    root.run("rpm --erase --nodeps krx-modtool-selinux")
    assert not any(is_allowed(root, *need) for need in needs)
