# SPDX-License-Identifier: GPL-2.0-only
"""The README, and the pages for those who build and change the parts."""

import signal

import pytest

from driver import write_driver
from harness.manual import block, quoted
from newcomer import CHECKOUT, passed

pytestmark = pytest.mark.long

FIRST_SCREEN = block("README", "make demo")
MODTOOL = block("modtool", "make modtool")
PLUGIN = block("plugin", "make plugin")
PLUGIN_EXAMPLE = block("plugin", "-fplugin=")
PLUGIN_TESTS = block("plugin", "make test-csmith")
KERNEL = block("kernel", "make kernel")
SLICE = block("kernel", "make slice")
QUILT = block("kernel", "quilt push")
UPDATE = block("kernel", "make update")
SOME_CASES = block("testing", "-m pytest")


def test_readme(user):
    assert "make demo" in user.run(quoted("README", "make help"))
    demo, test = FIRST_SCREEN.commands
    assert "krx: violation" in user.run(demo)
    assert passed(user.run(test))


def test_modtool(user):
    user.run(MODTOOL.text.replace("…", "/tmp/staged"))
    assert "audit" in user.run("/tmp/staged/usr/sbin/krx-modtool --help")
    assert list(user.root.glob("tmp/staged/**/system/krx-policy.service"))


def test_plugin(user):
    user.run(PLUGIN.text.replace("…", "/tmp/staged"))
    user.run("ls /tmp/krx-14/krx.so /tmp/staged/usr/sbin/update-krx-plugin")

    *build, below, above = PLUGIN_EXAMPLE.commands
    for compiler, status in [("-fplugin=", 128 + signal.SIGILL), ("-DCONTROL=", 0)]:
        user.run("\n".join([*build, below]).replace("-fplugin=", compiler))
        assert user.attempt(f"{above}\nexit")[0] == status


def test_plugin_tests(user):
    assert len(passed(user.run(PLUGIN_TESTS.text))) == 2


def test_kernel(user):
    write_driver(CHECKOUT / "my-driver")
    user.run("sudo chown -R new: my-driver")
    user.run(KERNEL.text)
    assert ": passed" in user.run("build/bin/krx-modtool check my-driver/my-driver.ko")
    user.run("ls build/kernel/mini-off/vmlinux; cd build/kernel/mini; ls vmlinux")
    check = quoted("kernel", "krx-modtool check vmlinux")
    assert "__krx_read_code" in user.run(f"cd build/kernel/mini; ../../bin/{check}")
    symbolize = quoted("debugging", "symbolize/krx-symbolize --debug build/kernel/mini")
    assert "fs/read_write.c" in user.run(f"echo vfs_read+0x10/0x1000 | {symbolize}")


def test_slice(user):
    user.run(SLICE.text)
    assert (CHECKOUT / "build/kernel/generic-trial/drivers/nvme/host/nvme.o").exists()


def test_quilt(user):
    (user.root / "tmp/edit").write_text('echo "/* An edit. */" >>"$1"')
    user.run(f"export EDITOR='sh /tmp/edit'\n{QUILT.text}")
    changed = user.run("git status --porcelain").split()
    assert changed == ["M", "kernel-patches/patches/x86-krx-report-failed-range-checks.patch"]
    assert "+/* An edit. */" in user.run("git diff")


def test_update(user):
    assert "CONFLICT" not in user.run(UPDATE.text)
    assert (CHECKOUT / "build/kernel/mini/arch/x86/boot/bzImage").exists()


def test_some_cases(user):
    user.run("make deps-plugin+modtool+kernel+guest+test modtool test-kernels")
    assert len(passed(user.run(SOME_CASES.text))) == 3


def test_symbolize(user):
    user.run("make deps-kernel")
    user.run(f"sudo {quoted('packaging', 'make -C symbolize install')}")
    assert "--debug" in user.run("cd /; krx-symbolize --help")


def test_clean(user):
    """In a second clone, so that the other cases keep their kernels."""
    user.run("git clone . /tmp/krx; cd /tmp/krx; make debs FLAVOUR=; make plugin")
    user.run(f"cd /tmp/krx; {quoted('packaging', 'make clean')}")
    assert [path.name for path in (user.root / "tmp/krx/build").iterdir()] == ["dist"]
