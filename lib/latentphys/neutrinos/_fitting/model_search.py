"""The global minimum of a model's χ², and its other local minima, by a multistart search in four stages.

1. Screening: take as each start the best of a few random points.
2. Minimise the coarse loss from all starts. Its basins are wide, whereas those of χ² are narrow valleys.
3. Minimise χ² from the promising results, with precise mass ratios and the limits still relaxed.
4. Converge the points that are not far above the lowest, in steps of increasing precision.

Such rounds are repeated, with new starts and a new coarse loss, while some low minimum has been reached only
once: that is the evidence that others have not been reached at all (the Good-Turing estimate).
"""

import math
from typing import NamedTuple

import numpy as np

from .._data.quantities import FloatArray, IndexArray, Quantity
from .flavour_model import FlavourModel
from .model_problem import COARSE_TOLERANCES, FINAL_PRECISION, ModelProblem
from .solver.gauss_newton import LossProblem, StoppingRule, minimise_loss
from .solver.linearisation import linearise

SCREENED_POINTS_PER_START = 4
MAX_ROUNDS = 16
MIN_CONFIRMATIONS = 3  # starts that must reach the lowest χ² before the search stops
LOW_MINIMUM_WINDOW = 15  # minima within this of the lowest χ² must each be reached twice
SAME_CHI2 = 0.01
# A χ² above EXCLUDED_CHI2 amounts to a negative verdict, which needs MIN_EXCLUSION_ROUNDS as evidence.
EXCLUDED_CHI2 = 25
MIN_EXCLUSION_ROUNDS = 3
# χ² has local minima in both octants of θ23, and textures with nearly degenerate masses have one at 45°.
# Successive rounds aim at these distances from 45°, in degrees, with these factors on the tolerance of θ23.
THETA23_TARGETS = [(2, 1), (0, 0.2), (4, 0.5)]
MAX_RIGID_PARAMETER_COUNT = 3  # with more, θ23 can be adjusted freely, so every target gets a round
TOLERANCE_SPREAD = 2  # after the first round, each coarse tolerance varies randomly by up to this factor
# Stage 3 takes the results whose coarse loss is below PROMISING_LOSS or PROMISING_RATIO times the lowest,
# but at most MAX_PROMISING_FRACTION of the starts.
PROMISING_LOSS = 4
PROMISING_RATIO = 10
MAX_PROMISING_FRACTION = 0.4
# In this fraction of the screened points, each linear parameter has even odds of being shrunk towards zero,
# by up to HIERARCHY_DECADES. Yukawa couplings are often far smaller than their bounds.
HIERARCHICAL_FRACTION = 0.25
HIERARCHY_DECADES = 4

CHI2_WINDOW = 100  # a minimum is kept if its χ² is below the lowest plus this, or below twice the lowest
COARSE_STOPPING_TOLERANCE = 1e-2
COARSE_ITERATION_RANGE = (6, 24)
RELAXED_STOPPING_TOLERANCE = 1e-3
RELAXED_ITERATION_RANGE = (6, 20)
FINAL_RULE = StoppingRule(tolerance=1e-6, max_iterations=200)
COARSE_DAMPING = 300.0
CHI2_DAMPING = 1.0
PRECISIONS = (1e-2, 1e-4, FINAL_PRECISION)  # relative, of the mass ratios and the limits

SAME_COORDINATE = 1e-3  # points this close in every coordinate are merged
SAME_MINIMUM_DISTANCE = 1e-2  # in every coordinate, between points with the same pulls
SAME_PULL = 0.1  # minima whose pulls agree to this have the same predictions
MIN_SINGULAR_VALUE = 0.1  # a direction is flat if crossing the whole cube changes the pulls by less than this


class Minima(NamedTuple):
    """Points (n, size + 1), their merits (n,), and the number of starts that led to each (n,)."""

    points: FloatArray
    merits: FloatArray
    start_counts: IndexArray

    def select(self, indices: IndexArray) -> Minima:
        """Return some of the minima."""
        return Minima(self.points[indices], self.merits[indices], self.start_counts[indices])


def choose_start_count(parameter_count: int) -> int:
    """Return the default number of starts in a round. The number of basins grows with the dimension."""
    return int(np.clip(10 * parameter_count**2, 40, 400))


def search_minima(problem: ModelProblem, start_count: int, rng: np.random.Generator) -> tuple[Minima, Minima]:
    """Return the distinct local minima and all converged points, both in ascending order of χ²."""
    rounds = []
    for round_index in range(MAX_ROUNDS):
        offset, theta23_factor = THETA23_TARGETS[round_index % len(THETA23_TARGETS)]
        factors = np.ones(len(COARSE_TOLERANCES))
        if round_index:
            factors *= TOLERANCE_SPREAD ** rng.uniform(-1, 1, len(factors))
        factors[Quantity.THETA23] = theta23_factor
        coarse = problem.build_coarse_problem(np.radians(offset), factors)
        rounds.append(_run_round(problem, coarse, start_count, rng))

        converged = _discard_high_minima(Minima(*map(np.concatenate, zip(*rounds, strict=True))))
        converged = converged.select(np.argsort(converged.merits, kind="stable"))
        minima = _merge_equivalent_minima(problem, converged)
        if _is_search_complete(minima, len(rounds), problem.model.size):
            break
    return minima, converged


def is_confirmed(minima: Minima) -> bool:
    """Return whether enough starts reached the lowest χ² of sorted minima, or it is zero and so global."""
    is_lowest = minima.merits < minima.merits[0] + SAME_CHI2
    return bool(minima.merits[0] < SAME_CHI2 or minima.start_counts[is_lowest].sum() >= MIN_CONFIRMATIONS)


def _is_search_complete(minima: Minima, round_count: int, parameter_count: int) -> bool:
    lowest = minima.merits[0]
    if lowest < SAME_CHI2:
        return True
    if parameter_count > MAX_RIGID_PARAMETER_COUNT and round_count < len(THETA23_TARGETS):
        return False
    if not is_confirmed(minima) or (lowest > EXCLUDED_CHI2 and round_count < MIN_EXCLUSION_ROUNDS):
        return False
    low_minima = minima.select(np.flatnonzero(minima.merits < lowest + LOW_MINIMUM_WINDOW))
    levels = np.cumsum(np.diff(low_minima.merits, prepend=lowest) > SAME_CHI2)
    return bool((np.bincount(levels, low_minima.start_counts) > 1).all())


def _run_round(
    problem: ModelProblem, coarse: LossProblem, start_count: int, rng: np.random.Generator
) -> Minima:
    model = problem.model
    starts = _screen_starts(model, coarse, start_count, rng)
    rule = StoppingRule(COARSE_STOPPING_TOLERANCE, _choose_iteration_count(model, COARSE_ITERATION_RANGE))
    coordinates, losses = minimise_loss(coarse, starts, model.build_bounds(start_count), rule, COARSE_DAMPING)
    points = np.column_stack([coordinates, np.zeros(start_count)])
    minima = _merge_nearby_points(model, Minima(points, losses, np.ones(start_count, dtype=np.intp)))

    is_promising = minima.merits <= max(PROMISING_LOSS, PROMISING_RATIO * minima.merits.min())
    promising_count = min(int(is_promising.sum()), math.ceil(MAX_PROMISING_FRACTION * start_count))
    minima = minima.select(np.argsort(minima.merits, kind="stable")[:promising_count])
    iteration_count = _choose_iteration_count(model, RELAXED_ITERATION_RANGE)
    rule = StoppingRule(RELAXED_STOPPING_TOLERANCE, iteration_count, CHI2_WINDOW)
    minima = _minimise_chi2(problem, minima, PRECISIONS[0], rule)
    for precision in PRECISIONS:
        minima = _merge_nearby_points(model, _discard_high_minima(minima))
        minima = _minimise_chi2(problem, minima, precision, FINAL_RULE)
        is_below_limits = (problem.compute_excesses(problem.predict_observables(minima.points)) < 0).all()
        if is_below_limits and problem.ratio_precision >= precision:
            break
    return minima


def _choose_iteration_count(model: FlavourModel, iteration_range: tuple[int, int]) -> int:
    """Return the iterations of a stage, interpolated between those for two and for six parameters."""
    return round(float(np.interp(model.size, (2, 6), iteration_range)))


def _screen_starts(
    model: FlavourModel, coarse: LossProblem, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return `count` coordinates, each the best of a group of random ones.

    The best of the whole sample would crowd into the widest basin, which need not be the deepest.
    """
    coordinates = _draw_coordinates(model, count * SCREENED_POINTS_PER_START, rng)
    losses = coarse.compute_loss(coarse.evaluate(coordinates)).value
    best_in_group = losses.reshape(count, -1).argmin(axis=1)
    return coordinates.reshape(count, SCREENED_POINTS_PER_START, -1)[np.arange(count), best_in_group]


def _draw_coordinates(model: FlavourModel, count: int, rng: np.random.Generator) -> FloatArray:
    """Return uniform coordinates, of which the last HIERARCHICAL_FRACTION include small parameters."""
    coordinates = rng.random((count, model.size))
    lower, upper = np.array(list(model.bounds.values())).T
    zero_coordinates = (-lower / (upper - lower)).clip(0, 1)
    hierarchical = coordinates[round(count * (1 - HIERARCHICAL_FRACTION)) :]
    factors = 10 ** -rng.uniform(-HIERARCHY_DECADES, HIERARCHY_DECADES, hierarchical.shape).clip(min=0)
    factors[:, model.is_logarithmic | model.is_periodic] = 1
    hierarchical[:] = zero_coordinates + factors * (hierarchical - zero_coordinates)
    return model.build_bounds(1).clip(coordinates)


def _minimise_chi2(problem: ModelProblem, minima: Minima, precision: float, rule: StoppingRule) -> Minima:
    bounds = problem.build_bounds(len(minima.points))
    points, merits = minimise_loss(
        problem.build_chi2_problem(precision), minima.points, bounds, rule, CHI2_DAMPING
    )
    return Minima(points, merits, minima.start_counts)


def _discard_high_minima(minima: Minima) -> Minima:
    lowest = minima.merits.min()
    return minima.select(np.flatnonzero(minima.merits <= lowest + max(CHI2_WINDOW, lowest)))


def _merge_nearby_points(model: FlavourModel, minima: Minima) -> Minima:
    """Merge the points that fall into one cell of a grid of spacing SAME_COORDINATE."""
    minima = minima.select(np.argsort(minima.merits, kind="stable"))
    coordinates = model.subtract_coordinates(minima.points[:, :-1], np.full(model.size, 0.5))
    cells = (coordinates / SAME_COORDINATE).round()
    _, first_indices, groups = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    start_counts = np.bincount(groups, minima.start_counts).astype(np.intp)
    return minima.select(first_indices)._replace(start_counts=start_counts)


def _merge_equivalent_minima(problem: ModelProblem, minima: Minima) -> Minima:
    """Return the distinct ones among sorted minima.

    Two points are one minimum if they have the same pulls and either coincide or lie on a flat direction,
    along which the minimum is a continuum. Isolated copies under a symmetry of the model stay distinct.
    """
    chi2_problem = problem.build_chi2_problem(PRECISIONS[0])
    values, jacobian = linearise(chi2_problem.evaluate, minima.points, chi2_problem.subtract)
    prediction_count = len(problem.fitted_names)
    inverse_errors = np.sqrt(chi2_problem.compute_merit(values).curvature / 2)
    pull_jacobian = jacobian[:, :prediction_count] * inverse_errors[..., None]
    is_flat = np.linalg.matrix_rank(pull_jacobian, tol=MIN_SINGULAR_VALUE) < minima.points.shape[1]

    distinct_indices = []
    start_counts = []
    remaining = np.arange(len(minima.points))
    while len(remaining):
        index = remaining[0]
        value_differences = chi2_problem.subtract(values[remaining], values[index])[:, :prediction_count]
        has_same_pulls = (abs(value_differences) * inverse_errors[index] < SAME_PULL).all(axis=1)
        distances = problem.model.subtract_coordinates(
            minima.points[remaining, :-1], minima.points[index, :-1]
        )
        is_same = has_same_pulls & (is_flat[index] | (abs(distances) < SAME_MINIMUM_DISTANCE).all(axis=1))
        distinct_indices.append(index)
        start_counts.append(minima.start_counts[remaining[is_same]].sum())
        remaining = remaining[~is_same]
    return minima.select(np.array(distinct_indices))._replace(start_counts=np.array(start_counts))
