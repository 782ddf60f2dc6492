"""Configurations with their temperatures, from the library's samplers or from any other program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from latentphys import storage
from latentphys._utils.validation import (
    ArgumentTypeError,
    check_boolean,
    check_choice,
    check_instance,
    check_path,
    describe_value,
)
from latentphys.spins._coding import Array, Coding, fit_coding, split_batches

Kind = Literal["spins", "angles", "potts", "fields"]

MIN_SAMPLES_PER_POINT = 20


@dataclass(eq=False)
class Samples:
    """Configurations of one lattice size, each with its value of the control parameter.

    ``len(samples)`` is the number of configurations. An integer, slice, mask or index array selects a subset,
    which is again a `Samples`.

    Parameters
    ----------
    configurations : array_like, shape (n, ...)
        In the order in which each chain produced them, so that error estimates see the autocorrelation.
        Complex numbers become a last axis of length 2.
    temperatures : array_like
        The temperature or any other control parameter, of either sign: one value, one for each configuration,
        or one for each row of configurations with the shape (temperatures, samples, L, L).
    kind : {"spins", "angles", "potts", "fields"}, default "spins"
        What a site holds: one of two values, a vector of fixed length or a one-hot label; an angle in
        radians; one of up to 16 labels; or real numbers that average to zero in the disordered phase.
    realisations : array_like, shape (n,), optional
        For systems with quenched disorder, a label of each configuration's realisation of the disorder.
    control : str, default "T"
        The name of the control parameter, for printed results and plots.

    Attributes
    ----------
    sources : tuple of str
        The files from which `load_samples` read the samples.

    Raises
    ------
    ValueError
        If the lengths differ, or a value is not a finite number. Values that do not suit `kind` are reported
        when the samples are first analysed.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> samples = spins.Samples(np.ones((6, 4, 4)), [0.1, 0.1, 0.2, 0.2, 0.3, 0.3], control="h")
    >>> len(samples[samples.temperatures > 0.15])
    4
    """

    configurations: Array
    temperatures: NDArray[np.float64]
    kind: Kind = "spins"
    realisations: Array | None = None
    control: str = "T"
    sources: tuple[str, ...] = field(default=(), init=False, repr=False)

    def __post_init__(self) -> None:
        """Validate the arguments, and bring the arrays into the shapes (n, ...) and (n,)."""
        check_choice("kind", self.kind, get_args(Kind))
        check_instance("control", self.control, str, 'the name of the control parameter, such as "beta"')
        configurations = _check_configurations(self.configurations)
        temperatures = check_temperatures(self.temperatures)
        if is_scan(configurations.shape, temperatures):
            temperatures = np.broadcast_to(temperatures[:, None], configurations.shape[:2])
        sample_axes = temperatures.ndim
        if 1 < sample_axes < configurations.ndim and configurations.shape[:sample_axes] == temperatures.shape:
            configurations = configurations.reshape(-1, *configurations.shape[sample_axes:])
        count = len(configurations)
        if temperatures.size not in (1, count):
            raise ValueError(
                f"unequal lengths: {count} configurations, temperatures of shape {temperatures.shape}"
            )
        if configurations.dtype.kind == "f" and not (is_finite := np.isfinite(configurations)).all():
            index = is_finite.argmin() // configurations[0].size
            raise ValueError(
                f"configurations must be finite, but configuration {index} holds NaN or infinity"
            )
        self.configurations = configurations
        self.temperatures = np.broadcast_to(temperatures.ravel(), count).copy()
        if self.realisations is not None:
            self.realisations = _check_realisations(self.realisations, count)

    def __len__(self) -> int:
        """Return the number of configurations."""
        return len(self.temperatures)

    def __getitem__(self, index: Any) -> Samples:
        """Return the configurations that `index` selects along the first axis."""
        if isinstance(index, int | np.integer):
            index = [index]
        temperatures = self.temperatures[index]
        realisations = None if self.realisations is None else self.realisations[index]
        # A column of temperatures cannot be mistaken for the rows of a scan.
        configurations = self.configurations[index][:, None]
        return Samples(configurations, temperatures[:, None], self.kind, realisations, self.control)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the samples atomically to an uncompressed ``.npz`` file that `load_samples` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        overwrite : bool, default False
            Whether an existing file with other content may be replaced.

        Raises
        ------
        FileExistsError
            If the file has other content and `overwrite` is false.

        Examples
        --------
        >>> from latentphys import spins
        >>> spins.Samples([[1, -1], [1, 1]], 2.5).save("pair.npz")
        >>> spins.load_samples("pair.npz").temperatures
        array([2.5, 2.5])
        """
        content: list[Any] = [self.configurations, self.temperatures, self.kind]
        if self.realisations is not None or self.control != "T":
            content += [self.realisations, self.control]
        path = check_path("path", path)
        storage.save(path, "samples", content, check_boolean("overwrite", overwrite), compress=False)

    @cached_property
    def coding(self) -> Coding:
        """The map from the stored values to the numbers that the methods analyse, fitted to these samples."""
        return fit_coding([self.configurations], self.kind)


def check_temperatures(values: ArrayLike) -> NDArray[np.float64]:
    """Return `values` as an array of finite floats."""
    try:
        temperatures = np.asarray(values, float)
    except TypeError, ValueError:
        raise ArgumentTypeError(f"temperatures must be numbers, not {describe_value(values)}") from None
    if not (is_finite := np.isfinite(temperatures)).all():
        raise ValueError(f"temperatures must be finite, but number {is_finite.argmin()} is NaN or infinite")
    return temperatures


def is_scan(shape: tuple[int, ...], temperatures: Array) -> bool:
    """Return whether `shape` is (temperatures, samples, L, L, ...), with one temperature for each row."""
    match shape:
        case (point_count, sample_count, side, other_side, *_):
            has_point_values = temperatures.shape == (point_count,) and 1 < point_count == len(
                set(temperatures)
            )
            return (
                has_point_values
                and sample_count >= MIN_SAMPLES_PER_POINT
                and sample_count != side == other_side
            )
    return False


def join_samples(parts: Sequence[Samples]) -> Samples:
    """Concatenate samples of equal size and kind, in the shape of the first."""
    first = parts[0]
    if len(parts) == 1:
        return first
    labels = [part.realisations for part in parts if part.realisations is not None]
    if 0 < len(labels) < len(parts):
        raise ValueError("samples must either all have realisations, or none of them")
    shape = first.configurations.shape[1:]
    configurations = np.concatenate([part.configurations.reshape(-1, *shape) for part in parts])
    temperatures = np.concatenate([part.temperatures for part in parts])
    realisations = np.concatenate(labels) if labels else None
    joined = Samples(configurations, temperatures, first.kind, realisations, first.control)
    joined.sources = tuple(dict.fromkeys(source for part in parts for source in part.sources))
    return joined


def select_evenly(temperatures: NDArray[np.float64], max_count: int) -> NDArray[np.intp]:
    """Return the indices of up to `max_count` samples, evenly spread over the sorted `temperatures`."""
    ranks = np.linspace(0, len(temperatures) - 1, min(max_count, len(temperatures))).round().astype(int)
    return np.argsort(temperatures, kind="stable").take(ranks)


def map_batches(function: Callable[[Array], Array], configurations: Array) -> Array:
    """Apply `function` to a few megabytes of `configurations` at a time, and concatenate the results."""
    return np.concatenate([function(batch) for batch in split_batches(configurations)])


def _check_configurations(value: ArrayLike) -> Array:
    message = f"configurations must be numbers of shape (n, ...), not {describe_value(value)}"
    try:
        configurations = np.asarray(value)
    except ValueError:
        raise ArgumentTypeError(message) from None
    if configurations.dtype.kind not in "biufc" or not configurations.ndim:
        raise ArgumentTypeError(f"{message} and dtype {configurations.dtype}")
    if configurations.ndim == 1:
        raise ValueError(
            f"the configurations have one axis, {configurations.shape}: reshape them to (n, ...)"
        )
    if not configurations.size:
        raise ValueError(message)
    if configurations.dtype.kind == "c":
        return np.stack([configurations.real, configurations.imag], axis=-1)
    return configurations


def _check_realisations(value: ArrayLike, count: int) -> Array:
    labels = np.ravel(value)
    if labels.dtype == object and all(isinstance(label, str) for label in labels):
        labels = labels.astype(str)
    if labels.dtype.kind not in "biufUS" or labels.size not in (1, count) or pd.isna(labels).any():
        raise ValueError(
            f"realisations must be a number or a string for each of the {count} configurations,"
            f" not {describe_value(value)}"
        )
    return np.broadcast_to(labels, count).copy()
