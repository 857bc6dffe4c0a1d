# SPDX-License-Identifier: GPL-2.0-only
"""Packages for a guest: ours, Debian 13's, and those that the tests make."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from debian_stock import HERE, Suite
from harness.chroot import Chroot
from harness.host import BUILD, HarnessError, run

APT = "apt-get --quiet --yes --no-install-recommends -o Dpkg::Use-Pty=0"
INSTALL_KRX = f"{APT} install linux-image-krx-mini linux-headers-krx-mini"


@dataclass(frozen=True)
class Repository:
    suite: Suite
    revision: int

    @property
    def directory(self) -> Path:
        dist = BUILD / "dist" / ("apt" if self.revision == 1 else "apt-next")
        directory = dist / self.suite.name
        if not (directory / "Packages").exists():
            raise HarnessError(f"{directory} holds no apt repository: run `make test-debian`")
        return directory

    @property
    def release(self) -> str:
        name = rf"^Package: linux-image-(\S+\+krx{self.revision}-mini-amd64)$"
        found = re.findall(name, (self.directory / "Packages").read_text(), re.MULTILINE)
        if len(set(found)) != 1:
            raise HarnessError(
                f"{self.directory} should hold one mini kernel of revision {self.revision}, and"
                f" holds {found}: remove it and run `make test-debian`"
            )
        return str(found[0])

    def offer(self, shell: Chroot) -> None:
        offer(self.directory, shell)


def offer(repository: Path, shell: Chroot) -> None:
    """Make `repository` the only source of the machine's apt."""
    copy = shell.root / "srv/repository"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(repository, copy, ignore=shutil.ignore_patterns("*-dbg_*", "*.tar.*"))
    (shell.root / "etc/apt/sources.list").write_text("deb [trusted=yes] file:/srv/repository ./\n")
    shell.run(f"{APT} update")


def upload(shell: Chroot, package: Path) -> str:
    """Return the copy's path in the machine."""
    shutil.copy(package, shell.root / "srv")
    return f"/srv/{package.name}"


@contextmanager
def packing(shell: Chroot, name: str) -> Iterator[Path]:
    """The caller fills a directory, which becomes the machine's /srv/NAME.deb."""
    with tempfile.TemporaryDirectory(prefix="krx-package-") as directory:
        tree = Path(directory, "tree")
        tree.mkdir(mode=0o755)
        yield tree
        run("dpkg-deb", "--build", "-Znone", tree, shell.root / f"srv/{name}.deb")


def make_package(
    shell: Chroot, name: str, version: int, field: str, files: Mapping[str, str]
) -> str:
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n{field}\n"
    control += "Maintainer: kR^X tests <tests@krx.invalid>\nDescription: made by a test\n"
    with packing(shell, name) as tree:
        for path, text in {"DEBIAN/control": control, **files}.items():
            write(tree / path, text)
    return f"/srv/{name}.deb"


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755 if text.startswith("#!") else 0o644)


@dataclass(frozen=True)
class Sample:
    """A DKMS package of one module. Each version makes a module with another hash."""

    name: str
    flags: str

    def package(self, shell: Chroot, version: int = 1) -> str:
        name, source = self.name, f"usr/src/{self.name}-{version}"
        files = {f"{source}/{file.name}": file.read_text() for file in (HERE / "sample").iterdir()}
        files[f"{source}/dkms.conf"] = (
            f"PACKAGE_NAME={name}\nPACKAGE_VERSION={version}\nBUILT_MODULE_NAME[0]={name}\n"
            "DEST_MODULE_LOCATION[0]=/updates/dkms\nAUTOINSTALL=yes\n"
            'MAKE[0]="make -C $kernel_source_dir M=$dkms_tree/$PACKAGE_NAME/$PACKAGE_VERSION/build'
            f' SAMPLE={name} SAMPLE_VERSION={version} {self.flags}"\n'
        )
        # What dh_dkms gives a package.
        files["DEBIAN/postinst"] = (
            f"#!/bin/sh\nexec /usr/lib/dkms/common.postinst {name} {version}"
            f' /usr/share/{name}-dkms "" "$2"\n'
        )
        files["DEBIAN/prerm"] = f"#!/bin/sh\nexec dkms remove -m {name} -v {version} --all\n"
        return make_package(shell, f"{name}-dkms", version, "Depends: dkms", files)


SOUND = Sample("sound", "")
REFUSED = Sample("refused", "SAMPLE_ASSEMBLY=y")
EXCEPTED = Sample("excepted", "SAMPLE_ASSEMBLY=y")
UNBUILDABLE = Sample("unbuildable", "SAMPLE_OUTDATED=y")

POLICY = """# The admin's own.
version = 1
mode = "enforce"

[[exception]]
dkms = "excepted"
reason = "Its assembly is not ported."
"""
