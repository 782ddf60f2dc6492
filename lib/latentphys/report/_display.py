"""Display tables, images and links to saved files in a notebook."""

import base64
import html
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from IPython.display import display

from latentphys._utils.formatting import format_measurement
from latentphys._utils.validation import check_instance, check_integer, check_path

PIXELS_PER_INCH = 100
# Long cells are left-aligned and get a minimum width; short ones do not wrap.
_LONG_CELL = re.compile(r"<td>(?=[^<]{40})")
_SHORT_CELL = re.compile(r"<td>(?=[^<]{1,20}<)")


def show_table(table: pd.DataFrame, name: str, caption: str = "", rows: int | None = 70) -> None:
    """Display a table without saving it or recording it for the regression.

    Parameters
    ----------
    table : DataFrame
        The table. Its strings are shown literally, not as HTML or LaTeX.
    name : str
        The name in the plain-text placeholder, which is all that nbval compares.
    caption : str, optional
        Text to show below the table.
    rows : int or None, default 70
        The number of rows above which the table is truncated. None shows all rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys.report import show_table
    >>> show_table(pd.DataFrame({"L": [8, 16]}), "sizes")
    {'text/html': '<table ...</table>', 'text/plain': '<table sizes>'}
    """
    check_instance("table", table, pd.DataFrame)
    check_instance("name", name, str)
    check_instance("caption", caption, str)
    max_rows = None if rows is None else check_integer("rows", rows, minimum=1)
    with pd.option_context("display.max_colwidth", None):
        markup = table.to_html(
            index=has_row_labels(table),
            max_rows=max_rows,
            float_format=format_measurement,
            border=0,
            classes="mathjax_ignore tex2jax_ignore",
        )
    markup = _LONG_CELL.sub('<td style="text-align: left; min-width: 12em">', markup)
    markup = _SHORT_CELL.sub('<td style="white-space: nowrap">', markup)
    if caption:
        markup += _format_note(html.escape(caption))
    display({"text/html": markup, "text/plain": f"<table {name}>"}, raw=True)


def show_saved_files(*files: str | Path, backups: Sequence[Path] = ()) -> None:
    """Display links to files that a cell has written. `latentphys run` prints the same paths.

    Parameters
    ----------
    *files : str or Path
        The files.
    backups : sequence of Path, optional
        Copies of the previous content of those files.

    Examples
    --------
    >>> from latentphys.report import show_saved_files
    >>> show_saved_files("models.txt")
    {'text/html': '...Saved as <a href="models.txt">models.txt</a>...', 'text/plain': '<saved>'}
    """
    # `latentphys run` saves the executed notebook outside the working directory.
    notebook_directory = os.environ.get("LATENTPHYS_NOTEBOOKS") or Path.cwd()
    saved_paths = [os.path.relpath(check_path("files", path), notebook_directory) for path in files]
    backup_paths = [
        os.path.relpath(check_path("backups", path), notebook_directory)
        for path in check_instance("backups", backups, (list, tuple))
    ]
    markup = f"Saved as {_format_links(saved_paths)}"
    if backup_paths:
        markup += f". The previous content is kept in {_format_links(backup_paths)}"
    metadata = {"latentphys": {"saved": saved_paths, "backups": backup_paths}}
    display({"text/html": _format_note(markup), "text/plain": "<saved>"}, metadata=metadata, raw=True)


def show_image(mime_type: str, image: bytes, name: str, width_inches: float) -> None:
    """Display an encoded image, with a plain-text placeholder that names the figure."""
    data = {mime_type: base64.b64encode(image).decode(), "text/plain": f"<figure {name}>"}
    metadata: dict[str, Any] = {mime_type: {"width": round(PIXELS_PER_INCH * width_inches)}}
    display(data, metadata=metadata, raw=True)


def show_note(text: str) -> None:
    """Display one line of small text."""
    display({"text/html": _format_note(html.escape(text)), "text/plain": text}, raw=True)


def has_row_labels(table: pd.DataFrame) -> bool:
    """Return whether the index of `table` holds more than the row numbers."""
    return table.index.name is not None or not table.index.equals(pd.RangeIndex(len(table)))


def _format_note(markup: str) -> str:
    return f'<small class="mathjax_ignore tex2jax_ignore">{markup}</small>'


def _format_links(relative_paths: Sequence[str]) -> str:
    return ", ".join(f'<a href="{quote(path)}">{html.escape(path)}</a>' for path in relative_paths)
