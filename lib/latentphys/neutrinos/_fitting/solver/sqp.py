"""Local minima along the roots of constraints, by sequential quadratic programming (SQP).

The Hessian of the Lagrangian is a damped BFGS estimate, and a step is accepted if it lowers the augmented
Lagrangian (Nocedal and Wright, Numerical Optimization, 2nd ed., chapter 18). With the multipliers λ, that is

    merit = objective + λ·constraints + MERIT_PENALTY_FACTOR (1 + |λ|) |violated constraints|².
"""

import numpy as np

from ..._data.quantities import BoolArray, FloatArray
from .linearisation import BatchFunction, Bounds, compute_residual_norms, linearise
from .quadratic_step import Penalty, QuadraticModel, solve_step

MAX_ITERATIONS = 200
MAX_STEP = 0.5  # in any coordinate
# The weight of the linearised constraints is 1 / (MIN_RELAXATION + RELAXATION_FACTOR × residual norm²).
# It is finite because they can be redundant, and inconsistent away from a root.
MIN_RELAXATION = 1e-9
RELAXATION_FACTOR = 0.01
MERIT_PENALTY_FACTOR = 10  # times (1 + |multipliers|), so that the minima of the merit function are feasible
MERIT_ROUNDING = 1e-12  # a step that raises the merit function by less than this is accepted
# A point has converged when a step changes its merit by less than the first, from a point whose
# residual norm is below the second.
MERIT_TOLERANCE = 1e-10
FEASIBILITY_TOLERANCE = 1e-6
# The damping is divided by DAMPING_RATIO after an accepted step, and multiplied by it after a rejected one.
DAMPING_RATIO = 4
MIN_DAMPING = 1e-6
DAMPING_INCREMENT = 1e-3  # added after a rejected step, so that a small damping recovers quickly
MIN_CURVATURE_RATIO = 0.2  # Powell's damping: an update keeps at least this fraction of the curvature
ZERO_STEP_GUARD = 1e-30  # avoids 0 / 0 in the update of a point that did not move


def minimise_on_roots(
    problem: BatchFunction,
    is_equality: BoolArray,
    roots: FloatArray,
    bounds: Bounds,
    coefficients: FloatArray,
) -> FloatArray:
    """Return the final points (n, size), which lie near roots. The caller must project them onto the roots.

    The first q values of `problem` are objectives, and the others constraints. Point i minimises the linear
    combination of the objectives with `coefficients[i]`, so that one batch can serve several objectives.
    """
    objective_count = coefficients.shape[1]
    points = bounds.clip(roots)
    identity = np.eye(points.shape[1])
    hessians = np.tile(identity, (len(points), 1, 1))
    damping = np.ones(len(points))
    linearisation = linearise(problem, points)
    active_indices = np.arange(len(points))
    for _ in range(MAX_ITERATIONS):
        current = linearisation.select(active_indices)
        objectives, constraints = current.split(objective_count)
        norms = compute_residual_norms(constraints.values, is_equality)

        # Solve the quadratic subproblem.
        gradients = np.einsum("nq,nqi->ni", coefficients[active_indices], objectives.jacobian)
        model = QuadraticModel(
            gradients, hessians[active_indices] + damping[active_indices, None, None] * identity
        )
        penalty = Penalty(constraints, is_equality, 1 / (MIN_RELAXATION + RELAXATION_FACTOR * norms**2))
        active_bounds = bounds.select(active_indices)
        steps, multipliers = solve_step(
            model, penalty, active_bounds.compute_step_bounds(points[active_indices])
        )
        step_lengths = abs(steps).max(axis=1, keepdims=True)
        steps /= np.maximum(1, step_lengths / MAX_STEP)
        trial_points = active_bounds.clip(points[active_indices] + steps)
        trial = linearise(problem, trial_points)

        # The Lagrangian is the combination of all values with these coefficients.
        lagrangian_coefficients = np.hstack([coefficients[active_indices], multipliers])
        trial_norms = compute_residual_norms(trial.values[:, objective_count:], is_equality)
        merit_penalty = MERIT_PENALTY_FACTOR * (1 + np.linalg.norm(multipliers, axis=1))
        merit_decrease = (lagrangian_coefficients * (current.values - trial.values)).sum(axis=1)
        merit_decrease += merit_penalty * (norms**2 - trial_norms**2)
        # A rejected step measures the curvature too.
        gradient_changes = np.einsum("nk,nki->ni", lagrangian_coefficients, trial.jacobian - current.jacobian)
        hessians[active_indices] = _update_bfgs(hessians[active_indices], steps, gradient_changes)

        is_accepted = merit_decrease > -MERIT_ROUNDING
        damping[active_indices] = _update_damping(damping[active_indices], is_accepted)
        points[active_indices[is_accepted]] = trial_points[is_accepted]
        linearisation.assign(active_indices[is_accepted], trial.select(is_accepted))
        is_unconverged = (abs(merit_decrease) > MERIT_TOLERANCE) | (norms > FEASIBILITY_TOLERANCE)
        active_indices = active_indices[is_unconverged]
        if not len(active_indices):
            break
    return points


def _update_damping(damping: FloatArray, is_accepted: BoolArray) -> FloatArray:
    updated = np.where(is_accepted, damping / DAMPING_RATIO, DAMPING_RATIO * damping + DAMPING_INCREMENT)
    return np.maximum(updated, MIN_DAMPING)


def _update_bfgs(B: FloatArray, s: FloatArray, y: FloatArray) -> FloatArray:
    """Return the BFGS update of the Hessians B for the steps s and the gradient changes y.

    Where the observed curvature s·y is too small, y is mixed with B s, which keeps B positive definite
    (Nocedal and Wright, procedure 18.2).
    """
    B_s = np.einsum("nij,nj->ni", B, s)
    predicted_curvature = np.vecdot(s, B_s)[:, None] + ZERO_STEP_GUARD
    observed_curvature = np.vecdot(s, y)[:, None] + ZERO_STEP_GUARD
    largest_decrease = (1 - MIN_CURVATURE_RATIO) * predicted_curvature
    theta = largest_decrease / np.maximum(predicted_curvature - observed_curvature, largest_decrease)
    r = theta * y + (1 - theta) * B_s
    damped_curvature = theta * observed_curvature + (1 - theta) * predicted_curvature
    added = r[:, :, None] * (r / damped_curvature)[:, None]
    removed = B_s[:, :, None] * (B_s / predicted_curvature)[:, None]
    updated: FloatArray = B + added - removed
    return updated
