# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's own tests of page permissions, user copies and initialisation."""

import shutil

import pytest

from harness.guest import boot
from harness.host import ROOT
from harness.kernel import Kernel
from harness.qemu import DEFAULT_BACKEND, Machine

NOT_EXECUTABLE = "kernel tried to execute NX-protected page"
READ_ONLY = "supervisor write access in kernel mode"
# These two copy a function before they write or run the copy, and get no further.
COPIES_CODE = "krx: violation: read of the code region"
PERMISSIONS = {
    "WRITE_RO": READ_ONLY,
    "WRITE_RO_AFTER_INIT": READ_ONLY,
    "WRITE_KERN": COPIES_CODE,
    "EXEC_DATA": NOT_EXECUTABLE,
    "EXEC_STACK": NOT_EXECUTABLE,
    "EXEC_KMALLOC": NOT_EXECUTABLE,
    "EXEC_VMALLOC": NOT_EXECUTABLE,
    "EXEC_RODATA": NOT_EXECUTABLE,
    "EXEC_USERSPACE": COPIES_CODE,
    "EXEC_NULL": "supervisor instruction fetch in kernel mode",
    "ACCESS_USERSPACE": "supervisor read access in kernel mode",
    "ACCESS_NULL": "NULL pointer dereference",
}
if DEFAULT_BACKEND == "pks":
    # The key also stops a module without checks, here when it copies the function to run.
    PERMISSIONS |= dict.fromkeys(
        ["EXEC_DATA", "EXEC_STACK", "EXEC_KMALLOC", "EXEC_VMALLOC"], COPIES_CODE
    )
USER_COPIES = dict.fromkeys(
    [
        "USERCOPY_SLAB_SIZE_TO",
        "USERCOPY_SLAB_SIZE_FROM",
        "USERCOPY_SLAB_WHITELIST_TO",
        "USERCOPY_SLAB_WHITELIST_FROM",
        "USERCOPY_STACK_FRAME_TO",
        "USERCOPY_STACK_FRAME_FROM",
        "USERCOPY_STACK_BEYOND",
        "USERCOPY_FOLIO",
        "USERCOPY_KERNEL",
    ],
    "usercopy: Kernel memory",
)
INITIALISATION = dict.fromkeys(
    ["SLAB_INIT_ON_ALLOC", "BUDDY_INIT_ON_ALLOC"], "Memory appears initialized"
)
# Hardened usercopy counts the guard page as part of the area, so that page stops this one.
GUARDED = {"USERCOPY_VMALLOC": "Good, copy_to_user() failed"}
PROTECTED = PERMISSIONS | USER_COPIES | GUARDED | INITIALISATION
# No option or parameter lets these succeed.
WITHOUT_CONTROL = ["WRITE_KERN", "EXEC_NULL", "ACCESS_NULL", *GUARDED]


def lkdtm_guest(kernel, directory, machine):
    source = directory / "lkdtm"
    shutil.copytree(kernel.tree / "source/drivers/misc/lkdtm", source)
    shutil.copytree(ROOT / "tests/lkdtm", source, dirs_exist_ok=True)
    # GCC 14 would inline this copy, and it is the kernel's routine that has the check.
    perms = source / "perms.c"
    perms.write_text(perms.read_text().replace("\tmemcpy((void *)ptr,", "\t__memcpy((void *)ptr,"))
    # With checks of its own it could not copy the function that it then tries to run.
    module = kernel.build_module(source, plugin=False)
    with boot(kernel, machine, [module]) as guest:
        guest.run("insmod /lkdtm.ko")
        yield guest


@pytest.fixture(scope="module")
def protected(protected_kernel, tmp_path_factory):
    machine = Machine(parameters="krx.modules=off")
    yield from lkdtm_guest(protected_kernel, tmp_path_factory.mktemp("lkdtm"), machine)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    machine = Machine(cpu_flags="nx=off,smep=off,smap=off", parameters="rodata=off")
    yield from lkdtm_guest(Kernel.mini("bare"), tmp_path_factory.mktemp("lkdtm"), machine)


def provoke(guest, crash):
    return guest.attempt(f"echo {crash} > /sys/kernel/debug/provoke-crash/DIRECT")


@pytest.mark.parametrize("crash", PROTECTED)
def test_protected_result(protected, crash):
    result = provoke(protected, crash)
    assert PROTECTED[crash] in result.log, str(result)
    assert "FAIL" not in result.log, str(result)
    assert result.killed == (crash in PERMISSIONS | USER_COPIES)


@pytest.mark.long
@pytest.mark.parametrize("crash", [crash for crash in PROTECTED if crash not in WITHOUT_CONTROL])
def test_control_lets_it_through(bare, crash):
    result = provoke(bare, crash)
    # The stack cases do not complain when their bad copy comes back.
    assert ("attempting bad" if "USERCOPY_STACK" in crash else "FAIL") in result.log, str(result)
    assert not result.killed, str(result)


@pytest.mark.long
def test_control_reads_the_function_that_it_cannot_write(bare):
    """A module's code is read-only even with rodata=off."""
    assert READ_ONLY in provoke(bare, "WRITE_KERN").log
