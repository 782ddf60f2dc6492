"""The hyperparameters of a training, and its learning-rate schedule."""

from dataclasses import dataclass

import torch

from latentphys._utils.validation import check_choice, check_integer, check_real

OPTIMISERS = ("Adam", "AdamW", "Adamax", "RMSprop", "Adagrad", "Adadelta", "SGD", "ASGD")
# The dtype of the weights. With "bfloat16", only the matrix products are rounded to that type.
PRECISIONS = {"float64": torch.float64, "float32": torch.float32, "bfloat16": torch.float32}
# With `anneal`, the rate starts at this fraction of its value and reaches it after 2% of the training.
WARM_UP_START = 0.01
WARM_UP_SLOPE = 50


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of a training.

    Attributes
    ----------
    epochs, batch_size : int
        The number of passes over the samples, and the number of samples in a step.
    optimiser : str
        The name of a class of `torch.optim`, one of OPTIMISERS.
    learning_rate : float
        The rate before the schedule is applied.
    step_size, gamma : int, float
        The rate is multiplied by `gamma` after every `step_size` epochs, as by StepLR; 0 disables this.
    anneal : bool
        Whether the rate warms up, and falls linearly to zero over the second half of the training.
    precision : str
        A key of PRECISIONS.
    seed : int
        Determines the order of the samples, and the random numbers that the network draws.
    """

    epochs: int
    batch_size: int = 32
    optimiser: str = "Adam"
    learning_rate: float = 1e-3
    step_size: int = 0
    gamma: float = 0.1
    anneal: bool = False
    precision: str = "float32"
    seed: int = 0

    def __post_init__(self) -> None:
        """Validate every field."""
        for name, minimum in {"epochs": 1, "batch_size": 1, "step_size": 0, "seed": 0}.items():
            object.__setattr__(self, name, check_integer(name, getattr(self, name), minimum))
        check_real("learning_rate", self.learning_rate, 0, exclude_minimum=True)
        check_real("gamma", self.gamma, 0, exclude_minimum=True)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_choice("precision", self.precision, PRECISIONS)

    def compute_learning_rate(self, elapsed_epochs: float) -> float:
        """Return the scheduled learning rate after `elapsed_epochs`, which may be fractional."""
        rate = self.learning_rate
        if self.step_size:
            rate *= self.gamma ** (elapsed_epochs // self.step_size)
        if self.anneal:
            elapsed_fraction = elapsed_epochs / self.epochs
            warm_up = WARM_UP_START + WARM_UP_SLOPE * elapsed_fraction
            decay = 2 * (1 - elapsed_fraction)
            rate *= min(warm_up, 1, decay)
        return rate
