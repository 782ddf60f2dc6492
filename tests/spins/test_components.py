"""Principal components, kernel principal components and the paper's indicators."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from latentphys import spins

TEMPERATURES = np.linspace(0, 5, 20)


def test_pca_agrees_with_singular_value_decomposition():
    samples = spins.sample_ising(8, TEMPERATURES, 100)
    left, singular_values, _ = np.linalg.svd(samples.configurations.reshape(-1, 64), full_matrices=False)
    expected = abs(left[:, 0] * singular_values[0])
    np.testing.assert_allclose(abs(spins.pca(samples, samples)[:, 0]), expected, atol=1e-3)


def test_kernel_pca_builds_no_matrix_of_all_pairs():
    import sklearn.decomposition  # noqa: F401  (its import would count as memory)

    samples = spins.sample_ising(8, TEMPERATURES, 2500)
    tracemalloc.start()
    latent = spins.kernel_pca(samples, samples, landmarks=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8
    assert abs(np.corrcoef(latent[:, 0], spins.magnetisation(samples.configurations))[0, 1]) > 0.99


@pytest.mark.parametrize("kind", ["fields", "potts", "spins"])
def test_subsets_use_the_coding_of_the_training_set(kind):
    rng = np.random.default_rng(0)
    values = {"fields": rng.normal(size=(40, 9)), "potts": rng.integers(4, size=(40, 9))}.get(
        kind, rng.integers(2, size=(40, 9))
    )
    values[:2] = 0.1 if kind == "fields" else 0  # by themselves, these two have another range or one label
    samples = spins.Samples(values, 1.0, kind)
    model = spins.autoencoder.train_autoencoder(samples, epochs=1, hidden=4)
    for transform in (
        lambda subset: spins.pca(samples, subset),
        lambda subset: spins.kernel_pca(samples, subset),
        model.encode,
        model.reconstruction_loss,
    ):
        np.testing.assert_allclose(transform(samples[:2]), transform(samples)[:2], atol=1e-5)


def test_test_set_may_store_spins_differently_but_not_other_labels():
    samples = spins.sample_ising(4, [2, 3], 20)
    as_bits = spins.Samples(samples.configurations > 0, samples.temperatures)
    assert np.array_equal(spins.pca(samples, as_bits), spins.pca(samples, samples))
    three, four = (spins.Samples(np.arange(48).reshape(4, 12) % q, 1, "potts") for q in (3, 4))
    with pytest.raises(ValueError, match="training set held the values 0, 1, 2"):
        spins.pca(three, four)
    with pytest.raises(ValueError, match="shape"):
        spins.pca(samples, spins.sample_ising(6, [2], 5))


def test_averages_are_rescaled_as_in_the_captions():
    columns = {"temperature": [0, 1, 2], "order": [-1, 0.8, 0.1], "latent": [4, -2, 1], "loss": [0, 0.1, 0.9]}
    means = spins.indicators.compute_averages(pd.DataFrame(columns))
    np.testing.assert_allclose(means, [[1, 1, 1], [0.8, 0.5, 0.9], [0.1, 0.25, 0.1]])
    assert spins.indicators.locate_steepest_change(means.latent) == 0.5
    assert spins.indicators.locate_steepest_change(means.loss) == 1.5
