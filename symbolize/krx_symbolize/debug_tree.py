# SPDX-License-Identifier: GPL-2.0-only
"""Finds the debug files of one build of the kernel, and refuses those of another."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .debug_file import DebugFile
from .elf import Symbol
from .terminal import InputError

INSTALLED = Path("/usr/lib/debug/lib/modules")
RELEASE = r"\d+\.\d+[\w.+~-]{0,64}"


class Build(NamedTuple):
    """What a log or a dump tells of its kernel. It may not tell all."""

    release: str = ""
    number: str = ""
    build_id: str = ""


class Places(NamedTuple):
    kernel: Path | None
    modules: Sequence[Path]


def modules_below(place: Path) -> dict[str, list[Path]]:
    paths = [Path(parent, name) for parent, _, names in os.walk(place) for name in names]
    named = defaultdict(list)
    for path in sorted(paths or [place]):
        if path.suffix == ".ko":
            named[path.stem.replace("-", "_")].append(path)
    return named


class DebugTree:
    def __init__(self, places: Places, build: Build) -> None:
        directory = places.kernel or INSTALLED / build.release
        remedy = (
            f"install linux-image-{build.release or 'RELEASE'}-dbg or the kernel's debuginfo RPM,"
            " or name the directory of its vmlinux with --debug"
        )
        if not (directory / "vmlinux").is_file():
            raise InputError(f"{directory} holds no vmlinux: {remedy}")
        self.vmlinux = DebugFile(directory / "vmlinux")
        self._module_places = [*places.modules, directory]
        self._modules: dict[Path, DebugFile] = {}

        number = re.search(r" (#\d\S*)", self.vmlinux.banner)
        own = Build(self.vmlinux.release, number[1] if number else "", self.vmlinux.build_id)
        labels = ("release", "build number", "build ID")
        for label, wanted, found in zip(labels, build, own, strict=True):
            if wanted and wanted != found:
                raise InputError(
                    f"{self.vmlinux.path} is of another build, with the {label} {found or 'none'}"
                    f" and not {wanted}: {remedy}"
                )
        if not self.vmlinux.has_lines:
            raise InputError(f"{self.vmlinux.path} has no line tables: {remedy}")

    def module(self, name: str, has_build_id: Callable[[str], bool]) -> DebugFile:
        """The module's file, from the first place that has one of the right build."""
        problem = f"no {name}.ko was found"
        for named in self._module_paths:
            fitting = {}
            for path in named.get(name, []):
                if path not in self._modules:
                    self._modules[path] = DebugFile(path)
                file = self._modules[path]
                if file.release != self.vmlinux.release:
                    problem = f"{path} is for the release {file.release}"
                elif not has_build_id(file.build_id):
                    problem = f"{path} is of another build than the module that was loaded"
                elif not file.has_lines:
                    problem = f"{path} has no line tables"
                else:
                    fitting[file.build_id] = file
            if len(fitting) == 1:
                return fitting.popitem()[1]
            if fitting:
                problem = f"{' and '.join(str(file.path) for file in fitting.values())} differ"
                break
        raise InputError(
            f"{problem}: name the file of {name} with --modules,"
            " built with -g and neither stripped nor compressed"
        )

    def describe(self, file: DebugFile, symbol: Symbol, offset: int) -> list[str]:
        lines = file.lines(symbol, offset)
        return [
            f"{line.function} at {line.path.removeprefix(self._source_root)}:{line.number}"
            + (" (inlined)" if depth < len(lines) else "")
            for depth, line in enumerate(lines, 1)
        ]

    @cached_property
    def _module_paths(self) -> list[dict[str, list[Path]]]:
        return [modules_below(place) for place in self._module_places]

    @cached_property
    def _source_root(self) -> str:
        """Where the source lay for the build, which means nothing on this machine."""
        for symbol in self.vmlinux.code_symbols.get("start_kernel", []):
            for line in self.vmlinux.lines(symbol, 0):
                if line.path.endswith("/init/main.c"):
                    return line.path.removesuffix("init/main.c")
        return ""
