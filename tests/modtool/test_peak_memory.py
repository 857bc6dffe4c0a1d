# SPDX-License-Identifier: GPL-2.0-only
"""The verifier's memory grows with each table that it keeps by instruction."""

from bench_limits import SOUND_CAP_MIB, largest_sound
from shipping import measure


def test_the_largest_sound_module_stays_under_the_cap(tmp_path):
    module = tmp_path / "large.ko"
    module.write_bytes(largest_sound())
    result = measure("check", module)
    module.unlink()
    assert result.status == 0
    assert result.memory < SOUND_CAP_MIB
