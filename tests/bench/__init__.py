# SPDX-License-Identifier: GPL-2.0-only
"""Benchmarks. Each runs as `python3 -m bench.NAME` with tests/ on the path."""
