# SPDX-License-Identifier: GPL-2.0-only
"""Modules build against the -devel package, also after the compiler has changed."""

from pathlib import Path

import pytest

from rpm_root import build_sample, install, kernel_compiler

pytestmark = pytest.mark.long


@pytest.mark.parametrize(("kind", "status"), [("sound", 0), ("broken", 1)])
def test_module_has_its_checks_unless_the_plugin_is_taken_away(root, modules, kind, status):
    (root.shared["/scratch"] / "check.ko").write_bytes(modules[kind].read_bytes())
    assert root.attempt("krx-modtool check /scratch/check.ko").returncode == status


def test_compiler_update_rebuilds_the_plugin(root):
    compiler = kernel_compiler()
    # As after an update, the compiler loads neither the shipped plugin nor the last one built.
    root.run(f"""
        truncate --size 0 /usr/lib/krx/gcc-plugin/krx.so /var/lib/krx-gcc-plugin/{compiler}/krx.so
    """)
    before = root.attempt(build_sample())
    assert before.returncode != 0
    assert f"run 'update-krx-plugin {compiler}' as root" in before.stdout

    log = install(root, "gcc-update", files={"/usr/lib/gcc/update": Path("/dev/null")})
    assert "Rebuilding the kR^X plugin" in log
    root.run(f"{build_sample()}\nkrx-modtool check /tmp/sample/krx_sample_00.ko")
