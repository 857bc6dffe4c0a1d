# SPDX-License-Identifier: GPL-2.0-only
"""Tiny modules, and the real tools that wrap modules for shipping."""

import hashlib
import struct
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.host import MODTOOL, run, tool

MIB = 1 << 20
CHECKED_READ = "cmp $_krx_edata, %rdi; jae 1f; mov (%rdi), %rax; ret; 1: ud1 %eax, %eax"
BARE_READ = "mov (%rdi), %rax; ret"
COMPRESSORS = {"xz": "xz-utils", "zstd": "zstd", "gzip": "gzip"}


@cache
def assemble(code: str, name: str = "demo") -> bytes:
    """A module with one function, `entry`."""
    source = f"""
        .globl entry
        .type entry, @function
        entry: {code}
        .size entry, . - entry
        .section .modinfo, "a"
        .asciz "name={name}"
    """
    with tempfile.TemporaryDirectory() as directory:
        run(tool("as", "binutils"), "-o", f"{directory}/module", stdin=source)
        return Path(directory, "module").read_bytes()


def sound(name: str = "sound") -> bytes:
    return assemble(CHECKED_READ, name)


def broken(name: str = "broken") -> bytes:
    return assemble(BARE_READ, name)


def diversified(blocks: Sequence[int], *, units: bool = True) -> bytes:
    """Behind a plain `entry`, a function for each number: one real block, and the rest phantoms."""
    code = "ret"
    for number, count in enumerate(blocks):
        name = f"f{number}"
        code += f"""
            .type {name}, @function; {name}: jmp 1f; .fill {count - 1}, 2, 0xcc90; 1: ret
            .size {name}, . - {name}; int3; 2:
        """
        if units:
            row = f".long {name} - ., 2b - {name}; .short 0; .byte 0, 1"
            code += f'.pushsection .krx.units, "a"; {row}; .popsection'
    return assemble(code)


def hiding(scheme: str) -> bytes:
    """A module whose function was built with `retaddr=scheme`."""
    if scheme == "off":
        return assemble("call imported; ret")
    number = 0x80001235
    key = f"xorq ${number - (1 << 32)}, (%rsp)"
    steps = {
        "xor": [("", 1, key), ("", 2, key)],
        "decoy": [("pushq (%rsp)", 4, "mov %r11, 8(%rsp)"), ("", 6, "{disp8} mov 0(%rsp), %r11")],
    }
    code = ""
    for before, kind, site in steps[scheme]:
        row = f".long 1b - ., {number}; .byte {kind}, 2b - 1b, 0, 1"
        code += f'{before}; 1: {site}; 2: .pushsection .krx.returns, "a"; {row}; .popsection;'
    return assemble(code + ("ret" if scheme == "xor" else "mov %r11, 8(%rsp); pop %r11; ret"))


def for_arm64(module: bytes) -> bytes:
    return module[:18] + b"\xb7\0" + module[20:]


def sha256(module: bytes) -> str:
    return hashlib.sha256(module).hexdigest()


def sign(module: bytes) -> bytes:
    """Append a trailer as sign-file does. Nothing here looks inside the signature."""
    signature = b"signature"
    descriptor = struct.pack(">2xB5xI", 2, len(signature))
    return module + signature + descriptor + b"~Module signature appended~\n"


def pipe(command: list[str], content: bytes, cwd: Path | None = None) -> bytes:
    return subprocess.run(command, input=content, cwd=cwd, capture_output=True, check=True).stdout


def compress(program: str, content: bytes, *flags: str) -> bytes:
    return pipe([tool(program, COMPRESSORS[program]), "-c", *flags], content)


def write_tree(root: Path, files: Mapping[str, bytes | str]) -> Path:
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def cpio(files: Mapping[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        root = write_tree(Path(directory), files)
        return pipe([tool("cpio", "cpio"), "-o", "-Hnewc"], "\n".join(files).encode(), root)


def deb(files: Mapping[str, bytes], compression: str) -> bytes:
    control = "Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: demo\n"
    with tempfile.TemporaryDirectory() as directory:
        root = write_tree(Path(directory, "root"), {**files, "DEBIAN/control": control})
        (root / "DEBIAN").chmod(0o755)
        run(tool("dpkg-deb", "dpkg"), f"-Z{compression}", "--build", root, f"{directory}/demo.deb")
        return Path(directory, "demo.deb").read_bytes()


def rpm(files: Mapping[str, bytes], payload: str) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        root = write_tree(Path(directory, "root"), files)
        spec = [
            *("Name: kmod-demo", "Version: 1", "Release: 1", "Summary: demo", "License: GPL"),
            *("AutoReqProv: no", "%description", "%install", f"cp -r {root}/. %{{buildroot}}"),
            *("%files", *(f"/{name}" for name in files)),
        ]
        write_tree(Path(directory), {"demo.spec": "\n".join(spec)})
        macros = {"_topdir": directory, "_binary_payload": payload, "__os_install_post": "%{nil}"}
        macros["_dbpath"] = f"{directory}/database"
        defines = [f"--define={name} {value}" for name, value in macros.items()]
        run(tool("rpmbuild", "rpm"), "-bb", *defines, f"{directory}/demo.spec")
        (package,) = Path(directory).glob("RPMS/*/*.rpm")
        return package.read_bytes()


class Cost(NamedTuple):
    status: int
    error: str
    seconds: float
    memory: float
    """The peak resident size, in MiB."""


def measure(*arguments: str | Path) -> Cost:
    """Run krx-modtool under GNU time. Our own child would count the memory that it forked with."""
    command = [tool("time", "time"), "--quiet", "--format=%U %S %M", MODTOOL, *arguments]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    user, system, kibibytes = map(float, done.stderr.split()[-3:])
    return Cost(done.returncode, done.stderr, user + system, kibibytes / 1024)
