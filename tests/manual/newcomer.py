# SPDX-License-Identifier: GPL-2.0-only
"""A user with sudo and a clone of the last commit, on a Debian that has little more than make.

Every case gets that system anew, so a command that needs a package has to install it. The home
directory stays, so a kernel is compiled once.
"""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.chroot import apt_sources, bootstrap
from harness.host import BUILD, ROOT, HarnessError, run
from harness.manual import quoted

SUITE = os.environ.get("KRX_MANUAL_SUITE", "trixie")
WORK = BUILD / "tests/manual" / SUITE
HOME = WORK / "home"
CHECKOUT = HOME / "krx"
KEY_ID = "you@example.org"
# The host may reach its mirror and the crates only by its own names and certificates.
FROM_THE_HOST = ["/etc/hosts", "/etc/resolv.conf", "/usr/local/share/ca-certificates"]

SET_UP = """
    update-ca-certificates; apt-get -qq update
    useradd --shell /bin/bash --no-create-home new
    chown new: /home/new
    echo 'new ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/new
    echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
"""
CLONE = """
    git init --quiet krx; cd krx
    git fetch --quiet /srv/krx.bundle HEAD
    git reset --quiet --hard FETCH_HEAD; git clean --quiet --force -d
    # With one seed for all package builds, ccache can serve the second.
    [ -e ../seed ] || head -c 32 /dev/urandom >../seed
"""
# Not a chroot, in which the kernel would refuse user namespaces.
ENTER = """
    mount --bind "$1" "$1"; cd "$1"
    mount --bind "$2" home/new
    mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
    pivot_root . mnt; umount --lazy /mnt
    exec env -i /usr/sbin/runuser --login "$3" --command "$4"
"""


@dataclass(frozen=True)
class Newcomer:
    root: Path
    log: Path
    """Grows while a command runs, which can be for hours."""

    def attempt(self, script: str, user: str = "new") -> tuple[int, str]:
        """Type a script in the checkout, up to the first failure. Return its status and output."""
        login = f"export SEED=~/seed; [ ! -d krx ] || cd krx; exec bash -ec {shlex.quote(script)}"
        command = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, "sh"]
        with self.log.open("a+", errors="replace") as log:
            print(f"$ {script}", file=log, flush=True)
            start = log.tell()
            status = subprocess.call(
                [*command, str(self.root), str(HOME), user, login],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            log.seek(start)
            return status, log.read()

    def run(self, script: str, user: str = "new") -> str:
        status, output = self.attempt(script, user)
        if status != 0:
            raise HarnessError(f"`{script}` failed with status {status}:\n{output[-6000:]}")
        return output

    def make_a_key(self) -> None:
        """The options stand for an empty answer to the question for a passphrase."""
        make = quoted("packaging", f"gpg --quick-generate-key {KEY_ID}")
        make = make.replace("gpg", "gpg --batch --passphrase ''")
        self.run(f"gpg --list-secret-keys {KEY_ID} || {make}")


def passed(output: str) -> list[int]:
    """How many cases passed, for each run of pytest in which none failed."""
    return [int(count) for count in re.findall(r"^=+ (\d+) passed", output, re.MULTILINE)]


def arrive(name: str) -> Newcomer:
    packages = ["ca-certificates", "git", "make", "sudo"]
    pristine = bootstrap(WORK / "pristine", SUITE, packages, "--variant=important")
    newcomer = Newcomer(WORK / "roots" / name, WORK / f"{name}.log")
    leave(newcomer)
    newcomer.log.unlink(missing_ok=True)
    for directory in HOME, newcomer.root.parent:
        directory.mkdir(exist_ok=True)
    run("cp", "--archive", pristine, newcomer.root)
    run("cp", "--recursive", "--dereference", "--parents", *FROM_THE_HOST, newcomer.root)
    (newcomer.root / "etc/apt/sources.list").write_text(apt_sources(SUITE))
    (newcomer.root / "home/new").mkdir()
    run("git", "-C", ROOT, "bundle", "create", newcomer.root / "srv/krx.bundle", "HEAD")
    newcomer.run(SET_UP, "root")
    newcomer.run(f"cd; {CLONE}")
    return newcomer


def leave(newcomer: Newcomer) -> None:
    if newcomer.root.exists():
        shutil.rmtree(newcomer.root)
