# SPDX-License-Identifier: GPL-2.0-only
"""The result of a run on hardware, as it is kept in a file."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench.rows import ROWS
from harness.host import HarnessError

FORMAT = "krx-bench-hardware"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    kernel: str
    backend: str
    cpu: str
    programs: str
    """The packages' versions."""
    nanoseconds: dict[str, list[float]]
    """Per operation: for each row, a figure from each round."""


def is_duration(value: object) -> bool:
    return isinstance(value, float | int) and 1e-3 < value < 1e18


def parse(text: str) -> Run:
    fields = json.loads(text)
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise ValueError("it is another kind of file")
    if (version := fields.pop("version", None)) != FORMAT_VERSION:
        raise ValueError(f"its version is {version!r}, not {FORMAT_VERSION}")
    if fields.keys() != Run.__annotations__.keys():
        raise ValueError(f"its fields are not {', '.join(Run.__annotations__)}")
    result = Run(**fields)

    for name in ("kernel", "backend", "cpu", "programs"):
        if not (isinstance(fields[name], str) and fields[name].isprintable()):
            raise ValueError(f"its field {name!r} is not a line of text")
    if not isinstance(result.nanoseconds, dict):
        raise ValueError("it has no rows")
    for name, samples in result.nanoseconds.items():
        if name not in (row.name for row in ROWS):
            raise ValueError(f"there is no row {name!r}")
        if not (isinstance(samples, list) and samples and all(map(is_duration, samples))):
            raise ValueError(f"the row {name} is not a list of durations")
    return result


def load(path: Path) -> Run:
    try:
        return parse(path.read_text())
    except OSError as error:
        reason = error.strerror
    except (ValueError, RecursionError) as error:
        reason = str(error)
    raise HarnessError(f"cannot use {str(path)!r}: {reason}. Make one with `bench.hardware run`")
