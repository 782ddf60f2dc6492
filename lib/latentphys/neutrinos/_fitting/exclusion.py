"""The lowest χ² of a texture that has no solution within the allowed ranges.

The oscillation parameters are released from their ranges. Starting near the best fit, χ² is minimised with
the equations of the texture as a penalty. The root finder removes the remaining violation, and the best roots
are refined by a minimisation along the solutions.
"""

from functools import partial
from typing import override

import numpy as np

from .._data.likelihood import Likelihood
from .._data.quantities import FULL_TURN, MIXING_ANGLES, QUANTITIES, SPLITTINGS, FloatArray, Quantity
from .solver.gauss_newton import Loss, LossProblem, StoppingRule, minimise_loss
from .solver.linearisation import Bounds
from .texture_problem import LIGHTEST_MASS, OSCILLATION, Prediction, TextureProblem, convert_to_angles

START_COUNT = 48
REFINED_ROOT_COUNT = 8
PENALTY_WEIGHT = 1e7  # a violation of 0.02 meV costs one unit of χ²
STOPPING_RULE = StoppingRule(tolerance=1e-5, max_iterations=25)
MAX_MASS_GROWTH = 1.5  # of the lightest mass, for every second start
CHI2_SCALE = 1e3  # between the curvatures of χ² in δ and in θ13, in radians
INITIAL_DAMPING = 10.0
START_SPREAD = 2  # the starts scatter around the best fit by this many errors, to reach both octants of θ23
# √Δm² in units of √|Δm²31|. Some textures force a splitting to vanish; the lower bound keeps M invertible.
ROOT_SPLITTING_BOUNDS = (1e-13, 10)
MIN_CURVATURE_FRACTION = 0.25  # of the Gaussian curvature, where a profile is flat or concave


class UnrestrictedTextureProblem(TextureProblem):
    """A texture whose oscillation parameters may take any physical value.

    The columns OSCILLATION of a point are θ12, θ23, θ13 and δ in radians, then √Δm²21 and √|Δm²31| in
    units of `mass_unit`. With square roots the matrix stays differentiable where a splitting vanishes.
    """

    @override
    def decode_oscillation(self, coordinates: FloatArray) -> FloatArray:
        values = coordinates.copy()
        values[:, Quantity.DELTA] = np.degrees(coordinates[:, Quantity.DELTA])
        values[:, SPLITTINGS] = (self.mass_unit * coordinates[:, SPLITTINGS]) ** 2
        if self.data.ordering == "inverted":
            values[:, Quantity.DM2_31] *= -1
        return values

    def encode_oscillation(self, values: FloatArray) -> FloatArray:
        """Return the columns OSCILLATION for QUANTITIES (n, 6), which may be slightly unphysical."""
        physical = values.copy()
        physical[:, MIXING_ANGLES] = values[:, MIXING_ANGLES].clip(0, 1)
        coordinates = convert_to_angles(physical)
        coordinates[:, Quantity.DELTA] = np.radians(values[:, Quantity.DELTA])
        coordinates[:, SPLITTINGS] = np.sqrt(abs(values[:, SPLITTINGS])) / self.mass_unit
        return coordinates

    @override
    def compute_bounds(self, points: FloatArray) -> Bounds:
        lower, upper = super().compute_bounds(points)
        lower[:, MIXING_ANGLES] = 0
        upper[:, MIXING_ANGLES] = np.pi / 2
        lower[:, Quantity.DELTA] = points[:, Quantity.DELTA] - 2 * np.pi
        upper[:, Quantity.DELTA] = points[:, Quantity.DELTA] + 2 * np.pi
        lower[:, SPLITTINGS], upper[:, SPLITTINGS] = ROOT_SPLITTING_BOUNDS
        return Bounds(lower, upper)


def find_lowest_chi2(problem: UnrestrictedTextureProblem, rng: np.random.Generator) -> FloatArray:
    """Return the root of lowest χ², shape (1, size), or shape (0, size) if the equations have no root."""
    likelihood = problem.data.build_likelihood()

    def sort_by_chi2(roots: FloatArray) -> FloatArray:
        chi2 = likelihood.compute_chi2(problem.predict_observables(roots).values)
        return roots[np.argsort(chi2, kind="stable")]

    def compute_objective(prediction: Prediction) -> FloatArray:
        chi2: FloatArray = likelihood.compute_terms(prediction.values).sum(axis=1, keepdims=True)
        return chi2 / CHI2_SCALE

    roots = problem.find_roots(_minimise_with_penalty(problem, likelihood, rng))
    if not len(roots):
        return roots
    roots = sort_by_chi2(roots)[:REFINED_ROOT_COUNT]
    minima = problem.minimise_objectives(compute_objective, np.ones((len(roots), 1)), roots)
    return sort_by_chi2(np.concatenate([roots, minima]))[:1]


def _minimise_with_penalty(
    problem: UnrestrictedTextureProblem, likelihood: Likelihood, rng: np.random.Generator
) -> FloatArray:
    """Return points that nearly satisfy the equations, reached from random starts around the best fit."""

    def evaluate(points: FloatArray) -> FloatArray:
        prediction = problem.predict_observables(points)
        return np.column_stack([prediction.values, problem.extract_constraints(prediction)])

    starts = problem.draw_starts(START_COUNT, rng, best_fit_fraction=0)
    values = rng.normal(likelihood.best, START_SPREAD * likelihood.errors, (START_COUNT, len(QUANTITIES)))
    values[:, Quantity.DELTA] = rng.uniform(0, FULL_TURN, START_COUNT)
    starts[:, OSCILLATION] = problem.encode_oscillation(values)

    # Nearly degenerate masses satisfy many textures approximately, and would attract all starts.
    bounds = problem.compute_bounds(starts)
    capped_masses = MAX_MASS_GROWTH * starts[::2, LIGHTEST_MASS]
    bounds.upper[::2, LIGHTEST_MASS] = np.minimum(bounds.upper[::2, LIGHTEST_MASS], capped_masses)

    compute_loss = partial(compute_oscillation_loss, likelihood)
    penalised = LossProblem(evaluate, compute_loss, problem.is_equality, PENALTY_WEIGHT)
    points, _ = minimise_loss(penalised, starts, bounds, STOPPING_RULE, INITIAL_DAMPING)
    return points


def compute_oscillation_loss(likelihood: Likelihood, values: FloatArray) -> Loss:
    """Return χ² of QUANTITIES (n, 6) with the derivatives that the Gauss-Newton method needs."""
    terms, gradient, curvatures = likelihood.expand_terms(values)
    smallest_curvatures = MIN_CURVATURE_FRACTION * 2 / likelihood.errors**2
    return Loss(terms.sum(axis=1), gradient, np.maximum(curvatures, smallest_curvatures))
