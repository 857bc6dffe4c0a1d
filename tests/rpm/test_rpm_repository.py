# SPDX-License-Identifier: GPL-2.0-only
"""A site can sign the repository, and dnf then takes nothing else from it."""

import shutil

import pytest

from harness.host import ROOT, HarnessError, run, tool
from rpm_files import package
from rpm_root import add_repository, dnf

pytestmark = pytest.mark.long

KEY = "site@krx.invalid"


def index(repository, key):
    run("make", "-C", ROOT / "rpm", f"DIST={repository}", f"RPM_KEY={key}", "repository")


@pytest.fixture
def repository(tmp_path, tmp_path_factory, monkeypatch):
    """A signed one, with one package."""
    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("gpg")))
    run(tool("gpg", "gnupg"), "--batch", "--passphrase=", "--quick-generate-key", KEY, "rsa2048")
    directory = tmp_path / "repository"
    (directory / "x86_64").mkdir(parents=True)
    shutil.copy(package("krx-modtool"), directory / "x86_64")
    index(directory, KEY)
    yield directory
    run("gpgconf", "--kill", "gpg-agent")


@pytest.fixture
def host(fedora, repository, tmp_path):
    root = fedora.branch(tmp_path, {str(repository): repository})
    add_repository(root, repository)
    return root


def test_signed_repository_installs(host):
    dnf(host, "install krx-modtool")
    assert "Key ID" in host.run("rpm --query --info krx-modtool")


def test_changed_index_is_refused(host, repository):
    with (repository / "x86_64/repodata/repomd.xml").open("a") as file:
        file.write("\n")
    with pytest.raises(HarnessError, match="signature verification error"):
        dnf(host, "install krx-modtool")


def test_unsigned_package_is_refused(host, repository):
    shutil.copy(package("krx-modtool"), repository / "x86_64")
    run("rpmsign", "--delsign", *repository.glob("x86_64/*.rpm"))
    run(tool("createrepo_c", "createrepo-c"), repository / "x86_64")
    run("gpg", "--yes", "--detach-sign", "--armor", repository / "x86_64/repodata/repomd.xml")
    with pytest.raises(HarnessError, match="is not signed"):
        dnf(host, "install krx-modtool")


def test_unknown_key_is_named(repository):
    with pytest.raises(HarnessError, match="GnuPG has no secret key 'nobody': set RPM_KEY"):
        index(repository, "nobody")
