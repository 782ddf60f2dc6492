"""Local minima of a loss of several predictions, by the damped generalised Gauss-Newton method.

The merit function is loss(predictions(x)) + ½ w |violated constraints(x)|². Its Hessian is approximated by
Jᵀ C J, where J is the Jacobian of the predictions and C the curvature of the loss in each of them. Precise
measurements confine the minima to narrow, curved valleys. So each step is corrected to second order for the
curvature of the predictions (geodesic acceleration; Transtrum and Sethna, arXiv:1201.5885).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.quantities import BoolArray, FloatArray
from .linearisation import BatchFunction, Bounds, Linearisation, compute_residual_norms, linearise
from .quadratic_step import Penalty, QuadraticModel, solve_step

# The damping is multiplied by the first after an accepted step, and by the second after a rejected one.
DAMPING_DECREASE = 0.2
DAMPING_INCREASE = 8
MIN_DAMPING = 1e-9
MAX_CORRECTION_RATIO = 0.5  # a second-order correction longer than this fraction of its step is discarded
MIN_STEP = 1e-12  # below this, a step is lost in rounding


class Loss(NamedTuple):
    """The `value` (n,) of a loss, its `gradient` (n, q) and a positive estimate of its `curvature` (n, q)."""

    value: FloatArray
    gradient: FloatArray
    curvature: FloatArray


@dataclass(frozen=True)
class LossProblem:
    """A loss of predictions, and constraints.

    Attributes
    ----------
    evaluate : callable
        Maps points (n, size) to q predictions, followed by the constraints.
    compute_loss : callable
        Maps predictions (n, q) to their `Loss`.
    is_equality : ndarray of bool
        Which constraints are equalities.
    penalty_weight : float
        The weight w of the squared constraint violation.
    subtract : callable
        The difference of two arrays of values; see `linearise`.
    """

    evaluate: BatchFunction
    compute_loss: Callable[[FloatArray], Loss]
    is_equality: BoolArray
    penalty_weight: float
    subtract: Callable[[FloatArray, FloatArray], FloatArray] = np.subtract

    def compute_merit(self, values: FloatArray) -> Loss:
        """Return the merit, with the derivatives of the loss alone. `solve_step` adds the penalty's."""
        prediction_count = values.shape[1] - len(self.is_equality)
        loss = self.compute_loss(values[:, :prediction_count])
        norms = compute_residual_norms(values[:, prediction_count:], self.is_equality)
        return Loss(loss.value + self.penalty_weight * norms**2 / 2, loss.gradient, loss.curvature)


class StoppingRule(NamedTuple):
    """When a point stops.

    It has converged when a step, accepted or not, changes its merit by less than `tolerance` × (1 + merit).
    It is abandoned when `max_iterations` steps like its last would leave it above twice the lowest merit plus
    `merit_window`.
    """

    tolerance: float
    max_iterations: int
    merit_window: float = np.inf


def minimise_loss(
    problem: LossProblem, starts: FloatArray, bounds: Bounds, rule: StoppingRule, initial_damping: float
) -> tuple[FloatArray, FloatArray]:
    """Return the final points (n, size) and their merits (n,)."""
    points = bounds.clip(starts)
    linearisation = linearise(problem.evaluate, points, problem.subtract)
    merit = problem.compute_merit(linearisation.values)
    damping = np.full(len(points), initial_damping, dtype=float)
    active_indices = np.arange(len(points))
    for _ in range(rule.max_iterations):
        current_merit = Loss(*(array[active_indices] for array in merit))
        active_points = points[active_indices]
        trial_points = propose_points(
            problem,
            active_points,
            bounds.select(active_indices),
            linearisation.select(active_indices),
            current_merit,
            damping[active_indices],
        )
        trial = linearise(problem.evaluate, trial_points, problem.subtract)
        trial_merit = problem.compute_merit(trial.values)

        decrease = current_merit.value - trial_merit.value
        is_accepted = decrease > 0
        accepted_indices = active_indices[is_accepted]
        points[accepted_indices] = trial_points[is_accepted]
        linearisation.assign(accepted_indices, trial.select(is_accepted))
        for array, trial_array in zip(merit, trial_merit, strict=True):
            array[accepted_indices] = trial_array[is_accepted]
        factors = np.where(is_accepted, DAMPING_DECREASE, DAMPING_INCREASE)
        damping[active_indices] = np.maximum(factors * damping[active_indices], MIN_DAMPING)

        has_converged = abs(decrease) < rule.tolerance * (1 + abs(current_merit.value))
        has_converged |= abs(trial_points - active_points).max(axis=1) < MIN_STEP
        projected_merits = trial_merit.value - rule.max_iterations * decrease
        is_abandoned = is_accepted & (projected_merits > 2 * abs(merit.value.min()) + rule.merit_window)
        active_indices = active_indices[~(has_converged | is_abandoned)]
        if not len(active_indices):
            break
    return points, merit.value


def propose_points(
    problem: LossProblem,
    points: FloatArray,
    bounds: Bounds,
    linearisation: Linearisation,
    loss: Loss,
    damping: FloatArray,
) -> FloatArray:
    """Return the points after one damped Gauss-Newton step and its second-order correction."""
    prediction_count = loss.gradient.shape[1]
    predictions, constraints = linearisation.split(prediction_count)
    J = predictions.jacobian
    hessian = J.mT @ (loss.curvature[..., None] * J) + damping[:, None, None] * np.eye(points.shape[1])
    weights = np.full(len(points), problem.penalty_weight)
    step_bounds = bounds.compute_step_bounds(points)

    def solve_with_remainders(remainders: FloatArray) -> FloatArray:
        """Return the step for the linear model of the values, plus their second-order `remainders`."""
        loss_gradient = loss.gradient + loss.curvature * remainders[:, :prediction_count]
        model = QuadraticModel(np.vecmat(loss_gradient, J), hessian)
        shifted = Linearisation(constraints.values + remainders[:, prediction_count:], constraints.jacobian)
        return solve_step(model, Penalty(shifted, problem.is_equality, weights), step_bounds)[0]

    steps = solve_with_remainders(np.zeros_like(linearisation.values))
    actual_values = problem.evaluate(bounds.clip(points + steps))
    corrected_steps = solve_with_remainders(problem.subtract(actual_values, linearisation.predict(steps)))
    squared_corrections = np.square(corrected_steps - steps).sum(axis=1, keepdims=True)
    is_small = squared_corrections <= MAX_CORRECTION_RATIO**2 * np.square(steps).sum(axis=1, keepdims=True)
    return bounds.clip(points + np.where(is_small, corrected_steps, steps))
