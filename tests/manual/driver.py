# SPDX-License-Identifier: GPL-2.0-only
"""The reader's `my-driver`, around the manual's example in assembly."""

import shutil
from pathlib import Path

from harness.manual import block

ASSEMBLY = block("drivers", "SYM_FUNC_START")


def write_driver(directory: Path, has_check: bool = True) -> None:
    shutil.copytree(Path(__file__).with_name("my-driver"), directory)
    text = ASSEMBLY.text if has_check else ASSEMBLY.text.replace("KRX_CHECK_OR_TRAP %rdi", "")
    (directory / "load.S").write_text(text)
