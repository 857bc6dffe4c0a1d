# SPDX-License-Identifier: GPL-2.0-only
"""A function pointer names a stub, and whoever is handed one still finds the function."""

import struct

import pytest

from harness.guest import boot
from harness.host import run, tool
from harness.qemu import Machine

ENDBR = bytes.fromhex("f30f1efa")
GETPPID = 110
TRACING = "/sys/kernel/tracing"


def pointer_and_body(guest, table, index, function):
    symbols = guest.symbols(table, function)
    (pointer,) = struct.unpack("<Q", guest.peek(symbols[table] + 8 * index, 8))
    return pointer, symbols[function]


def system_call(guest):
    return pointer_and_body(guest, "sys_call_table", GETPPID, "__x64_sys_getppid")


def module_method(guest):
    """The third word of a struct file_operations is llseek."""
    guest.run("modprobe ext4")
    return pointer_and_body(guest, "ext4_file_operations", 2, "ext4_llseek")


POINTERS = pytest.mark.parametrize("find", [system_call, module_method])


@pytest.fixture(scope="module")
def guest(protected_kernel):
    with boot(protected_kernel) as booted:
        yield booted


@POINTERS
def test_pointer_names_a_stub_that_jumps_to_the_body(guest, find):
    pointer, body = find(guest)
    endbr, opcode, distance = struct.unpack("<4sBi", guest.peek(pointer, 9))
    assert pointer != body
    assert (endbr, opcode) == (ENDBR, 0xE9)
    assert pointer + 9 + distance == body + len(ENDBR)


@POINTERS
def test_pointer_names_the_body_on_the_control(control, find):
    pointer, body = find(control.guest)
    assert pointer == body


def test_pointer_is_printed_by_its_functions_name(guest):
    assert "tick_nohz_handler" in guest.output("cat /proc/timer_list")


@POINTERS
@pytest.mark.parametrize("offset", [0, 4])
def test_kprobe_on_a_stub_lands_in_the_body(guest, find, offset):
    pointer, body = find(guest)
    listing = guest.output(f"""
        echo p:stub {pointer + offset:#x} > {TRACING}/kprobe_events
        cat /sys/kernel/debug/kprobes/list; echo > {TRACING}/kprobe_events""")
    assert int(listing.split()[0], 16) == body + len(ENDBR)
    assert "[FTRACE]" in listing


def test_event_filter_matches_a_pointer_by_its_functions_name(guest):
    def calls(function):
        script = f"""cd {TRACING}; event=events/timer/hrtimer_expire_entry
            echo 'function.function == {function}' > $event/filter; echo > trace
            echo 1 > $event/enable; usleep 1000; echo 0 > $event/enable; echo 0 > $event/filter
            grep -o 'function=[a-z_]*' trace || true"""
        return set(guest.output(script).split())

    assert calls("hrtimer_wakeup") == {"function=hrtimer_wakeup"}
    assert calls("commit_creds") == set()


def test_kprobes_refuse_what_they_need_themselves(guest):
    def accepts(function):
        script = f"echo p:new {function}+9 > kprobe_events; echo > kprobe_events"
        return guest.attempt(f"cd {TRACING}; {script}").status == 0

    assert accepts("version_proc_show")
    assert not accepts("notify_die")
    assert "notify_die" in guest.output("cat /sys/kernel/debug/kprobes/blacklist")


def test_stub_of_a_function_that_nothing_calls_indirectly_has_no_endbr(guest):
    """Only the list of kprobes names this one."""
    (line,) = guest.output("grep -w notify_die /sys/kernel/debug/kprobes/blacklist").splitlines()
    assert guest.peek(int(line.split("-")[0], 16), 1) == b"\xe9"


def test_module_calls_the_kernel_without_the_stub(guest):
    guest.run("modprobe ext4")
    symbols = guest.symbols("ext4_llseek", "generic_file_llseek_size")
    code = guest.peek(symbols["ext4_llseek"], 1024)
    targets = {
        symbols["ext4_llseek"] + at + 5 + struct.unpack_from("<i", code, at + 1)[0]
        for at in range(len(code) - 5)
        if code[at] in (0xE8, 0xE9)
    }
    assert symbols["generic_file_llseek_size"] in targets


DAMAGE = {
    "version": lambda rows: rows[:11] + b"\x02" + rows[12:],
    "size": lambda rows: rows[:4] + b"\xff\xff\xff\x7f" + rows[8:],
    "entry": lambda rows: rows[:8] + b"\xf0\xff" + rows[10:],
    "alignment": lambda rows: rows[:10] + b"\x40" + rows[11:],
}


def test_module_with_damaged_units_is_refused_even_with_the_gate_off(protected_kernel, tmp_path):
    (module,) = (path for path in protected_kernel.modules if path.name == "crc16.ko")
    run(
        tool("objcopy", "binutils"),
        f"--dump-section=.krx.units={tmp_path}/rows",
        module,
        "/dev/null",
    )
    content, rows = module.read_bytes(), (tmp_path / "rows").read_bytes()
    assert content.count(rows) == 1
    for name, damage in DAMAGE.items():
        (tmp_path / f"{name}.ko").write_bytes(content.replace(rows, damage(rows)))

    machine = Machine(parameters="krx.modules=off")
    with boot(protected_kernel, machine, tmp_path.glob("*.ko")) as guest:
        for name in DAMAGE:
            result = guest.attempt(f"insmod /{name}.ko")
            assert result.status != 0
            assert "krx: crc16: its section .krx.units is damaged" in result.log
        guest.run("modprobe crc16")
