# SPDX-License-Identifier: GPL-2.0-only
"""Spread counting over the cores. Never use this for a figure in host time."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each may hold a guest's memory, or all the gadgets of a kernel.
MAX_JOBS = 4


def each(count: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in the order of the items. The first failure in that order is raised."""
    with ThreadPoolExecutor(min(MAX_JOBS, len(os.sched_getaffinity(0)))) as pool:
        return list(pool.map(count, items))
