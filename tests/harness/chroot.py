# SPDX-License-Identifier: GPL-2.0-only
"""Small Debian roots from the host's mirror, and commands in them. All of it needs root."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .host import HarnessError, locked, run, tool

DPKG_OPTIONS = [
    "force-unsafe-io",
    *(f"path-exclude=/usr/share/{name}/*" for name in ["doc", "info", "locale", "man"]),
]
ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin", "HOME=/root", "LC_ALL=C.UTF-8"]


def mirror(label: str = "Debian") -> str:
    query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Label: {label}"]
    found = run(tool("apt-get", "apt"), *query).split()
    if not found:
        raise HarnessError(f"apt knows no {label} mirror: run `apt-get update`")
    return found[0]


def apt_sources(suite: str) -> str:
    """As Debian's installer leaves them."""
    return f"deb {mirror()} {suite} main\ndeb {mirror('Debian-Security')} {suite}-security main\n"


def mirror_settings() -> list[str]:
    """How the host's apt reaches its mirror, which may be a snapshot or behind a proxy."""
    names = ["Acquire::Check-Date", "Acquire::Check-Valid-Until", "Acquire::http::Proxy"]
    return run(tool("apt-config", "apt"), "dump", "--no-empty", *names).splitlines()


def bootstrap(directory: Path, suite: str, packages: Iterable[str], *options: str) -> Path:
    """Make a root in `directory`, or keep the one that was made there in the same way."""
    if os.geteuid() != 0:
        raise HarnessError("this test makes a chroot: run it as root")
    arguments = [f"--include={','.join(sorted(packages))}", *options, suite]
    stamp = directory / ".bootstrapped"
    with locked(directory):
        if stamp.exists() and stamp.read_text() == shlex.join(arguments):
            return directory
        run("rm", "-rf", "--one-file-system", directory)
        command = ["unshare", "--mount", tool("mmdebstrap", "mmdebstrap"), "--variant=essential"]
        command += [f"--dpkgopt={option}" for option in DPKG_OPTIONS]
        command += [f"--aptopt={setting}" for setting in mirror_settings()]
        run(*command, *arguments, directory, mirror())
        stamp.write_text(shlex.join(arguments))
    return directory


def download_hook(packages: str) -> str:
    """An option of mmdebstrap that leaves these packages' files in the root's /srv/debs."""
    download = f'APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get download {packages}'
    return f'--customize-hook=mkdir "$1/srv/debs" && cd "$1/srv/debs" && {download}'


@dataclass(frozen=True)
class Chroot:
    """Each command has its own mounts, processes and empty network, which end with it."""

    root: Path
    shared: Mapping[str, Path] = field(default_factory=dict)
    """The host's files and directories that it can read, by their paths in the root."""

    def mounts(self) -> list[list[str]]:
        """The commands that assemble the root and change to it."""
        steps = [["mount", "--bind", ".", "."], ["cd", str(self.root)]]
        for inside, outside in self.shared.items():
            target = self.root / inside.lstrip("/")
            (target if outside.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
            target.touch()
            steps += [["mount", "--bind", "--read-only", str(outside), str(target)]]
        return steps

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        """Run a script under `sh -e`, whatever its status. Its errors are part of its output."""
        steps = [*self.mounts(), ["mount", "-t", "proc", "proc", "proc"]]
        steps += [["exec", tool("chroot", "coreutils"), ".", "env", "-i", *ENVIRONMENT]]
        steps[-1] += ["sh", "-ec", script]
        namespaces = ["--mount", "--net", "--pid", "--kill-child"]
        return subprocess.run(
            ["unshare", *namespaces, "sh", "-ec", "\n".join(map(shlex.join, steps))],
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def run(self, script: str) -> str:
        done = self.attempt(script)
        if done.returncode != 0:
            raise HarnessError(
                f"`{script}` failed in {self.root} with status {done.returncode}:\n{done.stdout}"
            )
        return done.stdout
