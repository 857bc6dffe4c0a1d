# SPDX-License-Identifier: GPL-2.0-only
"""How a benchmark ends: 0 if its targets are met, 1 if not, 2 if it could not run."""

import sys
import traceback
from collections.abc import Callable

from harness.host import HarnessError


def exit_with(benchmark: Callable[[], int]) -> None:
    try:
        sys.exit(benchmark())
    except HarnessError as error:
        print(f"bench: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python's own status for this is that of a missed target.
        traceback.print_exc()
        sys.exit(2)
