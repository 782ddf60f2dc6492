"""The χ² of the six oscillation parameters together, with its pulls and derivatives.

χ² is the sum of the six profiles. If the two-dimensional table of θ23 and δ is available, it replaces the
profiles of those two, which are the most strongly correlated pair.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import PPoly, RectBivariateSpline

from .profiles import Profile
from .quantities import FULL_TURN, FloatArray, Quantity, wrap_degrees

# The table is repeated over this many columns at each end of δ, so that its spline is periodic to 1e-5.
PERIODIC_PADDING = 8


class Expansion(NamedTuple):
    """Functions and their first and second derivatives."""

    values: FloatArray
    slopes: FloatArray
    curvatures: FloatArray


class Likelihood:
    """χ² as a function of QUANTITIES, given as arrays of shape (n, 6)."""

    def __init__(self, profiles: Sequence[Profile], theta23_delta_table: pd.DataFrame | None) -> None:
        self.best = np.array([profile.summary.best for profile in profiles])
        self.errors = np.array([(profile.summary.minus + profile.summary.plus) / 2 for profile in profiles])
        self._curves = [profile.chi2 for profile in profiles]
        self._polynomials = _StackedPolynomials(self._curves)
        self._surface = None if theta23_delta_table is None else _Theta23DeltaSurface(theta23_delta_table)

    def expand_terms(self, values: FloatArray) -> Expansion:
        """Return the six terms of χ², its gradient, and the curvatures of the profiles, each of shape (n, 6).

        The terms are smooth. Near the best fit they can be slightly negative, since a spline undershoots.
        """
        terms, gradient, curvatures = self._polynomials.expand(values)
        if self._surface is not None:
            # The term of δ becomes its conditional χ² at this θ23: the table minus the profile of θ23.
            # Outside the table, that difference keeps its value at the edge.
            theta23_profile = self._curves[Quantity.THETA23]
            sin2_theta23 = values[:, Quantity.THETA23].clip(*self._surface.theta23_range)
            is_inside = sin2_theta23 == values[:, Quantity.THETA23]
            evaluate_table = partial(self._surface.evaluate, sin2_theta23, values[:, Quantity.DELTA])
            terms[:, Quantity.DELTA] = evaluate_table() - theta23_profile(sin2_theta23)
            gradient[:, Quantity.DELTA] = evaluate_table(delta_derivative=1)
            gradient[is_inside, Quantity.THETA23] = evaluate_table(theta23_derivative=1)[is_inside]
        return Expansion(terms, gradient, curvatures)

    def compute_terms(self, values: FloatArray) -> FloatArray:
        """Return the six terms of χ², shape (n, 6); see `expand_terms`."""
        return self.expand_terms(values).values

    def compute_chi2(self, values: FloatArray) -> FloatArray:
        """Return χ² (n,), which is never negative. A δ that is NaN contributes nothing."""
        terms = self.compute_terms(values)
        terms[np.isnan(values[:, Quantity.DELTA]), Quantity.DELTA] = 0
        if self._surface is not None:  # only the sum of these two terms is a Δχ²
            terms[:, Quantity.THETA23] += terms[:, Quantity.DELTA]
            terms[:, Quantity.DELTA] = 0
        chi2: FloatArray = terms.clip(min=0).sum(axis=1)
        return chi2

    def compute_pulls(self, values: FloatArray) -> FloatArray:
        """Return ±√Δχ² of each profile (n, 6), with the sign of the value minus the best fit."""
        deviations = values - self.best
        deviations[:, Quantity.DELTA] = wrap_degrees(deviations[:, Quantity.DELTA])
        pulls: FloatArray = np.sign(deviations) * np.sqrt(self._polynomials.expand(values).values.clip(min=0))
        return pulls


class _StackedPolynomials:
    """The six piecewise cubic profiles, evaluated together. Eighteen calls of PPoly would dominate a fit."""

    def __init__(self, curves: Sequence[PPoly]) -> None:
        self._inner_breakpoints = [curve.x[1:-1] for curve in curves]
        self._left_ends = np.concatenate([curve.x[:-1] for curve in curves])
        self._first_pieces = np.cumsum([0] + [len(curve.x) - 1 for curve in curves[:-1]])
        self._first_delta = curves[Quantity.DELTA].x[0]
        self._coefficients = np.zeros((4, len(self._left_ends)))
        for first_piece, curve in zip(self._first_pieces, curves, strict=True):
            term_count, piece_count = curve.c.shape
            self._coefficients[-term_count:, first_piece : first_piece + piece_count] = curve.c

    def expand(self, values: FloatArray) -> Expansion:
        """Return the profiles and their derivatives at QUANTITIES (n, 6)."""
        wrapped = values.copy()
        wrapped[:, Quantity.DELTA] = (
            self._first_delta + (values[:, Quantity.DELTA] - self._first_delta) % FULL_TURN
        )
        pieces = np.empty(values.shape, dtype=np.intp)
        for quantity, breakpoints in enumerate(self._inner_breakpoints):
            pieces[:, quantity] = breakpoints.searchsorted(wrapped[:, quantity], side="right")
        pieces += self._first_pieces
        x = wrapped - self._left_ends[pieces]
        a, b, c, d = self._coefficients[:, pieces]
        a_x = a * x
        return Expansion(((a_x + b) * x + c) * x + d, (3 * a_x + 2 * b) * x + c, 6 * a_x + 2 * b)


class _Theta23DeltaSurface:
    """A bicubic spline through a table with a row for each sin²θ23 and a column for each δ of one turn."""

    def __init__(self, table: pd.DataFrame) -> None:
        sin2_theta23 = table.index.to_numpy(float)
        delta = table.columns.to_numpy(float)
        turns, columns = np.divmod(np.arange(-PERIODIC_PADDING, len(delta) + PERIODIC_PADDING), len(delta))
        padded_delta = delta[columns] + FULL_TURN * turns
        self._spline = RectBivariateSpline(sin2_theta23, padded_delta, table.to_numpy(float)[:, columns])
        self._first_delta = delta[0]
        self.theta23_range = sin2_theta23[0], sin2_theta23[-1]

    def evaluate(
        self,
        sin2_theta23: FloatArray,
        delta: FloatArray,
        theta23_derivative: int = 0,
        delta_derivative: int = 0,
    ) -> FloatArray:
        """Return Δχ² or one of its partial derivatives, for any δ in degrees."""
        wrapped_delta = self._first_delta + (delta - self._first_delta) % FULL_TURN
        return self._spline.ev(sin2_theta23, wrapped_delta, dx=theta23_derivative, dy=delta_derivative)
