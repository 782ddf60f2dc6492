"""Feature tables of several geometries: joining, balancing, and the split into training and validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys._utils.validation import check_instance, check_integer, check_real
from latentphys.orbifolds._features.columns import GLOBAL_COLUMNS, is_feature_table, normalise_column_names
from latentphys.orbifolds._features.row_hash import hash_rows
from latentphys.orbifolds._features.source import FeatureSource, get_sources, set_sources


def check_table(table: object, name: str = "table") -> pd.DataFrame:
    """Return the argument `name` if it is a DataFrame, and raise TypeError otherwise."""
    return check_instance(name, table, pd.DataFrame, "a DataFrame, such as a result of features()")


def split_by_geometry(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of each geometry, keyed by its name if `table` records one, and otherwise by ``L``."""
    names = {label: source.geometry_name for label, source in enumerate(get_sources(table))}
    if "L" not in table:
        return {names.get(0, "models"): table}
    if len(set(names.values())) < len(names):  # one geometry with two choices of sectors
        names = {}
    labels = sorted(table["L"].unique())
    return {names.get(label, f"L = {label}"): table[table["L"] == label] for label in labels}


def _get_single_source(table: pd.DataFrame) -> FeatureSource | None:
    """Return the source of a table of one geometry. Rows of a joined table are identified by ``L``."""
    sources = get_sources(table)
    if len(sources) == 1:
        return sources[0]
    if "L" in table and len(table):
        return dict(enumerate(sources)).get(table["L"].iloc[0])
    return None


def join_features(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the feature tables of several geometries.

    Parameters
    ----------
    tables : sequence of pandas.DataFrame
        One result of `features` or `read_features` for each geometry, with equal numbers of fixed points.

    Returns
    -------
    pandas.DataFrame
        All rows, with the label ``L`` = 0, 1, ... of their table. The local columns are renamed ``N_n_a``,
        where n counts fixed points across the sectors. Model labels are kept if every table has them.

    Raises
    ------
    TypeError
        If `tables` is not a sequence of DataFrames.
    ValueError
        If a table is not that of a single geometry, or the numbers of fixed points differ.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> z8 = orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 2), "Z8-I_1_1", [1, 3])
    >>> z12 = orbifolds.features(orbifolds.draw_models("Z12-I_1_1", 1), "Z12-I_1_1", [1, 2, 3])
    >>> orbifolds.join_features([z8, z12]).L.tolist()
    [0, 0, 1]
    """
    if isinstance(tables, pd.DataFrame) or not np.iterable(tables) or len(tables) == 0:
        raise TypeError("`tables` must be a non-empty list of feature tables, one for each geometry")
    sources, names, labelled_tables = [], [], []
    for label, table in enumerate(tables):
        check_table(table, f"tables[{label}]")
        source = _get_single_source(table)
        name = source.geometry_name if source else f"table_{label}"
        if not is_feature_table(list(table)) or ("L" in table and table["L"].nunique() > 1):
            raise ValueError(f"{name} is not the feature table of a single geometry")
        sources += [source] if source else []
        names.append(name)
        labelled_tables.append(normalise_column_names(table).assign(L=np.int16(label)))

    point_counts = [(table.shape[1] - len(GLOBAL_COLUMNS) - 1) // 2 for table in labelled_tables]
    if len(set(point_counts)) > 1:
        counts = ", ".join(f"{name} has {count}" for name, count in zip(names, point_counts, strict=True))
        raise ValueError(f"geometries need equally many chosen fixed points, but {counts}")
    has_model_labels = all(table.index.name == "label" for table in labelled_tables)
    joined = pd.concat(labelled_tables, ignore_index=not has_model_labels)
    set_sources(joined, sources if len(sources) == len(tables) else [])
    return joined


def in_training(table: pd.DataFrame, train_set: float = 2 / 3) -> NDArray[np.bool_]:
    """Return which rows of a table belong to the training set.

    The split depends on the content of each row alone. Repeated rows and E8-exchanged models are therefore in
    the same set, in every table and for every seed and recipe.

    Parameters
    ----------
    table : pandas.DataFrame
        A feature table, or any table of categorical columns.
    train_set : float, default 2/3
        The expected fraction of training rows, strictly between 0 and 1.

    Returns
    -------
    numpy.ndarray of bool, shape (len(table),)
        True for training rows and False for validation rows.

    Raises
    ------
    TypeError
        If `table` is not a DataFrame.
    ValueError
        If `train_set` is not a number between 0 and 1.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 1000), "Z8-I_1_1", [1, 3])
    >>> print(orbifolds.in_training(table, 0.6).mean().round(1))
    0.6
    """
    check_table(table)
    train_set = check_real("train_set", train_set, 0, 1, exclude_minimum=True, exclude_maximum=True)
    return hash_rows(table) / 2.0**64 < train_set


def balanced(table: pd.DataFrame, rows: int = 0) -> pd.DataFrame:
    """Return a fixed random sample with equally many rows from each geometry.

    Parameters
    ----------
    table : pandas.DataFrame
        A feature table. Without a column ``L`` it counts as one geometry.
    rows : int, default 0
        The maximum total number of rows; 0 sets no limit.

    Returns
    -------
    pandas.DataFrame
        The sample, in which the geometries alternate.

    Raises
    ------
    TypeError
        If `table` is not a DataFrame.
    ValueError
        If `rows` is not a non-negative integer.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys import orbifolds
    >>> orbifolds.balanced(pd.DataFrame({"L": [0, 0, 0, 1, 1]})).L.tolist()
    [0, 1, 0, 1]
    """
    check_table(table)
    max_rows = check_integer("rows", rows) or len(table)
    if len(table) == 0:
        return table.reset_index(drop=True)
    labels = table["L"].to_numpy() if "L" in table else np.zeros(len(table))
    permutation = np.random.default_rng(0).permutation(len(table))
    groups = [permutation[labels[permutation] == label] for label in np.unique(labels)]
    rows_per_group = min(max_rows // len(groups), *map(len, groups))
    indices = np.column_stack([group[:rows_per_group] for group in groups]).ravel()
    return table.iloc[indices].reset_index(drop=True)
