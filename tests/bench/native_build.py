# SPDX-License-Identifier: GPL-2.0-only
"""Compiles the native benchmark's workloads for each variant, and links them in random layouts."""

import hashlib
import os
import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.native_sources import KERNEL, SQLITE, WORK
from harness.host import PLUGIN, ROOT, cached, run

CC = os.environ.get("CC", "gcc")
PROGRAMS = Path(__file__).with_name("native_programs")
# Maps a stack below the limit, and runs main() on it.
LAYOUT_SOURCE = ROOT / "tests/plugin/native/layout.c"
LIMIT = 0x7000_0000
ENTROPY_BITS = 30

# kbuild's, less the thunks, which a CPU that needs none has patched away at boot.
CODE_FLAGS = shlex.split("""
    -O2 -std=gnu11 -fno-pie -mcmodel=kernel -mno-red-zone -mpreferred-stack-boundary=3
    -mskip-rax-setup -mtune=generic -falign-functions=16 -falign-jumps=1 -falign-loops=1
    -fcf-protection=branch -fno-jump-tables -fno-asynchronous-unwind-tables -fno-common
    -fno-strict-aliasing -fno-strict-overflow -fno-delete-null-pointer-checks -funsigned-char
    -fno-allow-store-data-races -fconserve-stack -fomit-frame-pointer
    -ftrivial-auto-var-init=zero -fstack-protector-strong -mstack-protector-guard=global
    -ffunction-sections
""")
KERNEL_FLAGS = (
    *("-mno-sse", "-mno-mmx", "-mno-80387", "-Werror=implicit-function-declaration"),
    *(f"-I{KERNEL}/include", f"-I{KERNEL}/tools/include", f"-include{PROGRAMS}/kernel_prelude.h"),
)
# SQLite has floating-point numbers, so it keeps SSE. Features go only to shorten its compilation.
SQLITE_OPTIONS = shlex.split("""
    OS_OTHER THREADSAFE=0 TEMP_STORE=3 ENABLE_MEMSYS5 ZERO_MALLOC OMIT_DATETIME_FUNCS OMIT_JSON
    OMIT_DEPRECATED OMIT_DESERIALIZE OMIT_INCRBLOB OMIT_INTEGRITY_CHECK OMIT_LOAD_EXTENSION
    OMIT_SHARED_CACHE OMIT_UTF16 OMIT_WAL
""")
SQLITE_FLAGS = ("-fno-tree-vectorize", f"-I{SQLITE}", *(f"-DSQLITE_{o}" for o in SQLITE_OPTIONS))
# zstd's slowest files to compile. They serve other levels, so a call into one would crash.
UNUSED_ZSTD = {"zstd_lazy.c", "zstd_opt.c", "zstd_fast.c", "zstd_compress_superblock.c"}


@dataclass(frozen=True)
class Variant:
    checks: bool = False
    block_order: bool = False
    retaddr: str = "off"

    def flags(self, seed: int) -> list[str]:
        if self == Variant():
            return []
        settings = [f"retaddr={self.retaddr}", f"seed-file={seed_file(seed)}"]
        settings += [f"entropy={ENTROPY_BITS}", "units=1"] if self.block_order else ["entropy=0"]
        settings += [] if self.checks else ["checks=off"]
        return [f"-fplugin={PLUGIN}", *(f"-fplugin-arg-krx-{setting}" for setting in settings)]


@dataclass(frozen=True)
class Library:
    sources: tuple[Path, ...]
    flags: tuple[str, ...]
    # A few hot functions need many orders of blocks to average out. Hundreds need few.
    seeds: int


def libraries(quick: bool) -> list[Library]:
    small = [KERNEL / "lib/rbtree.c", KERNEL / "lib/sort.c"]
    small += [PROGRAMS / "rbtree_workload.c", PROGRAMS / "sort_workload.c"]
    zstd = [path for path in sorted(KERNEL.glob("lib/zstd/**/*.c")) if path.name not in UNUSED_ZSTD]
    zstd += [KERNEL / "lib/xxhash.c", PROGRAMS / "zstd_workload.c"]
    return [
        Library(tuple(small), KERNEL_FLAGS, seeds=8),
        Library(tuple(zstd), KERNEL_FLAGS, seeds=1 if quick else 2),
        Library((SQLITE / "sqlite3.c", PROGRAMS / "sqlite_workload.c"), SQLITE_FLAGS, seeds=1),
    ]


@cache
def seed_file(seed: int) -> Path:
    path = WORK / f"seed{seed}"
    path.write_bytes(seed.to_bytes(16, "little"))
    return path


@cache
def compile_object(source: Path, *flags: str) -> Path:
    digest = hashlib.sha256(repr((CC, flags)).encode()).hexdigest()[:12]
    output = WORK / "objects" / f"{source.stem}-{digest}" / f"{source.stem}.o"
    inputs = [source]
    inputs += PROGRAMS.glob("*.h") if source.parent != SQLITE else []
    inputs += [PLUGIN] if f"-fplugin={PLUGIN}" in flags else []

    def build() -> None:
        run(CC, *flags, "-c", "-o", output, source)

    cached(output.parent, inputs, build)
    return output


def objects(variant: Variant, layout: int, quick: bool) -> list[Path]:
    compiled = []
    for library in libraries(quick):
        # Only the order of blocks makes one seed's code much unlike another's.
        seed = layout % library.seeds if variant.block_order else 0
        flags = (*CODE_FLAGS, *library.flags, *variant.flags(seed))
        compiled += [compile_object(source, *flags) for source in library.sources]
    return compiled


@cache
def function_sections(object_file: Path) -> set[str]:
    return set(re.findall(r" (\.text\.\S+) ", run("objdump", "--section-headers", object_file)))


def link(program: Path, compiled: list[Path], layout: int) -> Path:
    """Functions lie in the layout's order, which is the same for every variant."""
    sections = set().union(*map(function_sections, compiled))
    order = sorted(sections, key=lambda name: hashlib.sha256(f"{layout}{name}".encode()).digest())
    script = program.with_suffix(".ld")
    rules = "".join(f"*({name})\n" for name in order)
    script.write_text(f"SECTIONS {{ .text.shuffled : {{\n{rules}}} }} INSERT AFTER .text;\n")
    support = [compile_object(path, "-O2") for path in (PROGRAMS / "runner.c", LAYOUT_SOURCE)]
    options = (
        f"-Wl,-T,{script},--wrap=main,--defsym=_krx_edata={LIMIT:#x},-z,now",
        "-Wl,--unresolved-symbols=ignore-in-object-files",
    )
    run(CC, "-no-pie", *options, "-o", program, *compiled, *support)
    return program
