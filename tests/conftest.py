# SPDX-License-Identifier: GPL-2.0-only
"""The kernels under test. The tests never build one; `make test` does that first."""

from pathlib import Path

import pytest

from harness.kernel import Kernel


def pytest_addoption(parser):
    parser.addoption("--kernel", type=Path, default=Kernel.mini().tree, help="protected tree")
    parser.addoption(
        "--control", type=Path, default=Kernel.mini("off").tree, help="unprotected tree"
    )


@pytest.fixture(scope="session")
def protected_kernel(request):
    return Kernel(request.config.getoption("--kernel").resolve())


@pytest.fixture(scope="session")
def control_kernel(request):
    return Kernel(request.config.getoption("--control").resolve())
