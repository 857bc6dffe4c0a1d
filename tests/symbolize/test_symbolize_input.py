# SPDX-License-Identifier: GPL-2.0-only
"""krx-symbolize on made-up logs and dumps, with a small program in the role of vmlinux."""

import gzip
import io
import random
import re
import shutil
import struct
import subprocess
import sys

import pytest

from harness.host import ROOT, run
from harness.symbolizer import symbolize
from krx_symbolize.flattened import STRIDE, Restored

RELEASE = "6.12.0+krx1-test"
BUILD_ID = "ab" * 20
HEADER = f"CPU: 0 UID: 0 PID: 1 Comm: sh Not tainted {RELEASE} #7"
# Each line of code is a given number of bytes long.
SOURCES = {
    "init/main.c": {"start_kernel": [5, 5], "same": [8], "sized": [16]},
    "fs/other.s": {"same": [8], "sized": [200]},
}


def assembly(path, functions):
    """Line 10 is each function's first instruction, and line 11 its second."""
    lines = [f'.file 1 "/build/linux/{path}"']
    for name, sizes in functions.items():
        lines += [".p2align 4", f".type {name}, @function", f"{name}:"]
        for number, size in enumerate(sizes, 10):
            lines += [f".loc 1 {number}", *["nop"] * size]
        lines.append(f".size {name}, . - {name}")
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def debug(tmp_path_factory):
    directory = tmp_path_factory.mktemp("debug")
    objects = [directory / f"{number}.o" for number in range(len(SOURCES) + 1)]
    for (path, functions), output in zip(SOURCES.items(), objects, strict=False):
        run("as", "--gdwarf-5", "-o", output, stdin=assembly(path, functions))
    banner = f'const char linux_banner[] = "Linux version {RELEASE} (a@b) (gcc) #7 SMP";'
    run("gcc", "-xc", "-c", "-o", objects[-1], "-", stdin=banner)
    options = ["-e0", "-znoexecstack", f"--build-id=0x{BUILD_ID}"]
    run("ld", *options, "-o", directory / "vmlinux", *objects)

    modinfo = f'.section .modinfo\n.asciz "vermagic={RELEASE} SMP"\n'
    source = assembly("drivers/my.s", {"probe": [5, 5]}) + modinfo
    run("as", "--gdwarf-5", "-o", directory / "my-driver.ko", stdin=source)
    return directory


def annotate(debug, *lines):
    return symbolize("--debug", debug, stdin="\n".join(lines) + "\n")


def assert_refused(answer, status, message):
    assert answer.status == status
    assert re.search(message, answer.errors), answer.errors
    assert not re.search(r" at \S+:\d+", answer.output)


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "<4>",
        "[   12.345678] ",
        "[   12.345678][  T123] ",
        "kern  :warn  : [Fri Dec 25 10:00:00 2026] ",
        "Dec 25 10:00:00 host kernel: ",
        "4,812,12345678,-;",
        "\x1b[32m[   12.345678] \x1b[0m\x1b[31m",
    ],
)
def test_return_address_is_the_call_and_rip_is_itself(debug, prefix):
    lines = [HEADER, "RIP: 0010:start_kernel+0x5/0x10", " ? start_kernel+0x5/0x10"]
    lines.append("probe+0x5/0x10 [my_driver]")
    answer = annotate(debug, *(f"{prefix}{line}\r" for line in lines))
    assert (answer.status, answer.errors) == (0, "")
    assert answer.below("RIP") == ["start_kernel at init/main.c:11"]
    assert answer.below(r"\? ") == ["start_kernel at init/main.c:10"]
    assert answer.below("my_driver") == ["probe at drivers/my.s:10"]


def test_namesakes_of_one_size_are_ambiguous(debug):
    lines = annotate(debug, HEADER, "same+0x4/0x10").below("same")
    assert lines[0].startswith("ambiguous: 2 ")
    assert {"same at init/main.c:10", "same at fs/other.s:10"} < set(lines)


def test_size_and_offset_rule_namesakes_out(debug):
    answer = annotate(debug, HEADER, "sized+0x4/0x10", "sized+0x40/0xd0", "sized+0x4/0xd0")
    assert answer.below("0x4/0x10") == ["sized at init/main.c:10"]
    assert answer.below("0x40/0xd0") == ["sized at fs/other.s:10"]
    assert answer.below("0x4/0xd0")[1:] == [
        "choice 1:",
        "sized at fs/other.s:10",
        "choice 2, if 192 bytes of padding follow it:",
        "sized at init/main.c:10",
    ]


def test_padding_changes_the_size_and_has_no_line(debug):
    answer = annotate(debug, HEADER, "start_kernel+0xa/0x400", "start_kernel+0x14/0x400")
    assert answer.below("0xa/") == ["start_kernel at init/main.c:11"]
    assert answer.below("0x14/") == ["no source line"]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (HEADER.replace("krx1", "krx2"), "another build, with the release .* and not .*krx2"),
        (HEADER.replace("#7", "#8"), "build number #7 and not #8"),
        (f"{HEADER} Debian 6.12.0-1 {'cd' * 20}", f"build ID {BUILD_ID} and not cdcd"),
    ],
)
def test_log_of_another_build_gets_no_lines_even_in_its_headline(debug, header, message):
    answer = annotate(debug, "WARNING: CPU: 0 PID: 1 at start_kernel+0x5/0x10", header)
    assert_refused(answer, 1, message)


def test_each_boot_of_a_journal_is_checked(debug):
    banner = "Linux version {} (a@b) (gcc (Debian 12) 12, ld 2.40) #7 SMP"
    lines = [banner.format("6.1.0-9"), "start_kernel+0x1/0x10"]
    answer = annotate(debug, *lines, banner.format(RELEASE), "start_kernel+0x2/0x10")
    assert answer.status == 1
    assert answer.below(r"\+0x1/") == []
    assert answer.below(r"\+0x2/") == ["start_kernel at init/main.c:10"]


def test_log_that_names_no_kernel_says_so(debug):
    answer = annotate(debug, "[<0>] start_kernel+0x5/0x10")
    assert (answer.status, answer.below("start")) == (0, ["start_kernel at init/main.c:10"])
    assert "vmlinux is assumed" in answer.errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("unknown+0x1/0x10", "has no unknown of at most 0x10 bytes: use the debug files"),
        ("start_kernel+0x1/0x4", "has no start_kernel of at most 0x4 bytes"),
        ("probe+0x1/0x10 [absent]", "no absent.ko was found: name the file .* --modules"),
        (f"probe+0x1/0x10 [my_driver {BUILD_ID}]", "my-driver.ko is of another build"),
        ("all is well", "has no frame"),
    ],
)
def test_frame_without_its_debug_file(debug, line, message):
    assert_refused(annotate(debug, HEADER, line), 1, message)


def test_missing_debug_package_is_named():
    answer = symbolize(stdin=f"{HEADER}\nstart_kernel+0x1/0x10\n")
    assert_refused(answer, 1, f"install linux-image-{re.escape(RELEASE)}-dbg")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("strip --strip-debug vmlinux", "vmlinux has no line tables"),
        ("strip vmlinux", "has no symbol linux_banner"),
        ("truncate --size 500 vmlinux", "vmlinux is damaged"),
        ("strip --strip-debug my-driver.ko", "my-driver.ko has no line tables"),
        ("sed -i s/krx1-test/krx2-test/ my-driver.ko", "my-driver.ko is for the release"),
    ],
)
def test_unusable_debug_file(debug, tmp_path, command, message):
    copy = shutil.copytree(debug, tmp_path / "copy")
    run(*command.split(), cwd=copy)
    assert_refused(annotate(copy, HEADER, "probe+0x1/0x10 [my_driver]"), 1, message)


def test_control_characters_stay_text(debug):
    answer = symbolize(
        "--debug", debug, stdin=b"\x1b]0;x\x07 \xc2\x9b2J \x9b \xe2\x80\xae a\rb\0\n"
    )
    assert answer.output == "\\x1b]0;x\\x07 \\x9b2J \\x9b \\u202e a\\rb\\x00\n"


def core(info):
    """An ELF dump with a VMCOREINFO note and one page of zeros."""
    text = "".join(f"{key}={value}\n" for key, value in info.items()).encode()
    note = struct.pack("<III12s", 11, len(text), 0, b"VMCOREINFO") + text + bytes(-len(text) % 4)
    header = b"\x7fELF\2\1\1" + struct.pack("<9xHHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2)
    header += struct.pack("<IIQ16xQQ8x", 4, 0, 176, len(note), len(note))
    header += struct.pack("<IIQ16xQQ8x", 1, 0, 4096, 4096, 4096)
    return (header + note).ljust(8192, b"\0")


INFO = {
    "OSRELEASE": RELEASE,
    "BUILD-ID": BUILD_ID,
    "KERNELOFFSET": 0,
    "SYMBOL(init_top_pgt)": "ffffffff80000000",
    "NUMBER(phys_base)": 0,
    "NUMBER(pgtable_l5_enabled)": 0,
}


def compressed(status, machine=b"x86_64"):
    header = struct.pack("<8sI260x65s87xII", b"KDUMP   ", 6, machine, status, 4096)
    return header.ljust(8192, b"\0")


def flattened(writes):
    header = struct.pack(">16sqq4064x", b"makedumpfile", 1, 1)
    records = [struct.pack(">qq", offset, len(data)) + data for offset, data in writes]
    return b"".join([header, *records, struct.pack(">qq", -1, -1)])


@pytest.mark.parametrize("seed", range(5))
def test_flattened_file_reads_as_its_writes_would_leave_it(tmp_path, seed):
    generator, writes, expected = random.Random(seed), [], bytearray()
    for _ in range(30):
        offset = generator.randrange(4 * STRIDE)
        data = generator.randbytes(generator.choice([1, 24, 1 << 14, STRIDE // 2]))
        writes.append((offset, data))
        expected = expected.ljust(offset, b"\0")
        expected[offset : offset + len(data)] = data
    (tmp_path / "file").write_bytes(flattened(writes))

    with (tmp_path / "file").open("rb") as file:
        restored = io.BufferedReader(Restored(file))
        assert restored.read() == expected
        for offset, _ in writes:
            restored.seek(offset)
            assert restored.read(5000) == expected[offset : offset + 5000]


BAD_FILES = {
    "another build ID": (core(INFO | {"BUILD-ID": "cd" * 20}), "another build, with the build ID"),
    "another release": (core(INFO | {"OSRELEASE": "6.1.0"}), "another build, with the release"),
    "escape in the build ID": (core(INFO | {"BUILD-ID": "\x1b[2J"}), r"and not \\x1b\[2J"),
    "path as the release": (core(INFO | {"OSRELEASE": "../../tmp"}), "names no release"),
    "bad number": (core(INFO | {"KERNELOFFSET": "x"}), "gives no KERNELOFFSET"),
    "no note": (core(INFO).replace(b"VMCOREINFO", b"SOMETHING\0"), "has no VMCOREINFO"),
    "cut in the header": (core(INFO)[:40], "truncated or damaged, as its headers"),
    "cut in the memory": (core(INFO)[:5000], "truncated .* 5000 bytes of at least 8192"),
    "another machine": (core(INFO).replace(b"\4\0\x3e", b"\4\0\xb7"), "another architecture"),
    "no dump": (core(INFO).replace(b"\4\0\x3e", b"\2\0\x3e"), "is no crash dump"),
    "zstd": (compressed(32), "unsupported way: .*`makedumpfile -E`"),
    "incomplete": (compressed(9), "marked it incomplete"),
    "compressed, another machine": (compressed(1, b"aarch64"), "another architecture"),
    "compressed by QEMU, no note": (compressed(1, b"Unknown"), "has no VMCOREINFO"),
    "compressed and cut": (compressed(1)[:500], "truncated or damaged"),
    "flattened and cut": (flattened([(0, core(INFO))])[:-17], "lacks its end mark"),
    "flattened header alone": (flattened([])[:100], "lacks its end mark"),
    "flattened otherwise": (b"makedumpfile".ljust(4096, b"\0"), "makedumpfile -R"),
    "flattened far apart": (flattened([(1 << 62, b"x")]), "puts 1 bytes at 4611686018427387904"),
    "flattened log": (flattened([(0, HEADER.encode())]), "holds no dump"),
    "flattened, of another build": (
        flattened([(0, core(INFO | {"OSRELEASE": "6.1.0"}))]),
        "another build, with the release",
    ),
    "gzip": (gzip.compress(core(INFO)), "unpack it first"),
    "zeros": (bytes(1 << 20), "line 1 is longer than 65536 bytes"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_is_refused(debug, tmp_path, name):
    contents, message = BAD_FILES[name]
    (tmp_path / "file").write_bytes(contents)
    answer = symbolize("--debug", debug, tmp_path / "file")
    assert_refused(answer, 2, message)
    assert answer.output == ""


def test_damage_to_a_dumps_headers_gives_one_line(debug, tmp_path):
    generator = random.Random(1)
    for _ in range(20):
        contents = bytearray(core(INFO))
        for _ in range(4):
            contents[generator.randrange(4, 200)] = generator.choice([0, 1, 0x7F, 0xFF])
        (tmp_path / "file").write_bytes(contents)
        answer = symbolize("--debug", debug, tmp_path / "file")
        assert (answer.status, len(answer.errors.splitlines())) == (2, 1), answer.errors


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ([], core(INFO), "cannot be piped in"),
        (["-", "ffffffff81000000"], HEADER, "only a dump tells"),
        (["-", "vfs_read"], "", "not a 64-bit hexadecimal number"),
        (["/absent"], "", "/absent: No such file"),
        (["/"], "", "Is a directory"),
        (["--modules", "/absent"], "", "does not exist"),
    ],
    ids=["pipe", "log", "address", "file", "directory", "modules"],
)
def test_bad_command(arguments, stdin, message):
    assert_refused(symbolize(*arguments, stdin=stdin), 2, message)


def test_installed_tool_works_and_writes_nothing(debug, tmp_path):
    run("make", "-C", ROOT / "symbolize", f"DESTDIR={tmp_path}", "install")
    files = sorted(tmp_path.rglob("*"))
    log = f"{HEADER}\nstart_kernel+0x1/0x10\n"
    answer = symbolize("--debug", debug, stdin=log, tool=tmp_path / "usr/bin/krx-symbolize")
    assert answer.below("start") == ["start_kernel at init/main.c:10"]
    assert sorted(tmp_path.rglob("*")) == files


def test_missing_library_is_named():
    without_packages = [sys.executable, "-BS", ROOT / "symbolize/krx-symbolize"]
    result = subprocess.run(without_packages, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr == "krx-symbolize: pyelftools is missing: install python3-pyelftools\n"
