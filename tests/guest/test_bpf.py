# SPDX-License-Identifier: GPL-2.0-only
"""BPF programs are compiled, run and freed. The JIT keeps data of its own among their code."""

import pytest

from harness import memory
from outcomes import eventually

HARDEN = "/proc/sys/net/core/bpf_jit_harden"
PROGRAM = "grep bpf_prog_.*krx_test /proc/kallsyms"


@pytest.mark.parametrize(
    "kind, outcome",
    [("ebpf", "returned 150"), ("socket", "received yes"), ("seccomp", "getsid refused")],
)
def test_program_runs(guest, kind, outcome):
    assert guest.output("cat /proc/sys/net/core/bpf_jit_enable") == "1"
    assert guest.output(f"bpf {kind}") == outcome


def test_program_lies_in_the_code_region_until_it_is_freed(guest):
    # A hardened JIT lists no symbols.
    guest.run(f"echo 0 > {HARDEN}")
    listing = guest.output(f"bpf ebpf '{PROGRAM}'").splitlines()[-1]
    assert int(listing.split()[0], 16) >= memory.limit(guest) + memory.GUARD
    assert eventually(lambda: guest.attempt(PROGRAM).output == "")
    guest.run(f"echo 1 > {HARDEN}")


def test_xdp_program_drops_packets_while_it_is_attached(guest):
    guest.run("ip link set lo up")
    assert " 0 packets received" in guest.output("bpf xdp '! ping -c 1 -W 1 127.0.0.1'")
    assert " 1 packets received" in guest.output("ping -c 1 127.0.0.1")
