"""The choices that define a fully connected autoencoder, and the handbook's notation for its layers."""

import itertools
import re
from typing import Literal, NamedTuple, get_args

Activation = Literal[
    "LeakyReLU", "Softplus", "ELU", "CELU", "ReLU", "SELU", "Hardtanh", "Softmax", "LogSigmoid"
]
Criterion = Literal["CE", "SmoothL1", "MSE", "Huber", "BCEWL", "L1", "HingeEmbedding"]
Initialisation = Literal["shifted", "he", "pytorch"]

ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
"""The activation functions of Fig. 1, by their class names in `torch.nn`."""
CRITERIA: tuple[Criterion, ...] = get_args(Criterion)
"""The loss functions of Fig. 2. CE is the cross entropy, and BCEWL the binary cross entropy with logits."""
INITIALISATIONS: tuple[Initialisation, ...] = get_args(Initialisation)

TABLE_1 = "l_ohe, 200, 26, 13, latent, 13, 26, 200, l_ohe"
"""The layers of the paper's first network. ``l_ohe`` is the width of the one-hot vector."""
TABLE_2 = "l_ohe, 2*l_ohe, 200, 26, 13, latent, 13, 26, 200, 2*l_ohe, l_ohe"
"""The layers of the paper's best network."""

MAX_WEIGHTS = 500_000_000
ONE_HOT_TERM = re.compile(r"(?:(?P<factor>\d+)\*)?l_ohe(?P<offset>[+-]\d+)?")  # such as 2*l_ohe-325


class Architecture(NamedTuple):
    """The number of neurons in each layer, from the input to the output, and the latent layer's index."""

    layer_sizes: list[int]
    latent_index: int

    @property
    def weight_count(self) -> int:
        """The number of weights, without the biases."""
        return sum(inputs * outputs for inputs, outputs in itertools.pairwise(self.layer_sizes))


def split_dimensions(dimensions: str) -> list[str]:
    """Return the terms of `dimensions`, after the checks that do not depend on the table."""
    terms = re.sub(r"[\s\[\]']", "", dimensions).lower().split(",")
    if terms.count("latent") != 1 or not terms[0] == terms[-1] == "l_ohe":
        raise ValueError(f"dimensions must start and end with l_ohe and name latent once, as in {TABLE_1!r}")
    return terms


def parse_dimensions(dimensions: str, one_hot_width: int, latent: int) -> Architecture:
    """Return the layers that `dimensions` describes in the handbook's notation, as TABLE_2 does."""
    terms = split_dimensions(dimensions)
    layer_sizes = [_parse_term(term, one_hot_width, latent) for term in terms]
    architecture = Architecture(layer_sizes, terms.index("latent"))
    if min(layer_sizes) < 1 or architecture.weight_count > MAX_WEIGHTS:
        raise ValueError(
            f"dimensions gives the layer sizes {layer_sizes}; "
            f"they must be positive, with at most {MAX_WEIGHTS:,} weights"
        )
    return architecture


def _parse_term(term: str, one_hot_width: int, latent: int) -> int:
    if term == "latent":
        return latent
    if term.isdecimal():
        return int(term)
    if match := ONE_HOT_TERM.fullmatch(term):
        return int(match["factor"] or 1) * one_hot_width + int(match["offset"] or 0)
    raise ValueError(f"cannot read {term!r} in dimensions: use 200, latent, l_ohe or 2*l_ohe-325")
