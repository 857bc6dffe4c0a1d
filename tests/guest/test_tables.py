# SPDX-License-Identifier: GPL-2.0-only
"""Tables that say where code is cannot be read, and the kernel can still use them."""

import re

import pytest

from harness import log
from harness.memory import MODULE_TABLE_SECTIONS, direct_map_address
from harness.probe import boot_with_probe
from outcomes import CODE, DATA, assert_read, assert_stopped, word

KERNEL_TABLES = [
    "kallsyms_offsets",
    "__start_orc_unwind_ip",
    "__start_orc_unwind",
    "orc_lookup",
    "__start___ex_table",
    "__start___bug_table",
    "__start___jump_table",
    "__start_static_call_sites",
    "__start___ksymtab",
    "__start___ksymtab_gpl",
]
TABLES = [*KERNEL_TABLES, *MODULE_TABLE_SECTIONS, "module-symbols"]
SPENT_TABLES = [".altinstructions", ".retpoline_sites", ".return_sites"]


def section(probe, name):
    return int(probe.guest.output(f"cat /sys/module/krx_probe/sections/{name}"), 16)


def with_tables(kernel):
    """A guest of its own, since no other case expects these targets."""
    with boot_with_probe(kernel) as probe:
        linked = kernel.symbols()
        slide = probe.targets["kernel-data"] - linked["linux_banner"]
        probe.targets |= {name: linked[name] + slide for name in KERNEL_TABLES}
        probe.targets |= {name: section(probe, name) for name in MODULE_TABLE_SECTIONS}
        symbols = bytes.fromhex(probe.read("symbol_table_address", 0).output)
        probe.targets["module-symbols"] = int.from_bytes(symbols, "little")
        yield probe


@pytest.fixture(scope="module")
def protected(protected_kernel):
    yield from with_tables(protected_kernel)


@pytest.fixture(scope="module")
def control(control_kernel):
    yield from with_tables(control_kernel)


@pytest.mark.parametrize("table", TABLES)
def test_table_cannot_be_read(protected, control, table):
    assert_stopped(protected, "load8", protected.targets[table])
    address = control.targets[table]
    assert_read(control.read("load8", address), control.guest.peek(address, 8))


def test_order_of_the_symbols_cannot_be_read(protected, protected_kernel):
    """The control has no such table. That it lies among the others is what stops the read."""
    linked = protected_kernel.symbols()
    distance = linked["kallsyms_by_address"] - linked["kallsyms_offsets"]
    assert_stopped(protected, "load8", protected.targets["kallsyms_offsets"] + distance)


@pytest.mark.parametrize("table", ["__start_orc_unwind_ip", "module-symbols"])
def test_table_has_no_second_mapping(protected, control, table):
    alias = direct_map_address(protected.guest, protected.targets[table])
    assert log.page_faults(protected.read("load8", alias).log) == [log.PageFault(alias, "read")]
    assert "Permission denied" in protected.read("vmap", protected.targets[table]).output

    address = control.targets[table]
    content = control.guest.peek(address, 8)
    assert_read(control.read("load8", direct_map_address(control.guest, address)), content)
    assert_read(control.read("vmap", address), content)


@pytest.mark.parametrize("table", SPENT_TABLES)
def test_table_that_only_the_loader_needs_is_wiped(protected, control, table):
    assert_read(protected.read("load8", section(protected, table)), word(0))
    assert control.guest.peek(section(control, table), 8) != word(0)


def test_table_accessor_reads_tables_and_data_but_no_code(protected):
    (accessor,) = protected.guest.symbols("krx_read_table").values()
    for target in [*DATA, "__start___ex_table", "__ex_table"]:
        address = protected.targets[target]
        result = protected.read("table_accessor", address, accessor)
        assert_read(result, protected.guest.peek(address, 8))
    for target in CODE:
        assert_stopped(protected, "table_accessor", protected.targets[target], accessor)


@pytest.mark.parametrize(("way", "values"), [("static_call", [2, 1, 2]), ("static_key", [1, 0, 1])])
def test_patch_sites_follow_their_key(protected, way, values):
    for value in values:
        assert_read(protected.read(way, 0, value), word(value))


def test_each_warning_of_a_module_comes_once_until_it_is_cleared(protected):
    def lines():
        logs = (protected.read("warn_once", 0, which).log for which in (0, 1, 0, 1))
        return [
            re.findall(r"WARNING: .* at \S*tables\.c:(\d+) read_warn_once", log) for log in logs
        ]

    first, second, *repeats = lines()
    assert len(first) == len(second) == 1
    assert first != second
    assert repeats == [[], []]
    protected.guest.run("echo 1 > /sys/kernel/debug/clear_warn_once")
    assert lines() == [first, second, [], []]


def test_module_that_is_half_gone_can_still_warn(protected_kernel):
    with boot_with_probe(protected_kernel) as probe:
        result = probe.guest.attempt(
            "rmmod krx_probe; insmod /krx_probe.ko warns_at_exit=1; rmmod krx_probe"
        )
        assert result.status == 0, str(result)
        assert result.log.count("WARNING: ") == 1, str(result)


def test_warning_of_the_kernel_comes_once_until_it_is_cleared(protected):
    def warns():
        return "WARNING: " in protected.read("kernel_warn_once", 0).log

    assert [warns(), warns()] == [True, False]
    protected.guest.run("echo 1 > /sys/kernel/debug/clear_warn_once")
    assert warns()


def test_ordinary_user_gets_the_same_names_from_kallsyms(protected):
    guest = protected.guest
    listing = "grep -e ' commit_creds$' -e 'probe_\\(data\\|ioctl\\)' /proc/kallsyms"
    shown = guest.output(listing).splitlines()
    withheld = guest.output(f"""
        echo 2 > /proc/sys/kernel/kptr_restrict; {listing}
        echo 0 > /proc/sys/kernel/kptr_restrict""").splitlines()
    assert len(shown) >= 3
    assert withheld == ["0" * 16 + line[16:] for line in shown]
