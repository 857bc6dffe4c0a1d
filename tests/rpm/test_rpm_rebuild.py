# SPDX-License-Identifier: GPL-2.0-only
"""The source packages rebuild with no network, in another place."""

import filecmp

import pytest

from harness.host import ROOT, run, tool
from rpm_files import KERNEL, package, query, unpack
from rpm_root import kernel_compiler

pytestmark = pytest.mark.long


def rebuild(name, directory, *macros):
    source = package(name, "source")
    (epoch,) = query(source, "--queryformat", "%{BUILDTIME}")
    command = ["unshare", "--net", "env", f"SOURCE_DATE_EPOCH={epoch}", tool("rpmbuild", "rpm")]
    command += [f"--load={ROOT}/rpm/macros", "--nodeps"]
    command += [f"--define={macro}" for macro in [f"_topdir {directory}", *macros]]
    run(*command, "--rebuild", source)
    return {file.name: file for file in directory.glob("RPMS/*/*.rpm")}


def payload_digest(file):
    (digest,) = query(file, "--queryformat", "%{PAYLOADDIGEST}")
    assert len(digest) == 64
    return digest


@pytest.mark.parametrize("name", ["krx-gcc-plugin", "krx-modtool"])
def test_rebuilds_to_the_same_payload(name, tmp_path):
    original = package(name)
    assert payload_digest(rebuild(name, tmp_path)[original.name]) == payload_digest(original)


def test_kernel_rebuilds_with_a_key_of_its_own(tmp_path, release):
    modtool = unpack(package("krx-modtool"), tmp_path / "tool") / "usr/sbin/krx-modtool"
    rebuilt = rebuild(KERNEL, tmp_path, f"modtool {modtool}", f"kernel_cc {kernel_compiler()}")
    for suffix in ["", "-devel", "-debuginfo"]:
        original = package(KERNEL + suffix)
        assert query(rebuilt[original.name], "--list") == query(original, "--list")

    first = unpack(package(KERNEL), tmp_path / "first")
    second = unpack(rebuilt[package(KERNEL).name], tmp_path / "second")
    modules = f"usr/lib/modules/{release}"
    assert filecmp.cmp(first / modules / "config", second / modules / "config", shallow=False)
    keys = [
        run(
            tool("modinfo", "kmod"), "--field=sig_key", tree / modules / "kernel/fs/ext4/ext4.ko.xz"
        )
        for tree in (first, second)
    ]
    assert keys[0] != keys[1]
