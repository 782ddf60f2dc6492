"""The paper's network: layers, loss and initial weights."""

import pytest
import torch

from latentphys import orbifolds
from latentphys._training.devices import use_seed
from latentphys._utils import memory
from latentphys.orbifolds._autoencoder.architectures import parse_dimensions
from latentphys.orbifolds._autoencoder.networks import LOSS_FUNCTIONS, PaperNetwork

CATEGORY_COUNTS = [30] * 20


def create_table_2_network(initialisation, seed=0, activation="LeakyReLU", criterion="CE"):
    with use_seed(seed):
        return PaperNetwork(CATEGORY_COUNTS, 3, orbifolds.TABLE_2, activation, criterion, 0.0, initialisation)


def compute_lowest_active_fraction(initialisation, seed):
    """Return the fraction of random rows on the linear side of the latent axis with the fewest of them."""
    with use_seed(100), torch.no_grad():
        codes = torch.randint(30, (200, 20))
        latent = create_table_2_network(initialisation, seed).encode(codes)
    return (latent > 0).double().mean(dim=0).min().item()


@pytest.mark.parametrize("criterion", orbifolds.CRITERIA)
def test_loss_equals_equation_9_on_dense_one_hot_vectors(criterion):
    category_counts = [3, 5, 2]
    codes = torch.tensor([[0, 4, 1], [2, 0, 0], [1, 1, 1]])
    network = PaperNetwork(category_counts, 2, "l_ohe, 7, latent, l_ohe", "SELU", criterion, 0.0, "pytorch")
    targets = [
        torch.eye(count).double()[column] for count, column in zip(category_counts, codes.T, strict=True)
    ]
    values = torch.cat(targets, dim=1)
    for weight, bias in zip(network.weights, network.biases, strict=True):
        values = torch.selu(values @ weight + bias)
    outputs = values.split(category_counts, dim=1)
    losses = [
        LOSS_FUNCTIONS[criterion](output, target) for output, target in zip(outputs, targets, strict=True)
    ]
    assert network.loss(codes).item() == pytest.approx(sum(losses).item() / 3, rel=1e-12)


def test_layer_sizes_equal_printed_ones():
    assert parse_dimensions(orbifolds.TABLE_1, 810, 3) == ([810, 200, 26, 13, 3, 13, 26, 200, 810], 4)
    assert parse_dimensions(f"[{orbifolds.TABLE_2}]", 810, 3).layer_sizes[:3] == [810, 1620, 200]


def test_dimensions_are_not_evaluated():
    with pytest.raises(ValueError, match=r"cannot read 'exit\(\)'"):
        parse_dimensions("l_ohe, exit(), latent, l_ohe", 810, 3)


def test_network_beyond_memory_is_refused(dataset, monkeypatch):
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 4 * 10**9)
    with pytest.raises(ValueError, match="dimensions .* would need .* GB"):
        orbifolds.train(dataset, dimensions="l_ohe, 21000, 21000, latent, l_ohe")


def test_he_weights_have_variance_two_over_fan_in():
    network = create_table_2_network("he")
    assert network.weights[0].var().item() == pytest.approx(2 / 20, rel=0.02)  # 20 inputs are nonzero
    assert network.weights[1].var().item() == pytest.approx(2 / 1200, rel=0.02)
    assert not any(bias.any() for bias in network.biases)


def test_pytorch_weights_have_variance_of_linear_layer():
    with use_seed(0):
        expected = torch.nn.Linear(1200, 200).weight.var().item()
    assert create_table_2_network("pytorch").weights[1].var().item() == pytest.approx(expected, rel=0.02)


def test_shifted_weights_start_every_latent_axis_on_linear_side():
    assert min(compute_lowest_active_fraction("shifted", seed) for seed in range(6)) > 0.3
    assert min(compute_lowest_active_fraction("he", seed) for seed in range(6)) < 0.05


def test_shift_applies_to_rectifiers_and_to_cross_entropy_only():
    assert not any(bias.any() for bias in create_table_2_network("shifted", activation="Hardtanh").biases)
    assert not create_table_2_network("shifted", criterion="MSE").biases[-1].any()
    assert create_table_2_network("shifted").biases[-1].min() > 0
