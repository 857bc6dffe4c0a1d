# SPDX-License-Identifier: GPL-2.0-only
"""A built kernel: its kbuild output tree, and modules built against it."""

import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

from .host import BUILD, HarnessError, cached, run

# These have range checks alone. The default build adds the other protections to level 4.
LEVEL_PROFILES = {level: f"level{level}" for level in range(5)}


@dataclass(frozen=True)
class Kernel:
    tree: Path

    @classmethod
    def mini(cls, profile: str = "") -> "Kernel":
        return cls(BUILD / "kernel" / (f"mini-{profile}" if profile else "mini"))

    @property
    def is_built(self) -> bool:
        return (self.tree / "arch/x86/boot/bzImage").exists()

    @property
    def image(self) -> Path:
        if not self.is_built:
            profile = self.tree.name.partition("-")[2]
            command = f"make kernel PROFILE={profile}" if profile else "make kernel"
            raise HarnessError(f"{self.tree} holds no kernel: run `{command}`")
        return self.tree / "arch/x86/boot/bzImage"

    @property
    def release(self) -> str:
        return (self.tree / "include/config/kernel.release").read_text().strip()

    @property
    def modules(self) -> list[Path]:
        objects = (self.tree / "modules.order").read_text().split()
        return [(self.tree / name).with_suffix(".ko") for name in objects]

    @property
    def headers(self) -> Path:
        """What modules are built against."""
        return self.tree

    @property
    def compiler(self) -> str:
        """As it was called. Behind a wrapper, the name in .config is not on the PATH."""
        return (self.tree / "init/.main.o.cmd").read_text().partition(" := ")[2].split()[0]

    def symbols(self) -> dict[str, int]:
        """The addresses of the link, before KASLR."""
        listing = run("nm", self.tree / "vmlinux").splitlines()
        return {name: int(address, 16) for address, _, name in map(str.split, listing)}

    def build_module(self, source: Path, *, plugin: bool = True, scheme: str = "") -> Path:
        """Build the one out-of-tree module in `source`, as its author would.

        With a `scheme`, its return addresses are treated as in a kernel that has that one.
        """
        name = "-".join(filter(None, [source.name, "" if plugin else "no-plugin", scheme]))
        # Trees in different places may share a name.
        place = zlib.crc32(bytes(self.tree))
        directory = BUILD / "tests" / f"{self.tree.name}-{place:08x}" / name
        files = [source / "Kbuild", *source.glob("Makefile"), *source.glob("*.[chS]")]

        def build() -> None:
            # kbuild writes its output beside the source, so it gets a copy.
            for file in files:
                shutil.copy(file, directory)
            flags = [f"CC={self.compiler}"]
            flags += [] if plugin else ["KRX_CFLAGS="]
            flags += [f"krx-returns={scheme}"] if scheme else []
            log = run(
                "sh", "-c", 'make -s "$@" 2>&1', "-", "-C", self.headers, f"M={directory}", *flags
            )
            if "warning" in log.lower():
                raise HarnessError(f"{source} builds with warnings against {self.tree}:\n{log}")

        cached(
            directory, [*files, self.image, *self.tree.glob("scripts/gcc-plugins/krx.so")], build
        )
        (module,) = directory.glob("*.ko")
        return module
