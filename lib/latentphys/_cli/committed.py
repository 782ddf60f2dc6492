"""Update the committed notebooks, figures and tables, and leave those whose results have not changed.

The notebooks run into a scratch directory. A result within the regression's tolerance of the committed one
is not copied from there, so that rounding on another CPU does not add to the repository's history. All
results of a notebook are copied if its code has changed since its last update or its outputs were cleared,
because the regression does not see changes of appearance.
"""

import hashlib
import html
import json
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote

import nbformat
from nbformat import NotebookNode

from latentphys import paths
from latentphys._cli import outputs
from latentphys._cli.terminal import print_message
from latentphys._testing import records
from latentphys._utils.files import write_atomically

UNCOMMITTED_SUFFIX = ".pdf"  # written to figures/, but ignored by git
_LINK = re.compile(r'<a href="([^"]*)">[^<]*</a>')


def prepare_scratch_directory() -> Path:
    """Empty runs/remake/ in the checkout, and return its path."""
    directory = paths.ROOT / "runs" / "remake"
    if directory.exists():
        shutil.rmtree(directory)
    return directory


def update_committed_results(source: Path, executed: NotebookNode, force: bool) -> None:
    """Copy the changed results of one executed notebook from the output directory to the checkout.

    Parameters
    ----------
    source : Path
        The committed notebook.
    executed : NotebookNode
        That notebook as it has just been executed.
    force : bool
        Whether to copy all results, including those within the regression's tolerance.
    """
    committed = nbformat.read(source, as_version=4)
    code_digest = _compute_code_digest(executed)
    was_edited = [cell.source for cell in committed.cells] != [cell.source for cell in executed.cells]
    if was_edited:
        message = f"{source.stem} was edited during the run, so its committed results are not updated"
        print_message(message, sys.stderr)
        return
    is_executed = all(cell.execution_count for cell in outputs.get_code_cells(committed) if cell.source)
    is_current = is_executed and committed.metadata.get("latentphys", {}).get("code") == code_digest
    copy_all = force or not is_current

    changed_files = _update_result_files(source.stem, executed, copy_all)
    if copy_all or changed_files or _collect_text(committed) != _collect_text(executed):
        executed.metadata["latentphys"] = {"code": code_digest}
        _remove_uncommitted_links(executed)
        content = nbformat.writes(nbformat.from_dict(executed)) + "\n"
        if _write_if_different(source, content.encode()):
            changed_files.append(source)
    lines = [f"{source.stem}: {len(changed_files)} committed files changed"]
    lines += [f"  {path.relative_to(paths.ROOT)}" for path in changed_files]
    print_message("\n".join(lines), sys.stdout)


def _update_result_files(notebook_name: str, executed: NotebookNode, copy_all: bool) -> list[Path]:
    """Copy changed figures and tables, delete those no longer produced, and return both."""
    record_path = Path("data", "results", notebook_name, records.RECORD_NAME)
    old_record = records.read_record(paths.ROOT / record_path)
    new_record = records.read_record(paths.output() / record_path)
    old_entries = _group_entries_by_file(notebook_name, old_record)
    new_entries = _group_entries_by_file(notebook_name, new_record)
    saved_files = [
        path.relative_to(paths.output())
        for path in outputs.collect_files(executed, "saved")
        if _is_result(path)
    ]

    changed_files = []
    for path in dict.fromkeys([*new_entries, *saved_files]):
        committed_path = paths.ROOT / path
        is_comparable = not copy_all and path in new_entries and committed_path.exists()
        if is_comparable and _are_within_tolerance(new_entries[path], old_entries.get(path, {})):
            new_record |= old_entries[path]
            shutil.copyfile(committed_path, paths.output() / path)  # the scorecard reads this copy
        elif _write_if_different(committed_path, (paths.output() / path).read_bytes()):
            changed_files.append(committed_path)
    for path in old_entries.keys() - new_entries.keys():
        if not (paths.output() / path).exists():  # another notebook may produce it now
            (paths.ROOT / path).unlink(missing_ok=True)
            (paths.ROOT / path).with_suffix(UNCOMMITTED_SUFFIX).unlink(missing_ok=True)
            changed_files.append(paths.ROOT / path)

    record_content = records.format_record(new_record).encode()
    if (new_record or old_record) and _write_if_different(paths.ROOT / record_path, record_content):
        changed_files.append(paths.ROOT / record_path)
    return [path for path in changed_files if path.suffix != UNCOMMITTED_SUFFIX]


def _is_result(path: Path) -> bool:
    """Return whether `path` is a figure or a table, as opposed to a file for the user, such as an encoder."""
    return path.is_relative_to(paths.output() / "figures") or path.is_relative_to(paths.get_results_path())


def _group_entries_by_file(notebook_name: str, record: records.Record) -> dict[Path, records.Record]:
    """Return the entries of `record` by the path of their file, relative to an output directory."""
    entries: dict[Path, records.Record] = {}
    for key, entry in record.items():
        result_type, _, name = key.partition(" ")
        if result_type == "figure":
            directory = Path("figures", paths.get_paper_name(notebook_name))
            path = directory / f"{paths.escape_file_name(name)}.png"
        else:
            stem = "claims" if result_type == "claim" else paths.escape_file_name(name)
            path = Path("data", "results", notebook_name, f"{stem}.csv")
        entries.setdefault(path, {})[key] = entry
    return entries


def _are_within_tolerance(new_entries: records.Record, old_entries: records.Record) -> bool:
    if new_entries.keys() != old_entries.keys():
        return False
    return not any(
        records.find_differences(entry, old_entries[key], allow_drift=True)
        for key, entry in new_entries.items()
    )


def _write_if_different(path: Path, content: bytes) -> bool:
    """Write `content` unless `path` already holds it, and return whether it was written."""
    if path.exists() and path.read_bytes() == content:
        return False
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)
    return True


def _compute_code_digest(notebook: NotebookNode) -> str:
    sources = [cell.source for cell in outputs.get_code_cells(notebook)]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16]


def _collect_text(notebook: NotebookNode) -> str:
    """Return the plain text of all outputs, which is what nbval compares."""
    texts = []
    for output in outputs.iterate_outputs(notebook):
        texts.append(output.get("text") or output.get("data", {}).get("text/plain", ""))
    return "".join(texts)


def _remove_uncommitted_links(notebook: NotebookNode) -> None:
    """Replace each link to a saved file that a fresh clone lacks by the file's path as plain text."""

    def replace_link(link: re.Match[str]) -> str:
        relative_path = unquote(link[1])
        path = Path(os.path.normpath(outputs.get_notebook_directory() / relative_path))
        if not _is_result(path):
            return html.escape(os.path.relpath(path, paths.ROOT / "notebooks"))
        return html.escape(relative_path) if path.suffix == UNCOMMITTED_SUFFIX else link[0]

    for output in outputs.iterate_outputs(notebook):
        if output.get("metadata", {}).pop("latentphys", None):
            output.data["text/html"] = _LINK.sub(replace_link, output.data["text/html"])
