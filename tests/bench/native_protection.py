# SPDX-License-Identifier: GPL-2.0-only
"""Confirms with the verifier that a variant's objects have its protections, and no others."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.native_build import ENTROPY_BITS, Variant
from harness.host import MODTOOL, HarnessError


def complaints(variant: Variant, file: dict[str, Any]) -> list[str]:
    """`file` is an entry of `krx-modtool check --json`."""
    if file["error"]:
        return [file["error"]]
    if not file["statistics"]["functions"]:
        return []
    found = []
    if variant.checks:
        found += [f"{finding['rule']} at {finding['location']}" for finding in file["findings"]]
    elif file["statistics"]["checks"]:
        found.append("it has range checks")
    bits, returns = file["diversity"]["min_bits"], file["returns"]
    if (bits >= ENTROPY_BITS) != variant.block_order:
        found.append(f"its least diverse function has {bits} bits")
    if returns["scheme"] != variant.retaddr:
        found.append(f"its scheme is retaddr={returns['scheme']}")
    elif variant.retaddr != "off" and returns["plain_functions"]:
        found.append("some functions leave their return address plain")
    return found


def confirm(variant: Variant, objects: Iterable[Path]) -> None:
    command = [str(MODTOOL), "check", "--json", "--jobs=1", *map(str, objects)]
    # Without checks there are findings, and so status 1.
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise HarnessError(f"{MODTOOL} gave no report: {done.stderr}")
    for file in json.loads(done.stdout)["files"]:
        if found := complaints(variant, file):
            raise HarnessError(
                f"{file['path']} is not built as {variant}: {'; '.join(found[:5])}. "
                "Run `make plugin modtool`. If that does not help, one of them has a bug."
            )
