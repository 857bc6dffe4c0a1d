# SPDX-License-Identifier: GPL-2.0-only
"""`make install` into a directory."""

from pathlib import Path

from harness.host import BUILD, ROOT, run


def install(destination: Path) -> Path:
    run("make", "-C", ROOT / "krx-modtool", f"O={BUILD}", f"DESTDIR={destination}", "install")
    run("make", "-C", ROOT / "systemd", f"DESTDIR={destination}", "install")
    return destination
