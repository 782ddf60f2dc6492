"""The training loop: shuffled mini-batches, evaluation after each epoch, and resumable checkpoints."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentphys import parallel, storage
from latentphys._training.config import PRECISIONS, TrainingConfig
from latentphys._training.devices import flush_denormals, get_device, use_seed
from latentphys._training.state import convert_state_to_numpy, convert_state_to_torch
from latentphys._training.steps import Step, StepFactory, create_autograd_step, create_optimiser
from latentphys._utils.threads import limit_to_one_thread

CHECKPOINT_SECONDS = 20.0


@dataclass(eq=False)
class Trainer:
    """One training of one network.

    Attributes
    ----------
    network : torch.nn.Module
        Has a method `loss(batch)`. It ends on the CPU, in evaluation mode.
    samples : torch.Tensor
        The training set, along the first axis. Floating-point batches are cast to the configured precision.
    config : TrainingConfig
        The hyperparameters.
    evaluate : callable, optional
        `evaluate(network, epoch)` runs after each epoch, without gradients, and returns history columns.
    checkpoint : Path, optional
        A training that finds this file continues from it, with the same result as an uninterrupted one. The
        caller names it after everything that defines the training, and removes it once the result is stored.
    keep_best : str, optional
        A history column. The network ends with the weights of the epoch that maximises it, not the last.
    create_step : callable
        Returns the function that updates the weights from one batch.
    """

    network: Any
    samples: torch.Tensor
    config: TrainingConfig
    evaluate: Callable[[Any, int], dict[str, float]] | None = None
    checkpoint: Path | None = None
    keep_best: str | None = None
    create_step: StepFactory = create_autograd_step
    _records: list[dict[str, float]] = field(default_factory=list, init=False)
    _best_weights: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    def fit(self) -> pd.DataFrame:
        """Train the network on the configured device, and return the history.

        The history has a row for each epoch: `epoch`, the mean `loss` of its steps, and `evaluate`'s columns.
        """
        config = self.config
        device = get_device()
        samples = self.samples.to(device)
        self.network.to(device, PRECISIONS[config.precision])
        optimiser = create_optimiser(self.network, config)
        self._load_checkpoint(optimiser)
        step = self.create_step(self.network, optimiser, config)

        checkpoint_time = time.monotonic()
        with limit_to_one_thread(), flush_denormals():
            for epoch in parallel.progress(range(config.epochs), "epochs"):
                if epoch < len(self._records):  # restored from the checkpoint
                    continue
                # The random numbers of an epoch depend on nothing earlier, so it can be resumed.
                with use_seed(config.seed, epoch, device=device):
                    loss = self._run_epoch(step, optimiser, samples, epoch)
                    self._record_epoch(epoch + 1, loss)
                if time.monotonic() - checkpoint_time >= CHECKPOINT_SECONDS:
                    self._save_checkpoint(optimiser)
                    checkpoint_time = time.monotonic()
        if self._best_weights:
            self.network.load_state_dict(convert_state_to_torch(self._best_weights))
        self.network.cpu().eval()
        return pd.DataFrame(self._records)

    def _run_epoch(
        self, step: Step, optimiser: torch.optim.Optimizer, samples: torch.Tensor, epoch: int
    ) -> float:
        """Take a step for each batch of the shuffled `samples`, and return their mean loss."""
        config = self.config
        order = np.random.default_rng([config.seed, epoch]).permutation(len(samples))
        batches = torch.from_numpy(order).to(samples.device).split(config.batch_size)
        self.network.train()
        total_loss = 0.0
        for batch_index, indices in enumerate(batches):
            optimiser.param_groups[0]["lr"] = config.compute_learning_rate(epoch + batch_index / len(batches))
            total_loss += step(samples.index_select(0, indices)) * len(indices)
        return float(total_loss) / len(samples)

    def _record_epoch(self, epoch_number: int, loss: float) -> None:
        if not math.isfinite(loss):
            raise ValueError(f"the loss is not finite in epoch {epoch_number}; lower the learning rate")
        record = {"epoch": epoch_number, "loss": loss}
        if self.evaluate:
            with torch.no_grad():
                record |= self.evaluate(self.network.eval(), epoch_number)
        column = self.keep_best
        if column and all(record[column] > earlier[column] for earlier in self._records):
            self._best_weights = convert_state_to_numpy(self.network.state_dict())
        self._records.append(record)

    def _save_checkpoint(self, optimiser: torch.optim.Optimizer) -> None:
        if self.checkpoint is None:
            return
        weights = convert_state_to_numpy(self.network.state_dict())
        states = optimiser.state_dict()["state"]
        moments = {str(index): convert_state_to_numpy(state) for index, state in states.items()}
        storage.save_entry(
            self.checkpoint, "checkpoint", [self._records, self._best_weights, weights, moments]
        )

    def _load_checkpoint(self, optimiser: torch.optim.Optimizer) -> None:
        if self.checkpoint is None or not self.checkpoint.exists():
            return
        content = storage.load_entry(self.checkpoint, "checkpoint")
        if content is None:
            warnings.warn(f"the checkpoint {self.checkpoint} is damaged; the training restarts", stacklevel=2)
            return
        self._records, self._best_weights, weights, moments = content
        self.network.load_state_dict(convert_state_to_torch(weights))
        states = {int(index): convert_state_to_torch(state) for index, state in moments.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
