# SPDX-License-Identifier: GPL-2.0-only
"""The manual's commands, as its readers would type them."""

import re

import pytest

from newcomer import arrive, leave


@pytest.fixture
def user(request):
    newcomer = arrive("-".join(re.findall("[a-z0-9]+", request.node.name)[1:]))
    yield newcomer
    leave(newcomer)
