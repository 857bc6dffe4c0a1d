# SPDX-License-Identifier: GPL-2.0-only
"""Our large kernels, and Debian's own builds of the same source to compare them with."""

import re
from pathlib import Path

from harness.host import BUILD, HarnessError, cached, run, tool
from harness.kernel import Kernel

CLOUD = Kernel(BUILD / "kernel/cloud-trial-packaged")
GENERIC = Kernel(BUILD / "kernel/generic-trial-packaged")
# The initramfs holds every module.
MEMORY_MIB = 1024


class StockKernel(Kernel):
    """Its tree holds the unpacked packages of the image and the headers."""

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

    @property
    def headers(self) -> Path:
        return self.tree / f"usr/src/linux-headers-{self.release}"

    @property
    def compiler(self) -> str:
        config = (self.headers / ".config").read_text()
        return config.partition('CONFIG_CC_VERSION_TEXT="')[2].split()[0]


def stock_kernel(flavour: str = "cloud-amd64") -> StockKernel:
    """Only the first call needs the network."""
    source = run("make", "--silent", "--no-print-directory", "-C", BUILD / "linux", "kernelversion")
    version = source.strip()
    pattern = rf"^linux-kbuild-{re.escape(version)}\+deb[0-9]+$"
    kernel = StockKernel(BUILD / "tests" / f"stock-{version}-{flavour}")

    def build() -> None:
        found = run(tool("apt-cache", "apt"), "search", "--names-only", pattern).split()
        if not found:
            raise HarnessError(f"apt knows no kernel {version}: run `apt-get update`")
        abi = found[0].removeprefix("linux-kbuild-")
        names = [f"linux-headers-{abi}-{part}" for part in ("common", flavour)]
        names += [found[0], f"linux-image-{abi}-{flavour}-unsigned"]
        run(tool("apt-get", "apt"), "download", *names, cwd=kernel.tree)
        for package in kernel.tree.glob("*.deb"):
            run("dpkg-deb", "--extract", package, kernel.tree)
        makefile = kernel.headers / "Makefile"
        makefile.write_text(makefile.read_text().replace("/usr/src", f"{kernel.tree}/usr/src"))

    cached(kernel.tree, [], build)
    return kernel


def module_names(kernel: Kernel) -> set[str]:
    return {path.name.partition(".ko")[0].replace("-", "_") for path in kernel.modules}
