"""Scatter plots of a latent space, for any number of geometries and axes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator
from numpy.typing import ArrayLike, NDArray

from latentphys._utils.validation import check_array, check_instance, check_integer
from latentphys.orbifolds._autoencoder.boundary import find_best_plane
from latentphys.orbifolds._autoencoder.encoder import Encoder
from latentphys.orbifolds._features.tables import split_by_geometry
from latentphys.orbifolds.plots._arguments import escape_text

type Points = NDArray[np.float64]
type Panels = dict[tuple[int, int], Axes]  # by the indices of the horizontal and the vertical axis

BACKGROUND_COLOURS = ("C0", "C3", "C4", "C7", "C5", "C9", "C6", "C1", "C2", "C8")
HIGHLIGHT_COLOURS = ("C8", "C2", "k", "C6", "C9")
BACKGROUND_STYLE = {"s": 5, "alpha": 0.35, "linewidths": 0}
HIGHLIGHT_STYLE = {"s": 15, "edgecolors": "k", "linewidths": 0.3}
STAR_STYLE = {"s": 190, "marker": "*", "edgecolors": "k"}
LINE_STYLES_BY_QUANTILE = {0.5: "--", 0.75: ":"}  # the bands of the paper's Figs. 8 and 9

MAX_AXES = 4  # of a larger latent space, the first four are drawn
MAX_PANEL_COLUMNS = 3
BOUNDARY_GEOMETRY_COUNT = 2  # a boundary is drawn between exactly this many
LINE_POINT_COUNT = 2001  # a straight line is curved on a compressed axis
LABEL_EXTENT = (0.22, 0.035)  # the width and height of a point's label, as fractions of its panel
MIN_INTERQUARTILE_FRACTION = 0.2  # of an axis; below it, the axis is compressed


def encode_by_geometry(
    encoder: Encoder, table: pd.DataFrame, max_rows: int | None = None, suffix: str = ""
) -> dict[str, NDArray[Any]]:
    """Compute the latent points of each geometry of a table, in the form that `latent_space` takes.

    Parameters
    ----------
    encoder : Encoder
        A trained encoder.
    table : pandas.DataFrame
        Rows that `Encoder.align` accepts.
    max_rows : int, optional
        The largest number of rows of one geometry. They are a fixed random sample, in random order.
    suffix : str, optional
        Appended to each geometry's name.

    Returns
    -------
    dict of str to ndarray
        The points (n, latent) of each geometry.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 5), "Z8-I_1_1", [1, 3])
    >>> orbifolds.plots.encode_by_geometry(orbifolds.load_encoder("paper"), table, 2)["Z8-I_1_1"].shape
    (2, 3)
    """
    aligned = check_instance("encoder", encoder, Encoder).align(table)
    maximum = len(table) if max_rows is None else check_integer("max_rows", max_rows)
    check_instance("suffix", suffix, str)
    points = {}
    for name, rows in split_by_geometry(aligned).items():
        sample = rows.sample(min(maximum, len(rows)), random_state=0)
        points[name + suffix] = encoder.encode(sample, warn=False)
    return points


def latent_space(
    background: Mapping[str, ArrayLike],
    highlights: Mapping[str, ArrayLike] | None = None,
    stars: Mapping[str, ArrayLike] | None = None,
    shown: int = 150,
    labels: Mapping[str, Sequence[str]] | None = None,
) -> Figure:
    """Plot named sets of latent points in every pair of the first four axes, as in Figs. 7 to 9.

    Between two background sets, the boundary is drawn in the pair of axes that separates them best. Dashed
    and dotted lines then enclose 50% and 75% of all highlighted points: around the boundary in its panel,
    and from the left in the others. An axis with a long tail is compressed by asinh.

    Parameters
    ----------
    background : mapping of str to array_like
        For each geometry's name, points (n, latent) that are drawn faintly.
    highlights : mapping of str to array_like, optional
        Sets of points that are drawn on top.
    stars : mapping of str to array_like, optional
        Sets of points that are drawn as stars.
    shown : int, default 150
        The number of points that are drawn of each highlighted set, from its start.
    labels : mapping of str to sequence of str, optional
        For a highlighted set, the names of its points. A name is omitted if it would overlap an earlier one.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each pair of axes.

    Raises
    ------
    ValueError
        If `background` has no point, or the sets differ in their number of axes.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import orbifolds
    >>> points = np.random.default_rng(0).normal(size=(100, 3))
    >>> len(orbifolds.plots.latent_space({"first": points, "second": points + 3}).axes)
    3
    """
    background_sets = _check_point_sets("background", background)
    if not background_sets:
        raise ValueError("background must hold at least one point")
    axis_count = next(iter(background_sets.values())).shape[1]
    highlight_sets = _check_point_sets("highlights", {} if highlights is None else highlights, axis_count)
    star_sets = _check_point_sets("stars", {} if stars is None else stars, axis_count)
    shown_count = check_integer("shown", shown)
    labels = check_instance("labels", {} if labels is None else labels, (Mapping,), "a dictionary of names")
    shown_sets = {name: points[:shown_count] for name, points in highlight_sets.items()}

    figure, panels = _create_panels(np.vstack(list(background_sets.values())))
    for axis_pair, ax in panels.items():
        _draw_point_sets(ax, axis_pair, background_sets, BACKGROUND_COLOURS, BACKGROUND_STYLE)
        _draw_point_sets(ax, axis_pair, shown_sets, HIGHLIGHT_COLOURS, HIGHLIGHT_STYLE)
        _draw_point_sets(ax, axis_pair, star_sets, HIGHLIGHT_COLOURS, STAR_STYLE)
        for name in sorted(shown_sets.keys() & labels.keys()):
            _annotate_points(ax, shown_sets[name][:, axis_pair], labels[name])

    handles: list[Any] = list(figure.axes[0].collections)
    if len(background_sets) == BOUNDARY_GEOMETRY_COUNT and axis_count > 1:
        handles += _draw_boundary(panels, list(background_sets.values()), list(highlight_sets.values()))
    legend = figure.legend(handles=handles, loc="outside lower center", ncols=5)
    for handle in legend.legend_handles[: len(background_sets)]:
        cast("PathCollection", handle).set(alpha=1, sizes=[25])
    return figure


def _check_point_sets(
    name: str, point_sets: Mapping[str, ArrayLike], axis_count: int | None = None
) -> dict[str, Points]:
    """Return the sets that are not empty, as arrays with equally many axes."""
    check_instance(name, point_sets, (Mapping,), "a dictionary of latent points by name")
    arrays = {}
    for set_name, points in point_sets.items():
        array = check_array(f"{name}[{set_name!r}]", points, ("n", axis_count or "latent"))
        if array.size:
            arrays[set_name] = array
            axis_count = array.shape[1]
    return arrays


def _create_panels(background: Points) -> tuple[Figure, Panels]:
    axis_count = min(background.shape[1], MAX_AXES)
    axis_pairs = list(itertools.combinations(range(axis_count), 2)) or [(0, 0)]
    column_count = min(len(axis_pairs), MAX_PANEL_COLUMNS)
    row_count = len(axis_pairs) // column_count
    size = (1.5 + 3.2 * column_count, 0.7 + 3.3 * row_count)
    figure, axes = plt.subplots(row_count, column_count, figsize=size, squeeze=False)
    panels = dict(zip(axis_pairs, axes.flat, strict=True))
    for (i, j), ax in panels.items():
        _choose_axis_scale(ax.set_xscale, ax.xaxis, background[:, i])
        _choose_axis_scale(ax.set_yscale, ax.yaxis, background[:, j])
        ax.set(xlabel=f"$y_{i + 1}$", ylabel=f"$y_{j + 1}$")
    return figure, panels


def _choose_axis_scale(set_scale: Callable[..., None], axis: Axis, values: Points) -> None:
    """Compress the axis if the middle half of `values` would cover too little of it."""
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
    interquartile_range = upper_quartile - lower_quartile
    if 0 < interquartile_range < MIN_INTERQUARTILE_FRACTION * np.ptp(values):
        linear_width = 10.0 ** np.floor(np.log10(interquartile_range))
        set_scale("asinh", linear_width=linear_width)
        ticks = np.outer([-linear_width, linear_width], [1, 3, 10, 30, 100])
        axis.set_major_locator(FixedLocator([0, *ticks.ravel()]))
        axis.set_major_formatter("{x:g}")
    else:
        axis.set_major_locator(MaxNLocator(4))


def _draw_point_sets(
    ax: Axes,
    axis_pair: tuple[int, int],
    point_sets: dict[str, Points],
    colours: Sequence[str],
    style: Mapping[str, Any],
) -> None:
    i, j = axis_pair
    for (name, points), colour in zip(point_sets.items(), itertools.cycle(colours)):
        ax.scatter(points[:, i], points[:, j], color=colour, label=escape_text(name), **style)


def _annotate_points(ax: Axes, points: Points, labels: Sequence[str]) -> None:
    """Write each label beside its point, unless it would overlap an earlier one."""
    ax.autoscale_view()
    positions = (ax.transScale + ax.transLimits).transform(points)  # as fractions of the panel
    occupied = np.empty((0, 2))
    for label, point, position in zip(labels, points, positions, strict=False):  # labels of unshown points
        overlaps = (abs(occupied - position) <= LABEL_EXTENT).all(axis=1)
        if not overlaps.any():
            ax.annotate(
                label, point, (3, 3), textcoords="offset points", size=6, parse_math=False, in_layout=False
            )
            occupied = np.vstack([occupied, position])


def _draw_boundary(panels: Panels, geometries: list[Points], highlights: list[Points]) -> list[Any]:
    """Draw the boundary and the bands of the highlighted points, and return the lines for the legend."""
    first, second = (points[:, :MAX_AXES] for points in geometries)
    plane, boundary = find_best_plane(first, second)
    ax = panels[plane]
    ax.autoscale_view()
    ax.set_autoscale_on(False)
    direction = [-boundary.normal[1], boundary.normal[0]]
    half_length = 2 * np.abs(ax.axis()).max()
    steps = np.outer(np.linspace(-half_length, half_length, LINE_POINT_COUNT), direction)

    def draw_parallel(distance: float, **style: Any) -> list[Any]:
        line = (boundary.offset + distance) * boundary.normal + steps
        return ax.plot(line[:, 0], line[:, 1], "k", lw=1, **style)

    handles = draw_parallel(0, label="boundary")
    if not highlights:
        return handles
    points = np.vstack(highlights)
    distances = boundary.compute_distances(points[:, plane])
    for quantile, line_style in LINE_STYLES_BY_QUANTILE.items():
        half_width = float(np.quantile(distances, quantile))
        handles += draw_parallel(half_width, ls=line_style, label=f"{quantile:.0%} of them")
        draw_parallel(-half_width, ls=line_style)
        for axis_pair in panels.keys() - {plane}:
            position = np.quantile(points[:, axis_pair[0]], quantile)
            panels[axis_pair].axvline(position, color="k", lw=1, ls=line_style)
    return handles
