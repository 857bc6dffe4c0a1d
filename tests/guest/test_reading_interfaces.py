# SPDX-License-Identifier: GPL-2.0-only
"""Interfaces through which root reads any address show data, and no code."""

import struct

import pytest

from outcomes import CODE, DATA

ELF_HEADER_SIZE = 64
SEGMENT = struct.Struct("<IIQQQQQQ")
LOAD = 1


def file_bytes(guest, path, offset, size):
    options = f"iflag=skip_bytes,count_bytes skip={offset} count={size} bs={size}"
    return bytes.fromhex(guest.output(f"dd if={path} {options} 2>/dev/null | xxd -p"))


def through_kcore(guest, address):
    (count,) = struct.unpack("<H", file_bytes(guest, "/proc/kcore", 56, 2))
    table = file_bytes(guest, "/proc/kcore", ELF_HEADER_SIZE, count * SEGMENT.size)
    for kind, _, offset, start, _, size, *_ in SEGMENT.iter_unpack(table):
        if kind == LOAD and start <= address < start + size:
            return file_bytes(guest, "/proc/kcore", offset + address - start, 8)
    return None


def through_kprobe_argument(guest, address):
    trace = guest.output(f"""
        cd /sys/kernel/tracing
        echo 1 > tracing_on  # an earlier oops turns it off
        echo 'p:fetch version_proc_show word=@{address:#x}:x64' > kprobe_events
        echo 1 > events/kprobes/fetch/enable; cat /proc/version > /dev/null
        sed -n 's/.*word=//p' trace
        echo 0 > events/kprobes/fetch/enable; echo > kprobe_events; echo > trace""")
    # An event whose argument cannot be read is dropped.
    return int(trace, 16).to_bytes(8, "little") if trace else None


@pytest.mark.parametrize("target", [*CODE, *DATA])
@pytest.mark.parametrize("read", [through_kcore, through_kprobe_argument])
def test_interface_shows_only_data(protected, control, read, target):
    def shows(probe):
        address = probe.targets[target]
        return read(probe.guest, address) == probe.guest.peek(address, 8)

    violations = protected.guest.violations()
    assert shows(protected) == (target in DATA)
    assert protected.guest.violations() == violations
    assert shows(control)
