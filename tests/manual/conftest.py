# SPDX-License-Identifier: GPL-2.0-only
"""The manual's commands, as its readers would type them."""

import pytest

from newcomer import arrive, leave


@pytest.fixture
def user(request):
    newcomer = arrive(request.node.name.removeprefix("test_"))
    yield newcomer
    leave(newcomer)
