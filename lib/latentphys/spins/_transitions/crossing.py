"""Transitions that break a symmetry, from the crossing of the Binder cumulants of different sizes.

On a larger lattice, the order parameter m of an ordered phase is more sharply defined, and that of a
disordered phase is more Gaussian. The analysis has three steps:

1. `comparison.compare_sizes` labels each point as ordered, disordered or undecided.
2. Each change of phase is a crossing. `_locate_crossing` interpolates it, and `scaling.fit_collapse` fits it.
3. Two tables of tests decide its nature. A nature is given only if all tests of its table pass, each of which
   excludes one alternative. Otherwise the crossing is inconclusive, with the advice of the first failed test.

The tests use these quantities. `sharpness` and `blur` are also the names of columns of `Transition.curves`.

sharpness
    -ln(1 - U), where U is the Binder cumulant: 0 for a Gaussian m, and unbounded as |m| becomes fixed.
gain
    d sharpness / d ln N, with N = L^d sites. It changes sign at the crossing.
dip
    The minimum of the sharpness on the disordered side. Rare ordered samples make it negative.
y, x
    The width of the transition is N^(-y), and <m²> at the crossing is N^(-x). So y = 1 / (nu d), and
    x = 2 beta / (nu d).

The thresholds lie between the rows of this table. The four-state Potts model is marginal, and on small
lattices it cannot be told from the five-state one, which is first order. Both are left inconclusive.

=========================  =====  =====  =================================================
Nature                     y      x      Sharpness on the disordered side
=========================  =====  =====  =================================================
continuous, typically      0.5    0.1    positive
four-state Potts, planar   0.75   0.125  dips to -0.6
tricritical Ising, planar  0.9    0.075  dips below -1; |m| keeps its shape as N grows
first order                1      0      dips without bound; |m| tends to two sharp values
crossover in a field       0.5    1      positive
=========================  =====  =====  =================================================
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from latentphys.spins._transitions.comparison import (
    LONGER_CHAINS,
    MAX_CRITICAL_DECAY,
    MAX_CRITICAL_SHARPNESS,
    MAX_GAUSSIAN_SHARPNESS,
    MIN_INDEPENDENT,
    Phase,
    compare_sizes,
)
from latentphys.spins._transitions.findings import Estimate, Finding, Test, get_first_failure
from latentphys.spins._transitions.modes import Candidate, Modes
from latentphys.spins._transitions.scaling import Collapse, fit_collapse
from latentphys.spins._transitions.scan import Geometry
from latentphys.spins._transitions.symmetry import has_cubic_invariant

ESTIMATOR = "Binder crossing"
UPPER_CRITICAL_DIMENSION = 4  # from here hyperscaling fails, and corrections may fall as slowly as 1 / ln L
PLANAR_DIMENSION = 2

MAX_FIRST_ORDER_DIP = -1  # below that of the four-state Potts model
MIN_CONTINUOUS_DIP = -0.25  # allows for the small negative cumulant of the three-state Potts model
DIP_SEARCH_DEPTH = 5  # a dip lies within this many e-folds of <m²> below its value in the ordered phase
MIN_FIRST_ORDER_Y = 0.85  # small first-order lattices give a y somewhat below 1
MAX_CONTINUOUS_Y = 0.8  # just above the largest y of an ordinary critical point
MIN_CONTINUOUS_Y = 0.15  # a crossing with y near 0 moves with the size, as in a chain
TYPICAL_Y = 0.65  # the exponents of most continuous transitions lie below this
MAX_Y_ERROR = 0.15  # two errors then separate y = 0.5 from MAX_CONTINUOUS_Y
MAX_FIRST_ORDER_X = 0.15  # small first-order lattices have an apparent x of up to this size
MAX_CRITICAL_X = 0.9  # at x = 1 the susceptibility N <m²> does not grow
MAX_REDUCED_CHI2 = 3
MAX_BLUR_RATIO = 0.8  # between a larger and the smallest lattice; 1 at a tricritical point
MAX_PLANAR_CUBIC_COMPONENTS = (
    3  # planar Potts models have (tri)critical points only up to q = 4 (Baxter 1973)
)
NEAREST_POINT_COUNT = 4  # two on either side of the crossing
MIN_COEXISTENCE_VARIANCE = 0.5  # of the largest variance of |m|; elsewhere one phase is too rare to measure
INTERPOLATION_RANGE = (0.1, 0.9)  # of a step; the gain is too nonlinear to place the crossing nearer a point
CORRECTION_TO_GAIN = 0.5  # the systematic error of the gain is this divided by the smallest correction length


@dataclass(frozen=True)
class Evidence:
    """What the tests of one crossing need to know."""

    fit: Collapse
    dip_by_one_error: float  # the lowest sharpness on the disordered side, plus one error, or NaN
    dip_by_two_errors: float
    blur_ratio: float  # `_compute_length_blur` of the best larger lattice, divided by that of the smallest
    independent_count: float  # the median number of independent samples at the points nearest to the crossing
    # Whether even the disordered end of the span is sharper than a critical point. The sizes then differ by
    # rare domain walls, as in a cold chain, and more points would not help.
    is_too_sharp: bool
    forbids_criticality: bool  # whether the symmetry of m rules out a critical or tricritical point


def find_crossings(candidate: Candidate, geometry: Geometry) -> list[Finding]:
    """Return a finding for each change of phase, and for each end of the range that may hide another."""
    comparison = compare_sizes(candidate[0].curve, candidate[-1].curve)
    decided = np.flatnonzero(comparison.phase != Phase.UNDECIDED)
    phases = comparison.phase.to_numpy()
    spans = [
        comparison[start : stop + 1] for start, stop in pairwise(decided) if phases[start] != phases[stop]
    ]
    if not spans:
        return []  # `absence` decides whether that means "none"
    findings = [_classify_crossing(candidate, geometry, span) for span in spans]
    for end_index, inner_index in ((0, decided[0]), (-1, decided[-1])):
        end = comparison.iloc[end_index]
        if _may_hide_transition(end, comparison.iloc[inner_index]):
            advice = f"another transition may lie near {end.temperature:g}: extend the range past it"
            findings.append(Finding("inconclusive", advice=advice))
    return findings


def _classify_crossing(candidate: Candidate, geometry: Geometry, span: pd.DataFrame) -> Finding:
    """Decide the nature of the crossing in `span`, whose first and last points are in opposite phases."""
    # Corrections to scaling fall as the inverse of these lengths.
    lengths = geometry.sides if geometry.dimension < UPPER_CRITICAL_DIMENSION else np.log(geometry.sides)
    location = _locate_crossing(span, lengths[0])
    fit = fit_collapse([modes.curve for modes in candidate], location.value, lengths)
    evidence = _collect_evidence(candidate, geometry, span, location.value, fit)

    # Coexistence is established by the dip, whose error includes the chains' autocorrelation. A grid rarely
    # resolves a width of 1 / N, so y is only required not to contradict it.
    has_coexistence = evidence.dip_by_one_error < MAX_FIRST_ORDER_DIP and fit.y.high > MIN_FIRST_ORDER_Y
    tests = _list_first_order_tests(evidence) if has_coexistence else _list_continuous_tests(evidence)
    if advice := get_first_failure(tests):
        return Finding("inconclusive", location, ESTIMATOR, advice)
    if has_coexistence:
        return Finding("first order", location, ESTIMATOR)
    # The collapse fit locates the same crossing more precisely, from all sizes.
    return Finding("continuous", fit.location, ESTIMATOR, y=fit.y, x=fit.x)


def _list_first_order_tests(evidence: Evidence) -> list[Test]:
    """Return the tests that exclude the alternatives to a first-order transition, given coexistence."""
    return [
        Test(
            evidence.forbids_criticality or evidence.blur_ratio < MAX_BLUR_RATIO,
            "it is first order or tricritical, since the coexisting phases do not separate as the size grows:"
            " add larger lattices, and points near the crossing",
        ),
    ]


def _list_continuous_tests(evidence: Evidence) -> list[Test]:
    """Return the tests that exclude the alternatives to a continuous transition."""
    fit = evidence.fit
    more_points = "too few points lie near the crossing: add points and samples there"
    weakly_first_order = "it may be continuous or weakly first order: add larger lattices, and points near it"
    drift = "the crossing may drift with the size: add larger lattices, and check the chains' equilibrium"
    return [
        Test(evidence.independent_count >= MIN_INDEPENDENT, LONGER_CHAINS),
        Test(fit.y.error <= MAX_Y_ERROR or evidence.is_too_sharp, more_points),
        Test(
            not evidence.forbids_criticality,
            "the order parameter has a cubic invariant, so it is probably weakly first order: add larger"
            " lattices to see coexistence",
        ),
        Test(np.isfinite(evidence.dip_by_two_errors), more_points),
        Test(evidence.dip_by_two_errors >= MIN_CONTINUOUS_DIP, weakly_first_order),
        # The ground state of a quantum chain has y = 1, but <m²> at its crossing vanishes with the size.
        Test(
            fit.y.high <= MAX_CONTINUOUS_Y or fit.x.low > MAX_FIRST_ORDER_X,
            weakly_first_order if fit.y.value > TYPICAL_Y else more_points,
        ),
        Test(fit.y.low >= MIN_CONTINUOUS_Y and not evidence.is_too_sharp, drift),
        Test(fit.reduced_chi2 <= MAX_REDUCED_CHI2, drift),
        Test(
            fit.x.high < MAX_CRITICAL_X,
            "the susceptibility hardly grows, so it may be a crossover: add larger lattices and samples",
        ),
    ]


def _collect_evidence(
    candidate: Candidate, geometry: Geometry, span: pd.DataFrame, location: float, fit: Collapse
) -> Evidence:
    points = pd.concat(modes.curve for modes in candidate)
    # The phase is 1 if the span starts in order and -1 if it starts in disorder, so it serves as a direction.
    is_on_disordered_side = (points.temperature - location) * span.phase.iloc[0] > 0
    is_near_transition = points.log_square > span.log_square.max() - DIP_SEARCH_DEPTH
    dip_points = points[is_on_disordered_side & is_near_transition]

    largest = candidate[-1].curve
    nearest = np.argsort(abs(largest.temperature.to_numpy() - location))[:NEAREST_POINT_COUNT]
    smallest_blur, *larger_blurs = map(_compute_length_blur, candidate)

    # By Landau's theory, a cubic invariant makes a transition first order. Planar models with few components
    # are the exception.
    component_count = candidate[0].component_count
    obeys_landau = (
        max(geometry.possible_dimensions) > PLANAR_DIMENSION or component_count > MAX_PLANAR_CUBIC_COMPONENTS
    )
    return Evidence(
        fit=fit,
        dip_by_one_error=(dip_points.sharpness + dip_points.sharpness_error).min(),
        dip_by_two_errors=(dip_points.sharpness + 2 * dip_points.sharpness_error).min(),
        blur_ratio=min(larger_blurs) / smallest_blur,
        independent_count=largest.independent.iloc[nearest].median(),
        is_too_sharp=span.sharpness.min() >= MAX_CRITICAL_SHARPNESS,
        forbids_criticality=component_count > 1 and obeys_landau and has_cubic_invariant(candidate),
    )


def _locate_crossing(span: pd.DataFrame, smallest_length: float) -> Estimate:
    """Return where the gain changes sign. The error includes grid, noise and corrections to scaling."""
    t = span.temperature.to_numpy()
    # A Gaussian point is disordered, whichever sign the noise gives its gain.
    gain = span.gain.where(span.sharpness > MAX_GAUSSIAN_SHARPNESS, -abs(span.gain)).to_numpy()
    gain = gain * span.phase.iloc[0]  # now positive at the start of the span, and negative at its end

    # With noise the sign may change several times. The best single change maximises the sum before it.
    index = int(np.argmax(np.cumsum(gain)[:-1]))
    spacing = t[index + 1] - t[index]
    zero_position = gain[index] / (gain[index] - gain[index + 1] + 1e-12)  # by linear interpolation
    fraction = np.clip(zero_position, *INTERPOLATION_RANGE)

    slope = (gain[0] - gain[-1]) / np.ptp(t)
    gain_error = np.hypot(span.gain_error.mean(), CORRECTION_TO_GAIN / smallest_length)
    grid_error = spacing / 12**0.5  # the standard deviation of a uniform distribution
    return Estimate(t[index] + fraction * spacing, np.hypot(grid_error, gain_error / slope))


def _compute_length_blur(modes: Modes) -> float:
    """Return the lowest kurtosis - skewness² - 1 of |m| among the points where it fluctuates most.

    It is 2 for a Gaussian and 0 for two sharp values, whatever their probabilities. The column `blur` is the
    same statistic of the signed first component.
    """
    curve = modes.curve
    blurs = []
    for temperature in curve.temperature[curve.variance >= MIN_COEXISTENCE_VARIANCE * curve.variance.max()]:
        length = np.linalg.norm(modes.latent[modes.groups[temperature]], axis=1)
        standardised = (length - length.mean()) / (length.std() + 1e-12)
        blurs.append(np.mean(standardised**4) - np.mean(standardised**3) ** 2 - 1)
    return max(float(min(blurs)), 1e-12)


def _may_hide_transition(end: pd.Series[float], inner: pd.Series[float]) -> bool:
    """Return whether an undecided `end` of the range looks critical, and leaves the phase of `inner`."""
    looks_critical = end.sharpness < MAX_CRITICAL_SHARPNESS and end.decay < MAX_CRITICAL_DECAY
    leaves_phase = (end.log_square - inner.log_square) * inner.phase < 0  # <m²> falls from order, or rises
    return bool(end.phase == Phase.UNDECIDED and looks_critical and leaves_phase)
