# SPDX-License-Identifier: GPL-2.0-only
"""What the packages hold and declare."""

import re
import subprocess

import pytest

from harness.host import ROOT, run, tool
from rpm_files import KERNEL, NAMES, SOURCE_NAMES, make_package, package, query, unpack

pytestmark = pytest.mark.long

LINT_SETTINGS = ROOT / "rpm/rpmlint.toml"
PRIVATE_KEY = "^-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----"


@pytest.mark.parametrize("source", [None, *SOURCE_NAMES])
def test_rpmlint_reports_no_error(source):
    # In one run, rpmlint takes each source package to hold the specs of the earlier ones too.
    files = [package(source, "source")] if source else [*map(package, NAMES)]
    output = run(tool("rpmlint", "rpmlint"), "--config", LINT_SETTINGS, *files)
    print(output)
    assert re.search(rf"{len(files)} packages and 0 specfiles checked; 0 errors", output)


def test_each_rpmlint_filter_gives_its_reason():
    text = LINT_SETTINGS.read_text()
    lines = text[text.index("Filters = [") :].splitlines()[1:-1]
    assert lines
    for group in "\n".join(lines).split("\n\n"):
        assert re.fullmatch(r"( *# .+\n)+( *'.+',\n)+", f"{group}\n"), group


def private_keys(file, directory):
    command = ["grep", "-rlaE", "-e", PRIVATE_KEY, unpack(file, directory)]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    assert found.returncode < 2, found.stderr
    return found.stdout.split()


@pytest.mark.parametrize("name", NAMES)
def test_no_private_key(name, tmp_path):
    assert private_keys(package(name), tmp_path / "files") == []


def test_control_a_private_key_is_found(tmp_path):
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "key")
    file = make_package(tmp_path, "leak", files={"/usr/src/key": tmp_path / "key"})
    assert len(private_keys(tmp_path / file, tmp_path / "files")) == 1


@pytest.mark.parametrize("suffix", ["", "-devel", "-debuginfo"])
def test_kernels_install_side_by_side(suffix, release):
    file = package(KERNEL + suffix)
    assert "installonlypkg(kernel)" in query(file, "--provides")
    assert {path for path in query(file, "--list") if release not in path} <= {"/usr/src/kernels"}


def test_kmod_can_depend_on_the_release(release, tmp_path):
    assert f"kernel-devel-uname-r = {release}" in query(package(f"{KERNEL}-devel"), "--provides")
    file = make_package(tmp_path, "kmod", tags=[f"Requires: kernel-uname-r = {release}"])
    assert f"kernel-uname-r = {release}" in query(tmp_path / file, "--requires")
