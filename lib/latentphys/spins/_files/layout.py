"""Which axis of an array counts the configurations, and what shape each of them has."""

import math

import numpy as np

from latentphys.spins._coding import Array
from latentphys.spins.samples import is_scan

MATRIX_AXES = 2
MAX_COMPONENT_COUNT = 4  # a longer last axis may count samples
MIN_SIDE = 3
MAX_INSPECTED_VALUES = 2**18
MAX_DISCRETE_VALUES = 16
SIGNIFICANCE = 4  # standard errors of a correlation
MIN_RUN_LENGTH = 10


def arrange_configurations(values: Array, shape: tuple[int, ...] | None, controls: Array) -> Array:
    """Return `values` with the configurations along the first axis, or the first axes that `controls` spans.

    `shape` is that of one configuration. Without it, the number of `controls` may settle the layout.
    """
    if shape is not None and -1 in shape:
        shape = _solve_side(values, shape)
    if shape is not None:
        return _apply_shape(values, shape)
    if values.ndim < MATRIX_AXES:
        raise ValueError(
            f"the configurations have one axis, {values.shape}: give `shape`, that of one of them"
        )
    if controls.size > 1:
        return _match_controls(values, controls)
    if readings := _list_other_readings(values):
        default = f"{len(values)} configurations of shape={values.shape[1:]}"
        raise ValueError(
            f"the array {values.shape} may be {', or '.join([default, *readings])}: give `shape`"
        )
    return values


def _solve_side(values: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Replace each -1 in `shape` by the side L that fits a row, or a row less one column."""
    fixed_size = abs(math.prod(shape))
    row_size = math.prod(values.shape[1:])
    side = round((row_size / fixed_size) ** (1 / shape.count(-1)))
    solved = tuple(side if length == -1 else length for length in shape)
    if row_size - math.prod(solved) not in (0, 1):
        raise ValueError(f"shape={shape} does not fit rows of {row_size} values, for any side in place of -1")
    return solved


def _apply_shape(values: Array, shape: tuple[int, ...]) -> Array:
    """Find the configurations in the trailing axes, in the leading axes, or as stacked rows."""
    size = math.prod(shape)
    trailing_sizes = np.cumprod(values.shape[::-1]).tolist()
    if size in trailing_sizes or values.ndim < MATRIX_AXES:
        is_possible = values.size % size == 0
    elif (
        values.ndim == MATRIX_AXES and values.shape[1] in np.cumprod(shape[::-1]) and values.size % size == 0
    ):
        is_possible = True  # matrices stacked one above the other
    else:
        is_possible = math.prod(values.shape[:-1]) == size
        values = np.moveaxis(values, -1, 0)
    if not is_possible:
        raise ValueError(f"shape={shape} does not fit an array of {values.size} values in {values.ndim} axes")
    return values.reshape(-1, *shape)


def _match_controls(values: Array, controls: Array) -> Array:
    """Return the reading that has one configuration for each of several `controls`."""
    count = controls.size
    if (
        count == len(values)
        or values.shape[: controls.ndim] == controls.shape
        or is_scan(values.shape, controls)
    ):
        return values
    if count == values.shape[-1] and len(set(values.shape[:-1])) == 1:
        return np.moveaxis(values, -1, 0)
    if values.ndim == MATRIX_AXES and count * values.shape[1] == len(values):
        return values.reshape(count, values.shape[1], values.shape[1])
    return values


def _list_other_readings(values: Array) -> list[str]:
    """Describe the plausible readings other than one configuration for each index of the first axis."""
    *leading, last = values.shape
    if values.ndim > MATRIX_AXES:
        has_samples_last = len(set(leading)) == 1 and leading[0] != last > MAX_COMPONENT_COUNT
        return [f"{last} of shape={tuple(leading)}, along the last axis"] if has_samples_last else []

    row_count, column_count = values.shape
    if min(values.shape) < MIN_SIDE:
        return []
    along_rows, across_rows, error = _measure_correlations(values)
    across = across_rows.mean()
    readings = []
    is_isotropic = abs(abs(along_rows) - abs(across)) < abs(along_rows) / 2 + SIGNIFICANCE * error
    if row_count % column_count == 0:
        is_unusual = row_count == column_count or not _is_lattice_size(column_count)
        if _has_blocks(across_rows, column_count) or (is_isotropic and is_unusual):
            readings.append(
                f"{row_count // column_count} of shape={(column_count, column_count)}, as matrices"
            )
    is_transposed = abs(across) - 2 * abs(along_rows) > SIGNIFICANCE * error
    has_independent_rows = abs(along_rows) - 2 * abs(across) > SIGNIFICANCE * error / 2
    favours_columns = is_transposed or not (_is_lattice_size(column_count) or has_independent_rows)
    if _is_lattice_size(row_count) and row_count != column_count and favours_columns:
        readings.append(f"{column_count} of shape={(row_count,)}, one in each column")
    return readings


def _is_lattice_size(count: int) -> bool:
    """Return whether `count` is the number of sites of a square or cubic lattice."""
    return any(round(count ** (1 / d)) ** d == count >= MIN_SIDE**d for d in (2, 3))


def _measure_correlations(values: Array) -> tuple[float, Array, float]:
    """Return the correlation within rows, that of each row with the next, and the error of a mean."""
    row_count = max(MAX_INSPECTED_VALUES // values.shape[1], 2 * values.shape[1])
    inspected = values[:row_count, : MAX_INSPECTED_VALUES // 2**8].real.astype(np.float32)
    standardised = (inspected - inspected.mean()) / (inspected.std() + 1e-12)
    along_rows = float(np.mean(standardised[:, 1:] * standardised[:, :-1]))
    return along_rows, np.mean(standardised[1:] * standardised[:-1], axis=1), standardised.size**-0.5


def _has_blocks(across_rows: Array, block_length: int) -> bool:
    """Return whether rows are less correlated across the ends of blocks than within the blocks."""
    is_boundary = np.arange(len(across_rows)) % block_length == block_length - 1
    if is_boundary.sum() <= 1:
        return False
    inside = across_rows[~is_boundary]
    boundary = across_rows[is_boundary]
    error = max(inside.std(), boundary.std()) * np.hypot(len(inside) ** -0.5, len(boundary) ** -0.5)
    return bool(abs(inside.mean()) - abs(boundary.mean()) > SIGNIFICANCE * error + 1e-6)


def reject_extra_column(values: Array, shape: tuple[int, ...] | None) -> None:
    """Raise ValueError if the first or the last column of a table without names is no site."""
    column_count = values.shape[-1] if values.ndim == MATRIX_AXES else 0
    if column_count <= MIN_SIDE + 1:
        return
    if shape is not None and column_count != 1 + math.prod(
        _solve_side(values, shape) if -1 in shape else shape
    ):
        return
    rows = values[:: max(1, values.size // MAX_INSPECTED_VALUES)]
    site_values = np.unique(rows[:, 1:-1])
    change_counts = np.count_nonzero(rows[1:] != rows[:-1], axis=0)
    columns = []
    for index in (0, -1):
        is_foreign = (
            len(site_values) <= MAX_DISCRETE_VALUES and not np.isin(rows[:, index], site_values).any()
        )
        is_foreign |= len(site_values) <= MIN_SIDE and len(np.setdiff1d(rows[:, index], site_values)) > 1
        is_slow = MIN_RUN_LENGTH * (1 + change_counts[index]) < np.median(change_counts)
        if is_foreign or (is_slow and _is_lattice_size(column_count - 1)):
            columns.append(index)
    if columns or (shape is not None and len(values) != column_count - 1):
        options = " or ".join(f"control={index}" for index in columns or (0, -1))
        raise ValueError(
            f"of the {column_count} columns, one is unlike the others. Give {options} to read it as the"
            " control parameter, and add `temperatures` if it is something else."
            f" If it is a site, give shape=({column_count},)"
        )
