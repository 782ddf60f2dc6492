"""The initial weights of the paper's network. All schemes draw Gaussian weights, as Table 1 asks."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from latentphys.orbifolds._autoencoder.architectures import Activation, Criterion, Initialisation

# These are close to the identity for inputs around HIDDEN_SHIFT, and flat for negative ones.
RECTIFIERS = ("LeakyReLU", "ReLU", "ELU", "CELU", "SELU", "Softplus")
# The four constants below were fixed before any trial, and have not been tuned.
MAX_NARROW_SIZE = 32  # neurons. In Tables 1 and 2, the five layers from 26 to 26 are narrow.
HIDDEN_SHIFT = 2.0  # He's weights give a neuron's input a standard deviation of about 1.4
OUTPUT_SHIFT = 3.0  # lets a logit fall by this much before it reaches the rectifier's flat side
OUTPUT_SCALE = 0.1  # makes the first predictions nearly uniform


class Layer(NamedTuple):
    """The parameters of z = Wᵀ x + b, in float64."""

    weight: Tensor  # (inputs, outputs)
    bias: Tensor  # (outputs,)


def draw_layers(
    layer_sizes: Sequence[int],
    column_count: int,
    initialisation: Initialisation,
    activation: Activation,
    criterion: Criterion,
) -> list[Layer]:
    """Draw the layers of a network whose input is the one-hot vector of `column_count` columns."""
    shapes = list(itertools.pairwise(layer_sizes))
    if initialisation == "pytorch":
        return [_draw_pytorch_layer(*shape) for shape in shapes]
    # A one-hot vector has one nonzero entry for each column.
    fan_ins = [column_count, *layer_sizes[1:-1]]
    layers = [_draw_he_layer(*shape, fan_in) for shape, fan_in in zip(shapes, fan_ins, strict=True)]
    if initialisation == "he":
        return layers
    return _shift_layers(layers, activation, criterion)


def _draw_pytorch_layer(input_count: int, output_count: int) -> Layer:
    """Use the variance 1 / (3 input_count) of `torch.nn.Linear`, as the authors' program does.

    The signal's variance then shrinks sixfold in each layer.
    """
    weight = torch.randn(input_count, output_count, dtype=torch.float64)
    bias = torch.randn(output_count, dtype=torch.float64)
    divisor = (3 * input_count) ** 0.5
    return Layer(weight / divisor, bias / divisor)


def _draw_he_layer(input_count: int, output_count: int, fan_in: int) -> Layer:
    """Use the variance 2 / fan_in, which preserves the signal's scale (He et al., arXiv:1502.01852)."""
    weight = torch.randn(input_count, output_count, dtype=torch.float64)
    return Layer(weight * (2 / fan_in) ** 0.5, torch.zeros(output_count, dtype=torch.float64))


def _shift_layers(he_layers: list[Layer], activation: Activation, criterion: Criterion) -> list[Layer]:
    """Return He's layers with biases that start the narrow layers on the linear side of the rectifier.

    With zero biases, a neuron is often on the flat side for nearly all rows, and then learns slowly or not at
    all. A wide layer has neurons to spare, but a latent layer of three does not. The outputs are shifted only
    for the cross entropy, which does not depend on a common shift.
    """
    is_rectifier = activation in RECTIFIERS
    *hidden_layers, output_layer = he_layers
    shifts = [
        HIDDEN_SHIFT if is_rectifier and len(bias) <= MAX_NARROW_SIZE else 0.0 for _, bias in hidden_layers
    ]
    shifts.append(OUTPUT_SHIFT if is_rectifier and criterion == "CE" else 0.0)
    weights = [weight for weight, _ in hidden_layers]
    weights.append(OUTPUT_SCALE * output_layer.weight)

    layers = []
    for he_weight, input_shift, shift in zip(weights, [0.0, *shifts[:-1]], shifts, strict=True):
        # He's factor 2 compensates for a rectifier that removes half of the signal; a shifted one does not.
        weight = he_weight / 2**0.5 if input_shift else he_weight
        # The second term cancels the shift of the inputs.
        bias = shift - input_shift * weight.sum(dim=0)
        layers.append(Layer(weight, bias))
    return layers
