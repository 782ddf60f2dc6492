import numpy as np
import pandas as pd
import pytest
from scipy.stats import unitary_group

from latentphys import neutrinos, paths
from latentphys.neutrinos import ENTRIES, QUANTITIES
from support.neutrino_formulas import (
    multiply_rotations,
)

EXAMPLES = pd.read_csv(paths.data("neutrinos", "printed_examples.csv"), comment="#", index_col="equation")
SIGNIFICANT_DIGITS = pd.Series([4, 4, 4, 5, 5, 4, 4, 5], EXAMPLES.columns.drop(ENTRIES))


def find_inconsistent_values(matrix, printed):
    """Return the names of the printed values that no matrix with the same five decimals rounds to."""
    rounding_errors = np.random.default_rng(0).uniform(-5e-6, 5e-6, (2000, 3, 3, 2)) @ [1, 1j]
    computed = neutrinos.observables((matrix + rounding_errors * (matrix != 0)) / 100)
    names = []
    for name, digit_count in SIGNIFICANT_DIGITS.items():
        exponent = np.floor(np.log10(abs(printed[name]) or 1e-30))
        half_digit = 5 * 10 ** (exponent - digit_count)
        if not computed[name].min() - half_digit <= printed[name] <= computed[name].max() + half_digit:
            names.append(name)
    return names


def get_example_matrix(equation):
    return EXAMPLES.loc[equation, ENTRIES].map(complex).to_numpy(complex).reshape(3, 3)


@pytest.mark.parametrize("equation", [31, 35, 39, 43, 47, 51, 55, 59])
def test_printed_values_follow_from_printed_matrices(equation):
    assert find_inconsistent_values(get_example_matrix(equation), EXAMPLES.loc[equation]) == []


def test_printed_values_reject_conjugated_matrix():
    assert find_inconsistent_values(get_example_matrix(31).conj(), EXAMPLES.loc[31]) == [
        "delta_cp",
        "jarlskog",
    ]


@pytest.mark.parametrize("ordering", ["normal", "inverted"])
def test_observables_recover_the_parameters_in_any_basis_and_quadrant(ordering):
    rng = np.random.default_rng(1)
    parameters = neutrinos.draw(500, 1, neutrinos.load_data(ordering=ordering), mass_max=0.4)
    parameters[QUANTITIES[:4]] = rng.uniform(0.01, 0.99, (500, 4)) * [1, 1, 1, 360]
    matrices = unitary_group.rvs(3, 500, random_state=rng) @ neutrinos.mass_matrices(parameters)
    observables = neutrinos.observables(matrices * np.exp(2j * np.pi * rng.random((500, 1, 3))))
    columns = [*QUANTITIES, "m_lightest"]
    np.testing.assert_allclose(observables[columns], parameters[columns], rtol=1e-8)
    s12, s23, s13, delta = parameters[QUANTITIES[:4]].to_numpy().T
    expected_jarlskog = (
        np.sqrt(s12 * (1 - s12) * s23 * (1 - s23) * s13) * (1 - s13) * np.sin(np.radians(delta))
    )
    np.testing.assert_allclose(observables["jarlskog"], expected_jarlskog, atol=1e-10)


@pytest.mark.parametrize("delta", [0, 180])
def test_delta_distinguishes_0_from_180_degrees(delta):
    matrices = neutrinos.mass_matrices(neutrinos.draw(20).assign(delta_cp=delta))
    np.testing.assert_allclose((neutrinos.observables(matrices)["delta_cp"] + 1) % 360, delta + 1, atol=1e-7)


@pytest.mark.parametrize(
    "matrix, undefined",
    [
        (neutrinos.mass_matrices(neutrinos.draw(1).assign(sin2_theta13=0.0)), ["delta_cp"]),
        (np.diag([0.01, 0.02, 0.05]), ["delta_cp"]),
        (np.ones((3, 3)), ["sin2_theta12", "delta_cp"]),
        (np.eye(3), QUANTITIES[:4]),
        (np.zeros((3, 3)), QUANTITIES[:4]),
    ],
)
def test_undefined_observables_are_nan(matrix, undefined):
    observables = neutrinos.observables(matrix).iloc[0]
    assert list(observables.index[observables.isna()]) == undefined


def test_majorana_matrix_follows_documented_convention():
    U = multiply_rotations(0.3, 0.47, 0.022, [207])[0]
    M = U * [0.01, 0.013j, 0.05] @ U.T
    assert neutrinos.observables([M.conj().T, M])["delta_cp"].tolist() == pytest.approx([207, 153])


def test_ordering_argument_relabels_states():
    assert neutrinos.observables(np.diag([1, 4, 5]))["dm2_31"][0] == 1 - 16
    assert neutrinos.observables(np.diag([1, 4, 5]), "normal")["dm2_31"][0] == 25 - 1


def test_invalid_matrices_are_rejected():
    with pytest.raises(ValueError, match=r"shape.*\(2, 2\)"):
        neutrinos.observables(np.eye(2))
    with pytest.raises(ValueError, match=r"matrices\[1, 0, 0\] is .*nan"):
        neutrinos.observables([np.eye(3), np.full((3, 3), np.nan)])


def test_build_pmns_equals_product_of_rotations():
    parameters = neutrinos.draw(20)
    expected = multiply_rotations(*parameters[QUANTITIES[:4]].to_numpy().T)
    np.testing.assert_allclose(neutrinos.build_pmns(parameters), expected, atol=1e-14)


def test_mass_matrices_names_missing_column():
    with pytest.raises(ValueError, match="parameters needs the columns phi2_R"):
        neutrinos.mass_matrices(neutrinos.draw(1).drop(columns="phi2_R"))
