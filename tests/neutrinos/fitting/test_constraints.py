import re

import numpy as np
import pytest

from latentphys import neutrinos, paths
from support.neutrino_formulas import (
    assert_solution,
    build_majorana_matrix,
    build_mixing_matrix,
    edit_table_1,
    parse_arcs,
    sample_ranges,
)


def compute_lightest_mass(ratios, observables):
    """Return the lightest mass if the three are in these ratios."""
    m = abs(ratios)
    return m.min() * np.sqrt(observables["dm2_21"] / (m[1] ** 2 - m[0] ** 2))


@pytest.mark.parametrize("limit, survivors", [(0.12, {"A1", "A2"}), (0.06, set())])
def test_cosmology_leaves_only_the_a_textures(limit, survivors):
    viable = {name for name in neutrinos.NAMES if neutrinos.fit_texture(name, limits={"m_sum": limit}).viable}
    assert viable == survivors


@pytest.mark.parametrize("pattern, mass", [("xxx/x00/0x0", "m_sum"), ("B1", "m_bb"), ("B2", "m_nu")])
def test_a_limit_decides_at_the_end_of_the_range(pattern, mass):
    lowest = neutrinos.allowed_ranges(pattern)[f"{mass}_min"]
    assert not neutrinos.fit_texture(pattern, limits={mass: lowest * 0.999}).viable
    fit = neutrinos.fit_texture(pattern, limits={mass: np.float32(lowest * 1.001)})
    assert lowest <= fit.observables[mass] < lowest * 1.001 and fit.chi2 > neutrinos.fit_texture(pattern).chi2


def test_a_limit_on_m_bb_bounds_the_lightest_mass_by_the_triangle_rule():
    ranges = neutrinos.allowed_ranges(kind="majorana", limits={"m_bb": 0.036})
    s12, _, s13, _, dm21, dm31 = sample_ranges(neutrinos.load_data(), 5000).T
    m1 = ranges["m_lightest_max"]
    smallest_m_bb = (1 - s13) * ((1 - s12) * m1 - s12 * np.sqrt(m1**2 + dm21)) - s13 * np.sqrt(m1**2 + dm31)
    assert smallest_m_bb.min() == pytest.approx(0.036, rel=1e-4) == ranges["m_bb_max"]
    assert neutrinos.fit_texture(ordering="inverted", kind="dirac", limits={"m_bb": 0.001}).viable
    assert not neutrinos.fit_texture(ordering="inverted", kind="majorana", limits={"m_bb": 0.001}).viable
    assert neutrinos.fit_texture(kind="majorana", limits={"m_bb": 1e-5}).chi2 < 1e-3


@pytest.mark.parametrize("ordering, count", [("normal", 7), ("inverted", 5)])
@pytest.mark.slow  # notebook 33 makes the same comparison in the quick tests
def test_two_vanishing_minors_against_the_cross_product(ordering, count):
    for pattern in neutrinos.pattern_classes("majorana").query("zeros == 2")["pattern"]:
        zeros = np.triu(neutrinos.parse_pattern(pattern))
        inverse = {"constraint": lambda M, zeros=zeros: np.linalg.inv(M)[:, zeros]}
        if (fit := neutrinos.fit_texture(ordering=ordering, kind="majorana", **inverse)).viable:
            assert_solution(fit, neutrinos.load_data(ordering=ordering))
            U = build_mixing_matrix(fit.observables)
            (a, b), (c, d) = np.argwhere(zeros)
            expected = compute_lightest_mass(1 / np.cross(U[a] * U[b], U[c] * U[d]), fit.observables)
            assert fit.observables["m_lightest"] == pytest.approx(expected, rel=1e-5)
            count -= 1
    assert count == 0


def test_an_equality_needs_only_equal_moduli_because_the_phases_are_free():
    fits = [
        neutrinos.fit_texture("0xx/xxx/xxx", kind="majorana", constraint=constraint)
        for constraint in (lambda M: M[:, 1, 1] - M[:, 2, 2], lambda M: abs(M[:, 1, 1]) - abs(M[:, 2, 2]))
    ]
    assert fits[0].chi2 == pytest.approx(fits[1].chi2, abs=1e-4)
    assert fits[0].matrix[1, 1] == pytest.approx(fits[0].matrix[2, 2], abs=1e-11)
    observables = fits[0].observables
    U = build_mixing_matrix(observables).conj()
    standard = build_majorana_matrix(observables)
    ratios = np.cross(U[0] ** 2, U[1] ** 2 - standard[1, 1] / standard[2, 2] * U[2] ** 2)
    assert observables["m_lightest"] == pytest.approx(compute_lightest_mass(ratios, observables), rel=1e-5)


@pytest.mark.parametrize("kind", ["dirac", "majorana"])
def test_mu_tau_symmetry(kind):
    def swap_mu_tau(M):
        return M[:, [0, 2, 1]][:, :, [0, 2, 1]]

    assert not neutrinos.fit_texture(
        kind=kind, constraint=lambda M: (M - swap_mu_tau(M)).reshape(-1, 9)
    ).viable
    reflection = {"kind": kind, "constraint": lambda M: (M - swap_mu_tau(M).conj()).reshape(-1, 9)}
    assert neutrinos.fit_texture(**reflection).chi2 == pytest.approx(2.116 + 3.726, abs=1e-5)
    ranges = neutrinos.allowed_ranges(**reflection)
    assert [ranges["sin2_theta23_min"], ranges["sin2_theta23_max"]] == pytest.approx([0.5, 0.5])
    assert ranges["delta_cp"] == "270" and ranges.get("alpha21", "0, 180") == "0, 180"
    assert ranges["m_lightest_min"] < 1e-6 and ranges["m_nu_max"] == pytest.approx(0.45, 1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_constraint_in_any_unit_gives_what_zeros_give(scale):
    fit = neutrinos.fit_texture(kind="majorana", constraint=lambda M: scale * M[:, 0, :2])
    assert fit.chi2 == pytest.approx(neutrinos.fit_texture("A1").chi2, abs=1e-5)


def test_a_vanishing_determinant_leaves_one_majorana_phase():
    ranges = neutrinos.allowed_ranges(kind="majorana", constraint=np.linalg.det)
    assert ranges["m_lightest_max"] < 1e-9
    assert [ranges[f"alpha{jk}"] for jk in (21, 31, 32)] == ["undefined", "undefined", "0 to 360"]


def test_constraints_that_always_or_never_hold():
    def compute_rounding_noise(M):
        return np.linalg.det(M) - np.linalg.det(M.mT * 3) / 27

    assert neutrinos.fit_texture("A1", constraint=compute_rounding_noise).chi2 == pytest.approx(
        1.195, abs=1e-3
    )
    for unsatisfiable in (lambda M: np.ones(len(M)), lambda M: abs(M[:, 0, 0]) + 1, lambda M: M[:, 0, 0] - 1):
        fit = neutrinos.fit_texture(constraint=unsatisfiable)
        assert not fit.viable and fit.chi2 == np.inf and fit.pulls is None
        assert neutrinos.allowed_ranges(constraint=unsatisfiable) == {}
    assert neutrinos.allowed_points(constraint=unsatisfiable).empty


@pytest.mark.parametrize(
    "constraint, message",
    [
        ("M12 = M13", "constraint must be a function"),
        (lambda M: M[0, 1] - M[0, 2], r"not complex128 of shape \(3,\)"),
        (lambda M: M - M.mT, r"not complex128 of shape \(512, 3, 3\)"),
        (lambda M: M[:, 0, 1] == M[:, 0, 2], "not bool"),
        (lambda M: None, "not object"),
        (lambda M: np.where(M[:, 0, 0].real > 0, M[:, 0, 0], np.nan), "NaN or infinity"),
        (lambda M: abs(M[:, 0, 1] - M[:, 0, 2]), "never changes sign"),
        (lambda M: (abs(M[:, 0, :2]) ** 2).sum(axis=1), "never changes sign"),
    ],
)
def test_invalid_constraints_are_rejected(constraint, message):
    with pytest.raises(ValueError, match=message):
        neutrinos.fit_texture(constraint=constraint)


@pytest.mark.parametrize("pattern, ordering", [("A2", "normal"), ("C", "inverted")])
def test_allowed_points_lie_in_the_ranges_and_nearly_fill_them(pattern, ordering):
    points = neutrinos.allowed_points(pattern, ordering)
    ranges = neutrinos.allowed_ranges(pattern, ordering)
    assert len(points) == 1000 and points["chi2"].min() >= neutrinos.fit_texture(pattern, ordering).chi2
    assert points["m_sum"].between(ranges["m_sum_min"], ranges["m_sum_max"] + 1e-9).all()
    for angle in ("delta_cp", "alpha21", "alpha31"):
        drawn = set(points[angle].round() % 360)
        arcs = parse_arcs(ranges[angle])
        assert drawn <= arcs and len(drawn) > 0.6 * len(arcs)


def test_narrow_gap_in_delta_is_resolved():
    assert neutrinos.allowed_ranges("C", "inverted")["delta_cp"] == "240 to 268, 272 to 287"
    assert not neutrinos.fit_texture(
        "C", data=edit_table_1("inverted", delta_cp=[270, 1, 1, 268.5, 271.5])
    ).viable


@pytest.mark.parametrize("name, output", [("textures.md", "True\n4.19"), ("models.md", "True\n8.2")])
def test_manual_examples_run(capsys, name, output):
    page = (paths.ROOT / "docs" / name).read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out.startswith(output)
