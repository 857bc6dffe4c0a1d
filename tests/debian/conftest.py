# SPDX-License-Identifier: GPL-2.0-only
"""The stages in a Debian machine's life. A case works on its own copy of a stage's disk.

    stock -> installed -> with_drivers -> upgraded
          -> troubled

With KRX_KEEP_STAGES=1 a run keeps the stages' disks, and starts from those that it finds.
"""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

pytest.register_assert_rewrite("debian_drivers", "debian_host")

from debian_disk import TIMEOUT, Disk  # noqa: E402
from debian_drivers import install_drivers  # noqa: E402
from debian_host import assert_runs_stock  # noqa: E402
from debian_packages import (  # noqa: E402
    APT,
    EXCEPTED,
    INSTALL_KRX,
    POLICY,
    REFUSED,
    UNBUILDABLE,
    Repository,
    write,
)
from debian_stock import SUITES, stock_disk  # noqa: E402

KEEP_STAGES = os.environ.get("KRX_KEEP_STAGES") == "1"
# A suite's cases share stages, so they stay with one worker.
WORKERS = [pytest.param(suite, marks=pytest.mark.xdist_group(suite.name)) for suite in SUITES]


@dataclass(frozen=True)
class Stage:
    disk: Disk
    output: str = ""
    """What apt printed on the way here."""

    @contextmanager
    def scratch(self, name):
        """A copy of the disk, which goes afterwards. The console's log stays beside it."""
        directory = self.disk.path.parent.with_name(f"case-{name}")
        shutil.rmtree(directory, ignore_errors=True)
        disk = self.disk.copy(directory / "disk.img")
        try:
            yield disk
        finally:
            disk.path.unlink()

    def then(self, name, step):
        """A fixture's body: the stage that `step` makes of this one."""
        directory = self.disk.path.parent.with_name(name)
        disk, log = Disk(directory / "disk.img"), directory / "apt.log"
        if not (KEEP_STAGES and log.exists() and disk.path.exists()):
            shutil.rmtree(directory, ignore_errors=True)
            log.write_text(step(self.disk.copy(disk.path)))
        yield Stage(disk, log.read_text())
        if not KEEP_STAGES:
            disk.path.unlink()


@pytest.fixture(scope="session", params=WORKERS, ids=lambda suite: suite.name)
def suite(request):
    return request.param


@pytest.fixture(scope="session")
def first(suite):
    return Repository(suite, revision=1)


@pytest.fixture(scope="session")
def second(suite):
    return Repository(suite, revision=2)


@pytest.fixture(scope="session")
def stock(suite):
    return Stage(stock_disk(suite))


@pytest.fixture(scope="session")
def installed(suite, stock, first):
    """Booted on its stock kernel, the machine has installed kR^X."""

    def step(disk):
        with disk.shell() as shell:
            first.offer(shell)
        with disk.boot() as guest:
            assert_runs_stock(guest, suite.stock_release)
            return guest.run(INSTALL_KRX.replace("apt-get", "apt"), TIMEOUT).output

    yield from stock.then("installed", step)


@pytest.fixture(scope="session")
def with_drivers(suite, installed):
    def step(disk):
        with disk.shell() as shell:
            return install_drivers(suite, shell)

    yield from installed.then("with-drivers", step)


@pytest.fixture(scope="session")
def upgraded(with_drivers, second):
    """The admin has excepted a driver that loads in the initramfs. Then came revision 2."""

    def step(disk):
        with disk.shell() as shell:
            write(shell.root / "etc/krx/policy.toml", POLICY)
            shell.run("echo excepted >>/etc/initramfs-tools/modules")
            shell.run(f"{APT} install {EXCEPTED.package(shell)}")
            second.offer(shell)
            return shell.run(f"{APT} full-upgrade")

    yield from with_drivers.then("upgraded", step)


@pytest.fixture(scope="session")
def troubled(stock, first):
    """Before kR^X came, the machine had a driver that is refused and one that does not build."""

    def step(disk):
        with disk.shell() as shell:
            shell.run(f"{APT} install {REFUSED.package(shell)} {UNBUILDABLE.package(shell)}")
            first.offer(shell)
            return shell.run(INSTALL_KRX)

    yield from stock.then("troubled", step)
