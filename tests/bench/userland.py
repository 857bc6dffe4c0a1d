# SPDX-License-Identifier: GPL-2.0-only
"""The files that the workloads see, which are the same in a guest and on hardware."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from bench import packages
from bench.rows import HELLO, Row
from harness.host import HarnessError, run, static_program, tool

LOADER = "lib64/ld-linux-x86-64.so.2"
LIBRARIES = "lib/x86_64-linux-gnu"


def find(name: str) -> Path:
    tree = packages.unpacked()
    for place in ("usr/lib/lmbench/bin/*", "usr/bin", "usr/sbin", "usr/share/dbench"):
        for path in tree.glob(f"{place}/{name}"):
            return path
    raise HarnessError(f"{tree} lacks {name}: remove that directory to fetch it again")


def install(program: Path, target: Path, root: Path) -> None:
    """Copy a program and its libraries, be they the host's or unpacked."""
    search = ":".join(str(packages.unpacked() / top / LIBRARIES) for top in ("usr", "."))
    listing = run("env", f"LD_LIBRARY_PATH={search}", "ldd", program)
    if missing := re.findall(r"(\S+) => not found", listing):
        raise HarnessError(
            f"{program.name} needs {', '.join(missing)}, which the host no longer has: "
            f"remove {packages.DIRECTORY} to fetch it"
        )
    for name, path in re.findall(r"(\S+) => (.+) \(0x", listing):
        shutil.copy(path, root / LIBRARIES / Path(name).name)
    shutil.copy(program, target)


def build(rows: Iterable[Row], root: Path) -> Path:
    """Fill `root` with what `rows` need, but for busybox."""
    hello = root / HELLO.lstrip("/")
    for directory in ("bin", "etc", "lib64", LIBRARIES, hello.parent):
        (root / directory).mkdir(parents=True)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    shutil.copy(Path("/", LOADER), root / LOADER)

    shutil.copy(static_program(Path(__file__).with_name("stopwatch.c")), root / "bin")
    flags = ["-shared", "-fPIC", "-s", "-O2", "-Wall", "-Wextra", "-Werror"]
    clock = Path(__file__).with_name("fast_clock.c")
    run(tool("gcc", "gcc"), *flags, "-o", root / "lib/fast_clock.so", clock)

    install(Path(tool("chrt", "util-linux")), root / "bin", root)
    install(find("hello"), hello, root)
    programs = {command.split()[0] for row in rows for command in row.commands}
    if "ab" in programs:
        programs.add("lighttpd")
    if "dbench" in programs:
        shutil.copy(find("client.txt"), root)
    for name in programs:
        install(find(name), root / "bin", root)
    return root
