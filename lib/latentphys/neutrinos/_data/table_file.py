"""Tables of best fits, 1σ errors and 2σ ranges, in the format of data/neutrinos/oscillation.csv."""

from pathlib import Path

import numpy as np
import pandas as pd

from latentphys._utils import delimited
from latentphys._utils.validation import check_choice

from .oscillation_data import OscillationData
from .profiles import Summary
from .quantities import LIMITED_MASSES, ORDERINGS, QUANTITIES, SUMMARY_COLUMNS, Ordering

MAX_TABLE_BYTES = 1_000_000
REQUIRED_COLUMNS = ["ordering", "quantity", *SUMMARY_COLUMNS]
ALTERNATIVE_SPLITTINGS = ["dm2_32", "dm2_3l"]  # either may replace dm2_31
ATMOSPHERIC_SPLITTINGS = {"dm2_31", *ALTERNATIVE_SPLITTINGS}
# A range of δ at most this wide, and within two such turns of zero, is in radians or in units of π.
TURN_IN_RADIANS = 6.3
# The 1σ errors span about half of the 2σ range. Outside these ratios they are end points or in another unit.
MIN_ERROR_RATIO = 0.01
MAX_ERROR_RATIO = 1.001

type _Rows = dict[str, Summary | float]  # a float is an upper limit


def read_table(path: Path, ordering: Ordering) -> OscillationData:
    """Return the data of one ordering in a table. The rows of the other ordering are validated too."""
    rows_by_ordering: dict[str, _Rows] = {name: {} for name in ORDERINGS}
    for line_number, cells in _read_cells(path).iterrows():
        name = cells["quantity"].lower()
        try:
            rows = rows_by_ordering[check_choice("ordering", cells["ordering"].lower(), ORDERINGS)]
            if name in rows or (name in ATMOSPHERIC_SPLITTINGS and rows.keys() & ATMOSPHERIC_SPLITTINGS):
                raise ValueError("This quantity is given twice.")
            rows[name] = _parse_row(name, cells)
        except ValueError as error:
            raise ValueError(f"Line {line_number} ({name}): {error}") from None

    rows = rows_by_ordering[ordering]
    summaries = {name: row for name, row in rows.items() if isinstance(row, Summary)}
    limits = {name: row for name, row in rows.items() if isinstance(row, float)}
    summaries |= _derive_dm2_31(summaries, ordering)
    missing = [name for name in [*QUANTITIES, "m_nu"] if name not in summaries and name not in limits]
    if missing:
        raise ValueError(f"No row for {', '.join(missing)} in {ordering} ordering.")
    table = pd.DataFrame([summaries[name] for name in QUANTITIES], QUANTITIES, SUMMARY_COLUMNS)
    m_nu_limit = limits.pop("m_nu")
    return OscillationData(ordering, table, m_nu_limit, limits)


def _read_cells(path: Path) -> pd.DataFrame:
    """Return the REQUIRED_COLUMNS as strings, indexed by line number."""

    def is_header(words: list[str]) -> bool:
        return set(REQUIRED_COLUMNS) <= {word.lower() for word in words}

    description = f"header line with the columns {', '.join(REQUIRED_COLUMNS)}"
    cells = delimited.read_table(path, is_header, description, MAX_TABLE_BYTES, True)
    cells = cells.rename(columns=str.lower).fillna("")
    for name in REQUIRED_COLUMNS:
        count = list(cells.columns).count(name)
        if count != 1:
            raise ValueError(f"The header must have one column {name}, not {count}.")
    return cells[REQUIRED_COLUMNS]


def _parse_row(name: str, cells: pd.Series) -> Summary | float:
    """Return the upper limit or the summary in one row."""
    known_names = [*QUANTITIES, *ALTERNATIVE_SPLITTINGS, *LIMITED_MASSES]
    if name not in known_names:  # a similar name is not suggested, since it could be another quantity
        raise ValueError(f"Unknown quantity. Convert it to one of {', '.join(known_names)}.")
    if name in LIMITED_MASSES:
        return _parse_number(cells, "high")
    summary = Summary(*(_parse_number(cells, column) for column in SUMMARY_COLUMNS))
    _check_units(name, summary)
    return summary


def _parse_number(cells: pd.Series, column: str) -> float:
    number = float(pd.to_numeric(cells[column], errors="coerce"))
    if not np.isfinite(number):
        raise ValueError(f"The column {column} needs a number, not {cells[column]!r}.")
    return number


def _check_units(name: str, summary: Summary) -> None:
    """Reject a δ that is not in degrees, and errors that are inconsistent with their range."""
    width = summary.high - summary.low
    if width <= 0:  # OscillationData reports this
        return
    is_near_zero = max(-summary.low, summary.high) < 2 * TURN_IN_RADIANS
    if name == "delta_cp" and width < TURN_IN_RADIANS and is_near_zero:
        raise ValueError(
            f"{summary.low:g} to {summary.high:g} looks like radians or units of π. Give δ in degrees."
        )
    error_ratio = (abs(summary.minus) + abs(summary.plus)) / width
    if not MIN_ERROR_RATIO < error_ratio <= MAX_ERROR_RATIO:
        raise ValueError(
            f"The errors {summary.minus:g} and {summary.plus:g} disagree with the 2σ range {summary.low:g} "
            f"to {summary.high:g}. Give them as distances from the best fit, in its unit, not as end points."
        )


def _derive_dm2_31(summaries: dict[str, Summary], ordering: Ordering) -> dict[str, Summary]:
    """Return {"dm2_31": its summary} if the table gives Δm²32 or Δm²3ℓ in its place, and otherwise {}."""
    name = next((name for name in ALTERNATIVE_SPLITTINGS if name in summaries), None)
    if name is None or "dm2_21" not in summaries:
        return {}
    is_dm2_32 = name == "dm2_32" or ordering == "inverted"  # Δm²3ℓ is the one of larger modulus
    shift = summaries["dm2_21"].best if is_dm2_32 else 0
    given = summaries[name]
    return {"dm2_31": given._replace(best=given.best + shift, low=given.low + shift, high=given.high + shift)}
