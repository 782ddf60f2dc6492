"""Berezinskii-Kosterlitz-Thouless transitions, of a two-component order parameter on a plane.

They bound a critical phase, in which <m²> falls as L^(-eta) and the cumulant does not depend on the size. The
phase ends at eta = 1/4 (Nelson and Kosterlitz 1977). If the order has q > 4 preferred directions, it also
ends at eta = 4 / q², where they lock it (José, Kadanoff, Kirkpatrick and Nelson 1977).
"""

import numpy as np
import pandas as pd

from latentphys.spins._transitions.comparison import (
    GAIN_MARGIN,
    MIN_ORDERED_GAIN,
    Phase,
    average_gain,
    compare_sizes,
)
from latentphys.spins._transitions.findings import Estimate, Finding, Test, get_first_failure
from latentphys.spins._transitions.moments import Floats
from latentphys.spins._transitions.scan import Geometry

UNBINDING_ETA = 1 / 4
LOG_OFFSET = 1.5  # c in the logarithmic correction. It is not universal; this value suits the XY model
MAX_CRITICAL_GAIN = 1.5 * GAIN_MARGIN
MIN_SIZE_COUNT = 3


def has_long_range_order(curves: list[pd.DataFrame]) -> bool:
    """Return whether some point is truly ordered, which a continuous symmetry on a plane forbids."""
    comparison = compare_sizes(curves[0], curves[-1])
    return bool((comparison.gain[comparison.phase == Phase.ORDERED] > MIN_ORDERED_GAIN).any())


def find_critical_phase_limits(curves: list[pd.DataFrame], geometry: Geometry, q: int) -> list[Finding]:
    """Return the limits of the critical phase that lie in the range, for `q` preferred directions or none."""
    comparison = compare_sizes(curves[0], curves[-1])
    if comparison.order.iloc[0] <= comparison.order.iloc[-1]:
        comparison = comparison[::-1]  # from order to disorder
    t = comparison.temperature.to_numpy()
    eta = 2 * comparison.decay.to_numpy()
    eta_error = 2 * comparison.decay_error.to_numpy()
    locking_eta = 4 / q**2 if q else 0

    critical_points = comparison[(locking_eta < eta) & (eta < UNBINDING_ETA)]
    advice = get_first_failure(_list_tests(critical_points, geometry))

    # On a finite lattice, the interval of eta is narrower at each end by up to 1 - 1 / (2 (ln L + c)).
    narrowing = 1 - 1 / (np.log(geometry.sides[0] * geometry.sides[-1]) + 2 * LOG_OFFSET)
    limits = {UNBINDING_ETA: UNBINDING_ETA * narrowing}
    if q:
        limits[locking_eta] = locking_eta / narrowing

    findings = []
    for limit, finite_size_limit in limits.items():
        low, high = sorted([limit, finite_size_limit])
        if eta[0] < low and high < eta[-1]:
            location = _locate_limit(t, eta, eta_error, limit, finite_size_limit)
            findings.append(
                Finding("inconclusive" if advice else "BKT", location, f"eta = {limit:.3g}", advice)
            )
        elif eta.min() < high and low < eta.max():
            end = t[0] if eta[0] >= low else t[-1]
            findings.append(
                Finding(
                    "inconclusive", advice=f"a critical phase may end near {end:g}: extend the range past it"
                )
            )
    return findings


def _list_tests(critical_points: pd.DataFrame, geometry: Geometry) -> list[Test]:
    """Return the tests that exclude an ordinary critical point, at which eta passes the same values."""
    is_scale_invariant = False
    if len(critical_points) > 1:
        gain = average_gain(critical_points)
        is_scale_invariant = gain.low < MAX_CRITICAL_GAIN and gain.high > -MAX_CRITICAL_GAIN
    return [
        Test(
            geometry.is_certain, "it would be BKT on a plane: give lattice_dimension, or the lattice's shape"
        ),
        Test(
            len(geometry.sides) >= MIN_SIZE_COUNT and is_scale_invariant,
            "BKT needs three sizes, and two points in the critical phase: add them",
        ),
    ]


def _locate_limit(
    t: Floats, eta: Floats, eta_error: Floats, limit: float, finite_size_limit: float
) -> Estimate:
    """Return the mean of the points at which eta passes either value, within its errors."""
    passages = [
        _interpolate_passage(t, eta + sign * eta_error, value)
        for value in (limit, finite_size_limit)
        for sign in (-1, 1)
    ]
    spacing = np.interp(limit, np.sort(eta)[1:], abs(np.diff(t)))
    return Estimate(float(np.mean(passages)), np.hypot(np.ptp(passages), spacing / 2) / 12**0.5)


def _interpolate_passage(t: Floats, eta: Floats, value: float) -> float:
    """Return where `eta`, which increases apart from noise, passes `value`. 1 / eta is nearly linear."""
    return float(np.interp(-1 / value, -1 / np.sort(eta).clip(value / 2), t))
