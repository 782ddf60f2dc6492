"""The paper's autoencoder and variational autoencoder (Sec. III), with one hidden layer on either side.

This is the only module of the package that imports PyTorch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import nn

from latentphys._training.config import TrainingConfig
from latentphys._training.devices import use_seed
from latentphys._training.loop import Trainer
from latentphys._training.state import convert_state_to_numpy, convert_state_to_torch
from latentphys._utils.memory import check_memory
from latentphys._utils.validation import check_array, check_instance, check_integer, check_real
from latentphys.spins._coding import Array, Coding
from latentphys.spins.samples import Samples, map_batches

__all__ = ["Autoencoder", "train_autoencoder"]

Precision = Literal["float32", "float64", "bfloat16"]


class Network(nn.Module):
    """The network of Fig. 1. With `beta` = 0 the latent is not sampled: a traditional autoencoder."""

    def __init__(self, features: int, hidden: int, dimensions: int, beta: float, binary: bool) -> None:
        super().__init__()
        self.beta = beta
        self.is_binary = binary
        self.encoder = nn.Sequential(
            nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, 2 * dimensions)
        )
        self.decoder = nn.Sequential(nn.Linear(dimensions, hidden), nn.ReLU(), nn.Linear(hidden, features))

    def compute_errors(self, rows: torch.Tensor, latent: torch.Tensor) -> torch.Tensor:
        """Return each feature's cross-entropy of a sigmoid (Ising), or squared error of a tanh (XY)."""
        output: torch.Tensor = self.decoder(latent)
        if self.is_binary:
            return -nn.functional.logsigmoid(rows * output)
        return (output.tanh() - rows).square()

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        """Return the reconstruction loss plus `beta` times the Kullback-Leibler divergence, per sample."""
        mean, log_variance = self.encoder(rows).chunk(2, dim=1)
        if not self.beta:
            return self.compute_errors(rows, mean).sum() / len(rows)
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        divergence: torch.Tensor = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return (self.compute_errors(rows, latent).sum() + self.beta * divergence) / len(rows)


@dataclass(eq=False)
class Autoencoder:
    """A trained network, as returned by `train_autoencoder`.

    Attributes
    ----------
    settings : dict
        The sizes of the layers, and the form of the loss.
    weights : dict of ndarray
        The network's parameters.
    history : DataFrame
        The training loss of each epoch.
    coding : Coding or None
        The map from stored values to inputs, fitted to the training set.
    """

    settings: dict[str, Any]
    weights: dict[str, Array]
    history: pd.DataFrame
    coding: Coding | None = None

    def encode(self, samples: Samples) -> Array:
        """Return the mean latent parameters.

        Parameters
        ----------
        samples : Samples
            Of the lattice size and the kind of the training set.

        Returns
        -------
        ndarray, shape (len(samples), dimensions)
        """
        coding = self._match_training_set(samples)
        return map_batches(lambda batch: self.encode_rows(coding.encode(batch)), samples.configurations)

    def encode_rows(self, rows: Array) -> Array:
        """Return the mean latent parameters of inputs that are already coded as numbers in [-1, 1].

        Parameters
        ----------
        rows : ndarray, shape (n, features)

        Returns
        -------
        ndarray, shape (n, dimensions)
        """
        output: torch.Tensor = self._network.encoder(self._convert_to_tensor(rows))
        mean, _ = output.chunk(2, dim=1)
        return mean.numpy()

    def decode(self, latent: ArrayLike) -> Array:
        """Return the reconstruction of latent points.

        Parameters
        ----------
        latent : array_like, shape (..., dimensions)

        Returns
        -------
        ndarray, shape (..., features)
            The probability that each Ising spin is up, or else the expected spin components.
        """
        points = check_array("latent", latent)
        if points.shape[-1:] != (self.settings["dimensions"],):
            raise ValueError(f"latent must have shape (n, {self.settings['dimensions']}), not {points.shape}")
        output: torch.Tensor = self._network.decoder(self._convert_to_tensor(points))
        return (output.sigmoid() if self._network.is_binary else output.tanh()).numpy()

    def reconstruction_loss(self, samples: Samples) -> Array:
        """Return each sample's reconstruction loss per feature, at its mean latent parameters.

        Parameters
        ----------
        samples : Samples
            Of the lattice size and the kind of the training set.

        Returns
        -------
        ndarray, shape (len(samples),)
            The cross-entropy in nats for two-valued spins, and otherwise the squared error.
        """
        coding = self._match_training_set(samples)

        def compute_loss(batch: Array) -> Array:
            rows = coding.encode(batch)
            latent = self._convert_to_tensor(self.encode_rows(rows))
            return self._network.compute_errors(self._convert_to_tensor(rows), latent).mean(dim=1).numpy()

        return map_batches(compute_loss, samples.configurations)

    def _match_training_set(self, samples: Samples) -> Coding:
        check_instance("samples", samples, Samples)
        coding = self.coding.adapt_to(samples.configurations, samples.kind) if self.coding else samples.coding
        feature_count = coding.channel_count * samples.configurations[0].size
        if feature_count != self.settings["features"]:
            raise ValueError(
                f"samples has {feature_count} features, but the network {self.settings['features']}"
            )
        return coding

    def _convert_to_tensor(self, values: Array) -> torch.Tensor:
        return torch.as_tensor(values, dtype=next(self._network.parameters()).dtype)

    @cached_property
    def _network(self) -> Network:
        with torch.device("meta"):  # skips the random initialisation
            network = Network(**self.settings)
        network.load_state_dict(convert_state_to_torch(self.weights), assign=True)
        return network.requires_grad_(False)


def train_autoencoder(
    samples: Samples,
    dimensions: int = 1,
    epochs: int = 10,
    beta: float = 5.0,
    hidden: int = 256,
    batch_size: int = 256,
    learning_rate: float = 1e-3,
    precision: Precision = "float32",
    seed: int = 0,
) -> Autoencoder:
    """Train a variational autoencoder, or a traditional one, with Adam.

    Parameters
    ----------
    samples : Samples
        The training set. Its temperatures are not used.
    dimensions : int, default 1
        The number of latent parameters.
    epochs : int, default 10
        The number of passes over the training set.
    beta : float, default 5
        The weight of the Kullback-Leibler term, beside a reconstruction loss that is summed over the
        features. Zero gives a traditional autoencoder.
    hidden : int, default 256
        The number of neurons in each of the two hidden layers.
    batch_size : int, default 256
        The number of samples in each step.
    learning_rate : float, default 0.001
        The peak rate. It warms up, and falls to zero over the second half of the training.
    precision : {"float32", "float64", "bfloat16"}, default "float32"
        The floating-point format of the matrix products.
    seed : int, default 0
        Determines the initial weights, the order of the samples and the latent noise.

    Returns
    -------
    Autoencoder

    Raises
    ------
    ValueError
        If an argument is out of range, or the training would not fit in memory.

    Examples
    --------
    >>> from latentphys import spins
    >>> samples = spins.sample_ising(4, [1.5, 3.0], 50)
    >>> model = spins.autoencoder.train_autoencoder(samples, epochs=1, hidden=8)
    >>> latent = model.encode(samples)
    >>> latent.shape, model.decode(latent).shape, model.reconstruction_loss(samples).shape
    ((100, 1), (100, 16), (100,))
    """
    coding = check_instance("samples", samples, Samples).coding
    feature_count = coding.channel_count * samples.configurations[0].size
    settings: dict[str, Any] = {
        "features": feature_count,
        "hidden": check_integer("hidden", hidden, 1),
        "dimensions": check_integer("dimensions", dimensions, 1),
        "beta": check_real("beta", beta, 0),
        "binary": coding.scheme == "binary",
    }
    config = TrainingConfig(
        epochs, batch_size, learning_rate=learning_rate, anneal=True, precision=precision, seed=seed
    )
    # Two float32 copies of the samples; the two large layers with their gradients and Adam's two moments.
    byte_count = 4.0 * feature_count * (2 * len(samples) + 8 * settings["hidden"])
    check_memory(byte_count, f"training on {len(samples):,} samples")

    with use_seed(config.seed):
        network = Network(**settings)
    history = Trainer(network, torch.from_numpy(coding.encode(samples.configurations)), config).fit()
    return Autoencoder(settings, convert_state_to_numpy(network.state_dict()), history, coding)
