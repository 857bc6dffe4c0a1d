# SPDX-License-Identifier: GPL-2.0-only
"""The large flavours. `make test-full` builds them first."""

import pytest

from flavours import stock_kernel


@pytest.fixture(scope="session")
def stock():
    return stock_kernel()
