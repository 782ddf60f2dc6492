"""The samplers against exact results, and their promises of independence and balance."""

import itertools

import numpy as np
import pytest
from scipy import stats

from latentphys import spins
from latentphys.spins._monte_carlo import ising, random_bits

TC = spins.ISING_TC


def enumerate_states(size):
    return np.array(list(itertools.product([-1, 1], repeat=size**2)), np.int8).reshape(-1, size, size)


def classify_states(states):
    """Return the bond sums, and a label for each pair of bond sum and spin sum, without the library."""
    bonds = (states * (np.roll(states, -1, 1) + np.roll(states, -1, 2))).sum(axis=(1, 2))
    return bonds, (bonds + 32) * 33 + states.sum(axis=(1, 2)) + 16


def compute_boltzmann_p_value(states, temperature, coupling=1):
    """Apply Pearson's chi-square test to the joint distribution of E and M against enumeration."""
    bonds, labels = classify_states(enumerate_states(states.shape[1]))
    expected = np.bincount(labels, np.exp(coupling * bonds / temperature), 65 * 33)
    expected *= len(states) / expected.sum()
    observed = np.bincount(classify_states(states)[1], minlength=65 * 33)
    is_frequent = expected >= 10
    # The rarest frequent class joins the pooled bin, so that this is never empty.
    is_frequent[np.flatnonzero(is_frequent)[expected[is_frequent].argmin()]] = False
    pooled = [np.append(counts[is_frequent], counts[~is_frequent].sum()) for counts in (observed, expected)]
    return stats.chisquare(*pooled).pvalue


def compute_kaufman_values(size, temperature):
    """Return the energy and the specific heat per site, from Kaufman's partition function."""

    def compute_log_z(k):
        gamma = np.arccosh(np.cosh(2 * k) / np.tanh(2 * k) - np.cos(np.pi * np.arange(2 * size) / size))
        gamma[0] = 2 * k + np.log(np.tanh(k))
        halves = (size * gamma[start::2].astype(np.longdouble) / 2 for start in (0, 1))
        products = sum(np.prod(2 * f(half)) for half in halves for f in (np.cosh, np.sinh))
        return float(size**2 / 2 * np.log(2 * np.sinh(2 * k)) + np.log(products / 2)) / size**2

    k = 1 / temperature
    h = 1e-4
    below, centre, above = (compute_log_z(k + step) for step in (-h, 0, h))
    return -(above - below) / (2 * h), k**2 * (above - 2 * centre + below) / h**2


def compute_pull(values, exact):
    return abs(values.mean() - exact) / stats.sem(values)


def measure_energy_and_order(configurations):
    batches = np.array_split(configurations, 1 + configurations.size // 10**7)
    order = spins.magnetisation(configurations).reshape(len(configurations), -1)
    return np.concatenate([spins.energy(batch) for batch in batches]), np.linalg.norm(order, axis=1)


def compute_lag_one_correlation(configurations):
    return max(abs(np.corrcoef(x[1:], x[:-1])[0, 1]) for x in measure_energy_and_order(configurations))


@pytest.mark.parametrize(
    ("size", "temperature", "coupling"),
    [(4, 1.5, 1), (4, TC, 1), (4, 4, 1), (4, 500, 1), (4, 2.5, -1), (4, 5, 2), (3, 2.5, 1), (2, 3, 1)],
)
def test_ising_samples_follow_the_exact_distribution(size, temperature, coupling):
    samples = spins.sample_ising(size, [temperature], 100_000, coupling)
    assert compute_boltzmann_p_value(samples.configurations, temperature, coupling) > 1e-3


def test_chi_square_rejects_bond_probability_with_one_percent_error():
    for factor, passes in ((1, True), (0.99, False)):
        states = np.empty((100_000, 4, 4), np.int8)
        state = np.random.SFC64(0).random_raw((2, random_bits.STREAM_COUNT))
        ising.run_chains(states, factor * (1 - np.exp(-2 / TC)), 8, 8, 40, state)
        assert (compute_boltzmann_p_value(states, TC) > 1e-3) == passes


def test_kaufmans_formula_agrees_with_enumeration():
    energy = -classify_states(enumerate_states(4))[0] / 16
    weights = np.exp(-16 * energy / 2.5)
    mean = np.average(energy, weights=weights)
    heat = 16 * np.average((energy - mean) ** 2, weights=weights) / 2.5**2
    assert compute_kaufman_values(4, 2.5) == pytest.approx((mean, heat), rel=1e-5)


@pytest.mark.parametrize(
    ("size", "temperature"), [(28, 1.5), (28, 2), (28, TC), (28, 2.5), (28, 4), (13, TC)]
)
def test_energy_and_specific_heat_match_kaufman(size, temperature):
    energy = spins.energy(spins.sample_ising(size, [temperature], 30_000).configurations)
    exact_energy, exact_heat = compute_kaufman_values(size, temperature)
    assert compute_pull(energy, exact_energy) < 4
    assert compute_pull(((energy - energy.mean()) * size / temperature) ** 2, exact_heat) < 4


def test_critical_binder_cumulant():
    m = spins.magnetisation(spins.sample_ising(32, [TC], 60_000).configurations)
    assert 1 - np.mean(m**4) / 3 / np.mean(m**2) ** 2 == pytest.approx(0.61069, abs=0.002)  # Salas and Sokal


@pytest.mark.parametrize("temperature", [2.1, TC, 2.35, 3, 50])
def test_first_sample_of_a_chain_is_in_equilibrium(temperature):
    first = spins.sample_ising(48, [temperature] * 40, 64).configurations
    assert compute_pull(spins.energy(first), compute_kaufman_values(48, temperature)[0]) < 4


@pytest.mark.parametrize("temperature", [1.2, 1.7, 2.1, TC, 2.4, 3.4, 1000])
def test_ising_samples_are_independent_along_and_across_chains(temperature):
    configurations = spins.sample_ising(16, [temperature], 64 * 400).configurations
    by_time = configurations.reshape(64, 400, 16, 16).swapaxes(0, 1).reshape(-1, 16, 16)
    assert compute_lag_one_correlation(configurations) < 0.1
    assert compute_lag_one_correlation(by_time) < 0.03
    if temperature > 3:  # two unrelated configurations overlap by little
        for series in (configurations, by_time):
            assert np.mean((series[1:] * series[:-1]).mean(axis=(1, 2)) ** 2) < 4 / 256


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 3, 5, 8, 12, 20, 40, 100])
def test_ising_samples_are_independent_at_every_size_and_temperature(size):
    off_critical = [1.1, 1.3, 1.5, 1.7, 1.9, 2, 2.1, 2.5, 2.7, 3, 3.5, 4.5, 7, 15, 40] if size < 100 else []
    for temperature in [2.15, 2.2, 2.24, TC, 2.3, 2.35, *off_critical]:
        samples = spins.sample_ising(size, [temperature], 40_000 if size < 40 else 10_000, seed=1)
        assert compute_lag_one_correlation(samples.configurations) < 0.1, temperature


@pytest.mark.parametrize("temperature", [0, 1e-30, 0.4])
def test_cold_samples_are_ordered_and_balanced(temperature):
    for coupling in (1, -1):
        states = spins.sample_ising(20, [temperature], 4000, coupling).configurations
        order = spins.magnetisation(states, staggered=coupling < 0)
        assert abs(order).min() > 0.99
        assert abs(order.mean()) < 0.06
        assert abs(np.mean(order[1:] * order[:-1])) < 0.06
    order = spins.magnetisation(spins.sample_xy(6, [temperature], 2000).configurations)
    assert np.linalg.norm(order, axis=1).min() > (0.9 if temperature > 0.1 else 0.99999)
    assert stats.kstest(np.arctan2(*order.T), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def compute_virial_pull(configurations, temperature):
    """Test that in equilibrium <(dH / d theta)^2> = T <d^2 H / d theta^2> for each spin's angle."""
    s = configurations[..., 0] + 1j * configurations[..., 1]
    product = s.conj() * sum(np.roll(s, step, axis) for axis in (1, 2, 3) for step in (1, -1))
    return compute_pull((product.imag**2 - temperature * product.real).mean(axis=(1, 2, 3), dtype=float), 0)


@pytest.mark.parametrize(("size", "temperature"), [(2, 2), (5, 0.01), (6, 1), (7, 2.2), (6, 4), (3, 30)])
def test_xy_samples_obey_the_virial_identity_and_are_independent(size, temperature):
    configurations = spins.sample_xy(size, [temperature], 8000).configurations
    assert compute_virial_pull(configurations, temperature) < 4
    assert compute_lag_one_correlation(configurations) < 0.1
    np.testing.assert_allclose(np.linalg.norm(configurations, axis=-1), 1, atol=1e-5)


def test_virial_identity_rejects_temperature_with_one_percent_error():
    assert compute_virial_pull(spins.sample_xy(7, [2.2 * 1.01], 4000).configurations, 2.2) > 4


def test_xy_energies_at_tc_and_of_spin_waves():
    critical = spins.energy(spins.sample_xy(14, [spins.XY_TC], 3000).configurations)
    assert abs(critical.mean() + 1.0228) < 3 * np.hypot(stats.sem(critical), 0.0004)  # from cluster updates
    cold = spins.energy(spins.sample_xy(8, [0.01], 3000).configurations)
    assert compute_pull(cold, -3 + 0.01 / 2 * (1 - 1 / 512)) < 4  # T / 2 for each mode but the rotation


@pytest.mark.slow
@pytest.mark.parametrize(("size", "count"), [(3, 10_000), (9, 6000), (14, 5000), (24, 2500)])
def test_xy_samples_are_independent_at_every_size_and_temperature(size, count):
    off_critical = [1.3, 1.8, 2.05, 2.12, 2.26, 2.6, 3.2, 5, 12] if size < 20 else []
    for temperature in [0.3, spins.XY_TC, 2.35, *off_critical]:
        assert (
            compute_lag_one_correlation(spins.sample_xy(size, [temperature], count).configurations) < 0.1
        ), temperature


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [0.5, spins.XY_TC, 2.4])
def test_first_xy_sample_is_in_equilibrium(temperature):
    pairs = spins.sample_xy(12, [temperature] * 600, 2).configurations
    for series in measure_energy_and_order(pairs):
        assert compute_pull(series[::2] - series[1::2], 0) < 4


@pytest.mark.parametrize("sample", [spins.sample_ising, spins.sample_xy])
def test_seed_determines_samples(sample, monkeypatch):
    def draw_samples(jobs, seed):
        monkeypatch.setenv("LATENTPHYS_JOBS", str(jobs))
        return sample(4, [3, 2, 3], 70, seed=seed)

    serial = draw_samples(1, 5)
    assert np.array_equal(serial.configurations, draw_samples(3, 5).configurations)
    assert not np.array_equal(serial.configurations, draw_samples(1, 6).configurations)
    assert not np.array_equal(serial.configurations[:70], serial.configurations[140:])
    assert serial.temperatures.tolist() == [3] * 70 + [2] * 70 + [3] * 70


@pytest.mark.parametrize("count", [1, 63, 65, 129, 1000])
def test_any_count_is_filled(count):
    scalars = spins.sample_ising(5, 2.0, count).configurations
    vectors = spins.sample_xy(3, 2.0, count).configurations
    assert (scalars.shape, scalars.dtype) == ((count, 5, 5), np.int8)
    assert (abs(scalars) == 1).all()
    assert (vectors.shape, vectors.dtype) == ((count, 3, 3, 3, 2), np.float32)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((7, [2], 10, -1), "odd size"),
        ((8, [2, -1], 10), "negative"),
        ((8, [2, np.nan], 10), "NaN"),
        ((8, [], 10), "at least one temperature"),
        ((1, [2], 10), "size"),
        ((8, [2], 2.5), "count"),
        ((8, [2], 10, 0), "coupling"),
        ((1000, [2], 10**9), "memory"),
        ((np.int32(10**7), [2], 1), "memory"),
    ],
)
def test_invalid_requests_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        spins.sample_ising(*arguments)
