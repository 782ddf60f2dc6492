"""The map from the stored values of a site to numbers in [-1, 1] that average to zero in disorder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Array = NDArray[Any]
type Scheme = Literal["binary", "one-hot", "vectors", "angles", "labels", "fields"]

BATCH_VALUES = 2**19  # a batch of this many values stays in the CPU's cache
MAX_LABEL_COUNT = 16
LENGTH_TOLERANCE = 2e-3  # relative; vectors may have been stored as float16 or with three decimals
MAX_ANGLE = 4 * np.pi
MAX_CLOCK_STATES = 64
MAX_FOREIGN_SPAN = 3.2  # angles in turns, in units of π or modulo π span at most π
MIN_EDGE_FRACTION = 0.05  # in the outer fifth of their range: 0.2 of wrapped angles, 0.001 of Gaussian ones
INSPECTED_VALUES = 2**16
BYTE_RANGE = range(128, 256)


@dataclass(frozen=True)
class Coding:
    """A coding, fitted by `fit_coding`.

    `values` are the distinct stored values of the discrete schemes. `scale` is the stored value that is
    encoded as 1 for vectors and fields.
    """

    scheme: Scheme
    values: tuple[float, ...] = ()
    scale: float = 1.0

    @property
    def channel_count(self) -> int:
        """The number of encoded numbers for each stored one."""
        return {"angles": 2, "labels": len(self.values)}.get(self.scheme, 1)

    @property
    def unit(self) -> float:
        """The factor that restores the physical unit of encoded values."""
        return self.scale if self.scheme == "fields" else 1.0

    def encode(self, configurations: Array) -> NDArray[np.float32]:
        """Return float32 rows, (n, channel_count * values per configuration), one channel after another."""
        rows = configurations.reshape(len(configurations), -1)
        match self.scheme:
            case "binary":
                is_up = _select_value(rows, self.values[-1])
                encoded = is_up.view(np.int8) * np.int8(2) - np.int8(1)
            case "one-hot":
                encoded = rows.astype(np.float32) - 1 / configurations.shape[-1]
            case "angles":
                encoded = np.hstack([np.cos(rows, dtype=np.float32), np.sin(rows, dtype=np.float32)])
            case "labels":
                encoded = np.hstack([_select_value(rows, label) for label in self.values])
                encoded = encoded - np.float32(1 / len(self.values))
            case _:
                encoded = np.divide(rows, self.scale, dtype=np.float32)
        return np.asarray(encoded, np.float32)

    def adapt_to(self, configurations: Array, kind: str) -> Coding:
        """Return the coding of other `configurations` for a model that was fitted with this coding.

        That is this coding, unless the same spins are stored in another equivalent form, such as 0 and 1 in
        place of -1 and 1.
        """
        if kind == "fields" == self.scheme:
            return self
        if self.values and _has_only(self.values, configurations):
            return self
        own_coding = fit_coding([configurations], kind)
        if own_coding.scheme != self.scheme or self.scheme == "labels":
            raise ValueError(
                f"samples hold {own_coding.describe()}, but the training set held {self.describe()}"
            )
        return own_coding if self.values else self

    def describe(self) -> str:
        """Return what a site holds, for messages."""
        if self.values:
            return f"the values {', '.join(f'{value:g}' for value in self.values)}"
        return self.scheme


def split_batches(configurations: Array) -> Iterator[Array]:
    """Yield consecutive views of `configurations` with about `BATCH_VALUES` values each."""
    batch_size = max(32, BATCH_VALUES // configurations[0].size)
    for start in range(0, len(configurations), batch_size):
        yield configurations[start : start + batch_size]


def fit_coding(arrays: Sequence[Array], kind: str) -> Coding:
    """Return the coding of one or more arrays of configurations, judged from all their values.

    Raises
    ------
    ValueError
        If the values do not suit `kind`.
    """
    low = float(min(array.min() for array in arrays))
    high = float(max(array.max() for array in arrays))
    if kind == "angles":
        check_radians(arrays)
        return Coding("angles")
    _check_unpacked(arrays[0], low, high)
    if kind == "potts":
        return _fit_labels(arrays)
    if kind == "fields":
        if low >= 0:
            raise ValueError(
                f"fields must be symmetric about 0, but lie between {low:g} and {high:g}: subtract the value"
                ' of the disordered state (1 for a spin 1 stored as 0, 1, 2), or use kind="potts" for labels'
            )
        return Coding("fields", scale=max(high, -low))
    return _fit_spins(arrays, low, high)


def check_radians(arrays: Sequence[Array]) -> None:
    """Raise ValueError if the angles are more likely to be in another unit than in radians."""
    low = float(min(array.min() for array in arrays))
    high = float(max(array.max() for array in arrays))
    values = np.concatenate([_inspect_values(array) for array in arrays])
    if max(high, -low) > MAX_ANGLE:
        reading = "degrees (period=360), bytes (period=256) or unwrapped radians (period=2 * np.pi)"
    elif low < high and (values == np.rint(values)).all():
        reading = f"the labels of clock states (period={high - low + 1:g})"
    elif _is_wrapped_early(values, low, high):
        reading = "turns (period=1), multiples of pi (period=2) or directors (period=np.pi)"
    else:
        return
    raise ValueError(
        f"the angles lie between {low:.4g} and {high:.4g}, and may be {reading}. Scale them to radians,"
        " as 2 * np.pi * (angles / period % 1), or give `period` to load_samples"
    )


def _inspect_values(array: Array) -> NDArray[np.float64]:
    """Return the values of some configurations, evenly spread over `array`."""
    return array[:: max(1, min(len(array) // 8, array.size // INSPECTED_VALUES))].astype(float).ravel()


def _is_wrapped_early(values: NDArray[np.float64], low: float, high: float) -> bool:
    """Return whether the angles fill a range far short of 2π up to its edges, and are no clock states."""
    if not 0 < high - low < MAX_FOREIGN_SPAN:
        return False
    distinct = np.unique(values)
    if len(distinct) <= MAX_CLOCK_STATES:
        multiples = np.outer(np.arange(2, MAX_CLOCK_STATES + 1), distinct - low) / (2 * np.pi)
        if np.isclose(multiples, np.rint(multiples), rtol=0, atol=1e-3).all(axis=1).any():
            return False
    is_near_edge = abs(values - (low + high) / 2) > 0.4 * (high - low)
    return bool(is_near_edge.mean() > MIN_EDGE_FRACTION)


def _check_unpacked(array: Array, low: float, high: float) -> None:
    fills_a_byte = array.dtype.kind in "iu" and low >= 0 and int(high) in BYTE_RANGE
    if fills_a_byte and (_inspect_values(array) % high).any():
        raise ValueError(
            "the configurations look like packed bits: expand them with np.unpackbits."
            ' If they are angles stored as bytes, scale them to radians and use kind="angles"'
        )


def _select_value(batch: Array, value: float) -> NDArray[np.bool]:
    """Return `batch == value`, without widening small integers or booleans."""
    numbers = batch.view(np.uint8) if batch.dtype == bool else batch
    return np.asarray(numbers == (int(value) if float(value).is_integer() else value))


def _has_only(values: Sequence[float], configurations: Array) -> bool:
    """Return whether every entry of `configurations` is one of `values`."""
    return all(
        sum(np.count_nonzero(_select_value(batch, value)) for value in values) == batch.size
        for batch in split_batches(configurations)
    )


def _fit_labels(arrays: Sequence[Array]) -> Coding:
    labels = np.unique(np.concatenate([pd.unique(array.ravel()) for array in arrays]))
    if not 1 < len(labels) <= MAX_LABEL_COUNT:
        raise ValueError(
            f"Potts configurations need 2 to {MAX_LABEL_COUNT} different labels, not {len(labels)}"
        )
    return Coding("labels", tuple(labels.tolist()))


def _fit_spins(arrays: Sequence[Array], low: float, high: float) -> Coding:
    """Return the coding of two-valued spins, one-hot labels or vectors of fixed length."""
    if low < high and all(_has_only((low, high), array) for array in arrays):
        batches = (batch for array in arrays for batch in split_batches(array))
        is_one_hot = (low, high) == (0, 1) and all(
            batch[0].ndim > 1 and (batch.sum(axis=-1) == 1).all() for batch in batches
        )
        return Coding("one-hot" if is_one_hot else "binary", (low, high))

    coding = Coding("vectors", scale=max(high, -low) or 1.0)
    for array in arrays:
        encoded_batches = (coding.encode(batch) for batch in split_batches(array))
        lengths = np.sqrt(np.concatenate([np.vecdot(rows, rows) for rows in encoded_batches]))
        if np.ptp(lengths) > LENGTH_TOLERANCE * lengths.max():
            outlier = abs(lengths - np.median(lengths)).argmax()
            raise ValueError(
                f"values from {low:g} to {high:g} are neither two-valued spins nor vectors of fixed length"
                f" (configuration {outlier} deviates most). Remove invalid configurations, or say what a site"
                ' holds with kind="angles", "potts" or "fields"'
            )
    return coding
