# SPDX-License-Identifier: GPL-2.0-only
"""How long bad input takes to be refused, and in how much memory; then the largest sound input.

Fails if a refusal takes a second, or if any run passes the memory cap of docs/modtool.md.
Usage: PYTHONPATH=tests python3 tests/modtool/bench_limits.py
"""

import os
import random
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.command import exit_with
from shipping import COMPRESSORS, MIB, assemble, compress, cpio, deb, for_arm64, measure, sound

RUNS = 5
REFUSAL_CAP_MIB = 384
SOUND_CAP_MIB = 1024
# A function with one checked read, a loop, a call and stores, in 64 bytes.
FUNCTION = """
    1: cmp $_krx_edata, %rdi; jae 3f; mov 8(%rdi), %rax; mov %rax, 16(%rsp); xor %ecx, %ecx
    2: add 24(%rdi), %ecx; sub $1, %eax; jne 2b; mov %ecx, 400(%rdi); lea 8(%rsi), %rdi
    call 4f; ret; 3: ud1 %eax, %eax; .balign 64, 0xcc; 4:
"""


def padded(size: int, code: str = "ret") -> bytes:
    """A sound module with this much data before its section table. It shrinks about 30 times."""
    with tempfile.NamedTemporaryFile() as data:
        noise = random.Random(1)
        for _ in range(size // 4096):
            data.write(noise.randbytes(128) * 32)
        data.flush()
        return assemble.__wrapped__(f'{code}; .pushsection .rodata; .incbin "{data.name}"; .text')


def largest_sound() -> bytes:
    return padded(160 * MIB, f".rept {1 << 19}; {FUNCTION}; .endr; ret")


def bad_inputs() -> Iterator[tuple[str, bytes]]:
    yield "empty", b""
    yield "cut off", compress("xz", sound())[:-20]
    yield "for arm64", for_arm64(sound())

    pieces = {name: compress(name, sound() + bytes(8 * MIB)) for name in COMPRESSORS}
    for name, piece in pieces.items():
        yield f"16 GiB bomb, {name}", piece * 2048
    bombs = {f"{number}.ko.xz": pieces["xz"] for number in range(2048)}
    yield "2,048 bombs in an initramfs", compress("zstd", cpio(bombs))
    yield "bomb in a .deb", deb({"a.ko.xz": pieces["xz"] * 2048}, "zstd")

    oversized = padded(260 * MIB)
    yield "260 MiB module", oversized
    yield "260 MiB module in a .deb", deb({"a.ko": oversized}, "zstd")
    yield "260 MiB module in an initramfs", compress("zstd", cpio({"a.ko": oversized}))
    for name in COMPRESSORS:
        yield f"260 MiB module, {name}", compress(name, oversized, "-1")

    large = padded(190 * MIB)
    yield "190 MiB module, cut off", large[:-100]
    yield "190 MiB module for arm64, gzip", compress("gzip", for_arm64(large), "-1")
    yield "190 MiB module in a .deb, cut off", deb({"a.ko": large}, "zstd")[:-100]
    for name in COMPRESSORS:
        packed = compress(name, large, "-1")
        yield f"190 MiB module, {name}, cut off", packed[:-100]
        yield f"the same twice, so that it understates its size, {name}", packed * 2
    yield "20 million instructions", assemble(".fill 20000000, 1, 0x90; ret")


def holds(name: str, path: Path, status: int) -> bool:
    runs = [measure("check", path) for _ in range(RUNS)]
    seconds = statistics.median(run.seconds for run in runs)
    memory = max(run.memory for run in runs)
    print(f"| {name} | {runs[0].status} | {seconds:.2f} | {memory:.0f} |", flush=True)
    is_cheap = seconds < 1 and memory < REFUSAL_CAP_MIB if status else memory < SOUND_CAP_MIB
    return is_cheap and all(run.status == status for run in runs)


def main() -> int:
    print("| Input | Status | CPU seconds | Peak MiB |\n|---|--:|--:|--:|")
    results = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input")
        for name, content in bad_inputs():
            path.write_bytes(content)
            results.append(holds(name, path, 2))
        path.write_bytes(sound())
        os.truncate(path, 64 << 30)
        results.append(holds("64 GiB file", path, 2))
        path.write_bytes(largest_sound())
        results.append(holds("sound, 201 MB with 32 MiB of code", path, 0))
    print(f"{'met' if all(results) else 'MISSED'}: each input's status, time and memory")
    return int(not all(results))


if __name__ == "__main__":
    exit_with(main)
