"""Figures of the transition analysis, and the panels that the paper's Figs. 2 to 5 and 7 share."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentphys._utils.validation import check_choice, check_instance, check_real, ensure_list
from latentphys.spins._transitions.result import Transition
from latentphys.spins.indicators import compute_averages

__all__ = ["PHASE_COLOURS", "plot_averages", "plot_pattern", "plot_phases", "plot_transition"]

PHASE_COLOURS = {"ordered": "#ecb200", "disordered": "#c0281e"}
"""The paper's yellow and red."""

MARKERS = "osD^v"
TITLE_WIDTH = 150  # characters
SYMBOLS = {"linear": "m", "products": "Q", "overlap": "q", "energy": "e"}


def plot_transition(results: Transition | Sequence[Transition]) -> Figure:
    """Plot the curves behind one or more results, with a grey band at each location.

    The panels show the order parameter, its Binder cumulant, the decay exponent eta between successive sizes,
    and the data collapse of a continuous transition or else the susceptibility. For the learned energy they
    show its mean and its scaled variance.

    Parameters
    ----------
    results : Transition or sequence of Transition
        The curves are those of the first.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> scan = [spins.sample_ising(size, np.linspace(2.1, 2.5, 5), 200) for size in (4, 8)]
    >>> len(spins.plots.plot_transition(spins.find_transition(scan)).axes)
    4
    """
    transitions = [check_instance("results", result, Transition) for result in ensure_list(results)]
    if not transitions:
        raise ValueError("results is empty: pass the result of find_transition, which also describes 'none'")
    first = transitions[0]
    is_energy = first.order == "energy"
    figure, axes = plt.subplots(
        1, 2 if is_energy else 4, figsize=(9 if is_energy else 12, 3.2), layout="constrained"
    )
    curves = [curve for _, curve in first.curves.groupby("side")]
    styles = [
        {"color": f"C{index}", "marker": MARKERS[index % len(MARKERS)], "markersize": 3}
        for index in range(len(curves))
    ]
    has_collapse = bool(first.exponents.value.notna().all())
    for ax in axes:
        ax.set_xlabel(f"control parameter {first.control}".replace("$", r"\$"))

    if is_energy:
        _plot_energy(axes, curves, styles)
    else:
        symbol = SYMBOLS[first.order]
        _plot_moments(axes, curves, styles, symbol)
        if has_collapse:
            _plot_collapse(axes[3], first, styles, symbol)
        else:
            _plot_susceptibility(axes[3], curves, styles)
    for result in transitions:
        if np.isfinite(result.temperature):
            for ax in axes[:3] if has_collapse else axes:
                ax.axvspan(result.temperature - result.error, result.temperature + result.error, color="0.8")
    axes[0].legend()
    width = TITLE_WIDTH * 3 // 4 if is_energy else TITLE_WIDTH
    figure.suptitle(
        "\n".join(textwrap.fill(result.verdict, width) for result in transitions), size=10, parse_math=False
    )
    return figure


def plot_pattern(result: Transition) -> Figure:
    """Plot the weights that define the first component of an order parameter.

    The map shows a plane of the two longest axes, in the channel or layer with the largest weights. A chain
    is drawn as a strip.

    Parameters
    ----------
    result : Transition
        With linear order, or order in products.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If the order is an overlap or the learned energy, which have no pattern.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> scan = [spins.sample_ising(size, np.linspace(2.1, 2.5, 5), 200, coupling=-1) for size in (4, 8)]
    >>> spins.plots.plot_pattern(spins.find_transition(scan)).axes[0].images[0].get_array().shape
    (8, 8)
    """
    if not check_instance("result", result, Transition).pattern.size:
        raise ValueError(f"result has the order {result.order!r}, which has no pattern")
    weights = np.atleast_2d(result.pattern[0].squeeze())
    plane_axes = np.sort(np.argsort(weights.shape, kind="stable")[-2:]).tolist()
    planes = np.moveaxis(weights, plane_axes, [0, 1])
    planes = planes.reshape(*planes.shape[:2], -1)
    plane = planes[..., abs(planes).sum(axis=(0, 1)).argmax()]

    figure, ax = plt.subplots(figsize=(4, 3.2), layout="constrained")
    limit = abs(plane).max()
    image = ax.imshow(plane, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.set(xlabel="column", ylabel="row")
    figure.colorbar(image, label="weight of the site")
    return figure


def plot_phases(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Scatter two columns of a table of samples, coloured by phase as in the paper.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        The panel to draw in.
    table : DataFrame
        One row for each sample. Its column ``phase`` holds "ordered" or "disordered".
    x, y : str
        The names of the columns to plot.

    Examples
    --------
    >>> import matplotlib.pyplot as plt, pandas as pd
    >>> from latentphys import spins
    >>> table = pd.DataFrame({"phase": ["ordered", "disordered"], "order": [1, 0], "latent": [2, 0]})
    >>> spins.plots.plot_phases(plt.subplots()[1], table, "order", "latent")
    """
    check_instance("ax", ax, Axes)
    check_instance("table", table, pd.DataFrame)
    check_choice("x", x, list(map(str, table.columns)))
    check_choice("y", y, list(map(str, table.columns)))
    for phase, colour in PHASE_COLOURS.items():
        rows = table[table.phase == phase]
        ax.scatter(rows[x], rows[y], s=3, color=colour, linewidths=0, label=phase)


def plot_averages(ax: Axes, table: pd.DataFrame, tc: float, labels: Sequence[str]) -> None:
    """Plot the rescaled averages of `indicators.compute_averages` against the temperature.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        The panel to draw in.
    table : DataFrame
        One row for each sample, with the columns ``temperature``, ``order``, ``latent`` and ``loss``.
    tc : float
        The critical temperature, which is marked by a line.
    labels : sequence of str
        The legend's entries for the order parameter, the latent parameter and the loss.

    Examples
    --------
    >>> import matplotlib.pyplot as plt, pandas as pd
    >>> from latentphys import spins
    >>> table = pd.DataFrame({"temperature": [1, 3], "order": [1, 0.1], "latent": [4, 1], "loss": [0, 0.7]})
    >>> spins.plots.plot_averages(plt.subplots()[1], table, spins.ISING_TC, ["|M|", "|z|", "loss"])
    """
    check_instance("ax", ax, Axes)
    averages = compute_averages(table)
    if len(check_instance("labels", labels, (list, tuple))) != len(averages.columns):
        raise ValueError(f"labels must have {len(averages.columns)} entries, not {len(labels)}")
    for column, style, label in zip(averages, ("-", "o", "--"), labels, strict=True):
        ax.plot(averages[column], style, label=label, markersize=2.5)
    ax.axvline(check_real("tc", tc), color="0.6", linewidth=0.8, label="$T_c$")
    ax.set(xlabel="temperature $T/|J|$", ylabel="average, rescaled")
    ax.legend(loc="upper right")


def _label_size(curve: pd.DataFrame) -> str:
    return f"$L$ = {curve.side.iloc[0]:.3g}"


def _plot_moments(
    axes: Sequence[Axes], curves: list[pd.DataFrame], styles: list[dict[str, Any]], symbol: str
) -> None:
    for curve, style in zip(curves, styles, strict=True):
        axes[0].plot(curve.temperature, curve.order, label=_label_size(curve), **style)
        axes[1].errorbar(curve.temperature, curve.binder, curve.binder_error, **style)
    for smaller, curve, style in zip(curves[:-1], curves[1:], styles[1:], strict=True):
        smaller_log_square = np.interp(
            curve.temperature, smaller.temperature, smaller.log_square, np.nan, np.nan
        )
        eta = (smaller_log_square - curve.log_square) / np.log(curve.side / smaller.side.iloc[0])
        axes[2].plot(curve.temperature, eta, **style)
    axes[0].set_ylabel(rf"$\langle |{symbol}| \rangle$")
    axes[1].set_ylabel("Binder cumulant $U$")
    axes[2].set_ylabel(r"$\eta$, from the next smaller $L$")


def _plot_collapse(ax: Axes, result: Transition, styles: list[dict[str, Any]], symbol: str) -> None:
    for (_, scaled), style in zip(result.collapse.groupby("side"), styles, strict=True):
        ax.plot(scaled.scaled_temperature, scaled.scaled_square, linestyle="", **style)
    ax.set(
        xlabel=r"distance from the transition $\times\,L^{1/\nu}$",
        ylabel=rf"$\langle {symbol}^2 \rangle L^{{2 \beta / \nu}}$",
    )


def _plot_susceptibility(ax: Axes, curves: list[pd.DataFrame], styles: list[dict[str, Any]]) -> None:
    for curve, style in zip(curves, styles, strict=True):
        shown = curve[curve.susceptibility > 1e-6 * curve.susceptibility.max()]  # frozen points have none
        ax.plot(shown.temperature, shown.susceptibility, **style)
    ax.set(yscale="log", ylabel="susceptibility")


def _plot_energy(axes: Sequence[Axes], curves: list[pd.DataFrame], styles: list[dict[str, Any]]) -> None:
    for curve, style in zip(curves, styles, strict=True):
        axes[0].plot(curve.temperature, curve["mean"], label=_label_size(curve), **style)
        errors = curve.features * curve.fluctuation_error
        axes[1].errorbar(curve.temperature, curve.features * curve.fluctuation, errors, **style)
    axes[0].set_ylabel(r"learned energy $\langle e \rangle$, arbitrary units")
    axes[1].set_ylabel(r"$N\,\mathrm{var}(e)$")
