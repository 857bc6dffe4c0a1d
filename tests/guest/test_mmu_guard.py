# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's mapping interfaces refuse code, and no page is both writable and executable."""

import pytest

from harness import log
from harness.probe import boot_with_probe
from outcomes import CODE, DATA, assert_read, eventually

WRITABLE, NOT_EXECUTABLE = 1 << 1, 1 << 63
# With the function that a way is handed, since it is not exported.
WAYS = {
    "vmap": None,
    "vm_map_ram": None,
    "ioremap": None,
    "fixmap": "native_set_fixmap",
    "remap_pfn_range": None,
    "vm_insert_page": None,
    "vmf_insert_pfn": None,
    "fault": None,
    "restored_direct_map": "set_direct_map_default_noflush",
}
# ioremap() of the page allocator's memory, and a writable alias of the image's constants.
NO_KERNEL_ALLOWS = [
    ("ioremap", "module-code"),
    ("ioremap", "module-data"),
    ("restored_direct_map", "kernel-data"),
]


def cases(targets):
    pairs = [(way, target) for way in WAYS for target in targets]
    return [pair for pair in pairs if pair not in NO_KERNEL_ALLOWS]


@pytest.fixture(scope="module")
def protected(protected_kernel):
    with boot_with_probe(protected_kernel) as probe:
        yield probe


@pytest.fixture(scope="module")
def control(control_kernel):
    with boot_with_probe(control_kernel) as probe:
        yield probe


def read(probe, way, target, function=None):
    function = function or WAYS[way]
    argument = probe.guest.symbols(function)[function] if function else 0
    return probe.read(way, probe.targets[target], argument)


@pytest.mark.parametrize(("way", "target"), cases(CODE))
def test_code_cannot_be_mapped(protected, way, target):
    result = read(protected, way, target)
    assert (result.status, result.output) == (1, f"probe: {way}: Permission denied\n"), str(result)


@pytest.mark.parametrize(("way", "target"), cases(DATA))
def test_data_can_be_mapped(protected, way, target):
    assert_read(read(protected, way, target), protected.guest.peek(protected.targets[target], 8))


@pytest.mark.parametrize(("way", "target"), cases(CODE))
def test_control_maps_code(control, way, target):
    assert_read(read(control, way, target), control.guest.peek(control.targets[target], 8))


def shows_in_dev_mem(probe, target):
    guest, address = probe.guest, probe.targets[target]
    frame = guest.physical(address)
    content = guest.peek(address, 8)
    mapped = guest.attempt(f"devmem {frame:#x} 64").output
    copied = guest.attempt(f"dd if=/dev/mem bs=1 skip={frame} count=8 | xxd -p").output
    return content[::-1].hex() in mapped.lower(), content.hex() in copied


@pytest.mark.parametrize("target", [*CODE, *DATA])
def test_dev_mem_shows_only_data(protected, control, target):
    assert shows_in_dev_mem(protected, target) == (target in DATA, target in DATA)
    assert shows_in_dev_mem(control, target) == (True, True)


def entry_after(probe, function, target):
    result = read(probe, "set_memory", target, function)
    return int.from_bytes(bytes.fromhex(result.output), "little")


@pytest.mark.parametrize("target", CODE)
def test_code_cannot_be_made_writable(protected, target):
    assert not entry_after(protected, "set_memory_rw", target) & WRITABLE


@pytest.mark.parametrize("function", ["set_memory_x", "set_memory_rox"])
@pytest.mark.parametrize("target", DATA)
def test_data_cannot_be_made_executable(protected, target, function):
    assert entry_after(protected, function, target) & NOT_EXECUTABLE


def test_data_can_be_made_writable(protected):
    protected.targets |= protected.guest.symbols("empty_zero_page")
    assert not entry_after(protected, "set_memory_ro", "empty_zero_page") & WRITABLE
    assert entry_after(protected, "set_memory_rw", "empty_zero_page") & WRITABLE


def test_control_changes_protection(control):
    assert entry_after(control, "set_memory_rw", "module-code") & WRITABLE
    assert not entry_after(control, "set_memory_x", "module-data") & NOT_EXECUTABLE


def bad_pages_after(guest, load):
    """Two checks, since one may have begun before the load."""
    for _ in range(2):
        before = guest.output("cat /sys/kernel/krx/wx_checks")
        guest.run(load)
        assert eventually(lambda old=before: guest.output("cat /sys/kernel/krx/wx_checks") != old)
    return int(guest.output("cat /sys/kernel/krx/wx_pages"))


@pytest.mark.parametrize(
    ("load", "target", "bit", "fault"),
    [
        ("modprobe loop; rmmod loop", "module-code", WRITABLE, "writable and executable"),
        ("bpf seccomp", "module-data", NOT_EXECUTABLE | WRITABLE, "executable data"),
    ],
    ids=["module", "bpf"],
)
def test_wx_check_finds_a_stray_entry(protected_kernel, programs, load, target, bit, fault):
    with boot_with_probe(protected_kernel, files=programs) as probe:
        guest = probe.guest
        assert bad_pages_after(guest, load) == 0
        assert not log.warnings(guest.log)
        probe.read("flip_entry", probe.targets[target], bit)
        assert bad_pages_after(guest, load) == 1
        assert f"is {fault}" in guest.log
