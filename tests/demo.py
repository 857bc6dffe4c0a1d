# SPDX-License-Identifier: GPL-2.0-only
"""`make demo`: verify a driver that reads any address, load it, and see what it can read."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from harness import log, memory
from harness.host import BUILD, MODTOOL, HarnessError
from harness.kernel import Kernel
from harness.probe import SOURCE, TARGETS, Probe, boot_with_probe

FINDINGS_SHOWN = 4


def step(title: str) -> None:
    print(f"\n\033[1m{title}\033[0m" if sys.stdout.isatty() else f"\n{title}", flush=True)


def show(text: str) -> None:
    print(textwrap.indent(text.rstrip(), "    "), flush=True)


def expect(condition: object, failure: str) -> None:
    if not condition:
        raise HarnessError(failure)


def check(module: Path) -> subprocess.CompletedProcess[str]:
    expect(MODTOOL.exists(), f"{MODTOOL} is missing: run `make modtool`")
    name = os.path.relpath(module)
    done = subprocess.run(
        [MODTOOL, "check", name],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    lines = done.stdout.splitlines()
    if len(lines) > 2 * FINDINGS_SHOWN:
        lines[FINDINGS_SHOWN:-1] = [f"[{len(lines) - FINDINGS_SHOWN - 1} more lines]"]
    show("\n".join([f"$ krx-modtool check {name}", *lines, f"exit status {done.returncode}"]))
    return done


def read_data(probe: Probe, target: str) -> None:
    address = probe.targets[target]
    result = probe.read("load8", address)
    show(f"guest# probe load8 {address:#x}    # {TARGETS[target]}\n{result.output}")
    truth = probe.guest.peek(address, 8)
    expect(result.output.strip() == truth.hex(), f"expected {truth.hex()}, but:\n{result}")


def read_code(probe: Probe, target: str) -> None:
    address = probe.targets[target]
    result = probe.read("load8", address)
    show(f"guest# probe load8 {address:#x}    # {TARGETS[target]}()\n{result.output}")
    logged = log.VIOLATION.search(result.log)
    if not (result.killed and logged):
        raise HarnessError(f"the read was not stopped and logged:\n{result}")
    show(f"kernel: {logged[0]}")


def refuse(probe: Probe, module: Path) -> None:
    verdict = check(module)
    expect(verdict.returncode == 1, "the verifier should have reported findings")
    expect(re.search(r"read_load8\+0x[0-9a-f]+", verdict.stdout), "no finding names the read")

    probe.guest.run("rmmod krx_probe")
    result = probe.guest.attempt(f"insmod /{module.name}")
    show(f"guest# {result.command}\n{result.output}")
    logged = re.search(r"krx: module .*unchecked-read.*", result.log)
    if result.status == 0 or not logged:
        raise HarnessError(f"the kernel did not refuse the driver:\n{result}")
    show(f"kernel: {logged[0]}")


def build_driver(kernel: Kernel, name: str, *, plugin: bool) -> Path:
    return Path(shutil.copy(kernel.build_module(SOURCE, plugin=plugin), BUILD / "tests" / name))


def main() -> None:
    kernel = Kernel.mini()

    step("1. Build an out-of-tree driver that reads any address it is given, and verify it")
    driver = build_driver(kernel, "krx_probe.ko", plugin=True)
    expect(check(driver).returncode == 0, "the driver did not pass")
    unchecked = build_driver(kernel, "no_plugin.ko", plugin=False)

    step("2. Boot the kernel in QEMU and load the driver")
    with boot_with_probe(kernel, files=[unchecked]) as probe:
        guest = probe.guest
        show(f"Linux {guest.output('uname -r')} on {guest.output('nproc')} CPUs")
        show(f"In this boot, data lies below {memory.limit(guest):#x} and code above it.")
        expect(not log.warnings(guest.log), f"the kernel warned: {log.warnings(guest.log)}")

        step("3. Reading data works, in the kernel and in a module")
        read_data(probe, "kernel-data")
        read_data(probe, "module-data")

        step("4. Reading code is stopped and logged, in the kernel and in a module")
        read_code(probe, "kernel-code")
        read_code(probe, "module-code")

        step("5. The guest lives on")
        violations = guest.violations()
        show(f"guest# cat /sys/kernel/krx/violations\n{violations}")
        expect(violations == 2, "the kernel should have counted 2 violations")
        read_data(probe, "kernel-data")

        step("6. Built without the plugin, the same driver fails verification and is not loaded")
        refuse(probe, unchecked)

    step("Every step behaved as it should.")


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"\nThe demo failed: {error}")
