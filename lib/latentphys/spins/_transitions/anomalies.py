"""The second opinion: anomalies of the learned energy, which may reveal a transition with no local order.

Away from a transition, the energy per site converges exponentially fast with the size and is a smooth
function of the control parameter. Near one, it differs between two sizes by about its thermal fluctuation. A
crossover with a long correlation length looks the same, so this analysis never gives a nature.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from latentphys.spins._transitions.absence import find_abrupt_step
from latentphys.spins._transitions.comparison import (
    MAX_CRITICAL_SHARPNESS,
    MAX_GAUSSIAN_SHARPNESS,
    SIGNIFICANCE,
    select_common_range,
)
from latentphys.spins._transitions.findings import Estimate, Finding, Test, get_first_failure
from latentphys.spins._transitions.modes import Candidate
from latentphys.spins._transitions.moments import Floats
from latentphys.spins._transitions.symmetry import compute_susceptibility_growth

ESTIMATOR = "learned energy"
ADVICE = (
    "no order parameter was found, but the learned energy has an anomaly, as at a topological transition or"
    " in a crossover: add larger lattices, and points there"
)
MIN_SIZE_RATIO = 2  # in N, between the two lattices that are compared
MIN_DIFFERENCE = 0.25  # between the sizes, in units of the smaller lattice's fluctuation; 0.7 at a transition
MAX_UNRESOLVED_DIFFERENCE = 0.6  # "none" needs an upper bound below this
MAX_DIFFERENCE_AT_PEAK = 0.45  # the same, if the specific heat has an unexplained peak
MIN_RANGE_FRACTION = 0.02  # a smaller difference may come from the boundaries, however significant it is
MAX_CONVERGED_POWER = 0.15  # an order parameter's susceptibility varies more slowly with N than this
MIN_NON_GAUSSIAN_SHARPNESS = 0.15
MAX_PEAK_STEP = 0.3  # of the energy's range; a larger step may contain a whole critical region
MIN_SIDE = 5  # smaller lattices round a transition as broadly as a crossover
SEARCH_STEPS = 2
SHIFT_EXPONENT = 0.5  # the peak of the specific heat is displaced by N^(-y), and y is typically near this


def find_energy_anomaly(energy: Candidate, candidates: list[Candidate], sides: Floats) -> Finding | None:
    """Return an inconclusive finding, or None if the `candidates` explain all that the `energy` shows."""
    value_counts = np.array([modes.value_count for modes in energy])
    small_index = max(0, int(np.count_nonzero(MIN_SIZE_RATIO * value_counts <= value_counts[-1])) - 1)
    small = energy[small_index].curve
    large = select_common_range(small, energy[-1].curve)
    t = large.temperature.to_numpy()
    is_explained = _select_explained_points(t, candidates)

    step = find_abrupt_step(t, large["mean"].to_numpy(), _compute_mean_errors(large), np.ptp(large["mean"]))
    if step is not None and not is_explained[step : step + 2].any():
        spacing = t[step + 1] - t[step]
        return Finding("inconclusive", Estimate(t[step] + spacing / 2, spacing / 12**0.5), ESTIMATOR, ADVICE)

    peak_tests = _list_peak_tests(large, is_explained, sides[small_index])
    # At an unexplained peak the smallest lattice is compared too, since it differs more from the largest.
    for index in sorted({small_index, 0 if peak_tests else small_index}, reverse=True):
        if location := _find_size_dependence(energy[index].curve, energy[-1].curve, t, is_explained):
            return Finding("inconclusive", location, ESTIMATOR, ADVICE)

    difference, error, width = (values * ~is_explained for values in _compare_energies(small, large))
    bound = MAX_DIFFERENCE_AT_PEAK if peak_tests else MAX_UNRESOLVED_DIFFERENCE
    excess = difference + 2 * error - np.maximum(bound * width, 2 * MIN_RANGE_FRACTION)
    tests = [
        Test(
            excess.max() <= 0,
            f"the learned energy may depend on the size near {t[excess.argmax()]:g}: add samples there",
        ),
        *peak_tests,
    ]
    advice = get_first_failure(tests)
    return Finding("inconclusive", advice=advice) if advice else None


def _find_size_dependence(
    small: pd.DataFrame, largest: pd.DataFrame, t: Floats, is_explained: NDArray[np.bool]
) -> Estimate | None:
    """Return the location of a significant difference between the sizes, at an unexplained point of `t`."""
    large = select_common_range(small, largest)
    difference, error, width = _compare_energies(small, large)
    threshold = np.maximum(MIN_DIFFERENCE * width, SIGNIFICANCE * error).clip(MIN_RANGE_FRACTION)
    is_anomalous = (difference > threshold) & large.temperature.isin(t[~is_explained]).to_numpy()
    return (
        _locate_anomaly(small, large, int(np.argmax(difference * is_anomalous)))
        if is_anomalous.any()
        else None
    )


def _list_peak_tests(curve: pd.DataFrame, is_explained: NDArray[np.bool], smaller_side: float) -> list[Test]:
    """Return the tests that the scan could resolve a singularity at a peak of the specific heat."""
    t = curve.temperature.to_numpy()
    steps = abs(np.diff(curve["mean"]))
    slopes = steps / np.diff(t)
    slope_errors = np.hypot(*sliding_window_view(_compute_mean_errors(curve), 2).T) / np.diff(t)
    top = int(slopes.argmax())
    drops = (slopes[top] - slopes) / np.hypot(slope_errors[top], slope_errors)
    is_interior = 0 < top < len(slopes) - 1 and drops.max() > SIGNIFICANCE
    if not is_interior or is_explained[top : top + 2].any():
        return []
    position = f"the learned energy changes fastest from {t[top]:g} to {t[top + 1]:g}"
    return [
        Test(steps[top] <= MAX_PEAK_STEP * np.ptp(curve["mean"]), f"{position}: add points there"),
        Test(smaller_side >= MIN_SIDE, f"{position}: add larger lattices"),
    ]


def _compute_mean_errors(curve: pd.DataFrame) -> Floats:
    return np.asarray(np.sqrt(curve.fluctuation / curve.independent))


def _compare_energies(small: pd.DataFrame, large: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Return the absolute difference of the mean energies, its error, and the fluctuation on `small`.

    Open boundaries change the energy by a nearly linear map, so the best such map is removed first.
    """
    t = large.temperature.to_numpy()
    large_means = large["mean"].to_numpy()
    small_means = np.interp(t, small.temperature, small["mean"])
    width = np.interp(t, small.temperature, small.fluctuation) ** 0.5
    error = np.hypot(
        np.interp(t, small.temperature, _compute_mean_errors(small)), _compute_mean_errors(large)
    )

    difference = large_means - small_means
    design = np.column_stack([np.ones(len(t)), large_means])
    weights = 1 / np.maximum(error, MIN_RANGE_FRACTION / 100)
    coefficients = np.linalg.lstsq(design * weights[:, None], difference * weights)[0]
    residual = np.minimum(abs(difference), abs(difference - design @ coefficients))
    return residual, error, width


def _select_explained_points(t: Floats, candidates: list[Candidate]) -> NDArray[np.bool]:
    """Return the points near which an order parameter has a correlation length of the lattice's size.

    There the energy depends on the size for a reason that the other tests have already examined.
    """
    is_explained = np.zeros(len(t), bool)
    for candidate in candidates:
        growth = compute_susceptibility_growth(candidate[0].curve, candidate[-1].curve)
        is_correlated = abs(growth.power) - 2 * growth.power_error > MAX_CONVERGED_POWER
        # Axes that are fitted to noise have an inflated variance, but the variable stays Gaussian on all
        # sizes.
        smallest = candidate[0].curve
        lower_bounds = smallest.sharpness - 2 * smallest.sharpness_error
        is_correlated &= (
            np.interp(growth.temperature, smallest.temperature, lower_bounds) > MIN_NON_GAUSSIAN_SHARPNESS
        )
        # The order may also set in between two points.
        is_sharp = growth.sharpness > MAX_CRITICAL_SHARPNESS
        is_correlated |= is_sharp.astype(int).diff().abs().eq(1) & (
            growth.sharpness.min() < MAX_GAUSSIAN_SHARPNESS
        )
        is_explained |= np.interp(t, growth.temperature, is_correlated) > 0
    return np.asarray(np.convolve(is_explained, [1, 1, 1])[1:-1] > 0)


def _locate_anomaly(small: pd.DataFrame, large: pd.DataFrame, index: int) -> Estimate:
    """Extrapolate the steepest change of the energy near the point `index` to an infinite lattice."""
    t = large.temperature.to_numpy()
    low = t[max(0, index - SEARCH_STEPS)]
    high = t[min(len(t) - 1, index + SEARCH_STEPS)]
    spacing = np.diff(t[(low <= t) & (t <= high)]).max()
    small_peak, large_peak = (_locate_steepest_point(curve, low, high) for curve in (small, large))
    size_ratio = large.features.iloc[0] / small.features.iloc[0]
    shift = np.clip((large_peak - small_peak) / (size_ratio**SHIFT_EXPONENT - 1), -spacing, spacing)
    return Estimate(large_peak + shift, np.hypot(shift, spacing / 2))


def _locate_steepest_point(curve: pd.DataFrame, low: float, high: float) -> float:
    """Return the vertex of a parabola through the largest slope of the mean from `low` to `high`."""
    t = curve.temperature.to_numpy()
    midpoints = (t[1:] + t[:-1]) / 2
    slopes = abs(np.diff(curve["mean"]) / np.diff(t))
    top = int(np.argmax(slopes * ((t[1:] > low) & (t[:-1] < high))))
    window = slice(top - 1, top + 2)
    if top in (0, len(slopes) - 1) or slopes[top] < slopes[window].max():
        return float(midpoints[top])
    spacing = t[top + 1] - t[top]
    a, b, _ = np.polyfit((midpoints[window] - midpoints[top]) / spacing, slopes[window] / slopes[top], 2)
    return float(midpoints[top] - spacing * b / (2 * a))
