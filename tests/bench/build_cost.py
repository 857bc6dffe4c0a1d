# SPDX-License-Identifier: GPL-2.0-only
"""Processor time to compile a sample of each kernel, the way its own build did."""

import tempfile
from pathlib import Path

from bench.plugin_compile_time import user_seconds
from bench.plugin_rules import SAMPLE, recorded_command
from harness.kernel import Kernel


def measure(kernels: list[Kernel]) -> dict[Kernel, float]:
    """Milliseconds. The kernels take turns file by file, so that the host's load hits all alike."""
    milliseconds = dict.fromkeys(kernels, 0.0)
    with tempfile.TemporaryDirectory() as directory:
        for turn, name in enumerate(SAMPLE):
            # Whichever kernel goes first is charged a few percent more.
            first = turn % len(kernels)
            for kernel in kernels[first:] + kernels[:first]:
                command = recorded_command(kernel.tree, name, Path(directory, "sample.o"))
                # The default tree alone has line tables, for the tests' sake.
                milliseconds[kernel] += 1000 * user_seconds([*command, "-g0"], kernel.tree)
    return milliseconds
