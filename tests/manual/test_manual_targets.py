# SPDX-License-Identifier: GPL-2.0-only
"""The targets that the manual names outside its scripts. Most judge their own results."""

import re

import pytest

from harness.manual import quoted
from newcomer import passed

pytestmark = pytest.mark.long

# What the pages ask to have run before, as far as it installs and builds.
AS_MAKE_TEST = "make deps-plugin+modtool+kernel+guest+test modtool test-kernels"

TESTS = ["backends", "boot", "csmith", "long", "mutants"]
TESTS_AS_ROOT = ["cloud", "compilers", "debian", "generic", "rpm"]


def ends_in_passes(output):
    return passed(output.splitlines()[-1])


def test_lint(user):
    assert "Success: no issues found" in user.run(quoted("testing", "make lint"))


def test_ci(user):
    assert ends_in_passes(user.run(quoted("testing", ".ci/run")))


@pytest.mark.parametrize("name", TESTS)
def test_suite(user, name):
    assert ends_in_passes(user.run(quoted("testing", f"make test-{name}")))


@pytest.mark.parametrize("name", TESTS_AS_ROOT)
def test_suite_as_root(user, name):
    status, advice = user.attempt(quoted("testing", f"make test-{name}"))
    assert status == 2
    assert ends_in_passes(user.run(re.search("Run: (.*)", advice)[1]))


def test_root_goes_first(user):
    """In a clone of its own, since the one at home has been built in."""
    as_root = quoted("testing", "sudo make test-compilers BUILD=build/root")
    user.run(f"git clone . /tmp/krx; cd /tmp/krx; {as_root} PYTEST_FLAGS=--collect-only")
    assert user.run("cd /tmp/krx; find . -user root -prune -print").split() == ["./build/root"]
    user.run("cd /tmp/krx; make plugin")


@pytest.mark.parametrize(
    ("target", "result"),
    [("test", "test result: ok"), ("test-long", "test result: ok"), ("bench", "ns/byte")],
)
def test_verifier(user, target, result):
    user.run(AS_MAKE_TEST)
    assert result in user.run(quoted("verifier", f"make -C krx-modtool {target}"))


def test_after_saving_checks(user):
    output = user.run(quoted("architecture", "make test-mutants test-csmith bench-quick"))
    assert len(passed(output)) == 2
    assert "latency, mean" in output


def test_mutator(user):
    user.run("make modtool")
    user.run(quoted("verifier", "make -C krx-modtool tools"))
    assert "--sample" in user.run("build/bin/krx-mutate --help")


def test_fuzzers(user):
    user.run(AS_MAKE_TEST)
    user.run(quoted("modtool", "cargo install --locked cargo-fuzz@0.13.1"))
    table = user.run(quoted("modtool", "make -C krx-modtool fuzz SECONDS=720"))
    assert len(re.findall(r"^\| `\w+` \|", table, re.MULTILINE)) == 5


def test_audit_benchmark(user):
    assert "MiB" in user.run(quoted("modtool", "make bench-audit"))
