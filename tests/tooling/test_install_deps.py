# SPDX-License-Identifier: GPL-2.0-only
"""scripts/install-deps.sh, with stand-ins for apt and dpkg so that nothing is installed."""

import subprocess

import pytest

from harness.host import ROOT

STAND_INS = {
    # Everything but $MISSING is installed.
    "dpkg-query": 'shift 3; for p; do [ "$p" = "$MISSING" ] || echo "installed $p"; done',
    "apt-get": 'echo "apt-get $*"; exit "${APT_STATUS-0}"',
    "sudo": 'exec "$@"',
    "gcc": """case $1 in
        -dumpversion) echo 14 ;;
        *) echo "${GCC_HOME-/usr/lib/gcc/14}/${1#*=}" ;;
    esac""",
    "cargo": 'echo "cargo ${CARGO_VERSION-1.85.0} (hash)"',
}


@pytest.fixture
def install(tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def run_script(*groups, **env):
        command = [ROOT / "scripts/install-deps.sh", *groups]
        env["PATH"] = f"{tmp_path}:/usr/bin:/bin"
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return run_script


def test_nothing_happens_when_all_is_present(install):
    done = install("plugin", "modtool", "kernel", "guest", "test", "lint")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_only_what_is_missing_is_installed(install):
    lines = install("plugin", "guest", MISSING="gcc-14-plugin-dev").stdout.splitlines()
    assert lines[0] == "Installing with apt: gcc-14-plugin-dev"
    assert lines[-1].endswith(" install gcc-14-plugin-dev")


def test_gcc_from_elsewhere_brings_its_own_plugin_headers(install, tmp_path):
    elsewhere = {"GCC_HOME": str(tmp_path), "MISSING": "gcc-14-plugin-dev"}
    done = install("plugin", **elsewhere)
    assert done.returncode == 2
    assert "has no plugin headers, and would hide Debian's GCC" in done.stderr

    (tmp_path / "plugin/include").mkdir(parents=True)
    (tmp_path / "plugin/include/gcc-plugin.h").touch()
    done = install("plugin", **elsewhere)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_another_groups_package_is_left_alone(install):
    assert install("guest", MISSING="shellcheck").stdout == ""


@pytest.mark.parametrize(
    "group, env, advice",
    [
        ("modtool", {"CARGO_VERSION": "1.84.1"}, "rustup update"),
        ("guest", {"MISSING": "cpio", "APT_STATUS": "100"}, "apt failed"),
        ("gust", {}, "no group is named 'gust'"),
    ],
)
def test_failure_says_what_to_do(install, group, env, advice):
    done = install(group, **env)
    assert done.returncode == 2
    assert advice in done.stderr
