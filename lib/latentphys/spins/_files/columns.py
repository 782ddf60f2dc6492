"""A table with one configuration in each row, split into its sites and its other columns."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from latentphys.spins._coding import Array

MIN_INDEX_LENGTH = 5  # a shorter column may count up by chance
CONTROL_NAME = re.compile(r"t|temps?|temperatures?|beta|h|mu", re.IGNORECASE)


def split_columns(table: pd.DataFrame, names: list[str] | None) -> dict[str, Array]:
    """Return the sites under the empty name, and every other column under its own.

    The sites are the columns whose `names` differ only in their numbers, as s0, s1, ... do. An index column
    is dropped: one that counts the rows, where the header has no name for it.
    """
    if names is None or len(names) < table.shape[1]:
        first_column = table.iloc[:, 0].to_numpy()
        counts_rows = len(table) >= MIN_INDEX_LENGTH and (np.diff(first_column.astype(float)) == 1).all()
        if names is not None and len(names) > 1 and _have_common_stem(names):
            table = table.iloc[:, 1:]
        else:
            is_index = counts_rows and first_column[0] in (0, 1) and table.shape[1] > 1
            return {"": table.iloc[:, int(is_index) :].to_numpy()}

    stems = [_remove_numbers(name) for name in names]
    if _have_common_stem(names):
        site_stem = Counter(stems).most_common(1)[0][0]
        is_site = np.array([stem == site_stem for stem in stems])
    else:
        is_site = np.array([not CONTROL_NAME.fullmatch(name) for name in names])
    others = {names[index]: table.iloc[:, index].to_numpy() for index in np.flatnonzero(~is_site).tolist()}
    site_indices = np.flatnonzero(is_site).tolist()
    if _have_common_stem(names):  # a spreadsheet or a sorted header may have moved s10 before s2
        site_indices.sort(key=lambda index: [int(number) for number in re.findall(r"\d+", names[index])])
    return others | ({"": table.iloc[:, site_indices].to_numpy()} if site_indices else {})


def _remove_numbers(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _have_common_stem(names: list[str]) -> bool:
    """Return whether at least half of the `names`, and more than one, differ only in their numbers."""
    _, count = Counter(map(_remove_numbers, names)).most_common(1)[0]
    return count > 1 and 2 * count >= len(names)
