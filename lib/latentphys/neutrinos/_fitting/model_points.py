"""Random points of the region around a model's minima, from random walks that follow its valleys.

Each chain proposes a Gaussian step whose covariance is the inverse of the local curvature of χ², and corrects
it so that the observables change as the linear model predicts. It accepts the step if χ² stays below the
chain's own level. The levels differ, so that the points fill the region and not only its boundary.
"""

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_instance, check_integer, check_real

from .._data.quantities import FloatArray
from .flavour_model import FlavourModel, ModelFunction
from .model_problem import FINAL_PRECISION, LIMIT_MARGIN, ModelProblem
from .model_search import CHI2_WINDOW
from .models import ModelFit
from .solver.linearisation import linearise

MAX_COUNT = 100_000
MIN_CHAIN_COUNT = 100
POINTS_PER_CHAIN = 20
MIN_STEPS = 60  # of every chain, so that it crosses a flat direction whatever the number of points
BURN_IN_STEPS = 10
MAX_STEPS = 1000
FLAT_STEP = 0.15  # the step along a direction in which χ² is flat, as a fraction of the parameters' ranges
STEP_DECADES = (-1, 0.3)  # of the random factor on each step; short steps get through where the valley bends
CORRECTION_COUNT = 2
SAME_CHI2 = 1e-6  # relative; a model that gives another χ² at the minimum is not the one that was fitted


def sample_model(
    model: ModelFunction, fit: ModelFit, count: int = 1000, seed: int = 0, *, delta_chi2: float = 9.0
) -> pd.DataFrame:
    """Draw parameters of a fitted model whose χ² is near the minimum, and return their observables.

    The points cover every local minimum of the region, and obey the mass limits. They show the extent of the
    region; their density is not a probability. `plots.plot_allowed_region` plots them.

    Parameters
    ----------
    model : callable
        The function that was fitted.
    fit : ModelFit
        The result of `fit_model`, which holds the bounds and the data.
    count : int, default 1000
        The number of points, at most 100,000. Fewer are returned if nearly all steps are rejected.
    seed : int, default 0
        The seed of the random walks.
    delta_chi2 : float, default 9
        The region is χ² ≤ ``fit.chi2 + delta_chi2``, with `delta_chi2` up to 100. The projection of the
        default region onto one parameter or observable is its 3σ interval.

    Returns
    -------
    DataFrame
        A row for each point, with ``chi2``, ``in_ranges`` (whether every fitted observable is in its allowed
        range), the parameters and the observables. The form of χ² is named in ``.attrs["likelihood"]``.

    Raises
    ------
    ValueError
        If `model` is not the function of `fit`, or as for `fit_model`.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import neutrinos
    >>> a, b = np.array([0, 1, 1]), np.array([1, 3, 1])
    >>> def seesaw(r, eta):
    ...     return np.outer(a, a) + (r * np.exp(1j * eta))[:, None, None] * np.outer(b, b)
    >>> fit = neutrinos.fit_model(seesaw, {"r": (0, 1), "eta": (-np.pi, np.pi)})
    >>> points = neutrinos.sample_model(seesaw, fit, count=200, delta_chi2=4)
    >>> len(points), bool(points["chi2"].max() <= fit.chi2 + 4)
    (200, True)
    """
    check_instance("fit", fit, ModelFit, "the result of fit_model")
    count = check_integer("count", count, 1, MAX_COUNT)
    rng = np.random.default_rng(check_integer("seed", seed))
    delta_chi2 = check_real("delta_chi2", delta_chi2, 0, CHI2_WINDOW, exclude_minimum=True)
    problem = ModelProblem(FlavourModel(model, fit.bounds, fit.kind), fit.data, fit.mass_ratios)
    chi2 = problem.compute_chi2(problem.predict_observables(fit.end_points))
    if not np.isclose(chi2, fit.chi2, SAME_CHI2, SAME_CHI2).any():
        raise ValueError(f"model is not the function of fit: its χ² is {chi2.min():.4g}, not {fit.chi2:.4g}.")

    # Every end point in the region starts at least one chain. Half of the chains have the highest level.
    highest_level = fit.chi2 + delta_chi2
    indices = np.flatnonzero(chi2 < highest_level)
    indices = np.resize(indices, max(len(indices), MIN_CHAIN_COUNT, count // POINTS_PER_CHAIN))
    level_fractions = np.minimum(rng.uniform(0, 2, len(indices)), 1)
    levels = chi2[indices] + level_fractions * (highest_level - chi2[indices])
    points = _run_chains(problem, fit.end_points[indices], levels, levels - chi2[indices], count, rng)
    return problem.tabulate_points(points)


def _run_chains(
    problem: ModelProblem,
    points: FloatArray,
    levels: FloatArray,
    depths: FloatArray,
    count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Return `count` accepted points of chains below `levels`, which lie `depths` above their minima."""
    accepted = []
    keys = []
    for step in range(MAX_STEPS):
        proposals = _propose_points(problem, points, depths, rng)
        spectrum = problem.predict_observables(proposals)
        is_below_limits = (problem.compute_excesses(spectrum) < LIMIT_MARGIN).all(axis=1)
        is_accepted = is_below_limits & (problem.compute_chi2(spectrum) <= levels)
        points = np.where(is_accepted[:, None], proposals, points)
        if step >= BURN_IN_STEPS:
            accepted.append(proposals[is_accepted])
            keys.append(rng.random(len(points))[is_accepted])  # one rejection then changes no other key
        if step >= MIN_STEPS and sum(map(len, accepted)) >= count:
            break
    selected = np.concatenate(accepted)[np.argsort(np.concatenate(keys))[:count]]
    return selected if len(selected) else points[:count]


def _propose_points(
    problem: ModelProblem, points: FloatArray, depths: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return for each point a random neighbour at which χ² differs by about its depth."""
    chi2_problem = problem.build_chi2_problem(FINAL_PRECISION)
    prediction_count = len(problem.fitted_names)
    linearisation = linearise(chi2_problem.evaluate, points, chi2_problem.subtract)
    inverse_errors = np.sqrt(chi2_problem.compute_merit(linearisation.values).curvature / 2)
    pull_jacobian = linearisation.jacobian[:, :prediction_count] * inverse_errors[..., None]

    # χ² rises by |S Vᵀ step|², where W S Vᵀ is the Jacobian of the pulls, regularised in flat directions.
    size = points.shape[1]
    regularisation = np.sqrt(depths)[:, None, None] / FLAT_STEP * np.eye(size)
    W, S, V_transpose = np.linalg.svd(np.hstack([pull_jacobian, regularisation]), full_matrices=False)
    step_lengths = np.sqrt(depths / size) * 10 ** rng.uniform(*STEP_DECADES, len(points))
    normal_components = np.matvec(
        V_transpose, rng.normal(size=points.shape)
    )  # cancels the arbitrary signs of V
    steps = step_lengths[:, None] * np.vecmat(normal_components / S, V_transpose)

    bounds = problem.build_bounds(len(points))
    targets = linearisation.predict(steps)
    proposals = bounds.clip(points + steps)
    for _ in range(CORRECTION_COUNT):
        errors = chi2_problem.subtract(chi2_problem.evaluate(proposals), targets)[:, :prediction_count]
        components = np.vecmat(errors * inverse_errors, W[:, :prediction_count]) / S
        proposals = bounds.clip(proposals - np.vecmat(components, V_transpose))
    return proposals
