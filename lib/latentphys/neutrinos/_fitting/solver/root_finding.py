"""Roots of equalities and inequalities within bounds, by the Levenberg-Marquardt method.

The damping is proportional to the squared residual norm. The convergence is then quadratic even if the roots
form a manifold, as those of a texture do (Yamashita and Fukushima, Computing Suppl. 15, 239 (2001)).
"""

import numpy as np

from ..._data.quantities import BoolArray, FloatArray
from .linearisation import BatchFunction, Bounds, compute_residual_norms, linearise
from .quadratic_step import Penalty, QuadraticModel, solve_step

ROOT_TOLERANCE = 1e-11  # on the residual norm, for equations of order one
MAX_ITERATIONS = 100
# A point has stalled, at a local minimum that is not a root, if its residual norm is still above
# STALL_RATIO of what it was STALL_ITERATIONS earlier.
STALL_ITERATIONS = 6
STALL_RATIO = 0.95
DAMPING_FACTOR = 0.3  # times the squared residual norm
MIN_RELATIVE_DAMPING = 1e-13  # times the squared norm of the Jacobian, whose rank may be deficient


def find_roots(
    constraints: BatchFunction, is_equality: BoolArray, starts: FloatArray, bounds: Bounds
) -> tuple[FloatArray, BoolArray]:
    """Return the final points (n, size), and whether each is a root (n,)."""
    points = bounds.clip(starts)
    point_count, size = points.shape
    shortest_step = QuadraticModel(np.zeros(size), np.eye(size))
    active_indices = np.arange(point_count)
    norm_history = np.full((STALL_ITERATIONS + MAX_ITERATIONS, point_count), np.inf)
    for iteration in range(STALL_ITERATIONS, len(norm_history)):
        if not len(active_indices):
            break
        linearisation = linearise(constraints, points[active_indices])
        norms = compute_residual_norms(linearisation.values, is_equality)
        norm_history[iteration, active_indices] = norms
        earlier_norms = norm_history[iteration - STALL_ITERATIONS, active_indices]
        is_converging = (norms >= ROOT_TOLERANCE) & (norms < STALL_RATIO * earlier_norms)
        active_indices = active_indices[is_converging]
        linearisation = linearisation.select(is_converging)

        # Minimising |s|² + |c + J s|² / damping is the Levenberg-Marquardt step.
        squared_jacobian_norms = (linearisation.jacobian**2).sum(axis=(1, 2))
        damping = DAMPING_FACTOR * norms[is_converging] ** 2 + MIN_RELATIVE_DAMPING * (
            1 + squared_jacobian_norms
        )
        penalty = Penalty(linearisation, is_equality, 1 / damping)
        active_points = points[active_indices]
        active_bounds = bounds.select(active_indices)
        steps, _ = solve_step(shortest_step, penalty, active_bounds.compute_step_bounds(active_points))
        points[active_indices] = active_bounds.clip(active_points + steps)
    return points, norm_history.min(axis=0) < ROOT_TOLERANCE
