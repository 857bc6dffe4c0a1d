# SPDX-License-Identifier: GPL-2.0-only
"""A guest whose init is systemd, put together from the host's own systemd, udev and kmod."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness.guest import Guest, boot
from harness.host import ROOT, run, tool
from harness.initramfs import static_busybox
from harness.kernel import Kernel
from harness.qemu import Machine
from installation import install
from shipping import write_tree

INIT = Path(__file__).with_name("systemd-init.sh")
PROGRAMS = {
    "systemctl": "systemd",
    "journalctl": "systemd",
    "udevadm": "udev",
    "kmod": "kmod",
    "sh": "dash",
}
# Newer releases of systemd and kmod open these at run time, so ldd does not list them.
OPENED_LATER = [f"/lib/x86_64-linux-gnu/{name}" for name in ["libkmod.so.2", "liblzma.so.5"]]
DAEMONS = ["", "-executor", "-journald", "-modules-load", "-udevd"]
EARLY_SERVICES = ["journald", "modules-load", "udevd", "udev-trigger"]
UNITS = ["*.target", "systemd-journald.socket", "systemd-udevd-*.socket"]

REMOUNT_UNIT = """
[Unit]
DefaultDependencies=no
After=local-fs-pre.target
Before=local-fs.target
[Service]
Type=oneshot
ExecStart=/bin/busybox mount -o remount,rw /
[Install]
WantedBy=local-fs.target
"""
COMMANDS_UNIT = """
[Service]
Environment=PATH=/usr/sbin:/usr/bin:/usr/local/bin SYSTEMD_PAGER= SYSTEMD_COLORS=0
# Not busybox's shell, which would prefer its own modprobe and insmod to kmod's.
ExecStart=/bin/sh /commands.sh
[Install]
WantedBy=multi-user.target
"""


def copy(root: Path, source: Path | str, directory: str) -> None:
    (root / directory).mkdir(parents=True, exist_ok=True)
    shutil.copy(source, root / directory)


def add_programs(root: Path) -> None:
    programs = {tool(name, package): "usr/bin" for name, package in PROGRAMS.items()}
    daemons = [Path(f"/lib/systemd/systemd{suffix}") for suffix in DAEMONS]
    # Only newer releases have the executor.
    programs |= {str(path): "usr/lib/systemd" for path in daemons if path.exists()}
    for program, directory in programs.items():
        copy(root, program, directory)
    linked = re.findall(r"\s(/\S+) \(0x", run("ldd", *OPENED_LATER, *programs))
    for library in {*OPENED_LATER, *linked}:
        copy(root, library, str(Path(library).parent.relative_to("/")))
    copy(root, static_busybox(), "usr/bin")
    for name in ["modprobe", "insmod", "rmmod", "depmod"]:
        (root / "usr/sbin" / name).symlink_to("../bin/kmod")


def add_units(root: Path) -> None:
    services = [f"systemd-{name}.service" for name in EARLY_SERVICES]
    for pattern in [*UNITS, *services]:
        for unit in Path("/lib/systemd/system").glob(pattern):
            if not unit.is_symlink():
                copy(root, unit, "usr/lib/systemd/system")
    copy(root, "/lib/udev/rules.d/80-drivers.rules", "usr/lib/udev/rules.d")
    # The harness's own loop, without the mounts that systemd makes.
    _, start, loop = (ROOT / "tests/harness/init.sh").read_text().partition("exec <>")
    files = {
        "commands.sh": start + loop,
        "etc/systemd/system/commands.service": COMMANDS_UNIT,
        "etc/systemd/system/remount.service": REMOUNT_UNIT,
        "etc/machine-id": f"{1:032x}\n",
        "etc/hostname": "guest\n",
        "etc/os-release": "ID=test\n",
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/usr/local/bin/sh\n",
        "etc/group": "root:x:0:\n",
    }
    write_tree(root, files)
    systemctl = [tool("systemctl", "systemd"), f"--root={root}"]
    run(*systemctl, "add-wants", "sysinit.target", *services)
    run(*systemctl, "enable", "commands.service", "remount.service")
    run(*systemctl, "preset", "krx-policy.service", "krx-refresh.path", "krx-audit.timer")


def pack_root(kernel: Kernel, files: Mapping[str, bytes | str], directory: Path) -> Path:
    root = install(directory / "root")
    for name in ["bin", "lib", "lib64", "sbin", "local/bin"]:
        (root / "usr" / name).mkdir(parents=True, exist_ok=True)
    for name in ["bin", "lib", "lib64", "sbin"]:
        (root / name).symlink_to(f"usr/{name}")
    for name in ["boot", "dev", "proc", "run", "sys", "tmp", "var/lib", "var/tmp"]:
        (root / name).mkdir(parents=True)
    add_programs(root)
    add_units(root)
    write_tree(root, files)
    run(tool("depmod", "kmod"), "--basedir", root, kernel.release)
    archive = directory / "root.tar"
    run("tar", "--owner=0", "--group=0", "--mode=a+rX", "-cf", archive, "-C", root, ".")
    return archive


@contextmanager
def boot_systemd(kernel: Kernel, files: Mapping[str, bytes | str]) -> Iterator[Guest]:
    """Boot with `files` and all that `make install` gives, until the last device is set up."""
    parameters = f"rdinit=/bin/{INIT.name} systemd.unit=multi-user.target"
    with tempfile.TemporaryDirectory() as directory:
        archive = pack_root(kernel, files, Path(directory))
        with boot(kernel, Machine(parameters=parameters), [INIT, archive]) as guest:
            guest.run("udevadm settle")
            yield guest
