# SPDX-License-Identifier: GPL-2.0-only
"""Loading and unloading a module gives back all that it took."""

from dataclasses import dataclass

from harness import log, memory
from harness.probe import boot_with_probe

CYCLES = 200
# A leak of a page per cycle is 800 KiB, and one of 512 bytes is 100 KiB.
PAGES_TOLERANCE_KIB = 400
SLAB_TOLERANCE_KIB = 100


@dataclass
class Usage:
    areas: int
    mapped_kib: int
    free_kib: int
    slab_kib: int


def usage(guest):
    # Init sections are freed by a worker, and unmapped lazily.
    guest.run("""sleep 1; echo 3 > /proc/sys/vm/drop_caches; sleep 1
        echo 1 > /proc/sys/vm/stat_refresh""")
    areas = guest.output("cat /proc/vmallocinfo").splitlines()
    windows = [m for m in memory.mappings(guest) if m.start >= 0xFFFFFFFF80000000]
    lines = guest.output("cat /proc/meminfo").splitlines()
    meminfo = {name: int(value) for name, value, *_ in map(str.split, lines)}
    # Pages on the per-CPU lists are free too.
    cached = guest.output("awk '$1 == \"count:\" { n += $2 } END { print n }' /proc/zoneinfo")
    return Usage(
        areas=sum(area.startswith("0xffffffff") and "unpurged" not in area for area in areas),
        mapped_kib=sum(mapping.end - mapping.start for mapping in windows) // 1024,
        free_kib=meminfo["MemFree:"] + 4 * int(cached),
        slab_kib=meminfo["Slab:"],
    )


def cycle(guest, count):
    guest.run(f"for i in $(seq {count}); do insmod /krx_probe.ko; rmmod krx_probe; done", 1200)


def test_two_hundred_cycles_leak_nothing(protected_kernel):
    with boot_with_probe(protected_kernel) as probe:
        guest = probe.guest
        guest.run("echo 1 > /proc/sys/kernel/kptr_restrict")  # Or vmallocinfo hashes addresses.
        loaded = usage(guest)
        guest.run("rmmod krx_probe")
        cycle(guest, 20)
        before = usage(guest)
        # The control: these measures do see one module that stays.
        assert loaded.areas > before.areas
        assert loaded.mapped_kib > before.mapped_kib

        cycle(guest, CYCLES)
        after = usage(guest)
        print(before, after)
        assert (after.areas, after.mapped_kib) == (before.areas, before.mapped_kib)
        assert before.free_kib - after.free_kib < PAGES_TOLERANCE_KIB
        assert after.slab_kib - before.slab_kib < SLAB_TOLERANCE_KIB
        assert not log.warnings(guest.log)
        assert guest.violations() == 0
