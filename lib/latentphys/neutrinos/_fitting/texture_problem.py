"""A texture as a system of equations, whose roots are the mass matrices that fit the data.

The matrix is built from the physical parameters, so it never has to be diagonalised:

    Dirac:     M = P' V^R diag(m) U† P
    Majorana:  M = P U* diag(m) U† P

The masses m are complex. P and P' are the diagonal phase matrices of the fields. Zeros do not depend on them,
so they are free only if there is a constraint. The unknowns are the columns of a point:

    OSCILLATION     the six QUANTITIES; 0 and 1 are the ends of each allowed range (of θ, not of sin²θ)
    LIGHTEST_MASS   in units of √|Δm²31|; it may be negative, so that M is smooth where it vanishes
    MASS_PHASES     the phases of the lightest mass and of m2, in radians like all that follow. They
                    are the Majorana phases, or the two column phases of V^R
    RIGHT_ANGLES    Dirac only: θ12, θ23 and θ13 of V^R (Eq. 9)
    RIGHT_DELTA     Dirac only: δ of V^R
    ROW_PHASES      Dirac with a constraint only: two phases of P'
    COLUMN_PHASES   with a constraint only: the three phases of P

The allowed ranges are then bounds on the unknowns. The limits on the masses are inequalities, and the zeros
and the user's `constraint` function are equalities. The solver calls all of these "constraints".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.oscillation_data import OscillationData
from .._data.quantities import (
    FULL_TURN,
    HALF_TURN,
    MIXING_ANGLES,
    QUANTITIES,
    SPLITTINGS,
    BoolArray,
    ComplexArray,
    FloatArray,
    Kind,
    Quantity,
)
from ..mixing import MAJORANA_PHASES, PHASE_DECIMALS, build_unitary, observables, offset_splittings
from .constraints import Constraint, build_equations
from .solver import root_finding, sqp
from .solver.linearisation import Bounds

OSCILLATION = slice(0, 6)
LIGHTEST_MASS = 6
MASS_PHASES = slice(7, 9)
RIGHT_ANGLES = slice(9, 12)
RIGHT_DELTA = 12
ROW_PHASES = slice(13, 15)
COLUMN_PHASES = slice(-3, None)
UNMEASURED_ANGLES = slice(MASS_PHASES.start, None)
# The number of unknowns, by kind and by whether there is a constraint.
UNKNOWN_COUNTS = {("majorana", False): 9, ("majorana", True): 12, ("dirac", False): 13, ("dirac", True): 18}

RANGE_MARGIN = 1e-6  # relative; keeps a solution inside the ranges and limits after rounding
SMALLEST_STARTING_MASS = 0.03  # in units of √|Δm²31|, about 1.5 meV
SMALLEST_INVERTIBLE_MASS = 1e-12  # SQP stops at this bound, not at 0, where a constraint could not invert M
VANISHING_MASS = 1e-8  # below it, the phase of the lightest mass is undefined
UNRESTRICTED_DELTA = np.array([[-2.0, 3.0]])  # in turns, so that no root is cut off at a bound


class Prediction(NamedTuple):
    """The physical content of a batch of points."""

    values: FloatArray  # QUANTITIES, shape (n, 6)
    phases: dict[str, FloatArray]  # delta_cp and, for Majorana neutrinos, MAJORANA_PHASES, in degrees
    masses: dict[str, FloatArray]  # m_lightest, m_sum, m_nu and, for Majorana neutrinos, m_bb, in eV
    matrices: ComplexArray  # shape (n, 3, 3), in eV


type Objectives = Callable[[Prediction], FloatArray]
"""Smooth functions of order one to minimise, as the columns of an array (n, q)."""


class TextureProblem:
    """The equations of one texture and one set of data. Points are arrays of shape (n, `size`)."""

    def __init__(
        self, zeros: BoolArray, kind: Kind, data: OscillationData, constraint: Constraint | None
    ) -> None:
        self.zeros = zeros
        self.kind = kind
        self.data = data
        self.size = UNKNOWN_COUNTS[kind, constraint is not None]
        self._is_dirac = kind == "dirac"
        self._independent_zeros = zeros if self._is_dirac else np.triu(zeros)
        self._equations = None if constraint is None else build_equations(constraint, not self._is_dirac)
        self._lightest_state = 0 if data.ordering == "normal" else 2
        self._limits = data.mass_limits
        if self._is_dirac:  # there is no neutrinoless double β decay
            self._limits.pop("m_bb", None)

        best, low, high = data.table[["best", "low", "high"]].to_numpy(float).T
        self.mass_unit = float(abs(best[Quantity.DM2_31]) ** 0.5)
        self._origin = convert_to_angles(low)
        self._width = convert_to_angles(high) - self._origin
        self._best_coordinates = (convert_to_angles(best) - self._origin) / self._width
        self._intervals = [self._scale_intervals(quantity) for quantity in Quantity]

        arbitrary_point = np.full((1, self.size), 0.5)
        constraint_count = self.compute_constraints(arbitrary_point).shape[1]
        self.is_equality = np.arange(constraint_count) >= len(self._limits)

    def predict_observables(self, points: FloatArray) -> Prediction:
        """Return the matrices and observables of `points`."""
        values = self.decode_oscillation(points[:, OSCILLATION])
        U_conjugate = build_unitary(values[:, MIXING_ANGLES], np.radians(values[:, Quantity.DELTA])).conj()
        values[:, MIXING_ANGLES] = np.sin(values[:, MIXING_ANGLES]) ** 2

        lightest = self.mass_unit * points[:, LIGHTEST_MASS]
        m = np.sqrt(lightest[:, None] ** 2 + offset_splittings(values[:, SPLITTINGS]))
        m[:, self._lightest_state] = lightest
        mass_phases = np.zeros((len(points), 3))
        mass_phases[:, [self._lightest_state, 1]] = points[:, MASS_PHASES]
        complex_masses = m * np.exp(-1j * mass_phases)  # U* carries exp(-iα/2) on each side

        left_unitary = (
            build_unitary(points[:, RIGHT_ANGLES], points[:, RIGHT_DELTA]) if self._is_dirac else U_conjugate
        )
        # M = left_unitary diag(complex_masses) U†
        M = np.einsum("nji,nki->njk", left_unitary * complex_masses[:, None], U_conjugate)
        if self._equations is not None:
            M = self._rephase_fields(M, points)

        phases = {"delta_cp": values[:, Quantity.DELTA]}
        masses = {
            "m_lightest": abs(lightest),
            "m_sum": abs(m).sum(axis=1),
            "m_nu": np.linalg.norm(M[:, :, 0], axis=1),  # Eq. 18
        }
        if not self._is_dirac:
            for name, (j, k) in MAJORANA_PHASES.items():
                phases[name] = np.degrees(mass_phases[:, j] - mass_phases[:, k])
            masses["m_bb"] = abs(M[:, 0, 0])
        return Prediction(values, phases, masses, M)

    def decode_oscillation(self, coordinates: FloatArray) -> FloatArray:
        """Return θ12, θ23, θ13 (radians), δ (degrees), Δm²21 and Δm²31 for the columns OSCILLATION."""
        return self._origin + self._width * coordinates

    def extract_constraints(self, prediction: Prediction) -> FloatArray:
        """Return the excess over each mass limit, then the zeros' entries, then the user's equations."""
        excesses = [
            (prediction.masses[name] - limit * (1 - RANGE_MARGIN)) / self.mass_unit
            for name, limit in self._limits.items()
        ]
        entries = prediction.matrices[:, self._independent_zeros] / self.mass_unit
        equations = [] if self._equations is None else [self._equations(prediction.matrices)]
        return np.column_stack([*excesses, entries.real, entries.imag, *equations])

    def compute_constraints(self, points: FloatArray) -> FloatArray:
        """Return the constraints of `points`, in the order of `is_equality`."""
        return self.extract_constraints(self.predict_observables(points))

    def compute_bounds(self, points: FloatArray) -> Bounds:
        """Return each point's nearest allowed intervals, and one turn of each angle in both directions."""
        lower = points - 2 * np.pi
        upper = points + 2 * np.pi
        for quantity, intervals in enumerate(self._intervals):
            gap_centres = (intervals[:-1, 1] + intervals[1:, 0]) / 2
            nearest = np.searchsorted(gap_centres, points[:, quantity])
            lower[:, quantity], upper[:, quantity] = intervals[nearest].T
        upper[:, LIGHTEST_MASS] = self._limits["m_nu"] / self.mass_unit
        lower[:, LIGHTEST_MASS] = -upper[:, LIGHTEST_MASS]
        return Bounds(lower, upper)

    def draw_starts(self, count: int, rng: np.random.Generator, best_fit_fraction: float) -> FloatArray:
        """Return random points, some at the best fit, with masses from nearly 0 to the limit."""
        starts = rng.random((count, self.size))
        starts[rng.random(count) < best_fit_fraction, OSCILLATION] = self._best_coordinates
        largest_mass = min(self._limits["m_nu"], self._limits.get("m_sum", np.inf) / 3) / self.mass_unit
        starts[:, LIGHTEST_MASS] = np.geomspace(SMALLEST_STARTING_MASS, largest_mass, count)
        starts[:, UNMEASURED_ANGLES] *= 2 * np.pi
        return starts

    def run_root_finder(self, starts: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Return the point that the root finder reaches from each start, and whether it is a root."""
        bounds = self.compute_bounds(starts)
        points, is_root = root_finding.find_roots(self.compute_constraints, self.is_equality, starts, bounds)
        return absorb_mass_sign(points), is_root

    def find_roots(self, starts: FloatArray) -> FloatArray:
        """Return the roots that are reached from `starts`. There may be none."""
        points, is_root = self.run_root_finder(starts)
        return points[is_root]

    def minimise_objectives(
        self, objectives: Objectives, coefficients: FloatArray, roots: FloatArray
    ) -> FloatArray:
        """Move each root along the solutions to a local minimum of its row of `coefficients` · `objectives`.

        A root whose minimisation does not end at a root is returned unchanged.
        """

        def evaluate(points: FloatArray) -> FloatArray:
            prediction = self.predict_observables(points)
            return np.column_stack([objectives(prediction), self.extract_constraints(prediction)])

        bounds = self.compute_bounds(roots)
        bounds.lower[:, LIGHTEST_MASS] = SMALLEST_INVERTIBLE_MASS
        minima = sqp.minimise_on_roots(evaluate, self.is_equality, roots, bounds, coefficients)
        minima, is_root = self.run_root_finder(minima)  # SQP ends near a root, not on it
        return np.where(is_root[:, None], minima, roots)

    def compute_phase(self, name: str, points: FloatArray) -> FloatArray:
        """Return one of `Prediction.phases` on [0°, 360°). It is NaN if it involves a vanishing mass."""
        phase = self.predict_observables(points).phases[name].round(PHASE_DECIMALS) % FULL_TURN
        if self._lightest_state in MAJORANA_PHASES.get(name, ()):
            phase[points[:, LIGHTEST_MASS] < VANISHING_MASS] = np.nan
        return phase

    def tabulate_roots(self, roots: FloatArray) -> tuple[ComplexArray, pd.DataFrame]:
        """Return the matrices of roots with exact zeros, and their observables from a new diagonalisation."""
        M = self.predict_observables(roots).matrices
        matrices = np.where(self.zeros, 0, M if self._is_dirac else (M + M.mT) / 2)
        table = observables(matrices, self.data.ordering)
        if not self._is_dirac:
            phases = {name: self.compute_phase(name, roots) for name in MAJORANA_PHASES}
            table = table.assign(m_bb=abs(matrices[:, 0, 0]), **phases)
        return matrices, table

    def validate_roots(self, roots: FloatArray) -> tuple[ComplexArray, pd.DataFrame]:
        """Return the result of `tabulate_roots`, with χ², for the roots whose observables the data allow."""
        matrices, table = self.tabulate_roots(roots)
        table["chi2"] = self.data.chi2(table)
        is_allowed = self.data.allows(table)
        return matrices[is_allowed], table[is_allowed]

    def _rephase_fields(self, M: ComplexArray, points: FloatArray) -> ComplexArray:
        """Return P' M P. The third phase of P' is redundant, and for Majorana neutrinos P' is P."""
        column_factors = np.exp(1j * points[:, COLUMN_PHASES])
        row_factors = column_factors
        if self._is_dirac:
            row_factors = np.exp(1j * np.column_stack([points[:, ROW_PHASES], np.zeros(len(points))]))
        rephased: ComplexArray = M * row_factors[:, :, None] * column_factors[:, None]
        return rephased

    def _scale_intervals(self, quantity: Quantity) -> FloatArray:
        """Return the allowed intervals (k, 2) of one quantity in the coordinates of a point."""
        is_delta = quantity == Quantity.DELTA
        if is_delta and round(self._width[quantity], PHASE_DECIMALS) >= FULL_TURN:
            return UNRESTRICTED_DELTA
        intervals = self.data.profiles[QUANTITIES[quantity]].intervals
        # A texture can force sin²θ = 0 or 1, or δ = 0° or 180°, so such an end gets no margin.
        is_exact_end = intervals % HALF_TURN == 0 if is_delta else np.isin(intervals, (0, 1))
        is_mixing_angle = QUANTITIES[quantity] in QUANTITIES[MIXING_ANGLES]
        ends = np.arcsin(np.sqrt(intervals)) if is_mixing_angle else intervals
        scaled = (ends - self._origin[quantity]) / self._width[quantity]
        margins = np.where(is_exact_end, 0, [RANGE_MARGIN, -RANGE_MARGIN])
        return np.asarray(scaled + margins)


def convert_to_angles(values: FloatArray) -> FloatArray:
    """Return a copy of QUANTITIES (..., 6) with each sin²θ replaced by θ in radians."""
    converted = values.copy()
    converted[..., MIXING_ANGLES] = np.arcsin(np.sqrt(values[..., MIXING_ANGLES]))
    return converted


def absorb_mass_sign(points: FloatArray) -> FloatArray:
    """Make the lightest mass non-negative, in place, by moving its sign into its phase. Return `points`."""
    points[:, MASS_PHASES.start] += np.pi * (points[:, LIGHTEST_MASS] < 0)
    points[:, LIGHTEST_MASS] = abs(points[:, LIGHTEST_MASS])
    return points
