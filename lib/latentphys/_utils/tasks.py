"""The execution of one parallel task, in the caller's process or in a worker that imitates it."""

import contextlib
import functools
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any

from latentphys._utils import digests
from latentphys._utils.pickling import pickle_by_value, pickle_result
from latentphys._utils.progress import Workload, current_workload
from latentphys._utils.threads import limit_to_one_thread, set_default_torch_dtype
from latentphys._utils.tracking import Dependencies, call_with_tracking

PARENT_POLL_SECONDS = 1

is_inside_task: ContextVar[bool] = ContextVar("is_inside_task", default=False)
# The environment, the working directory and PyTorch's generator belong to the process.
_process_lock = threading.Lock()
# The change time of each of the user's modules when this worker last ran a task.
_known_user_modules: dict[str, int] = {}


@dataclass
class Outcome:
    """What a task returns to the caller."""

    index: int
    result: Any
    dependencies: Dependencies = field(default_factory=Dependencies)
    warnings: list[tuple[str, type[Warning]]] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """One call of a parallel run.

    Attributes
    ----------
    index : int
        Its position in the list of results.
    call : callable
        The function with its arguments bound.
    workload : Workload
        The total work for which its progress line projects the time.
    is_tracked : bool
        Whether the run is part of a cached call, which needs the task's dependencies.
    """

    index: int
    call: Callable[[], Any]
    workload: Workload
    is_tracked: bool

    def execute(self) -> Outcome:
        """Run the call in this process."""
        return copy_context().run(self._execute_in_own_context)

    def _execute_in_own_context(self) -> Outcome:
        is_inside_task.set(True)
        current_workload.set(self.workload)
        with limit_to_one_thread():
            if self.is_tracked:
                return Outcome(self.index, *call_with_tracking(self.call))
            return Outcome(self.index, self.call())


@dataclass(frozen=True)
class CallerState:
    """What a worker process, which may have started earlier or elsewhere, needs to act like the caller."""

    run_id: str
    process_id: int
    library_digest: str
    user_modules: Mapping[str, int]
    environment: Mapping[str, str]
    working_directory: str
    torch_dtype: str


@dataclass(frozen=True)
class RemoteTask:
    """A task for another process, where it arrives as a function that returns the pickled Outcome."""

    task: Task
    caller: CallerState

    def __call__(self) -> bytes:
        """Run the task as a worker would, for a backend that does not pickle it."""
        return _execute_remotely(self._pickle_task(), self.caller)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the task only when it is dispatched, so that few copies of its arguments exist at once."""
        return functools.partial, (_execute_remotely, self._pickle_task(), self.caller)

    def _pickle_task(self) -> bytes:
        return pickle_by_value(self.task, self.caller.user_modules)


def exit_with_parent(parent_id: int) -> None:
    """Start a thread that ends this worker when the process `parent_id` is killed."""

    def watch_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


def _execute_remotely(pickled_task: bytes, caller: CallerState) -> bytes:
    with _process_lock, _override_environment(caller.environment), contextlib.chdir(caller.working_directory):
        _check_library_version(caller.library_digest, caller.run_id)
        if os.getpid() != caller.process_id:
            _unload_edited_modules(caller.user_modules)
        set_default_torch_dtype(caller.torch_dtype)
        task: Task = pickle.loads(pickled_task)
        with warnings.catch_warnings(record=True) as caught:
            outcome = task.execute()
        outcome.warnings = [(str(warning.message), warning.category) for warning in caught]
        return pickle_result(outcome, caller.user_modules)


@functools.lru_cache(maxsize=1)
def _check_library_version(expected_digest: str, run_id: str) -> None:
    """Raise RuntimeError unless this process runs the caller's version. `run_id` repeats it once a run."""
    if digests.compute_library_digest() != expected_digest:
        raise RuntimeError("a worker runs another version of latentphys than the caller: restart the workers")


def _unload_edited_modules(user_modules: Mapping[str, int]) -> None:
    """Make an import inside a task, which pickling by value does not cover, read the current source."""
    if any(_known_user_modules.get(name) != change_time for name, change_time in user_modules.items()):
        for name in user_modules:
            sys.modules.pop(name, None)
        _known_user_modules.update(user_modules)


@contextlib.contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous_values)
