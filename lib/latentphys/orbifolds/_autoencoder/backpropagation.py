"""One training step of the paper's network, compiled. PyTorch's autograd is its reference in the tests.

Layer l maps its inputs x_l to x_{l+1} = f(z_l), with z_l = W_lᵀ x_l + b_l. With δ_l = ∂L/∂z_l,

    ∂L/∂W_l = x_l δ_lᵀ,    ∂L/∂b_l = Σ_rows δ_l,    δ_{l-1} = f'(z_{l-1}) ⊙ W_l δ_l.

With 32 rows in a batch, a step is limited by the memory traffic of the weights. So each block of W_l is
differentiated and updated while it is in the processor's cache. The x_l, z_l and δ_l are float32 arrays of
shape (neurons, rows), and W_l has the shape (inputs, outputs).
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba.typed import List
from numpy.typing import NDArray

from latentphys._training.config import TrainingConfig
from latentphys._training.steps import Step, create_autograd_step
from latentphys.orbifolds._autoencoder.elementwise import (
    ACTIVATION_CONSTANTS,
    LOSS_KINDS,
    ActivationConstants,
    Array,
    Codes,
    LossKind,
    apply_activation,
    differentiate_cross_entropy,
    differentiate_pointwise_loss,
    vectorised_kernel,
)
from latentphys.orbifolds._autoencoder.networks import PaperNetwork

type Indices = NDArray[np.int64]

WEIGHTS_PER_BLOCK = 25_000  # with their gradient and moments, these fit into a level-2 cache of 512 kB
MIN_BLOCK_ROWS = 24  # BLAS is inefficient for thinner blocks
CACHE_LINE_BYTES = 64
FLOAT_BYTES = 4


class Parameter(NamedTuple):
    """Two-dimensional views of the tensors that belong to a weight matrix or a bias.

    For an optimiser other than Adam, `first_moment` is the gradient, and `second_moment` is unused.
    """

    values: Array
    first_moment: Array
    second_moment: Array


class AdamCoefficients(NamedTuple):
    """The scalars of Adam's step t (Kingma and Ba, arXiv:1412.6980, Algorithm 1), with AdamW's decay."""

    first_moment_rate: np.float32  # 1 − β₁
    second_moment_rate: np.float32  # 1 − β₂
    step_size: np.float32  # learning rate / (1 − β₁^t)
    bias_correction: np.float32  # 1 / √(1 − β₂^t)
    epsilon: np.float32
    decay_factor: np.float32  # 1 − learning rate × weight decay
    is_enabled: bool  # if not, the step only stores the gradient


GRADIENT_ONLY = AdamCoefficients._make([*np.zeros(6, np.float32), False])


@vectorised_kernel
def _add_vector(total: Array, term: Array) -> None:
    for i in range(len(total)):
        total[i] += term[i]


@vectorised_kernel
def _allocate_matrix(row_count: int, column_count: int) -> Array:
    """Return a matrix of zeros that is aligned to a cache line, which vector instructions load faster."""
    size = row_count * column_count
    buffer = np.zeros(size + CACHE_LINE_BYTES // FLOAT_BYTES, np.float32)
    offset = -np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES // FLOAT_BYTES
    return buffer[offset : offset + size].reshape(row_count, column_count)


@vectorised_kernel
def _transpose_matrix(matrix: Array) -> Array:
    transposed = _allocate_matrix(matrix.shape[1], len(matrix))
    for i in range(len(transposed)):
        for j in range(len(matrix)):
            transposed[i, j] = matrix[j, i]
    return transposed


@vectorised_kernel
def _get_block_rows(weight: Array) -> int:
    return max(MIN_BLOCK_ROWS, WEIGHTS_PER_BLOCK // int(weight.shape[1]))


@vectorised_kernel
def _update_rows(parameter: Parameter, start: int, gradient: Array, adam: AdamCoefficients) -> None:
    """Take Adam's step for the rows of `parameter` from `start` on, whose gradient is `gradient`."""
    stop = start + len(gradient)
    g = gradient.ravel()
    w = parameter.values[start:stop].ravel()
    m = parameter.first_moment[start:stop].ravel()
    v = parameter.second_moment[start:stop].ravel()
    if not adam.is_enabled:
        for i in range(len(g)):
            m[i] = g[i]
        return
    for i in range(len(g)):
        m[i] += adam.first_moment_rate * (g[i] - m[i])
        v[i] += adam.second_moment_rate * (g[i] * g[i] - v[i])
        denominator = np.sqrt(v[i]) * adam.bias_correction + adam.epsilon
        w[i] = adam.decay_factor * w[i] - adam.step_size * m[i] / denominator


@vectorised_kernel
def _apply_one_hot_layer(weight: Array, bias: Array, entries: Indices) -> Array:
    """Return z = Wᵀ x + b, where x is 1 at `entries` (rows, columns) and 0 elsewhere."""
    z_by_row = _allocate_matrix(len(entries), len(bias))
    for row in range(len(entries)):
        _add_vector(z_by_row[row], bias)
        for entry in entries[row]:
            _add_vector(z_by_row[row], weight[entry])
    return _transpose_matrix(z_by_row)


@vectorised_kernel
def _apply_dense_layer(weight: Array, bias: Array, x: Array) -> Array:
    """Return z = Wᵀ x + b, as a sum over the blocks of W."""
    row_count = x.shape[1]
    z = _allocate_matrix(len(bias), row_count)
    for neuron in range(len(bias)):
        for row in range(row_count):
            z[neuron, row] = bias[neuron]
    block_product = _allocate_matrix(len(bias), row_count)
    block_rows = _get_block_rows(weight)
    for start in range(0, len(weight), block_rows):
        stop = start + block_rows
        np.dot(weight[start:stop].T, x[start:stop], block_product)
        _add_vector(z.ravel(), block_product.ravel())
    return z


@vectorised_kernel
def _differentiate_loss(outputs: Array, codes: Codes, chunk_bounds: Indices, loss_kind: int) -> float:
    """Return the loss of Eq. 9, and replace `outputs` (width, rows) by its gradient."""
    cell_weight = 1 / codes.size
    loss = 0.0
    for column in range(codes.shape[1]):
        chunk = outputs[chunk_bounds[column] : chunk_bounds[column + 1]]
        column_codes = codes[:, column].copy()
        if loss_kind == LossKind.CROSS_ENTROPY:
            loss += differentiate_cross_entropy(chunk, column_codes, cell_weight)
        else:
            loss += differentiate_pointwise_loss(chunk, column_codes, cell_weight / len(chunk), loss_kind)
    return loss


@vectorised_kernel
def _update_dense_weights(
    weight: Parameter, x: Array, delta: Array, delta_by_row: Array, adam: AdamCoefficients
) -> Array:
    """Update W along ∂L/∂W = x δᵀ. Return ∂L/∂x = W δ, with W as it was before the update."""
    input_count, output_count = weight.values.shape
    block_rows = _get_block_rows(weight.values)
    gradient_buffer = _allocate_matrix(min(block_rows, input_count), output_count)
    input_gradient = _allocate_matrix(input_count, x.shape[1])
    for start in range(0, input_count, block_rows):
        stop = min(start + block_rows, input_count)
        gradient = gradient_buffer[: stop - start]
        np.dot(weight.values[start:stop], delta, input_gradient[start:stop])
        np.dot(x[start:stop], delta_by_row, gradient)
        _update_rows(weight, start, gradient, adam)
    return input_gradient


@vectorised_kernel
def _update_one_hot_weights(
    weight: Parameter, entries: Indices, delta_by_row: Array, adam: AdamCoefficients
) -> None:
    """Update W along ∂L/∂W = x δᵀ, where x is 1 at `entries` (rows, columns) and 0 elsewhere."""
    input_count, output_count = weight.values.shape
    block_rows = _get_block_rows(weight.values)
    gradient_buffer = _allocate_matrix(min(block_rows, input_count), output_count)
    for start in range(0, input_count, block_rows):
        stop = min(start + block_rows, input_count)
        gradient = gradient_buffer[: stop - start]
        gradient.ravel()[:] = 0
        for row in range(entries.shape[0]):
            for column in range(entries.shape[1]):
                entry = entries[row, column]
                if start <= entry < stop:
                    _add_vector(gradient[entry - start], delta_by_row[row])
        _update_rows(weight, start, gradient, adam)


@vectorised_kernel
def _take_step(
    weights: list[Parameter],
    biases: list[Parameter],
    codes: Codes,
    chunk_bounds: Indices,
    activation: ActivationConstants,
    loss_kind: int,
    adam: AdamCoefficients,
) -> float:
    """Update all parameters from the batch `codes` (rows, columns), and return its loss.

    Column c has the one-hot entries from chunk_bounds[c] to chunk_bounds[c + 1].
    """
    entries = codes + chunk_bounds[:-1]
    outputs: list[Array] = []  # x_{l+1}
    derivatives: list[Array] = []  # f'(z_l)
    z = _apply_one_hot_layer(weights[0].values, biases[0].values[0], entries)
    for depth in range(len(weights)):
        if depth > 0:
            z = _apply_dense_layer(weights[depth].values, biases[depth].values[0], outputs[-1])
        derivatives.append(np.empty_like(z))
        apply_activation(z.ravel(), derivatives[-1].ravel(), activation)
        outputs.append(z)

    delta = outputs.pop()
    loss = _differentiate_loss(delta, codes, chunk_bounds, loss_kind)

    ones = np.ones((1, len(codes)), np.float32)
    for depth in range(len(weights) - 1, -1, -1):
        np.multiply(delta.ravel(), derivatives[depth].ravel(), delta.ravel())
        delta_by_row = _transpose_matrix(delta)
        _update_rows(biases[depth], 0, np.dot(ones, delta_by_row), adam)
        if depth > 0:
            delta = _update_dense_weights(weights[depth], outputs[depth - 1], delta, delta_by_row, adam)
        else:
            _update_one_hot_weights(weights[0], entries, delta_by_row, adam)
    return loss


class CompiledStep:
    """A step that works on the memory of the network's parameters and of the optimiser's state.

    Checkpoints therefore save and restore it as they do a step of autograd. Adam and AdamW are fused with the
    backward pass. For any other optimiser, the kernel computes the gradients and PyTorch applies them.
    """

    def __init__(self, network: PaperNetwork, optimiser: torch.optim.Optimizer) -> None:
        self.optimiser = optimiser
        self.is_adam = isinstance(optimiser, torch.optim.Adam | torch.optim.AdamW)
        # All parameters share this counter. A checkpoint may have restored it.
        step_count = optimiser.state.get(network.weights[0], {}).get("step", torch.zeros(()))
        self.step_count = step_count.numpy()
        self.weights = List([self._view_parameter(weight, step_count) for weight in network.weights])
        self.biases = List([self._view_parameter(bias, step_count) for bias in network.biases])
        self.chunk_bounds = np.append(network.one_hot.starts.numpy(), network.one_hot.width)
        self.activation = ACTIVATION_CONSTANTS[type(network.activation).__name__]
        self.loss_kind = LOSS_KINDS[network.criterion].value

    def _view_parameter(self, tensor: torch.Tensor, step_count: torch.Tensor) -> Parameter:
        if self.is_adam:
            state = self.optimiser.state[tensor]
            state["step"] = step_count
            moments = [state.setdefault(name, torch.zeros_like(tensor)) for name in ("exp_avg", "exp_avg_sq")]
        else:
            tensor.grad = torch.zeros_like(tensor)
            moments = [tensor.grad, tensor.grad]
        return Parameter._make(np.atleast_2d(view.detach().numpy()) for view in (tensor, *moments))

    def _advance_adam(self) -> AdamCoefficients:
        self.step_count[()] += 1
        t = float(self.step_count)
        options = self.optimiser.param_groups[0]
        beta1, beta2 = options["betas"]
        return AdamCoefficients(
            first_moment_rate=np.float32(1 - beta1),
            second_moment_rate=np.float32(1 - beta2),
            step_size=np.float32(options["lr"] / (1 - beta1**t)),
            bias_correction=np.float32((1 - beta2**t) ** -0.5),
            epsilon=np.float32(options["eps"]),
            decay_factor=np.float32(1 - options["lr"] * options["weight_decay"]),
            is_enabled=True,
        )

    def __call__(self, batch: torch.Tensor) -> float:
        """Update the network from the codes `batch` (rows, columns), and return the loss."""
        adam = self._advance_adam() if self.is_adam else GRADIENT_ONLY
        codes = batch.numpy().astype(np.int32)
        loss = _take_step(
            self.weights, self.biases, codes, self.chunk_bounds, self.activation, self.loss_kind, adam
        )
        if not self.is_adam:
            self.optimiser.step()
        return loss


def create_step(network: Any, optimiser: torch.optim.Optimizer, config: TrainingConfig) -> Step:
    """Return the compiled step if it supports the network and `config`, and otherwise autograd's."""
    is_supported = (
        isinstance(network, PaperNetwork)
        and type(network.activation).__name__ in ACTIVATION_CONSTANTS
        and not network.dropout.p
        and config.precision == "float32"
        and network.weights[0].is_cpu
    )
    if is_supported:
        return CompiledStep(network, optimiser)
    return create_autograd_step(network, optimiser, config)
