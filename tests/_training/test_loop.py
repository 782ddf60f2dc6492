"""The training loop against a plain PyTorch loop, and its checkpoints."""

import pytest
import torch

from latentphys._training import loop
from latentphys._training.config import OPTIMISERS, TrainingConfig
from latentphys._training.devices import get_device, use_seed
from latentphys._training.loop import Trainer

SAMPLES = torch.linspace(-1, 1, 150).reshape(50, 3).sin()


class LinearModel(torch.nn.Module):
    """Regresses the sum of a sample's three components."""

    def __init__(self, dropout=0.1):
        super().__init__()
        with use_seed(0):
            self.layers = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(3, 1))

    def loss(self, batch):
        residuals = self.layers(batch)[:, 0] - batch.sum(dim=1)
        return residuals.square().mean()


def get_weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters())


def score_second_epoch_highest(network, epoch):
    return {"score": -abs(epoch - 2)}


@pytest.mark.parametrize("optimiser_name", OPTIMISERS)
def test_weights_equal_plain_loop_with_step_lr(optimiser_name):
    network = LinearModel(dropout=0)
    config = TrainingConfig(6, 50, optimiser_name, 0.05, step_size=2, gamma=0.5, precision="float64")
    Trainer(network, SAMPLES, config).fit()

    reference = LinearModel(dropout=0).double()
    optimiser = getattr(torch.optim, optimiser_name)(reference.parameters(), lr=0.05)
    scheduler = torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.5)
    for _ in range(6):
        optimiser.zero_grad()
        reference.loss(SAMPLES.double()).backward()
        optimiser.step()
        scheduler.step()
    assert torch.allclose(get_weights(network), get_weights(reference), rtol=1e-6)


@pytest.mark.parametrize("optimiser_name", OPTIMISERS)
def test_resumed_training_equals_uninterrupted_training(optimiser_name, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    config = TrainingConfig(6, 8, optimiser_name, 0.05, anneal=True)
    checkpoint = tmp_path / "checkpoint.npz"
    evaluated_epochs = []

    def evaluate(network, epoch):
        evaluated_epochs.append(epoch)
        if evaluated_epochs == [1, 2, 3, 4]:
            raise KeyboardInterrupt
        return score_second_epoch_highest(network, epoch)

    with pytest.raises(KeyboardInterrupt):
        Trainer(LinearModel(), SAMPLES, config, evaluate, checkpoint, "score").fit()
    resumed = LinearModel()
    history = Trainer(resumed, SAMPLES, config, evaluate, checkpoint, "score").fit()
    assert evaluated_epochs == [1, 2, 3, 4, 4, 5, 6]

    uninterrupted = LinearModel()
    assert history.equals(Trainer(uninterrupted, SAMPLES, config, evaluate, None, "score").fit())
    assert torch.equal(get_weights(resumed), get_weights(uninterrupted))


def test_network_ends_with_weights_of_best_epoch():
    network = LinearModel()
    Trainer(network, SAMPLES, TrainingConfig(5), score_second_epoch_highest, keep_best="score").fit()
    expected = LinearModel()
    Trainer(expected, SAMPLES, TrainingConfig(2)).fit()
    assert torch.equal(get_weights(network), get_weights(expected))


def test_damaged_checkpoint_restarts_training(tmp_path):
    checkpoint = tmp_path / "checkpoint.npz"
    checkpoint.write_bytes(b"PK\x03\x04 truncated")
    with pytest.warns(UserWarning, match="is damaged"):
        history = Trainer(LinearModel(), SAMPLES, TrainingConfig(3), checkpoint=checkpoint).fit()
    assert history.equals(Trainer(LinearModel(), SAMPLES, TrainingConfig(3)).fit())


def test_training_preserves_global_random_state():
    expected = torch.get_rng_state()
    Trainer(LinearModel(), SAMPLES, TrainingConfig(2)).fit()
    assert torch.equal(torch.get_rng_state(), expected)


def test_divergence_raises_error():
    with pytest.raises(ValueError, match="not finite in epoch"):
        Trainer(LinearModel(), SAMPLES, TrainingConfig(20, 8, "SGD", 1e6)).fit()


def test_default_device_is_cpu_despite_visible_gpu(monkeypatch):
    """An old GPU is counted, but cannot run a kernel."""
    # PyTorch's optimisers query the accelerator themselves, and would find the mocked one.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert get_device() == torch.device("cpu")
    assert len(Trainer(LinearModel(), SAMPLES, TrainingConfig(2)).fit()) == 2


@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "must be cpu, cuda"), ("cuda:99", "cannot use the device")]
)
def test_error_names_unusable_device(monkeypatch, name, message):
    monkeypatch.setenv("LATENTPHYS_DEVICE", name)
    with pytest.raises(ValueError, match=message):
        Trainer(LinearModel(), SAMPLES, TrainingConfig(1)).fit()
