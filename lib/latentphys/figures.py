"""Flowcharts, for the papers' diagrams of their methods."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from latentphys._utils.validation import check_choice, check_instance, check_real

__all__ = ["flowchart"]

COLUMN_SPACING_INCHES = 2.3
ROW_SPACING_INCHES = 1.0
MAX_SIZE_INCHES = 12
BOX_STYLE = {"boxstyle": "round,pad=0.5", "facecolor": "#e6f1f7", "edgecolor": "C0"}


def flowchart(boxes: Mapping[str, tuple[float, float, str]], arrows: Sequence[Sequence[str]]) -> Figure:
    """Draw boxes joined by arrows.

    Parameters
    ----------
    boxes : mapping of str to (float, float, str)
        The x coordinate, y coordinate and text of each box, by name. The y axis points up. The units are
        arbitrary: the two closest columns are drawn 2.3 inches apart, and the two closest rows 1 inch.
    arrows : sequence of (str, str) or (str, str, str)
        For each arrow, the names of the boxes at its tail and head, and optionally a label.

    Returns
    -------
    matplotlib.figure.Figure
        The flowchart.

    Raises
    ------
    ValueError
        If a box or an arrow is malformed, or an arrow names an unknown box.

    Examples
    --------
    >>> from latentphys import figures
    >>> boxes = {"data": (0, 0, "Configurations"), "latent": (1, 0, "Latent space")}
    >>> figure = figures.flowchart(boxes, [("data", "latent", "encode")])
    >>> figure.get_size_inches().tolist()
    [4.6, 1.0]
    """
    _check_boxes(boxes)
    check_instance("arrows", arrows, (list, tuple))
    x_limits, column_count = _compute_extent([x for x, _, _ in boxes.values()])
    y_limits, row_count = _compute_extent([y for _, y, _ in boxes.values()])
    width = min(MAX_SIZE_INCHES, COLUMN_SPACING_INCHES * column_count)
    height = min(MAX_SIZE_INCHES, ROW_SPACING_INCHES * row_count)
    figure, ax = plt.subplots(figsize=(width, height))
    ax.set(xlim=x_limits, ylim=y_limits)
    ax.set_axis_off()

    texts = {}
    for name, (x, y, text) in boxes.items():
        texts[name] = ax.text(x, y, text, ha="center", va="center", size=9, bbox=BOX_STYLE)
    for arrow in arrows:
        match arrow:
            case [tail, head, *labels] if len(labels) <= 1:
                for name in (tail, head):
                    check_choice("box in arrows", name, texts)
                _draw_arrow(ax, texts[tail], texts[head], *labels)
            case _:
                raise ValueError(f"each of arrows must be (tail, head) or (tail, head, label), not {arrow!r}")
    return figure


def _check_boxes(boxes: object) -> None:
    if not (isinstance(boxes, Mapping) and boxes):
        raise ValueError("boxes must be a non-empty mapping of names to (x, y, text)")
    for name, box in boxes.items():
        match box:
            case [x, y, _]:
                check_real(f"x of boxes[{name!r}]", x)
                check_real(f"y of boxes[{name!r}]", y)
            case _:
                raise ValueError(f"boxes[{name!r}] must be (x, y, text), not {box!r}")


def _compute_extent(coordinates: Sequence[float]) -> tuple[tuple[float, float], float]:
    """Return the limits of one axis, and its length in units of the smallest spacing between boxes."""
    positions = np.unique(coordinates)
    spacing = min(np.diff(positions), default=1)
    lower = positions[0] - spacing / 2
    upper = positions[-1] + spacing / 2
    return (lower, upper), (upper - lower) / spacing


def _draw_arrow(ax: Axes, tail: Text, head: Text, label: str = "") -> None:
    """Draw an arrow between the borders of two boxes, with `label` at its midpoint."""
    style = {
        "arrowstyle": "-|>",
        "color": "0.25",
        "patchA": tail.get_bbox_patch(),
        "patchB": head.get_bbox_patch(),
    }
    ax.annotate("", head.get_position(), tail.get_position(), arrowprops=style)
    if label:
        x, y = np.mean([tail.get_position(), head.get_position()], axis=0)
        ax.text(x, y, label, ha="center", va="center", size=8, bbox={"color": "white", "pad": 1})
