"""The moments of an order parameter m at each point of a scan, with errors for correlated chains.

A *curve* is the table of these moments for one lattice, with one row for each point. Its main columns are:

log_square
    ln <m²>.
binder
    The cumulant U = 1 - (k / 2) var(m²) / <m²>² of a k-component m: 0 if m is Gaussian, 1 if |m| is fixed.
sharpness
    -ln(1 - U). It grows without bound in an ordered phase, and its error is closer to Gaussian than U's.

The docstring of `Transition` lists the others.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Groups = dict[float, NDArray[np.intp]]
"""The indices of the samples at each point, in increasing order of the control parameter."""

BLOCK_COUNT = 32
NOISE_LEVEL = 0.15  # of the normalised autocovariance of BLOCK_COUNT block means
MEDIAN_CHI2 = 0.455  # with one degree of freedom
MIN_INFLUENCE_SPREAD = 2  # few samples miss the long tail of the influence, and so underestimate its spread
SHORT_CHAIN_LENGTH = 20  # with this many independent samples, a variance is underestimated about twofold
EPSILON = 1e-9


def compute_curve(latent: Floats, noise: Floats, groups: Groups) -> pd.DataFrame:
    """Return the curve of `latent`, (n, k). `noise`, (n, ...), holds other modes, whose true mean is zero."""
    rows = [
        {"temperature": temperature} | _compute_moments(latent[indices], noise[indices])
        for temperature, indices in groups.items()
    ]
    curve = pd.DataFrame(rows)

    # Shuffling hides a chain's autocorrelation, but the means of the noise modes still scatter too widely.
    apparent = curve.inefficiency.rolling(3, min_periods=1, center=True).mean()
    hidden = (curve.pop("noise_chi2") - 1).rolling(3, min_periods=1, center=True).median()
    curve["inefficiency"] = np.fmax(apparent, hidden).clip(1)
    curve["independent"] = curve.pop("count") / curve.inefficiency

    variance_factor = curve.inefficiency * (1 + SHORT_CHAIN_LENGTH / curve.independent)
    for column in curve.filter(like="_error"):
        curve[column] *= np.sqrt(variance_factor)
    curve["binder"] = -np.expm1(-curve.sharpness)
    curve["binder_error"] = (1 - curve.binder) * curve.sharpness_error
    return curve


def _compute_moments(latent: Floats, noise: Floats) -> dict[str, float]:
    """Return the moments at one point, with the errors that independent samples would have."""
    count, component_count = latent.shape
    root_count = count**0.5

    length = np.linalg.norm(latent, axis=1) + 1e-30
    squared_deviation = (length - length.mean()) ** 2
    mean_square = np.mean(length**2)
    excess = length**2 / mean_square - 1
    relative_variance = np.mean(excess**2) + EPSILON  # var(m²) / <m²>²

    influence = 2 * excess - excess**2 / relative_variance  # of each sample on the sharpness (delta method)
    influence_spread = max(influence.std(), MIN_INFLUENCE_SPREAD)

    mean = latent.mean(axis=0)
    squared_distance = np.sum((latent - mean) ** 2, axis=1)
    fluctuation = squared_distance.mean() + 1e-12
    standardised = (latent[:, 0] - mean[0]) / (latent[:, 0].std() + EPSILON)
    skewness = np.mean(standardised**2 * standardised)
    length_inefficiency = estimate_inefficiency(length)
    # The direction of m usually decorrelates more slowly than its length.
    direction_slowdown = max(1, estimate_inefficiency(standardised) / length_inefficiency)
    noise_chi2 = count * noise.mean(axis=0) ** 2 / (noise.var(axis=0) + EPSILON)
    return {
        "order": length.mean(),
        "variance": squared_deviation.mean(),
        "variance_error": squared_deviation.std() / root_count,
        "log_square": np.log(mean_square),
        "log_square_error": relative_variance**0.5 / root_count,
        "sharpness": -np.log(component_count / 2 * relative_variance),
        "sharpness_error": influence_spread / root_count,
        "correlation": np.mean(influence * excess) / (influence_spread * relative_variance**0.5),
        "mean": mean[0],
        "fluctuation": fluctuation,
        "fluctuation_error": squared_distance.std() / root_count,
        "bias": (mean @ mean / fluctuation) ** 0.5,
        "bias_error": direction_slowdown**0.5 / root_count,
        "blur": np.mean((standardised**2 - skewness * standardised - 1) ** 2),
        "inefficiency": (estimate_inefficiency(influence) + length_inefficiency) / 2,
        "noise_chi2": np.median(noise_chi2) / MEDIAN_CHI2 if len(noise_chi2) else 0,
        "count": count,
    }


def estimate_inefficiency(series: Floats) -> float:
    """Return twice the integrated autocorrelation time: the number of samples per independent one.

    Block means contain the correlations within a block, also those of interleaved chains. Their
    autocovariance, summed until it falls into the noise, adds the longer ones.
    """
    block_length = max(1, len(series) // BLOCK_COUNT)
    block_count = len(series) // block_length
    block_means = series[: block_count * block_length].reshape(block_count, -1).mean(axis=1) - series.mean()
    autocovariance = np.correlate(block_means, block_means, "full")[block_count - 1 :] / (block_count - 1)
    cutoff = np.argmax(autocovariance <= NOISE_LEVEL * autocovariance[0])
    total = autocovariance[0] + 2 * autocovariance[1:cutoff].sum()
    is_constant = series.std() <= 1e-6 * abs(series.mean())
    return 1.0 if is_constant or total <= 0 else float(block_length * total / series.var())
