"""The dependence of an order parameter on the number N of sites, which identifies the phase at each point.

Two logarithmic derivatives are estimated from the smallest and the largest lattice:

=============  ==========================  ==========================
Phase          gain = d sharpness / d ln N  decay = -d ln <m²> / d ln N
=============  ==========================  ==========================
ordered        2/3 to 1                    0
critical       0                           2 beta / (nu d)
disordered     negative, then 0            1
=============  ==========================  ==========================
"""

from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys.spins._transitions.findings import Estimate
from latentphys.spins._transitions.moments import Floats

MAX_GAUSSIAN_SHARPNESS = 0.3
MAX_CRITICAL_SHARPNESS = 3.3  # above that of any usual critical point; the planar Ising model's is 2.5
MAX_CRITICAL_DECAY = 0.6  # mean-field theory has 0.5
MIN_DISORDERED_DECAY = 0.05
GAIN_MARGIN = 0.1  # corrections to scaling give small critical lattices a gain of this size
MIN_ORDERED_GAIN = 0.4  # between a critical and an ordered phase
SIGNIFICANCE = 3  # standard errors
MAX_SCORE = 4  # the largest contribution of one point to a pooled significance
POOL_WIDTHS = (1, 3, 9)
MIN_INDEPENDENT = 10
LONGER_CHAINS = "the chains hold too few independent samples: run them longer"


class Phase(IntEnum):
    """The phase that the data establish at one point."""

    DISORDERED = -1
    UNDECIDED = 0
    ORDERED = 1


def compare_sizes(small: pd.DataFrame, large: pd.DataFrame) -> pd.DataFrame:
    """Return the points of `large` within the range of `small`, with `gain`, `decay` and `phase`."""
    comparison = select_common_range(small, large)
    comparison["gain"], comparison["gain_error"] = differentiate_by_size(small, comparison, "sharpness")
    growth, comparison["decay_error"] = differentiate_by_size(small, comparison, "log_square")
    comparison["decay"] = -growth

    sharpens = _is_significant((comparison.gain - GAIN_MARGIN) / comparison.gain_error)
    broadens = _is_significant((-comparison.gain - GAIN_MARGIN) / comparison.gain_error)
    is_gaussian = comparison.sharpness < MAX_GAUSSIAN_SHARPNESS
    is_disordered = is_gaussian | (broadens & (comparison.decay > MIN_DISORDERED_DECAY))
    is_ordered = sharpens & (comparison.decay < MAX_CRITICAL_DECAY)
    phase = np.select([is_disordered, is_ordered], [Phase.DISORDERED, Phase.ORDERED], Phase.UNDECIDED)
    return comparison.assign(phase=phase)


def select_common_range(small: pd.DataFrame, large: pd.DataFrame) -> pd.DataFrame:
    """Return the points of the curve `large` that lie within the range of `small`."""
    is_inside = large.temperature.between(small.temperature.iloc[0], small.temperature.iloc[-1])
    if is_inside.sum() <= 1:
        raise ValueError("the temperature ranges of the samples must overlap in two points or more")
    return large[is_inside].reset_index(drop=True)


def differentiate_by_size(small: pd.DataFrame, large: pd.DataFrame, column: str) -> tuple[Floats, Floats]:
    """Return d column / d ln N at the points of the curve `large`, and its error."""
    log_size_ratio = np.log(large.features.iloc[0] / small.features.iloc[0])
    small_values = np.interp(large.temperature, small.temperature, small[column])
    small_errors = np.interp(large.temperature, small.temperature, small[f"{column}_error"])
    derivative = (large[column].to_numpy() - small_values) / log_size_ratio
    return derivative, np.hypot(large[f"{column}_error"].to_numpy(), small_errors) / log_size_ratio


def average_gain(points: pd.DataFrame) -> Estimate:
    """Return the inverse-variance weighted mean of the gain."""
    weights = points.gain_error**-2
    return Estimate(weights @ points.gain / weights.sum(), weights.sum() ** -0.5)


def count_leading(is_selected: NDArray[np.bool]) -> int:
    """Return the number of true values before the first false one."""
    return int(np.cumprod(is_selected).sum())


def _is_significant(scores: pd.Series[float]) -> pd.Series[bool]:
    """Return where `scores`, in standard errors, are significantly positive, alone or pooled."""
    is_significant = pd.Series(False, scores.index)
    for width in POOL_WIDTHS:
        pool = scores.clip(-MAX_SCORE, MAX_SCORE).rolling(width, min_periods=1, center=True)
        is_significant |= pool.sum() > SIGNIFICANCE * pool.count() ** 0.5
    return is_significant & (scores > 0)
