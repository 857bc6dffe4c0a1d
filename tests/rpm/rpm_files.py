# SPDX-License-Identifier: GPL-2.0-only
"""The packages under test, and small ones that the tests make."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.host import BUILD, HarnessError, run, tool

REPOSITORY = Path(os.environ.get("KRX_RPMS", BUILD / "dist/rpm"))
KERNEL = "kernel-krx-mini"
SOURCE_NAMES = [KERNEL, "krx-gcc-plugin", "krx-modtool", "krx-symbolize"]
NAMES = [*SOURCE_NAMES, f"{KERNEL}-devel", f"{KERNEL}-debuginfo", "krx-modtool-selinux"]


def query(file: Path, *options: str) -> list[str]:
    return run(tool("rpm", "rpm"), "-qp", "--nosignature", *options, file).splitlines()


def package(name: str, part: str = "x86_64") -> Path:
    """The one that was built last."""
    files = list((REPOSITORY / part).glob(f"{name}-[0-9]*.rpm"))
    if not files:
        raise HarnessError(f"{REPOSITORY / part} holds no {name}: run `make rpms`")
    return max(files, key=lambda file: file.stat().st_mtime)


def kernel_release() -> str:
    provides = query(package(KERNEL), "--provides")
    (release,) = (line.split()[-1] for line in provides if line.startswith("kernel-uname-r = "))
    return release


def unpack(file: Path, directory: Path) -> Path:
    directory.mkdir(parents=True)
    script = 'rpm2cpio "$0" | cpio --extract --make-directories --quiet'
    run("bash", "-o", "pipefail", "-c", script, file, cwd=directory)
    return directory


def make_package(
    directory: Path,
    name: str,
    *,
    version: str = "1",
    tags: Iterable[str] = (),
    files: Mapping[str, Path] | None = None,
    scripts: str = "",
) -> str:
    """Put a package into `directory`, and return its file's name."""
    files = files or {}
    spec = [f"Name: {name}", f"Version: {version}", "Release: 1", "Summary: For a test"]
    spec += ["License: GPL-2.0-only", "AutoReqProv: no", *tags, "%description", "%install"]
    spec += [f"install -D {source} %{{buildroot}}{path}" for path, source in files.items()]
    spec += [scripts, "%files", *files]
    with tempfile.TemporaryDirectory() as top:
        Path(top, "test.spec").write_text("\n".join(spec) + "\n")
        macros = [f"_topdir {top}", f"_rpmdir {directory}", "_rpmfilename %%{NVR}.rpm"]
        macros += ["__os_install_post %{nil}", "_build_id_links none"]
        defines = [f"--define={macro}" for macro in macros]
        run(tool("rpmbuild", "rpm"), "-bb", *defines, f"{top}/test.spec")
    return f"{name}-{version}-1.rpm"
