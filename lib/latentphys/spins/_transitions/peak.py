"""The estimate from a single lattice size: the peak of the order parameter's variance."""

import numpy as np
import pandas as pd

from latentphys.spins._transitions.comparison import SIGNIFICANCE, count_leading
from latentphys.spins._transitions.findings import UNKNOWN, Estimate, Finding

ADVICE = "one size cannot tell a transition from a crossover: add two more"
PLATEAU_FRACTION = 0.95  # of the largest order, below which its final decrease has begun
FIT_FRACTION = 0.7  # of the peak's height, above which it is parabolic
MIN_ORDERED_BINDER = 0.5


def analyse_single_size(curve: pd.DataFrame) -> Finding:
    """Return an inconclusive finding, located at the peak of the variance if there is a clear one."""
    location = _locate_variance_peak(curve)
    if location is UNKNOWN:
        return Finding("inconclusive", advice=ADVICE)
    return Finding("inconclusive", location, "finite-size estimate", ADVICE)


def _locate_variance_peak(curve: pd.DataFrame) -> Estimate:
    """Return the vertex of a parabola through the peak. Its error includes the spacing of the grid."""
    if curve.order.iloc[0] <= curve.order.iloc[-1]:
        curve = curve[::-1]  # from order to disorder
    t, heights, errors, order = curve[["temperature", "variance", "variance_error", "order"]].to_numpy().T

    # Chains that froze into domains have a large variance too, so the search starts at the final decrease.
    envelope = np.maximum.accumulate(order[::-1])[::-1]
    start = max(0, int(np.argmax(envelope < PLATEAU_FRACTION * envelope[0])) - 1)
    top = start + int(np.argmax((heights - errors)[start:]))
    is_lower = heights[top] - heights > SIGNIFICANCE * np.hypot(errors, errors[top])
    if not (is_lower[:top].any() and is_lower[top:].any() and curve.binder.max() > MIN_ORDERED_BINDER):
        return UNKNOWN

    is_high = heights > FIT_FRACTION * heights[top]
    count_before = max(1, count_leading(is_high[:top][::-1]))
    count_after = max(1, count_leading(is_high[top + 1 :]))
    window = slice(top - count_before, top + 1 + count_after)
    spacing = (t[top + 1] - t[top - 1]) / 2
    offsets = (t[window] - t[top]) / spacing
    (a, b, _), covariance = np.polyfit(offsets, heights[window] / errors[window].mean(), 2, cov="unscaled")
    vertex = np.clip(-b / (2 * a), offsets[0], offsets[-1])
    gradient = np.array([vertex, 1 / 2, 0]) / a  # of the vertex with respect to the coefficients
    return Estimate(
        t[top] + vertex * spacing, np.sqrt(gradient @ covariance @ gradient + 1 / 12) * abs(spacing)
    )
