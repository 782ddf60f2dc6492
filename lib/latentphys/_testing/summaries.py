"""Small numerical summaries of figures and tables, which the regression compares between runs."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.category import StrCategoryLocator
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator
from numpy.typing import ArrayLike, NDArray

from latentphys._testing.records import Summary, round_for_record

BLOCK_COUNT = 24  # a long array is reduced to the mean and standard deviation of this many blocks
MAX_PLOTTED_LENGTH = 2 * BLOCK_COUNT  # up to this length, the array is no longer than its reduction
MAX_COLUMN_LENGTH = 1000  # tables are recorded cell by cell up to this many rows
MAX_TEXT_LENGTH = 300  # longer text is recorded as a prefix and a digest
TEXT_PREFIX_LENGTH = 260
NUMBER_PATTERN = re.compile(r"[-−]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")

type _AnyAxes = Any  # Axes or Axes3D, which has no type information


def summarise_figure(figure: Figure) -> Summary:
    """Return the data and the text of every panel of `figure`, read from its artists."""
    if any(ax.name == "3d" for ax in figure.axes):
        figure.draw_without_rendering()  # projects the points, whose depth cannot be read otherwise
    legend_texts = [text for legend in figure.legends for text in legend.get_texts()]
    summary = _summarise_strings("figure text", [text.get_text() for text in [*figure.texts, *legend_texts]])

    insets = [inset for ax in figure.axes for inset in ax.child_axes]
    for index, ax in enumerate([*figure.axes, *insets]):
        if ax.get_label() == "<colorbar>":
            summary |= _summarise_strings(f"axes {index} text", [ax.get_xlabel(), ax.get_ylabel()])
            continue
        for name, values in _collect_plotted_data(ax).items():
            summary |= _summarise_numbers(f"axes {index} {name}", values)
        summary |= _summarise_strings(f"axes {index} text", _collect_labels(ax))
    return summary


def summarise_table(table: pd.DataFrame) -> Summary:
    """Return the index and every column of `table`."""
    summary = _summarise_strings("index", [str(label) for label in table.index])
    for name, column in table.items():
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
            summary |= _summarise_numbers(f"column {name}", values, MAX_COLUMN_LENGTH)
        else:
            summary |= _summarise_strings(f"column {name}", list(map(str, column)), MAX_COLUMN_LENGTH)
    return summary


def _collect_labels(ax: _AnyAxes) -> list[str]:
    """Return the titles, axis labels and scales, annotations, legend entries and explicit tick labels."""
    labels = [ax.get_title(side) for side in ("left", "center", "right")]
    labels += [ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale(), ax.get_yscale()]
    coordinate_axes = [ax.xaxis, ax.yaxis]
    if ax.name == "3d":
        labels.append(ax.get_zlabel())
        coordinate_axes.append(ax.zaxis)

    texts = list(ax.texts)
    if legend := ax.get_legend():
        texts += legend.get_texts()
    for axis in coordinate_axes:
        if isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
            texts += axis.get_ticklabels()
    return labels + [text.get_text() for text in texts]


def _collect_plotted_data(ax: _AnyAxes) -> dict[str, NDArray[np.float64]]:
    """Return coordinates, sizes and colours by type of artist. Logarithmic axes give logarithms."""
    arrays = defaultdict(list)
    for artist_type, coordinates in _iterate_coordinates(ax):
        for axis_name, values in zip("xyz", coordinates, strict=False):
            transform = getattr(ax, f"{axis_name}axis").get_transform()
            arrays[f"{artist_type} {axis_name}"].append(transform.transform(_flatten_masked(values)))
    for collection in ax.collections:
        if isinstance(collection, PathCollection):
            arrays["point sizes"].append(collection.get_sizes())
        if collection.get_array() is None:
            arrays["colours"].append(np.ravel(collection.get_facecolor()))
    for mappable in [*ax.collections, *ax.images]:
        if mappable.get_array() is not None:
            arrays["colour values"].append(_flatten_masked(mappable.get_array()))
    return {name: np.concatenate(values) for name, values in arrays.items()}


def _iterate_coordinates(ax: _AnyAxes) -> Iterator[tuple[str, Any]]:
    """Yield the type of each artist, and its coordinates as one array for each axis."""
    for line in ax.lines:
        yield "lines", line.get_data_3d() if ax.name == "3d" else line.get_xydata().T
    for patch in ax.patches:
        yield "patches", patch.get_patch_transform().transform(patch.get_path().vertices).T
    for collection in ax.collections:
        if isinstance(collection, PathCollection):
            yield "points", np.transpose(collection.get_offsets())
        elif isinstance(collection, QuadMesh):
            yield "mesh", np.transpose(collection.get_coordinates())
        else:
            for path in collection.get_paths():
                yield "shapes", path.vertices.T


def _flatten_masked(values: ArrayLike) -> NDArray[np.float64]:
    """Return `values` as a flat float array, with NaN for masked elements."""
    return np.ravel(np.ma.filled(np.ma.asarray(values, float), np.nan))


def _summarise_numbers(
    name: str, values: NDArray[np.float64], max_length: int = MAX_PLOTTED_LENGTH
) -> Summary:
    """Record a short array in full, and a long one as its counts, block means and block deviations."""
    if len(values) <= max_length:
        return {name: round_for_record(values)}
    is_finite = np.isfinite(values)
    blocks = np.array_split(np.where(is_finite, values, 0), BLOCK_COUNT)
    means = [block.mean() for block in blocks]
    deviations = [block.std() for block in blocks]
    return {f"{name} count": [len(values), int(is_finite.sum())], name: round_for_record(means + deviations)}


def _summarise_strings(name: str, strings: list[str], max_length: int = MAX_PLOTTED_LENGTH) -> Summary:
    """Record text apart from the numbers in it, so that those are compared within a tolerance too."""
    text = " | ".join(filter(None, strings))
    template = NUMBER_PATTERN.sub("#", text)
    if len(template) > MAX_TEXT_LENGTH:
        digest = hashlib.sha256(template.encode()).hexdigest()[:16]
        template = f"{template[:TEXT_PREFIX_LENGTH]}... {digest}"
    summary: Summary = {name: template}
    numbers = [float(number.replace(",", "").replace("−", "-")) for number in NUMBER_PATTERN.findall(text)]
    if numbers:
        summary |= _summarise_numbers(f"{name} numbers", np.array(numbers), max_length)
    return summary
