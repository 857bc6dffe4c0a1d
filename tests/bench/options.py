# SPDX-License-Identifier: GPL-2.0-only
"""What the command lines of bench.suite and bench.hardware have in common."""

import json
from collections.abc import Mapping
from pathlib import Path

from harness.host import HarnessError


def words(text: str) -> list[str]:
    return text.split(",")


def select_rows(names: list[str] | None, groups: dict[str, list[str]]) -> list[str]:
    """Expand the names of rows and of groups, in the table's order. None selects all."""
    known = [row for rows in groups.values() for row in rows]
    if unknown := [name for name in names or () if name not in (*groups, *known)]:
        raise HarnessError(f"no row {unknown[0]!r}: choose from {', '.join([*groups, *known])}")
    wanted = {row for name in names or groups for row in groups.get(name, [name])}
    return [row for row in known if row in wanted]


def prepare_output(path: Path) -> None:
    """Fail now, and not after minutes of measuring."""
    if path.suffix != ".json" or path.is_dir():
        raise HarnessError(f"cannot write {str(path)!r}: name a file that ends in .json")
    existed = path.exists()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise HarnessError(f"cannot write {str(path)!r}: {error.strerror}") from None
    if not existed:
        path.unlink()


def store(report: Mapping[str, object], path: Path) -> None:
    path.write_text(json.dumps(report, indent=2) + "\n")
