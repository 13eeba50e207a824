"""Statistics over runs. The sample is always the run, never the episode."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float | None = None
    std: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


def estimate(scores: Sequence[float]) -> Estimate:
    """The mean and its 95% t interval; one run has none. A bootstrap interval is too narrow for a few seeds."""
    if len(scores) < 2:
        return Estimate(*scores)
    mean, std = statistics.fmean(scores), statistics.stdev(scores)
    margin = float(stdtrit(len(scores) - 1, 0.975)) * std / math.sqrt(len(scores))
    return Estimate(mean, std, mean - margin, mean + margin)
