"""The column names of feature tables, and the exchange of the two E8 factors."""

import re
from collections.abc import Hashable, Iterable, Sequence

import pandas as pd

GLOBAL_COLUMNS = ["U1", "N1", "N2"]  # the features of the four-dimensional gauge group
LABEL_COLUMN = "L"  # the index of the geometry in a joined table
LOCAL_COLUMN_PATTERN = re.compile(r"N[\d_]+[12]")  # the last digit is the number of the E8


def _get_local_columns(columns: Iterable[Hashable]) -> list[str]:
    return [str(name) for name in columns if name not in (*GLOBAL_COLUMNS, LABEL_COLUMN)]


def is_feature_table(columns: Sequence[Hashable]) -> bool:
    """Return whether `columns` are those of `features`, of `join_features`, or of the authors' tables."""
    if not set(GLOBAL_COLUMNS) <= set(columns):
        return False
    return all(LOCAL_COLUMN_PATTERN.fullmatch(name) for name in _get_local_columns(columns))


def normalise_column_names(table: pd.DataFrame) -> pd.DataFrame:
    """Rename ``N_s_f_a`` to ``N_n_a``, the N_n^(a) of Eq. 7, where n counts fixed points across the sectors.

    Geometries share these names although their sectors differ. A table that is not a feature table is
    returned unchanged.

    Raises
    ------
    ValueError
        If a fixed point has a column for only one E8.
    """
    if not is_feature_table(list(table)):
        return table
    local_columns = _get_local_columns(table)
    local_columns.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    new_names = {name: f"N_{index // 2 + 1}_{index % 2 + 1}" for index, name in enumerate(local_columns)}
    if len(local_columns) % 2 or any(old[-1] != new[-1] for old, new in new_names.items()):
        raise ValueError(f"each fixed point needs a column for both E8s, but the table has {local_columns}")
    label_columns = [LABEL_COLUMN] if LABEL_COLUMN in table else []
    return table[[*GLOBAL_COLUMNS, *local_columns, *label_columns]].rename(columns=new_names)


def get_e8_swap_permutation(columns: Sequence[Hashable]) -> list[int]:
    """Return, for each column, the index of the same count in the other E8. Other columns are fixed."""
    if not is_feature_table(columns):
        return list(range(len(columns)))
    names = [str(name) for name in columns]
    other_e8 = {"1": "2", "2": "1"}
    swapped_names = [name[:-1] + other_e8[name[-1]] if name.startswith("N") else name for name in names]
    return [names.index(name) for name in swapped_names]
