# SPDX-License-Identifier: GPL-2.0-only
"""The code that the native benchmark times, taken from the distribution."""

import os
from pathlib import Path

from harness.host import BUILD, HarnessError, cached, run, tool

WORK = BUILD / "bench/native"
KERNEL = WORK / "linux"
SQLITE = WORK / "sqlite"
KERNEL_TARBALL = Path(os.environ.get("KERNEL_TARBALL", "/usr/src/linux-source-6.12.tar.xz"))
KERNEL_MEMBERS = (
    "include/linux/rbtree*.h",
    "include/linux/sort.h",
    "include/linux/xxhash.h",
    "include/linux/zstd*.h",
    "lib/rbtree.c",
    "lib/sort.c",
    "lib/xxhash.c",
    "lib/zstd",
    "tools/include",
)
# tools/include lacks these. kernel_prelude.h has what is used of them.
EMPTY_HEADERS = ("container_of.h", "printk.h", "rcupdate.h", "seqlock.h")


def unpack_kernel() -> None:
    if not KERNEL_TARBALL.is_file():
        raise HarnessError(
            f"{KERNEL_TARBALL} is missing: install linux-source-6.12, or set KERNEL_TARBALL"
        )

    def unpack() -> None:
        options = ["--strip-components=1", "--touch", "--no-same-owner"]
        members = ["--wildcards", "--no-wildcards-match-slash"]
        members += [f"*/{member}" for member in KERNEL_MEMBERS]
        run("tar", "-xf", KERNEL_TARBALL, "-C", KERNEL, *options, *members)
        for name in EMPTY_HEADERS:
            (KERNEL / "include/linux" / name).touch()

    cached(KERNEL, [KERNEL_TARBALL], unpack)


def download_source_package(name: str, directory: Path) -> Path:
    """From this machine's Debian mirror, with private lists, so it takes no root and no deb-src."""
    apt = tool("apt-get", "apt")
    line = "deb-src $(REPO_URI) $(RELEASE) main"
    found = run(apt, "indextargets", "--format", line, "Identifier: Packages", "Origin: Debian")
    if not found.strip():
        raise HarnessError(f"apt knows no Debian mirror to get {name} from: run `apt-get update`")
    (directory / "sources.list").write_text("\n".join(sorted(set(found.splitlines()))) + "\n")
    (directory / "lists/partial").mkdir(parents=True)
    private = [
        f"-oDir::Etc::SourceList={directory}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={directory}/lists",
        f"-oDir::Cache={directory}",
    ]
    run(apt, *private, "update")
    run(apt, *private, "source", "--download-only", name, cwd=directory)
    return next(directory.glob(f"{name}_*.orig.tar.*z"))


def amalgamate_sqlite() -> None:
    def amalgamate() -> None:
        tool("tclsh", "tcl")
        download = SQLITE / "download"
        download.mkdir()
        tarball = download_source_package("sqlite3", download)
        run("tar", "-xf", tarball, "-C", SQLITE, "--strip-components=1", "--no-same-owner")
        run("./configure", "--disable-tcl", cwd=SQLITE)
        run("make", "sqlite3.c", cwd=SQLITE)

    cached(SQLITE, [], amalgamate)


def corpus() -> bytes:
    """Real text for zstd: its own source."""
    return b"".join(path.read_bytes() for path in sorted(KERNEL.glob("lib/zstd/*/*.c")))


def versions() -> dict[str, str]:
    return {
        "kernel": KERNEL_TARBALL.name,
        "sqlite": (SQLITE / "VERSION").read_text().strip(),
    }
