#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Hold a kernel's own modules to all that the gate asks of others, before they are signed."""

import argparse
import json
import subprocess
import sys
from pathlib import Path


def kernel_data(system_map: Path) -> set[str]:
    """The kernel's global names that lie below the limit."""
    rows = [line.split() for line in system_map.read_text().splitlines()]
    addresses = {name: int(address, 16) for address, kind, name in rows if not kind.islower()}
    return {name for name, address in addresses.items() if address < addresses["_krx_edata"]}


def module_data(modules: list[str]) -> set[str]:
    """The global names that some module defines as a variable, and none as anything else."""
    command = ["nm", "--portability", "--defined-only", "--extern-only", *modules]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    symbols = [line.split()[:2] for line in listing.splitlines() if line[-1:] not in ("", ":")]
    variables = {name for name, kind in symbols if kind in "BDRV"}
    return variables - {name for name, kind in symbols if kind not in "BDRV"}


def faults(modtool: str, system_map: Path, modules: list[str]) -> list[str]:
    command = [modtool, "check", "--json", *modules]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    files = json.loads(done.stdout)["files"] if done.stdout else []
    if len(files) != len(modules):
        return [f"{modtool} gave no verdict, and status {done.returncode}"]

    data = kernel_data(system_map) | module_data(modules)
    found = []
    for file in files:
        path = file["path"]
        if file["verdict"] != "passed":
            found.append(f"{path!r} {file['verdict']}: run 'krx-modtool explain' on it")
        code = [name for name in file["data_imports"] if name not in data]
        found += [f"{path!r} import-is-code: {name!r} is read as a variable" for name in code]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modtool", required=True)
    parser.add_argument("--system-map", required=True, type=Path)
    parser.add_argument("modules", nargs="+")
    arguments = parser.parse_args()

    found = faults(arguments.modtool, arguments.system_map, arguments.modules)
    for fault in found:
        print(fault, file=sys.stderr)
    if found:
        print("Mend these modules, or take them out of the build.", file=sys.stderr)
        return 1
    print(f"  VERIFY  {len(arguments.modules)} modules")
    return 0


if __name__ == "__main__":
    sys.exit(main())
