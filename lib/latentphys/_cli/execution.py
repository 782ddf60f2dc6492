"""Execute one notebook through papermill, save it, and print what it wrote."""

import asyncio
import os
import signal
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from latentphys import paths
from latentphys._cli import outputs
from latentphys._cli.parameters import Parameters, inject_parameters
from latentphys._cli.terminal import format_path, print_message
from latentphys._utils.progress import read_progress_lines

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
MAX_SOCKET_DIRECTORY_BYTES = 60  # a socket's path is limited to about 100 bytes, and its name takes 35
KERNEL_START_TIMEOUT_SECONDS = 300  # papermill's 60 s can be too short on a loaded machine
KERNEL_LOG_LINE_COUNT = 10  # shown after the kernel has died


@dataclass
class NotebookRun:
    """One notebook with its parameters, and the state of its execution."""

    path: Path
    parameters: Parameters
    progress_directory: Path  # the kernel and its workers write their progress lines here
    current_cell: str = ""
    kernel_manager: AsyncKernelManager | None = None  # set while the kernel runs
    has_failed: bool = False

    def execute(self, job_count: int) -> NotebookNode | None:
        """Run the notebook with `job_count` workers and save it. Return it, or None if it failed."""
        start_time = time.monotonic()
        try:
            source = self.path.read_bytes()
            notebook = nbformat.reads(source.decode(), as_version=4)
            if self.parameters:
                inject_parameters(notebook, self.parameters)
            notebook, failure = self._run_papermill(notebook, job_count)
            destination = self._choose_destination(source, bool(failure))
            backups = outputs.save_notebook(notebook, destination, self.path.stem)
        except OSError as error:  # such as a full disk
            self.report_failure(f": {error}")
            return None

        details = [f"  {line}" for line in outputs.collect_warnings(notebook)]
        if details:
            print_message("\n".join([f"{self.path.stem} warned:", *details]), sys.stderr)
        files = _list_files("wrote", [*outputs.collect_files(notebook, "saved"), destination])
        files += _list_files("kept the previous", [*outputs.collect_files(notebook, "backups"), *backups])
        if failure:
            self.report_failure(f" in {failure}{files}")
            return None
        print_message(f"{self.path.stem} done in {time.monotonic() - start_time:.0f} s{files}", sys.stdout)
        return notebook

    def report_failure(self, explanation: str) -> None:
        """Mark the run as failed, and print `explanation` after its name."""
        self.has_failed = True
        print_message(f"{self.path.stem} FAILED{explanation}", sys.stderr)

    def format_status(self) -> str:
        """Return the current cell, the outermost loop in it, and the inner loop that reported last."""
        progress_lines = read_progress_lines(self.progress_directory)
        return ", ".join([f"{self.path.stem} {self.current_cell}", *progress_lines])

    def kill_kernel(self) -> None:
        """Kill the kernel's process group, which includes its workers."""
        if kernel_manager := self.kernel_manager:
            with suppress(RuntimeError, OSError):  # the kernel has not started, or has exited
                asyncio.run(kernel_manager.signal_kernel(signal.SIGKILL))

    def _choose_destination(self, source: bytes, has_failed: bool) -> Path:
        """Return the executed notebook's path. It replaces its own source only if no cell differs."""
        if has_failed:
            return paths.get_user_output_path(f"{self.path.stem}.failed.ipynb")
        destination = outputs.get_notebook_directory() / self.path.name
        if destination == self.path and (self.parameters or source != self.path.read_bytes()):
            return paths.get_user_output_path(f"{self.path.stem}.executed.ipynb")
        return destination

    def _run_papermill(self, notebook: NotebookNode, job_count: int) -> tuple[NotebookNode, str]:
        """Return the executed notebook and a description of its failure, which is empty on success."""
        self.progress_directory.mkdir()
        executed = notebook

        def keep_notebook(notebook: NotebookNode) -> None:
            nonlocal executed
            executed = notebook  # papermill executes a copy, and does not return it after an error

        def track_cell(cell: NotebookNode, cell_index: int) -> None:
            number = sum(other.cell_type == "code" for other in executed.cells[: cell_index + 1])
            self.current_cell = f"cell {number}/{len(outputs.get_code_cells(executed))}"

        # nbclient runs in this thread's event loop and never closes it.
        with closing(ensure_event_loop()), tempfile.TemporaryFile("w+", errors="replace") as kernel_log:
            try:
                papermill.execute_notebook(
                    notebook,
                    None,
                    kernel_name="python3",
                    progress_bar=False,
                    start_timeout=KERNEL_START_TIMEOUT_SECONDS,
                    kernel_manager_class=self._define_kernel_manager(job_count, kernel_log),
                    on_notebook_start=keep_notebook,
                    on_cell_execute=track_cell,
                )
            except papermill.PapermillExecutionError:
                pass  # described below, as is a SystemExit, which papermill accepts
            except DeadKernelError:
                message = f"{self.current_cell}: the kernel died, possibly for lack of memory"
                return executed, message + _read_log_tail(kernel_log)
            except RuntimeError as error:  # the kernel did not start
                return executed, f"start-up: {error}{_read_log_tail(kernel_log)}"
            finally:
                self.kernel_manager = None
        return executed, outputs.describe_error(executed)

    def _define_kernel_manager(self, job_count: int, kernel_log: IO[str]) -> type[AsyncKernelManager]:
        """Return a manager class that starts this Python's kernel with this run's environment."""
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
        environment["LATENTPHYS_JOBS"] = str(job_count)
        environment["LATENTPHYS_PROGRESS"] = str(self.progress_directory)
        environment["LATENTPHYS_NOTEBOOKS"] = str(outputs.get_notebook_directory())
        environment.pop("MPLBACKEND", None)
        run = self

        class KernelManager(AsyncKernelManager):
            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])  # ignores a user's own python3
                self.transport = "ipc"  # concurrent kernels could choose the same TCP port
                self.ip = _create_socket_name()
                run.kernel_manager = self
                # The kernel copies its standard error into the notebook, from which it is printed once.
                await super().start_kernel(**options, env=environment, stderr=kernel_log)

        return KernelManager


def _list_files(verb: str, files: list[Path]) -> str:
    return "".join(f"\n  {verb} {format_path(path)}" for path in files)


def _read_log_tail(log: IO[str]) -> str:
    log.seek(0)
    return "".join(f"\n  {line}" for line in log.read().splitlines()[-KERNEL_LOG_LINE_COUNT:])


def _create_socket_name() -> str:
    directory = tempfile.gettempdir()
    if len(os.fsencode(directory)) >= MAX_SOCKET_DIRECTORY_BYTES:
        directory = "/tmp"
    return os.path.join(directory, uuid.uuid4().hex)
