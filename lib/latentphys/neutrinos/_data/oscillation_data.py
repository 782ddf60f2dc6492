"""The measured oscillation parameters and the limits on masses, and their comparison with a prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from latentphys._utils.validation import check_array, check_choice, check_instance, check_real

from .likelihood import Likelihood
from .profiles import Profile, Summary, build_gaussian_profile
from .quantities import (
    FULL_TURN,
    LIMITED_MASSES,
    ORDERINGS,
    QUANTITIES,
    SUMMARY_COLUMNS,
    BoolArray,
    FloatArray,
    Ordering,
)

MAX_MASS_LIMIT = 10  # eV; a larger number is almost certainly in meV


class _PhysicalRange(NamedTuple):
    """The values that a quantity can take in the expected unit, which `unit` describes in errors."""

    minimum: float
    maximum: float
    unit: str


@dataclass(frozen=True, eq=False)
class OscillationData:
    """A global fit for one mass ordering, as returned by `load_data`.

    Attributes
    ----------
    ordering : {"normal", "inverted"}
        The mass ordering.
    table : DataFrame
        A row for each of `QUANTITIES`. The columns are the best fit (``best``), the 1σ errors (``minus``,
        ``plus``) and the allowed range (``low``, ``high``). δ is in degrees and the splittings are in eV².
    m_nu_limit : float
        The upper limit in eV on the effective mass of β decay (Eq. 18).
    limits : dict of str to float
        Upper limits in eV on ``m_sum`` and ``m_bb``, if any.
    tabulated : dict
        The χ² profiles from which `table` was derived, if any. A row of `table` that has been edited is
        treated as Gaussian instead.
    theta23_delta_table : DataFrame or None
        Δχ² with a row for each sin²θ23 and a column for each δ, if the data have such a table.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> data = neutrinos.load_data()
    >>> data.likelihood
    'sum of profiles'
    >>> data.chi2([0.3088, 0.5, 0.02249, 270, 7.537e-5, 2.521e-3]).round(1)
    array([5.8])
    """

    ordering: Ordering
    table: pd.DataFrame
    m_nu_limit: float
    limits: Mapping[str, float] = field(default_factory=dict)
    tabulated: Mapping[str, Profile] = field(default_factory=dict, repr=False)
    theta23_delta_table: pd.DataFrame | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        """Check that the numbers are consistent and in the expected units."""
        check_choice("ordering", self.ordering, ORDERINGS)
        check_instance("table", self.table, pd.DataFrame)
        check_real("m_nu_limit", self.m_nu_limit)
        for name in ("limits", "tabulated"):
            check_instance(name, getattr(self, name), Mapping, "a dict")
        check_instance("theta23_delta_table", self.theta23_delta_table, (pd.DataFrame, type(None)))
        rows = check_array("table", self.table, (len(QUANTITIES), len(SUMMARY_COLUMNS)))
        summaries = {name: Summary(*row) for name, row in zip(QUANTITIES, rows, strict=True)}
        for name, physical_range in _get_physical_ranges(self.ordering, summaries["dm2_21"].high).items():
            _check_summary(name, summaries[name], physical_range)
        for name, limit in self.mass_limits.items():
            if name not in LIMITED_MASSES:
                raise ValueError(f"limits can bound {', '.join(LIMITED_MASSES)}, but not {name!r}.")
            check_real(f"limits: the limit on {name} in eV", limit, 0, MAX_MASS_LIMIT, exclude_minimum=True)

    @property
    def mass_limits(self) -> dict[str, float]:
        """Every upper limit in eV, including that on ``m_nu``, by the name of the mass."""
        return {"m_nu": self.m_nu_limit, **self.limits}

    @property
    def profiles(self) -> dict[str, Profile]:
        """The χ² profile of each of `QUANTITIES`, with its allowed ``.intervals`` of shape (k, 2)."""
        profiles = {}
        for name, row in zip(QUANTITIES, self.table.to_numpy(float), strict=True):
            if name in self.tabulated and np.array_equal(self.tabulated[name].row, row):
                profiles[name] = self.tabulated[name]
            else:
                profiles[name] = build_gaussian_profile(row, is_periodic=name == "delta_cp")
        return profiles

    @property
    def sigma(self) -> float:
        """The confidence level of the allowed ranges, in standard deviations."""
        return max(profile.sigma for profile in self.profiles.values())

    @property
    def gaussian_quantities(self) -> list[str]:
        """The quantities whose χ² follows from their 1σ errors, for lack of a tabulated profile."""
        return [name for name, profile in self.profiles.items() if profile is not self.tabulated.get(name)]

    @property
    def likelihood(self) -> str:
        """The form of `chi2`: "sum of profiles", "profiles and θ23–δ table" or "Gaussian errors"."""
        gaussian = self.gaussian_quantities
        if gaussian == QUANTITIES:
            return "Gaussian errors"
        name = "profiles and θ23–δ table" if self._is_correlated else "sum of profiles"
        return f"{name}, with Gaussian errors for {', '.join(gaussian)}" if gaussian else name

    @property
    def _is_correlated(self) -> bool:
        if self.theta23_delta_table is None:
            return False
        return {"sin2_theta23", "delta_cp"}.isdisjoint(self.gaussian_quantities)

    def build_likelihood(self) -> Likelihood:
        """Return χ² as an object for repeated evaluation, which does not validate its arguments."""
        table = self.theta23_delta_table if self._is_correlated else None
        return Likelihood(list(self.profiles.values()), table)

    def allows(self, predicted: pd.DataFrame) -> BoolArray:
        """Test whether predictions lie in every allowed range and below every limit.

        Parameters
        ----------
        predicted : DataFrame
            A row for each prediction, as from `observables`. A δ that is NaN is allowed. A limit applies
            only if its mass has a column.

        Returns
        -------
        ndarray of bool, shape (n,)
        """
        values = select_quantities("predicted", check_instance("predicted", predicted, pd.DataFrame))
        is_allowed = np.ones(len(values), dtype=bool)
        for name, limit in self.mass_limits.items():
            if name in predicted:
                is_allowed &= predicted[name].to_numpy() < limit
        for (name, profile), column in zip(self.profiles.items(), values.T, strict=True):
            low, high = profile.intervals.T
            offsets = column[:, None] - low
            if name == "delta_cp":
                offsets = np.nan_to_num(offsets % FULL_TURN)
            is_allowed &= ((offsets >= 0) & (offsets <= high - low)).any(axis=1)
        return is_allowed

    def chi2(self, values: ArrayLike | pd.DataFrame) -> FloatArray:
        """Return Δχ² from the best fit of this ordering, in the form that `likelihood` names.

        Beyond the end of its table, each profile rises monotonically as a Gaussian tail.

        Parameters
        ----------
        values : DataFrame, or array_like of shape (6,) or (n, 6)
            `QUANTITIES`, as columns or in that order. A δ that is NaN contributes nothing.

        Returns
        -------
        ndarray, shape (n,)
        """
        return self.build_likelihood().compute_chi2(select_quantities("values", values))


def select_quantities(name: str, values: object) -> FloatArray:
    """Return the argument `name`, a table, a labelled row or an array, as QUANTITIES of shape (n, 6)."""
    if isinstance(values, pd.Series) and set(QUANTITIES) <= set(values.index):
        values = values[QUANTITIES]
    elif isinstance(values, pd.DataFrame):
        values = select_columns(name, values, QUANTITIES, finite=False)
    array = np.atleast_2d(check_array(name, values, finite=False))
    return check_array(name, array, ("n", len(QUANTITIES)), finite=False)


def select_columns(name: str, table: pd.DataFrame, columns: list[str], finite: bool = True) -> FloatArray:
    """Return some columns of the argument `name` as an array, or raise an error that names those missing."""
    check_instance(name, table, pd.DataFrame)
    missing = [column for column in columns if column not in table]
    if missing:
        raise ValueError(f"{name} needs the columns {', '.join(missing)}.")
    return check_array(name, table[columns].to_numpy(), finite=finite)


def _get_physical_ranges(ordering: Ordering, largest_dm2_21: float) -> dict[str, _PhysicalRange]:
    # States 1 and 2 are by definition the closest pair, so |Δm²31| is at least twice Δm²21.
    smallest_dm2_31 = 2 * largest_dm2_21
    dm2_31_range = (smallest_dm2_31, 1.0) if ordering == "normal" else (-1.0, -smallest_dm2_31)
    sine_squared = _PhysicalRange(0, 1, "sin², not an angle")
    return {
        "sin2_theta12": sine_squared,
        "sin2_theta23": sine_squared,
        "sin2_theta13": sine_squared,
        "delta_cp": _PhysicalRange(-FULL_TURN, 2 * FULL_TURN, "degrees"),
        "dm2_21": _PhysicalRange(1e-9, 1e-2, "eV²"),
        "dm2_31": _PhysicalRange(*dm2_31_range, "eV²"),
    }


def _check_summary(name: str, summary: Summary, physical: _PhysicalRange) -> None:
    allowed_range = f"{name} [{summary.low:g}, {summary.high:g}]"
    if not (summary.low <= summary.best <= summary.high and summary.low < summary.high):
        raise ValueError(
            f"The best fit of {name}, {summary.best:g}, lies outside the range of {allowed_range}."
        )
    if not (physical.minimum <= summary.low and summary.high <= physical.maximum):
        raise ValueError(
            f"{allowed_range} exceeds [{physical.minimum:g}, {physical.maximum:g}]: "
            f"check its sign and unit ({physical.unit})."
        )
    if not (summary.minus > 0 and summary.plus > 0):
        raise ValueError(
            f"The errors of {name} must be positive, not {summary.minus:g} and {summary.plus:g}."
        )
