"""Plots of training histories and of reconstruction statistics."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from latentphys._utils.validation import check_boolean, check_choice, check_instance
from latentphys.orbifolds.plots._arguments import check_named_tables, check_table, escape_text

# Seven colours and four line styles give 28 distinct curves.
CURVE_COLOURS = ("C0", "C1", "C2", "k", "C4", "C9", "C7")
LINE_STYLES = ("-", "--", "-.", ":")
HISTORY_COLUMNS = ("epoch", "train_accuracy", "train_loss", "validation_accuracy", "validation_loss")
RUN_COLUMNS = ("configuration", "epoch", "rows", "validation_accuracy")


def _format_axis_label(column: str) -> str:
    return column.replace("train_", "training ").replace("_", " ").replace("accuracy", "accuracy (%)")


def _use_integer_ticks(ax: Axes) -> None:
    cast("MaxNLocator", ax.xaxis.get_major_locator()).set_params(integer=True)


def _draw_curve(ax: Axes, history: pd.DataFrame, column: str, **style: Any) -> None:
    """Draw the mean over seeds against the epoch, in a band from the lowest to the highest seed."""
    factor = 100 if "accuracy" in column else 1
    by_epoch = (factor * history[column]).groupby(history.epoch)
    (line,) = ax.plot(by_epoch.mean(), lw=1.3, **style)
    if by_epoch.size().max() > 1:
        lowest = by_epoch.min()
        ax.fill_between(lowest.index, lowest, by_epoch.max(), color=line.get_color(), alpha=0.2, lw=0)
    _use_integer_ticks(ax)


def plot_configurations(
    histories: pd.DataFrame, groups: Sequence[Sequence[str]], columns: Sequence[str], log: bool = False
) -> Figure:
    """Plot the histories of several configurations, as in Figs. 1 to 5.

    A curve is the mean over seeds, and its band runs from the lowest to the highest seed.

    Parameters
    ----------
    histories : pandas.DataFrame
        A result of `train_each`.
    groups : sequence of sequence of str
        For each row of panels, the names of its configurations.
    columns : sequence of str
        For each column of panels, the column of `histories` that it shows.
    log : bool, default False
        Whether losses have a logarithmic axis.

    Returns
    -------
    matplotlib.figure.Figure
        The panels, with a legend for each row.

    Examples
    --------
    >>> from latentphys.orbifolds import histories, plots
    >>> run = histories.load_bundled_histories("11")
    >>> len(plots.plot_configurations(run, [["CE", "MSE"]], ["validation_accuracy"]).axes)
    1
    """
    check_table("histories", histories, ("configuration", "epoch"))
    check_boolean("log", log)
    for column in check_instance("columns", columns, (list, tuple)):
        check_choice("name in columns", column, list(histories.columns))
    for names in check_instance("groups", groups, (list, tuple)):
        for name in check_instance("each of groups", names, (list, tuple)):
            check_choice("configuration in groups", name, histories.configuration.unique().tolist())

    figure, axes = plt.subplots(
        len(groups), len(columns), figsize=(10, 0.6 + 3.2 * len(groups)), squeeze=False
    )
    for row, names in zip(axes, groups, strict=True):
        for ax, column in zip(row, columns, strict=True):
            styles = zip(names, itertools.cycle(CURVE_COLOURS), itertools.cycle(LINE_STYLES))
            for name, colour, line_style in styles:
                history = histories[histories.configuration == name]
                _draw_curve(ax, history, column, color=colour, ls=line_style, label=escape_text(name))
            ax.set(xlabel="epoch", ylabel=_format_axis_label(column))
            ax.set_yscale("log" if log and "loss" in column else "linear")
        row[-1].legend(handles=row[-1].lines, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=3)
    return figure


def plot_run_comparison(bundled: pd.DataFrame, current: pd.DataFrame) -> Figure:
    """Plot each configuration's final validation accuracy in a short run against that of a long one.

    The long run is interpolated to the same product of rows and epochs. If the short run is shorter than the
    long run's first epoch, that epoch is used.

    Parameters
    ----------
    bundled, current : pandas.DataFrame
        The histories of the long and the short run, as `train_each` returns them.

    Returns
    -------
    matplotlib.figure.Figure
        A point for each configuration of `current`, and the diagonal.

    Examples
    --------
    >>> from latentphys.orbifolds import histories, plots
    >>> run = histories.load_bundled_histories("15")
    >>> len(plots.plot_run_comparison(run, run[run.epoch <= 2]).axes)
    1
    """
    check_table("bundled", bundled, RUN_COLUMNS)
    check_table("current", current, RUN_COLUMNS)
    if missing := set(current.configuration) - set(bundled.configuration):
        raise ValueError(f"bundled lacks the configurations {sorted(missing)} of current")
    figure, ax = plt.subplots(figsize=(4.4, 3.4))
    for name, short_run in current.groupby("configuration", sort=False):
        long_run = bundled[bundled.configuration == name]
        long_accuracies = long_run.groupby(long_run.epoch * long_run.rows).validation_accuracy.mean()
        last_epoch = short_run[short_run.epoch == short_run.epoch.max()]
        length = (last_epoch.epoch * last_epoch.rows).iloc[0]
        expected = np.interp(length, long_accuracies.index, long_accuracies)
        ax.plot(100 * expected, 100 * last_epoch.validation_accuracy.mean(), "o", color="C0")
    ax.axline((0, 0), slope=1, color="0.6", lw=1)
    ax.set(xlabel="bundled run, at the nearest length (%)", ylabel="validation accuracy in this run (%)")
    return figure


def learning_curves(runs: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot the accuracy and the loss of the training and validation rows against the epoch.

    This is the handbook's ``plot_report``. A dotted line marks the epoch of the lowest validation loss.

    Parameters
    ----------
    runs : mapping of str to pandas.DataFrame
        For each title, an `Encoder.history`, or the histories of several seeds of one configuration.

    Returns
    -------
    matplotlib.figure.Figure
        A row of two panels for each run.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> history = orbifolds.load_encoder("paper").history
    >>> len(orbifolds.plots.learning_curves({"Table 2": history}).axes)
    2
    """
    check_named_tables("runs", runs, HISTORY_COLUMNS)
    figure, axes = plt.subplots(len(runs), 2, figsize=(9, 0.4 + 3.1 * len(runs)), squeeze=False)
    for row, (title, history) in zip(axes, runs.items(), strict=True):
        best_epoch = history.groupby("epoch").validation_loss.mean().idxmin()
        for ax, measure in zip(row, ("accuracy", "loss"), strict=True):
            _draw_curve(ax, history, f"train_{measure}", label="training")
            _draw_curve(ax, history, f"validation_{measure}", label="validation")
            ax.axvline(best_epoch, color="0.5", ls=":", lw=1, label="lowest validation loss")
            ax.set(xlabel="epoch", ylabel=_format_axis_label(measure), title=escape_text(title))
    axes[0, 0].legend(loc="lower right")
    return figure


def feature_statistics(successes: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot how many features of a model are reconstructed, and the accuracy of each feature.

    This is the handbook's ``plot_features_statistics``.

    Parameters
    ----------
    successes : mapping of str to pandas.DataFrame
        For each title, a result of `success`.

    Returns
    -------
    matplotlib.figure.Figure
        A row of two bar charts for each table, in percent.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys import orbifolds
    >>> successes = pd.DataFrame({"N1": [True, True], "N2": [True, False]})
    >>> figure = orbifolds.plots.feature_statistics({"two models": successes})
    >>> [float(bar.get_height()) for bar in figure.axes[1].patches]
    [100.0, 50.0]
    """
    check_named_tables("successes", successes)
    for title, is_correct in successes.items():
        if not np.isin(is_correct.to_numpy(), [False, True]).all():
            raise ValueError(f"successes[{title!r}] must hold only booleans, as the result of success does")
    figure, axes = plt.subplots(len(successes), 2, figsize=(10, 0.2 + 3 * len(successes)), squeeze=False)
    for (count_ax, feature_ax), (title, is_correct) in zip(axes, successes.items(), strict=True):
        row_count, feature_count = is_correct.shape
        histogram = np.bincount(np.count_nonzero(is_correct, axis=1), minlength=feature_count + 1)
        count_ax.bar(range(feature_count + 1), 100 * histogram / row_count)
        count_ax.set(xlabel="features reconstructed", ylabel="models (%)", title=escape_text(title))
        _use_integer_ticks(count_ax)
        feature_ax.bar([escape_text(name) for name in is_correct], 100 * is_correct.mean(), color="C2")
        feature_ax.set(ylabel="accuracy (%)", ylim=(0, 100), title=escape_text(title))
        feature_ax.tick_params("x", rotation=90, labelsize=7)
    return figure
