from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import unitary_group

from flavour_models import (
    MODELS,
    PHASE,
    POLE_RATIOS,
    RUNNING_RATIOS,
    build_littlest_seesaw,
    build_modular_s4,
    stack_entries,
)
from latentphys import neutrinos, storage
from latentphys.neutrinos import QUANTITIES
from latentphys.neutrinos._fitting import model_search
from support.neutrino_formulas import build_majorana_matrix, find_release

SEESAW_BOUNDS = MODELS["Littlest Seesaw"].bounds
CHARGED_LEPTON_MASSES = np.diag([0.0048 * 0.0565, 0.0565, 1])


def fit_named_model(name, **options):
    function, bounds, model_options = MODELS[name]
    return neutrinos.fit_model(function, bounds, **model_options | options)


@pytest.fixture(scope="module")
def seesaw_fit():
    return fit_named_model("Littlest Seesaw")


@pytest.mark.parametrize("order, sign, expected", [([0, 1, 2], -1, 8.54), ([0, 2, 1], 1, 6.49)])
def test_littlest_seesaw_matches_independent_fit(order, sign, expected):
    def build_model(ratio):
        return build_littlest_seesaw(ratio, sign * 2 * np.pi / 3)[:, order][:, :, order]

    fit = neutrinos.fit_model(build_model, {"ratio": (0, 1)})
    assert fit.chi2 == pytest.approx(expected, abs=0.02)
    assert [fit.scale, fit.scale * fit.parameters["ratio"]] == pytest.approx([0.0268, 0.0027], abs=5e-5)


def test_result_is_self_consistent(seesaw_fit):
    fit = seesaw_fit
    parameters = {name: np.array([value]) for name, value in fit.parameters.items()}
    np.testing.assert_allclose(fit.matrix, fit.scale * build_littlest_seesaw(**parameters)[0])
    assert neutrinos.load_data().chi2(neutrinos.observables(fit.matrix)) == pytest.approx(fit.chi2)
    assert (fit.pulls**2).sum() == pytest.approx(fit.chi2)
    assert fit.observables["m_bb"] == pytest.approx(fit.scale * fit.parameters["ratio"])
    assert fit.observables[["alpha21", "alpha31"]].isna().all()
    assert fit.viable and fit.likelihood == "sum of profiles" and fit.parameters_at_bounds == []


def test_both_signs_of_the_phase_are_listed_as_minima(seesaw_fit):
    minima = seesaw_fit.minima
    assert minima["eta"].tolist() == pytest.approx([-2.11, 2.11], abs=0.02)
    assert minima["in_ranges"].tolist() == [True, False]


def test_result_can_be_stored(seesaw_fit, tmp_path):
    storage.save(tmp_path / "fit.npz", "fit", seesaw_fit)
    loaded = storage.load(tmp_path / "fit.npz", "fit")
    assert loaded.parameters == seesaw_fit.parameters
    assert len(neutrinos.sample_model(build_littlest_seesaw, loaded, count=5)) == 5


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_unit_of_the_model_is_irrelevant(seesaw_fit, unit):
    fit = neutrinos.fit_model(lambda **values: unit * build_littlest_seesaw(**values), SEESAW_BOUNDS)
    assert [fit.chi2, unit * fit.scale] == pytest.approx([seesaw_fit.chi2, seesaw_fit.scale], rel=1e-4)


@pytest.mark.parametrize("kind", ["majorana", "dirac"])
def test_change_of_lepton_basis_changes_no_observable(seesaw_fit, kind):
    left, right_e, right_nu = unitary_group.rvs(3, 3, random_state=0)

    def build_rotated(ratio, eta):
        rows = left.T if kind == "majorana" else right_nu
        M_e = np.broadcast_to(right_e @ CHARGED_LEPTON_MASSES @ left, (len(ratio), 3, 3))
        return rows @ build_littlest_seesaw(ratio, eta) @ left, M_e

    fit = neutrinos.fit_model(build_rotated, SEESAW_BOUNDS, kind, mass_ratios=RUNNING_RATIOS)
    shared = fit.observables.index.intersection(seesaw_fit.observables.index)
    np.testing.assert_allclose(fit.observables[shared], seesaw_fit.observables[shared], rtol=1e-4, atol=1e-9)
    assert fit.observables[["me_over_mmu", "mmu_over_mtau"]].tolist() == pytest.approx([0.0048, 0.0565])
    assert ("m_bb" in fit.observables) == (kind == "majorana")


def test_mass_ratios_enter_only_when_given(seesaw_fit):
    def build_model(ratio, eta):
        return build_littlest_seesaw(ratio, eta), np.tile(CHARGED_LEPTON_MASSES, (len(ratio), 1, 1))

    assert neutrinos.fit_model(build_model, SEESAW_BOUNDS).chi2 == pytest.approx(seesaw_fit.chi2)
    fit = neutrinos.fit_model(build_model, SEESAW_BOUNDS, mass_ratios={"mmu_over_mtau": (0.0595, 0.001)})
    assert fit.pulls["mmu_over_mtau"] == pytest.approx(-3)
    assert fit.chi2 == pytest.approx(seesaw_fit.chi2 + 9) and not fit.viable


def test_modular_model_reproduces_flavorpy_at_published_point():
    point = {"re_tau": 0.029725, "im_tau": 1.1181, "a2": 1.7303, "a3": -2.7706, "g2": 2.716, "g3": -0.35786}
    bounds = {name: (value, value + 1e-9) for name, value in point.items()}
    fit = neutrinos.fit_model(build_modular_s4, bounds, start_count=4)
    expected = [0.305012, 0.545077, 0.0222705, 1.04877 * 180, 0.00494217]
    assert fit.observables[[*QUANTITIES[:4], "me_over_mmu"]].tolist() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"limits": {"m_sum": 0.12}}, {"ordering": "inverted"}])
def test_texture_as_model_agrees_with_fit_texture(options):
    """The two solvers share no parametrisation: one builds M from the observables, one diagonalises it."""
    expected = neutrinos.fit_texture("B2", sigma=3, **options)
    fit = fit_named_model("B2", sigma=3, start_count=40, **options)
    assert fit.chi2 == pytest.approx(expected.chi2, abs=0.02)
    assert fit.viable == expected.viable
    assert fit.observables["m_sum"] <= options.get("limits", {}).get("m_sum", 1)
    np.testing.assert_allclose(abs(build_majorana_matrix(fit.observables)), abs(fit.matrix), atol=1e-8)


def test_viable_although_the_minimum_is_outside_the_ranges():
    """At 1.93σ, δ of the minimum is just outside its range, and a slightly worse point is inside."""
    fit = fit_named_model("Littlest Seesaw", sigma=1.93)
    assert fit.viable and not fit.minima["in_ranges"].any()
    assert neutrinos.sample_model(build_littlest_seesaw, fit)["in_ranges"].any()
    assert not fit_named_model("Littlest Seesaw", sigma=1.5).viable


def test_release_file_uses_its_theta23_delta_table():
    data = neutrinos.load_data(find_release(53, "NO"), sigma=3, limits={"m_sum": 0.3})
    fit = fit_named_model("B2", data=data, start_count=40)
    assert fit.likelihood == "profiles and θ23–δ table"
    assert fit.chi2 == pytest.approx(neutrinos.fit_texture("B2", data=data).chi2, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_planted_parameters_of_random_linear_model_are_recovered(seed):
    rng = np.random.default_rng(seed)
    target = neutrinos.fit_texture(kind="majorana", seed=seed).matrix
    directions = rng.normal(0, 0.02, (3, 3, 3, 2)) @ [1, 1j]
    directions += directions.mT
    planted = rng.uniform(-1, 1, 3)

    def build_model(x, y, z):
        return target + np.tensordot(np.column_stack([x, y, z]) - planted, directions, 1)

    fit = neutrinos.fit_model(build_model, dict.fromkeys("xyz", (-1, 1)))
    assert fit.chi2 < 0.01
    assert list(fit.parameters.values()) == pytest.approx(planted, abs=1e-3)


def test_precise_mass_ratios_are_fitted_on_logarithmic_bounds(seesaw_fit):
    def build_model(ratio, eta, electron, muon):
        return build_littlest_seesaw(ratio, eta), stack_entries([[electron, 0, 0], [0, muon, 0], [0, 0, 1]])

    bounds = SEESAW_BOUNDS | {"electron": (1e-8, 1e-2), "muon": (1e-2, 0.9)}
    fit = neutrinos.fit_model(build_model, bounds, mass_ratios=POLE_RATIOS, start_count=20)
    assert fit.chi2 == pytest.approx(seesaw_fit.chi2, abs=0.01)


def test_model_is_called_within_bounds_and_active_bound_is_reported():
    def build_model(ratio, eta):
        assert ((ratio > 0) & (ratio < 0.09) & (abs(eta) <= np.pi)).all()
        return build_littlest_seesaw(ratio, eta)

    fit = neutrinos.fit_model(build_model, {"ratio": (0, 0.09), "eta": PHASE})
    assert fit.parameters_at_bounds == ["ratio"] and not fit.viable


def test_unused_parameter_does_not_multiply_minima(seesaw_fit):
    fit = neutrinos.fit_model(
        lambda ratio, eta, chi2: build_littlest_seesaw(ratio, eta), SEESAW_BOUNDS | {"chi2": (0, 1)}
    )
    assert fit.minima["chi2"].tolist() == pytest.approx(seesaw_fit.minima["chi2"].tolist(), abs=1e-3)
    assert "parameter_chi2" in fit.minima


@pytest.mark.parametrize("matrix", [np.zeros((3, 3)), np.eye(3), np.ones((3, 3)), np.diag([1, 2, 3])])
def test_chi2_is_finite_where_observables_are_undefined(matrix):
    fit = neutrinos.fit_model(lambda x: x[:, None, None] * matrix, {"x": (0, 1)}, start_count=8)
    assert 1000 < fit.chi2 < np.inf and not fit.viable


def test_unconfirmed_minimum_warns(monkeypatch):
    monkeypatch.setattr(model_search, "MAX_ROUNDS", 2)
    with pytest.warns(UserWarning, match="may not be the global minimum"):
        fit_named_model("Littlest Seesaw", start_count=1)


def build_partly_undefined(ratio, eta):
    return np.where(ratio[:, None, None] > 0.5, np.nan, build_littlest_seesaw(ratio, eta))


def build_with_charged_leptons(M_e, ratio, eta):
    return build_littlest_seesaw(ratio, eta), np.tile(M_e, (len(ratio), 1, 1))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"model": lambda ratio, eta: np.eye(3)}, r"shape \(5, 3, 3\), not ndarray of shape \(3, 3\)"),
        ({"model": lambda **values: build_littlest_seesaw(**values).T}, r"of shape \(3, 3, 5\)"),
        ({"model": lambda ratio, eta: None}, "model must return neutrino mass matrices"),
        (
            {"model": lambda **values: np.triu(build_littlest_seesaw(**values))},
            r"not symmetric: M\[0, 1\].*ratio=",
        ),
        ({"model": build_partly_undefined}, r"NaN or infinity in the neutrino matrix at ratio=0\.[5-9]"),
        ({"model": partial(build_with_charged_leptons, np.eye(3))}, "two equal masses"),
        ({"model": partial(build_with_charged_leptons, np.eye(2))}, "charged-lepton mass matrices"),
        ({"model": "seesaw"}, "model must be a function"),
        ({"bounds": {}}, "bounds must have 1 to 50"),
        ({"bounds": [(0, 1)]}, "bounds must be a dict"),
        ({"bounds": {"ratio": (1, 0), "eta": PHASE}}, r"bounds\['ratio'\].*lower < upper"),
        ({"bounds": {"ratio": (0, np.inf), "eta": PHASE}}, r"bounds\['ratio'\] must be finite"),
        ({"mass_ratios": RUNNING_RATIOS}, "mass_ratios needs a model that returns the pair"),
        ({"mass_ratios": {"me_over_mu": (0.0048, 1e-4)}}, "did you mean 'me_over_mmu'"),
        ({"mass_ratios": {"me_over_mmu": (207, 1)}}, "0 < value < 1"),
        ({"kind": "weyl"}, "unknown kind"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        neutrinos.fit_model(**{"model": build_littlest_seesaw, "bounds": SEESAW_BOUNDS} | arguments)


def test_error_inside_model_explains_the_call():
    with pytest.raises(TypeError, match=r"keywords x of bounds, each an array of shape \(5,\)"):
        neutrinos.fit_model(build_littlest_seesaw, {"x": (0, 1)})


def test_sample_fills_the_region_found_by_a_grid(seesaw_fit):
    points = neutrinos.sample_model(build_littlest_seesaw, seesaw_fit, count=3000)
    assert len(points.drop_duplicates()) == 3000
    assert points["chi2"].between(seesaw_fit.chi2 - 0.01, seesaw_fit.chi2 + 9).all()
    assert (points["eta"] > 0).any()

    ratios, etas = (
        axis.ravel() for axis in np.meshgrid(np.linspace(0.09, 0.11, 81), np.linspace(-2.3, -1.9, 81))
    )
    values = neutrinos.observables(build_littlest_seesaw(ratios, etas))[QUANTITIES].to_numpy()
    data = neutrinos.load_data()
    chi2 = np.min(
        [data.chi2(values * ([1] * 4 + [m**2] * 2)) for m in np.linspace(0.026, 0.0276, 17)], axis=0
    )
    grid = pd.DataFrame({"ratio": ratios, "eta": etas})[chi2 <= seesaw_fit.chi2 + 9]
    for name, values in grid.items():
        sampled = points.loc[points["eta"] < 0, name]
        assert [sampled.min(), sampled.max()] == pytest.approx(
            [values.min(), values.max()], abs=0.06 * np.ptp(values)
        )


def test_sample_obeys_limits_and_rejects_another_model():
    fit = fit_named_model("B2", limits={"m_sum": 0.2}, start_count=20)
    masses = neutrinos.sample_model(MODELS["B2"].function, fit, count=200)["m_sum"]
    assert 0.195 < masses.max() <= 0.2
    with pytest.raises(ValueError, match="model is not the function of fit"):
        neutrinos.sample_model(lambda **values: MODELS["B2"].function(**values) + 0.1, fit)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, expected",
    [("Fritzsch", 817.02), ("Modular A4 seesaw", 0.87), ("Modular S4", 1.11), ("Feruglio", 1284.22)],
)
def test_seeds_agree_on_global_minimum(name, expected):
    assert [fit_named_model(name, seed=seed).chi2 for seed in (1, 2)] == pytest.approx(
        [expected] * 2, abs=0.02
    )
