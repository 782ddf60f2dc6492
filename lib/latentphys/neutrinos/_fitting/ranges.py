"""The ranges of the masses, of θ23 and of the phases over all solutions of a texture."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._data.loading import DataSource
from .._data.quantities import FULL_TURN, FloatArray, IndexArray, Kind, Ordering, Quantity, wrap_degrees
from .constraints import Constraint
from .solver import root_finding
from .solver.linearisation import Bounds
from .texture_problem import Prediction, TextureProblem, absorb_mass_sign
from .textures import build_problem

# A survey needs a root on every branch, so it has more starts than a fit, and fewer of them at the best fit.
SURVEY_START_COUNT = 192
SURVEY_BEST_FIT_FRACTION = 0.25
# Branches differ in θ23 and δ. Each extreme is sought from every occupied cell of this grid on their ranges.
THETA23_CELL_COUNT = 4
DELTA_CELL_COUNT = 5
SCORE_DECIMALS = 6  # scores that differ by rounding alone are ties, so that all CPUs select the same starts
M_BB_SMOOTHING = 0.03  # in units of √|Δm²31|; removes the cusp of |M_ee| at zero without moving its extremes
SIN2_THETA23_SCALE = 10  # makes its range of order one

# An arc of a phase grows from the known roots by seeking a root at each missing integer degree nearby.
MAX_DEGREE_DISTANCE = 6
STARTS_PER_DEGREE = 4
DEGREE_TOLERANCE = 0.499  # a root this close to an integer degree rounds to it
MAX_FAILED_ROUNDS = 4
# The random offsets, in degrees, added to the distances when the starts are selected. After a failed round
# any root may be selected, because the nearest ones can lie on a branch that ends there.
NEAR_SELECTION_NOISE = 30
GLOBAL_SELECTION_NOISE = 1000


def allowed_ranges(
    pattern: str = "xxx/xxx/xxx",
    ordering: Ordering | None = None,
    kind: Kind | None = None,
    data: DataSource = None,
    seed: int = 0,
    *,
    sigma: float | None = None,
    limits: Mapping[str, float] | None = None,
    constraint: Constraint | None = None,
) -> dict[str, float | str]:
    """Return the ranges of the observables over all matrices of a texture that fit the data.

    Masses are accurate to 0.1 meV, and every integer degree of an arc is attained by a matrix. The range of
    sin²θ23 gives its ends only; `allowed_points` shows any gap.

    Parameters
    ----------
    pattern : str, default "xxx/xxx/xxx"
        Three rows, as in "xxx/x00/0x0", or one of the names "A1" to "C".
    ordering, kind, data, seed, sigma, limits, constraint
        As for `fit_texture`.

    Returns
    -------
    dict
        ``_min`` and ``_max`` of ``m_lightest``, ``m_sum``, ``m_nu`` (eV) and ``sin2_theta23``, and the arcs
        of ``delta_cp`` in degrees as a string such as "0 to 40, 318 to 360". Majorana textures add ``m_bb``
        and the arcs of ``alpha21``, ``alpha31`` and ``alpha32``, which are "undefined" for a vanishing mass.
        The dict is empty if the texture is not viable.

    Raises
    ------
    ValueError
        As for `fit_texture`.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> ranges = neutrinos.allowed_ranges("xxx/x00/0x0")
    >>> ranges["delta_cp"], round(ranges["m_sum_min"], 3)
    ('180', 0.078)
    """
    problem, rng = build_problem(pattern, ordering, kind, data, seed, sigma, limits, constraint)
    roots = survey_roots(problem, rng)
    if not len(roots):
        return {}
    prediction = problem.predict_observables(roots)
    roots = np.concatenate([roots, _find_extremes(problem, roots)])
    for name in prediction.phases:
        roots = _extend_arcs(problem, name, roots, rng)

    _, table = problem.validate_roots(roots)
    ranges: dict[str, float | str] = {}
    for name in [*prediction.masses, "sin2_theta23"]:
        ranges[f"{name}_min"] = float(table[name].min())
        ranges[f"{name}_max"] = float(table[name].max())
    for name in prediction.phases:
        ranges[name] = _format_arcs(table[name].dropna())
    return ranges


def survey_roots(problem: TextureProblem, rng: np.random.Generator) -> FloatArray:
    """Return roots from enough random starts to include every branch of solutions."""
    return problem.find_roots(problem.draw_starts(SURVEY_START_COUNT, rng, SURVEY_BEST_FIT_FRACTION))


def _find_extremes(problem: TextureProblem, roots: FloatArray) -> FloatArray:
    """Return the local minima and maxima of each mass, of sin²θ23 and of each phase, from one batch."""

    def compute_objectives(prediction: Prediction) -> FloatArray:
        masses = {name: mass / problem.mass_unit for name, mass in prediction.masses.items()}
        if "m_bb" in masses:
            masses["m_bb"] = np.hypot(masses["m_bb"], M_BB_SMOOTHING)
        sin2_theta23 = SIN2_THETA23_SCALE * prediction.values[:, Quantity.THETA23]
        return np.column_stack([*masses.values(), sin2_theta23, *map(np.radians, prediction.phases.values())])

    objectives = compute_objectives(problem.predict_observables(roots))
    identity = np.eye(objectives.shape[1])
    directions = np.concatenate([identity, -identity])  # minimise each objective, then maximise it
    start_indices = [_select_best_per_cell(roots, objectives @ direction) for direction in directions]
    coefficients = directions.repeat([len(indices) for indices in start_indices], axis=0)
    return problem.minimise_objectives(compute_objectives, coefficients, roots[np.concatenate(start_indices)])


def _select_best_per_cell(roots: FloatArray, scores: FloatArray) -> IndexArray:
    """Return the index of the root of lowest score in each occupied cell of θ23 and δ."""
    order = np.argsort(scores.round(SCORE_DECIMALS), kind="stable")
    theta23_cells = np.floor(roots[order, Quantity.THETA23] * THETA23_CELL_COUNT)
    delta_cells = np.floor(roots[order, Quantity.DELTA] * DELTA_CELL_COUNT)
    cells = theta23_cells + (THETA23_CELL_COUNT + 1) * delta_cells
    _, first_positions = np.unique(cells, return_index=True)
    return order[first_positions]


def _extend_arcs(
    problem: TextureProblem, name: str, roots: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return `roots` and further ones, at every integer degree of the phase `name` that can be reached."""
    failed_round_count = 0
    while failed_round_count < MAX_FAILED_ROUNDS:
        phases = problem.compute_phase(name, roots)
        missing_degrees = np.setdiff1d(np.arange(FULL_TURN), phases.round() % FULL_TURN)
        distances = np.nan_to_num(abs(wrap_degrees(missing_degrees[:, None] - phases)), nan=np.inf)
        is_near = distances.min(axis=1) < MAX_DEGREE_DISTANCE

        noise = GLOBAL_SELECTION_NOISE if failed_round_count else NEAR_SELECTION_NOISE
        offsets = noise * rng.random((STARTS_PER_DEGREE, is_near.sum(), len(roots)))
        starts = roots[(distances[is_near] + offsets).argmin(axis=2).ravel()]
        targets = np.tile(missing_degrees[is_near], STARTS_PER_DEGREE)
        new_roots = _find_roots_at_degrees(problem, name, starts, targets)

        new_degrees = problem.compute_phase(name, new_roots).round() % FULL_TURN
        new_roots = new_roots[np.isin(new_degrees, missing_degrees)]
        roots = np.concatenate([roots, new_roots])
        failed_round_count = 0 if len(new_roots) else failed_round_count + 1
    return roots


def _find_roots_at_degrees(
    problem: TextureProblem, name: str, starts: FloatArray, targets: FloatArray
) -> FloatArray:
    """Return the roots reached from `starts` at which the phase `name` rounds to their target degree."""

    def compute_constraints(extended_points: FloatArray) -> FloatArray:
        prediction = problem.predict_observables(extended_points[:, :-1])
        distances = abs(wrap_degrees(prediction.phases[name] - extended_points[:, -1]))
        return np.column_stack(
            [np.radians(distances - DEGREE_TOLERANCE), problem.extract_constraints(prediction)]
        )

    # Each point carries its target as a last coordinate, which equal bounds keep fixed.
    lower, upper = problem.compute_bounds(starts)
    bounds = Bounds(np.column_stack([lower, targets]), np.column_stack([upper, targets]))
    is_equality = np.append(False, problem.is_equality)
    extended_starts = np.column_stack([starts, targets])
    points, is_root = root_finding.find_roots(compute_constraints, is_equality, extended_starts, bounds)
    return absorb_mass_sign(points[is_root, :-1])


def _format_arcs(phases: pd.Series) -> str:
    """Return the consecutive integer degrees to which the phases round, as in "0 to 40, 318 to 360"."""
    is_attained = np.isin(np.arange(FULL_TURN + 1) % FULL_TURN, phases.round() % FULL_TURN)
    transitions = np.flatnonzero(np.diff(is_attained, prepend=False, append=False))
    arcs = []
    for first, last in zip(transitions[::2], transitions[1::2] - 1, strict=True):
        # 0° and 360° are one phase. Alone, it is listed as 0°, unless it ends the arc that reaches 359°.
        is_duplicate = first == FULL_TURN or (last == 0 and is_attained[FULL_TURN - 1])
        if not is_duplicate:
            arcs.append(f"{first} to {last}" if first < last else f"{first}")
    return ", ".join(arcs) or "undefined"
