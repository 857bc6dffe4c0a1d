# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark counts compares with a limit, and no other mention of one."""

from bench import binaries, syscalls
from harness.host import run

SOURCE = """
    .text
    cmp $_krx_edata, %rax               # 6 bytes
    cmp $_krx_edata, %r9                # 7
    mov $_krx_edata, %rsi               # 7, not a check
    .section .text.unlikely, "ax"
    cmp _krx_percpu_limit(%rip), %rbx   # 7
    cmp $other, %rbx                    # 7, not a check
    .data
    .quad _krx_edata
"""


def test_checks_and_text_are_counted(tmp_path):
    run("as", "-o", tmp_path / "sample.o", stdin=SOURCE)
    assert binaries.count([tmp_path / "sample.o"]) == binaries.Code(checks=3, text_bytes=34)


def test_targets_are_judged():
    assert list(syscalls.targets({"level 3": 15, "level 4": 14}).values()) == [True, True]
    assert list(syscalls.targets({"level 3": 15, "level 4": 15}).values()) == [False, False]
    assert not syscalls.targets({"level 0": 99})
