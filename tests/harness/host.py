# SPDX-License-Identifier: GPL-2.0-only
"""Paths, tools and cached builds on the host."""

import fcntl
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KRX_BUILD", ROOT / "build")).resolve()
PLUGIN = BUILD / "plugin/krx.so"
MODTOOL = BUILD / "bin/krx-modtool"


class HarnessError(Exception):
    """Something could not be built, booted or run. The message says what to do."""


def tool(name: str, package: str) -> str:
    """Find a program. An ordinary user's PATH lacks sbin, where kmod lives."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if found is None:
        raise HarnessError(f"{name} is missing: install the package {package}")
    return found


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Return a command's output, or raise with all that it printed."""
    # Our caller's make must not pass its variables or its job server on to kbuild.
    hidden = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL"}
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env | {"LC_ALL": "C"},
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise HarnessError(
            f"`{shlex.join(map(str, command))}` failed with status {done.returncode}:\n"
            f"{done.stdout}{done.stderr}"
        )
    return done.stdout


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep pytest's other workers out while `directory` is made or changed."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with (directory.parent / f".{directory.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(directory: Path, inputs: Iterable[Path], build: Callable[[], None]) -> None:
    """Fill `directory` afresh with `build`, unless no input changed since the last time."""
    state = "".join(f"{path} {path.stat().st_mtime_ns}\n" for path in sorted(inputs))
    stamp = directory / ".inputs"
    with locked(directory):
        if stamp.exists() and stamp.read_text() == state:
            return
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        build()
        stamp.write_text(state)


def static_program(source: Path) -> Path:
    """Compile one C file, with the headers beside it, into a program for the guest."""
    program = BUILD / "tests/programs" / source.stem / source.stem

    def build() -> None:
        flags = ["-static", "-s", "-O2", "-Wall", "-Wextra", "-Werror"]
        run(tool("gcc", "gcc"), *flags, "-o", program, source)

    cached(program.parent, [source, *source.parent.glob("*.h")], build)
    return program
