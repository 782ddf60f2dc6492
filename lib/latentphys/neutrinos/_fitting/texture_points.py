"""Random solutions of a texture, spread over the whole region that it allows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_integer

from .._data.loading import DataSource
from .._data.quantities import FloatArray, Kind, Ordering, Quantity
from .constraints import Constraint
from .ranges import survey_roots
from .texture_problem import LIGHTEST_MASS
from .textures import build_problem

MAX_COUNT = 100_000
# The result is selected from a pool of MIN_POOL_SIZE + 2 × count roots. Each round perturbs the sparsest
# tenth of the pool into MIN_ROUND_SIZE + count / 4 starts, by Gaussian offsets of up to MAX_PERTURBATION.
MIN_POOL_SIZE = 1000
MIN_ROUND_SIZE = 250
MAX_PERTURBATION = 0.2
# Roots accumulate at the ends of the ranges. Their density is counted on a grid in θ23, δ and the logarithm
# of the lightest mass, to which MASS_OFFSET (in units of √|Δm²31|) is added since it can vanish.
CELLS_PER_RANGE = 20
CELLS_PER_E_FOLD = 5
MASS_OFFSET = 0.01


def allowed_points(
    pattern: str = "xxx/xxx/xxx",
    ordering: Ordering | None = None,
    kind: Kind | None = None,
    data: DataSource = None,
    seed: int = 0,
    *,
    count: int = 1000,
    sigma: float | None = None,
    limits: Mapping[str, float] | None = None,
    constraint: Constraint | None = None,
) -> pd.DataFrame:
    """Draw matrices of a texture that fit the data, and return their observables.

    The points show the extent of the allowed region. Their density is not a probability.

    Parameters
    ----------
    pattern : str, default "xxx/xxx/xxx"
        Three rows, as in "xxx/x00/0x0", or one of the names "A1" to "C".
    ordering, kind, data, seed
        As for `fit_texture`.
    count : int, default 1000
        The number of matrices, at most 100,000.
    sigma, limits, constraint
        As for `fit_texture`.

    Returns
    -------
    DataFrame
        A row for each matrix, with the columns of `Fit.observables` and ``chi2``, whose form is named in
        ``.attrs["likelihood"]``. It is empty if the texture is not viable.

    Raises
    ------
    ValueError
        As for `fit_texture`.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> points = neutrinos.allowed_points("A1", count=50)
    >>> len(points), float(points["m_bb"].max())
    (50, 0.0)
    """
    count = check_integer("count", count, 1, MAX_COUNT)
    problem, rng = build_problem(pattern, ordering, kind, data, seed, sigma, limits, constraint)
    pool = survey_roots(problem, rng)
    round_size = MIN_ROUND_SIZE + count // 4
    perturbations = np.linspace(0, MAX_PERTURBATION, round_size)[:, None]
    while 0 < len(pool) < MIN_POOL_SIZE + 2 * count:
        sparse_roots = _select_sparse_roots(pool, len(pool) // 10 + 1, rng)
        centres = np.resize(sparse_roots, (round_size, problem.size))
        pool = np.concatenate([pool, problem.find_roots(rng.normal(centres, perturbations))])
    _, table = problem.validate_roots(_select_sparse_roots(pool, count, rng))
    table = table.reset_index(drop=True)
    table.attrs["likelihood"] = problem.data.likelihood
    return table


def _select_sparse_roots(roots: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Return `count` random roots, with probabilities inversely proportional to their cells' populations."""
    range_coordinates = CELLS_PER_RANGE * roots[:, [Quantity.THETA23, Quantity.DELTA]]
    mass_coordinates = CELLS_PER_E_FOLD * np.log(roots[:, LIGHTEST_MASS] + MASS_OFFSET)
    cells = np.floor(np.column_stack([range_coordinates, mass_coordinates]))
    _, cell_indices, populations = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    keys = populations[cell_indices] * rng.random(len(roots))
    return roots[np.argsort(keys)[:count]]
