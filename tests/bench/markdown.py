# SPDX-License-Identifier: GPL-2.0-only
"""Tables that read well in a terminal too."""


def table(heading: list[str], *rows: list[str]) -> str:
    """The first column is aligned to the left, the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(heading, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    return "\n".join(
        "| " + " | ".join([label.ljust(first), *map(str.rjust, cells, widths)]) + " |"
        for label, *cells in (heading, rule, *rows)
    )
