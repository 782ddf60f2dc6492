"""Progress lines for a terminal, JupyterLab or the command, which leave no output in saved notebooks.

A process whose environment names a progress directory writes each active line to a file there. The command,
or the process that started the workers, reads those files and displays them.
"""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from latentphys._utils.tracking import suspend_tracking
from latentphys._utils.validation import check_instance, check_integer

PROGRESS_VARIABLE = "LATENTPHYS_PROGRESS"
UPDATE_INTERVAL_SECONDS = 1
ERASE_TO_END_OF_LINE = "\x1b[K"

type Display = Callable[[str], None]
"""Replaces the displayed line. The empty string removes it."""


class Workload(NamedTuple):
    """The parallel run that a loop is part of: how many such tasks each worker runs, and their name."""

    tasks_per_worker: int = 1
    description: str = ""


current_workload: ContextVar[Workload] = ContextVar("current_workload", default=Workload())  # noqa: B039


def progress[T](items: Iterable[T], description: str = "", total: int | None = None) -> Iterator[T]:
    """Yield `items`, and show the count and the projected time once the loop has taken a second.

    The line appears in a terminal, in JupyterLab and under ``latentphys run``. It is removed at the end.

    Parameters
    ----------
    items : iterable
        The items of the loop.
    description : str, optional
        The start of the line.
    total : int, optional
        The number of items, if `items` has no length. Without either, no time is projected.

    Returns
    -------
    iterator
        The same items.

    Raises
    ------
    TypeError
        If `items` is not iterable.

    Examples
    --------
    >>> from latentphys import parallel
    >>> sum(size**2 for size in parallel.progress([8, 16, 32], "sizes"))
    1344
    """
    check_instance("items", items, Iterable, "iterable")
    check_instance("description", description, str)
    if total is not None:
        total = check_integer("total", total)
    return _iterate_with_progress(items, description, len(items) if isinstance(items, Sized) else total)


def read_progress_lines(directory: str | Path) -> list[str]:
    """Return the line of the outermost loop in a progress directory, and the latest line of the others."""
    try:
        files = sorted(Path(directory).iterdir())  # by the time at which each loop started
        selected_files = files[:1] + sorted(files[1:], key=os.path.getmtime)[-1:]
        lines = [file.read_text() for file in selected_files]
    except OSError:  # a loop ended during the read
        return []
    return [line for line in lines if line]


@contextmanager
def relay_progress() -> Iterator[str]:
    """Yield a progress directory for workers: the command's, or a new one whose lines are displayed here."""
    if directory := os.environ.get(PROGRESS_VARIABLE):
        yield directory
        return
    is_finished = threading.Event()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        arguments = (_relay_lines, directory, _create_display(), is_finished)
        thread = threading.Thread(target=copy_context().run, args=arguments, daemon=True)
        thread.start()
        try:
            yield directory
        finally:
            is_finished.set()
            thread.join()


def _iterate_with_progress[T](items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    display = _create_display()
    workload = current_workload.get()
    is_displayed = False
    update_time = time.monotonic()
    # The items of the first interval may come from the cache, so the rate is measured after them.
    baseline_time = update_time
    baseline_count = 0
    try:
        for count, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if now > update_time + UPDATE_INTERVAL_SECONDS:
                rate = (count - baseline_count) / (now - baseline_time)
                display(_format_line(description, count, total, rate, workload))
                is_displayed = True
                update_time = now
            elif not is_displayed:
                baseline_time = now
                baseline_count = count
    finally:
        if is_displayed:
            display("")


def _format_line(description: str, count: int, total: int | None, rate: float, workload: Workload) -> str:
    if not total:
        return f"{description} {count}"
    line = f"{description} {count}/{total}, {tqdm.format_interval(max(0, total - count) / rate)} left"
    if workload.tasks_per_worker > 1:
        remaining_seconds = (workload.tasks_per_worker * total - count) / rate
        line += f", about {tqdm.format_interval(remaining_seconds)} for {workload.description}"
    return line


def _relay_lines(directory: str, display: Display, is_finished: threading.Event) -> None:
    displayed_line = ""
    while not is_finished.wait(UPDATE_INTERVAL_SECONDS):
        line = ", ".join(read_progress_lines(directory))
        if line != displayed_line:
            display(line)
            displayed_line = line
    if displayed_line:
        display("")


def _create_display() -> Display:
    if directory := os.environ.get(PROGRESS_VARIABLE):
        return _create_file_display(Path(directory, f"{time.time_ns()}-{os.getpid()}"))
    if _is_interactive_kernel():
        return _create_notebook_display()
    return _display_in_terminal


def _create_file_display(file: Path) -> Display:
    def display_in_file(line: str) -> None:
        with suspend_tracking(), suppress(OSError):  # a task may outlive the run that it reports to
            if line:
                file.write_text(line)
            else:
                file.unlink()

    return display_in_file


def _is_interactive_kernel() -> bool:
    """Return whether the front end accepts input, as JupyterLab does and papermill and nbval do not."""
    shell: Any = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and bool(shell.get_parent().get("content", {}).get("allow_stdin"))


def _create_notebook_display() -> Display:
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()
    has_output = False

    def display_in_notebook(line: str) -> None:
        nonlocal has_output
        publish = handle.update if has_output else handle.display
        publish({"text/plain": line} if line else {}, raw=True)
        has_output = True

    return display_in_notebook


def _display_in_terminal(line: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{line}{ERASE_TO_END_OF_LINE}", end="", file=sys.stderr, flush=True)
