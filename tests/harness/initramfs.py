# SPDX-License-Identifier: GPL-2.0-only
"""The guest's root file system: busybox, the kernel's modules and the caller's files."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from .host import MODTOOL, HarnessError, run, tool
from .kernel import Kernel


def static_busybox() -> str:
    busybox = tool("busybox", "busybox-static")
    if "INTERP" in run("readelf", "--program-headers", busybox):
        raise HarnessError(f"{busybox} needs shared libraries: install the package busybox-static")
    return busybox


def with_libraries(program: str, directory: Path) -> Path:
    """Make `directory` a tree that holds one of the host's programs and what it links to."""
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", program))
    places = {library: library[1:] for library in libraries}
    for source, place in {**places, program: f"bin/{Path(program).name}"}.items():
        (directory / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, directory / place)
    return directory


def build(kernel: Kernel, files: Iterable[Path], directory: Path) -> Path:
    """Pack an initramfs in `directory`. Of `files`, modules and trees go to /, the rest to /bin."""
    root = directory / "root"
    modules = root / "lib/modules" / kernel.release
    modules.mkdir(parents=True)
    (root / "bin").mkdir()

    shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
    shutil.copy(static_busybox(), root / "bin")
    if MODTOOL.exists():
        # The kernel's module gate runs it. A guest that loads no module can do without.
        (root / "usr/sbin").mkdir(parents=True)
        shutil.copy(MODTOOL, root / "usr/sbin")
    for file in files:
        if file.is_dir():
            shutil.copytree(file, root, dirs_exist_ok=True)
        else:
            shutil.copy(file, root if file.suffix == ".ko" else root / "bin")
    for module in [*kernel.modules, *kernel.tree.glob("modules.builtin")]:
        shutil.copy(module, modules)
    run(tool("depmod", "kmod"), "--basedir", root, kernel.release)

    archive = directory / "initramfs.cpio"
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    run(tool("cpio", "cpio"), "-o", "-Hnewc", "-R0:0", "-O", archive, cwd=root, stdin=names)
    return archive
