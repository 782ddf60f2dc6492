"""The transition finder on Ising and XY samples, in ordinary and in awkward forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from latentphys import spins
from latentphys.spins._transitions import moments
from spin_zoo import models
from support.processes import run_command

TC = spins.ISING_TC


def sample_ising_scan(sizes, temperatures, count, seed=0):
    return [spins.sample_ising(size, temperatures, count, seed=seed) for size in sizes]


def map_configurations(function, scan):
    return [spins.Samples(function(samples.configurations), samples.temperatures) for samples in scan]


def map_temperatures(function, scan, control="T"):
    return [spins.Samples(each.configurations, function(each.temperatures), control=control) for each in scan]


def flatten_rows(configurations):
    return configurations.reshape(len(configurations), -1)


def sample_with_zoo(size, temperatures, count, seed, **options):
    """Sample the Ising model with the zoo's kernels, which share no code with the library's."""
    rng = np.random.default_rng([seed, size])
    points = [models.draw_ising(size, temperature, count, rng, **options) for temperature in temperatures]
    return spins.Samples(np.concatenate(points), np.repeat(temperatures, count))


def assert_calibrated(results, expected):
    """Assert that ten errors are neither too small nor inflated: about seven cover the expected value."""
    pulls = np.array([abs(result.temperature - expected) / result.error for result in results])
    assert (pulls < 1).sum() >= 4, pulls
    assert (pulls < 2).sum() >= 8, pulls
    assert pulls.max() < 3.3, pulls
    assert np.sqrt(np.mean(pulls**2)) > 0.4, pulls


@pytest.fixture(scope="module")
def scan():
    return sample_ising_scan((12, 24), np.linspace(2, 2.6, 13), 1000)


@pytest.fixture(scope="module")
def result(scan):
    return spins.find_transition(scan)


def test_two_sizes_cross_at_tc(result):
    assert (result.nature, result.estimate, result.order) == ("continuous", "Binder crossing", "linear")
    assert (result.dimensions, result.found) == (1, True)
    assert abs(result.temperature - TC) < 2.5 * result.error < 0.03


def test_printed_line_reports_tests_and_reading(result):
    assert str(result).startswith("continuous: T = 2.2")
    assert str(result).endswith(
        'Tested: order linear in the spins. Read as L = 12, 24, d = 2, kind "spins", control T'
    )


def test_susceptibility_is_that_of_the_magnetisation(scan, result):
    order = abs(spins.magnetisation(scan[1].configurations)).reshape(13, -1)
    np.testing.assert_allclose(result.curves.susceptibility[13:], 24**2 * order.var(axis=1), rtol=0.03)


def test_result_is_independent_of_the_form_of_the_data(scan, result):
    rng = np.random.default_rng(0)
    temperatures = rng.permutation(np.unique(scan[0].temperatures))
    variants = {
        "largest first": scan[::-1],
        "gauge transformed": map_configurations(lambda c: c * models.draw_signs(c.shape[1:], rng), scan),
        "flat booleans": map_configurations(lambda c: flatten_rows(c > 0), scan),
        "split": [samples[samples.temperatures == t] for samples in scan for t in temperatures],
        "interleaved": [samples[np.arange(len(samples)).reshape(13, -1).T.ravel()] for samples in scan],
    }
    for name, variant in variants.items():
        assert spins.find_transition(variant).temperature == pytest.approx(result.temperature, abs=5e-4), name


@pytest.mark.parametrize("unit", [1e-21, 300])
def test_result_is_independent_of_units(scan, result, unit):
    scaled = spins.find_transition(map_temperatures(lambda t: t * unit, scan))
    assert scaled.temperature / unit == pytest.approx(result.temperature, 1e-3)
    assert scaled.error / unit == pytest.approx(result.error, 1e-3)


def test_inverse_temperatures_give_the_critical_coupling(scan, result):
    inverse = spins.find_transition(map_temperatures(np.reciprocal, scan, "beta"))
    assert 1 / inverse.temperature == pytest.approx(result.temperature, abs=result.error)
    assert str(inverse).startswith("continuous: beta = 0.4")


def test_chains_that_keep_their_sign_in_the_ordered_phase(scan, result):
    def align_signs(samples):
        is_flipped = (samples.temperatures < 2.3) & (spins.magnetisation(samples.configurations) < 0)
        return spins.Samples(
            samples.configurations * np.where(is_flipped, -1, 1)[:, None, None], samples.temperatures
        )

    aligned = spins.find_transition([align_signs(samples) for samples in scan])
    assert aligned.temperature == pytest.approx(result.temperature, abs=0.003)


@pytest.mark.parametrize(
    "grids",
    [
        [np.linspace(0, 5, 11)] * 2,
        [np.linspace(0.35, 5.35, 11)] * 2,
        [np.geomspace(0.1, 100, 60)] * 2,
        [[2.1, 2.3, 2.5]] * 2,
        [np.linspace(1.5, 3.5, 15), np.linspace(2.11, 2.5, 8)],
    ],
)
def test_error_covers_coarse_wide_and_unequal_grids(grids):
    result = spins.find_transition(
        [spins.sample_ising(10, grids[0], 600), spins.sample_ising(22, grids[1], 600)]
    )
    assert abs(result.temperature - TC) < 2.5 * result.error < 0.4


def test_one_size_gives_a_finite_size_estimate():
    result = spins.find_transition(spins.sample_ising(28, np.linspace(0, 5, 51), 400))
    assert (result.nature, result.estimate, result.found) == ("inconclusive", "finite-size estimate", False)
    assert "add two more" in str(result)
    assert result.temperature == pytest.approx(2.35, abs=0.04)  # where the magnetisation's variance peaks


@pytest.mark.parametrize("limits", [(0, 0.2), (0, 2.1), (2.6, 5), (100, 200)])
def test_range_without_transition(limits):
    scan = sample_ising_scan((10, 20), np.linspace(*limits, 9), 300)
    result = spins.find_transition(scan)
    assert (result.nature, result.estimate, result.dimensions) == ("none", "no transition", 0)
    assert result.tested == ("linear", "energy")
    assert str(result).startswith("No transition found")
    assert spins.find_transitions(scan) == []
    assert spins.find_transition(scan[1]).nature == "inconclusive"


@pytest.mark.parametrize(
    ("sizes", "temperatures", "advice"),
    [
        ((10, 20), np.linspace(2.26, 2.28, 5), "go past it"),
        ((10, 20), np.linspace(2.27, 3, 9), "at 2.27"),
        ((10, 20), np.linspace(1.5, 2.27, 9), "at 2.27"),
        ((10, 20), [0, 2.5, 5], "one step"),
        ((2, 3, 4), np.linspace(2, 2.6, 9), "larger"),
    ],
)
def test_undecidable_data_get_advice(sizes, temperatures, advice):
    result = spins.find_transition(sample_ising_scan(sizes, temperatures, 1000))
    assert result.nature == "inconclusive"
    assert result.estimate != "no transition"
    assert advice in result.advice


def test_exponents_collapse_the_sizes(result):
    assert (abs(result.exponents.value - [1, 1 / 8]) < 2.5 * result.exponents.error).all()
    small, large = (curve for _, curve in result.collapse.groupby("side"))
    assert (small.side.iloc[0], large.side.iloc[0]) == (12, 24)
    interpolated = np.interp(small.scaled_temperature, large.scaled_temperature, large.scaled_square)
    np.testing.assert_allclose(interpolated, small.scaled_square, rtol=0.15)


def test_exponents_need_a_known_dimension(scan, result):
    flat = map_configurations(flatten_rows, scan)
    padded = map_configurations(lambda rows: rows[:, 1:], flat)  # lengths that are neither squares nor cubes
    for unknown in map(spins.find_transition, (flat, padded)):
        assert unknown.found
        assert unknown.exponents.isna().all(axis=None)
        assert "lattice_dimension" in unknown.advice
        assert "d unknown" in unknown.reading
    pd.testing.assert_frame_equal(
        spins.find_transition(flat, lattice_dimension=np.int64(2)).exponents, result.exponents
    )


@pytest.mark.parametrize("wave_vector", [(0, 0), (1, 1), (1, 0)])
def test_pattern_and_latents_identify_the_order(scan, wave_vector):
    def build_signs(size):
        return (1 - 2 * (np.tensordot(wave_vector, np.indices((size, size)), 1) % 2)).astype(np.int8)

    result = spins.find_transition(map_configurations(lambda c: c * build_signs(c.shape[1]), scan))
    np.testing.assert_allclose(result.pattern, build_signs(24)[None] / 24, rtol=0.1)
    for latent, samples in zip(result.latents, scan, strict=True):
        np.testing.assert_allclose(latent[:, 0], spins.magnetisation(samples.configurations), atol=0.01)
    assert np.array_equal(spins.plots.plot_pattern(result).axes[0].images[0].get_array(), result.pattern[0])


def test_plot_shows_the_curves_and_the_location(result):
    order_panel, _, _, collapse_panel = spins.plots.plot_transition(result).axes
    assert np.array_equal(order_panel.lines[1].get_ydata(), result.curves.order[13:])
    assert order_panel.patches[0].get_x() == pytest.approx(result.temperature - result.error)
    assert np.array_equal(collapse_panel.lines[0].get_ydata(), result.collapse.scaled_square[:13])


def test_fields_keep_their_unit_across_sizes(scan, result):
    rng = np.random.default_rng(0)
    fields = [
        spins.Samples(
            each.configurations + rng.laplace(0, 0.2, each.configurations.shape), each.temperatures, "fields"
        )
        for each in scan
    ]
    fields[1].configurations[0, 0, 0] = 9
    np.testing.assert_allclose(
        spins.find_transition(fields).exponents.value, result.exponents.value, rtol=0.1
    )


def test_ising_chain_has_no_transition():
    rng = np.random.default_rng(0)
    temperatures = np.linspace(0.2, 3, 15).repeat(500)
    wall_probability = 1 / (1 + np.exp(2 / temperatures[:, None]))
    scan = []
    for size in (32, 128):
        walls = rng.random((len(temperatures), size)) < wall_probability
        first_spins = rng.integers(2, size=(len(walls), 1))
        scan.append(spins.Samples((first_spins + walls.cumsum(axis=1)) % 2, temperatures))
    assert not spins.find_transition(scan).found


def test_xy_as_vectors_and_as_angles():
    vectors = [spins.sample_xy(size, np.linspace(1.8, 2.6, 9), 500) for size in (4, 8)]
    angles = [
        spins.Samples(np.arctan2(*each.configurations.T).T, each.temperatures, "angles") for each in vectors
    ]
    for (result,) in map(spins.find_transitions, (vectors, angles)):
        assert (result.dimensions, result.order) == (2, "linear")
        assert abs(result.temperature - spins.XY_TC) < 2.5 * result.error < 0.07


def test_vae_finds_the_transition(scan):
    assert spins.find_transition(scan, "vae", epochs=3, hidden=64).temperature == pytest.approx(TC, abs=0.03)


@pytest.mark.parametrize("component_count", [1, 3])
def test_cumulant_of_fixed_and_of_gaussian_vectors(component_count):
    latent = np.random.default_rng(0).normal(size=(40_000, component_count))
    latent[:20_000] /= np.linalg.norm(latent[:20_000], axis=1, keepdims=True)
    curve = moments.compute_curve(latent, latent[:, :0], dict(enumerate(np.arange(40_000).reshape(2, -1))))
    assert curve.binder[0] == pytest.approx(1)
    assert abs(curve.binder[1]) < 3 * curve.binder_error[1] < 0.1


@pytest.mark.parametrize("autocorrelation", [0, 0.5, 0.95])
def test_inefficiency_of_an_autoregressive_chain(autocorrelation):
    chains = signal.lfilter([1], [1, -autocorrelation], np.random.default_rng(0).normal(size=(200, 3000)))
    estimate = np.mean([moments.estimate_inefficiency(chain) for chain in chains])
    assert estimate == pytest.approx((1 + autocorrelation) / (1 - autocorrelation), rel=0.2)


def test_repeated_samples_add_no_precision_even_when_shuffled(scan, result):
    repeated = [samples[np.arange(len(samples)).repeat(8)] for samples in scan]
    shuffled = [samples[np.random.default_rng(0).permutation(len(samples))] for samples in repeated]
    for variant in (repeated, shuffled):
        assert spins.find_transition(variant).error == pytest.approx(result.error, rel=0.25)


def test_invalid_requests_name_their_cause(scan):
    small, large = scan
    for arguments, cause in (
        ([small[:1000]], "one temperature"),
        ([small[::100]], "each temperature needs 20"),
        ([[]], "one or more Samples"),
        ([[small[:4000], large[8000:]]], "overlap"),
        ([[small, *map_temperatures(np.reciprocal, [large], "beta")]], "control"),
        ([scan, "tsne"], "latent"),
        ([scan, "pca", 0], "dimensions"),
        ([scan, "pca", None, 2.5], "lattice_dimension"),
        ([small.configurations], "one or more Samples"),
    ):
        with pytest.raises(ValueError, match=cause):
            spins.find_transition(*arguments)
    with pytest.raises(ValueError, match="epochs"):
        spins.find_transition(scan, epochs=3)


@pytest.mark.slow
def test_ising_error_is_calibrated_over_ten_seeds():
    temperatures = np.linspace(2.1, 2.5, 17)
    results = [
        spins.find_transition(sample_ising_scan((16, 32, 64), temperatures, 2000, seed)) for seed in range(10)
    ]
    assert max(abs(result.temperature - TC) for result in results) < 0.005
    assert_calibrated(results, TC)


@pytest.mark.slow
def test_xy_error_is_calibrated_over_ten_seeds():
    temperatures = np.linspace(2.03, 2.39, 10)
    scans = ([spins.sample_xy(size, temperatures, 2000, seed) for size in (6, 12)] for seed in range(10))
    results = [spins.find_transition(scan) for scan in scans]
    assert max(abs(result.temperature - spins.XY_TC) for result in results) < 0.01
    assert_calibrated(results, spins.XY_TC)


@pytest.mark.slow
def test_error_is_calibrated_for_correlated_metropolis_chains():
    temperatures = np.linspace(1.9, 2.7, 14)
    scans = (
        [sample_with_zoo(size, temperatures, 3000, seed, updates=(1, 0)) for size in (14, 26)]
        for seed in range(10)
    )
    assert_calibrated([spins.find_transition(scan) for scan in scans], TC)


@pytest.mark.slow
def test_notebook_reads_flat_booleans_of_the_triangular_lattice(tmp_path):
    for size in (12, 24):
        samples = sample_with_zoo(size, np.linspace(4.2, 3.2, 11), 2000, 0, offsets=models.TRIANGULAR)
        np.savez(
            tmp_path / f"my L={size}.npz",
            spins=flatten_rows(samples.configurations) > 0,
            T=samples.temperatures,
        )
    files = str([str(tmp_path / "my L=*.npz")])
    process = run_command("latentphys", "run", "22", "-p", "files", files, "--out", tmp_path / "out")
    assert process.returncode == 0, process.stdout
    results = tmp_path / "out/data/results/22_find_a_transition"
    row = pd.read_csv(results / "transition.csv").iloc[0]
    assert abs(row.temperature - 4 / np.log(3)) < 2.5 * row.error < 0.05
    assert "my L=12.npz" in (results / "input.csv").read_text()
