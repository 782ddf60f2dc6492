"""From parameters to a Dirac mass matrix (Eqs. 7-11), and from a mass matrix to observables (Eqs. 12-18)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from latentphys._utils.validation import check_array, check_choice

from ._data.oscillation_data import select_columns, select_quantities
from ._data.quantities import (
    FULL_TURN,
    MIXING_ANGLES,
    ORDERINGS,
    QUANTITIES,
    SPLITTINGS,
    ComplexArray,
    FloatArray,
    Ordering,
    Quantity,
)

ROTATION = ["theta12_R", "theta23_R", "theta13_R", "delta_R", "phi2_R", "phi3_R"]
"""The three angles and three phases of the right-handed rotation V^R (Eq. 9), in degrees."""

ENTRIES = [f"{row}{column}" for row in "123" for column in "123"]
"""The labels "11" to "33" of the entries of a flattened mass matrix."""

OBSERVABLES = pd.Index([*QUANTITIES[:4], "jarlskog", *QUANTITIES[4:], "m_nu", "m_lightest", "m_sum"])
# The positions of the mass states 1, 2 and 3 among singular values in descending order.
STATE_ORDER = {"normal": [2, 1, 0], "inverted": [1, 0, 2]}
# α_jk is the phase of the complex mass j relative to mass k. The indices count from zero.
MAJORANA_PHASES = {"alpha21": (1, 0), "alpha31": (2, 0), "alpha32": (2, 1)}

# Each of these lies a few orders of magnitude above the rounding error of the singular value decomposition.
MIN_RELATIVE_SPLITTING = 1e-12  # below it, two squared masses are equal and their mixing is undefined
MIN_COS2_THETA13 = 1e-14  # below it, θ12 and θ23 are undefined
MIN_CP_INVARIANT = 1e-10  # below it, an angle is 0 or 90° and δ is undefined
MIN_RELATIVE_TERM = 1e-10  # below it, a contribution to M_ee vanishes and its phase is undefined
MIN_SIN_DELTA = 1e-7  # below it, CP is conserved; otherwise rounding would turn 0° into 359.99°
PHASE_DECIMALS = 6  # so that -1e-9° is reported as 0° and not as 360°


class MassBasis(NamedTuple):
    """The solution of M†M = U m² U†: `masses` (n, 3) and `U` (n, 3, 3), for the states 1, 2, 3."""

    masses: FloatArray
    U: ComplexArray


class MixingParameters(NamedTuple):
    """The rephasing invariants of mixing matrices, each of shape (n,)."""

    sin2_theta12: FloatArray
    sin2_theta23: FloatArray
    sin2_theta13: FloatArray
    cp_invariant: ComplexArray  # exp(iδ) J / sin δ, whose argument is δ


def build_unitary(angles: FloatArray, delta: FloatArray) -> ComplexArray:
    """Return the matrices (n, 3, 3) of Eq. 7 for θ12, θ23, θ13 (n, 3) and δ (n,), in radians."""
    s12, s23, s13 = np.sin(angles.T)
    c12, c23, c13 = np.cos(angles.T)
    z = s13 * np.exp(1j * delta)
    rows = [
        [c12 * c13, s12 * c13, z.conj()],
        [-s12 * c23 - c12 * s23 * z, c12 * c23 - s12 * s23 * z, c13 * s23],
        [s12 * s23 - c12 * c23 * z, -c12 * s23 - s12 * c23 * z, c13 * c23],
    ]
    return np.array(rows).transpose(2, 0, 1)


def build_pmns(values: ArrayLike | pd.DataFrame) -> ComplexArray:
    """Return the PMNS matrices of oscillation parameters, in the standard parametrisation (Eq. 7).

    Parameters
    ----------
    values : DataFrame, Series, or array_like of shape (6,) or (n, 6)
        `QUANTITIES`, by name or in that order.

    Returns
    -------
    ndarray of complex, shape (n, 3, 3)
        The rows are the flavours e, μ, τ. There are no Majorana phases.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> U = neutrinos.build_pmns(neutrinos.load_data().table["best"])
    >>> abs(U[0, 0]).round(2)
    array([0.82, 0.55, 0.15])
    """
    quantities = select_quantities("values", values)
    angles = np.arcsin(np.sqrt(quantities[:, MIXING_ANGLES]))
    return build_unitary(angles, np.radians(quantities[:, Quantity.DELTA]))


def compute_splittings(values: ArrayLike | pd.DataFrame) -> FloatArray:
    """Return m_i² - m_lightest² of the three mass states, for either ordering (Eqs. 10 and 11).

    Parameters
    ----------
    values : DataFrame, Series, or array_like of shape (6,) or (n, 6)
        `QUANTITIES`, by name or in that order.

    Returns
    -------
    ndarray, shape (n, 3)
        In eV². The entry of the lightest state is zero.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> neutrinos.compute_splittings([0.3, 0.5, 0.02, 270, 1e-4, -2.4e-3])
    array([[0.0024, 0.0025, 0.    ]])
    """
    return offset_splittings(select_quantities("values", values)[:, SPLITTINGS])


def offset_splittings(splittings: FloatArray) -> FloatArray:
    """Return m_i² - m_lightest² (n, 3) for Δm²21 and Δm²31 (n, 2)."""
    relative_to_first = np.column_stack([np.zeros(len(splittings)), splittings])
    lightest_relative_to_first = np.minimum(splittings[:, [1]], 0)
    return relative_to_first - lightest_relative_to_first


def mass_matrices(parameters: pd.DataFrame) -> ComplexArray:
    """Return the Dirac mass matrices M = V^R diag(m) U† (Eqs. 8 and 9).

    Parameters
    ----------
    parameters : DataFrame
        A row for each matrix, with the columns of `draw`: `QUANTITIES`, `ROTATION` and ``m_lightest``.

    Returns
    -------
    ndarray of complex, shape (n, 3, 3)
        In eV, with the columns e, μ, τ.

    Raises
    ------
    ValueError
        If a column is missing or a value is not finite.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> neutrinos.mass_matrices(neutrinos.draw(5)).shape
    (5, 3, 3)
    """
    values = select_columns("parameters", parameters, QUANTITIES)
    rotation = np.radians(select_columns("parameters", parameters, ROTATION))
    lightest = select_columns("parameters", parameters, ["m_lightest"])
    angles, delta, phases = rotation[:, :3], rotation[:, 3], rotation[:, 4:]
    splittings = compute_splittings(values)
    # The lightest mass keeps its sign, which the optimiser may have changed.
    masses = np.where(splittings == 0, lightest, np.sqrt(lightest**2 + splittings)).astype(complex)
    masses[:, 1:] *= np.exp(1j * phases)
    matrices: ComplexArray = (build_unitary(angles, delta) * masses[:, None]) @ build_pmns(values).conj().mT
    return matrices


def diagonalise_matrices(matrices: ComplexArray, ordering: Ordering | None) -> MassBasis:
    """Solve Eq. 13. Without an `ordering`, states 1 and 2 are the pair that is closest in m²."""
    _, masses, U_dagger = np.linalg.svd(matrices)
    if ordering is not None:
        order = STATE_ORDER[ordering]
        return MassBasis(masses[:, order], U_dagger[:, order].conj().mT)
    upper_gap, lower_gap = -np.diff(masses**2).T
    is_inverted = upper_gap < lower_gap
    orders = np.where(is_inverted[:, None], STATE_ORDER["inverted"], STATE_ORDER["normal"])
    rows = np.arange(len(matrices))[:, None]
    return MassBasis(masses[rows, orders], U_dagger[rows, orders].conj().mT)


def compute_mixing_parameters(U: ComplexArray) -> MixingParameters:
    """Return the angles (Eq. 14) and the CP invariant of mixing matrices (n, 3, 3). All are finite."""
    e2, e3, mu2, mu3, tau3 = U[:, 0, 1], U[:, 0, 2], U[:, 1, 1], U[:, 1, 2], U[:, 2, 2]
    sin2_theta13 = np.minimum(abs(e3) ** 2, 1)
    cos2_theta13 = np.maximum(abs(mu3) ** 2 + abs(tau3) ** 2, MIN_COS2_THETA13)
    sin2_theta12 = np.minimum(abs(e2) ** 2 / cos2_theta13, 1)
    sin2_theta23 = abs(mu3) ** 2 / cos2_theta13
    # Eq. 17 keeps only the imaginary part of this, and so cannot distinguish δ from 180° - δ.
    cp_invariant = e2 * mu3 * (e3 * mu2).conj() + sin2_theta12 * sin2_theta13 * cos2_theta13 * sin2_theta23
    return MixingParameters(sin2_theta12, sin2_theta23, sin2_theta13, cp_invariant)


def compute_majorana_phases(
    matrices: ComplexArray, ordering: Ordering, delta: FloatArray
) -> dict[str, FloatArray]:
    """Return MAJORANA_PHASES in degrees on [0, 360), for symmetric matrices and their δ in degrees.

    M_ee is the sum of three terms m_i |U_ei|² exp(iφ_i) with φ = (0, -α21, 2δ - α31), up to a common phase.
    A phase is NaN if one of its two terms vanishes.
    """
    masses, U = diagonalise_matrices(matrices, ordering)
    complex_masses = np.einsum("nji,njk,nki->ni", U, matrices, U)
    terms = complex_masses * U[:, 0].conj() ** 2
    phases = -np.angle(terms, deg=True)
    phases[:, 2] += 2 * delta
    phases[abs(terms) <= MIN_RELATIVE_TERM * masses.max(axis=1, keepdims=True)] = np.nan
    differences = {name: phases[:, j] - phases[:, k] for name, (j, k) in MAJORANA_PHASES.items()}
    return {name: difference.round(PHASE_DECIMALS) % FULL_TURN for name, difference in differences.items()}


def check_matrices(matrices: ArrayLike) -> ComplexArray:
    """Return the argument `matrices`, of shape (3, 3) or (n, 3, 3), as a finite array (n, 3, 3)."""
    array = check_array("matrices", matrices, dtype=complex)
    if array.shape[-2:] != (3, 3) or array.ndim not in (2, 3):
        raise ValueError(f"matrices must have shape (3, 3) or (n, 3, 3), not {array.shape}.")
    return array.reshape(-1, 3, 3)


def observables(matrices: ArrayLike, ordering: Ordering | None = None) -> pd.DataFrame:
    """Return the masses and mixing parameters of neutrino mass matrices (Eqs. 12-18).

    The convention is M†M = U m² U†, so a Dirac matrix is V^R m U† and a Majorana matrix is U* m U†. For a
    matrix written as U m V† or U m Uᵀ, pass its conjugate transpose.

    Parameters
    ----------
    matrices : array_like, shape (3, 3) or (n, 3, 3)
        In eV, with the columns e, μ, τ.
    ordering : {"normal", "inverted"}, optional
        How to label the mass states. By default, states 1 and 2 are the pair that is closest in m².

    Returns
    -------
    DataFrame
        A row for each matrix, with the columns ``sin2_theta12``, ``sin2_theta23``, ``sin2_theta13``,
        ``delta_cp`` (degrees on [0, 360)), ``jarlskog``, ``dm2_21``, ``dm2_31`` (eV²), ``m_nu``,
        ``m_lightest`` and ``m_sum`` (eV). A value that the matrix leaves undefined is NaN: δ when an angle
        is 0 or 90°, and the angles between states of equal mass.

    Raises
    ------
    ValueError
        If `matrices` has another shape, or holds NaN or infinity.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> parameters = neutrinos.draw(1).assign(delta_cp=10.0)
    >>> neutrinos.observables(neutrinos.mass_matrices(parameters))["delta_cp"].round(6).item()
    10.0
    """
    stack = check_matrices(matrices)
    if ordering is not None:
        check_choice("ordering", ordering, ORDERINGS)
    masses, U = diagonalise_matrices(stack, ordering)
    squares = masses.T**2
    minimum_splitting = MIN_RELATIVE_SPLITTING * squares.max(axis=0, initial=0)
    splits_12, splits_23, splits_31 = abs(squares - squares[[1, 2, 0]]) > minimum_splitting

    mixing = compute_mixing_parameters(U)
    has_theta13 = splits_23 & splits_31
    has_theta23 = has_theta13 & (1 - mixing.sin2_theta13 > MIN_COS2_THETA13)
    has_theta12 = has_theta23 & splits_12
    invariant = mixing.cp_invariant
    has_delta = has_theta12 & (abs(invariant) > MIN_CP_INVARIANT)
    invariant.imag *= abs(invariant.imag) > MIN_SIN_DELTA * abs(invariant)
    jarlskog = (U[:, 0, 0] * U[:, 1, 1] * (U[:, 0, 1] * U[:, 1, 0]).conj()).imag  # Eq. 15

    columns = {
        "sin2_theta12": np.where(has_theta12, mixing.sin2_theta12, np.nan),
        "sin2_theta23": np.where(has_theta23, mixing.sin2_theta23, np.nan),
        "sin2_theta13": np.where(has_theta13, mixing.sin2_theta13, np.nan),
        "delta_cp": np.where(has_delta, np.angle(invariant, deg=True) % FULL_TURN, np.nan),
        "jarlskog": np.where(has_theta13 & splits_12, jarlskog, 0),
        "dm2_21": squares[1] - squares[0],
        "dm2_31": squares[2] - squares[0],
        "m_nu": np.linalg.norm(stack[:, :, 0], axis=1),  # Eq. 18 is the norm of the electron column
        "m_lightest": masses.min(axis=1),
        "m_sum": masses.sum(axis=1),
    }
    return pd.DataFrame(np.column_stack(list(columns.values())), columns=OBSERVABLES.copy())
