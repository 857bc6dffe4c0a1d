# SPDX-License-Identifier: GPL-2.0-only
"""ZFS from zfs-dkms: much C, which verifies, and some assembly, which needs an exception."""

import json
import re
import subprocess

import pytest

from debian_disk import TIMEOUT
from debian_drivers import states
from debian_packages import APT, upload, write
from flavours import CLOUD
from harness.host import MODTOOL, ROOT, run
from server import cloud_disk, scratch_disk, suite

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("shared-fixtures")]

# RAID-Z's routines for these read through register operands.
INLINE_ASSEMBLY = ["sse2", "ssse3", "avx2", "avx512f", "avx512bw"]
# DKMS deletes the objects, which tell C from assembly.
KEEP_OBJECTS = 'MAKE[0]="${MAKE[0]} && cp -al module /srv/zfs-objects"\n'


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The disk, what apt printed, and a copy of the directory in which DKMS built."""
    objects = tmp_path_factory.mktemp("zfs")
    with scratch_disk(cloud_disk(), "zfs") as disk:
        with disk.shell() as shell:
            write(shell.root / "etc/dkms/zfs.conf", KEEP_OBJECTS)
            packages = [upload(shell, package) for package in suite().downloads.glob("*.deb")]
            shell.run(f"{APT} install linux-headers-krx-cloud")
            output = shell.run(f"{APT} install {' '.join(packages)}")
            run("cp", "-aT", shell.root / "srv/zfs-objects", objects)
        yield disk, output, objects


def verdict(module):
    done = subprocess.run([MODTOOL, "check", "--json", module], capture_output=True, check=False)
    (report,) = json.loads(done.stdout)["files"]
    return report["verdict"]


def test_only_its_assembly_has_findings(host):
    _, output, built = host
    assert re.findall(r"/(\w+)\.ko\S*: refused", output) == ["zfs"]
    compiled = [path.with_suffix(".o") for path in built.rglob("*.c")]
    objects = [path for path in compiled if path.exists() and path.parent != built]
    assert len(objects) > 250
    failing = {path.stem for path in objects if verdict(path) != "passed"}
    assert failing == {f"vdev_raidz_math_{vectors}" for vectors in INLINE_ASSEMBLY}


def test_a_pool_works_under_the_documented_exception(host):
    manual = (ROOT / "docs/drivers.md").read_text()
    ((path, policy),) = re.findall(r"```toml\n# (\S+zfs.toml)\n(.*?)```", manual, re.DOTALL)
    with host[0].boot() as guest:
        assert guest.output("uname -r") == CLOUD.release
        refused = guest.attempt("modprobe zfs", TIMEOUT)
        assert re.search(r"module zfs refused: .* \(assembly or a prebuilt object\)", refused.log)
        guest.run(f"cat >{path} <<'END'\n{policy}END\nsystemctl reload krx-policy", TIMEOUT)
        status = guest.run(
            """
            modprobe zfs
            cd /var/tmp; truncate --size 128M a b c; head -c 16M /dev/urandom > data
            zpool create -O compression=zstd -O checksum=sha256 pool raidz $PWD/a $PWD/b $PWD/c
            cp data /usr/lib/x86_64-linux-gnu/libc.so.6 /pool
            zpool export pool; zpool import -d $PWD pool; cmp data /pool/data
            zpool scrub -w pool; zpool status pool; zpool export pool
            """,
            TIMEOUT,
        ).output
        assert re.search(r"scrub repaired 0B .* with 0 errors", status)
        assert states(guest, "spl", "zfs") == {"spl": "verified", "zfs": "excepted"}
        assert "degraded" in guest.attempt("krx-modtool status", TIMEOUT).output
        assert guest.violations() == 0
        assert "Call Trace" not in guest.log
