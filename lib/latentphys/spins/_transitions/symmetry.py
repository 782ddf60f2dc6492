"""What the distribution of an order parameter m reveals about its symmetry."""

import numpy as np
import pandas as pd

from latentphys.spins._transitions.comparison import SIGNIFICANCE, differentiate_by_size, select_common_range
from latentphys.spins._transitions.modes import Candidate
from latentphys.spins._transitions.moments import Floats

MIN_STUCK_BIAS = 1.5  # a chain that remains in one ordered state has a mean of at least this many widths,
MIN_STUCK_BINDER = 0.8  # and at least this cumulant
MIN_BIAS = 0.1  # a smaller mean, in widths, is not taken as evidence of a field
BIAS_ERRORS = 4
MIN_TREND = 0.6  # the correlation of the mean with the rank of the control parameter
MIN_DIVERGENCE = 0.4  # the susceptibility grows as N^(1/2) or faster at a critical point
MIN_RELEVANT_FLUCTUATION = 0.05  # of its maximum; weaker fluctuations come from rare events
MAX_MIXED_BIAS = 0.5  # below this a chain has visited several ordered states
MIN_ANISOTROPIC_SHARPNESS = 0.5  # below this m is too Gaussian to show an anisotropy
MIN_CUBIC_MOMENT = 0.015  # deep in order, nematics have 0.057 and the three-state Potts model has 0.25
MAX_HARMONIC = 16
MIN_HARMONIC_EXCESS = 0.3
MAX_SAMPLES_PER_POINT = 1000


def is_symmetric(curves: list[pd.DataFrame]) -> bool:
    """Return whether a symmetry forces <m> = 0, as opposed to a mean that follows the control parameter.

    A chain that remains in one ordered state has a mean too, which drifts as the system is heated. That mean
    vanishes over the whole disordered end of the range, which the response to a field never does.
    """
    if any(_has_mean_without_order(curve) for curve in curves):
        return False
    largest = curves[-1]
    is_unbiased = largest.bias < MIN_BIAS + SIGNIFICANCE * largest.bias_error.clip(upper=MAX_MIXED_BIAS / 2)
    if is_unbiased.iloc[:2].all() or is_unbiased.iloc[-2:].all():
        return True
    has_trend = abs(np.mean([_compute_trend(curve) for curve in curves])) > MIN_TREND
    has_biased_ends = largest.bias.iloc[[0, -1]].min() > MIN_STUCK_BIAS
    return not has_trend or (has_diverging_susceptibility(curves) and not has_biased_ends)


def may_be_stuck(curves: list[pd.DataFrame]) -> bool:
    """Return whether the mean could also be that of chains that never leave one ordered state."""
    keeps_sign = abs(np.sign(curves[-1]["mean"]).mean()) == 1
    return bool(keeps_sign and not any(_has_mean_without_order(curve) for curve in curves))


def compute_susceptibility_growth(small: pd.DataFrame, large: pd.DataFrame) -> pd.DataFrame:
    """Return the points of `large` with `power` = d ln(N var m) / d ln N, and its `power_error`."""
    small, large = (
        curve.assign(log=np.log(curve.fluctuation), log_error=curve.fluctuation_error / curve.fluctuation)
        for curve in (small, select_common_range(small, large))
    )
    derivative, error = differentiate_by_size(small, large, "log")
    is_relevant = large.fluctuation > MIN_RELEVANT_FLUCTUATION * large.fluctuation.max() + 1e-10
    return large.assign(power=1 + derivative, power_error=error, is_relevant=is_relevant)


def has_diverging_susceptibility(curves: list[pd.DataFrame], error_count: float = 0) -> bool:
    """Return whether N var(m) grows on the largest lattices as at a transition, by `error_count` errors."""
    growth = compute_susceptibility_growth(*curves[-2:])
    lower_bounds = growth.power - error_count * growth.power_error
    return bool((lower_bounds[growth.is_relevant] > MIN_DIVERGENCE).any())


def has_cubic_invariant(candidate: Candidate) -> bool:
    """Return whether the tensor <m_a m_b m_c> differs from zero at points where <m> does not.

    Its squared norm is estimated without bias, as the product of its values on the two halves of a chain.
    """
    norms = []
    weights = []
    for modes in candidate:
        curve = modes.curve
        is_usable = (curve.bias < MAX_MIXED_BIAS) & (curve.sharpness > MIN_ANISOTROPIC_SHARPNESS)
        for temperature, independent in curve.loc[is_usable, ["temperature", "independent"]].to_numpy():
            latent = _thin(modes.latent[modes.groups[temperature]])
            first, second = map(_compute_third_moments, np.array_split(latent, 2))
            norms.append(np.vdot(first, second))
            weights.append(min(independent, len(latent)) ** 2)
    if not norms:
        return False
    error = sum(weights) ** -0.5  # each estimate has an error of at most 1 / (independent samples)
    return bool(np.average(norms, weights=weights) > max(MIN_CUBIC_MOMENT, SIGNIFICANCE * error))


def count_preferred_directions(candidate: Candidate) -> int:
    """Return the q > 2 whose <exp(i q angle)> most exceeds all lower harmonics of a planar m, or else 0."""
    excesses = []
    for modes in candidate:
        for rows in modes.groups.values():
            x, y = _thin(modes.latent[rows]).T
            powers = np.vander(np.exp(1j * np.arctan2(x, y)), MAX_HARMONIC + 1, increasing=True)
            harmonics = abs(powers[:, 1:].mean(axis=0))  # q = 1, 2, ...
            excesses.append(harmonics[2:] - np.maximum.accumulate(harmonics)[1:-1])  # q = 3, 4, ...
    strongest = np.sort(excesses, axis=0)[-3:].mean(axis=0)  # over the three best points, against noise
    return 3 + int(strongest.argmax()) if strongest.max() > MIN_HARMONIC_EXCESS else 0


def _has_mean_without_order(curve: pd.DataFrame) -> bool:
    """Return whether the mean has the same sign at most of the points where no chain can be stuck."""
    mixed = curve[(curve.bias < MIN_STUCK_BIAS) | (curve.binder < MIN_STUCK_BINDER)]
    is_biased = mixed.bias > MIN_BIAS + BIAS_ERRORS * mixed.bias_error
    return bool(abs(np.sign(mixed["mean"][is_biased]).sum()) > max(1, len(mixed) / 2))


def _compute_trend(curve: pd.DataFrame) -> float:
    ranks = curve.index.to_series()
    return float(ranks.cov(curve["mean"]) / (ranks.std() * curve["mean"].std() + 1e-12))


def _compute_third_moments(latent: Floats) -> Floats:
    """Return <m_a m_b m_c> / <|m|³>, with the shape (k², k)."""
    squares = (latent[:, :, None] * latent[:, None, :]).reshape(len(latent), -1)
    return np.asarray(squares.T @ latent / np.sum(np.linalg.norm(latent, axis=1) ** 3))


def _thin(latent: Floats) -> Floats:
    return latent[:: 1 + len(latent) // MAX_SAMPLES_PER_POINT]
