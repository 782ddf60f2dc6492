import pytest
import torch

from latentphys import neutrinos
from latentphys.neutrinos import losses


def test_losses_equal_values_computed_by_hand():
    size = torch.tensor([[[3.0, 1, 1], [4, 1, 1], [0, 2, 1]]], dtype=torch.float64)
    vanish = torch.tensor(neutrinos.parse_pattern("xxx/0xx/x0x")[None])
    assert losses.katrin(size, limit=3, weight=10) == 10 * (5 - 3) ** 2
    assert losses.katrin(size, limit=6) == 0
    assert losses.equal_entries(size * torch.tensor([1, 1j, 1]), torch.tensor([[3, 7]])) == 20**0.5 / 6
    assert losses.n_zero(size, vanish) == (6 / 2) / (8 / 7)
    assert losses.squared_zeros(size, vanish) == 20
    soft_count = 9 / 10 + 16 / 17 + 4 / 5 + 5 / 2
    assert losses.non_vanishing_count(size, 1, 2).item() == pytest.approx(soft_count)
    assert losses.vanishing_count(size, 1, 2).item() == pytest.approx(5 - (9 - soft_count))
