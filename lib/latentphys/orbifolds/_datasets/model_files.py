"""The handbook's MakeDataset: from model files to a feature table in a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from latentphys import paths
from latentphys._utils.validation import check_boolean, check_integer, check_path, ensure_list
from latentphys.orbifolds._datasets.choices import check_choices
from latentphys.orbifolds._embedding.model_file import read_models
from latentphys.orbifolds._features.choices import Choice
from latentphys.orbifolds._features.columns import normalise_column_names
from latentphys.orbifolds._features.features import features
from latentphys.orbifolds._features.source import get_sources
from latentphys.orbifolds._features.table_file import read_features, write_features
from latentphys.orbifolds._features.tables import join_features


def make_dataset(
    model_files: str | Path | Sequence[str | Path],
    choices: Sequence[Choice],
    path: str | Path,
    start: int = 0,
    labelled: bool = False,
) -> pd.DataFrame:
    """Compute the features of one model file for each geometry, and write them to a file.

    If `path` already holds the first rows of the result, as an interrupted run of the authors' program leaves
    it, it is completed, whatever `start` is. Labels that it holds are kept.

    Parameters
    ----------
    model_files : str, Path or sequence of these
        Model files in the orbifolder's format, one for each of `choices`.
    choices : sequence of (Geometry, sequence of int)
        A result of `choose`. The tables of several geometries are joined as by `join_features`.
    path : str or Path
        The CSV file to write.
    start : int, default 0
        The index of the first model that is written to a new file.
    labelled : bool, default False
        Whether the models' labels are written, and become the index.

    Returns
    -------
    pandas.DataFrame
        The table that `path` now holds.

    Raises
    ------
    FileExistsError
        If `path` holds other rows or labels. It is left unchanged.
    ValueError
        If a model is inconsistent, or `start` is past the last model.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.write_models(orbifolds.draw_models("Z8-I_1_1", 10), "models.txt")
    >>> orbifolds.make_dataset("models.txt", orbifolds.choose("Z8-I_1_1"), "features.csv").shape
    (10, 19)
    """
    advice = "; model_files must name files in the orbifolder's format"
    files = [paths.find(check_path("model_files", file), advice) for file in ensure_list(model_files)]
    choices = check_choices(choices)
    path = check_path("path", path)
    start = check_integer("start", start)
    labelled = check_boolean("labelled", labelled)
    if len(files) != len(choices):
        raise ValueError(
            f"model_files must name one file for each of the {len(choices)} choices, not {len(files)}"
        )

    stored = read_features(path) if path.exists() else None
    labelled = labelled or (stored is not None and _has_labels(stored))
    tables = [
        features(read_models(file), geometry, sectors, labelled)
        for file, (geometry, sectors) in zip(files, choices, strict=True)
    ]
    table = join_features(tables) if len(tables) > 1 else tables[0]
    if start >= len(table):
        raise ValueError(f"start must be between 0 and {len(table) - 1}, the last model, not {start}")
    from_start = table[start:] if labelled else table[start:].reset_index(drop=True)
    if stored is None:
        write_features(from_start, path)
        return from_start

    for candidate in (table, from_start):
        if _is_prefix(stored, candidate):
            if len(stored) < len(candidate) or labelled != _has_labels(stored):
                write_features(candidate, path, overwrite=True)
            return candidate
    raise FileExistsError(f"{path} holds other models or labels: choose another name, or remove it")


def _has_labels(table: pd.DataFrame) -> bool:
    return bool(table.index.name)


def _is_prefix(stored: pd.DataFrame, table: pd.DataFrame) -> bool:
    """Return whether `stored` equals the first rows of `table`, in its sources and labels if it has any."""
    first_rows = table[: len(stored)]
    has_equal_sources = get_sources(stored) in ([], get_sources(table))
    has_equal_labels = not _has_labels(stored) or list(stored.index) == list(first_rows.index)
    return (
        has_equal_sources
        and has_equal_labels
        and np.array_equal(normalise_column_names(stored), normalise_column_names(first_rows))
    )
