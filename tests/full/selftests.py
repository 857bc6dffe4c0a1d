# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's own selftests: how each suite is built and run, and what its output says."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from debian_root import MACHINE, WORK, boot_with_root, in_root
from harness.host import BUILD, cached, run
from harness.kernel import Kernel
from harness.qemu import Machine

LINUX = BUILD / "linux"
SOURCE = LINUX / "tools/testing/selftests"
MAKE = ["make", f"-j{os.cpu_count()}"]

TAP = r"\b(?P<verdict>ok|not ok) \d+ (?P<name>[^#\n]*)(?P<excuse># (?:SKIP|XFAIL).*)?"
# Under QEMU the first crashes Debian's kernel too, and the second only measures.
LEFT_OUT = "sysret_ss_attrs|seccomp_benchmark"
# Those that need no second machine, no BPF compiler and no script. tls.c does not compile.
NET_PROGRAMS = """
    bind_timewait bind_wildcard netlink-dumps psock_fanout psock_tpacket reuseaddr_conflict
    reuseport_bpf reuseport_bpf_cpu reuseport_dualstack sk_bind_sendto_listen sk_connect_zero_addr
    sk_so_peek_off so_incoming_cpu socket tap tun
"""


@dataclass(frozen=True)
class Results:
    count: int
    not_passed: set[str]


@dataclass(frozen=True)
class Suite:
    name: str
    build: Callable[[Path], None]
    """It fills the directory in which the script runs."""
    script: str
    pattern: str = TAP
    module: Path | None = None
    """The source of a module, which is built for each kernel and put beside the rest."""
    machine: Machine = MACHINE

    def files(self) -> Path:
        directory = WORK / "selftests" / self.name / "files"

        def build() -> None:
            (directory / "selftests").mkdir()
            self.build(directory / "selftests")

        cached(directory, [LINUX / "Makefile"], build)
        return directory

    def log(self, kernel: Kernel) -> str:
        """Run it, and return its output and then the kernel's."""
        files = [self.files(), kernel.headers / ".config"]
        if self.module:
            files.append(kernel.build_module(with_kbuild(self.module)))
        directory = WORK / "selftests" / self.name
        with boot_with_root(kernel, directory, files, self.machine) as guest:
            guest.run("""
                cp -a /selftests /mnt; cp /*.ko /mnt/selftests || :
                cp /bin/.config /mnt/boot/config-$(uname -r)
            """)
            output = in_root(guest, f"cd /selftests; {{ {self.script}\n}} 2>&1 | cat").output
        (directory / f"{kernel.release}.log").write_text(output + guest.log)
        return output + guest.log

    def results(self, log: str) -> Results:
        cases = list(re.finditer(self.pattern, log, re.MULTILINE))
        others = (case for case in cases if case["verdict"] not in {"ok", "OK", "PASS"})
        excused = (case for case in cases if case.groupdict().get("excuse"))
        names = {(case["name"] or case[0]).strip() for case in (*others, *excused)}
        return Results(len(cases), names)


def with_kbuild(module: Path) -> Path:
    """A directory in which this file, and the headers beside it, build out of tree."""
    directory = WORK / "selftests/modules" / module.stem

    def build() -> None:
        for file in module, *module.parent.glob(f"{module.stem}*.h"):
            shutil.copy(file, directory)
        (directory / "Kbuild").write_text(
            f"obj-m := {module.stem}.o\nccflags-y := -I$(src) -I{module.parent}\n"
        )

    cached(directory, [module], build)
    return directory


def objects() -> Path:
    """A kbuild output tree with the headers for user space."""
    directory = WORK / "selftests/objects"

    def build() -> None:
        run(*MAKE, "-C", LINUX, f"O={directory}", "headers")

    cached(directory, [LINUX / "Makefile"], build)
    return directory


def install(name: str, directory: Path) -> None:
    variables = [f"O={objects()}", f"TARGETS={name}", f"INSTALL_PATH={directory}"]
    run(*MAKE, "-C", SOURCE, *variables, "FORCE_TARGETS=1", "install")


def collection(name: str, machine: Machine = MACHINE, setup: str = "") -> Suite:
    script = f"""{setup}
        chosen=$(./run_kselftest.sh -l | grep -Ev '{LEFT_OUT}')
        ./run_kselftest.sh --override-timeout 10000 $(printf -- '-t %s ' $chosen)
    """
    return Suite(name.replace("/", "-"), partial(install, name), script, machine=machine)


def build_mm(directory: Path) -> None:
    """ksm_tests -U awaits one scan, but the one under way may have passed its pages already."""
    install("mm", directory)
    mm, source = SOURCE / "mm", directory / "mm/ksm_tests.c"
    source.write_text((mm / source.name).read_text().replace("ksm_do_scan(1,", "ksm_do_scan(2,"))
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{mm}", f"-I{LINUX}", f"-isystem{objects()}/usr/include"]
    helpers = [mm / "vm_util.c", mm / "thp_settings.c"]
    run("gcc", *flags, source, *helpers, "-lnuma", "-o", source.with_suffix(""))


def build_net(directory: Path) -> None:
    variables = [f"OUTPUT={directory}", f"KHDR_INCLUDES=-isystem {objects()}/usr/include"]
    run(*MAKE, "-C", SOURCE / "net", *variables, *map(directory.joinpath, NET_PROGRAMS.split()))


def build_verifier(directory: Path) -> None:
    output = WORK / "selftests/test_verifier/objects"
    output.mkdir(exist_ok=True)
    # The Makefile wants some file there, which this program does not use.
    variables = [f"OUTPUT={output}", "VMLINUX_BTF=/dev/null"]
    run(*MAKE, "-C", SOURCE / "bpf", *variables, "test_verifier")
    shutil.copy(output / "test_verifier", directory)


NET = f"""
    modprobe -a tun macvtap
    for program in {" ".join(NET_PROGRAMS.split())}; do
        unshare --net sh -c "ip link set lo up; ./$program" || printf '\\nnot '
        echo "ok 0 $program"
    done
"""
# Without it, too many cases of mm are skipped for the comparison to count.
SWAP = "fallocate --length 256M /swap; chmod 600 /swap; mkswap /swap; swapon /swap"
# mremap_test maps 40 MiB at a fixed address, where a heap at a random one may be.
FIXED_HEAP = "sysctl kernel.randomize_va_space=1"
# The timers' clock follows the guest's instructions, so that a busy host does not make them late.
STEADY_CLOCK = replace(MACHINE, count_instructions=True, instruction_shift=5)

SUITES = [
    *map(collection, ["ftrace", "net/af_unix", "seccomp", "x86"]),
    replace(collection("mm", setup=f"{SWAP}; {FIXED_HEAP}"), build=build_mm),
    collection("timers", STEADY_CLOCK),
    Suite("net", build_net, NET),
    Suite(
        "test_verifier",
        build_verifier,
        "sysctl kernel.unprivileged_bpf_disabled=0; ./test_verifier",
        r"^#\d+(?P<name>/[pu] .*?) (?P<verdict>OK|FAIL|SKIP)\b",
        SOURCE / "bpf/bpf_testmod/bpf_testmod.c",
    ),
    Suite(
        "test_bpf",
        lambda _: None,
        "insmod test_bpf.ko",
        r"test_bpf: (?P<name>#\d+ .*?) (?:jited:\d.*?)?(?P<verdict>PASS|FAIL)",
        LINUX / "lib/test_bpf.c",
        replace(MACHINE, parameters="log_buf_len=4M"),
    ),
]
