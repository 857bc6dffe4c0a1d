# SPDX-License-Identifier: GPL-2.0-only
"""BPF programs that need the kernel's types, to attach through a trampoline or follow a pointer."""

import re

import pytest

from harness import initramfs
from harness.host import tool
from harness.kernel import Kernel
from harness.probe import boot_with_probe
from harness.qemu import Machine

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", params=["sfi", "pks"])
def probe(request, protected_kernel, tmp_path_factory):
    has_types = "CONFIG_DEBUG_INFO_BTF=y" in (protected_kernel.tree / ".config").read_text()
    kernel = protected_kernel if has_types else Kernel.mini("btf")
    files = initramfs.with_libraries(tool("bpftrace", "bpftrace"), tmp_path_factory.mktemp("bpf"))
    machine = Machine(memory_mib=2048, backend=request.param)
    with boot_with_probe(kernel, machine, [files]) as probe:
        yield probe
        assert probe.guest.violations() == 0
        assert "Call Trace" not in probe.guest.log


def trace(probe, script):
    command = f"/bin/probe load8 {probe.targets['kernel-data']:#x}"
    return probe.guest.output(f"bpftrace -c '{command}' -e '{script}'")


def test_trampolines_see_arguments_results_and_callers(probe):
    output = trace(
        probe,
        r"""
        kfunc:vfs_open { printf("open %s\n", str(args->path->dentry->d_name.name)); }
        kfunc:krx_probe:probe_ioctl { printf("entry %s\n%s", comm, kstack); }
        kretfunc:krx_probe:probe_ioctl { printf("returned %d\n", retval); }""",
    )
    assert "open krx-probe" in output
    assert re.search(r"entry probe\n(.*\n)*?\s+do_syscall_64\+", output), output
    assert "returned 8" in output


def test_a_function_pointer_can_be_read_and_its_code_cannot(probe):
    """test_tools.py has the control."""
    output = trace(
        probe,
        r"""
        kfunc:krx_probe:probe_ioctl {
            $function = (uint64 *)args->file->f_op->unlocked_ioctl;
            printf("%lx holds %lx\n", $function, *kptr($function));
        }""",
    )
    ((address, word),) = re.findall(r"^(\w+) holds (\w+)$", output, re.MULTILINE)
    assert any(probe.guest.peek(int(address, 16), 8))
    assert word == "0"
