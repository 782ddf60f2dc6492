"""Run several notebooks: those of one paper in order, two papers in parallel, and the scorecard last."""

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NoReturn

from nbformat import NotebookNode

from latentphys import parallel, paths
from latentphys._cli.execution import NotebookRun
from latentphys._cli.notebooks import SCORECARD
from latentphys._cli.parameters import Parameters
from latentphys._cli.terminal import print_message, print_status

# A second paper uses the cores that the first leaves idle while it plots or trains a single network.
MAX_CONCURRENT_PAPERS = 2
TERMINAL_STATUS_INTERVAL_SECONDS = 0.5
LOG_STATUS_INTERVAL_SECONDS = 30
INTERRUPTED_EXIT_STATUS = 130  # 128 + SIGINT, as shells report it

type SuccessCallback = Callable[[Path, NotebookNode], None]


def run_notebooks(
    parameters: Mapping[Path, Parameters],
    share_workers: bool = True,
    on_success: SuccessCallback | None = None,
) -> list[str]:
    """Run the notebooks, and return the names of those that failed.

    Parameters
    ----------
    parameters : mapping of Path to dict
        The notebooks and their parameter values.
    share_workers : bool, default True
        Whether two concurrent papers get half of the workers each. A worker takes seconds to start, and half
        a gigabyte of memory once it has loaded PyTorch.
    on_success : callable, optional
        Called with the source path and the executed notebook of each successful run.
    """
    with _create_progress_directory() as progress_directory:
        runs = [
            NotebookRun(path, values, Path(progress_directory, str(index)))
            for index, (path, values) in enumerate(parameters.items())
        ]
        scorecard_runs = [run for run in runs if run.path.stem == SCORECARD]
        other_runs = [run for run in runs if run.path.stem != SCORECARD]
        _run_queues(_group_by_paper(other_runs), share_workers, on_success)
        if not any(run.has_failed for run in runs):
            _run_queues([scorecard_runs], share_workers, on_success)
    return [run.path.stem for run in runs if run.has_failed]


def _create_progress_directory() -> tempfile.TemporaryDirectory[str]:
    """Create a temporary directory, in the cache if that is writable, since a cluster's workers share it."""
    try:
        paths.cache().mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix="progress-", dir=paths.cache(), ignore_cleanup_errors=True)
    except OSError:
        return tempfile.TemporaryDirectory(prefix="progress-", ignore_cleanup_errors=True)


def _group_by_paper(runs: list[NotebookRun]) -> list[list[NotebookRun]]:
    """Return one queue for each paper, whose notebooks share cached results. The longest starts first."""
    queues: dict[str, list[NotebookRun]] = {paper: [] for paper in paths.PAPERS.values()}
    for run in runs:
        queues.setdefault(paths.get_paper_name(run.path.stem), []).append(run)
    return [queue for queue in queues.values() if queue]


def _run_queues(
    queues: list[list[NotebookRun]], share_workers: bool, on_success: SuccessCallback | None
) -> None:
    total_job_count = parallel.get_job_count()
    finished_queues: list[list[NotebookRun]] = []

    def run_queue(queue: list[NotebookRun]) -> None:
        for run in queue:
            job_count = total_job_count
            if share_workers and len(queues) - len(finished_queues) > 1:
                job_count = math.ceil(total_job_count / MAX_CONCURRENT_PAPERS)
            notebook = run.execute(job_count)
            if notebook is not None and on_success is not None:
                try:
                    on_success(run.path, notebook)
                except OSError as error:
                    run.report_failure(f": {error}")
        finished_queues.append(queue)

    with ThreadPoolExecutor(min(MAX_CONCURRENT_PAPERS, total_job_count)) as pool:
        futures = [pool.submit(run_queue, queue) for queue in queues]
        _monitor_runs(futures, [run for queue in queues for run in queue])
    for future in futures:
        future.result()  # raises any exception of its thread


def _monitor_runs(futures: list[Future[None]], runs: list[NotebookRun]) -> None:
    """Show the status of the active runs until all `futures` are done."""
    interval = TERMINAL_STATUS_INTERVAL_SECONDS if sys.stderr.isatty() else LOG_STATUS_INTERVAL_SECONDS
    try:
        while wait(futures, timeout=interval).not_done:
            print_status(" | ".join(run.format_status() for run in runs if run.kernel_manager))
    except KeyboardInterrupt:
        _abort_runs(runs)


def _abort_runs(runs: list[NotebookRun]) -> NoReturn:
    """Kill the kernels and exit at once, before the queues can start their next notebooks."""
    print_message("Interrupted. The same command continues from the finished results.", sys.stderr)
    for run in runs:
        run.kill_kernel()
    for run in runs:
        shutil.rmtree(run.progress_directory.parent, ignore_errors=True)
    os._exit(INTERRUPTED_EXIT_STATUS)
