# SPDX-License-Identifier: GPL-2.0-only
"""The apt repositories that `make test-debian` builds."""

import pytest

from harness.host import BUILD, HarnessError

SUITES = ["bookworm", "trixie"]
WORKERS = [pytest.param(suite, marks=pytest.mark.xdist_group(suite)) for suite in SUITES]


@pytest.fixture(scope="session", params=WORKERS)
def suite(request):
    return request.param


@pytest.fixture(scope="session")
def repository(suite):
    directory = BUILD / "dist/apt" / suite
    if not (directory / "Packages").exists():
        raise HarnessError(f"{directory} is missing: run `make debs SUITE={suite} PROFILE=drivers`")
    return directory


@pytest.fixture(scope="session")
def changes(repository):
    return max(repository.glob("*.changes"), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="session")
def debs(changes):
    """The latest build's binary packages, by name."""
    names = {word for word in changes.read_text().split() if word.endswith(".deb")}
    return {name.partition("_")[0]: changes.parent / name for name in names}
