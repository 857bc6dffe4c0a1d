# SPDX-License-Identifier: GPL-2.0-only
"""The verifier's verdict on the modules that the kernels build."""

import json
import re
import subprocess

import pytest

from harness.host import MODTOOL, run, tool
from harness.kernel import LEVEL_PROFILES, Kernel


def check(files, *arguments):
    done = subprocess.run(
        [MODTOOL, "check", "--json", *arguments, *files],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode in (0, 1), done.stderr
    reports = json.loads(done.stdout)["files"]
    assert len(reports) == len(files) > 0
    return done.returncode, reports


def assert_all_pass(modules):
    status, reports = check(modules)
    assert {report["path"]: report["findings"] for report in reports if report["findings"]} == {}
    assert all(report["statistics"]["checks"] > 0 for report in reports)
    assert status == 0


def test_every_protected_module_passes(protected_kernel):
    assert_all_pass(protected_kernel.modules)


@pytest.mark.long
@pytest.mark.parametrize("level", range(4))
def test_every_module_passes_at_a_lower_level(level):
    assert_all_pass(Kernel.mini(LEVEL_PROFILES[level]).modules)


def test_stripped_modules_pass(protected_kernel, tmp_path):
    for module in protected_kernel.modules:
        run(tool("strip", "binutils"), "-g", "-o", tmp_path / module.name, module)
    assert_all_pass(sorted(tmp_path.iterdir()))


def test_every_unprotected_module_fails_with_function_and_offset(control_kernel):
    status, reports = check(control_kernel.modules)
    assert status == 1
    for report in reports:
        reads = [found for found in report["findings"] if found["rule"] == "unchecked-read"]
        assert reads, report["path"]
        for found in reads:
            assert found["location"] == f"{found['function']}+{found['function_offset']:#x}"


def shares(kernel):
    """Of all the modules' functions: those that reach 30 bits, and those that are movable."""
    _, reports = check(kernel.modules, "--below-bits=30")

    def total(part, key):
        return sum(report[part][key] for report in reports)

    functions = total("diversity", "functions")
    lasting = functions - total("diversity", "init_functions")
    return 1 - total("below", "count") / functions, total(
        "diversity", "movable_functions"
    ) / lasting


def test_only_protected_modules_are_diversified(protected_kernel, control_kernel):
    assert min(shares(protected_kernel)) >= 0.97
    assert max(shares(control_kernel)) < 0.03


def test_objdump_finds_a_read_at_each_finding(control_kernel):
    (module,) = (module for module in control_kernel.modules if module.name == "loop.ko")
    listing = run(tool("objdump", "binutils"), "-d", "--no-show-raw-insn", "-j", ".text", module)
    instructions = {}
    for line in listing.splitlines():
        if label := re.fullmatch(r"([0-9a-f]+) <(.+)>:", line):
            start, function = int(label[1], 16), label[2]
        elif instruction := re.fullmatch(r" *([0-9a-f]+):\t(.+)", line):
            instructions[f"{function}+{int(instruction[1], 16) - start:#x}"] = instruction[2]
    _, (report,) = check([module])
    findings = [
        found
        for found in report["findings"]
        if (found["rule"], found["section"]) == ("unchecked-read", ".text")
    ]
    assert len(findings) > 100
    for found in findings:
        assert re.search(r"\(.*%r", instructions[found["location"]]), found
