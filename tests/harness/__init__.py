# SPDX-License-Identifier: GPL-2.0-only
"""Boots kernels in QEMU for the tests, the demo and the benchmark."""
