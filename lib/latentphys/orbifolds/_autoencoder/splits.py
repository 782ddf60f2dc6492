"""The division of a table into training and validation rows."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys import storage
from latentphys.orbifolds._features.row_hash import hash_rows
from latentphys.orbifolds._features.tables import in_training

Split = Literal["content", "random"]
SPLITS: tuple[Split, ...] = get_args(Split)
# Distinguishes the split's random stream from those of the epochs, which count from 0.
SPLIT_STREAM = 2**31


def compute_row_digest(table: pd.DataFrame) -> str:
    """Return a digest of the rows of `table` and their order."""
    return storage.compute_digest(hash_rows(table))


def select_training_rows(table: pd.DataFrame, settings: Mapping[str, Any]) -> NDArray[np.bool]:
    """Return a mask of the training rows of `table`, under the `settings` of a training.

    The "content" split assigns each row by its values. The "random" split, which is the authors', assigns it
    by its position, so equal rows can fall on both sides and the split is defined for one table only.
    """
    if settings["split"] == "content":
        return in_training(table, settings["train_set"])
    if compute_row_digest(table) != settings["row_digest"]:
        raise ValueError(
            'an encoder with split="random" can only identify the validation rows of the table that it was '
            f"trained on ({settings['rows']:,} rows, in the same order); table has other rows"
        )
    ranks = np.random.default_rng([settings["seed"], SPLIT_STREAM]).permutation(len(table))
    return ranks < int(settings["train_set"] * len(table))
