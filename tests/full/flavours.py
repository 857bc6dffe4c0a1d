# SPDX-License-Identifier: GPL-2.0-only
"""Our cloud kernel, and Debian's own build of the same source to compare it with."""

import re
from pathlib import Path

from harness.host import BUILD, HarnessError, cached, run, tool
from harness.kernel import Kernel

CLOUD = Kernel(BUILD / "kernel/cloud-trial")
# The initramfs holds every module.
MEMORY_MIB = 1024


class StockKernel(Kernel):
    """Its tree is an unpacked package."""

    @property
    def release(self) -> str:
        (image,) = self.tree.glob("boot/vmlinuz-*")
        return image.name.removeprefix("vmlinuz-")

    @property
    def image(self) -> Path:
        return self.tree / f"boot/vmlinuz-{self.release}"

    @property
    def modules(self) -> list[Path]:
        return sorted(self.tree.rglob("*.ko.xz"))


def stock_kernel(ours: Kernel) -> StockKernel:
    """Only the first call needs the network."""
    version = ours.release.partition("+")[0]
    pattern = rf"^linux-image-{re.escape(version)}\+deb[0-9]+-cloud-amd64-unsigned$"
    tree = BUILD / "tests" / f"stock-{version}"

    def build() -> None:
        found = run(tool("apt-cache", "apt"), "search", "--names-only", pattern).split()
        if not found:
            raise HarnessError(f"apt knows no cloud kernel {version}: run `apt-get update`")
        run(tool("apt-get", "apt"), "download", found[0], cwd=tree)
        (package,) = tree.glob("*.deb")
        run("dpkg-deb", "--extract", package, tree)

    cached(tree, [], build)
    return StockKernel(tree)


def module_names(kernel: Kernel) -> set[str]:
    return {path.name.partition(".ko")[0].replace("-", "_") for path in kernel.modules}
