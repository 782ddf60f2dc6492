"""The evidence for "none": one phase at both ends of the range, and no singularity between them.

Each test demands an upper bound by two standard errors, so data with too few samples fail it. An order
parameter is in one of three situations, and each has its table of tests:

ordered
    It may have a symmetry, and it sharpens with the size at every point.
disordered
    It has a symmetry, and at no point does it sharpen with the size.
smooth
    It has no symmetry. Its mean varies smoothly, and its susceptibility is bounded.
"""

import numpy as np
import pandas as pd

from latentphys.spins._transitions.comparison import (
    GAIN_MARGIN,
    LONGER_CHAINS,
    MAX_CRITICAL_DECAY,
    MAX_CRITICAL_SHARPNESS,
    MAX_GAUSSIAN_SHARPNESS,
    MIN_DISORDERED_DECAY,
    MIN_INDEPENDENT,
    MIN_ORDERED_GAIN,
    Phase,
    average_gain,
    compare_sizes,
    count_leading,
)
from latentphys.spins._transitions.findings import Test, get_first_failure
from latentphys.spins._transitions.moments import Floats
from latentphys.spins._transitions.symmetry import (
    MIN_DIVERGENCE,
    compute_susceptibility_growth,
    is_symmetric,
    may_be_stuck,
)

MIN_VALUE_COUNT = 64  # on the largest lattice: the Ising cumulants of L = 2, 3 and 4 barely cross
MIN_FROZEN_SHARPNESS = 8  # above this, fluctuations are too rare to be compared between sizes
MAX_FROZEN_FLUCTUATION = 1e-10
MIN_MEAN_FIELD_SHARPNESS = 0.5  # the lowest sharpness of any critical point
MAX_OVERLAP_DECAY = 0.75  # above that of any critical point; the overlap of the cubic Ising model has 0.69
MIN_VISIBLE_DECAY = 0.002  # isolated excitations give an ordered phase an apparent decay below this
MAX_MARGINAL_GAIN = 0.2  # of a plateau without order, as in the planar Heisenberg model
DOMAIN_WALL_GAIN = -1  # rare domain walls give a chain a gain of -2, which is poorly measured
MAX_ISOLATED_POWER = 0.1  # the susceptibility of isolated excitations is independent of N
MAX_SLOPE_RATIO = 3  # between a step of a smooth curve and both of its neighbours
MIN_STEP_FRACTION = 0.1  # of the range of the curve; smaller steps are not examined
MIN_STEP_ERRORS = 5
MAX_MEAN_STEP_FRACTION = 0.5
MIN_PEAK_FRACTION = 0.5  # a diverging susceptibility shows where it is at least this fraction of its maximum


def find_missing_evidence(curves: list[pd.DataFrame]) -> str:
    """Return the advice of the first failed test, or the empty string if the curves exclude a transition."""
    largest = curves[-1]
    comparison = compare_sizes(curves[0], largest)
    tests = [
        Test(
            largest.features.iloc[0] >= MIN_VALUE_COUNT,
            "lattices this small may hide a transition: add larger ones",
        ),
        Test(largest.independent.quantile(0.25) >= MIN_INDEPENDENT, LONGER_CHAINS),
    ]
    has_symmetry = is_symmetric(curves)
    has_order = (comparison.phase == Phase.ORDERED).any() or (comparison.decay < MIN_VISIBLE_DECAY).all()
    if not has_symmetry and not may_be_stuck(curves):
        tests += _list_smooth_tests(curves)
    elif has_order or not has_symmetry:
        tests += _list_ordered_tests(comparison)
    else:
        tests += _list_disordered_tests(comparison)
    return get_first_failure(tests)


def find_abrupt_step(t: Floats, values: Floats, errors: Floats, span: float) -> int | None:
    """Return the index of a step that is much steeper than its neighbours, so that it may be a jump."""
    steps = abs(np.diff(values))
    slopes = steps / np.diff(t)
    padded = np.pad(slopes, 1)
    is_steep = slopes > MAX_SLOPE_RATIO * np.maximum(padded[:-2], padded[2:])
    is_large = steps > np.maximum(
        MIN_STEP_FRACTION * span, MIN_STEP_ERRORS * np.hypot(errors[1:], errors[:-1])
    )
    is_abrupt = is_steep & is_large
    return int(np.argmax(steps * is_abrupt)) if is_abrupt.any() else None


def _list_ordered_tests(comparison: pd.DataFrame) -> list[Test]:
    sharpens = comparison.gain - 2 * comparison.gain_error > GAIN_MARGIN
    may_sharpen = comparison.gain + 2 * comparison.gain_error > MIN_ORDERED_GAIN
    is_saturated = (
        (comparison.sharpness - 2 * comparison.sharpness_error > MAX_CRITICAL_SHARPNESS)
        & (comparison.decay + 2 * comparison.decay_error < MIN_DISORDERED_DECAY)
        & (may_sharpen | (comparison.sharpness > MIN_FROZEN_SHARPNESS))
    )
    is_ordered = is_saturated | (sharpens & (comparison.phase == Phase.ORDERED))
    least_ordered = comparison.sharpness.where(~is_ordered, np.inf).argmin()
    return [
        Test(bool(is_ordered.all()), _advise_on_point(comparison, int(least_ordered))),
        _test_steps(comparison, "order", "variance"),
    ]


def _list_disordered_tests(comparison: pd.DataFrame) -> list[Test]:
    sharpens = comparison.gain - 2 * comparison.gain_error > GAIN_MARGIN
    may_be_ordered = sharpens & comparison.decay.between(MIN_VISIBLE_DECAY, MAX_CRITICAL_DECAY)
    may_be_ordered &= comparison.sharpness > MIN_MEAN_FIELD_SHARPNESS
    return [
        Test(_excludes_order_at_start(comparison), _advise_on_point(comparison, 0)),
        Test(_excludes_order_at_start(comparison[::-1]), _advise_on_point(comparison, len(comparison) - 1)),
        Test(not may_be_ordered.any(), _advise_on_point(comparison, int(may_be_ordered.argmax()))),
    ]


def _list_smooth_tests(curves: list[pd.DataFrame]) -> list[Test]:
    largest = curves[-1]
    growth = compute_susceptibility_growth(*curves[-2:])
    is_near_peak = growth.is_relevant & (growth.fluctuation > MIN_PEAK_FRACTION * growth.fluctuation.max())
    upper_bounds = (growth.power + 2 * growth.power_error).where(is_near_peak, 0)
    worst_point = growth.temperature.iloc[upper_bounds.argmax()]
    steps = abs(np.diff(largest["mean"]))
    is_frozen = largest.fluctuation < MAX_FROZEN_FLUCTUATION

    # Next to an absorbing state the activity comes in clusters that grow with the lattice. Next to a ground
    # state it consists of isolated excitations.
    activity = compute_susceptibility_growth(curves[0], largest)
    activity = activity[activity.fluctuation > MAX_FROZEN_FLUCTUATION]
    has_growing_activity = (activity.power - 2 * activity.power_error > MAX_ISOLATED_POWER).any()
    return [
        _test_steps(largest, "mean", "fluctuation"),
        Test(
            steps.max() <= MAX_MEAN_STEP_FRACTION * np.ptp([0, *largest["mean"]]),
            _advise_on_step(largest, int(steps.argmax())),
        ),
        Test(
            upper_bounds.max() < MIN_DIVERGENCE,
            f"the susceptibility may grow with the size near {worst_point:g}: add samples and larger sizes",
        ),
        Test(
            not (is_frozen.any() and has_growing_activity),
            "all samples are equal in part of the range, as in an absorbing phase: add points and larger"
            " lattices where they begin to differ",
        ),
    ]


def _excludes_order_at_start(comparison: pd.DataFrame) -> bool:
    """Return whether the first point of `comparison` is neither ordered nor critical."""
    end = comparison.iloc[0]
    is_gaussian = end.sharpness < MAX_GAUSSIAN_SHARPNESS and (
        end.decay > MAX_CRITICAL_DECAY or end.sharpness + 2 * end.sharpness_error < MIN_MEAN_FIELD_SHARPNESS
    )
    has_short_range = end.decay - 2 * end.decay_error > MAX_OVERLAP_DECAY
    loses_order = (comparison.decay > MIN_VISIBLE_DECAY) & (comparison.sharpness < MIN_FROZEN_SHARPNESS)
    broadens = end.gain + 2 * end.gain_error < 0 and loses_order.iloc[0]
    if is_gaussian or has_short_range or broadens:
        return True

    # The correlation length may exceed all lattices, as in a cold chain. Then m is sharper than at any
    # critical point, and yet it does not sharpen with the size, as it would in an ordered phase.
    sharp = comparison[: count_leading(comparison.sharpness.to_numpy() > MAX_CRITICAL_SHARPNESS)]
    sharp = sharp[loses_order[sharp.index]]
    if sharp.empty:
        return False
    gain = average_gain(sharp)
    return gain.high < MAX_MARGINAL_GAIN or gain.value < DOMAIN_WALL_GAIN


def _test_steps(curve: pd.DataFrame, column: str, variance_column: str) -> Test:
    values = curve[column].to_numpy()
    errors = np.sqrt(curve[variance_column] / curve.independent).to_numpy()
    step = find_abrupt_step(curve.temperature.to_numpy(), values, errors, np.ptp([0, *values]))
    return Test(step is None, _advise_on_step(curve, step or 0))


def _advise_on_step(curve: pd.DataFrame, step: int) -> str:
    start, stop = curve.temperature.iloc[[step, step + 1]]
    return f"the order changes within one step, from {start:g} to {stop:g}: add points there"


def _advise_on_point(comparison: pd.DataFrame, index: int) -> str:
    """Return what would decide the phase at a point. Only a critical end calls for a wider range."""
    point = comparison.iloc[index]
    is_abrupt = abs(np.diff(comparison.sharpness.clip(MIN_MEAN_FIELD_SHARPNESS, MIN_FROZEN_SHARPNESS))) > (
        MIN_FROZEN_SHARPNESS - MAX_CRITICAL_SHARPNESS
    )
    if is_abrupt.any():
        return _advise_on_step(comparison, int(is_abrupt.argmax()))
    looks_critical = (
        MAX_GAUSSIAN_SHARPNESS < point.sharpness < MAX_CRITICAL_SHARPNESS
        and abs(point.gain) < 2 * GAIN_MARGIN
        and point.decay < MAX_CRITICAL_DECAY
    )
    is_end = index in (0, len(comparison) - 1)
    remedy = "go past it, or add samples" if is_end and looks_critical else "add samples, and larger lattices"
    return f"the sizes do not show the phase at {point.temperature:g}: {remedy}"
