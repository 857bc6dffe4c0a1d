# SPDX-License-Identifier: GPL-2.0-only
"""The harness notices what goes wrong, since every guest case relies on that."""

import socket

import pytest

from harness.guest import GuestDied, boot
from harness.host import HarnessError
from harness.kernel import Kernel
from harness.qemu import Machine, Monitor


def test_commands_statuses_and_a_hang(control_kernel):
    with boot(control_kernel) as guest:
        assert guest.run("printf '%s' 'a\\n$b'\necho c >&2").output == "a\\n$bc\n"
        assert guest.attempt("(exit 7); true").status == 7
        assert guest.attempt("kill -9 $$").killed
        with pytest.raises(HarnessError, match="status 1"):
            guest.run("false")
        with pytest.raises(HarnessError, match="cannot read 8 bytes"):
            guest.peek(2**64 - 4096, 8)

        with pytest.raises(HarnessError, match="no answer within 1 s while running `sleep 999`"):
            guest.run("sleep 999", timeout=1)
        with pytest.raises(HarnessError, match="lost earlier"):
            guest.run("true")


def test_orphans_that_end_do_not_garble_replies(control_kernel):
    with boot(control_kernel, Machine(cpus=1)) as guest:
        guest.run("(while :; do kill -CHLD 1; usleep 100; done) >/dev/null 2>&1 &")
        assert [guest.attempt("exit 3").status for _ in range(100)] == [3] * 100


def test_failed_boot_shows_the_console(control_kernel):
    machine = Machine(parameters="rdinit=/missing")
    with pytest.raises(GuestDied, match="Kernel panic"), boot(control_kernel, machine):
        pass


def test_asking_qemu_while_it_ends(control_kernel):
    with boot(control_kernel) as guest:

        def ask():
            while True:
                guest.ask_qemu("info status")

        with pytest.raises(GuestDied, match="QEMU ended while answering `info status`"):
            guest.attempt("reboot -f", meanwhile=ask)


def test_monitor_does_not_wait_for_a_qemu_that_hangs_in_its_exit():
    ours, qemu = socket.socketpair()
    with ours, qemu:
        monitor = Monitor(ours)
        qemu.sendall(b'{"return": {}}\n{"return": "running"}\n{"event": "SHUTDOWN"}\n')
        assert monitor.execute("info status") == "running"
        with pytest.raises(ConnectionError):
            monitor.execute("nmi")


def test_missing_kernel_names_its_make_command(tmp_path):
    kernel = Kernel(tmp_path / "mini-level2")
    with pytest.raises(HarnessError, match="run `make kernel PROFILE=level2`"), boot(kernel):
        pass


def test_full_root_is_no_success(control_kernel):
    with boot(control_kernel) as guest:
        guest.run("ln -sf /dev/full /command")
        with pytest.raises(HarnessError, match="give the guest more memory"):
            guest.run("true")
