# SPDX-License-Identifier: GPL-2.0-only
"""Updates that no mirror is sure to have, made from Debian's own packages."""

from pathlib import Path

from debian_packages import packing, write
from debian_stock import Suite
from harness.chroot import Chroot
from harness.host import HarnessError, run

NEWER_STOCK = "6.99.0-1-cloud-amd64"


def replace(file: Path, old: str, new: str) -> None:
    content = file.read_bytes()
    if old.encode() not in content:
        raise HarnessError(f"cannot repack {file.name}: it no longer holds {old!r}")
    file.write_bytes(content.replace(old.encode(), new.encode()))


def other_compiler_build(suite: Suite, shell: Chroot) -> str:
    """GCC with another configuration string, which is what a point update brings a plugin."""
    packages = {"cpp-*": "cc1", "gcc-*-plugin-dev_*": "configargs.h"}
    for pattern, name in packages.items():
        (original,) = suite.downloads.glob(pattern)
        with packing(shell, name) as tree:
            run("dpkg-deb", "--raw-extract", original, tree)
            (file,) = tree.rglob(name)
            replace(file, "--with-pkgversion='Debian", "--with-pkgversion='Update")
    return " ".join(f"/srv/{name}.deb" for name in packages.values())


def newer_stock_kernel(suite: Suite, shell: Chroot) -> str:
    """The stock kernel under a higher release. Only its command line tells it apart once booted."""
    old = suite.stock_release
    (original,) = suite.downloads.glob("linux-image-*")
    with packing(shell, "newer-stock") as tree:
        run("dpkg-deb", "--raw-extract", original, tree)
        (tree / "DEBIAN/md5sums").unlink()
        for path in sorted(tree.rglob(f"*{old}*"), reverse=True):
            path.rename(path.with_name(path.name.replace(old, NEWER_STOCK)))
        for name in "control", "preinst", "postinst", "prerm", "postrm":
            replace(tree / "DEBIAN" / name, old, NEWER_STOCK)
        # The image still looks for its modules under the old release.
        write(
            tree / "usr/share/initramfs-tools/hooks/newer-stock",
            f'#!/bin/sh\n[ "$1" != prereqs ] && [ "$version" = {NEWER_STOCK} ] || exit 0\n'
            f'ln -s {NEWER_STOCK} "$DESTDIR/lib/modules/{old}"\n',
        )
    return "/srv/newer-stock.deb"
