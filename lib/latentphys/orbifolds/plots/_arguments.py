"""Validation of the plots' arguments, and escaping of the names in them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from latentphys._utils.validation import check_instance


def escape_text(name: object) -> str:
    """Return `name` as a string that Matplotlib draws literally. A file or column name is not a formula."""
    return str(name).replace("$", r"\$")


def check_table(name: str, table: pd.DataFrame, required_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Return `table` if it is a DataFrame with at least one row and the `required_columns`."""
    if check_instance(name, table, pd.DataFrame).empty:
        raise ValueError(f"{name} must not be empty")
    if missing := [column for column in required_columns if column not in table]:
        raise ValueError(f"{name} lacks the columns {missing}")
    return table


def check_named_tables(
    name: str, tables: Mapping[str, pd.DataFrame], required_columns: Sequence[str] = ()
) -> None:
    """Raise unless `tables` maps at least one title to a table that `check_table` accepts."""
    if not check_instance(name, tables, (Mapping,), "a dictionary of tables by title"):
        raise ValueError(f"{name} must not be empty")
    for title, table in tables.items():
        check_table(f"{name}[{title!r}]", table, required_columns)
