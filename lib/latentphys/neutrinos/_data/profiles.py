"""The χ² profile of one oscillation parameter, and the values that it allows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.interpolate import PPoly

from .quantities import FULL_TURN, HALF_TURN, FloatArray

# A table can end on a plateau or on a downward slope. Beyond it, √χ² then rises at this fraction of its
# mean slope between the best fit and the end of the table.
MIN_TAIL_SLOPE_FRACTION = 0.5


class Summary(NamedTuple):
    """One row of `OscillationData.table`."""

    best: float
    minus: float
    plus: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Profile:
    """Δχ² as a function of one parameter, minimised over the others.

    Attributes
    ----------
    curve : tuple
        The coefficients, breakpoints and extrapolation mode of a `scipy.interpolate.PPoly`. They are plain
        data, so that a profile can be stored.
    row : ndarray, shape (5,)
        The fields of `Summary`.
    intervals : ndarray, shape (k, 2)
        The disjoint intervals in which Δχ² < `sigma`².
    sigma : float
        The confidence level of `intervals`, in standard deviations.
    """

    curve: tuple[FloatArray, FloatArray, bool | Literal["periodic"]]
    row: FloatArray
    intervals: FloatArray
    sigma: float = 2

    @property
    def summary(self) -> Summary:
        """The best fit, its errors and the allowed range."""
        return Summary(*self.row)

    @property
    def spline(self) -> PPoly:
        """The interpolant, which is valid only between the first and the last tabulated value."""
        return PPoly(*self.curve)

    @cached_property
    def chi2(self) -> PPoly:
        """Δχ² on the whole real line: the interpolant, continued by Gaussian tails unless it is periodic."""
        spline = self.spline
        if spline.extrapolate == "periodic":
            return spline
        return _add_gaussian_tails(spline, self.summary.best)


def build_gaussian_profile(row: FloatArray, is_periodic: bool) -> Profile:
    """Return the profile ((x - best) / error)², with the 1σ error on the side of x."""
    summary = Summary(*row)
    half_width = HALF_TURN if is_periodic else summary.minus
    lower_piece = np.array([1, -2 * half_width, half_width**2]) / summary.minus**2
    upper_piece = np.array([1, 0, 0]) / summary.plus**2
    coefficients = np.column_stack([lower_piece, upper_piece])
    breakpoints = summary.best + np.array([-half_width, 0, half_width])
    intervals = np.array([[summary.low, summary.high]])
    return Profile((coefficients, breakpoints, "periodic" if is_periodic else True), row, intervals)


def build_tabulated_profile(spline: PPoly, sigma: float) -> Profile:
    """Return the profile of a spline: its minimum, its errors at Δχ² = 1 and its range at Δχ² = `sigma`²."""
    best = find_best_fit(spline)
    one_sigma_intervals = _find_allowed_intervals(spline, 1, best)
    lower, upper = next(interval for interval in one_sigma_intervals if interval[0] <= best <= interval[1])
    intervals = _find_allowed_intervals(spline, sigma**2, best)
    summary = Summary(best, best - lower, upper - best, intervals.min(), intervals.max())
    return Profile((spline.c, spline.x, spline.extrapolate), np.array(summary), intervals, sigma)


def find_best_fit(spline: PPoly) -> float:
    """Return the position of the lowest stationary point of a spline, on [0, 360) if it is periodic."""
    stationary_points = spline.derivative().roots(extrapolate=False)
    stationary_points = stationary_points[np.isfinite(stationary_points)]  # NaN marks a constant piece
    best = float(stationary_points[spline(stationary_points).argmin()])
    return best % FULL_TURN if spline.extrapolate == "periodic" else best


def _find_allowed_intervals(spline: PPoly, level: float, best: float) -> FloatArray:
    """Return the intervals (k, 2) in which the spline is below `level`."""
    crossings = np.asarray(spline.solve(level, extrapolate=False))
    if spline.extrapolate != "periodic":
        if spline(spline.x[[0, -1]]).min() < level:
            raise ValueError(f"The profile ends before Δχ² reaches {level:g}. Is the file truncated?")
        return crossings.reshape(-1, 2)
    if not len(crossings):
        return np.array([[best - HALF_TURN, best + HALF_TURN]])
    # Open the circle at the maximum of χ², which no interval contains.
    maximum = spline.x[spline(spline.x).argmax()]
    origin = best - (best - maximum) % FULL_TURN
    unwrapped: FloatArray = origin + (crossings - origin) % FULL_TURN
    return np.sort(unwrapped).reshape(-1, 2)


def _add_gaussian_tails(spline: PPoly, best: float) -> PPoly:
    """Continue a spline beyond both ends by χ² = (√χ²_end + slope × distance)², which is monotonic.

    The slope of √χ² is continuous at each end, unless that would be below MIN_TAIL_SLOPE_FRACTION.
    """
    ends = spline.x[[0, -1]]
    end_pulls = np.sqrt(spline(ends))
    outward_slopes = np.array([-1, 1]) * spline(ends, nu=1) / (2 * end_pulls)
    mean_slopes = end_pulls / abs(ends - best)
    lower_slope, upper_slope = np.maximum(outward_slopes, MIN_TAIL_SLOPE_FRACTION * mean_slopes)

    # A piece is a polynomial in the distance from its left breakpoint, and the outer pieces extrapolate.
    piece_width = ends[1] - ends[0]
    lower_pull = [-lower_slope, end_pulls[0] + lower_slope * piece_width]
    upper_pull = [upper_slope, end_pulls[1]]
    tails = np.zeros((len(spline.c), 2))
    tails[-3:, 0] = np.convolve(lower_pull, lower_pull)
    tails[-3:, 1] = np.convolve(upper_pull, upper_pull)
    coefficients = np.column_stack([tails[:, 0], spline.c, tails[:, 1]])
    breakpoints = np.concatenate([[ends[0] - piece_width], spline.x, [ends[1] + piece_width]])
    return PPoly(coefficients, breakpoints, extrapolate=True)
