"""The autoencoders recover the known order parameters on held-out samples."""

import subprocess
import sys

import numpy as np
import pytest

from latentphys import spins
from latentphys.cache import cached
from latentphys.spins.autoencoder import train_autoencoder

TEMPERATURES = np.linspace(0, 5, 20)


def compute_correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])


@pytest.mark.parametrize(("coupling", "beta"), [(1, 0), (-1, 1)])
def test_latent_follows_ising_order_parameter(coupling, beta):
    training, test = (spins.sample_ising(12, TEMPERATURES, 200, coupling, seed) for seed in (0, 1))
    model = cached(train_autoencoder)(training, epochs=6, beta=beta, hidden=64, batch_size=64)
    latent = model.encode(test)
    loss = model.reconstruction_loss(test)
    order = spins.magnetisation(test.configurations, staggered=coupling < 0)
    assert compute_correlation(latent[:, 0], order) > 0.98
    assert loss[test.temperatures < 1].mean() < 0.05
    assert loss[test.temperatures == 5].mean() == pytest.approx(np.log(2), abs=0.02)
    assert np.array_equal(model.decode(latent[:50]) > 0.5, test.configurations[:50].reshape(50, -1) > 0)


def test_latent_follows_xy_order_parameter():
    training, test = (spins.sample_xy(5, TEMPERATURES, 200, seed) for seed in (0, 1))
    model = train_autoencoder(training, 2, epochs=6, beta=2, hidden=64, batch_size=64)
    latent_length = np.linalg.norm(model.encode(test), axis=1)
    order = np.linalg.norm(spins.magnetisation(test.configurations), axis=1)
    assert compute_correlation(latent_length, order) > 0.97


def test_seed_determines_training():
    samples = spins.sample_ising(4, TEMPERATURES, 20)
    first, repeated, other = (
        train_autoencoder(samples, epochs=1, seed=seed).encode(samples) for seed in (0, 0, 1)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_only_the_autoencoder_imports_a_learning_library():
    script = (
        "import sys; from latentphys import spins\n"
        "for name in set(spins.__all__) - {'autoencoder'}: getattr(spins, name)\n"
        "print('torch' in sys.modules, 'sklearn' in sys.modules, 'numba' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["False", "False", "True"]
