# SPDX-License-Identifier: GPL-2.0-only
"""The pages for those who build the packages."""

import pytest

from harness.manual import block, quoted
from newcomer import CHECKOUT, KEY_ID, SUITE

pytestmark = pytest.mark.long

DEBS = block("packaging", "make debs")
SOURCE_PACKAGE = block("packaging", "dpkg-buildpackage")
CLOUD = block("install", "make debs")
RPMS = block("rpm", "make rpms")

DIST = CHECKOUT / "build/dist"


def assert_holds_the_packages(directory, flavour):
    names = {path.name.partition("_")[0] for path in directory.glob("*.deb")}
    assert {"krx-modtool", f"linux-image-krx-{flavour}", f"linux-headers-krx-{flavour}"} <= names


def test_debs_here(user):
    user.run(f"rm -f build/dist/apt/{SUITE}/*mini*")
    assert "deb [trusted=yes] file:" in user.run(DEBS.commands[0])
    assert_holds_the_packages(DIST / "apt" / SUITE, "mini")


def test_source_package(user):
    user.run(f"make debs FLAVOUR= DIST=/tmp/dist; cp /tmp/dist/apt/{SUITE}/krx_*.{{dsc,xz}} /tmp")
    user.run(f"cd /tmp\n{SOURCE_PACKAGE.text}")
    assert_holds_the_packages(user.root / "tmp", "mini")


def test_debs_in_a_chroot(user):
    user.run("rm -f build/dist/apt/trixie/*mini*")
    user.run(DEBS.commands[1])
    assert_holds_the_packages(DIST / "apt/trixie", "mini")
    assert user.run("find build/dist build/debs/trixie ! -user new") == ""


def test_cloud(user):
    user.run(CLOUD.commands[0])
    assert_holds_the_packages(DIST / "apt" / SUITE, "cloud")


def test_signing_the_repository(user):
    user.run("make deps-debs")
    user.make_a_key()
    assert "deb [signed-by=" in user.run(CLOUD.commands[1].replace("SUITE", SUITE))


def test_rpms(user):
    unsigned, signed, index, sources = RPMS.commands
    user.run("rm -rf build/dist/rpm")
    user.run(unsigned)
    assert "gpgcheck=0" in (DIST / "rpm/krx.repo").read_text()
    user.make_a_key()
    for command in signed, index.replace("…", KEY_ID):
        user.run(f"rm -f build/dist/rpm/x86_64/repodata/*.asc\n{command}")
        user.run("gpg --verify build/dist/rpm/x86_64/repodata/repomd.xml.asc")
    user.run(f"rm -r build/dist/rpm/source\n{sources}")
    assert len(list(DIST.glob("rpm/source/*.src.rpm"))) == 4


def test_control_file(user):
    user.run("make deps-plugin+kernel")
    user.run(quoted("packaging", "debian/gencontrol >debian/control"))
    compiler = user.run("gcc -dumpversion").strip()
    assert f"gcc-{compiler}-plugin-dev" in (CHECKOUT / "debian/control").read_text()
