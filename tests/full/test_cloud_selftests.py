# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's own selftests give the same results as on Debian's cloud kernel."""

import os
import re

import pytest

from debian_root import WORK, boot_with_root, in_root
from flavours import CLOUD
from harness.host import BUILD, cached, run

pytestmark = pytest.mark.long

COLLECTIONS = ["seccomp", "x86"]
# Under QEMU the first crashes Debian's kernel too, and the second only measures.
LEFT_OUT = "sysret_ss_attrs|seccomp_benchmark"


@pytest.fixture(scope="module")
def installed():
    directory = WORK / "selftests"

    def build():
        make = ["make", f"-j{os.cpu_count()}", f"O={directory}/objects"]
        run(*make, "-C", BUILD / "linux", "headers")
        targets = [f"TARGETS={' '.join(COLLECTIONS)}", "FORCE_TARGETS=1"]
        place = f"INSTALL_PATH={directory}/files/selftests"
        run(*make, "-C", BUILD / "linux/tools/testing/selftests", *targets, place, "install")

    cached(directory, [BUILD / "linux/Makefile"], build)
    return directory / "files"


def results(kernel, installed, collection, directory):
    """What failed or was skipped, programs and their cases alike, and how many passed."""
    with boot_with_root(kernel, directory, [installed]) as guest:
        guest.run("cp -a /selftests /mnt")
        script = f"""
            cd /selftests
            chosen=$(./run_kselftest.sh -l | grep ^{collection}: | grep -Ev '{LEFT_OUT}')
            ./run_kselftest.sh --override-timeout 300 $(printf -- '-t %s ' $chosen) | cat
        """
        output = in_root(guest, script).output
        assert guest.output("cat /sys/kernel/krx/violations 2>/dev/null || echo 0") == "0"
    (WORK / f"{collection}-{kernel.release}.log").write_text(output)
    lines = re.findall(r"^(?:# )?(ok|not ok) \d+ ([^#\n]*)(# SKIP)?", output, re.MULTILINE)
    others = {name.strip() for verdict, name, skip in lines if verdict != "ok" or skip}
    return others, len(lines) - len(others)


@pytest.mark.parametrize("collection", COLLECTIONS)
def test_same_results_as_stock(stock, installed, collection, tmp_path):
    expected = results(stock, installed, collection, tmp_path)
    assert expected[1] > 10
    assert results(CLOUD, installed, collection, tmp_path) == expected
