# SPDX-License-Identifier: GPL-2.0-only
"""The cloud flavour. `make test-full` builds it first."""

import pytest

from flavours import stock_kernel


@pytest.fixture(scope="session")
def stock():
    return stock_kernel()
