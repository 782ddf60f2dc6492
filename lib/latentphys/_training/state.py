"""Conversion between torch's state dictionaries and the arrays that `storage` can hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


def convert_state_to_numpy(state: Mapping[Any, torch.Tensor]) -> dict[str, np.ndarray]:
    """Return a copy of `state` as NumPy arrays on the CPU."""
    return {str(name): value.detach().cpu().numpy().copy() for name, value in state.items()}


def convert_state_to_torch(state: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """Return a copy of `state` as tensors."""
    return {name: torch.tensor(value) for name, value in state.items()}
