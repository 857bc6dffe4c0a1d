# SPDX-License-Identifier: GPL-2.0-only
"""`check` on modules as the real tools ship them, and on files that are no modules."""

import os
import pty
import random
import subprocess

import pytest

from harness.host import MODTOOL
from shipping import (
    BARE_READ,
    COMPRESSORS,
    MIB,
    assemble,
    broken,
    compress,
    cpio,
    deb,
    for_arm64,
    measure,
    rpm,
    sha256,
    sign,
    sound,
)

SOUND_PATH = f"lib/{'long/' * 30}a.ko"


def pair():
    return {SOUND_PATH: sound(), "lib/b.ko.xz": compress("xz", sign(broken())), "lib/c.so": b"x"}


ARCHIVES = {
    "cpio": lambda: cpio(pair()),
    **{
        f"initramfs-{name}": lambda name=name: cpio({"ucode": b"x"}) + compress(name, cpio(pair()))
        for name in COMPRESSORS
    },
    **{f"deb-{z}": lambda z=z: deb(pair(), z) for z in ["none", "gzip", "xz", "zstd"]},
    **{
        f"rpm-{w}": lambda w=w: rpm(pair(), w)
        for w in ["w0.ufdio", "w9.gzdio", "w2.xzdio", "w19.zstdio"]
    },
}


@pytest.fixture
def check(modtool, tmp_path):
    def run(content, status):
        (tmp_path / "file").write_bytes(content)
        return modtool("check", "--json", tmp_path / "file", status=status).json["files"]

    return run


@pytest.mark.parametrize("program", COMPRESSORS)
def test_wrapping_changes_neither_verdict_nor_hash(check, program):
    for module, status in [(sound(), 0), (broken(), 1)]:
        plain = check(module, status)
        assert plain[0]["sha256"] == sha256(module)
        assert check(compress(program, sign(module)), status) == plain


@pytest.mark.parametrize("kind", ARCHIVES)
def test_each_member_gets_its_own_verdict(check, kind):
    archive = ARCHIVES[kind]()
    verdicts = {file["member"]: file["verdict"] for file in check(archive, 1)}
    assert verdicts == {SOUND_PATH: "passed", "lib/b.ko.xz": "failed"}
    assert "cut off" in check(archive.rstrip(b"\0")[:-9], 2)[-1]["error"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"#!/bin/sh\n", "not an ELF file"),
        (lambda: sound()[:100], "damaged ELF"),
        (lambda: for_arm64(sound()), "x86-64"),
        (lambda: compress("zstd", sound())[:-3], "cut off"),
        (lambda: compress("gzip", sound())[:-8] + bytes(8), "damaged"),
        (lambda: compress("xz", sound()) + b"more", "other data follows"),
        (lambda: compress("xz", sound(), "--lzma2=dict=192MiB,mf=hc3"), "more than 128 MiB"),
        (lambda: compress("zstd", sound(), "--long=30"), "more than 128 MiB"),
        (lambda: cpio({"ucode": b"x"}) + b"\x02\x21\x4c\x18....", "lz4"),
        (lambda: deb({"usr/src/driver.c": b""}, "gzip"), "holds no kernel module"),
    ],
)
def test_what_cannot_be_verified_says_why(check, make, cause):
    (file,) = check(make(), 2)
    assert file["verdict"] == "unverified"
    assert cause in file["error"]


def test_one_bad_file_does_not_hide_the_others(modtool, tmp_path):
    (tmp_path / "b.ko").write_bytes(broken())
    done = modtool("check", tmp_path / "missing.ko", tmp_path, tmp_path / "b.ko", status=2)
    assert f"{tmp_path}/b.ko: entry+0x0: unchecked-read: " in done.stdout
    assert "missing.ko: not verified: cannot read the file: No such file" in done.stderr
    assert "Is a directory" in done.stderr


@pytest.mark.parametrize("program", COMPRESSORS)
def test_a_bomb_is_refused_within_the_memory_cap(tmp_path, program):
    (tmp_path / "bomb").write_bytes(compress(program, sound() + bytes(8 * MIB)) * 2048)
    status, error, _, memory = measure("check", tmp_path / "bomb")
    assert (status, "decompression bomb" in error) == (2, True)
    assert memory < 128


def test_large_modules_pass_and_take_turns(tmp_path):
    path = tmp_path / "large.ko"
    path.write_bytes(sound())
    os.truncate(path, 256 * MIB)
    status, _, _, memory = measure("check", "--jobs=3", path, path, path)
    assert status == 0
    assert memory < 384

    os.truncate(path, 64 << 30)
    status, error, _, memory = measure("check", path)
    assert (status, "larger than the limit of 256 MiB" in error) == (2, True)
    assert memory < 16


def noisy(size=20 * MIB):
    """A sound module that shrinks 16 times, and so is no bomb."""
    noise = random.Random(1).randbytes
    return sound() + b"".join(noise(256) * 16 for _ in range(size // 4096))


def with_section_table_at(module, offset):
    return module[:40] + offset.to_bytes(8, "little") + module[48:]


@pytest.mark.parametrize(
    ("wrap", "spoil", "cause"),
    [
        (lambda m: compress("xz", m, "-0"), lambda wrap, m: wrap(m)[:-100], "cut off"),
        (lambda m: compress("gzip", m, "-1"), lambda wrap, m: wrap(m)[:-9] + b"1234", "cut off"),
        (lambda m: deb({"a.ko": m}, "zstd"), lambda wrap, m: wrap(m)[:-100], "cut off"),
        (lambda m: rpm({"a.ko": m}, "w3.zstdio"), lambda wrap, m: wrap(m)[:-100], "cut off"),
        (lambda m: compress("zstd", m), lambda wrap, m: wrap(for_arm64(m)), "x86-64"),
        (
            lambda m: compress("zstd", m),
            lambda wrap, m: wrap(with_section_table_at(m, 257 * MIB)),
            "larger than the limit",
        ),
    ],
    ids=["xz", "gzip", "deb", "rpm", "foreign", "oversized"],
)
def test_a_large_bad_file_is_refused_before_it_is_unpacked(tmp_path, wrap, spoil, cause):
    path = tmp_path / "file"
    path.write_bytes(wrap(noisy()))
    status, _, _, memory = measure("check", path)
    assert (status, memory > 20) == (0, True)
    path.write_bytes(spoil(wrap, noisy()))
    status, error, _, memory = measure("check", path)
    assert (status, cause in error) == (2, True), error
    assert memory < 16


def test_the_index_that_xz_writes_gives_the_size(tmp_path):
    path = tmp_path / "file"
    blocks = ("-0", "--block-size=16MiB")
    path.write_bytes(compress("xz", noisy() + bytes(237 * MIB), *blocks))
    status, error, _, memory = measure("check", path)
    assert (status, "larger than the limit" in error) == (2, True), error
    assert memory < 16


def test_threads_change_nothing(modtool, tmp_path):
    choose = random.Random(1).choice
    members = {f"m{number}.ko": choose([sound(), broken(), b"junk"]) for number in range(200)}
    members["large.ko"] = sound() + bytes(5 * MIB)
    (tmp_path / "initrd").write_bytes(cpio(members))
    files = [tmp_path / "initrd"] * 3
    alone = modtool("check", "--json", "--jobs=1", *files, status=2).json
    assert [file["member"] for file in alone["files"]] == [*members] * 3
    assert modtool("check", "--json", "--jobs=8", *files, status=2).json == alone


def test_names_stay_text(modtool, tmp_path):
    name = "\x1b[2J\x9b\u202e\n"
    path = tmp_path / f"{name}.ko"
    path.write_bytes(assemble(BARE_READ).replace(b"entry", b"\x1b[2J\n"))
    assert r"\u{1b}[2J\n+0x0" in modtool("check", path, status=1).stdout
    assert modtool("check", "--json", path, status=1).json["files"][0]["path"] == str(path)


def test_only_a_terminal_gets_a_progress_bar(modtool, tmp_path):
    (tmp_path / "a.ko").write_bytes(sound())
    assert modtool("check", tmp_path / "a.ko").stderr == ""
    ours, theirs = pty.openpty()
    command = [MODTOOL, "check", tmp_path / "a.ko"]
    subprocess.run(command, stdout=theirs, stderr=theirs, env={"TERM": "xterm"}, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        assert b"verifying" in terminal.read(4096)


def test_output_that_is_lost_is_no_pass(tmp_path):
    (tmp_path / "a.ko").write_bytes(sound())
    command = ["sh", "-c", '"$0" check "$1" >/dev/full', MODTOOL, tmp_path / "a.ko"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "No space left" in done.stderr) == (2, True)
