# SPDX-License-Identifier: GPL-2.0-only
"""The mutator."""

import json

import pytest

from harness.host import BUILD, ROOT, run


@pytest.fixture(scope="session")
def mutate():
    run("make", "-C", ROOT / "krx-modtool", f"O={BUILD}", "tools")
    # It fails, and lists them, if any mutant is neither refused as expected nor shown safe.
    return lambda *arguments: json.loads(run(BUILD / "bin/krx-mutate", *arguments))
