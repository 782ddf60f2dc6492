"""The compiled training step, against PyTorch's autograd and optimisers."""

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from latentphys import orbifolds
from latentphys._training import loop
from latentphys._training.config import TrainingConfig
from latentphys._training.devices import use_seed
from latentphys._training.loop import Trainer
from latentphys.orbifolds._autoencoder.backpropagation import CompiledStep, create_step
from latentphys.orbifolds._autoencoder.elementwise import ACTIVATION_CONSTANTS
from latentphys.orbifolds._autoencoder.networks import PaperNetwork

CATEGORY_COUNTS = [2, 7, 40, 300]
DIMENSIONS = "l_ohe, 90, 5, latent, 5, 400, l_ohe"  # the outer matrices have several blocks, the last short


@pytest.fixture
def codes():
    with use_seed(1):
        return torch.stack([torch.randint(count, (75,)) for count in CATEGORY_COUNTS], dim=1)


def create_network(activation="LeakyReLU", criterion="CE", weight_scale=1.0):
    with use_seed(0):
        network = PaperNetwork(CATEGORY_COUNTS, 3, DIMENSIONS, activation, criterion, 0.0, "pytorch").float()
    for parameter in network.parameters():
        parameter.data *= weight_scale
    return network


@pytest.mark.parametrize("criterion", orbifolds.CRITERIA)
@pytest.mark.parametrize("activation", ACTIVATION_CONSTANTS)
def test_loss_and_gradients_equal_those_of_autograd(activation, criterion, codes):
    weight_scale = 3  # large enough to reach every branch
    network = create_network(activation, criterion, weight_scale)
    optimiser = torch.optim.SGD(network.parameters(), lr=0)
    step = create_step(network, optimiser, TrainingConfig(1, optimiser="SGD"))
    assert isinstance(step, CompiledStep)

    reference = create_network(activation, criterion, weight_scale).double()
    expected_loss = reference.loss(codes)
    expected_loss.backward()
    assert step(codes) == pytest.approx(expected_loss.item(), rel=1e-5)
    for actual, expected in zip(network.parameters(), reference.parameters(), strict=True):
        np.testing.assert_allclose(actual.grad, expected.grad, atol=1e-4 * expected.grad.abs().max().item())


@pytest.mark.parametrize("optimiser", orbifolds.OPTIMISERS)
def test_training_equals_that_of_pytorch(optimiser, codes):
    network = create_network("CELU")
    reference = create_network("CELU")
    initial_weights = parameters_to_vector(network.parameters()).detach()
    learning_rate = 0.1 if "SGD" in optimiser else 0.003
    config = TrainingConfig(3, optimiser=optimiser, learning_rate=learning_rate, step_size=2)

    history = Trainer(network, codes, config, create_step=create_step).fit()
    expected_history = Trainer(reference, codes, config).fit()
    np.testing.assert_allclose(history.loss, expected_history.loss, rtol=1e-5)
    displacement = parameters_to_vector(network.parameters()) - initial_weights
    expected_displacement = parameters_to_vector(reference.parameters()) - initial_weights
    assert (displacement - expected_displacement).norm() < 1e-3 * expected_displacement.norm()


def test_resumed_training_equals_uninterrupted_one(codes, tmp_path, monkeypatch):
    def fit_network(epochs, checkpoint=None):
        config = TrainingConfig(epochs)
        return Trainer(create_network(), codes, config, checkpoint=checkpoint, create_step=create_step).fit()

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    fit_network(2, tmp_path / "run.npz")
    assert (tmp_path / "run.npz").exists()
    assert fit_network(4, tmp_path / "run.npz").equals(fit_network(4))
