# SPDX-License-Identifier: GPL-2.0-only
"""Seed and run the fuzzers of containers, policies, audits and GRUB files. Needs cargo-fuzz.

Usage: PYTHONPATH=tests python3 tests/modtool/fuzz_parsers.py SECONDS_EACH
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fake_host import DEFAULT_POLICY, KRX, FakeHost, exception
from harness.host import BUILD, MODTOOL, ROOT, run
from shipping import COMPRESSORS, broken, compress, cpio, deb, rpm, sign, write_tree

GRUB_CONFIG = """set default="${saved_entry}"
saved_entry=a>b
blscfg
submenu 'A' --id a {
menuentry "B" $menuentry_id_option 'b' {
linux /vmlinuz-1
}
}
"""


def seeds() -> dict[str, Sequence[bytes | str]]:
    module = sign(b"\x7fELF")
    members = {f"{'long/' * 25}a.ko": module, "b.ko.gz": compress("gzip", module)}
    plain = [module, cpio(members)]
    compressed = [compress(program, content) for program in COMPRESSORS for content in plain]
    packages = [deb(members, "none"), deb(members, "zstd"), rpm(members, "w0.ufdio")]
    with tempfile.TemporaryDirectory() as directory:
        host = FakeHost(Path(directory))
        host.install_dkms("a/1", "a", broken())
        host.set_policy('mode = "audit"', exception("a/1", "expires = 9999-01-01T00:00:00+01:00"))
        host.boot(KRX)
        audit = run(MODTOOL, "audit", "--json", "--root", directory)
        policy = host.path("/etc/krx/policy.toml").read_text() + exception(broken())
    return {
        "containers": [*plain, *compressed, *packages],
        "policy": [policy, policy.encode("utf-16"), DEFAULT_POLICY],
        "fleet": [audit],
        "grub": [GRUB_CONFIG],
    }


def main(seconds: int) -> None:
    environment = os.environ | {"CARGO_TARGET_DIR": str(BUILD / "cargo")}
    for target, samples in seeds().items():
        named = {f"seed{number}": sample for number, sample in enumerate(samples)}
        corpus = write_tree(BUILD / "fuzz" / target, named)
        command = ["cargo", "fuzz", "run", "--sanitizer=none", target, str(corpus), "--"]
        command += [f"-max_total_time={seconds}", "-timeout=5", f"-artifact_prefix={corpus}-"]
        subprocess.run(command, cwd=ROOT / "krx-modtool", env=environment, check=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
