# SPDX-License-Identifier: GPL-2.0-only
"""The distribution's perf, bpftrace and kexec-tools on an instrumented kernel."""

import base64
import io
import re
import shutil
from bisect import bisect
from collections import defaultdict
from itertools import takewhile

import pytest
from elftools.elf.elffile import ELFFile

from harness import initramfs, log, memory
from harness.guest import boot
from harness.host import tool
from harness.manual import quoted
from harness.probe import Probe, boot_with_probe
from harness.qemu import Machine
from outcomes import CODE, DATA, assert_stopped

pytestmark = pytest.mark.long

STUB = re.compile(rb"(.{4})?\xe9.{4}\xcc\x0f\xb9\xd2", re.DOTALL)
SHOW_STACKS = "perf script -i /tmp/perf.data -F ip,sym,dso"


def with_tool(kernel, name, package, directory):
    files = initramfs.with_libraries(tool(name, package), directory)
    with boot_with_probe(kernel, Machine(memory_mib=1536), [files]) as probe:
        yield probe


@pytest.fixture(scope="module")
def perf(protected_kernel, tmp_path_factory):
    yield from with_tool(protected_kernel, "perf", "linux-perf", tmp_path_factory.mktemp("perf"))


@pytest.fixture(scope="module")
def bpftrace(protected_kernel, tmp_path_factory):
    yield from with_tool(protected_kernel, "bpftrace", "bpftrace", tmp_path_factory.mktemp("bpf"))


@pytest.fixture(scope="module")
def control_bpftrace(control_kernel, tmp_path_factory):
    yield from with_tool(control_kernel, "bpftrace", "bpftrace", tmp_path_factory.mktemp("bpf"))


def record_stacks(guest):
    guest.run("""
        cd /tmp; modprobe loop; head -c 32m /dev/zero > disk; losetup /dev/loop0 disk
        perf record -a -g -e cpu-clock -F 200 -- sh -c \\
            'head -c 16m /dev/urandom > /dev/null; dd if=/dev/loop0 of=/dev/null bs=4k iflag=direct'
        losetup -d /dev/loop0""")


def kernel_frames(stacks):
    """Those in front of a sample's first user frame. Behind it perf follows %rbp into any data."""
    for sample in stacks.split("\n\n"):
        frames = re.findall(r"^\s*(\w+) (\S+) ", sample, re.MULTILINE)
        yield from takewhile(lambda frame: int(frame[0], 16) >> 63, frames)


def test_data_on_a_programs_stack_is_no_kernel_frame():
    stacks = """
        ffffffffb0000092 entry_SYSCALL_64_after_hwframe ([kernel.kallsyms])
                  4ae3f7 [unknown] (/bin/busybox)
        fffffffe00000001 [unknown] ([unknown])

        ffffffffaff4ae45 [unknown] ([unknown])"""
    addresses = [address for address, _ in kernel_frames(stacks)]
    assert addresses == ["ffffffffb0000092", "ffffffffaff4ae45"]


def misnamed(guest, stacks):
    """The kernel's frames that lack the name of the symbol in front of them. A stub has none."""
    names = defaultdict(set)
    for symbol in memory.kallsyms(guest):
        names[symbol.address].add(symbol.name)
    starts = sorted(names)
    frames = list(kernel_frames(stacks))
    assert len(frames) > 500
    return [
        (address, name)
        for address, name in frames
        if name not in names[starts[bisect(starts, int(address, 16)) - 1]]
        and not (name == "[unknown]" and STUB.match(guest.peek(int(address, 16) & ~15, 16)))
    ]


def test_perf_names_the_functions_of_samples_and_their_callers(perf):
    record_stacks(perf.guest)
    stacks = perf.guest.output(SHOW_STACKS)
    assert not misnamed(perf.guest, stacks)
    assert re.search(
        r"chacha_permute.*\n(.+\n)*?.* get_random_bytes_user.*\n(.+\n)*?.* do_syscall_64", stacks
    )
    assert " loop_process_work " in stacks
    assert perf.guest.violations() == 0


def test_perf_needs_the_manuals_option_beside_the_debug_package(protected_kernel, tmp_path):
    files = initramfs.with_libraries(tool("perf", "linux-perf"), tmp_path)
    debug = files / "usr/lib/debug/lib/modules" / protected_kernel.release
    debug.mkdir(parents=True)
    shutil.copy(protected_kernel.tree / "vmlinux", debug)
    option = quoted("debugging", "--kallsyms=/proc/kallsyms")
    with boot(protected_kernel, Machine(memory_mib=1536), [files]) as guest:
        record_stacks(guest)
        assert misnamed(guest, guest.output(SHOW_STACKS))
        assert not misnamed(guest, guest.output(f"{SHOW_STACKS} {option}"))


def run_bpftrace(probe, script, command):
    # Without BTF it includes this header, though no script here uses a type of the kernel's.
    return probe.guest.output(f"""
        mkdir -p /tmp/include/linux; touch /tmp/include/linux/types.h
        bpftrace -I /tmp/include -c '{command}' -e '{script}'""")


def test_bpftrace_follows_calls_returns_and_events(bpftrace):
    script = r"""
        kprobe:probe_ioctl { printf("entry %s\n%s", comm, kstack); }
        kretprobe:probe_ioctl { printf("returned %d\n", retval); }
        tracepoint:sched:sched_process_exit { printf("exit %s\n", comm); }"""
    command = f"/bin/probe load8 {bpftrace.targets['kernel-data']:#x}"
    output = run_bpftrace(bpftrace, script, command)
    assert re.search(r"entry probe\s+probe_ioctl\+\d+\n(.+\n)*?\s+do_syscall_64\+", output), output
    assert "returned 8" in output
    assert "exit probe" in output
    assert bpftrace.guest.violations() == 0


def words_that_bpftrace_reads(probe):
    reads = "".join(
        f'printf("{target} %lx\\n", *kptr((uint64 *){address:#x}));'
        for target, address in probe.targets.items()
    )
    output = run_bpftrace(probe, f"kprobe:do_exit {{ {reads} exit(); }}", "/bin/true")
    words = dict(re.findall(r"^(\w+-\w+) (\w+)$", output, re.MULTILINE))
    assert set(words) == set(probe.targets), output
    return {
        target
        for target, address in probe.targets.items()
        if int(words[target], 16).to_bytes(8, "little") == probe.guest.peek(address, 8)
    }


def test_bpftrace_reads_data_and_no_code(bpftrace, control_bpftrace):
    assert words_that_bpftrace_reads(bpftrace) == set(DATA)
    assert words_that_bpftrace_reads(control_bpftrace) == {*DATA, *CODE}


def test_kexec_tools_start_the_kernel_through_the_older_system_call(protected_kernel, tmp_path):
    archive = initramfs.build(protected_kernel, Probe.files(protected_kernel), tmp_path)
    kexec = initramfs.with_libraries(tool("kexec", "kexec-tools"), tmp_path / "kexec")
    with boot(protected_kernel, files=[kexec, protected_kernel.image, archive]) as guest:
        guest.run("""kexec --kexec-syscall --load /bin/bzImage --initrd=/bin/initramfs.cpio \\
            --append="$(cat /proc/cmdline) second" """)
        guest.restart("kexec --exec")
        assert guest.output("cat /proc/cmdline").endswith("second")
        assert not log.warnings(guest.log)
        probe = Probe(guest)
        assert_stopped(probe, "load8", probe.targets["kernel-code"])


@pytest.mark.parametrize("call", ["--kexec-syscall", "--kexec-file-syscall"])
def test_a_dump_says_where_the_image_lay(protected_kernel, tmp_path, call):
    archive = initramfs.build(protected_kernel, [], tmp_path)
    kexec = initramfs.with_libraries(tool("kexec", "kexec-tools"), tmp_path / "kexec")
    machine = Machine(parameters="crashkernel=160M krx.violation=panic")
    files = [kexec, protected_kernel.image, archive]
    with boot_with_probe(protected_kernel, machine, files) as probe:
        guest = probe.guest
        text = guest.symbols("_text")["_text"]
        expected = (text, guest.physical(text))
        guest.run(f"""kexec {call} --load-panic /bin/bzImage --initrd=/bin/initramfs.cpio \\
            --append="$(cat /proc/cmdline) nr_cpus=1 reset_devices irqpoll" """)
        guest.restart(f"probe load8 {probe.targets['kernel-code']:#x}")
        headers = base64.b64decode(guest.output("head -c 4096 /proc/vmcore | base64"))
    segments = (segment.header for segment in ELFFile(io.BytesIO(headers)).iter_segments())
    assert expected in [(header.p_vaddr, header.p_paddr) for header in segments]
