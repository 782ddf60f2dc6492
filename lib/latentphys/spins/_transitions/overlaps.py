"""Order that differs between realisations of quenched disorder, as in spin glasses.

Two independent samples s and s' of one realisation have the overlap q_ab = (1 / N) sum_i s_ia s'_ib, where a
and b index a site's components. It is large if both have the same pattern, whatever that pattern is.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys.spins._coding import BATCH_VALUES
from latentphys.spins._transitions.modes import Modes, group_by_point
from latentphys.spins._transitions.products import encode_sites
from latentphys.spins._transitions.scan import Scan
from latentphys.spins.components import fit_principal_axes
from latentphys.spins.samples import MIN_SAMPLES_PER_POINT, Samples, select_evenly

MIN_SHARED_FRACTION = 0.5
VALIDATION_COUNT = 1000
MIN_RELATIVE_EIGENVALUE = 1e-6  # below this a combination of components vanishes identically


def compute_overlap_modes(scan: Scan, samples: Samples) -> Modes:
    """Return the overlaps on one lattice of the `scan`, with one row for each pair of samples.

    The rows of one realisation are adjacent, so the estimate of their autocorrelation includes the
    fluctuation between realisations.
    """
    first, second = _pair_samples(samples)
    batch_count = -(-len(first) * samples.configurations[0].size // BATCH_VALUES)
    batches = np.array_split(np.arange(len(first)), min(batch_count, len(first)))
    overlaps = np.concatenate(
        [_compute_overlaps(scan, samples, first[rows], second[rows]) for rows in batches]
    )

    eigenvalues, eigenvectors = np.linalg.eigh(overlaps.T @ overlaps)
    if eigenvalues[0] < MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]:  # the indicators of labels sum to zero
        overlaps = overlaps @ eigenvectors[:, eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]]
    groups = group_by_point(samples.temperatures[first])
    pattern = np.empty((overlaps.shape[1], 0))
    return Modes(overlaps, pattern, groups, samples.configurations[0].size, overlaps[:, :0])


def has_shared_pattern(scan: Scan) -> bool:
    """Return whether the leading principal component of half of the realisations also fits the other half.

    Otherwise the components are the patterns of single realisations, and are no order parameters.
    """
    samples = scan.lattices[-1]
    labels, _ = pd.factorize(np.asarray(samples.realisations))
    if not labels.any():
        return True
    mean_squares = []
    axis = None
    for half in (0, 1):
        indices = np.flatnonzero(labels % 2 == half)
        subset = samples[indices[select_evenly(samples.temperatures[indices], VALIDATION_COUNT)]]
        if axis is None:
            axis = fit_principal_axes(replace(subset, realisations=None), scan.coding.encode, 1)
        mean_squares.append(np.mean((scan.coding.encode(subset.configurations) @ axis) ** 2))
    training, validation = mean_squares
    return bool(validation > MIN_SHARED_FRACTION * training)


def _pair_samples(samples: Samples) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pair the first half of each realisation's samples at each point with the second half."""
    table = pd.DataFrame({"temperature": samples.temperatures, "realisation": samples.realisations})
    chains = [np.asarray(rows) for rows in table.groupby(["temperature", "realisation"]).indices.values()]
    first = np.concatenate([rows[: len(rows) // 2] for rows in chains])
    second = np.concatenate([rows[len(rows) - len(rows) // 2 :] for rows in chains])
    pair_counts = (
        table.temperature.iloc[first].value_counts().reindex(table.temperature.unique(), fill_value=0)
    )
    if pair_counts.min() < MIN_SAMPLES_PER_POINT // 2:
        raise ValueError(
            f"realisations give {pair_counts.min()} pairs at {samples.control} = {pair_counts.idxmin():g},"
            f" and overlaps need {MIN_SAMPLES_PER_POINT // 2}: store several configurations of each"
        )
    return first, second


def _compute_overlaps(
    scan: Scan, samples: Samples, first: NDArray[np.intp], second: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return q_ab of the given pairs, (pairs, components²)."""
    left, right = (encode_sites(scan, samples.configurations[indices]) for indices in (first, second))
    shape = (*left.shape[:2], -1)
    overlaps = left.reshape(shape).astype(float) @ right.reshape(shape).mT
    return np.asarray(overlaps.reshape(len(first), -1) * scan.coding.unit**2 / left[0, 0].size)
