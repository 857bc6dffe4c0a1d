# SPDX-License-Identifier: GPL-2.0-only
"""ZFS: much C, which verifies, and some assembly, which needs an exception."""

import json
import os
import re
import subprocess

import pytest

from debian_root import WORK, boot_with_root, in_root, root
from flavours import CLOUD
from harness.host import MODTOOL, cached, run

pytestmark = pytest.mark.long

# RAID-Z's routines for these read through register operands.
INLINE_ASSEMBLY = ["sse2", "ssse3", "avx2", "avx512f", "avx512bw"]


@pytest.fixture(scope="module")
def built():
    """The directory of its modules, built as its dkms.conf has it."""
    (package,) = root().glob("srv/debs/zfs-dkms_*")
    directory = WORK / "zfs"

    def build():
        run("dpkg-deb", "--extract", package, directory)
        (source,) = directory.glob("usr/src/zfs-*")
        trees = [f"--with-linux={CLOUD.tree}/source", f"--with-linux-obj={CLOUD.tree}"]
        run(
            "./configure",
            "--disable-dependency-tracking",
            "--with-config=kernel",
            *trees,
            cwd=source,
        )
        run("make", f"-j{os.cpu_count()}", cwd=source)
        run("strip", "--strip-debug", *source.glob("module/*.ko"))

    cached(directory, [package, CLOUD.image], build)
    (modules,) = directory.glob("usr/src/zfs-*/module")
    return modules


def check(module):
    done = subprocess.run([MODTOOL, "check", "--json", module], capture_output=True, check=False)
    (report,) = json.loads(done.stdout)["files"]
    return report


def test_only_its_assembly_has_findings(built):
    assert check(built / "spl.ko")["verdict"] == "passed"
    assert check(built / "zfs.ko")["verdict"] == "failed"
    compiled = [path.with_suffix(".o") for path in built.rglob("*.c")]
    objects = [path for path in compiled if path.exists() and path.parent != built]
    assert len(objects) > 250
    failing = {path.stem for path in objects if check(path)["verdict"] != "passed"}
    assert failing == {f"vdev_raidz_math_{vectors}" for vectors in INLINE_ASSEMBLY}


def test_a_pool_works_under_an_exception(built, tmp_path):
    digest = check(built / "zfs.ko")["sha256"]
    with boot_with_root(CLOUD, tmp_path, built.glob("*.ko")) as guest:
        refused = guest.attempt("insmod /spl.ko; insmod /zfs.ko")
        assert re.search(r"module zfs refused: .* \(assembly or a prebuilt object\)", refused.log)
        guest.run(f"""
            mkdir -p /etc/krx
            printf '%s\\n' 'version = 1' '[[exception]]' 'sha256 = "{digest}"' 'reason = "ZFS"' \\
                > /etc/krx/policy.toml
            /usr/sbin/krx-modtool policy apply
            insmod /zfs.ko
        """)
        status = in_root(
            guest,
            """
            # The kernel opens these files from outside the chroot.
            cd /dev/shm; truncate --size 128M a b c; head -c 16M /dev/urandom > data
            zpool create -O compression=zstd -O checksum=sha256 pool raidz $PWD/a $PWD/b $PWD/c
            cp data /usr/lib/x86_64-linux-gnu/libc.so.6 /pool
            zpool export pool; zpool import -d $PWD pool; cmp data /pool/data
            zpool scrub -w pool; zpool status pool
            """,
        ).output
        assert re.search(r"scrub repaired 0B .* with 0 errors", status)
        assert "degraded" in guest.attempt("/usr/sbin/krx-modtool status").output
        assert guest.violations() == 0
        assert "Call Trace" not in guest.log
