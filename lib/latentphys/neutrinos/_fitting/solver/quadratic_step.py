"""The step that minimises a quadratic model within bounds, with linearised constraints as a penalty.

For each point of a batch, the step s minimises

    g·s + ½ sᵀ H s + ½ w |c + J s|²    subject to    lower ≤ s ≤ upper,

where the norm includes every equality and the inequalities that s violates. This is an active-set method:
assume which bounds and inequalities are active, solve the linear system, and correct the assumption.
"""

from typing import NamedTuple

import numpy as np

from ..._data.quantities import BoolArray, FloatArray
from .linearisation import Bounds, Linearisation

MAX_ACTIVE_SET_ITERATIONS = 5  # an inexact step is harmless, since the caller iterates
ACTIVATION_MARGIN = 1e-6  # an inequality that holds by less than this is first assumed to be active
REGULARISATION = 1e-14  # times the trace, on the diagonal: keeps the system non-singular after rounding


class QuadraticModel(NamedTuple):
    """The `gradient` g (n, size) and the positive definite `hessian` H (n, size, size) of an objective."""

    gradient: FloatArray
    hessian: FloatArray


class Penalty(NamedTuple):
    """The `constraints` c and J, which of them are equalities (k,), and the `weights` w (n,)."""

    constraints: Linearisation
    is_equality: BoolArray
    weights: FloatArray


class _ActiveSet(NamedTuple):
    """Which constraints (n, k) are penalised, and which coordinates (n, size) are fixed at a bound."""

    constraints: BoolArray
    at_lower: BoolArray
    at_upper: BoolArray


def solve_step(model: QuadraticModel, penalty: Penalty, bounds: Bounds) -> tuple[FloatArray, FloatArray]:
    """Return the steps (n, size) within `bounds`, and the estimates (n, k) of the Lagrange multipliers."""
    is_nearly_violated = penalty.constraints.values > -ACTIVATION_MARGIN
    active = _ActiveSet(penalty.is_equality | is_nearly_violated, bounds.lower >= 0, bounds.upper <= 0)
    for _ in range(MAX_ACTIVE_SET_ITERATIONS):
        steps, final_gradient = _solve_active_set(model, penalty, bounds, active)
        predicted = penalty.constraints.predict(steps)
        multipliers = penalty.weights[:, None] * predicted * active.constraints

        # A coordinate is fixed when it crosses a bound, and released when the gradient leads back inside.
        is_fixed = active.at_lower | active.at_upper
        corrected = _ActiveSet(
            constraints=penalty.is_equality | (predicted > 0),
            at_lower=np.where(is_fixed, active.at_lower & (final_gradient > 0), steps < bounds.lower),
            at_upper=np.where(is_fixed, active.at_upper & (final_gradient < 0), steps > bounds.upper),
        )
        if all(map(np.array_equal, active, corrected, strict=True)):
            break
        active = corrected
    return bounds.clip(steps), multipliers


def _solve_active_set(
    model: QuadraticModel, penalty: Penalty, bounds: Bounds, active: _ActiveSet
) -> tuple[FloatArray, FloatArray]:
    """Return the minimum for one active set, and the gradient of the penalised model there."""
    values, jacobian = penalty.constraints
    identity = np.eye(jacobian.shape[2])
    row_weights = active.constraints * penalty.weights[:, None]
    weighted_transpose = jacobian.mT * row_weights[:, None]
    hessian = model.hessian + weighted_transpose @ jacobian
    hessian += REGULARISATION * np.einsum("nii->n", hessian)[:, None, None] * identity
    gradient = model.gradient[..., None] + weighted_transpose @ values[..., None]

    # The equation of a fixed coordinate is replaced by "step = bound".
    is_fixed = (active.at_lower | active.at_upper)[..., None]
    fixed_steps = np.where(active.at_lower, bounds.lower, bounds.upper)[..., None]
    steps = np.linalg.solve(np.where(is_fixed, identity, hessian), np.where(is_fixed, fixed_steps, -gradient))
    final_gradient = hessian @ steps + gradient
    return steps[..., 0], final_gradient[..., 0]
