# SPDX-License-Identifier: GPL-2.0-only
"""The plugin loads into one build of GCC, wherever that is installed."""

import pytest

from harness.host import PLUGIN, run
from plugin_toolchain import CC, try_compile


def load_with(directory, old, new):
    """Load a plugin whose record of its compiler has been edited."""
    content = PLUGIN.read_bytes()
    assert old.encode() in content
    edited = directory / "krx.so"
    edited.write_bytes(content.replace(old.encode(), new.encode()))
    return try_compile("", f"-fplugin={edited}")


def test_another_prefix_is_accepted(tmp_path):
    prefix = PLUGIN.read_bytes().split(b"--prefix=/")[1][:1].decode()
    done = load_with(tmp_path, f"--prefix=/{prefix}", "--prefix=/_")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("part", ["--prefix", "--with-pkgversion", "--enable-languages", "version"])
def test_any_other_difference_is_refused(tmp_path, part):
    old = run(CC, "-dumpfullversion").strip() if part == "version" else part
    done = load_with(tmp_path, old, f"_{old[1:]}")
    assert done.returncode == 1
    assert "the plugin was built for another GCC" in done.stderr
