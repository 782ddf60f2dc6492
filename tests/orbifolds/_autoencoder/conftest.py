from pathlib import Path

import pytest

from latentphys import orbifolds


@pytest.fixture(scope="session")
def small_network():
    return {"dimensions": "l_ohe, 16, latent, 16, l_ohe", "learning_rate": 0.01}


@pytest.fixture(scope="session")
def encoder(dataset, small_network):
    return orbifolds.train(dataset, epochs=3, **small_network)


@pytest.fixture(scope="session")
def stored_directory():
    return Path(__file__).parents[1] / "stored"
