"""Write result files under the library's overwrite policy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from latentphys import paths
from latentphys._utils.delimited import escape_formulas
from latentphys._utils.files import write_atomically
from latentphys.report._display import has_row_labels


@contextmanager
def write_result(notebook: str, path: Path, backups: list[Path]) -> Iterator[Path]:
    """Yield a temporary path, whose file then replaces `path`.

    Different content at `path` is first copied to ``earlier/<notebook>/``, and the copy is appended to
    `backups`.
    """
    backup_directory = paths.get_user_output_directory() / "earlier" / notebook
    with write_atomically(path, backup_directory=backup_directory, on_backup=backups.append) as temporary:
        yield temporary


def save_results(notebook: str, contents: Mapping[Path, bytes]) -> list[Path]:
    """Write the content of each path, and return the backups of the files that were replaced."""
    backups: list[Path] = []
    for path, content in contents.items():
        with write_result(notebook, path, backups) as temporary:
            temporary.write_bytes(content)
    return backups


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as UTF-8 CSV in which no label or string is a spreadsheet formula."""
    escaped = escape_formulas(table)
    return escaped.to_csv(index=has_row_labels(table), float_format="%.10g", lineterminator="\n").encode()
