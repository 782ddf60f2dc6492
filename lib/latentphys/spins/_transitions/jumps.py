"""Transitions that break no symmetry: the mean of m jumps, as a density does at condensation.

A mean that only follows a field or a chemical potential is no order, however sharply it is defined. A
transition shows in the fluctuation about the mean, since N var(m) otherwise stays finite.
"""

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

from latentphys.spins._transitions.findings import Estimate, Finding
from latentphys.spins._transitions.modes import Candidate
from latentphys.spins._transitions.symmetry import has_diverging_susceptibility, is_symmetric

ESTIMATOR = "jump"
MAX_TWO_VALUED_BLUR = (
    0.1  # the blur is 2 for a Gaussian, 0.17 at the Ising critical point and 0 for two values
)
MAX_BLUR_RATIO = 0.8  # between the largest and the smallest lattice
MIN_PEAK_PROMINENCE = 1 / 8  # of the highest peak of the variance
PEAK_BASE = 0.75  # the depth, relative to its prominence, at which a peak's width is measured
MIN_SEPARATION = 4  # two points whose means differ by this many widths have the coexistence between them
MIN_JUMP_FRACTION = 1 / 3  # of the range of the mean
MIN_COEXISTENCE_FLUCTUATION = 1 / 4  # of the largest variance
MAX_MIXING_ERROR = 0.3  # of the mean, in widths: the chain has changed phase at least about ten times


def find_jumps(candidate: Candidate) -> list[Finding]:
    """Return the jumps of every component. With no symmetry to relate them, each may jump separately."""
    findings = _find_component_jumps([modes.curve for modes in candidate])
    identity = np.eye(candidate[0].component_count)
    for component in range(1, len(identity)):
        basis = np.roll(identity, -component, axis=1)  # a curve describes the first component
        curves = [modes.project(basis).curve for modes in candidate]
        if is_symmetric(curves):
            continue
        for finding in _find_component_jumps(curves):
            if finding.estimator == ESTIMATOR and not any(map(finding.repeats, findings)):
                findings.append(finding)
    return findings


def _find_component_jumps(curves: list[pd.DataFrame]) -> list[Finding]:
    """Examine each peak of the variance of two neighbouring points pooled, which no jump can escape."""
    t, mean, fluctuation = curves[-1][["temperature", "mean", "fluctuation"]].to_numpy().T
    pooled = (fluctuation[1:] + fluctuation[:-1]) / 2 + np.diff(mean) ** 2 / 4
    prominence = MIN_PEAK_PROMINENCE * pooled.max() + 1e-12
    # The padding allows a peak at the first and the last step.
    peaks, shapes = find_peaks(np.pad(pooled, 1), prominence=prominence, width=0, rel_height=PEAK_BASE)

    findings = []
    for peak, left, right in zip(peaks, shapes["left_ips"], shapes["right_ips"], strict=True):
        first = max(0, int(left) - 1)
        last = min(len(t) - 1, int(right) + 1)
        if finding := _classify_step(curves, int(peak) - 1, first, last):
            findings.append(finding)
    if findings or not has_diverging_susceptibility(curves, error_count=2):
        return findings
    location = Estimate(t[fluctuation.argmax()], np.diff(t).max())
    advice = "fluctuations grow with no symmetry, at a critical point or in a crossover: add larger lattices"
    return [Finding("inconclusive", location, "finite-size estimate", advice)]


def _classify_step(curves: list[pd.DataFrame], step: int, first: int, last: int) -> Finding | None:
    """Classify the peak between the points `step` and `step` + 1, which extends from `first` to `last`.

    It is a first-order transition if m has two values that sharpen with the size (Lee and Kosterlitz 1990).
    """
    t, mean, fluctuation = curves[-1][["temperature", "mean", "fluctuation"]].to_numpy().T
    total_change = mean[last] - mean[first]
    step_change = abs(mean[step + 1] - mean[step])
    width = fluctuation[step : step + 2].mean() ** 0.5
    direction = np.sign(total_change)
    rising_means = np.sort(direction * mean[first : last + 1])
    halfway = np.interp(direction * (mean[first] + mean[last]) / 2, rising_means, t[first : last + 1])
    location = Estimate(halfway, (t[step + 1] - t[step]) / 12**0.5)

    blurs = [_find_lowest_blur(curve[curve.temperature.between(t[first], t[last])]) for curve in curves]
    skips_coexistence = step_change > MIN_SEPARATION * width
    larger_blur = blurs[-2] if skips_coexistence else blurs[-1]
    changes_phase = abs(total_change) > np.hypot(width, step_change / 2)
    if changes_phase and larger_blur < min(MAX_TWO_VALUED_BLUR, MAX_BLUR_RATIO * blurs[0]):
        return Finding("first order", location, ESTIMATOR)
    if skips_coexistence and step_change > MIN_JUMP_FRACTION * np.ptp([0, *mean]):
        advice = "no sample shows two phases in coexistence: add points here, and smaller lattices"
        return Finding("inconclusive", location, ESTIMATOR, advice)
    return None


def _find_lowest_blur(curve: pd.DataFrame) -> float:
    """Return the lowest blur among the points that fluctuate strongly and whose chains mix, or NaN."""
    fluctuates = curve.fluctuation > MIN_COEXISTENCE_FLUCTUATION * curve.fluctuation.max()
    return float(curve.blur[fluctuates & (curve.bias_error < MAX_MIXING_ERROR)].min())
