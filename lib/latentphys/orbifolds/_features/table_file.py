"""Feature tables as CSV files: ours, the authors', and either after editing in a spreadsheet."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentphys import paths
from latentphys._utils.delimited import OPENERS, open_text, read_table
from latentphys._utils.files import have_equal_bytes, write_atomically
from latentphys._utils.validation import check_boolean, check_path
from latentphys.orbifolds._features.columns import (
    GLOBAL_COLUMNS,
    LABEL_COLUMN,
    LOCAL_COLUMN_PATTERN,
    normalise_column_names,
)
from latentphys.orbifolds._features.source import FeatureSource, get_sources, set_sources
from latentphys.orbifolds._features.tables import check_table
from latentphys.orbifolds._lattice.e8 import ROOT_COUNT, IntArray

FORMAT_VERSION = 2  # adds the column `label`; a table without labels is still written as version 1
MAX_FILE_BYTES = 4_000_000_000
MODEL_LABEL_COLUMN = "LABEL"  # in upper case, as all names are after reading
MIN_COUNT_COLUMNS = 2  # a line with this many names such as N1 is the header


def write_features(table: pd.DataFrame, path: str | Path, overwrite: bool = False) -> None:
    """Write a feature table as CSV, below a comment line with the format version and its sources.

    Parameters
    ----------
    table : pandas.DataFrame
        A result of `features` or `join_features`. An index named ``label`` becomes the last column.
    path : str or pathlib.Path
        The file, which is written atomically, and compressed if it ends in ``.gz`` or ``.xz``.
    overwrite : bool, default False
        Whether to replace an existing file with other content.

    Raises
    ------
    FileExistsError
        If `path` has other content and `overwrite` is false.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.write_features(orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 3)), "table.csv")
    """
    check_table(table)
    path = check_path("path", path)
    overwrite = check_boolean("overwrite", overwrite)
    has_labels = table.index.name == "label"
    version = FORMAT_VERSION if has_labels else 1
    title = " | ".join([f"# latentphys features {version}", *map(str, get_sources(table))])
    if has_labels:  # in the first column, a label that starts with # would read as a comment
        table = table.assign(label=table.index)
    with write_atomically(path, overwrite, _have_equal_text) as partial, open_text(partial, "wt") as file:
        file.write(title + "\n")
        table.to_csv(file, index=False, lineterminator="\n")


def _have_equal_text(first: Path, second: Path) -> bool:
    if first.suffix.lower() not in OPENERS:
        return have_equal_bytes(first, second)
    with open_text(first, "rt") as old, open_text(second, "rt") as new:  # gzip's bytes include a timestamp
        return old.read() == new.read()


def read_features(path: str | Path) -> pd.DataFrame:
    """Read a feature table.

    Parameters
    ----------
    path : str or pathlib.Path
        A UTF-8 file of at most 4 GB, optionally ``.gz`` or ``.xz``. Columns are spelt ``N_1_2_1`` or
        ``N121``, and separated by commas, semicolons, tabs or whitespace.

    Returns
    -------
    pandas.DataFrame
        The table, with its sources if the file records them. A column ``label`` becomes the index.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the header or a count is invalid. The message gives the line.

    Warns
    -----
    UserWarning
        If further columns without numbers, such as notes, are skipped.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.write_features(orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 3)), "table.csv")
    >>> orbifolds.read_features("table.csv").shape
    (3, 19)
    """
    path = paths.find(check_path("path", path))
    try:
        cells = read_table(path, _is_header, "header such as U1,N1,N2,N_1_1_1,...", MAX_FILE_BYTES, "label")
        names, skipped_names = _parse_header(cells)
        columns = {name: cells.iloc[:, position] for position, name in names.items()}
        labels = _parse_labels(columns.pop(MODEL_LABEL_COLUMN)) if MODEL_LABEL_COLUMN in columns else None
        table = pd.DataFrame({name: _parse_counts(name, column) for name, column in columns.items()}, labels)
        normalise_column_names(table[:0])  # refuses a fixed point with only one of its two columns
        set_sources(table, _parse_sources(cells.attrs["title"]))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if skipped_names:
        warnings.warn(f"{path}: skipped the columns {skipped_names}, which hold no numbers", stacklevel=2)
    return table


def _is_header(words: list[str]) -> bool:
    return sum(bool(re.fullmatch(r"(?i)N[\d_]+", word)) for word in words) >= MIN_COUNT_COLUMNS


def _parse_sources(title_lines: list[str]) -> list[FeatureSource]:
    """Return the sources that the comment above the header names."""
    comment = re.search(r"(?i)latentphys features (\d+)([^\"\n]*)", "\n".join(title_lines))
    if not comment:
        return []
    if int(comment[1]) > FORMAT_VERSION:
        raise ValueError(f"its format {comment[1]} needs a newer latentphys")
    return [FeatureSource.parse(string.strip(" ,;\t")) for string in comment[2].split("|")[1:]]


def _is_known_column(name: str) -> bool:
    is_count = LOCAL_COLUMN_PATTERN.fullmatch(name) is not None
    return is_count or name in (*GLOBAL_COLUMNS, LABEL_COLUMN, MODEL_LABEL_COLUMN)


def _parse_header(cells: pd.DataFrame) -> tuple[dict[int, str], list[str]]:
    """Return our spelling of the name at each position, and the names of skipped columns of notes.

    A column without a name is an index, and is dropped.
    """
    names = {}
    for position, given_name in enumerate(cells.columns):
        name = re.sub(r"^N(\d)(\d+)([12])$", r"N_\1_\2_\3", given_name.upper().replace(" ", "_"))
        if name and not name.startswith("UNNAMED"):
            names[position] = name
    unknown_positions = [position for position, name in names.items() if not _is_known_column(name)]
    note_positions = [
        position
        for position in unknown_positions
        if pd.to_numeric(cells.iloc[:, position], errors="coerce").isna().all()
    ]
    if problems := _list_header_problems(cells, names, note_positions):
        raise ValueError(f"line {len(cells.attrs['title']) + 1}: the header {', and '.join(problems)}")
    kept_names = {position: name for position, name in names.items() if position not in note_positions}
    return kept_names, [cells.columns[position] for position in note_positions]


def _list_header_problems(cells: pd.DataFrame, names: dict[int, str], note_positions: list[int]) -> list[str]:
    kept_names = pd.Series([name for position, name in names.items() if position not in note_positions])
    problems = []
    if kept_names.duplicated().any():
        problems.append(f"repeats {', '.join(kept_names[kept_names.duplicated()])}")
    may_be_empty = [
        position for position, name in names.items() if name == MODEL_LABEL_COLUMN
    ] + note_positions
    last_filled = max([*np.flatnonzero(cells.notna().any()), *may_be_empty], default=0)
    if len(cells) and last_filled != max(names):
        problems.append(f"has {max(names) + 1} names for rows of {last_filled + 1} values")
    if (count := kept_names.str.fullmatch(r"N[\d_]+").sum()) % 2:
        problems.append(f"names {count} root counts, one too many or too few for two E8s")
    if missing_names := [name for name in GLOBAL_COLUMNS if name not in names.values()]:
        problems.append(f"lacks {', '.join(missing_names)}")
    if unknown_names := [name for name in kept_names if not _is_known_column(name)]:
        problems.append(f"has {', '.join(unknown_names)} beside U1, N1, N2, the local counts, L and label")
    return problems


def _parse_labels(column: pd.Series[Any]) -> pd.Index[Any]:
    labels = column.fillna("")
    undecoded = labels[labels.str.contains("\N{REPLACEMENT CHARACTER}")]
    if len(undecoded):
        raise ValueError(f"line {undecoded.index[0]}: the label is not UTF-8 text; save the file as UTF-8")
    return pd.Index(labels.to_numpy(), name="label")


def _parse_counts(name: str, column: pd.Series[Any]) -> IntArray:
    values = pd.to_numeric(column, errors="coerce")
    invalid = column[~(values.between(0, ROOT_COUNT) & (values % 1 == 0))]
    if len(invalid):
        content = "nothing" if pd.isna(invalid.iloc[0]) else repr(str(invalid.iloc[0]))
        raise ValueError(
            f"line {invalid.index[0]}: {name} must be an integer up to {ROOT_COUNT}, found {content}"
        )
    return values.to_numpy(np.int16)
