# SPDX-License-Identifier: GPL-2.0-only
"""The flavours that start from Debian's configurations differ only as their fragment says."""

import lzma
import re
from pathlib import Path

import pytest

from harness.host import BUILD, ROOT, HarnessError, run

PATCHES = ROOT / "kernel-patches"
FRAGMENT = PATCHES / "configs/generic.config"
DEBIAN = {
    "cloud": Path("/usr/src/linux-config-6.12/config.amd64_none_cloud-amd64.xz"),
    "generic": Path("/usr/src/linux-config-6.12/config.amd64_none_amd64.xz"),
}
AS_IN_FEDORA = b"CONFIG_HIBERNATION=y\nCONFIG_KEXEC_JUMP=y\nCONFIG_KGDB=y\nCONFIG_RUST=y\n"


def configure(tree, base, *fragments):
    script = PATCHES / "configure.sh"
    run("env", f"BASE_CONFIG={base}", script, BUILD / "linux", tree, *fragments)
    return dict(re.findall(r"^CONFIG_(\w+)=(.*)", (tree / ".config").read_text(), re.MULTILINE))


def explained(fragment):
    text = fragment.read_text()
    results = " ".join(re.findall(r"^# Also: (.*)", text, re.MULTILINE))
    return {*re.findall(r"^(?:# )?CONFIG_(\w+)", text, re.MULTILINE), *results.split()}


def changed(before, after):
    return {name for name, _ in before.items() ^ after.items()}


@pytest.mark.parametrize("flavour", DEBIAN)
def test_each_difference_from_debian_has_its_reason(tmp_path, flavour):
    theirs = configure(tmp_path, DEBIAN[flavour], "/dev/null")
    ours = configure(tmp_path, DEBIAN[flavour], PATCHES / f"configs/{flavour}.config")
    assert "KRX" in changed(theirs, ours)
    assert changed(theirs, ours) <= explained(FRAGMENT)
    assert list(ours.values()).count("m") >= 1050


def test_base_may_be_a_plain_file(tmp_path):
    base = tmp_path / "supplied.config"
    debians = lzma.decompress(DEBIAN["cloud"].read_bytes())
    base.write_bytes(debians + b'CONFIG_DEFAULT_HOSTNAME="supplied"\n' + AS_IN_FEDORA)
    ours = configure(tmp_path, base, FRAGMENT)
    assert ours["DEFAULT_HOSTNAME"] == '"supplied"'
    assert ours["KRX"] == "y"
    assert ours["DEBUG_INFO_BTF"] == "y"


@pytest.mark.parametrize("contents", [None, "", "CONFIG_ARM64=y\n"])
def test_base_that_is_no_configuration_is_refused(tmp_path, contents):
    base = tmp_path / "base"
    if contents is not None:
        base.write_text(contents)
    with pytest.raises(HarnessError, match="no x86-64 kernel configuration: install linux-config"):
        configure(tmp_path, base, FRAGMENT)
    assert not (tmp_path / ".config").exists()
