"""Delimited text, as people, NumPy and spreadsheets save it."""

import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys._utils.files import name_file_in_errors
from latentphys._utils.formatting import escape_formula, unescape_formula
from latentphys._utils.memory import check_memory

MAX_TITLE_LINES = 200
# The parsers need some 20 bytes for each character, so a file is parsed in blocks of this many characters.
BLOCK_SIZE = 1_000_000
# Beyond one block, reading needs less than this multiple of the size of the text. Decimals as short as
# 0.12 exceed it, since a float64 is then larger than its text.
MEMORY_FACTOR = 3
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}
SEPARATORS = "\t;,|"  # in order of precedence; without any of them, whitespace separates the cells
UNICODE_MINUS = "\N{MINUS SIGN}"

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
WORD = re.compile(r"[^\s,;|\"#]+")
DECIMAL_COMMA = re.compile(r",(?=\d)")
# A spreadsheet may quote a comment line. Its error values, such as #DIV/0! and #N/A, are not comments.
# Quoted cells are matched too, so that a line inside one is never taken for a comment.
COMMENT_OR_QUOTED_CELL = re.compile(
    r'(?m)^[ "]*#(?![A-Z/0]+[!?]|N/A).*|(?P<cell>(?<![^\s,;|])"(?:[^"]|"")*+")'
)


@dataclass(frozen=True)
class _Layout:
    """What the first line of a table determines about its rows."""

    separator: str | None  # None for whitespace
    names: list[str]
    text_columns: list[int]  # not converted to numbers
    label_columns: list[int]  # not changed in any way
    line_number: int


def read_table(
    path: Path,
    is_header: Callable[[list[str]], bool] | None,
    expected: str,
    max_bytes: int,
    text: bool | str = False,
) -> pd.DataFrame:
    """Read the cells of a UTF-8 file, which may be compressed as ``.gz`` or ``.xz``.

    Tabs, semicolons, commas, bars or whitespace separate the cells. Empty rows and ``#`` comments are
    skipped. Decimal commas are accepted unless commas are the separator.

    Parameters
    ----------
    path : Path
        The file.
    is_header : callable or None
        The header is the first line whose list of words satisfies this predicate. With None, the table
        starts at the first line that holds only numbers, and its columns are numbered from 0.
    expected : str
        A description of that line, for the error if there is none.
    max_bytes : int
        The limit on the size of the text, after decompression.
    text : bool or str, default False
        True keeps all cells as strings. A lower-case name makes that column one of labels, which are kept
        as they are, apart from the apostrophe that `escape_formulas` adds.

    Returns
    -------
    DataFrame
        The cells, indexed by line number, with NaN for an empty cell and the lines before the table in
        ``attrs["title"]``. A column of numbers is numeric. If they are all integers, its dtype may be as
        small as int8, so convert it before any arithmetic.
    """
    file_size = path.stat().st_size
    _check_size(file_size, max_bytes)
    check_memory(MEMORY_FACTOR * file_size, "reading the file")
    with open_text(path, "rt") as file:
        title, first_line = _find_first_line(file, is_header, expected, max_bytes)
        layout = _determine_layout(first_line, len(title) + 1, text)
        line_number = layout.line_number + (1 if is_header else 0)
        frames = []
        for block in _read_blocks(file, "" if is_header else first_line, max_bytes):
            frames.append(_parse_block(_remove_comments(block), layout, line_number))
            line_number += block.count("\n")

    cells = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    frames.clear()
    column_count = _count_columns(cells, layout)
    names = layout.names[:column_count] if is_header else range(column_count)
    table = cells.reindex(columns=range(column_count)).set_axis(names, axis=1)
    table.attrs["title"] = title
    return table


@contextmanager
def open_text(path: Path, mode: Literal["rt", "wt"]) -> Iterator[IO[str]]:
    """Open UTF-8 text, compressed if its suffix says so. A damaged file is named in a ValueError."""
    open_file = OPENERS.get(path.suffix.lower(), open)
    encoding = "utf-8-sig" if mode == "rt" else "utf-8"
    with name_file_in_errors(path), open_file(path, mode, encoding=encoding, errors="replace") as file:
        yield file


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an apostrophe before each string that a spreadsheet would evaluate, such as =1+1.

    Cells, index labels and column names are escaped. Numbers and single characters stay as they are.
    """
    escaped = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            values = [escape_formula(value) for value in table.iloc[:, position].tolist()]
            escaped.isetitem(position, np.fromiter(values, object))
    if table.index.dtype.kind == "O":
        escaped = escaped.rename(index=escape_formula)
    escaped = escaped.rename(columns=escape_formula)
    return escaped.rename_axis(index=escape_formula, columns=escape_formula)


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise ValueError(f"a file of this kind is limited to {max_bytes:,} bytes")


def _find_first_line(
    file: IO[str], is_header: Callable[[list[str]], bool] | None, expected: str, max_bytes: int
) -> tuple[list[str], str]:
    """Return the title lines and the first line of the table."""
    title: list[str] = []
    remaining_size = max_bytes
    while len(title) < MAX_TITLE_LINES and (line := file.readline(remaining_size + 1)):
        remaining_size -= len(line)
        _check_size(max_bytes - remaining_size, max_bytes)
        line = line.replace(UNICODE_MINUS, "-")
        words = WORD.findall(line)
        if is_header is None:
            is_first_line = bool(words) and "#" not in line and all(map(NUMBER.fullmatch, words))
        else:
            is_first_line = is_header(words)
        if is_first_line:
            return title, line
        title.append(line.strip())
    raise ValueError(f"found no {expected}; is the file saved as UTF-8?")


def _determine_layout(first_line: str, line_number: int, text: bool | str) -> _Layout:
    separator = next((character for character in SEPARATORS if character in first_line), None)
    line = first_line.lstrip("# ").rstrip(" \n")
    try:
        cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"line {line_number}: {error}") from None
    names = [cell.strip() for cell in cells]
    label_columns = [position for position, name in enumerate(names) if name.lower() == text]
    text_columns = list(range(len(names))) if text is True else label_columns
    return _Layout(separator, names, text_columns, label_columns, line_number)


def _read_blocks(file: IO[str], prefix: str, max_bytes: int) -> Iterator[str]:
    """Yield `prefix` and the rest of the file as at least one block. No block ends inside a row."""
    size = 0
    while True:
        pieces = [prefix, file.read(BLOCK_SIZE)]
        size += len(prefix) + len(pieces[1])
        quote_count = prefix.count('"') + pieces[1].count('"')
        prefix = ""
        while size <= max_bytes and (line := file.readline(max_bytes - size + 1)):
            pieces.append(line)
            size += len(line)
            quote_count += line.count('"')
            if quote_count % 2 == 0:  # otherwise the line break is inside a quoted cell
                break
        _check_size(size, max_bytes)
        yield "".join(pieces)
        if not line:
            return


def _remove_comments(block: str) -> str:
    """Replace each comment by an empty line, which preserves the line numbers."""
    return COMMENT_OR_QUOTED_CELL.sub(r"\g<cell>", block) if "#" in block else block


def _parse_block(block: str, layout: _Layout, line_number: int) -> pd.DataFrame:
    """Return the non-empty rows of a block that starts at `line_number`, with numbered columns."""
    cells = None if layout.text_columns else _parse_numbers(block, layout, line_number)
    if cells is None:
        cells = _parse_cells(block, layout, line_number)
    return _narrow_integers(cells)


def _normalise_numbers(text: str, separator: str | None) -> str:
    text = text.replace(UNICODE_MINUS, "-")
    return DECIMAL_COMMA.sub(".", text) if separator != "," and "," in text else text


def _parse_numbers(block: str, layout: _Layout, line_number: int) -> pd.DataFrame | None:
    """Parse complete rows of finite numbers, or return None. Unlike pandas, NumPy has no cost per column."""
    lines = _normalise_numbers(block, layout.separator).split("\n")
    rows = [line.removesuffix(layout.separator or "") for line in lines if line]
    if not any(row.strip() for row in rows):
        return None
    for dtype in (np.int32, np.float64):
        try:
            values = np.loadtxt(rows, dtype, comments=None, delimiter=layout.separator, ndmin=2)
        except ValueError:
            continue
        if len(values) == len(rows) and values.shape[1] <= len(layout.names) and np.isfinite(values).all():
            offsets = np.flatnonzero(np.fromiter(map(bool, lines), bool))
            return pd.DataFrame(values, index=line_number + offsets, copy=False)
    return None


def _parse_cells(block: str, layout: _Layout, line_number: int) -> pd.DataFrame:
    """Parse rows that may hold strings, quotes or empty cells."""
    column_count = len(layout.names)
    # pandas would take the surplus cells of a long first row for an index, so a valid row goes first.
    first_row = (layout.separator or " ").join("0" * column_count)
    try:
        cells = pd.read_csv(
            io.BytesIO(f"{first_row}\n{block}".encode()),
            sep=layout.separator or r"\s+",
            header=None,
            names=range(column_count + 1),  # one more, for a separator that ends each row
            dtype=dict.fromkeys(layout.text_columns, str),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(_describe_parser_error(error, layout, line_number)) from None
    cells = cells.iloc[1:].set_axis(_number_rows(cells.iloc[1:], block, line_number))
    for position, dtype in enumerate(cells.dtypes):
        if dtype.kind not in "iuf":
            cells[position] = _clean_strings(cells[position], position, layout)
    if cells[column_count].isna().all():
        del cells[column_count]
    return cells.dropna(how="all") if cells[0].hasnans else cells


def _number_rows(cells: pd.DataFrame, block: str, line_number: int) -> NDArray[np.int64]:
    """Return the line on which each row starts. A quoted cell may span several lines."""
    line_counts = np.ones(len(cells), np.int64)
    if '"' in block:
        for position, dtype in enumerate(cells.dtypes):
            if isinstance(dtype, pd.StringDtype):
                line_counts += cells[position].str.count("\n").fillna(0).to_numpy(np.int64)
    return line_number + np.cumsum(line_counts) - line_counts


def _describe_parser_error(error: Exception, layout: _Layout, line_number: int) -> str:
    """Rewrite the message of pandas with the line numbers of the file. pandas counts the added first row."""
    if match := re.search(r"fields in line (\d+)", str(error)):
        return _describe_long_row(line_number + int(match[1]) - 2, len(layout.names), layout)
    if match := re.search(r"inside string starting at row (\d+)", str(error)):
        return f"line {line_number + int(match[1]) - 1} opens a quotation mark that is never closed"
    return f"from line {line_number} on: {str(error).strip()}"


def _describe_long_row(line_number: int, column_count: int, layout: _Layout) -> str:
    return f"line {line_number} has more cells than the {column_count} of line {layout.line_number}"


def _clean_strings(column: pd.Series[Any], position: int, layout: _Layout) -> pd.Series[Any]:
    """Strip the cells of a column, and convert it if it holds numbers in another notation."""
    cells = column.astype("str").to_numpy(object, na_value="").tolist()
    if position in layout.label_columns:
        strings = [unescape_formula(cell.strip()) or None for cell in cells]
    else:
        strings = [_normalise_numbers(cell.strip(), layout.separator) or None for cell in cells]
    is_numeric = position not in layout.text_columns and all(map(NUMBER.fullmatch, filter(None, strings)))
    return pd.Series(strings, column.index, np.float64 if is_numeric else "str")


def _narrow_integers(cells: pd.DataFrame) -> pd.DataFrame:
    """Give the columns that hold only integers the smallest signed dtype that fits them all."""
    numbers = cells.select_dtypes("number")
    values = numbers.to_numpy()
    if not values.size:
        return cells
    # A signed dtype that holds the negative one of x and -x - 1 holds x.
    extremes = np.minimum(values.min(axis=0), -1.0 - values.max(axis=0))
    is_integer = extremes >= np.iinfo(np.int32).min
    if values.dtype.kind == "f":
        is_integer &= (values == np.round(values)).all(axis=0)
    if not is_integer.any():
        return cells
    dtype = np.min_scalar_type(int(extremes[is_integer].min()))
    integers = (values if is_integer.all() else values[:, is_integer]).astype(dtype)
    narrowed = pd.DataFrame(integers, cells.index, numbers.columns[is_integer], copy=False)
    if narrowed.shape == cells.shape:
        return narrowed
    others = cells.drop(columns=narrowed.columns).copy()  # a view would keep the wide integers alive
    return pd.concat([narrowed, others], axis=1).sort_index(axis=1)


def _count_columns(cells: pd.DataFrame, layout: _Layout) -> int:
    """Return the number of columns without nameless, empty ones at the end. Raise for a longer row."""
    column_count = len(layout.names)
    while column_count and not layout.names[column_count - 1]:
        if column_count - 1 in cells and cells[column_count - 1].notna().any():
            break
        column_count -= 1
    long_rows = cells.drop(columns=list(range(column_count)), errors="ignore").dropna(how="all")
    if len(long_rows):
        raise ValueError(_describe_long_row(long_rows.index[0], column_count, layout))
    return column_count
