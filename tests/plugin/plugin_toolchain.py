# SPDX-License-Identifier: GPL-2.0-only
"""Compiles C with the plugin, runs it in a process laid out like the kernel, and verifies it."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.host import BUILD, MODTOOL, PLUGIN, cached, run

NATIVE = Path(__file__).parent / "native"
CC = os.environ.get("CC", "gcc")
LIMIT = 0x7000_0000
LEVELS = range(5)
SCHEMES = ("xor", "decoy")
USER_FLAGS = ("-fno-pie", "-fno-strict-aliasing", "-w")
KERNEL_FLAGS = ("-mcmodel=kernel", "-mno-sse", "-fno-jump-tables")
CHECK_ROW = re.compile(r"\d+:\s+\.pushsection\s+\.krx\.checks.*?\.popsection", re.DOTALL)


def plugin_flags(*arguments: str) -> list[str]:
    """Only the checks are on, unless an argument says otherwise."""
    settings = ("entropy=0", "retaddr=off", *arguments)
    return [f"-fplugin={PLUGIN}", *(f"-fplugin-arg-krx-{setting}" for setting in settings)]


def diversified(directory: Path, seed: int = 0) -> list[str]:
    """The arguments that a kernel's build adds, with a fixed seed."""
    file = directory / f"seed{seed}"
    file.write_bytes(seed.to_bytes(16, "little"))
    return ["entropy=30", f"seed-file={file}", "units=1"]


def try_compile(source: str, *flags: str) -> subprocess.CompletedProcess[str]:
    """Compile to assembly at -O2."""
    return subprocess.run(
        [CC, *USER_FLAGS, "-O2", *flags, "-xc", "-S", "-o", "-", "-"],
        input=source,
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        text=True,
        check=False,
    )


def statements(source: str, *flags: str) -> list[str]:
    """The instructions and labels of the output, with single spaces and no rows of checks."""
    done = try_compile(source, *flags)
    assert done.returncode == 0, done.stderr
    lines = (" ".join(line.split()) for line in CHECK_ROW.sub("", done.stdout).splitlines())
    return [line for line in lines if line and (line[0] not in ".#" or line.endswith(":"))]


def count_checks(lines: Sequence[str]) -> int:
    return sum(line.startswith(("cmpq $_krx_edata", "cmpq _krx_percpu_limit")) for line in lines)


def compile_object(source: Path, output: Path, *flags: str) -> Path:
    run(CC, *USER_FLAGS, *flags, "-c", "-o", output, source)
    return output


def support_object(name: str) -> Path:
    """One of the files in native/ that run without checks."""
    output = BUILD / "tests/plugin" / name / f"{name}.o"

    def build() -> None:
        compile_object(NATIVE / f"{name}.c", output, "-O2")

    cached(output.parent, NATIVE.iterdir(), build)
    return output


def link(program: Path, *objects: Path) -> Path:
    layout = f"-Wl,--wrap=main,--defsym=_krx_edata={LIMIT:#x}"
    run(CC, "-no-pie", layout, "-o", program, *objects, support_object("layout"))
    return program


def verify(object_file: Path) -> subprocess.CompletedProcess[str]:
    command = [str(MODTOOL), "check", str(object_file)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assert_verified(object_file: Path) -> None:
    done = verify(object_file)
    assert done.returncode == 0, done.stdout + done.stderr
