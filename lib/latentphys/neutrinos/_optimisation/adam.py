"""Adam in float64 for one batch of independent runs (Kingma and Ba, arXiv:1412.6980).

Autograd differentiates only the loss with respect to M. `MassMatrixBatch` completes the chain rule.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from latentphys import parallel
from latentphys._utils.validation import check_integer, check_real

from .._data.quantities import FloatArray
from ..mixing import ROTATION, build_pmns, compute_splittings
from .rotations import MassMatrixBatch

MassVariable = Literal["mass", "square_root"]

OPTIMISED_COLUMNS = [*ROTATION, "m_lightest"]
DECAY_INTERVAL = 10  # steps between reductions of the rate, throughout the paper
# The defaults of torch.optim.Adam.
BETA1 = 0.9
BETA2 = 0.999
EPSILON = 1e-8
MIN_MODULUS = 1e-150  # keeps M / |M| finite at an exact zero


@dataclass(frozen=True)
class Schedule:
    """The number of Adam steps and their learning rate. The defaults are those of Sec. 3.3.

    Parameters
    ----------
    steps : int, default 1000
        The number of steps.
    rate : float, default 0.01
        The initial learning rate, in radians for the angles of V^R.
    decay : float, default 0.9
        The factor on the rate after every ten steps, in (0, 1].

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> neutrinos.Schedule(2000, rate=0.001, decay=1)
    Schedule(steps=2000, rate=0.001, decay=1)
    """

    steps: int = 1000
    rate: float = 0.01
    decay: float = 0.9

    def __post_init__(self) -> None:
        """Validate the fields."""
        check_integer("steps", self.steps)
        check_real("rate", self.rate, 0, exclude_minimum=True)
        check_real("decay", self.decay, 0, 1, exclude_minimum=True)


@dataclass(frozen=True)
class Objective:
    """A loss and the way in which it is minimised. `optimise` documents the fields."""

    loss: Callable[..., Tensor]
    moduli: bool
    free_mass: bool
    mass_variable: MassVariable


@torch.enable_grad()
def run_adam(
    objective: Objective, start: pd.DataFrame, extra: Sequence[NDArray[Any]], schedule: Schedule
) -> tuple[FloatArray, FloatArray]:
    """Minimise the loss from each row of `start`. Return OPTIMISED_COLUMNS (n, 7) and the losses (n,)."""
    batch = _build_batch(start)
    arguments = [_convert_argument(array) for array in extra]
    is_square_root = objective.free_mass and objective.mass_variable == "square_root"
    variables = _convert_to_run_last(start[OPTIMISED_COLUMNS].to_numpy(float))
    rotation, mass_variable = variables[:-1], variables[-1]  # views
    rotation.deg2rad_()
    if is_square_root:
        mass_variable.abs_().sqrt_()

    def get_lightest_mass() -> Tensor:
        return mass_variable.square() if is_square_root else mass_variable

    first_moment = torch.zeros_like(variables)
    second_moment = torch.zeros_like(variables)
    for step in parallel.progress(range(1, int(schedule.steps) + 1), "Adam"):
        batch.forward(rotation, get_lightest_mass())
        _evaluate_loss(objective, batch, arguments)
        gradient = batch.backward(objective.free_mass)
        if is_square_root:
            gradient[-1] *= 2 * mass_variable
        first_moment.lerp_(gradient, 1 - BETA1)
        second_moment.lerp_(gradient.square_(), 1 - BETA2)
        rate = schedule.rate * schedule.decay ** ((step - 1) // DECAY_INTERVAL)
        first_correction = 1 - BETA1**step
        second_correction = (1 - BETA2**step) ** 0.5
        denominator = second_moment.sqrt().add_(EPSILON * second_correction)
        variables.addcdiv_(first_moment, denominator, value=-rate / first_correction * second_correction)

    batch.forward(rotation, get_lightest_mass())
    losses = _evaluate_loss(objective, batch, arguments)
    failure_count = int((~(losses + variables.sum(0)).isfinite()).sum())
    if failure_count:
        raise ValueError(
            f"loss or its gradient became NaN or infinite in {failure_count} of {len(start)} runs."
        )
    parameters = torch.vstack([rotation.rad2deg(), get_lightest_mass()])
    return parameters.numpy().T, losses.numpy()


def _build_batch(start: pd.DataFrame) -> MassMatrixBatch:
    u_dagger = build_pmns(start).conj().mT
    parts = np.stack([u_dagger.real, u_dagger.imag], axis=2)
    return MassMatrixBatch(_convert_to_run_last(parts), _convert_to_run_last(compute_splittings(start)))


def _convert_to_run_last(array: NDArray[Any]) -> Tensor:
    """Return a contiguous copy with the first axis, the runs, moved to the end."""
    return torch.from_numpy(np.moveaxis(array, 0, -1).copy())


def _convert_argument(array: NDArray[Any]) -> Tensor:
    """Return an extra argument of the loss with its shape unchanged and the memory layout of the matrices."""
    numeric = array.astype(float) if array.dtype == bool else array
    return _convert_to_run_last(numeric).movedim(-1, 0)


def _evaluate_loss(objective: Objective, batch: MassMatrixBatch, arguments: list[Tensor]) -> Tensor:
    """Return the losses (n,) of `batch.matrices`, and write ∂loss/∂M into `batch.matrix_gradient`."""
    real, imaginary = batch.matrices.unbind(1)
    if objective.moduli:
        entries = (real * real).addcmul_(imaginary, imaginary).sqrt_().clamp_(min=MIN_MODULUS)
    else:
        entries = torch.complex(real, imaginary)
    loss_input = entries.movedim(-1, 0).detach().requires_grad_()
    losses = objective.loss(loss_input, *arguments)
    _check_losses(losses, len(loss_input))

    gradient = torch.autograd.grad(losses.sum(), loss_input)[0].movedim(0, -1)
    if objective.moduli:  # ∂|M|/∂M = M / |M|
        torch.mul(batch.matrices, (gradient / entries)[:, None], out=batch.matrix_gradient)
    else:
        batch.matrix_gradient.copy_(torch.view_as_real(gradient.resolve_conj()).movedim(-1, 1))
    return losses.detach()


def _check_losses(losses: object, run_count: int) -> None:
    if not (isinstance(losses, Tensor) and losses.shape == (run_count,) and losses.is_floating_point()):
        actual = (
            f"{losses.dtype} of shape {tuple(losses.shape)}" if isinstance(losses, Tensor) else type(losses)
        )
        raise ValueError(
            f"loss must return one real number for each matrix, shape ({run_count},), not {actual}."
        )
    if not losses.requires_grad:
        raise ValueError("loss has no gradient: build it from differentiable torch operations on M.")
