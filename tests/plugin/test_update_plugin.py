# SPDX-License-Identifier: GPL-2.0-only
"""update-krx-plugin, with a tiny plugin in place of the real one, which takes long to build."""

import subprocess

import pytest

from harness.host import ROOT, run

SOURCE = "int plugin_is_GPL_compatible; int plugin_init(void) { return STALE; }"
MAKEFILE = "all:\n\tmkdir $(O) && $(CC) -shared -fPIC -DSTALE=0 src/plugin.c -o $(O)/krx.so\n"


class Installation:
    def __init__(self, root):
        self.root = root
        self.shipped = root / "usr/lib/krx/gcc-plugin"
        self.in_use = root / "var/lib/krx-gcc-plugin/gcc/krx.so"
        (self.shipped / "src").mkdir(parents=True)
        (self.shipped / "src/plugin.c").write_text(SOURCE)
        (self.shipped / "Makefile").write_text(MAKEFILE)
        self.ship(stale=True)

    def ship(self, stale):
        flags = ["-shared", "-fPIC", f"-DSTALE={int(stale)}"]
        run("gcc", *flags, "src/plugin.c", "-o", "krx.so", cwd=self.shipped)

    def update(self, *arguments, status=0):
        command = [ROOT / "plugin/update-krx-plugin", *arguments]
        env = {"KRX_ROOT": str(self.root), "PATH": "/usr/bin", "MAKEFLAGS": "--dry-run"}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


def test_refused_plugin_is_rebuilt_once_for_each_source(installation):
    assert "Rebuilding" in installation.update()
    run("gcc", f"-fplugin={installation.in_use}", "-fsyntax-only", "-xc", "-")
    assert installation.update() == ""
    (installation.shipped / "src/plugin.c").write_text(f"{SOURCE}\n")
    assert "Rebuilding" in installation.update()


def test_shipped_plugin_replaces_a_rebuilt_one(installation):
    installation.update()
    installation.ship(stale=False)
    assert installation.update() == ""
    assert installation.in_use.readlink() == installation.shipped / "krx.so"


def test_failed_build_says_what_to_install_and_keeps_the_old_plugin(installation):
    installation.update()
    before = installation.in_use.read_bytes()
    (installation.shipped / "src/plugin.c").write_text("#include <absent.h>\n")
    output = installation.update(status=1)
    assert "absent.h" in output
    assert "plugin headers of the same build as gcc" in output
    assert installation.in_use.read_bytes() == before


def test_removed_compiler_is_forgotten(installation):
    gone = installation.in_use.parents[1] / "gcc-0"
    gone.mkdir(parents=True)
    installation.update()
    assert not gone.exists()


@pytest.mark.parametrize("name", ["gcc-0", "/usr/bin/gcc", "..", "", "gcc\x1b[2J"])
def test_bad_name_is_refused(installation, name):
    output = installation.update("gcc", name, status=1)
    assert "is not a compiler on the PATH" in output
    assert "\x1b" not in output
