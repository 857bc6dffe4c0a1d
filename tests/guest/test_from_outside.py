# SPDX-License-Identifier: GPL-2.0-only
"""After real work, QEMU finds no way to the code region's contents from below the limit."""

from dataclasses import dataclass

import pytest

from harness import memory
from harness.guest import boot
from harness.probe import boot_with_probe
from harness.qemu import Machine
from harness.snapshot import Copies, Snapshot
from harness.workload import WORKLOAD

SMALL = Machine(memory_mib=256)


@dataclass
class Survey:
    second_mappings: list[str]
    copies: Copies
    readable_sites: dict[str, float]
    """The share of the kernel's and of ext4's ftrace sites that some readable word names."""


def ftrace_sites(guest):
    """But for those at a function's very start, which a function pointer names too."""
    starts = {symbol.address for symbol in memory.kallsyms(guest)}
    listing = guest.output("cat /sys/kernel/tracing/available_filter_functions_addrs")
    sites = {}
    for address, _, *owner in map(str.split, listing.splitlines()):
        if int(address, 16) not in starts:
            sites.setdefault("".join(owner), set()).add(int(address, 16))
    return {"kernel": sites[""], "ext4": sites["[ext4]"]}


def survey(kernel, programs, directory, *, has_limit):
    with boot_with_probe(kernel, SMALL, programs) as probe:
        guest = probe.guest
        guest.run(WORKLOAD)
        snapshot = Snapshot(guest, memory.limit(guest) if has_limit else None, directory)
        sites = ftrace_sites(guest)
    assert len(snapshot.hidden) > 1000
    readable = snapshot.readable_words(set().union(*sites.values()))
    result = Survey(
        snapshot.second_mappings(),
        snapshot.copies(),
        {owner: len(readable & each) / len(each) for owner, each in sites.items()},
    )
    print(f"{result.copies.of_files} runs of the files, sites: {result.readable_sites}")
    return result


@pytest.fixture(scope="module")
def protected(protected_kernel, programs, tmp_path_factory):
    return survey(protected_kernel, programs, tmp_path_factory.mktemp("ram"), has_limit=True)


@pytest.fixture(scope="module")
def control(control_kernel, programs, tmp_path_factory):
    return survey(control_kernel, programs, tmp_path_factory.mktemp("ram"), has_limit=False)


def test_no_frame_of_the_code_region_is_mapped_below_the_limit(protected, control):
    assert not protected.second_mappings
    assert len(control.second_mappings) > 1000


def test_readable_memory_holds_no_run_of_the_running_code(protected, control):
    assert not protected.copies.secret
    assert len(control.copies.secret) > 10_000
    # The initramfs holds the modules' files, so the search has something to find.
    assert protected.copies.of_files > 1000


@pytest.mark.parametrize("owner", ["kernel", "ext4"])
def test_readable_memory_does_not_list_the_ftrace_sites(protected, control, owner):
    assert protected.readable_sites[owner] < 0.02
    assert control.readable_sites[owner] == 1


def test_rodata_off_cannot_bring_the_alias_back(protected_kernel, tmp_path):
    with boot(protected_kernel, Machine(parameters="rodata=off", memory_mib=256)) as guest:
        assert "krx: ignoring rodata=off" in guest.boot_log
        assert not Snapshot(guest, memory.limit(guest), tmp_path).second_mappings()
