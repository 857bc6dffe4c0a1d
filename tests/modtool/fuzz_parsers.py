# SPDX-License-Identifier: GPL-2.0-only
"""Seed and run the fuzzers, one at a time. Needs cargo-fuzz.

Usage: PYTHONPATH=tests python3 tests/modtool/fuzz_parsers.py CPU_SECONDS_EACH [TARGET...]
"""

import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from fake_host import DEFAULT_POLICY, KRX, FakeHost, exception
from harness.host import BUILD, MODTOOL, ROOT, run, tool
from shipping import COMPRESSORS, broken, compress, cpio, deb, rpm, sign, sound, write_tree

Seeds = Sequence[bytes | str]

CRATES = ROOT / "krx-modtool"
PLATFORM = "x86_64-unknown-linux-gnu"
# Longer inputs slow the fuzzer down more than they teach it.
LONGEST_SEED = 32 << 10
GRUB_CONFIG = """set default="${saved_entry}"
saved_entry=a>b
blscfg
submenu 'A' --id a {
menuentry "B" $menuentry_id_option 'b' {
linux /vmlinuz-1
}
}
"""


def object_seeds() -> Seeds:
    """What the verifier's tests assemble and link, and the small modules of mini if it is built."""
    with tempfile.TemporaryDirectory() as directory:
        test = ["cargo", "test", "--release", "--locked", "--workspace", "--test=verify"]
        run("env", f"KRX_KEEP_OBJECTS={directory}", *test, cwd=CRATES)
        for module in (BUILD / "kernel/mini").glob("**/*.ko"):
            run(tool("strip", "binutils"), "-g", "-o", Path(directory, module.name), module)
        files = [path.read_bytes() for path in sorted(Path(directory).iterdir())]
    return [content for content in files if len(content) <= LONGEST_SEED]


def container_seeds() -> Seeds:
    module = sign(sound())
    members = {f"{'long/' * 25}a.ko": module, "b.ko.gz": compress("gzip", module)}
    plain = [module, cpio(members)]
    compressed = [compress(program, content) for program in COMPRESSORS for content in plain]
    # Without a checksum, a mutation reaches what reads the content.
    unchecked = [compress("zstd", content, "--no-check") for content in plain]
    unchecked += [compress("xz", content, "--check=none") for content in plain]
    debs = [deb(members, compression) for compression in ["none", *COMPRESSORS]]
    rpms = [rpm(members, payload) for payload in ["w0.ufdio", "w3.zstdio"]]
    return [*plain, *compressed, *unchecked, *debs, *rpms, cpio({"ucode": b"x"}) + compressed[3]]


def excepting_host(directory: str) -> FakeHost:
    host = FakeHost(Path(directory))
    host.install_dkms("a/1", "a", broken())
    host.set_policy('mode = "audit"', exception("a/1", "expires = 9999-01-01T00:00:00+01:00"))
    host.boot(KRX)
    return host


def policy_seeds() -> Seeds:
    with tempfile.TemporaryDirectory() as directory:
        policy = excepting_host(directory).path("/etc/krx/policy.toml").read_text()
    policy += exception(broken(), "expires = 2030-01-01")
    windows = "\ufeff" + policy.replace("\n", "\r\n")
    shipped = (CRATES / "share/policy.toml").read_text()
    return [policy, windows, policy.encode("utf-16"), shipped, DEFAULT_POLICY]


def audit_seeds() -> Seeds:
    with tempfile.TemporaryDirectory() as directory:
        excepting_host(directory)
        return [run(MODTOOL, "audit", "--json", "--root", directory)]


TARGETS: dict[str, Callable[[], Seeds]] = {
    "verify": object_seeds,
    "containers": container_seeds,
    "policy": policy_seeds,
    "fleet": audit_seeds,
    "grub": lambda: [GRUB_CONFIG],
}


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(target: str, seconds: int) -> None:
    seeds = {f"seed{number}": seed for number, seed in enumerate(TARGETS[target]())}
    corpus = write_tree(BUILD / "fuzz" / target, seeds)
    log = corpus.with_suffix(".log")
    # Our code has no unsafe blocks, so overflow checks find more than a sanitizer would.
    run("cargo", "fuzz", "build", "--sanitizer=none", target, cwd=CRATES)
    command = [str(BUILD / "cargo" / PLATFORM / "release" / target), str(corpus)]
    command += ["-timeout=10", "-print_final_stats=1", f"-artifact_prefix={corpus}-"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as fuzzer:
        # libFuzzer's own limit counts the time on the clock, which says little on a busy machine.
        while fuzzer.poll() is None and cpu_seconds(fuzzer.pid) < seconds:
            time.sleep(1)
        fuzzer.send_signal(signal.SIGUSR1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    text = log.read_text(errors="replace")
    if fuzzer.returncode != 0:
        sys.exit(f"{target} failed, and the end of {log} names the input:\n{text[-4000:]}")
    spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    executions = int(re.findall(r"number_of_executed_units: (\d+)", text)[-1])
    edges = int(re.findall(r" cov: (\d+)", text)[-1])
    print(f"| `{target}` | {spent:,.0f} | {executions:,} | {edges:,} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Seed and run the fuzzers.")
    parser.add_argument("seconds", type=int, help="the CPU time for each target")
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; choose from {', '.join(TARGETS)}")
    # Cargo finds it in its own directory, which is on no PATH unless Rust came from rustup.
    if "fuzz" not in run("cargo", "--list").split():
        sys.exit("cargo-fuzz is missing: run `cargo install --locked cargo-fuzz@0.13.1`")
    os.environ["CARGO_TARGET_DIR"] = str(BUILD / "cargo")
    print("| Target | CPU seconds | Executions | Edges covered |\n|---|--:|--:|--:|", flush=True)
    for target in arguments.targets or TARGETS:
        fuzz(target, arguments.seconds)


if __name__ == "__main__":
    main()
