import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from latentphys import neutrinos
from support.neutrino_formulas import (
    TABLE_1,
)


@pytest.mark.parametrize(
    "cut, ends", [("none", (-np.inf, np.inf)), ("2sigma", (-2, 2)), ("range", (-26 / 14, 7.5))]
)
def test_draws_follow_documented_distributions(cut, ends):
    parameters = neutrinos.draw(20000, seed=3, data=TABLE_1, cut=cut, mass_max=0.2)
    assert stats.kstest(parameters["sin2_theta23"], stats.truncnorm(*ends, 0.470, 0.014).cdf).pvalue > 0.001
    assert stats.kstest(parameters["sin2_theta23"], stats.truncnorm(*ends, 0.470, 0.017).cdf).pvalue < 1e-9
    for name, support in {"theta13_R": (0, 90), "phi3_R": (-180, 360), "m_lightest": (0, 0.2)}.items():
        assert stats.kstest(parameters[name], "uniform", support).pvalue > 0.001
    assert set(parameters["sin2_theta13"]) == {0.02249} and set(parameters["dm2_31"]) == {2.521e-3}


@pytest.mark.parametrize("ordering", ["normal", "inverted"])
def test_default_draws_fit_the_data(ordering):
    data = neutrinos.load_data(ordering=ordering)
    assert data.allows(neutrinos.observables(neutrinos.mass_matrices(neutrinos.draw(2000, 0, data)))).all()


def test_integers_of_any_type_are_accepted():
    assert neutrinos.draw(1e1, np.int64(2)).equals(neutrinos.draw(10, 2))


@pytest.mark.parametrize(
    "arguments",
    [{"count": 0}, {"count": 10**9}, {"count": 2.5}, {"cut": "3"}, {"mass_max": "1"}, {"seed": -1}],
)
def test_invalid_arguments_are_rejected(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        neutrinos.draw(**{"count": 5} | arguments)


def test_only_optimisation_imports_torch():
    code = """
import sys
from latentphys import neutrinos
for name in sorted(set(neutrinos.__all__) - {"Runs", "Schedule", "losses", "optimise"}):
    getattr(neutrinos, name)
assert "latentphys.neutrinos._fitting.textures" in sys.modules
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
