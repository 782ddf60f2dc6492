"""Plots of the regions that a texture or a model allows."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from latentphys._utils.validation import ArgumentTypeError, check_choice, check_instance

__all__ = ["LABELS", "plot_allowed_region"]

LABELS = {
    "sin2_theta12": r"$\sin^2\theta_{12}$",
    "sin2_theta23": r"$\sin^2\theta_{23}$",
    "sin2_theta13": r"$\sin^2\theta_{13}$",
    "delta_cp": r"$\delta$ [°]",
    "jarlskog": "$J$",
    "dm2_21": r"$\Delta m^2_{21}$ [eV²]",
    "dm2_31": r"$\Delta m^2_{31}$ [eV²]",
    "m_nu": r"$m_\nu$ [eV]",
    "m_lightest": "Lightest mass [eV]",
    "m_sum": r"$\Sigma m$ [eV]",
    "m_bb": r"$m_{\beta\beta}$ [eV]",
    "alpha21": r"$\alpha_{21}$ [°]",
    "alpha31": r"$\alpha_{31}$ [°]",
    "alpha32": r"$\alpha_{32}$ [°]",
    "me_over_mmu": r"$m_e / m_\mu$",
    "mmu_over_mtau": r"$m_\mu / m_\tau$",
}
"""The axis label of each observable."""

_MAX_PANELS_PER_ROW = 3
_PANEL_SIZE = (3.5, 3.1)  # inches
_MAX_TICK_COUNT = 4  # the regions are narrow, so their tick labels are long


def plot_allowed_region(points: pd.DataFrame, pairs: Sequence[tuple[str, str]] | None = None) -> Figure:
    """Plot sampled points in pairs of parameters or observables, coloured by χ².

    Parameters
    ----------
    points : DataFrame
        The result of `sample_model` or of `allowed_points`.
    pairs : sequence of (str, str), optional
        The columns on the horizontal and vertical axis of each panel. The default is δ against sin²θ23, and
        m_ββ (for Dirac neutrinos, m_ν) against Σm.

    Returns
    -------
    matplotlib.figure.Figure
        Points of lower χ² are drawn on top, and a cross marks the lowest.

    Raises
    ------
    ValueError
        If `points` is empty or lacks one of the columns.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> figure = neutrinos.plots.plot_allowed_region(neutrinos.allowed_points("B1", count=50))
    >>> figure.axes[1].get_xlabel().endswith("[eV]")
    True
    """
    check_instance("points", points, pd.DataFrame)
    if points.empty or "chi2" not in points:
        raise ValueError("points must have rows and a column chi2, as from sample_model or allowed_points.")
    if pairs is None:
        pairs = [("sin2_theta23", "delta_cp"), ("m_sum", "m_bb" if "m_bb" in points else "m_nu")]
    _check_pairs(pairs, list(points.columns))

    column_count = min(len(pairs), _MAX_PANELS_PER_ROW)
    row_count = -(-len(pairs) // column_count)
    size = (_PANEL_SIZE[0] * column_count + 0.8, _PANEL_SIZE[1] * row_count)
    figure, axes = plt.subplots(row_count, column_count, figsize=size, squeeze=False, layout="constrained")
    ordered = points.sort_values("chi2", ascending=False, kind="stable")
    for ax, (x, y) in zip(axes.flat[: len(pairs)], pairs, strict=True):
        markers = ax.scatter(ordered[x], ordered[y], c=ordered["chi2"], s=6, lw=0, rasterized=True)
        ax.plot(ordered[x].iloc[-1], ordered[y].iloc[-1], "x", color="C3")
        ax.set(xlabel=LABELS.get(x, x), ylabel=LABELS.get(y, y))
        ax.locator_params(nbins=_MAX_TICK_COUNT)
    for ax in axes.flat[len(pairs) :]:
        ax.set_axis_off()
    figure.colorbar(markers, ax=axes, label=r"$\chi^2$")
    return figure


def _check_pairs(pairs: Sequence[tuple[str, str]], columns: list[str]) -> None:
    is_sequence = isinstance(pairs, list | tuple) and len(pairs) > 0
    if not (is_sequence and all(np.shape(pair) == (2,) for pair in pairs)):
        raise ArgumentTypeError("pairs must be a list of pairs of column names, such as [('m_sum', 'm_nu')].")
    for pair in pairs:
        for name in pair:
            check_choice("column of points in pairs", name, columns)
