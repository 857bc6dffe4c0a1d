# SPDX-License-Identifier: GPL-2.0-only
"""The answers that the kernel's gate gets."""

import os
import shutil
import subprocess

import pytest

from harness.host import MODTOOL, run, tool
from shipping import BARE_READ, assemble, broken, diversified, hiding, sound


def request(module, required=b""):
    return b"krx-gate 1 %d%s\n" % (len(module), required) + module


def ask(content, command=(MODTOOL, "kernel-helper")):
    done = subprocess.run(command, input=content, stdout=subprocess.PIPE, env={}, check=True)
    greeting, *lines, end = done.stdout.decode("ascii").split("\n")
    assert (greeting, end) == ("krx-gate 1", "")
    assert all(line.isprintable() for line in lines)
    return lines


def test_a_sound_module_passes():
    assert ask(request(sound())) == ["pass"]


def test_data_imports_come_before_the_pass():
    module = assemble("mov jiffies(%rip), %rax; add boot_cpu_data(%rip), %rax; ret")
    assert ask(request(module)) == ["data-import boot_cpu_data", "data-import jiffies", "pass"]


def test_a_refusal_names_rule_and_place():
    assert ask(request(broken())) == ["refuse unchecked-read entry+0x0"]
    twice = assemble("mov (%rsi), %rcx; " + BARE_READ)
    assert ask(request(twice)) == ["refuse unchecked-read entry+0x0 and 1 more"]


def test_the_request_can_ask_for_entropy():
    module = diversified([13, 13, 13], units=False)
    assert ask(request(module)) == ["pass"]
    assert ask(request(module, b" bits=32 percent=75 movable=0")) == ["pass"]
    assert ask(request(module, b" bits=32 percent=76 movable=0")) == [
        "refuse low-entropy 3 of 4 functions reach 32 bits and the policy asks for 76%; "
        "the first that falls short is entry"
    ]
    (line,) = ask(request(module, b" bits=33 percent=1 movable=0"))
    assert line.startswith("refuse low-entropy 0 of 4 ")


def test_the_request_can_ask_for_movable_functions():
    required = b" bits=0 percent=50 movable=1"
    assert ask(request(diversified([1]), required)) == ["pass"]
    (line,) = ask(request(diversified([1], units=False), required))
    assert line.startswith("refuse not-movable 0 of 2 functions are movable")


@pytest.mark.parametrize("built", ["xor", "decoy", "off"])
@pytest.mark.parametrize("wanted", ["xor", "decoy", "off"])
def test_the_request_can_ask_for_the_kernels_scheme(built, wanted):
    refusal = (
        f"refuse wrong-return-scheme built with retaddr={built}, and the kernel needs "
        f"retaddr={wanted}; rebuild it against this kernel's headers"
    )
    assert ask(request(hiding(built))) == ["pass"]
    for diversity in ("", " bits=0 percent=100 movable=0"):
        required = f"{diversity} retaddr={wanted}".encode()
        assert ask(request(hiding(built), required)) == ["pass" if built == wanted else refusal]
        assert ask(request(sound(), required)) == ["pass"]
    (line,) = ask(request(hiding(wanted), f" bits=1 percent=1 movable=0 retaddr={wanted}".encode()))
    assert line.startswith("refuse low-entropy ")


@pytest.mark.parametrize("name", [b"x\npass\n", b"x y z w", b"x\xc3\xa9\x7fabc"])
def test_an_import_cannot_write_the_answer(name):
    module = assemble("mov jiffies(%rip), %rax; ret").replace(b"jiffies", name)
    (line,) = ask(request(module))
    assert line.startswith("refuse unverifiable an import's name")


def test_the_detail_is_short_ascii():
    name = "f" * 300
    code = f"ret; .globl {name}; .type {name}, @function; {name}: mov (%rsi), %rcx; {BARE_READ}"
    module = assemble(f"{code}; .size {name}, . - {name}").replace(b"ffffff", b"f\n\xc3\xa9ff")
    (line,) = ask(request(module))
    detail = line.removeprefix("refuse unchecked-read ")
    assert (len(detail), detail[-11:]) == (160, " and 1 more")


def test_the_answer_is_at_most_one_mebibyte():
    def reads(count):
        code = "".join(f"mov {'s' * 500}{number:04}(%rip), %rax\n" for number in range(count))
        return ask(request(assemble(f"{code}ret")))

    assert reads(2000)[-1] == "pass"
    assert reads(2100) == ["refuse unverifiable the names of the data imports take more than 1 MiB"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: b"",
        lambda: request(b""),
        lambda: request(b"junk"),
        lambda: request(sound())[:-1],
        lambda: request(sound()).replace(b"krx-gate 1", b"krx-gate 2"),
        lambda: request(sound(), b" bits=0"),
        lambda: request(sound(), b" bits=0 percent=0 movable=0"),
        lambda: request(sound(), b" bits=0 percent=1 movable=0 novelty=1"),
        lambda: request(sound(), b" retaddr=rot13"),
        lambda: request(sound(), b" retaddr=xor retaddr=xor"),
        lambda: request(sound(), b" retaddr=xor bits=0 percent=1 movable=0"),
        lambda: b"krx-gate 1 -1\n",
        lambda: b"krx-gate 1 %d\n" % (1 << 60),
    ],
)
def test_a_bad_request_is_refused(make):
    (line,) = ask(make())
    assert line.startswith("refuse unverifiable ")


def test_the_program_is_static():
    assert "INTERP" not in run("readelf", "--program-headers", MODTOOL)
    assert "NEEDED" not in run("readelf", "--dynamic", MODTOOL)


def test_it_works_in_an_empty_root_with_standard_error_closed(tmp_path):
    shutil.copy(MODTOOL, tmp_path)
    # Root needs no user namespace, and inside a chroot would get none.
    as_root = ["--map-root-user"] if os.geteuid() else []
    confined = [tool("unshare", "util-linux"), *as_root, f"--root={tmp_path}"]
    command = ["/bin/sh", "-c", 'exec "$@" 2>&-', "-", *confined, "/krx-modtool", "kernel-helper"]
    assert ask(request(sound()), command) == ["pass"]
