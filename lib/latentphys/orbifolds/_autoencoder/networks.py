"""The paper's fully connected autoencoder, with the per-feature loss of Eq. 9."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from latentphys._utils.memory import check_memory
from latentphys.orbifolds._autoencoder.architectures import (
    Activation,
    Criterion,
    Initialisation,
    parse_dimensions,
)
from latentphys.orbifolds._autoencoder.initialisation import draw_layers
from latentphys.orbifolds._autoencoder.one_hot import OneHot

LOSS_FUNCTIONS: dict[Criterion, Callable[..., Tensor]] = {
    "CE": functional.cross_entropy,
    "SmoothL1": functional.smooth_l1_loss,
    "MSE": functional.mse_loss,
    "Huber": functional.huber_loss,
    "BCEWL": functional.binary_cross_entropy_with_logits,
    "L1": functional.l1_loss,
    "HingeEmbedding": functional.hinge_embedding_loss,
}
# A float32 training holds each weight, Adam's two moments, a checkpoint's copy of these, and the best weight.
BYTES_PER_WEIGHT = 7 * 4


class PaperNetwork(nn.Module):
    """The network of Tables 1 and 2, for columns with `category_counts` categories.

    The activation follows every layer, including the latent and the output layer, as in the authors' program.
    Dropout acts after the first and the last hidden layer (Appendix B).
    """

    entry_weights: Tensor  # (width,) the weight of each one-hot entry in Eq. 9

    def __init__(
        self,
        category_counts: Sequence[int],
        latent: int,
        dimensions: str,
        activation: Activation,
        criterion: Criterion,
        dropout: float,
        initialisation: Initialisation,
    ) -> None:
        super().__init__()
        self.one_hot = OneHot(category_counts)
        self.criterion = criterion
        architecture = parse_dimensions(dimensions, self.one_hot.width, latent)
        description = f"a network with the dimensions {architecture.layer_sizes}"
        check_memory(BYTES_PER_WEIGHT * architecture.weight_count, description)
        self.latent_index = architecture.latent_index

        column_count = len(category_counts)
        layers = draw_layers(architecture.layer_sizes, column_count, initialisation, activation, criterion)
        self.weights = nn.ParameterList(layer.weight for layer in layers)
        self.biases = nn.ParameterList(layer.bias for layer in layers)
        # A plain list, since indexing a ParameterList costs as much as a small layer.
        self.layers = list(zip(self.weights, self.biases, strict=True))
        self.activation = nn.Softmax(dim=1) if activation == "Softmax" else getattr(nn, activation)()
        self.dropout = nn.Dropout(dropout)

        chunk_sizes = torch.tensor(category_counts)[self.one_hot.entry_columns]
        self.register_buffer("entry_weights", 1 / (column_count * chunk_sizes).double(), persistent=False)

    def _apply_layers(self, values: Tensor, start: int, stop: int) -> Tensor:
        """Apply the layers from `start` to `stop`. The input of layer 0 is codes."""
        dropout_depths = (0, len(self.layers) - 2) if self.dropout.p else ()
        for depth in range(start, stop):
            weight, bias = self.layers[depth]
            if depth == 0:
                values = self.one_hot.multiply_codes(values, weight) + bias
            else:
                values = torch.addmm(bias, values, weight)
            values = self.activation(values)
            if depth in dropout_depths:
                values = self.dropout(values)
        return values

    def encode(self, codes: Tensor) -> Tensor:
        """Return the latent coordinates (n, latent) of `codes` (n, columns)."""
        return self._apply_layers(codes.long(), 0, self.latent_index)

    def decode(self, latent: Tensor) -> Tensor:
        """Return an output for each one-hot entry (n, width)."""
        return self._apply_layers(latent, self.latent_index, len(self.layers))

    def compute_reconstruction_loss(self, outputs: Tensor, codes: Tensor) -> Tensor:
        """Return Eq. 9: the loss of each feature's one-hot chunk, averaged over features and rows."""
        if self.criterion == "CE":
            return self.one_hot.compute_cross_entropy(outputs, codes)
        targets = self.one_hot.expand_codes(codes, outputs.dtype)
        entry_losses = LOSS_FUNCTIONS[self.criterion](outputs, targets, reduction="none")
        return (entry_losses @ self.entry_weights).mean()

    def loss(self, codes: Tensor) -> Tensor:
        """Return the training loss of a batch."""
        return self.compute_reconstruction_loss(self.decode(self.encode(codes)), codes)
