"""The observables and the χ² of a flavour model, as problems for the Gauss-Newton solver.

A point holds the coordinates of the model and, last, the logarithm of Δm²31 over its best fit. That last
coordinate sets the overall scale of the neutrino masses, which the model leaves free.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_array, check_choice, check_instance

from .._data.oscillation_data import OscillationData
from .._data.quantities import (
    FULL_TURN,
    MIXING_ANGLES,
    QUANTITIES,
    ComplexArray,
    FloatArray,
    Quantity,
    wrap_degrees,
)
from ..mixing import compute_majorana_phases, compute_mixing_parameters, diagonalise_matrices, observables
from .exclusion import compute_oscillation_loss
from .flavour_model import FlavourModel
from .solver.gauss_newton import Loss, LossProblem
from .solver.linearisation import Bounds

type MassRatios = Mapping[str, tuple[float, float]]

MASS_RATIOS = ["me_over_mmu", "mmu_over_mtau"]
OSCILLATION_COUNT = len(QUANTITIES)
LOG_SCALE_BOUNDS = (-40, 1)  # the lower one lets the masses of any spectrum fall below the limits
MIN_RELATIVE_VALUE = 1e-15  # a floor on ratios of masses and of splittings, which keeps χ² finite
# A mass limit is the inequality ln(mass / limit) + LIMIT_MARGIN ≤ 0, with a Gaussian penalty whose width is
# the precision of the stage. At FINAL_PRECISION, the margin exceeds what the penalty lets through.
LIMIT_MARGIN = 1e-6
FINAL_PRECISION = 1e-6
# The coarse loss measures angles in radians, and splittings, mass ratios and limits by their logarithms.
# Deviations of the following sizes cost one unit each. They were tuned on the models of the test suite.
COARSE_TOLERANCES = np.array([0.07, 0.1, 0.05, 1.0])  # θ12, θ23, θ13, logarithms
# The search for a point within all ranges penalises violations, measured in errors, beyond -RANGE_MARGIN.
RANGE_MARGIN = 0.005
RANGE_PENALTY_WEIGHT = 1e5
RANGE_PRECISION = 1e-4  # the relative error that the mass ratios have at least in that search
LIMIT_ERROR = 0.01  # the relative excess over a mass limit that counts as one error


class Spectrum(NamedTuple):
    """The predictions of a model at a batch of points."""

    values: FloatArray  # QUANTITIES, shape (n, 6)
    ratios: FloatArray  # MASS_RATIOS, shape (n, 2), or (n, 0) without charged leptons
    masses: FloatArray  # of the neutrinos in eV, shape (n, 3)
    matrices: ComplexArray  # in eV, in the basis of diagonal charged leptons, shape (n, 3, 3)
    scales: FloatArray  # the factors that convert the model's neutrino matrices to eV, shape (n,)


class ModelProblem:
    """A model, the data, and the charged-lepton mass ratios, if any, to which it is fitted."""

    def __init__(self, model: FlavourModel, data: OscillationData, mass_ratios: MassRatios | None) -> None:
        self.model = model
        self.data = data
        self.likelihood = data.build_likelihood()
        self._sigma = data.sigma
        self._intervals = [profile.intervals for profile in data.profiles.values()]
        self.mass_ratios = _check_mass_ratios(mass_ratios, model)
        self.fitted_names = [*QUANTITIES, *self.mass_ratios]
        self._ratio_columns = [MASS_RATIOS.index(name) for name in self.mass_ratios]
        self._ratio_values, self._ratio_errors = np.reshape(list(self.mass_ratios.values()), (-1, 2)).T
        self._limits = data.mass_limits
        if model.kind == "dirac":  # there is no neutrinoless double β decay
            self._limits.pop("m_bb", None)

    @property
    def ratio_precision(self) -> float:
        """The smallest relative error of a fitted mass ratio, or infinity if there is none."""
        return float((self._ratio_errors / self._ratio_values).min(initial=np.inf))

    def predict_observables(self, points: FloatArray) -> Spectrum:
        """Diagonalise the matrices at `points`. All results are finite, even where an angle is undefined."""
        M, M_e = self.model.evaluate(points[:, :-1])
        ratios = np.empty((len(points), 0))
        if M_e is not None:
            lepton_masses, U_e = diagonalise_matrices(M_e, "normal")
            lepton_masses = _normalise_masses(lepton_masses)
            ratios = lepton_masses[:, :-1] / lepton_masses[:, 1:]
            M = M @ U_e if self.model.kind == "dirac" else U_e.mT @ M @ U_e
        unscaled_masses, U = diagonalise_matrices(M, self.data.ordering)
        mixing = compute_mixing_parameters(U)

        masses = _normalise_masses(unscaled_masses)
        m1_squared, m2_squared, m3_squared = masses.T**2
        dm2_31 = self.likelihood.best[Quantity.DM2_31] * np.exp(points[:, -1])
        squared_scales = abs(dm2_31) / np.maximum(abs(m3_squared - m1_squared), MIN_RELATIVE_VALUE)
        dm2_21 = squared_scales * (m2_squared - m1_squared)
        delta = np.angle(mixing.cp_invariant, deg=True) % FULL_TURN
        values = np.column_stack([*mixing[MIXING_ANGLES], delta, dm2_21, dm2_31])

        largest_masses = unscaled_masses.max(axis=1)
        scales = np.sqrt(squared_scales) / np.where(largest_masses > 0, largest_masses, 1)
        return Spectrum(
            values, ratios, masses * np.sqrt(squared_scales)[:, None], M * scales[:, None, None], scales
        )

    def build_bounds(self, point_count: int) -> Bounds:
        """Return the bounds on a batch of points."""
        lower, upper = self.model.build_bounds(point_count)
        lowest_scale, highest_scale = np.full((point_count, 2), LOG_SCALE_BOUNDS).T
        return Bounds(np.column_stack([lower, lowest_scale]), np.column_stack([upper, highest_scale]))

    def build_coarse_problem(self, theta23_offset: float, tolerance_factors: FloatArray) -> LossProblem:
        """Return a least-squares problem whose minima lie near those of χ², in far wider basins.

        It ignores δ and the scale, so its points are the coordinates of the model alone. Its target for θ23
        is 45° ± `theta23_offset` (radians), so that the starts divide between the two octants. The four
        `tolerance_factors` multiply the tolerances of the three angles and of the logarithms.
        """
        best = self.likelihood.best
        target_angles = np.arcsin(np.sqrt(best[MIXING_ANGLES]))
        target_angles[Quantity.THETA23] = theta23_offset
        *angle_tolerances, log_tolerance = tolerance_factors * COARSE_TOLERANCES

        def compute_residuals(coordinates: FloatArray) -> FloatArray:
            spectrum = self.predict_observables(np.column_stack([coordinates, np.zeros(len(coordinates))]))
            angles = np.arcsin(np.sqrt(spectrum.values[:, MIXING_ANGLES]))
            angles[:, Quantity.THETA23] = abs(angles[:, Quantity.THETA23] - np.pi / 4)
            relative_splittings = spectrum.values[:, [Quantity.DM2_21]] / best[Quantity.DM2_21]
            logarithms = [
                np.log(np.maximum(relative_splittings, MIN_RELATIVE_VALUE)),
                np.log(spectrum.ratios[:, self._ratio_columns] / self._ratio_values),
                np.maximum(self.compute_excesses(spectrum), 0),
            ]
            return np.hstack(
                [(angles - target_angles) / angle_tolerances, np.hstack(logarithms) / log_tolerance]
            )

        def compute_loss(residuals: FloatArray) -> Loss:
            return Loss(np.square(residuals).sum(axis=1), 2 * residuals, np.full(residuals.shape, 2.0))

        return LossProblem(compute_residuals, compute_loss, np.zeros(0, dtype=bool), 0)

    def build_chi2_problem(self, precision: float) -> LossProblem:
        """Return the problem of χ², with the limits and mass ratios resolved to a relative `precision`."""
        ratio_errors = np.maximum(self._ratio_errors, precision * self._ratio_values)

        def compute_loss(predictions: FloatArray) -> Loss:
            loss = compute_oscillation_loss(self.likelihood, predictions[:, :OSCILLATION_COUNT])
            pulls = (predictions[:, OSCILLATION_COUNT:] - self._ratio_values) / ratio_errors
            curvatures = np.broadcast_to(2 / ratio_errors**2, pulls.shape)
            return Loss(
                loss.value + np.square(pulls).sum(axis=1),
                np.hstack([loss.gradient, 2 * pulls / ratio_errors]),
                np.hstack([loss.curvature, curvatures]),
            )

        is_equality = np.zeros(len(self._limits), dtype=bool)
        return LossProblem(self.evaluate, compute_loss, is_equality, 2 / precision**2, subtract_values)

    def evaluate(self, points: FloatArray) -> FloatArray:
        """Return the predictions of `fitted_names`, followed by the excess over each mass limit."""
        spectrum = self.predict_observables(points)
        return np.hstack(
            [spectrum.values, spectrum.ratios[:, self._ratio_columns], self.compute_excesses(spectrum)]
        )

    def compute_excesses(self, spectrum: Spectrum) -> FloatArray:
        """Return ln(mass / limit) + LIMIT_MARGIN for each limit."""
        electron_column = abs(spectrum.matrices[:, :, 0])
        masses = {
            "m_nu": np.sqrt(np.square(electron_column).sum(axis=1)),
            "m_sum": spectrum.masses.sum(axis=1),
            "m_bb": electron_column[:, 0],
        }
        relative_masses = np.column_stack([masses[name] / limit for name, limit in self._limits.items()])
        excesses: FloatArray = np.log(np.maximum(relative_masses, MIN_RELATIVE_VALUE))
        return excesses + LIMIT_MARGIN

    def compute_chi2(self, spectrum: Spectrum) -> FloatArray:
        """Return χ² (n,) of the oscillation parameters and the fitted mass ratios."""
        ratio_chi2: FloatArray = np.square(self._compute_ratio_pulls(spectrum)).sum(axis=1)
        return self.likelihood.compute_chi2(spectrum.values) + ratio_chi2

    def compute_pulls(self, spectrum: Spectrum) -> FloatArray:
        """Return the pulls of `fitted_names`."""
        return np.hstack(
            [self.likelihood.compute_pulls(spectrum.values), self._compute_ratio_pulls(spectrum)]
        )

    def build_range_problem(self) -> LossProblem:
        """Return the problem of χ² with the allowed ranges as further constraints."""

        def evaluate(points: FloatArray) -> FloatArray:
            spectrum = self.predict_observables(points)
            violations = self.compute_range_violations(spectrum, RANGE_PRECISION) + RANGE_MARGIN
            return np.hstack([spectrum.values, spectrum.ratios[:, self._ratio_columns], violations])

        compute_loss = self.build_chi2_problem(RANGE_PRECISION).compute_loss
        is_equality = np.zeros(len(self.fitted_names) + len(self._limits), dtype=bool)
        return LossProblem(evaluate, compute_loss, is_equality, RANGE_PENALTY_WEIGHT, subtract_values)

    def compute_range_violations(self, spectrum: Spectrum, precision: float = 0) -> FloatArray:
        """Return by how many errors each fitted observable exceeds its range, and each mass its limit.

        The mass ratios are allowed within `data.sigma` errors, which are at least the relative `precision`.
        """
        violations = []
        for quantity, intervals in enumerate(self._intervals):
            offsets = spectrum.values[:, [quantity]] - intervals.mean(axis=1)
            if quantity == Quantity.DELTA:
                offsets = wrap_degrees(offsets)
            distances = abs(offsets) - np.ptp(intervals, axis=1) / 2
            violations.append(distances.min(axis=1) / self.likelihood.errors[quantity])
        ratio_errors = np.maximum(self._ratio_errors, precision * self._ratio_values)
        ratio_deviations = spectrum.ratios[:, self._ratio_columns] - self._ratio_values
        violations.append(abs(ratio_deviations) / ratio_errors - self._sigma)
        violations.append((self.compute_excesses(spectrum) - LIMIT_MARGIN) / LIMIT_ERROR)
        return np.column_stack(violations)

    def tabulate_points(self, points: FloatArray) -> pd.DataFrame:
        """Return χ², whether all ranges hold, the parameters and the observables of each point."""
        spectrum = self.predict_observables(points)
        summary = {
            "chi2": self.compute_chi2(spectrum),
            "in_ranges": (self.compute_range_violations(spectrum) <= 0).all(axis=1),
        }
        observable_table = self.tabulate_observables(spectrum)
        reserved_names = {*summary, "start_count", *observable_table}
        names = [f"parameter_{name}" if name in reserved_names else name for name in self.model.names]
        parameters = pd.DataFrame(self.model.decode(points[:, :-1]), columns=names)
        table = pd.concat([pd.DataFrame(summary), parameters, observable_table], axis=1)
        table.attrs["likelihood"] = self.data.likelihood
        return table

    def tabulate_observables(self, spectrum: Spectrum) -> pd.DataFrame:
        """Return `observables`, then m_bb and the phases of Majorana neutrinos, then MASS_RATIOS."""
        table = observables(spectrum.matrices, self.data.ordering)
        columns = {}
        if self.model.kind == "majorana":
            columns["m_bb"] = abs(spectrum.matrices[:, 0, 0])
            delta = table["delta_cp"].to_numpy()
            columns |= compute_majorana_phases(spectrum.matrices, self.data.ordering, delta)
        if self.model.has_charged_leptons:
            columns |= dict(zip(MASS_RATIOS, spectrum.ratios.T, strict=True))
        return pd.concat([table, pd.DataFrame(columns)], axis=1)

    def _compute_ratio_pulls(self, spectrum: Spectrum) -> FloatArray:
        pulls: FloatArray = (
            spectrum.ratios[:, self._ratio_columns] - self._ratio_values
        ) / self._ratio_errors
        return pulls


def subtract_values(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the difference of two results of `ModelProblem.evaluate`, with that of δ on [-180°, 180°)."""
    difference = first - second
    delta_difference = difference[..., Quantity.DELTA]
    delta_difference -= FULL_TURN * (delta_difference / FULL_TURN).round()
    return difference


def _normalise_masses(masses: FloatArray) -> FloatArray:
    """Return masses (n, 3) in units of the largest, and at least MIN_RELATIVE_VALUE."""
    largest = masses.max(axis=1, keepdims=True)
    return np.maximum(masses / np.where(largest > 0, largest, 1), MIN_RELATIVE_VALUE)


def _check_mass_ratios(mass_ratios: MassRatios | None, model: FlavourModel) -> dict[str, tuple[float, float]]:
    if mass_ratios is None:
        return {}
    check_instance("mass_ratios", mass_ratios, Mapping, "a dict such as {'me_over_mmu': (0.0048, 0.0002)}")
    checked = {}
    for name, measurement in mass_ratios.items():
        check_choice("key of mass_ratios", name, MASS_RATIOS)
        value, error = check_array(f"mass_ratios[{name!r}]", measurement, (2,)).tolist()
        if not (0 < value < 1 and error > 0):
            raise ValueError(
                f"mass_ratios[{name!r}] must be (value, error) with 0 < value < 1 and error > 0, "
                f"not ({value:g}, {error:g})."
            )
        checked[name] = (value, error)
    if checked and not model.has_charged_leptons:
        raise ValueError("mass_ratios needs a model that returns the pair (M_nu, M_e).")
    return checked
