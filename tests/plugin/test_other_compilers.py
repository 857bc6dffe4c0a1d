# SPDX-License-Identifier: GPL-2.0-only
"""The plugin builds and passes its quick tests with the GCCs of Debian 13 and of Fedora."""

import re

import pytest

from harness.chroot import Chroot, bootstrap
from harness.host import BUILD, MODTOOL, ROOT

pytestmark = pytest.mark.long

VERSIONS = [14, 15, 16]
PACKAGES = ["csmith", "libcsmith-dev", "libmpc-dev", "make", "python3-pytest"]
PACKAGES += [name for n in VERSIONS for name in (f"g++-{n}", f"gcc-{n}-plugin-dev")]


@pytest.fixture(scope="module")
def root():
    return bootstrap(BUILD / "tests/compilers", "testing", PACKAGES)


@pytest.mark.parametrize("version", VERSIONS)
def test_plugin_passes_its_tests(root, version):
    build = f"/build/{version}"
    chroot = Chroot(root, {"/krx": ROOT, f"{build}/bin/krx-modtool": MODTOOL})
    chroot.run(
        f"make -C /krx/plugin O={build}/plugin CC=gcc-{version} CXX=g++-{version}"
        " CXXFLAGS='-O2 -Werror'"
    )
    assert chroot.run(f"gcc-{version} -dumpversion").strip() == str(version)
    # The cases of update-krx-plugin take the default compiler.
    for name in ["gcc", "g++"]:
        chroot.run(f"ln -sf /usr/bin/{name}-{version} /usr/bin/{name}")
    output = chroot.run(
        f"cd /krx; CC=gcc-{version} KRX_BUILD={build}"
        " python3 -B -m pytest -q -p no:cacheprovider tests/plugin"
    )
    print(output)
    assert re.search(r"^\d+ passed, \d+ deselected in ", output, re.MULTILINE)
