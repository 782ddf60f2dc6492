"""The optimiser, and one optimisation step."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from latentphys._training.config import PRECISIONS, TrainingConfig

Step = Callable[[torch.Tensor], Any]  # updates the weights from one batch, and returns its loss
StepFactory = Callable[[Any, torch.optim.Optimizer, TrainingConfig], Step]


def create_optimiser(network: torch.nn.Module, config: TrainingConfig) -> torch.optim.Optimizer:
    """Return the fastest implementation of the configured optimiser."""
    optimiser_class: Callable[..., torch.optim.Optimizer] = getattr(torch.optim, config.optimiser)
    implementation = "fused" if "fused" in inspect.signature(optimiser_class).parameters else "foreach"
    return optimiser_class(network.parameters(), lr=config.learning_rate, **{implementation: True})


def create_autograd_step(network: Any, optimiser: torch.optim.Optimizer, config: TrainingConfig) -> Step:
    """Return a step along the gradient of `network.loss(batch)`."""
    is_mixed = config.precision == "bfloat16"

    def take_step(batch: torch.Tensor) -> torch.Tensor:
        if batch.is_floating_point():
            batch = batch.to(PRECISIONS[config.precision])
        with torch.autocast(batch.device.type, torch.bfloat16, enabled=is_mixed):
            loss: torch.Tensor = network.loss(batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach().double()

    return take_step
