# SPDX-License-Identifier: GPL-2.0-only
"""The overheads as a picture: a panel for each group of rows, and a bar for each column."""

from pathlib import Path

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench import published
from bench.overheads import LABELS, Figures
from bench.rows import GROUPS

PANELS = GROUPS | {name: [name] for name in LABELS}
PANELS_ACROSS = 3
# Labels stay text, which can be searched, and a dollar sign starts no formula.
STYLE = {"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "krx"}


def draw_panel(axes: Axes, name: str, added: Figures) -> None:
    for place, (column, percent) in enumerate(added.items()):
        if name in percent:
            axes.barh(place, percent[name], color="lightsteelblue", label="measured; mean of rows")
            axes.annotate(
                f" {percent[name]:+.1f}%",
                (1, place),
                xycoords=("axes fraction", "data"),
                va="center",
            )
            if paper := published.OVERHEADS.get(column, {}).get(name):
                axes.plot(paper, place, "D", color="darkorange", label="the paper, in time")
        if name in GROUPS:
            rows = [percent[row] for row in GROUPS[name] if row in percent]
            axes.plot(rows, [place] * len(rows), "|", color="navy", label="one row")
    axes.set_yticks(range(len(added)), list(added))
    axes.set_ylim(len(added) - 0.5, -0.5)
    axes.set_title(name)
    axes.set_xlabel("added, %")


def draw(added: Figures, title: str, path: Path) -> None:
    measured = {row for percent in added.values() for row in percent}
    names = [name for name, rows in PANELS.items() if measured.intersection(rows)]
    across, down = min(len(names), PANELS_ACROSS), -(-len(names) // PANELS_ACROSS)
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        size = (max(8, 4.5 * across), 1 + down * (1.2 + 0.3 * len(added)))
        figure = Figure(figsize=size, layout="constrained")
        legend: dict[str, Artist] = {}
        for number, name in enumerate(names, 1):
            axes = figure.add_subplot(down, across, number)
            draw_panel(axes, name, added)
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        figure.suptitle(title)
        figure.legend(
            legend.values(), legend, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(legend)
        )
        figure.savefig(path, format="svg", bbox_inches="tight", metadata={"Date": None})
