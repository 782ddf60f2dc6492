"""A user's function from parameters to mass matrices, evaluated on the unit cube and validated."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from latentphys._utils.validation import check_array, check_callable, check_instance, describe_value

from .._data.quantities import BoolArray, ComplexArray, FloatArray, Kind
from .solver.linearisation import DIFFERENCE_STEP, Bounds

type ModelFunction = Callable[..., ArrayLike | tuple[ArrayLike, ArrayLike]]
type ParameterBounds = Mapping[str, tuple[float, float]]

MAX_PARAMETER_COUNT = 50
MIN_LOGARITHMIC_RATIO = (
    100  # a positive parameter whose bounds differ by this factor is scanned in its logarithm
)
# Points keep these distances from the faces of the cube, where a model may be singular. The upper one also
# keeps the forward differences inside.
LOWER_MARGIN = 1e-10
UPPER_MARGIN = 2 * DIFFERENCE_STEP
PERIODIC_RANGE = (-10, 10)  # in periods; far enough that no point reaches a bound
PERIODICITY_STEP = 1e-5  # of the differences that compare the slopes at the two ends of a range
PERIODICITY_TOLERANCE = 1e-2  # relative to those differences
PROBE_COUNT = 5  # not 3, so that an array (3, 3, n) cannot be mistaken for (n, 3, 3)
MAX_RELATIVE_ASYMMETRY = 1e-6  # allows for the rounding error of inverting a hierarchical matrix
MIN_RELATIVE_MASS_GAP = 1e-12


class LeptonMatrices(NamedTuple):
    """The matrices (n, 3, 3) of a model. `charged_leptons` is None if they are diagonal."""

    neutrinos: ComplexArray
    charged_leptons: ComplexArray | None


class FlavourModel:
    """A model and its bounds. Coordinates have shape (n, `size`), with 0 and 1 at the bounds of a parameter.

    A parameter is periodic if the matrices and their slopes agree at its two bounds, as for a phase on
    (-π, π). Its coordinate then wraps around, so that no minimisation stops at an artificial boundary.
    """

    def __init__(self, function: ModelFunction, bounds: ParameterBounds, kind: Kind) -> None:
        self._function = check_callable("model", function)
        self.bounds = _check_bounds(bounds)
        self.kind = kind
        self.names = list(self.bounds)
        self.size = len(self.names)
        self._lower, self._upper = np.array(list(self.bounds.values())).T
        self.is_logarithmic = (self._lower > 0) & (self._upper >= MIN_LOGARITHMIC_RATIO * self._lower)
        self._origin = self._transform_parameters(self._lower)
        self._width = self._transform_parameters(self._upper) - self._origin

        self.is_periodic: BoolArray = np.zeros(self.size, dtype=bool)
        probes = np.random.default_rng(0).random((PROBE_COUNT, self.size))
        matrices = self.evaluate(probes)
        self.has_charged_leptons = matrices.charged_leptons is not None
        self.check_symmetry(probes, matrices.neutrinos)
        _check_charged_lepton_masses(matrices.charged_leptons)
        self.is_periodic = self._detect_periodicity(probes[0])

    def decode(self, coordinates: FloatArray) -> FloatArray:
        """Return the parameters (n, size) at `coordinates`."""
        wrapped = np.where(self.is_periodic, coordinates % 1, coordinates)
        parameters = self._origin + self._width * wrapped
        return np.exp(parameters, out=parameters, where=self.is_logarithmic)

    def encode(self, parameters: FloatArray) -> FloatArray:
        """Return the coordinates (n, size) of `parameters`."""
        return (self._transform_parameters(parameters) - self._origin) / self._width

    def build_bounds(self, point_count: int) -> Bounds:
        """Return the bounds on the coordinates of a batch."""
        lower = np.where(self.is_periodic, PERIODIC_RANGE[0], LOWER_MARGIN)
        upper = np.where(self.is_periodic, PERIODIC_RANGE[1], 1 - UPPER_MARGIN)
        return Bounds(np.tile(lower, (point_count, 1)), np.tile(upper, (point_count, 1)))

    def subtract_coordinates(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Return the shortest displacement from `second` to `first`."""
        difference = first - second
        return np.where(self.is_periodic, difference - difference.round(), difference)

    def evaluate(self, coordinates: FloatArray) -> LeptonMatrices:
        """Call the model at `coordinates`, and check the shape and the finiteness of its matrices."""
        parameters = self.decode(coordinates)
        try:
            result = self._function(**dict(zip(self.names, parameters.T.copy(), strict=True)))
        except Exception as error:
            error.add_note(
                f"model was called with the keywords {', '.join(self.names)} of bounds, "
                f"each an array of shape ({len(parameters)},)."
            )
            raise
        match result:
            case (M_nu, M_e) if np.shape(M_nu) != (3, 3):  # and so not a list of two matrices
                neutrinos = self._check_matrices("neutrino", M_nu, parameters)
                return LeptonMatrices(neutrinos, self._check_matrices("charged-lepton", M_e, parameters))
            case _:
                return LeptonMatrices(self._check_matrices("neutrino", result, parameters), None)

    def check_symmetry(self, coordinates: FloatArray, M: ComplexArray) -> None:
        """Raise ValueError if one of the neutrino matrices at `coordinates` is Majorana but not symmetric."""
        if self.kind == "dirac":
            return
        is_asymmetric = abs(M - M.mT) > MAX_RELATIVE_ASYMMETRY * abs(M).max(axis=(1, 2), keepdims=True)
        if is_asymmetric.any():
            index, j, k = np.argwhere(is_asymmetric)[0]
            raise ValueError(
                "model returned a Majorana matrix that is not symmetric: "
                f"M[{j}, {k}] is {M[index, j, k]:.4g} and M[{k}, {j}] is {M[index, k, j]:.4g} "
                f"at {self._describe_parameters(self.decode(coordinates)[index])}. "
                "Use the transpose, not the adjoint, in a seesaw formula, or pass kind='dirac'."
            )

    def _check_matrices(self, sector: str, result: object, parameters: FloatArray) -> ComplexArray:
        expected_shape = (len(parameters), 3, 3)
        try:
            matrices = np.asarray(result, dtype=complex)
        except TypeError, ValueError:  # ragged or not numeric
            matrices = np.empty(0, dtype=complex)
        if matrices.shape != expected_shape:
            raise ValueError(
                f"For parameters of shape ({len(parameters)},), model must return {sector} mass matrices as "
                f"numbers of shape {expected_shape}, not {describe_value(result)}. Entry jk is M[:, j, k]. "
                "With charged leptons, it must return the pair (M_nu, M_e)."
            )
        if not np.isfinite(matrices).all():
            index = np.argwhere(~np.isfinite(matrices))[0, 0]
            raise ValueError(
                f"model returned NaN or infinity in the {sector} matrix "
                f"at {self._describe_parameters(parameters[index])}. "
                "Narrow bounds to where the model is defined."
            )
        return matrices

    def _describe_parameters(self, parameters: FloatArray) -> str:
        return ", ".join(f"{name}={value:.6g}" for name, value in zip(self.names, parameters, strict=True))

    def _transform_parameters(self, parameters: FloatArray) -> FloatArray:
        return np.log(parameters, out=parameters.copy(), where=self.is_logarithmic)

    def _detect_periodicity(self, probe: FloatArray) -> BoolArray:
        """Return which parameters are periodic, from four points along each axis through `probe`."""
        positions = [LOWER_MARGIN, PERIODICITY_STEP, 1 - PERIODICITY_STEP, 1 - LOWER_MARGIN]
        coordinates = np.tile(probe, (len(positions), self.size, 1))
        for points, position in zip(coordinates, positions, strict=True):
            np.fill_diagonal(points, position)
        is_periodic = np.ones(self.size, dtype=bool)
        for matrices in self.evaluate(coordinates.reshape(-1, self.size)):
            if matrices is not None:
                start, after_start, before_end, end = matrices.reshape(len(positions), self.size, -1)
                tolerance = PERIODICITY_TOLERANCE * abs(after_start - start).max(axis=1)
                is_periodic &= abs(end - start).max(axis=1) <= tolerance
                is_periodic &= abs((end - before_end) - (after_start - start)).max(axis=1) <= tolerance
        return is_periodic


def _check_bounds(bounds: ParameterBounds) -> dict[str, tuple[float, float]]:
    check_instance("bounds", bounds, Mapping, "a dict such as {'x': (0, 1)}")
    if not 1 <= len(bounds) <= MAX_PARAMETER_COUNT:
        raise ValueError(f"bounds must have 1 to {MAX_PARAMETER_COUNT} parameters, not {len(bounds)}.")
    checked = {}
    for name, ends in bounds.items():
        check_instance("A key of bounds", name, str)
        lower, upper = check_array(f"bounds[{name!r}]", ends, (2,)).tolist()
        if not lower < upper:
            raise ValueError(
                f"bounds[{name!r}] must be (lower, upper) with lower < upper, not ({lower:g}, {upper:g}). "
                "To fix a parameter, use functools.partial."
            )
        checked[name] = (lower, upper)
    return checked


def _check_charged_lepton_masses(matrices: ComplexArray | None) -> None:
    """Raise ValueError if two masses are always equal, since their order defines the flavours e, μ and τ."""
    if matrices is None:
        return
    masses = np.linalg.svdvals(matrices)
    is_degenerate = -np.diff(masses) <= MIN_RELATIVE_MASS_GAP * masses[:, :1]
    if is_degenerate.any(axis=1).all():
        raise ValueError(
            "model returned charged-lepton matrices with two equal masses, so the flavours are undefined. "
            "For diagonal charged leptons, return the neutrino matrices alone."
        )
