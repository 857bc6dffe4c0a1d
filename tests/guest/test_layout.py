# SPDX-License-Identifier: GPL-2.0-only
"""All code lies above the limit and all data below it, with the guards unmapped."""

from dataclasses import dataclass

import pytest

from harness import memory
from harness.memory import GUARD, SLACK, TOP, Mapping, Symbol
from harness.probe import boot_with_probe

MODULE_DATA = range(0xFFFFFFFF80000000, 0xFFFFFFFF90000000)
MODULE_TEXT = range(0xFFFFFFFFC0000000, 0xFFFFFFFFF7000000)
MODULE_TABLES = range(0xFFFFFFFFF7000000, 0xFFFFFFFFFF000000)

# Makes the kernel generate code: an ftrace trampoline, kprobe slots and a BPF program.
GENERATE_CODE = """
    cd /sys/kernel/tracing
    echo do_sys_openat2 > set_ftrace_filter; echo function > current_tracer
    echo p:hit version_proc_show+9 > kprobe_events; echo 1 > events/kprobes/hit/enable
    echo 0 > /proc/sys/net/core/bpf_jit_harden
    bpf ebpf 'touch /tmp/loaded; sleep 3600' > /dev/null 2>&1 &
    while [ ! -e /tmp/loaded ]; do usleep 10000; done
"""


@dataclass
class Layout:
    symbols: list[Symbol]
    mappings: list[Mapping]
    sections: dict[str, int]
    """Of the loaded modules, as module/section."""

    def address(self, name):
        return next(symbol.address for symbol in self.symbols if symbol.name == name)

    def mapping_at(self, address):
        return next((m for m in self.mappings if m.overlaps(address, address + 1)), None)


def survey(kernel, programs):
    with boot_with_probe(kernel, files=programs) as probe:
        guest = probe.guest
        guest.run("modprobe -a ext4 virtio_net")
        guest.run(GENERATE_CODE)
        listing = guest.output("cd /sys/module; grep -r 0x */sections").replace("/sections", "")
        pairs = (line.split(":") for line in listing.splitlines())
        sections = {name: int(address, 16) for name, address in pairs}
        return Layout(memory.kallsyms(guest), memory.mappings(guest), sections)


@pytest.fixture(scope="module")
def layout(protected_kernel, programs):
    return survey(protected_kernel, programs)


@pytest.fixture(scope="module")
def limit(layout):
    return layout.address("_krx_edata")


def test_code_symbols_are_above_the_guard(layout, limit):
    start = layout.address("_stext")
    assert limit + GUARD <= start < layout.address("_etext")
    # _text only labels the start of the image.
    functions = [s for s in layout.symbols if s.kind in "tT" and s.name != "_text"]
    assert len(functions) > 10_000
    assert not [symbol for symbol in functions if symbol.address < start]


def test_data_symbols_are_below_the_slack(layout, limit):
    ends = ["__end_rodata", "__bss_stop", "__brk_limit", "__init_end"]
    assert not [name for name in ends if layout.address(name) > limit - SLACK]
    data = [s for s in layout.symbols if s.kind in "bBdDrR" and s.name != "_krx_edata"]
    assert len(data) > 10_000
    # What is left labels a table or marks the end of the image.
    tables = range(layout.address("__start_krx_tables"), layout.address("__stop_krx_tables") + 1)
    above = [s for s in data if s.address > limit - SLACK and s.name != "_end"]
    assert not [s for s in above if s.address not in tables and s.address not in MODULE_TABLES]


def test_the_range_that_perf_takes_for_the_kernel_holds_the_text(layout):
    addresses = {symbol.name: symbol.address for symbol in layout.symbols}
    assert addresses.get("_edata", addresses["_etext"]) >= addresses["_etext"]


def test_both_guards_are_unmapped(layout, limit):
    assert layout.mapping_at(layout.address("jiffies"))
    for start in limit, TOP - GUARD:
        assert not [
            mapping for mapping in layout.mappings if mapping.overlaps(start, start + GUARD)
        ]


def test_nothing_above_the_limit_is_writable(layout, limit):
    code_region = [mapping for mapping in layout.mappings if mapping.end > limit]
    assert code_region
    assert not [mapping for mapping in code_region if mapping.writable]


def test_no_mapping_is_writable_and_executable(layout):
    assert not [mapping for mapping in layout.mappings if mapping.writable and mapping.executable]


def executable_mappings_before(layout, address):
    """Apart from the trampoline that starts other CPUs, which has to lie in the first MiB."""
    direct_map = min(mapping.start for mapping in layout.mappings if mapping.start >= 1 << 63)
    return [
        m for m in layout.mappings if m.executable and direct_map + (1 << 20) <= m.start < address
    ]


def test_nothing_below_the_limit_is_executable(layout, limit):
    assert not executable_mappings_before(layout, limit)


def test_control_has_code_below_its_data(control):
    layout = Layout([], memory.mappings(control.guest), {})
    assert executable_mappings_before(layout, control.targets["kernel-data"])


def test_module_code_and_data_lie_apart(layout):
    assert {"ext4/.text", "ext4/.data", "krx_probe/.bss", "krx_probe/.rodata"} <= set(
        layout.sections
    )
    for name, address in layout.sections.items():
        is_code = ".text" in name or name.endswith((".altinstr_replacement", ".altinstr_aux"))
        is_table = name.partition("/")[2] in memory.MODULE_TABLE_SECTIONS
        expected = MODULE_TEXT if is_code else MODULE_TABLES if is_table else MODULE_DATA
        assert address in expected, f"{name} at {address:#x}"


@pytest.mark.parametrize("owner", ["[bpf]", "[__builtin__ftrace]", "[__builtin__kprobes]"])
def test_generated_code_is_in_the_code_region(layout, owner):
    generated = [symbol for symbol in layout.symbols if symbol.owner == owner]
    assert generated
    for symbol in generated:
        assert symbol.address in MODULE_TEXT, symbol
        assert layout.mapping_at(symbol.address).executable, symbol
