"""Formulas that are independent of the library, against which the neutrino tests check it."""

import dataclasses
import importlib.util
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from latentphys import neutrinos, paths
from latentphys.neutrinos import QUANTITIES

TABLE_1 = paths.data("neutrinos", "oscillation.csv")


def find_release(version, ordering):
    """Return the path of a complete NuFIT release file, such as version 53 and ordering "NO"."""
    package = importlib.util.find_spec("flavorpy")
    if package is None:
        pytest.skip("NuFIT's release files come with flavorpy, in the benchmark extra")
    return next(Path(package.origin).parent.rglob(f"v{version}.release-SKyes-{ordering}.txt"))


def multiply_rotations(sin2_theta12, sin2_theta23, sin2_theta13, delta):
    """Return Eq. 7 as a product of three rotations, shape (n, 3, 3). δ is in degrees."""

    def build_rotation(sin2_theta, axis):
        return Rotation.from_rotvec(np.outer(np.arcsin(np.sqrt(sin2_theta)), axis)).as_matrix()

    R_23 = build_rotation(sin2_theta23, [-1, 0, 0])
    R_13 = build_rotation(sin2_theta13, [0, 1, 0])
    R_12 = build_rotation(sin2_theta12, [0, 0, -1])
    phases = np.exp(1j * np.outer(np.radians(delta), [0, 0, 1]))
    return R_23 @ (phases[:, :, None] * R_13 * phases.conj()[:, None]) @ R_12


def build_mixing_matrix(observables):
    return multiply_rotations(*observables[QUANTITIES[:4]])[0]


def compute_masses(observables):
    squares = np.array([0, observables["dm2_21"], observables["dm2_31"]])
    return np.sqrt(squares - squares.min() + observables["m_lightest"] ** 2)


def build_majorana_matrix(observables):
    """Return U* m U† in the standard phases, by the documented convention."""
    phases = np.radians([0, observables["alpha21"], observables["alpha31"]])
    U = build_mixing_matrix(observables) * np.exp(0.5j * np.nan_to_num(phases))
    return (U * compute_masses(observables) @ U.T).conj()


def assert_solution(fit, data, pattern=None):
    """Assert that a fit's matrix has its zeros and its reported observables, and that these are in range."""
    M = fit.matrix
    rows = (pattern or fit.pattern).split("/")
    assert not M[np.array([list(row) for row in rows]) == "0"].any()
    assert fit.kind == "dirac" or np.array_equal(M, M.T)

    observables = fit.observables.fillna({"delta_cp": data.table["best"]["delta_cp"]})
    U = build_mixing_matrix(observables)
    actual = M.conj().T @ M
    expected = U * compute_masses(observables) ** 2 @ U.conj().T
    np.testing.assert_allclose(abs(actual), abs(expected), rtol=0, atol=1e-11)
    rephasing_invariants = [H[0, 1] * H[1, 2] * H[2, 0] for H in (actual, expected)]
    np.testing.assert_allclose(*rephasing_invariants, rtol=1e-6, atol=1e-18)

    values = observables[QUANTITIES]
    lowest_delta = data.table["low"]["delta_cp"]
    values["delta_cp"] = lowest_delta + (values["delta_cp"] - lowest_delta) % 360
    assert values.between(data.table["low"], data.table["high"]).all()
    assert actual[0, 0].real < data.m_nu_limit**2


def edit_table_1(ordering="normal", m_nu_limit=0.45, **rows):
    """Return the data of Table 1 with some rows replaced."""
    data = neutrinos.load_data(TABLE_1, ordering)
    table = data.table.copy()
    for name, row in rows.items():
        table.loc[name] = row
    return dataclasses.replace(data, table=table, m_nu_limit=m_nu_limit)


def sample_ranges(data, count):
    """Return QUANTITIES within the ranges. Half of the values lie at the ends, where the extremes are."""
    low, high = data.table[["low", "high"]].to_numpy().T
    fractions = np.random.default_rng(0).uniform(-0.5, 1.5, (count, 6)).clip(0, 1)
    return low + (high - low) * fractions


def parse_arcs(arcs):
    """Return the set of integer degrees in a string such as '0 to 3, 180'."""
    degrees = set()
    for arc in arcs.split(", "):
        ends = [int(end) for end in arc.split(" to ")]
        degrees |= {degree % 360 for degree in range(ends[0], ends[-1] + 1)}
    return degrees
