# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's source package carries the configuration that it starts from."""

from pathlib import Path

import pytest

from harness.host import ROOT, run

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    ("flavour", "package", "is_supplied"),
    [
        ("generic", "kernel-krx", True),
        ("cloud", "kernel-krx-cloud", False),
        ("mini", "kernel-krx-mini", False),
    ],
)
def test_source_package(tmp_path, flavour, package, is_supplied):
    supplied = tmp_path / "fedora.config"
    supplied.write_text("CONFIG_X86_64=y\n")
    options = [f"BUILD={tmp_path}", f"FLAVOUR={flavour}"]
    options += [f"BASE_CONFIG={supplied}"] * is_supplied
    run("make", "-C", ROOT / "rpm", *options, f"{package}.src")

    (source,) = tmp_path.glob("dist/rpm/source/*.src.rpm")
    top = ["--define", f"_topdir {tmp_path}/unpacked"]
    run("rpm", *top, f"--dbpath={tmp_path}/db", "--install", "--nodeps", source)
    recipe = run("rpmspec", *top, "--parse", *tmp_path.glob("unpacked/SPECS/*"))
    bases = {word.partition("=")[2] for word in recipe.split() if word.startswith("BASE_CONFIG=")}
    if flavour == "mini":
        assert not bases
    else:
        (base,) = (Path(path).read_text() for path in bases)
        assert "CONFIG_X86_64=y\n" in base
        assert (base == supplied.read_text()) == is_supplied
