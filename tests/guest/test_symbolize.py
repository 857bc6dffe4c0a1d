# SPDX-License-Identifier: GPL-2.0-only
"""krx-symbolize takes the logs and dumps of a shuffled boot to the lines in the source."""

import mmap
import os
import re
import shutil
import struct
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import pytest

from harness import initramfs, memory
from harness.guest import GuestDied, boot
from harness.host import ROOT, run, tool
from harness.qemu import Machine
from harness.symbolizer import line_with, symbolize
from outcomes import eventually

SOURCE = ROOT / "tests/faulty"
FAULT = "/sys/module/krx_faulty/parameters/fault"


class Build:
    """The debug files, and the lines that are expected, as found in the source."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.driver = kernel.build_module(SOURCE)
        self.options = ["--debug", kernel.tree, "--modules", self.driver.parent]

    def symbolize(self, *arguments, stdin=""):
        answer = symbolize(*self.options, *arguments, stdin=stdin)
        assert (answer.status, answer.errors) == (0, "")
        return answer

    def in_kernel(self, function, path, text):
        return f"{function} at {path}:{line_with(self.kernel.tree / 'source' / path, text)}"

    def in_driver(self, function, text, name="faults.c"):
        return f"{function} at {self.driver.parent / name}:{line_with(SOURCE / name, text)}"

    def bad_store(self):
        return [
            self.in_driver("store", "the bad store") + " (inlined)",
            self.in_driver("oops_here", "the inlined call"),
        ]

    def assert_callers(self, answer):
        """Those of every fault. A stale word on the stack may come first."""
        for lines in (
            [self.in_driver("twin", "the large twin's call", "twin.c")],
            [self.in_driver("twin", "the small twin's call")],
            [self.in_kernel("param_attr_store", "kernel/params.c", "param->ops->set(buf")],
            [
                self.in_kernel("new_sync_write", "fs/read_write.c", "write_iter(&kiocb, &iter)")
                + " (inlined)",
                self.in_kernel("vfs_write", "fs/read_write.c", "ret = new_sync_write("),
            ],
        ):
            assert "".join(f"\n        {line}" for line in lines) + "\n" in answer.output


@dataclass
class Session:
    logs: dict[str, str]
    symbols: list[memory.Symbol]
    pointers: dict[str, int]
    dump: Path
    flattened: Path

    def address(self, name):
        (address,) = (symbol.address for symbol in self.symbols if symbol.name == name)
        return address


@pytest.fixture(scope="module")
def build(protected_kernel):
    return Build(protected_kernel)


@pytest.fixture(scope="module")
def session(build, tmp_path_factory):
    """One boot: each fault's log, and then dumps of a CPU that hangs in an interrupt."""
    directory = tmp_path_factory.mktemp("dumps")
    # The guest gets it as a package would install it.
    stripped = directory / build.driver.name
    run("strip", "--strip-debug", "-o", stripped, build.driver)

    with boot(build.kernel, Machine(memory_mib=256), [stripped]) as guest:
        assert "krx: shuffled" in guest.boot_log
        logs = {"init": guest.run("modprobe loop; insmod /krx_faulty.ko warn_in_init=1").log}
        for fault in ("warn", "module", "kernel"):
            logs[fault] = guest.attempt(f"echo {fault} > {FAULT}").log
        found = Session(logs, memory.kallsyms(guest), {}, directory / "elf", directory / "flat")
        for table, function in (
            ("param_ops_bool", "param_set_bool"),
            ("fault_operations", "set_fault"),
        ):
            found.pointers[function] = int.from_bytes(
                guest.peek(found.address(table) + 8, 8), "little"
            )

        def hangs():
            places = re.findall(r"RIP=(\w+)", guest.ask_qemu("info registers -a"))
            start = found.address("hang")
            end = min(symbol.address for symbol in found.symbols if symbol.address > start)
            # Past ENDBR, ftrace's call, the encryption and the entry jump, there is only the loop.
            return start + 17 < int(places[1], 16) < end

        def dump_and_end():
            assert eventually(hangs)
            guest.ask_qemu("stop")
            assert guest.ask_qemu(f"dump-guest-memory {found.dump}") == ""
            assert guest.ask_qemu(f"dump-guest-memory -z {found.flattened}") == ""
            guest.ask_qemu("system_reset")

        with pytest.raises(GuestDied):
            guest.attempt(f"taskset 2 sh -c 'echo hang > {FAULT}'", meanwhile=dump_and_end)
    yield found
    shutil.rmtree(directory)


def test_oops_in_a_module(build, session):
    answer = build.symbolize(stdin=session.logs["module"])
    assert answer.below("RIP: 0010:") == build.bad_store()
    build.assert_callers(answer)
    kept = [line for line in answer.output.splitlines() if not line.startswith(" " * 8)]
    assert kept == session.logs["module"].splitlines()


def test_oops_in_the_kernel(build, session):
    answer = build.symbolize(stdin=session.logs["kernel"])
    assert answer.below("RIP: 0010:") == [
        build.in_kernel("sysfs_streq", "lib/string_helpers.c", "while (*s1 && *s1 == *s2) {")
    ]
    assert answer.below(r"> oops_in_kernel\+") == [
        build.in_driver("oops_in_kernel", "the call into the kernel")
    ]
    build.assert_callers(answer)


@pytest.mark.parametrize(
    ("fault", "function", "text"),
    [("warn", "warn", "the warning */"), ("init", "faulty_init", "the warning in init code")],
)
def test_warning(build, session, fault, function, text):
    answer = build.symbolize(stdin=session.logs[fault])
    assert answer.below("WARNING: CPU") == [build.in_driver(function, text)]


def test_no_namesake_is_ruled_out_wrongly(build, session):
    """Each function that shares its name, with the size that this boot would log for it."""
    code = [symbol for symbol in session.symbols if symbol.kind in "tT" and not symbol.owner]
    starts = sorted({symbol.address for symbol in code})
    size = {start: end - start for start, end in pairwise(starts)}
    names = Counter(symbol.name for symbol in code)
    twins = [symbol for symbol in code if names[symbol.name] > 1]
    twins = [symbol for symbol in twins if symbol.address < session.address("_etext")]
    assert len(twins) > 100

    frames = [f"{symbol.name}+0x0/{size[symbol.address]:#x}" for symbol in twins]
    header = session.logs["warn"].partition("RIP: ")[0]
    from_log = build.symbolize(stdin="\n".join([header, *frames]))
    from_dump = build.symbolize(session.dump, *(hex(symbol.address) for symbol in twins))
    for symbol, frame in zip(twins, frames, strict=True):
        truth = from_dump.below(f"{symbol.address:#x} ")
        assert set(truth) <= set(from_log.below(rf"(?<![\w.]){re.escape(frame)}$")), frame


def assert_shows_the_hang(build, answer):
    second = replace(answer, output=answer.output.partition("CPU 1\n")[2])
    assert second.below(r"RIP 0x\w+ hang\+0x\w+ \[krx_faulty\]") == [
        build.in_driver("hang", "the endless loop")
    ]
    assert second.output.count("  stack from ") == 2
    assert re.search(r"^    RIP 0x\w+ \w+\+0x", second.output, re.MULTILINE)
    build.assert_callers(second)


def test_dump_shows_a_cpu_in_an_interrupt_and_the_task_below(build, session):
    assert_shows_the_hang(build, build.symbolize(session.dump))


def test_addresses_lead_to_those_of_the_link(build, session):
    linked = build.kernel.symbols()
    names = ["commit_creds", "vfs_write", "schedule", "entry_SYSCALL_64", "_raw_spin_lock"]
    answer = build.symbolize(session.dump, *(hex(session.address(name) + 4) for name in names))
    assert re.findall(r"^0x\w+ (\w+)\+0x4, linked at (\w+)$", answer.output, re.MULTILINE) == [
        (name, hex(linked[name] + 4)) for name in names
    ]

    (loop,) = (module for module in build.kernel.modules if module.name == "loop.ko")
    (offset,) = re.findall(r"^(\w+) t lo_ioctl$", run("nm", loop), re.MULTILINE)
    answer = build.symbolize(session.dump, hex(session.address("lo_ioctl")))
    assert f"lo_ioctl+0x0 [loop], linked at .text+{int(offset, 16):#x}\n" in answer.output
    assert answer.below("lo_ioctl")[-1].startswith("lo_ioctl at drivers/block/loop.c:")


def test_control_the_kaslr_offset_alone_names_other_functions(build, session):
    offset = session.address("_stext") - build.kernel.symbols()["_stext"]

    def naive(name):
        address = hex(session.address(name) - offset)
        return run("addr2line", "-fie", build.kernel.tree / "vmlinux", address).splitlines()[-2]

    # This one is not shuffled. One of the others may stay where it was by chance.
    assert naive("do_syscall_64") == "do_syscall_64"
    names = ["commit_creds", "vfs_write", "sysfs_streq", "param_attr_store"]
    assert sum(naive(name) == name for name in names) <= 1


@pytest.mark.parametrize("function", ["param_set_bool", "set_fault"])
def test_stub_leads_to_its_function(build, session, function):
    stub, body = session.pointers[function], session.address(function)
    assert stub != body
    answer = build.symbolize(session.dump, hex(stub), hex(stub + 4), hex(body))
    lines = answer.below(rf"{body:#x} {function}\+0x0")
    assert lines[-1].startswith(f"{function} at ")
    for address in stub, stub + 4:
        assert answer.below(f"{address:#x} stub of {function}") == lines


def test_address_of_data_is_no_function(build, session):
    answer = symbolize(*build.options, session.dump, hex(session.address("linux_banner")))
    assert (answer.status, answer.output) == (1, "")
    assert "is in no function" in answer.errors


def test_module_of_another_build_gets_names_and_no_lines(build, session, tmp_path):
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", build.driver))[1])
    other = tmp_path / build.driver.name
    other.write_bytes(build.driver.read_bytes().replace(build_id, build_id[::-1]))
    answer = symbolize("--debug", build.kernel.tree, "--modules", other, session.dump)
    assert answer.status == 1
    assert "krx_faulty.ko is of another build" in answer.errors
    assert answer.below(r"RIP 0x\w+ hang\+0x\w+ \[krx_faulty\]$") == []
    assert " at kernel/params.c:" in answer.output


def test_list_of_modules_that_loops_leaves_the_kernels_frames(build, session, tmp_path):
    head = session.address("modules")
    damaged = shutil.copyfile(session.dump, tmp_path / "damaged")
    with damaged.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        # The oldest module's link is followed by one to the newest, and then by its name.
        (link,) = re.finditer(re.escape(struct.pack("<Q", head)) + b"(.{8})loop\0", data, re.S)
        start, newest = link.start(), link[1]
        del link
        data[start : start + 8] = newest
    answer = symbolize(*build.options, damaged)
    damaged.unlink()
    assert answer.status == 1
    assert "its list of modules does not end" in answer.errors
    assert_shows_the_hang(build, answer)


@pytest.mark.long
def test_qemus_compressed_dump(build, session, tmp_path):
    assert build.symbolize(session.flattened) == build.symbolize(session.dump)
    restore = [tool("makedumpfile", "makedumpfile"), tmp_path / "dump", session.flattened]
    run("sh", "-c", '"$0" -R "$1" <"$2"', *restore)
    assert build.symbolize(tmp_path / "dump") == build.symbolize(session.dump)


@pytest.fixture(scope="module")
def vmcore(build, programs, tmp_path_factory):
    """/proc/vmcore after an oops on the third CPU, with the second one offline."""
    directory = tmp_path_factory.mktemp("kdump")
    disk = directory / "vmcore"
    with disk.open("wb") as file:
        file.truncate(512 << 20)
    machine = Machine(cpus=3, parameters="crashkernel=160M oops=panic", disk=disk)
    files = [build.kernel.image, initramfs.build(build.kernel, [], directory), *programs]
    with boot(build.kernel, machine, [build.driver, *files]) as guest:
        guest.run("""insmod /krx_faulty.ko; echo 0 > /sys/devices/system/cpu/cpu1/online
            kexec_file on-crash /bin/bzImage /bin/initramfs.cpio \\
                "$(cat /proc/cmdline) nr_cpus=1 reset_devices irqpoll" """)
        guest.restart(f"taskset 4 sh -c 'echo module > {FAULT}'")
        guest.run("""modprobe -a virtio_pci virtio_blk
            dd if=/proc/vmcore of=/dev/vda bs=1M conv=fsync""")
    yield disk
    shutil.rmtree(directory)


@pytest.mark.long
@pytest.mark.parametrize("form", ["", "-E", "-c", "-l"], ids=["plain", "elf", "zlib", "lzo"])
def test_kdump(build, vmcore, form, tmp_path):
    dump = vmcore
    if form:
        dump = tmp_path / "filtered"
        run(tool("makedumpfile", "makedumpfile"), form, "-d", "31", vmcore, dump)
    answer = build.symbolize(dump)
    assert re.findall(r"^CPU (\d+)$", answer.output, re.MULTILINE) == ["0", "2"]
    crashed = replace(answer, output=answer.output.partition("CPU 2\n")[2])
    assert crashed.below(r"RIP 0x\w+ oops_here\+") == build.bad_store()
    build.assert_callers(crashed)

    if form:
        os.truncate(dump, dump.stat().st_size - 100)
        answer = symbolize(*build.options, dump)
        assert (answer.status, answer.output) == (2, "")
        assert "is truncated or damaged" in answer.errors
