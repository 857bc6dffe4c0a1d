# SPDX-License-Identifier: GPL-2.0-only
"""Every read of the kernel is proven or reviewed, and its build insists on that."""

import json
import re
import shutil
import subprocess

import pytest

from harness.host import MODTOOL, ROOT, run


def test_vmlinux_passes_with_a_short_reviewed_list(protected_kernel):
    vmlinux = protected_kernel.tree / "vmlinux"
    (report,) = json.loads(run(MODTOOL, "check", "--json", vmlinux))["files"]
    reviewed = {entry["function"]: entry["findings"] for entry in report["reviewed"]}
    assert report["statistics"]["checks"] > 10_000
    # One copy opens the protection key, and the other serves the other back ends.
    assert reviewed["__krx_read_code"] == 2
    assert len(reviewed) <= 50
    assert run(MODTOOL, "check", vmlinux).endswith(f", reviewed functions: {len(reviewed)})\n")


@pytest.fixture
def tree(protected_kernel, tmp_path):
    """As much of a built tree as the build's last step looks at."""
    for name in ".config", "vmlinux", "System.map":
        shutil.copy(protected_kernel.tree / name, tmp_path)
    shutil.copy(protected_kernel.modules[0], tmp_path / "module.ko")
    (tmp_path / "modules.order").write_text("module.o\n")
    (tmp_path / "arch/x86/boot").mkdir(parents=True)
    (tmp_path / "arch/x86/boot/bzImage").touch()
    return tmp_path


def verify(tree, modtool=MODTOOL):
    command = [ROOT / "kernel-patches/verify.sh", tree, modtool]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (tree / "arch/x86/boot/bzImage").exists() == (done.returncode == 0)
    return done


def remove_first_check(tree, function):
    vmlinux = tree / "vmlinux"
    listing = run("objdump", f"--disassemble={function}", "--file-offsets", vmlinux)
    start = int(re.search(r"File Offset: (0x\w+)", listing)[1], 16)
    limit = re.search(r"(\w{8}) . _krx_edata$", (tree / "System.map").read_text(), re.MULTILINE)
    content = bytearray(vmlinux.read_bytes())
    place = content.index(int(limit[1], 16).to_bytes(4, "little"), start)
    content[place : place + 4] = b"\xff" * 4
    vmlinux.write_bytes(content)


def test_build_accepts_the_kernel_as_it_is(tree):
    assert "vmlinux: passed" in verify(tree).stdout


@pytest.mark.parametrize(
    ("function", "is_listed"), [("commit_creds", True), ("rdmsr_safe_regs", False)]
)
def test_build_fails_on_an_unproven_read(tree, function, is_listed):
    remove_first_check(tree, function)
    rules = re.findall(rf"vmlinux: {function}\+0x\w+: ([\w-]+)", verify(tree).stderr)
    assert "unchecked-read" in rules
    assert ("bad-check-site" in rules) == is_listed


def test_build_fails_on_a_reviewed_count_that_is_not_exact(tree):
    vmlinux = tree / "vmlinux"
    entry = b"\n__krx_read_code unchecked-read="
    vmlinux.write_bytes(vmlinux.read_bytes().replace(entry + b"2", entry + b"3"))
    assert "reviewed with unchecked-read=3, but has unchecked-read=2" in verify(tree).stderr


def test_build_fails_on_an_unproven_module(tree, control_kernel):
    shutil.copy(control_kernel.modules[0], tree / "module.ko")
    assert "'module.ko' failed" in verify(tree).stderr


@pytest.mark.parametrize("kernel", ["protected_kernel", "control_kernel"])
def test_debug_information_past_the_size_limit_changes_no_verdict(tree, request, kernel):
    module, debug = tree / "module.ko", tree / "debug"
    run("truncate", "--size=257M", debug)
    original = request.getfixturevalue(kernel).modules[0]
    run("objcopy", f"--add-section=.debug_padding={debug}", original, module)
    assert subprocess.run([MODTOOL, "check", module], check=False).returncode == 2

    (tree / "modules.order").write_text("module.ko\n")
    command = [ROOT / "kernel-patches/verify-slice.sh", tree, MODTOOL, "."]
    in_slice, in_build = subprocess.run(command, capture_output=True, text=True), verify(tree)
    module.unlink()
    for done in in_slice, in_build:
        assert done.returncode == (kernel == "control_kernel")
        assert ("failed" in done.stderr) == (kernel == "control_kernel")


def test_build_fails_without_the_verifier(tree):
    assert "run 'make modtool'" in verify(tree, tree / "absent").stderr
