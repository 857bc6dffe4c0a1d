# SPDX-License-Identifier: GPL-2.0-only
"""From figures to percentages, means, verdicts and a table."""

import statistics

from bench import markdown, published
from bench.rows import GROUPS

# By column, then by row or by group.
Figures = dict[str, dict[str, float]]

GOALS = (
    ("level4/sfi", "latency", 13.0),
    ("default/sfi", "latency", 27.0),
    ("default/pks", "latency", 21.0),
    ("level4/sfi", "text", 25.0),
)
LABELS = {
    "text": "text, bytes",
    "module-text": "module text, bytes",
    "memory": "memory, bytes",
    "boot": "boot, instructions",
    "build": "build, ms",
}


def percentages(base: dict[str, float], figures: dict[str, float]) -> dict[str, float]:
    """What each row adds, and the arithmetic mean of each group that is complete."""
    added = {row: 100 * (figures[row] / value - 1) for row, value in base.items()}
    for group, rows in GROUPS.items():
        if all(row in added for row in rows):
            added[group] = statistics.mean(added[row] for row in rows)
    return added


def verdicts(added: Figures) -> dict[str, bool | None]:
    """None for a goal whose column or rows were not measured."""
    found = {}
    for column, what, limit in GOALS:
        value = added.get(column, {}).get(what)
        subject = f"the mean {what}" if what in GROUPS else f"the {what}"
        goal = f"{column} adds at most {limit:.0f}% to {subject}"
        found[goal] = None if value is None else value <= limit
    return found


def table(base: dict[str, float], added: Figures) -> str:
    def line(label: str, first: str, key: str, source: Figures, digits: int) -> list[str]:
        values = (source.get(column, {}).get(key) for column in added)
        return [label, first, *("" if v is None else f"{v:+.{digits}f}%" for v in values)]

    lines = []
    order = [key for group, rows in GROUPS.items() for key in (*rows, group)]
    for key in (*order, *LABELS):
        if key in base:
            lines.append(line(LABELS.get(key, key), f"{base[key]:,.0f}", key, added, 1))
        elif any(key in column for column in added.values()):
            lines.append(line(f"**{key}, mean**", "", key, added, 1))
        else:
            continue
        if any((paper := line(f"*{key}, paper*", "", key, published.OVERHEADS, 2))[1:]):
            lines.append(paper)
    return markdown.table(["", "off", *added], *lines)
