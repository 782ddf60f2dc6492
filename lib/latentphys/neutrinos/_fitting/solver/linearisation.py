"""Batches of bounds, and of function values with their finite-difference Jacobians."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._data.quantities import BoolArray, FloatArray, IndexArray

type BatchFunction = Callable[[FloatArray], FloatArray]
"""A function from points (n, size) to values (n, k), which treats each row independently."""

DIFFERENCE_STEP = 1e-7  # near the square root of the rounding error, for coordinates of order one


class Bounds(NamedTuple):
    """The lower and upper bound of every coordinate of every point, each of shape (n, size)."""

    lower: FloatArray
    upper: FloatArray

    def select(self, indices: IndexArray) -> Bounds:
        """Return the bounds of some of the points."""
        return Bounds(self.lower[indices], self.upper[indices])

    def clip(self, points: FloatArray) -> FloatArray:
        """Return the nearest points within the bounds."""
        return np.minimum(np.maximum(points, self.lower), self.upper)

    def compute_step_bounds(self, points: FloatArray) -> Bounds:
        """Return the bounds on steps that start at `points`."""
        return Bounds(self.lower - points, self.upper - points)


class Linearisation(NamedTuple):
    """The `values` (n, k) of a function and its `jacobian` (n, k, size)."""

    values: FloatArray
    jacobian: FloatArray

    def select(self, indices: IndexArray | BoolArray) -> Linearisation:
        """Return the linearisation at some of the points."""
        return Linearisation(self.values[indices], self.jacobian[indices])

    def split(self, column_count: int) -> tuple[Linearisation, Linearisation]:
        """Return the linearisations of the first `column_count` values and of the others."""
        first = Linearisation(self.values[:, :column_count], self.jacobian[:, :column_count])
        second = Linearisation(self.values[:, column_count:], self.jacobian[:, column_count:])
        return first, second

    def assign(self, indices: IndexArray, other: Linearisation) -> None:
        """Overwrite the linearisation at some of the points."""
        self.values[indices] = other.values
        self.jacobian[indices] = other.jacobian

    def predict(self, steps: FloatArray) -> FloatArray:
        """Return the first-order values (n, k) after `steps` (n, size)."""
        predicted: FloatArray = self.values + (self.jacobian @ steps[..., None])[..., 0]
        return predicted


def linearise(
    function: BatchFunction,
    points: FloatArray,
    subtract: Callable[[FloatArray, FloatArray], FloatArray] = np.subtract,
) -> Linearisation:
    """Return the values and forward differences of `function`, from one call with n × (size + 1) points.

    `subtract` takes the difference of two arrays of values. Periodic values need one that unwraps them.
    """
    point_count, size = points.shape
    offsets = np.vstack([np.zeros(size), DIFFERENCE_STEP * np.eye(size)])
    stencils = points[:, None] + offsets
    values = function(stencils.reshape(-1, size)).reshape(point_count, size + 1, -1)
    differences = subtract(values[:, 1:], values[:, :1])
    return Linearisation(values[:, 0], differences.mT / DIFFERENCE_STEP)


def compute_residual_norms(constraint_values: FloatArray, is_equality: BoolArray) -> FloatArray:
    """Return the Euclidean norm (n,) of the equalities and of the violated inequalities."""
    is_penalised = is_equality | (constraint_values > 0)
    norms: FloatArray = np.linalg.norm(constraint_values * is_penalised, axis=1)
    return norms
