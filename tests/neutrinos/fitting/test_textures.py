import numpy as np
import pandas as pd
import pytest

from latentphys import neutrinos
from latentphys.neutrinos import QUANTITIES
from support.neutrino_formulas import (
    TABLE_1,
    assert_solution,
    build_majorana_matrix,
    edit_table_1,
    multiply_rotations,
    parse_arcs,
    sample_ranges,
)

TWO_ZEROS = {
    "A1": "00x/0xx/xxx",
    "A2": "0x0/xxx/0xx",
    "B1": "xx0/x0x/0xx",
    "B2": "x0x/0xx/xx0",
    "B3": "x0x/00x/xxx",
    "B4": "xx0/xxx/0x0",
    "C": "xxx/x0x/xx0",
}


def test_four_zero_texture_matches_closed_form():
    def compute_lightest_mass(values):
        U = multiply_rotations(*values.T[:3], np.full(len(values), 180)).real
        K = (U * np.c_[np.zeros(len(values)), values[:, 4:]][:, None]) @ U.mT
        return np.sqrt(K[:, 0, 2] * K[:, 2, 1] / K[:, 0, 1] - K[:, 2, 2])

    data = neutrinos.load_data(TABLE_1)
    fit = neutrinos.fit_texture("xxx/x00/0x0", data=data)
    assert_solution(fit, data)
    assert fit.chi2 == pytest.approx(((207 - 180) / 20) ** 2, abs=1e-6)
    assert fit.observables["m_lightest"] == pytest.approx(
        compute_lightest_mass(data.table[["best"]].to_numpy().T)[0], 1e-4
    )
    ranges = neutrinos.allowed_ranges("xxx/x00/0x0", data=data)
    masses = compute_lightest_mass(sample_ranges(data, 20000))
    assert [ranges["m_lightest_min"], ranges["m_lightest_max"]] == pytest.approx(
        [masses.min(), masses.max()], 1e-4
    )
    assert ranges["delta_cp"] == "180"


@pytest.mark.parametrize("ordering", ["normal", pytest.param("inverted", marks=pytest.mark.slow)])
def test_majorana_two_zero_textures_match_literature(ordering):
    patterns = neutrinos.pattern_classes("majorana").query("zeros == 2")["pattern"]
    fits = [neutrinos.fit_texture(pattern, ordering, "majorana") for pattern in patterns]
    assert all(4 < fit.chi2 < np.inf for fit in fits if not fit.viable)
    fits = [fit for fit in fits if fit.viable]
    expected = {pattern for name, pattern in TWO_ZEROS.items() if ordering == "normal" or name[0] != "A"}
    assert {fit.pattern for fit in fits} == expected
    for fit in fits:
        assert_solution(fit, neutrinos.load_data(ordering=ordering))


@pytest.mark.parametrize("name", ["A1", "A2"])
def test_two_zero_ranges_match_cross_product(name):
    data = neutrinos.load_data(TABLE_1)
    values = sample_ranges(data, 100000)
    values[:, 3] = np.random.default_rng(1).uniform(145, 349, len(values))
    U = multiply_rotations(*values.T[:4])
    (a, b), (c, d) = np.argwhere(np.triu(neutrinos.parse_pattern(TWO_ZEROS[name])))
    m2 = abs(np.cross(U[:, a] * U[:, b], U[:, c] * U[:, d])) ** 2
    m2 *= (values[:, 4] / (m2[:, 1] - m2[:, 0]))[:, None]
    is_allowed = pd.Series(m2[:, 2] - m2[:, 0]).between(2.479e-3, 2.569e-3).to_numpy() & (m2[:, 0] > 0)
    values = values[is_allowed]
    sums = np.sqrt(m2[is_allowed]).sum(axis=1)
    ranges = neutrinos.allowed_ranges(name, data=data)
    assert 0 <= sums.min() - ranges["m_sum_min"] < 3e-4
    assert 0 <= ranges["m_sum_max"] - sums.max() < 3e-4
    assert ranges["m_bb_max"] == 0
    assert 0 <= ranges["sin2_theta23_max"] + 1e-6 - values[:, 1].max() < 0.01
    scanned = set(values[:, 3].round())
    arcs = parse_arcs(ranges["delta_cp"])
    assert scanned <= arcs and len(arcs - scanned) <= 6


def test_m_bb_of_general_matrix_obeys_triangle_inequality():
    s12, _, s13, _, dm21, dm31 = sample_ranges(neutrinos.load_data(ordering="inverted"), 20000).T
    lowest = ((1 - s13) * ((1 - s12) * np.sqrt(-dm31) - s12 * np.sqrt(dm21 - dm31))).min()
    ranges = neutrinos.allowed_ranges("xxx/xxx/xxx", "inverted", "majorana")
    assert lowest - 1e-4 < ranges["m_bb_min"] <= lowest + 1e-7  # a small third mass lowers it a little
    assert (ranges["delta_cp"], ranges["alpha21"]) == ("226 to 328", "0 to 360")


@pytest.mark.parametrize(
    "pattern, chi2, delta",
    [("A1", 1.19, 230), ("A2", 4.19, 340), ("B2", 4.81, 271), ("xxx/x00/00x", 5.25, 0)],
)
def test_lowest_chi2_against_an_independent_minimisation(pattern, chi2, delta):
    fit = neutrinos.fit_texture(pattern, sigma=3)
    assert_solution(fit, neutrinos.load_data(sigma=3), neutrinos.NAMES.get(pattern))
    assert fit.chi2 == pytest.approx(chi2, abs=0.02)
    assert fit.observables["delta_cp"] == pytest.approx(delta, abs=1.5)
    assert fit.observables["m_sum"] < 0.23
    if fit.kind == "majorana":
        expected = build_majorana_matrix(fit.observables)
        overall_phase = expected[1, 2] / fit.matrix[1, 2]
        np.testing.assert_allclose(fit.matrix * overall_phase, expected, atol=1e-8)


def test_verdicts_follow_the_data():
    near_zero = edit_table_1(delta_cp=[10, 20, 20, -30, 50])
    assert not neutrinos.fit_texture("xxx/x00/00x").viable
    assert_solution(neutrinos.fit_texture("xxx/x00/00x", data=near_zero), near_zero)
    assert neutrinos.allowed_ranges("xxx/x00/00x", data=near_zero)["delta_cp"] == "0"
    assert neutrinos.fit_texture("xxx/x00/0x0", data=near_zero).matrix is None
    assert not neutrinos.fit_texture("xxx/x00/0x0", data=edit_table_1(m_nu_limit=0.015)).viable
    assert neutrinos.fit_texture("xxx/x00/0x0", data=edit_table_1(m_nu_limit=0.0152)).viable
    assert not neutrinos.fit_texture("xxx/xxx/xxx", data=edit_table_1("inverted", m_nu_limit=0.04)).viable


@pytest.mark.parametrize(
    "pattern, low, high", [("xxx/x00/0x0", 180, 300), ("xxx/x00/00x", 0, 90), ("xxx/x00/00x", 200, 360)]
)
def test_a_range_includes_a_cp_conserving_end(pattern, low, high):
    data = edit_table_1(delta_cp=[(low + high) / 2, 30, 30, low, high])
    assert_solution(neutrinos.fit_texture(pattern, data=data), data)


def test_delta_is_undefined_when_a_texture_needs_theta13_to_vanish():
    data = edit_table_1("inverted", sin2_theta13=[0.01, 0.01, 0.01, 0, 0.03])
    fit = neutrinos.fit_texture("xxx/x00/x00", kind="dirac", data=data)
    assert_solution(fit, data)
    assert np.isnan(fit.observables["delta_cp"])
    assert neutrinos.allowed_ranges("xxx/x00/x00", kind="dirac", data=data)["delta_cp"] == "undefined"


@pytest.mark.parametrize("kind", ["dirac", "majorana"])
def test_a_planted_matrix_is_found_in_narrow_ranges_around_it(kind):
    rng = np.random.default_rng(7)
    planted_count = 0
    for pattern in neutrinos.pattern_classes(kind).query("zeros <= 5")["pattern"]:
        M = rng.normal(0, 0.02, (3, 3, 2)) @ [1, 1j]
        M = (M if kind == "dirac" else M + M.T) * ~neutrinos.parse_pattern(pattern)
        reference = neutrinos.observables(M).iloc[0][QUANTITIES]
        width = 0.01 * reference.abs() + [0, 0, 0, 1, 0, 0]
        low = reference - width * rng.choice([0.01, 0.5, 0.99], 6)
        table = pd.DataFrame(
            {"best": low + width / 2, "minus": width, "plus": width, "low": low, "high": low + width}
        )
        if (
            reference.isna().any()
            or table["high"][:3].max() > 1
            or 2.1 * reference["dm2_21"] > abs(reference["dm2_31"])
        ):
            continue
        data = neutrinos.OscillationData("normal" if reference["dm2_31"] > 0 else "inverted", table, 0.45)
        fit = neutrinos.fit_texture(pattern, kind=kind, data=data)
        assert_solution(fit, data)
        assert fit.chi2 <= data.chi2(reference.to_numpy()[None])[0] + 1e-6
        planted_count += 1
    assert planted_count >= 20


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["xxx/x00"], "Malformed pattern 'xxx/x00': it has 2 rows"),
        (["xxx/x0o/0x0"], "row 2 is 'x0o'"),
        (["A1", "normal", "dirac"], "A1 names a Majorana texture"),
        (["A1", "normal", None, 5], "data or path must be a path"),
        (["A1", "normal", None, None, "one"], "seed must be an integer"),
        (["xxx/x00/0x0", "normal", "majorana"], "not symmetric: M23 is zero and M32"),
        (["xxx/xxx/xxx", "inverse"], "did you mean 'inverted'"),
        (["xxx/xxx/xxx", "normal", "Weyl"], "kind 'Weyl'"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        neutrinos.fit_texture(*arguments)
