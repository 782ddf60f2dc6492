"""Minimise a loss of the Dirac mass matrix from many starting points, in one or two stages (Fig. 1)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from latentphys import parallel
from latentphys._utils.validation import (
    check_boolean,
    check_callable,
    check_choice,
    check_instance,
    check_real,
)

from .._data.loading import DataSource
from .._data.oscillation_data import select_columns
from .._data.quantities import QUANTITIES, ComplexArray, FloatArray
from ..mixing import mass_matrices
from ..sampling import draw
from .adam import OPTIMISED_COLUMNS, MassVariable, Objective, Schedule, run_adam

MAX_BATCH_SIZE = 4096  # runs in one task: enough to amortise PyTorch's overhead, few enough to stay in cache
DEFAULT_SCHEDULE = Schedule()


@dataclass(frozen=True, eq=False)
class Runs:
    """The result of `optimise`.

    Attributes
    ----------
    start, end : DataFrame
        The parameters of each run before and after the optimisation, with the columns of `draw`.
    matrices : ndarray of complex, shape (n, 3, 3)
        The final mass matrices in eV.
    loss : ndarray, shape (n,)
        The final losses.
    """

    start: pd.DataFrame
    end: pd.DataFrame
    matrices: ComplexArray
    loss: FloatArray


def optimise(
    loss: Callable[..., Tensor],
    count: int = 500,
    seed: int = 0,
    *,
    data: DataSource = None,
    start: pd.DataFrame | None = None,
    extra: Sequence[ArrayLike] = (),
    schedule: Schedule = DEFAULT_SCHEDULE,
    retry: Schedule | None = None,
    threshold: float = 0.0,
    free_mass: bool = False,
    moduli: bool = False,
    mass_variable: MassVariable = "mass",
) -> Runs:
    """Minimise a loss of the Dirac mass matrix over the right-handed rotation V^R, with Adam.

    The runs are independent. Their oscillation parameters stay fixed, so every matrix fits the data.

    Parameters
    ----------
    loss : callable
        ``loss(M, *extra)`` takes a complex tensor of shape (n, 3, 3) in eV and returns a real tensor of
        shape (n,). It must be differentiable by PyTorch. `losses` has those of the paper.
    count : int, default 500
        The number of runs, unless `start` is given.
    seed : int, default 0
        The seed of the starting points, unless `start` is given.
    data : str, Path or OscillationData, optional
        The data from which the starting points are drawn; see `load_data`.
    start : DataFrame, optional
        The starting points, with the columns of `draw`. The default is ``draw(count, seed, data)``.
    extra : sequence of array_like, optional
        Arrays with a row for each run, which are passed to `loss` as tensors.
    schedule : Schedule, optional
        The steps and the learning rate. The default is that of Sec. 3.3.
    retry : Schedule, optional
        The schedule of a second stage with a new Adam, for the runs whose loss ends above `threshold`.
    threshold : float, default 0
        See `retry`.
    free_mass : bool, default False
        Whether to optimise the lightest mass too. Add `losses.katrin` to the loss to bound it.
    moduli : bool, default False
        Whether to pass `loss` the real tensor |M| in place of M, which is faster.
    mass_variable : {"mass", "square_root"}, default "mass"
        With `free_mass`, Adam updates either the lightest mass in eV, whose sign acts as a phase, or x with
        m = x² eV. The paper states neither; we inferred the second from its Fig. 10.

    Returns
    -------
    Runs

    Raises
    ------
    ValueError
        If `loss` returns another shape, has no gradient or becomes NaN, or if `start` mixes the orderings.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> runs = neutrinos.optimise(lambda M: M[:, 0, 0].abs(), count=4, schedule=neutrinos.Schedule(20))
    >>> before = abs(neutrinos.mass_matrices(runs.start)[:, 0, 0])
    >>> bool((runs.loss < before).all())
    True
    """
    objective = Objective(
        check_callable("loss", loss),
        check_boolean("moduli", moduli),
        check_boolean("free_mass", free_mass),
        check_choice("mass_variable", mass_variable, get_args(MassVariable)),
    )
    check_instance("schedule", schedule, Schedule)
    if retry is not None:
        check_instance("retry", retry, Schedule)
    if not (isinstance(threshold, float) and math.isinf(threshold)):
        check_real("threshold", threshold)
    start = draw(count, seed, data) if start is None else _check_start(start)
    arrays = _check_extra(extra, len(start))

    end, final_losses = _run_stage(objective, start.astype(float), arrays, schedule)
    if retry is not None:
        rows = np.flatnonzero(final_losses > threshold)
        retried, final_losses[rows] = _run_stage(objective, end.iloc[rows], [a[rows] for a in arrays], retry)
        end.iloc[rows] = retried.to_numpy()
    return Runs(start, end, mass_matrices(end), final_losses)


def _check_start(start: pd.DataFrame) -> pd.DataFrame:
    select_columns("start", start, [*QUANTITIES, *OPTIMISED_COLUMNS])
    if (start["dm2_31"] > 0).nunique() > 1:
        raise ValueError("start mixes the two orderings: optimise each separately.")
    return start


def _check_extra(extra: Sequence[ArrayLike], run_count: int) -> list[NDArray[Any]]:
    check_instance("extra", extra, (list, tuple, np.ndarray), "a list of arrays")
    arrays = [np.asarray(array) for array in extra]
    if any(array.shape[:1] != (run_count,) or array.dtype.kind not in "biufc" for array in arrays):
        raise ValueError(f"Each array of extra must be numeric and have {run_count} rows, one for every run.")
    return arrays


def _run_stage(
    objective: Objective, start: pd.DataFrame, extra: list[NDArray[Any]], schedule: Schedule
) -> tuple[pd.DataFrame, FloatArray]:
    """Run Adam on parallel batches of `start`. Return the final parameters and losses."""
    if start.empty:
        return start.copy(), np.empty(0)
    batches = np.array_split(np.arange(len(start)), math.ceil(len(start) / MAX_BATCH_SIZE))
    tasks = [(objective, start.iloc[rows], [array[rows] for array in extra], schedule) for rows in batches]
    parameters, losses = zip(*parallel.run(run_adam, tasks, "Optimising"), strict=True)
    end = start.copy()
    end[OPTIMISED_COLUMNS] = np.concatenate(parameters)
    return end, np.concatenate(losses)
