# SPDX-License-Identifier: GPL-2.0-only
"""What is compared: a kernel, on the CPU for one of its back ends."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from harness.host import HarnessError
from harness.kernel import LEVEL_PROFILES, Kernel
from harness.qemu import Machine


@dataclass(frozen=True)
class Column:
    profile: str
    backend: str = ""
    """Empty for the kernel that has none."""

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.profile, self.backend]))

    @property
    def kernel(self) -> Kernel:
        return Kernel.mini("" if self.profile == "default" else self.profile)

    def machine(self, parameters: str) -> Machine:
        backend = self.backend or "sfi"
        return Machine(cpus=1, parameters=parameters, count_instructions=True, backend=backend)

    def confirm(self, backend: str) -> None:
        """Compare with what the guest found in /sys/kernel/krx/backend."""
        if backend != self.backend:
            raise HarnessError(
                f"the column {self.name} needs the back end {self.backend or 'none'!r}, but "
                f"{self.kernel.tree} runs with {backend or 'none'!r}: rebuild that kernel, check "
                "KRX_BOOT_PARAMETERS, or leave the column out with --columns"
            )


BASELINE = Column("off")
COLUMNS = (
    BASELINE,
    *(Column(profile, "sfi") for profile in LEVEL_PROFILES.values()),
    Column("level4", "mpx"),
    Column("plain", "sfi"),
    *(Column(name, backend) for name in ("default", "decoy") for backend in ("sfi", "mpx", "pks")),
)


def named(names: list[str]) -> list[Column]:
    """The baseline and the named columns. A profile's name stands for all of its columns."""
    known = {word for column in COLUMNS for word in (column.name, column.profile)}
    if unknown := [name for name in names if name not in known]:
        raise HarnessError(f"no column {unknown[0]!r}: choose from {', '.join(sorted(known))}")
    return [c for c in COLUMNS if c == BASELINE or c.name in names or c.profile in names]


def built(columns: Sequence[Column]) -> list[Column]:
    missing = sorted({c.profile for c in columns if c != BASELINE and not c.kernel.is_built})
    if missing:
        print(f"not built, so left out: {', '.join(missing)}", file=sys.stderr)
    remaining = [column for column in columns if column.profile not in missing]
    if remaining == [BASELINE]:
        raise HarnessError("there is no kernel to measure: run `make kernel`")
    return remaining
