"""Save an executed notebook, and read its errors, warnings and saved files from its outputs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from latentphys import paths
from latentphys._utils.files import write_atomically

SOURCE_EXCERPT_LENGTH = 60
# The first line that the warnings module writes starts with "file:line: ", and the second repeats the source.
_WARNING_LOCATION = re.compile(r"^.*?:\d+: (?=\w*Warning: )")


def get_notebook_directory() -> Path:
    """Return the directory of executed notebooks, to which the links in their outputs are relative."""
    return paths.output() / "notebooks"


def get_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the code cells of `notebook`."""
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def iterate_outputs(notebook: NotebookNode) -> Iterator[NotebookNode]:
    """Yield the outputs of all cells."""
    for cell in get_code_cells(notebook):
        yield from cell.outputs


def describe_error(notebook: NotebookNode) -> str:
    """Return the cell and the exception of the first error, or an empty string if there is none."""
    cells = get_code_cells(notebook)
    for number, cell in enumerate(cells, start=1):
        for output in cell.outputs:
            if output.output_type == "error":
                excerpt = cell.source.strip().splitlines()[0][:SOURCE_EXCERPT_LENGTH]
                return f"cell {number}/{len(cells)} ({excerpt})\n  {output.ename}: {output.evalue}"
    return ""


def collect_warnings(notebook: NotebookNode) -> list[str]:
    """Return the lines that the cells wrote to standard error, without the locations of warnings."""
    lines = []
    for output in iterate_outputs(notebook):
        if output.get("name") == "stderr":
            lines += [_WARNING_LOCATION.sub("", line) for line in output.text.splitlines() if line.strip()]
    return lines


def collect_files(notebook: NotebookNode, role: str) -> list[Path]:
    """Return the files that `latentphys.report.show_saved_files` listed as "saved" or as "backups"."""
    files = []
    for output in iterate_outputs(notebook):
        for relative_path in output.get("metadata", {}).get("latentphys", {}).get(role, []):
            files.append(Path(os.path.normpath(get_notebook_directory() / relative_path)))
    return list(dict.fromkeys(files))


def save_notebook(notebook: NotebookNode, path: Path, name: str) -> list[Path]:
    """Write `notebook` to `path`, and return the backup, under earlier/`name`/, of what it replaced."""
    _remove_volatile_metadata(notebook)
    backups: list[Path] = []
    backup_directory = paths.get_user_output_directory() / "earlier" / name
    with write_atomically(path, backup_directory=backup_directory, on_backup=backups.append) as temporary:
        nbformat.write(nbformat.from_dict(notebook), temporary)
    return backups


def _remove_volatile_metadata(notebook: NotebookNode) -> None:
    """Remove times and paths, so that equal results give equal files."""
    for key in ("papermill", "latentphys"):
        notebook.metadata.pop(key, None)
    if "kernelspec" in notebook.metadata:
        notebook.metadata.kernelspec.display_name = "Python 3 (ipykernel)"  # as JupyterLab sets it
    for cell in notebook.cells:
        for key in ("papermill", "execution"):
            cell.metadata.pop(key, None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
