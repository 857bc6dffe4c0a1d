# SPDX-License-Identifier: GPL-2.0-only
"""Chroots that cost nothing to copy."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.chroot import Chroot


@dataclass(frozen=True)
class Overlay(Chroot):
    """Its changes are in `root`/files/root. It can write to what is shared.

    Its / is no mount point, so that nothing in it takes the host's disk for its own.
    """

    below: tuple[Path, ...] = ()

    def branch(self, directory: Path, shared: Mapping[str, Path] | None = None) -> "Overlay":
        """A root that starts as this one, which must then stay as it is."""
        for name in ["files", "work", "merged"]:
            (directory / name).mkdir()
        return Overlay(directory, {**self.shared, **(shared or {})}, (self.root, *self.below))

    def mounts(self) -> list[list[str]]:
        lower = ":".join(f"{layer}/files" for layer in self.below)
        options = f"lowerdir={lower},upperdir=files,workdir=work,index=off"
        steps = [["mount", "-t", "overlay", "-o", options, "root", "merged"], ["cd", "merged/root"]]
        for inside, outside in self.shared.items():
            steps += [["mount", "--bind", "--mkdir", str(outside), f".{inside}"]]
        return steps

    def run(self, script: str) -> str:
        return super().run(script).strip()

    def has(self, path: str) -> bool:
        return self.run(f"if [ -e {shlex.quote(path)} ]; then echo yes; fi") == "yes"

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} >{path}")
