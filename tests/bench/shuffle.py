# SPDX-License-Identifier: GPL-2.0-only
"""Compare the shuffle at boot with decompression, and see how it grows with the kernel."""

import math
import random
import re
import struct
import sys
from array import array
from pathlib import Path

from bench.command import exit_with
from harness.guest import boot
from harness.host import BUILD, HarnessError, run
from harness.kernel import Kernel
from harness.qemu import Machine, host_tsc_khz

DIRECTORY = BUILD / "bench/shuffle"
RUNS = 15
SIZES = [1_000, 10_000, 100_000]
# A function as in `mini`, roughly. Every other one gets a stub.
FUNCTION_SIZE = 320
REFERENCES = 16
UNWIND_ROWS = 10
# What the caches add between the smallest size, which fits them, and the largest.
MAX_GROWTH_OVER_N_LOG_N = 2.0


def link(kernel: Kernel, name: str, *parts: str) -> Path:
    objects = [kernel.tree / f"arch/x86/boot/compressed/{part}.o" for part in ("string", *parts)]
    driver, whole, program = (DIRECTORY / f"{name}{suffix}" for suffix in ("-main.o", ".o", ""))
    run("gcc", "-O2", "-c", "-o", driver, Path(__file__).with_name("decompressor.c"))
    run("ld", "-r", "-z", "noexecstack", "-o", whole, driver, *objects)
    # The rest of the boot code never runs here.
    absent = re.findall(
        r"UND (\S+)", "".join(re.findall(r"GLOBAL HIDDEN +UND .*\n", run("readelf", "-sW", whole)))
    )
    run("gcc", "-no-pie", "-o", program, whole, *(f"-Wl,--defsym={each}=main" for each in absent))
    return program


def least_milliseconds(*command: str | Path) -> list[float]:
    runs = [map(int, run(*command).split()) for _ in range(RUNS)]
    return [min(cycles) / host_tsc_khz() for cycles in zip(*runs, strict=True)]


def uleb128(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + uleb128(number >> 7)
    )


def generated_payload(count: int) -> tuple[bytes, int]:
    """A report, text, stubs, tables, and a plan as in <asm/krx_plan.h>; and the scratch size."""
    text, size = 64, count * FUNCTION_SIZE
    stubs, rows = text + size, count * UNWIND_ROWS
    keys = stubs + 16 * count
    states, end = keys + 4 * rows, keys + 10 * rows
    step = FUNCTION_SIZE // UNWIND_ROWS
    distances = array("i", (text + row * step - (keys + 4 * row) for row in range(rows)))
    image = bytes(keys) + distances.tobytes() + bytes(end - states)

    units = b"".join(
        struct.pack("<4IHBB", text + i * FUNCTION_SIZE, FUNCTION_SIZE, 0, 0, 0, 4, i % 2)
        for i in range(count)
    )
    draw, stride = random.Random(0), uleb128(FUNCTION_SIZE // REFERENCES)
    references = b"".join(
        stride + uleb128((draw.randrange(count) + 1) << 2 | 1) for _ in range(count * REFERENCES)
    )
    ranges = struct.pack("<4I", 0, count, text, stubs).ljust(8 * 16, b"\0")
    unwind = struct.pack("<2I" + "IHH" * 3, rows, 0, keys, 4, 1, keys, 4, 1, states, 6, 0)
    plan = struct.pack("<4I", 0, count, len(references), 1) + ranges
    plan += unwind.ljust(4 * len(unwind), b"\0") + struct.pack("<3I", 0, stubs, 0)
    return image + units + references + plan, size + 16 * count


def guest_instructions(kernel: Kernel) -> tuple[int, int]:
    with boot(kernel, Machine(cpus=1, count_instructions=True)) as guest:
        found = re.search(r"in (\d+) cycles, after (\d+) for decompression", guest.boot_log)
    if not found:
        raise HarnessError(f"{kernel.tree} does not shuffle: build it with no profile")
    return int(found[2]), int(found[1])


def main() -> int:
    kernel = Kernel(Path(sys.argv[1]).resolve()) if len(sys.argv) > 1 else Kernel.mini()
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    verdicts = {}

    unpack, shuffle = guest_instructions(kernel)
    print(f"guest instructions: {unpack:,} to decompress, {shuffle:,} to shuffle")
    verdicts["fewer instructions than decompression"] = shuffle < unpack

    symbols = kernel.symbols()
    report = str(symbols["krx_boot_report"] - symbols["_text"])
    unpack_ms, shuffle_ms = least_milliseconds(
        link(kernel, "whole", "krx", "misc", "piggy"), report
    )
    print(f"native: {unpack_ms:.1f} ms to decompress, {shuffle_ms:.1f} ms to shuffle")
    verdicts["less time than decompression"] = shuffle_ms < unpack_ms

    program, payload, costs = link(kernel, "alone", "krx"), DIRECTORY / "payload", []
    for count in SIZES:
        content, scratch = generated_payload(count)
        payload.write_bytes(content)
        _, milliseconds = least_milliseconds(program, "0", payload, str(scratch))
        each = 1e6 * milliseconds / count
        print(f"{count:7,} functions: {milliseconds:6.2f} ms, {each:.0f} ns each")
        costs.append(milliseconds / (count * math.log(count)))
    verdicts["grows as n log n"] = max(costs) <= MAX_GROWTH_OVER_N_LOG_N * costs[0]

    for target, met in verdicts.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    exit_with(main)
