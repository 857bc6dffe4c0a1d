# SPDX-License-Identifier: GPL-2.0-only
"""Files and lines for the logs and crash dumps of a kernel that shuffles its functions."""
