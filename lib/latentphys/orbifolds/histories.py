"""Evaluation of training histories with several configurations and seeds, as `train_each` returns them."""

from collections.abc import Sequence
from typing import Literal, get_args

import pandas as pd

from latentphys import paths
from latentphys._utils.validation import check_choice, check_instance, ensure_list

__all__ = [
    "compute_final_values",
    "compute_lead",
    "describe_scale",
    "load_bundled_histories",
    "select_longest_run",
]

BundledRun = Literal["11", "12", "12_seeds", "13", "15"]
KEY_COLUMNS = ["configuration", "seed", "epoch", "rows"]
FINAL_PHASE_START = 0.9  # as a fraction of the epochs


def _check_histories(name: str, histories: pd.DataFrame) -> pd.DataFrame:
    check_instance(name, histories, pd.DataFrame)
    if missing := [column for column in KEY_COLUMNS if column not in histories]:
        raise ValueError(f"{name} must be a result of train_each, but it lacks the columns {missing}")
    return histories


def load_bundled_histories(name: BundledRun) -> pd.DataFrame:
    """Load the histories of a long run that is bundled with the project.

    Parameters
    ----------
    name : {"11", "12", "12_seeds", "13", "15"}
        The notebook that made it. The manual's page on parameters has each command.

    Returns
    -------
    pandas.DataFrame
        The columns of `train_each`.

    Examples
    --------
    >>> from latentphys.orbifolds import histories
    >>> histories.load_bundled_histories("15").configuration.unique().tolist()
    ['Table 2', 'digits']
    """
    check_choice("name", name, get_args(BundledRun))
    return pd.read_csv(paths.data("orbifolds", f"histories_{name}.csv"))


def describe_scale(histories: pd.DataFrame) -> str:
    """Describe the size of a run.

    Parameters
    ----------
    histories : pandas.DataFrame
        A result of `train_each`.

    Returns
    -------
    str
        The numbers of rows, epochs and seeds.

    Examples
    --------
    >>> from latentphys.orbifolds import histories
    >>> histories.describe_scale(histories.load_bundled_histories("11"))
    '540,000 rows, 12 epochs, 3 seeds'
    """
    _check_histories("histories", histories)
    counts = {"row": histories.rows.max(), "epoch": histories.epoch.max(), "seed": histories.seed.nunique()}
    return ", ".join(f"{count:,} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items())


def select_longest_run(
    current: pd.DataFrame, bundled: Sequence[pd.DataFrame], configurations: Sequence[str] = ()
) -> tuple[pd.DataFrame, str]:
    """Select the run with the largest product of rows and epochs.

    Parameters
    ----------
    current : pandas.DataFrame
        The histories of the present run, which is preferred in a tie. It may be empty.
    bundled : sequence of pandas.DataFrame
        Results of `load_bundled_histories`.
    configurations : sequence of str, optional
        Only runs that contain all of these are considered.

    Returns
    -------
    histories : pandas.DataFrame
        The selected run itself, or an empty table if none qualifies.
    title : str
        Its origin and size.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys.orbifolds import histories
    >>> histories.select_longest_run(pd.DataFrame(), [histories.load_bundled_histories("13")])[1]
    'bundled run: 2,700 rows, 1,500 epochs, 1 seed'
    """
    candidates = [
        _check_histories("bundled", run) for run in check_instance("bundled", bundled, (list, tuple))
    ]
    if not check_instance("current", current, pd.DataFrame).empty:
        candidates.insert(0, _check_histories("current", current))
    names = check_instance("configurations", configurations, (list, tuple), "a list of names")
    required = {check_instance("configurations", name, str) for name in names}
    candidates = [run for run in candidates if required <= set(run.configuration)]
    if not candidates:
        return pd.DataFrame(), ""
    longest = max(candidates, key=lambda run: run.rows.max() * run.epoch.max())
    origin = "this run" if longest is current else "bundled run"
    return longest, f"{origin}: {describe_scale(longest)}"


def compute_final_values(histories: pd.DataFrame, column: str = "validation_accuracy") -> pd.DataFrame:
    """Average a column over the last tenth of the epochs of each training.

    Parameters
    ----------
    histories : pandas.DataFrame
        A result of `train_each`.
    column : str, default "validation_accuracy"
        One of its columns.

    Returns
    -------
    pandas.DataFrame
        A row for each seed, and a column for each configuration.

    Examples
    --------
    >>> from latentphys.orbifolds import histories
    >>> histories.compute_final_values(histories.load_bundled_histories("12_seeds")).shape
    (3, 4)
    """
    check_choice("column", column, list(_check_histories("histories", histories).columns))
    epoch_counts = histories.groupby(["configuration", "seed"]).epoch.transform("max")
    final_phase = histories[histories.epoch > FINAL_PHASE_START * epoch_counts]
    return final_phase.pivot_table(values=column, index="seed", columns="configuration", sort=False)


def compute_lead(accuracies: pd.DataFrame, better: Sequence[str], worse: Sequence[str]) -> pd.Series:
    """Compute by how much the least accurate of one group of configurations exceeds the best of another.

    Parameters
    ----------
    accuracies : pandas.DataFrame
        A result of `compute_final_values`.
    better, worse : sequence of str
        The names of the configurations in the two groups.

    Returns
    -------
    pandas.Series
        For each seed, the difference in percentage points. It is negative if the groups overlap.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys.orbifolds import histories
    >>> accuracies = pd.DataFrame({"A": [0.75], "B": [0.5], "C": [0.25]})
    >>> histories.compute_lead(accuracies, ["A", "B"], ["C"]).tolist()
    [25.0]
    """
    names = list(check_instance("accuracies", accuracies, pd.DataFrame).columns)
    better_names = [check_choice("better", name, names) for name in ensure_list(better)]
    worse_names = [check_choice("worse", name, names) for name in ensure_list(worse)]
    lowest = accuracies[better_names].min(axis=1, skipna=False)
    highest = accuracies[worse_names].max(axis=1, skipna=False)
    return 100 * (lowest - highest)
