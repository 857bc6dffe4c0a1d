# SPDX-License-Identifier: GPL-2.0-only
"""The default kernel's stacks hold no plain return address, and its keys stay in its code."""

import re
import struct
from collections import Counter
from dataclasses import dataclass

import pytest

from harness import memory
from harness.guest import boot
from harness.host import ROOT
from harness.layout import Layout, without_return_addresses
from harness.qemu import Machine
from harness.returns import Kind, kernel_sites, secrets, task_stacks
from harness.snapshot import Snapshot

KERNEL_CS = 0x10
CALL, JMP = 0xE8, 0xE9
HIDE = re.compile(rb"\x48\x81\x34\x24(....)", re.DOTALL)

# Tasks that have done some work and now sleep: on a timer, a pipe, a child, and in a module.
SLEEPERS = """
    modprobe -a ext4 loop; insmod /krx_chain.ko; ip link set lo up
    for i in 1 2 3; do
        sh -c 'ls -R /sys/kernel /proc/self/; cat /proc/version | wc; sleep 3600 | cat' &
    done >/dev/null 2>&1
    sh -c 'echo sleep > /sys/module/krx_chain/parameters/act' >/dev/null 2>&1 &
    until [ "$(pidof sleep | wc -w)" = 3 ]; do usleep 100000; done
"""
# Backtraces make the unwinder fetch keys.
UNWINDING = "cat /proc/[0-9]*/stack /proc/[0-9]*/wchan >/dev/null 2>&1 || true"


@dataclass
class Text:
    layout: Layout
    code: bytes

    @classmethod
    def of(cls, guest, layout):
        return cls(layout, guest.dump(layout.start, layout.size))

    def target(self, end, opcode):
        """The function that the direct branch which ends at `end` leads to."""
        found, distance = struct.unpack_from("<Bi", self.code, end - 5)
        return self.layout.function_at(end + distance) if found == opcode else None

    def return_addresses(self, stacks):
        """Each with the word above it."""
        words = [(word - self.layout.start, above) for s in stacks for word, above in s.pairs()]
        offsets = {offset for offset, _ in words if 0 <= offset < self.layout.size}
        after_calls = offsets - without_return_addresses(offsets, self.code)
        return [(offset, above) for offset, above in words if offset in after_calls]

    def name(self, offset):
        function = self.layout.function_at(offset)
        return f"{self.layout.names[function]}+{offset - self.layout.offsets[function]:#x}"


@dataclass
class Boot:
    kernel: Text
    module: Text
    stacks: list
    snapshot: Snapshot


def survey(kernel, directory, *, has_limit=True):
    driver = kernel.build_module(ROOT / "tests/chain")
    with boot(kernel, Machine(memory_mib=256), [driver]) as guest:
        guest.run(SLEEPERS)
        stacks = task_stacks(guest)
        guest.run(UNWINDING)
        return Boot(
            Text.of(guest, Layout.of_kernel(guest)),
            Text.of(guest, Layout.of_module(guest, "krx_chain")),
            stacks,
            Snapshot(guest, memory.limit(guest) if has_limit else None, directory),
        )


@pytest.fixture(scope="module")
def boots(protected_kernel, tmp_path_factory):
    return [survey(protected_kernel, tmp_path_factory.mktemp("ram")) for _ in range(2)]


@pytest.fixture(scope="module")
def sites(protected_kernel, linked):
    found = kernel_sites(protected_kernel, linked)
    assert len(found) > 40_000
    return found


def readers(sites, text):
    """The functions that use _RET_IP_, or end in a tail call of one."""
    found = {site.function for site in sites if site.kind == Kind.READ_HIDDEN}
    tail_calls = [
        (site.function, text.target(text.layout.offsets[site.function] + site.end + 5, JMP))
        for site in sites
        if site.kind == Kind.REVEAL
    ]
    while more := {caller for caller, callee in tail_calls if callee in found} - found:
        found |= more
    return found


def kinds_of_address(booted, sites):
    """docs/returns.md has the list. An address of no listed kind is counted under its own name."""
    text = booted.kernel
    hiding, reading = {site.function for site in sites}, readers(sites, text)

    def kind(offset, above):
        callee = text.target(offset, CALL)
        if text.layout.function_at(offset) not in hiding:
            return "into assembly"
        if above == KERNEL_CS:
            return "an interrupt's frame"
        if callee in reading:
            return "_RET_IP_"
        if callee is not None and text.layout.names[callee] == "__switch_to_asm":
            return "the task switch"
        return text.name(offset)

    in_module = booted.module.return_addresses(booted.stacks)
    kinds = Counter(kind(*found) for found in text.return_addresses(booted.stacks))
    return kinds + Counter(booted.module.name(offset) for offset, _ in in_module)


def test_stacks_hold_only_the_listed_kinds_of_address(boots, sites, control_kernel, tmp_path):
    """An old interrupt frame may be half overwritten, but not with the same address twice."""
    first, second = (kinds_of_address(booted, sites) for booted in boots)
    control = survey(control_kernel, tmp_path, has_limit=False)
    plain = control.kernel.return_addresses(control.stacks)
    print(f"{len(boots[0].stacks)} stacks: {first}, then {second}; the control has {len(plain)}")

    listed = {"into assembly", "an interrupt's frame", "_RET_IP_", "the task switch"}
    assert first["the task switch"] > 30
    assert set(first & second) <= listed
    assert len(plain) > 10 * len(control.stacks)
    assert len(control.module.return_addresses(control.stacks)) >= 4


def keys(sites, booted):
    return secrets(sites, booted.kernel.layout, booted.kernel.code)


def test_keys_differ_between_functions_and_boots(boots, sites):
    first, second = (keys(sites, booted) for booted in boots)
    assert len(first) > 20_000
    # With 31 bits, chance makes a pair or two alike.
    assert len(set(first.values())) > len(first) - 20
    assert sum(first[function] == second[function] for function in first) < 2


def test_keys_differ_between_loads(protected_kernel):
    (module,) = (path for path in protected_kernel.modules if path.name == "ext4.ko")
    found = [set(HIDE.findall(module.read_bytes()))]
    with boot(protected_kernel) as guest:
        for _ in range(2):
            guest.run("modprobe ext4")
            found.append(set(HIDE.findall(Text.of(guest, Layout.of_module(guest, "ext4")).code)))
            guest.run("rmmod ext4")
    assert min(map(len, found)) > 900
    assert len(set.union(*found)) > sum(map(len, found)) - 3


def test_no_key_is_readable(boots, sites):
    """Memory holds some of so many numbers by chance, but hardly one function's in both boots."""

    def readable(booted, by_function):
        found = booted.snapshot.readable_numbers(set(by_function.values()))
        return {function for function, key in by_function.items() if key in found}

    first, second = (readable(booted, keys(sites, booted)) for booted in boots)
    wrong = readable(boots[0], keys(sites, boots[1]))
    print(f"found: {len(first)} and {len(second)} keys, and {len(wrong)} of another boot")
    assert len(first) < 2 * len(wrong) + 20
    assert len(first & second) < 2, [boots[0].kernel.layout.names[f] for f in first & second]

    in_module = [int.from_bytes(key, "little") for key in HIDE.findall(boots[0].module.code)]
    assert len(boots[0].snapshot.readable_numbers(set(in_module))) < 2
    # The control: the search finds a number that is there.
    assert boots[0].snapshot.readable_numbers({int.from_bytes(b"Linu", "little")})
