import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from latentphys import neutrinos
from support.neutrino_formulas import TABLE_1, edit_table_1


def test_excluded_texture_reports_chi2_and_pulls():
    """The texture forces δ = 0° and nothing else, so χ² is NuFIT's entry for that δ."""
    fit = neutrinos.fit_texture("xxx/x00/00x")
    assert not fit.viable and fit.matrix is None and fit.observables is None
    assert fit.chi2 == pytest.approx(5.253, abs=1e-3)
    assert fit.pulls.tolist() == pytest.approx([0, 0, 0, 5.253**0.5, 0, 0], abs=0.02)
    assert not fit.best_matrix[neutrinos.parse_pattern("xxx/x00/00x")].any()
    assert neutrinos.load_data().chi2(neutrinos.observables(fit.best_matrix)) == pytest.approx(fit.chi2)


def test_second_trimaximal_mixing_matches_its_sum_rule():
    """TM2 has the eigenvector (1, 1, 1), so sin²θ12 cos²θ13 = 1/3. Table 1 makes χ² analytic."""

    def compute_row_sum_differences(M):
        return np.diff(M.sum(axis=2))

    def compute_chi2(sin2_theta13):
        sin2_theta12 = 1 / (3 * (1 - sin2_theta13))
        return ((sin2_theta12 - 0.3088) / 0.0067) ** 2 + ((sin2_theta13 - 0.02249) / 0.00057) ** 2

    data = edit_table_1(delta_cp=[180, 1e4, 1e4, 0, 360])  # removes the second sum rule, for cos δ
    fit = neutrinos.fit_texture(kind="majorana", data=data, constraint=compute_row_sum_differences)
    expected = minimize_scalar(compute_chi2, bounds=(0.02, 0.025), options={"xatol": 1e-9}).fun
    assert not fit.viable
    assert fit.chi2 == pytest.approx(expected, abs=0.01)
    assert fit.pulls["sin2_theta12"] == pytest.approx(4.8, abs=0.05)


def test_texture_that_forces_theta13_to_vanish_costs_its_pull():
    def compute_mu_tau_asymmetry(M):
        return (M - M[:, [0, 2, 1]][:, :, [0, 2, 1]]).reshape(-1, 9)

    fit = neutrinos.fit_texture(kind="majorana", data=TABLE_1, constraint=compute_mu_tau_asymmetry)
    assert fit.chi2 == pytest.approx((0.02249 / 0.00057) ** 2 + (0.03 / 0.017) ** 2, rel=1e-4)


def test_lowest_chi2_obeys_limits_and_rises_as_they_tighten():
    fits = [neutrinos.fit_texture("B1", limits={"m_sum": limit}) for limit in (0.14, 0.12, 0.1)]
    assert [fit.best_observables["m_sum"] for fit in fits] == pytest.approx([0.14, 0.12, 0.1], rel=1e-4)
    assert neutrinos.fit_texture("B1").chi2 < fits[0].chi2 < fits[1].chi2 < fits[2].chi2


@pytest.mark.parametrize("pattern", ["B2", "xxx/x00/00x"])
def test_lowest_chi2_does_not_depend_on_sigma(pattern):
    excluded = neutrinos.fit_texture(pattern, sigma=1)
    viable = neutrinos.fit_texture(pattern, sigma=3)
    assert viable.viable and not excluded.viable
    assert excluded.chi2 == pytest.approx(viable.chi2, abs=0.01)
