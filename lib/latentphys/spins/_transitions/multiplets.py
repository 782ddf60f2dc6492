"""From principal components to candidate order parameters: sets of modes that a symmetry relates.

The modes above the last gap in the spectrum may hold several candidates, such as the orders of two layers, or
an order and a density that only drifts. They are separated in three steps: a rotation that decorrelates them,
a grouping of those that are equally large in the disordered phase, and a matching between lattice sizes.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from latentphys.spins._transitions.modes import Candidate, Modes
from latentphys.spins._transitions.moments import Floats

MIN_GAP = 3  # the long waves of a disordered phase fall off as 1 / k², in steps of 2 on a square lattice
SPECTRUM_FLOOR = 1e-5  # relative to the first mode; gaps between smaller modes are rounding errors
NOISE_MODE_COUNT = 12
JACOBI_SWEEP_COUNT = 4
MAX_PARTNER_RATIO = 1.5  # between the <m²> of two modes that a symmetry relates
MAX_PARTNER_PEAK_RATIO = 10  # the same for their largest variances, which are much noisier
MIN_COMPARED_POINTS = 3
MIN_GAUSSIAN_KURTOSIS = 2  # between 1 for a fixed |m| and 3 for a Gaussian
MIN_DEPENDENT_CORRELATION = 0.5
EPSILON = 1e-15


def find_candidates(lattices: list[Modes], component_count: int | None = None) -> list[Candidate]:
    """Return the candidates, with the most strongly fluctuating first.

    With `component_count`, that many leading modes form the only candidate.
    """
    count = min(component_count or _count_leading_modes(lattices), lattices[0].component_count)
    lattices = [replace(modes, noise=modes.latent[:, count : count + NOISE_MODE_COUNT]) for modes in lattices]
    lattices = [modes.project(_find_uncorrelated_basis(modes, count)) for modes in lattices]
    labels = np.zeros(count) if component_count else _label_multiplets(lattices[-1])
    permutations = [np.eye(count)[:, _match_modes(modes, lattices[-1])] for modes in lattices]
    candidates = [
        [
            modes.project(basis[:, labels == label])
            for modes, basis in zip(lattices, permutations, strict=True)
        ]
        for label in np.unique(labels)
    ]
    candidates.sort(key=lambda candidate: -candidate[-1].curve.fluctuation.sum())
    return [
        candidate
        for index, candidate in enumerate(candidates)
        if not any(_are_dependent(candidate[-1], stronger[-1]) for stronger in candidates[:index])
    ]


def _count_leading_modes(lattices: list[Modes]) -> int:
    """Return the number of modes above the last gap, or else above the largest step, of the spectrum."""
    spectrum = np.mean(lattices[-1].latent ** 2, axis=0)
    spectrum += SPECTRUM_FLOOR * spectrum[0] + EPSILON**2
    steps = np.append(spectrum[:-1] / spectrum[1:], 0)[: lattices[0].component_count]
    return 1 + int(np.flatnonzero(steps >= min(MIN_GAP, steps.max()))[-1])


def _find_uncorrelated_basis(modes: Modes, count: int) -> Floats:
    """Return combinations of the first `count` modes that are as uncorrelated as possible at every point.

    Jacobi rotations diagonalise all the covariance matrices jointly (Cardoso and Souloumiac 1996).
    """
    points = (modes.latent[rows, :count] for rows in modes.groups.values())
    covariances = np.array([np.atleast_2d(np.cov(latent.T)) for latent in points])
    basis: Floats = np.eye(modes.component_count, count)
    for a, b in JACOBI_SWEEP_COUNT * list(combinations(range(count), 2)):
        anisotropy = covariances[:, a, a] - covariances[:, b, b] + 2j * covariances[:, a, b]
        angle = np.angle(np.sum(anisotropy**2)) / 4
        rotation = np.eye(count)
        rotation[np.ix_([a, b], [a, b])] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        covariances = rotation.T @ covariances @ rotation
        basis = basis @ rotation
    first_site_weights = modes.pattern.reshape(modes.component_count, -1)[:, 0] @ basis
    return np.asarray(basis * np.copysign(1, first_site_weights))


def _average_power(modes: Modes, power: int) -> Floats:
    """Return <m^power> of each mode, (points, k)."""
    powers = np.prod([modes.latent] * power, axis=0)  # several times faster than ** for power = 4
    return np.array([powers[rows].mean(axis=0) + EPSILON for rows in modes.groups.values()])


def _label_multiplets(modes: Modes) -> NDArray[np.int32]:
    """Return a label for each mode, which is shared by modes of equal <m²>.

    Two modes are compared where both are disordered, or else where they are least ordered, because elsewhere
    a chain may remain in one ordered state.
    """
    means, squares, fourth_powers = (_average_power(modes, power) for power in (1, 2, 4))
    is_disordered = fourth_powers > MIN_GAUSSIAN_KURTOSIS * squares**2
    log_peaks = np.log((squares - means**2).max(axis=0).clip(EPSILON))
    are_partners = np.eye(modes.component_count, dtype=bool)
    for a, b in combinations(range(modes.component_count), 2):
        points = np.flatnonzero(is_disordered[:, a] & is_disordered[:, b])
        if len(points) < MIN_COMPARED_POINTS:
            if abs(log_peaks[a] - log_peaks[b]) > np.log(MAX_PARTNER_PEAK_RATIO):
                continue
            point_count = max(MIN_COMPARED_POINTS, len(squares) // 4)
            points = np.sort(np.argsort(squares[:, a] + squares[:, b])[:point_count])
        log_ratios = np.log(squares[points, a] / squares[points, b])
        # Noise cancels in the product of the ratios at neighbouring points.
        are_partners[a, b] = np.median(log_ratios[1:] * log_ratios[:-1]) < np.log(MAX_PARTNER_RATIO) ** 2
    return connected_components(are_partners)[1]


def _match_modes(modes: Modes, largest: Modes) -> NDArray[np.intp]:
    """Return, for each mode of the `largest` lattice, the mode whose size and spread are most similar."""
    nearest_points = abs(np.subtract.outer(list(largest.groups), list(modes.groups))).argmin(axis=1)
    profiles = _compute_profiles(modes)[:, nearest_points].reshape(modes.component_count, -1)
    reference = _compute_profiles(largest).reshape(modes.component_count, -1)
    return linear_sum_assignment(cdist(reference, profiles, "sqeuclidean"))[1]


def _compute_profiles(modes: Modes) -> Floats:
    """Return the root mean square and the standard deviation of each mode, (k, points, 2)."""
    means = _average_power(modes, 1)
    squares = _average_power(modes, 2)
    return np.sqrt([squares, abs(squares - means**2)]).T


def _are_dependent(first: Modes, second: Modes) -> bool:
    """Return whether the two lengths are correlated at each point, as an order and its harmonics are."""
    lengths = np.array([np.linalg.norm(modes.latent, axis=1) for modes in (first, second)])
    with np.errstate(invalid="ignore", divide="ignore"):  # a frozen chain has no variance
        correlations = [np.corrcoef(lengths[:, rows])[0, 1] for rows in first.groups.values()]
    return bool(np.median(abs(np.nan_to_num(correlations))) > MIN_DEPENDENT_CORRELATION)
