"""Compiled activation and loss functions with their derivatives, for `backpropagation`.

Every loop is written so that the compiler can use vector instructions for it.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from latentphys._utils.jit import kernel

type Array = NDArray[np.float32]
type Codes = NDArray[np.int32]

vectorised_kernel = kernel(fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")

MIN_EXPONENT = -80.0  # e^x is then negligible, but still a normal float32
EXPONENT_DIVISOR = 256  # makes the argument small enough for a Taylor series of fifth order


class ActivationFamily(IntEnum):
    """The forms of an activation f(z), in terms of the constants of `ActivationConstants`."""

    RECTIFIER = 0  # scale z if z > 0, and otherwise negative_slope z + saturation (e^z - 1)
    SOFTPLUS = 1  # scale ln(1 + e^(scale z)), with scale = ±1
    HARDTANH = 2  # z, clipped to [-1, 1]


class ActivationConstants(NamedTuple):
    """An activation function, as a kernel receives it."""

    family: int  # the value of an ActivationFamily, since Numba dispatches slowly on an enum
    scale: float = 1.0
    negative_slope: float = 0.0
    saturation: float = 0.0


class LossKind(IntEnum):
    """The function F of Eq. 9."""

    CROSS_ENTROPY = 0
    SQUARED_ERROR = 1
    HUBER = 2
    ABSOLUTE_ERROR = 3
    BINARY_CROSS_ENTROPY = 4
    HINGE_EMBEDDING = 5


# The constants are PyTorch's defaults, at which ELU equals CELU and SmoothL1 equals Huber's loss.
ACTIVATION_CONSTANTS = {
    "ReLU": ActivationConstants(ActivationFamily.RECTIFIER.value),
    "LeakyReLU": ActivationConstants(ActivationFamily.RECTIFIER.value, negative_slope=0.01),
    "ELU": ActivationConstants(ActivationFamily.RECTIFIER.value, saturation=1.0),
    "CELU": ActivationConstants(ActivationFamily.RECTIFIER.value, saturation=1.0),
    "SELU": ActivationConstants(
        ActivationFamily.RECTIFIER.value, scale=1.0507009873554805, saturation=1.7580993408473766
    ),
    "Softplus": ActivationConstants(ActivationFamily.SOFTPLUS.value),
    "LogSigmoid": ActivationConstants(ActivationFamily.SOFTPLUS.value, scale=-1.0),
    "Hardtanh": ActivationConstants(ActivationFamily.HARDTANH.value),
}
LOSS_KINDS = {
    "CE": LossKind.CROSS_ENTROPY,
    "MSE": LossKind.SQUARED_ERROR,
    "Huber": LossKind.HUBER,
    "SmoothL1": LossKind.HUBER,
    "L1": LossKind.ABSOLUTE_ERROR,
    "BCEWL": LossKind.BINARY_CROSS_ENTROPY,
    "HingeEmbedding": LossKind.HINGE_EMBEDDING,
}


@vectorised_kernel
def _compute_exp(x: float) -> float:
    """Return e^x for x <= 0, as (e^(x/256))^256. A call of the C library's exp would not be vectorised."""
    t = max(x, MIN_EXPONENT) / EXPONENT_DIVISOR
    taylor_series = 1 + t * (1 + t / 2 * (1 + t / 3 * (1 + t / 4 * (1 + t / 5))))
    return taylor_series**EXPONENT_DIVISOR


@vectorised_kernel
def apply_activation(values: Array, derivatives: Array, activation: ActivationConstants) -> None:
    """Replace each z of the vector `values` by f(z), and write f'(z) to `derivatives`."""
    family, scale, negative_slope, saturation = activation
    if family == ActivationFamily.RECTIFIER:
        for i in range(len(values)):
            z = values[i]
            exponential = _compute_exp(-abs(z))
            if z > 0:
                value = scale * z
                derivative = scale
            else:
                value = negative_slope * z + saturation * (exponential - 1)
                derivative = negative_slope + saturation * exponential
            values[i] = value
            derivatives[i] = derivative
    elif family == ActivationFamily.SOFTPLUS:
        for i in range(len(values)):
            # ln(1 + e^u) = max(u, 0) + ln(1 + e^-|u|), which cannot overflow.
            u = scale * values[i]
            exponential = _compute_exp(-abs(values[i]))
            values[i] = scale * (max(u, 0) + math.log(1 + exponential))
            derivatives[i] = (1 if u > 0 else exponential) / (1 + exponential)
    else:
        for i in range(len(values)):
            z = values[i]
            values[i] = min(max(z, -1), 1)
            derivatives[i] = abs(z) < 1


@vectorised_kernel
def differentiate_cross_entropy(outputs: Array, codes: Codes, weight: float) -> float:
    """Return `weight` Σ_rows (ln Σ_c e^(z_c) − z_code), and replace `outputs` by its gradient.

    `outputs` (categories, rows) holds the z_c of one feature, and `codes` (rows,) its true categories. The
    gradient is softmax(z)_c − δ(c, code). Each row's maximum is subtracted first, so that no e^z overflows.
    """
    category_count = len(outputs)
    row_count = len(codes)
    maxima = outputs[0].copy()
    for category in range(category_count):
        for row in range(row_count):
            maxima[row] = max(maxima[row], outputs[category, row])

    total = 0.0
    for row in range(row_count):
        total += maxima[row] - outputs[codes[row], row]

    normalisations = np.zeros(row_count, outputs.dtype)
    for category in range(category_count):
        for row in range(row_count):
            outputs[category, row] = _compute_exp(outputs[category, row] - maxima[row])
            normalisations[row] += outputs[category, row]

    for category in range(category_count):
        for row in range(row_count):
            probability = outputs[category, row] / normalisations[row]
            outputs[category, row] = weight * (probability - (codes[row] == category))
    return float(weight * (total + np.log(normalisations).sum()))


@vectorised_kernel
def differentiate_pointwise_loss(outputs: Array, codes: Codes, weight: float, loss_kind: int) -> float:
    """Return `weight` Σ F(z, target) over all entries, and replace `outputs` by its gradient.

    The arguments are those of `differentiate_cross_entropy`. The target is 1 in the true category, else 0.
    """
    total = 0.0
    if loss_kind == LossKind.BINARY_CROSS_ENTROPY:
        # F = max(z, 0) − target z + ln(1 + e^-|z|). In the loop, the logarithm would prevent vectorisation.
        total = np.log(1 + np.exp(-np.abs(outputs))).sum()
    for category in range(len(outputs)):
        for row in range(len(codes)):
            z = outputs[category, row]
            target = 1.0 if codes[row] == category else 0.0
            error = z - target
            if loss_kind == LossKind.SQUARED_ERROR:
                value = error * error
                derivative = 2 * error
            elif loss_kind == LossKind.HUBER:
                derivative = min(max(error, -1), 1)
                value = derivative * (error - derivative / 2)
            elif loss_kind == LossKind.ABSOLUTE_ERROR:
                value = abs(error)
                derivative = np.sign(error)
            elif loss_kind == LossKind.BINARY_CROSS_ENTROPY:
                exponential = _compute_exp(-abs(z))
                value = max(z, 0) - target * z
                derivative = (1 if z > 0 else exponential) / (1 + exponential) - target
            elif target or z > 1:  # PyTorch's hinge embedding is z for the target 1, and max(z, 1) for 0
                value = z
                derivative = 1.0
            else:
                value = 1.0
                derivative = 0.0
            total += value
            outputs[category, row] = weight * derivative
    return weight * total
