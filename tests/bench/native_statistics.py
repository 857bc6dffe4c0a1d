# SPDX-License-Identifier: GPL-2.0-only
"""From paired costs to ratios with confidence intervals. A layout is one observation."""

import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A ratio and its 95% confidence interval."""

    ratio: float
    low: float
    high: float

    @property
    def percent(self) -> float:
        return 100 * (self.ratio - 1)

    def __str__(self) -> str:
        return f"{self.percent:+.1f}% ±{50 * (self.high - self.low):.1f}"


def paired_ratio(costs: Sequence[int], base_costs: Sequence[int]) -> float:
    """Pairs cancel a slow spell of the machine, and the median drops a disturbed run."""
    return statistics.median(cost / base for cost, base in zip(costs, base_costs, strict=True))


def estimate(ratios: Sequence[float]) -> Estimate:
    """The geometric mean, with a percentile bootstrap."""
    draw = random.Random(0)
    resampled = (draw.choices(ratios, k=len(ratios)) for _ in range(RESAMPLES))
    low, *_, high = statistics.quantiles(map(statistics.geometric_mean, resampled), n=40)
    return Estimate(statistics.geometric_mean(ratios), low, high)


def across_workloads(ratios: Sequence[Sequence[float]]) -> list[float]:
    """Each layout's geometric mean, given each workload's ratios by layout."""
    return [statistics.geometric_mean(of_layout) for of_layout in zip(*ratios, strict=True)]
