"""Run independent tasks on threads, on processes or on a Dask cluster, with equal results."""

import functools
import importlib
import math
import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Any

import joblib

from latentphys import paths
from latentphys._utils import digests, tracking
from latentphys._utils.pickling import check_picklable, find_user_modules
from latentphys._utils.progress import PROGRESS_VARIABLE, Workload, progress, relay_progress
from latentphys._utils.tasks import CallerState, Outcome, RemoteTask, Task, exit_with_parent, is_inside_task
from latentphys._utils.threads import THREAD_COUNT_VARIABLES, get_default_torch_dtype
from latentphys._utils.threads import limit_to_one_thread as limit_to_one_thread
from latentphys._utils.validation import check_boolean, check_callable, check_instance, check_iterable

__all__ = ["progress", "run"]

# SLURM sets the first if the job asks for --cpus-per-task, and the second in every job.
SLURM_CPU_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")

type _TaskFactory = Callable[[int], list[Task]]
"""Returns the tasks of a run, given the number of workers that share them."""


def run[T](
    function: Callable[..., T],
    tasks: Iterable[Iterable[Any]],
    description: str = "",
    threads: bool = False,
    *,
    use_cluster: bool = True,
) -> list[T]:
    """Return ``[function(*task) for task in tasks]``, computed in parallel.

    Parameters
    ----------
    function : callable
        It must return its result instead of modifying its arguments, which other processes receive as
        copies. A random task needs its own seed among its arguments.
    tasks : iterable of tuple
        The positional arguments of each call.
    description : str, optional
        The name of the tasks in the progress line.
    threads : bool, default False
        Use local threads instead of local processes. This suits code that releases the GIL.
    use_cluster : bool, default True
        Whether to send the tasks to the Dask scheduler that ``LATENTPHYS_SCHEDULER`` names, if it is set.
        Pass False for tasks that are too short to be worth the transfer.

    Returns
    -------
    list
        The results, in the order of `tasks`.

    Raises
    ------
    ValueError
        If ``LATENTPHYS_JOBS`` is not a positive integer, or a Dask worker has more than one thread.
    RuntimeError
        If a Dask worker runs another version of latentphys.

    Notes
    -----
    The number of local workers is ``LATENTPHYS_JOBS``, or else the number of cores that the process may use,
    limited by its SLURM allocation. Each task has one PyTorch and BLAS thread, so results do not depend on
    that number. A call from inside a task runs serially. A task's exception and warnings reach the caller.

    Workers run your functions as they are in the caller's memory, including reloaded modules and changed
    global variables. If that is impossible, because a task cannot be pickled or latentphys was edited under
    the running program, the tasks run in the calling process, with a warning.

    Examples
    --------
    >>> from latentphys import parallel
    >>> parallel.run(pow, [(2, 3), (3, 2)], threads=True)
    [8, 9]
    """
    check_callable("function", function)
    calls = [
        functools.partial(function, *check_iterable("each item of tasks", arguments))
        for arguments in check_iterable("tasks", tasks)
    ]
    check_instance("description", description, str)
    threads = check_boolean("threads", threads)
    scheduler = os.environ.get("LATENTPHYS_SCHEDULER") if check_boolean("use_cluster", use_cluster) else None
    if is_inside_task.get():
        return [call() for call in calls]

    create_tasks = functools.partial(_create_tasks, calls, description, tracking.is_tracking())
    try:
        with tracking.suspend_tracking(), limit_to_one_thread():
            stream = _start_tasks(create_tasks, calls, scheduler, threads)
            with closing(stream):
                outcomes = list(progress(stream, description, len(calls)))
    except Exception:
        tracking.record_dependencies(tracking.Dependencies(is_complete=False))
        raise

    outcomes.sort(key=lambda outcome: outcome.index)
    for outcome in outcomes:
        tracking.record_dependencies(outcome.dependencies)
    for message, category in dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings):
        _warn_caller(message, category)
    return [outcome.result for outcome in outcomes]


def get_job_count() -> int:
    """Return the number of local workers: LATENTPHYS_JOBS, or else the cores that this process may use."""
    if setting := os.environ.get("LATENTPHYS_JOBS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"the number of jobs must be a positive integer, not {setting!r}")
        return int(setting)
    allocations = [os.environ.get(name, "") for name in SLURM_CPU_VARIABLES]
    limits = [int(allocation) for allocation in allocations if allocation.isdecimal()]
    return max(1, min([int(joblib.cpu_count()), *limits]))


def get_device_name() -> str:
    """Return the name of the device on which networks train: LATENTPHYS_DEVICE, or else "cpu"."""
    return os.environ.get("LATENTPHYS_DEVICE") or "cpu"


def _create_tasks(
    calls: Sequence[Callable[[], Any]], description: str, is_tracked: bool, worker_count: int
) -> list[Task]:
    """Wrap the calls. The first task of each worker projects the time of the whole run from its own."""
    whole_run = Workload(math.ceil(len(calls) / worker_count), f"{len(calls)} {description or 'tasks'}")
    return [
        Task(index, call, whole_run if index < worker_count else Workload(), is_tracked)
        for index, call in enumerate(calls)
    ]


def _start_tasks(
    create_tasks: _TaskFactory, calls: Sequence[Callable[[], Any]], scheduler: str | None, threads: bool
) -> Generator[Outcome]:
    """Choose the backend, and yield the outcomes in the order in which the tasks finish."""
    worker_count = max(1, min(get_job_count(), len(calls)))
    if scheduler or (worker_count > 1 and not threads):
        with relay_progress() as progress_directory:
            caller = _capture_caller_state(calls, progress_directory)
            if caller is not None:
                if scheduler:
                    yield from _run_on_cluster(scheduler, create_tasks, caller)
                else:
                    yield from _run_on_processes(create_tasks(worker_count), caller)
                return
    thread_count = worker_count if threads else 1
    functions = [task.execute for task in create_tasks(thread_count)]
    yield from _run_with_joblib(functions, backend="threading", n_jobs=thread_count)


def _capture_caller_state(calls: Sequence[Callable[[], Any]], progress_directory: str) -> CallerState | None:
    """Return the state for worker processes, or warn and return None if they cannot run the same code."""
    library_digest = digests.compute_library_digest()
    if library_digest is None:
        _warn_caller("tasks run in this process, because latentphys was edited after it started; restart it")
        return None
    user_modules = find_user_modules()
    try:
        check_picklable(calls, user_modules)
    except Exception as error:  # an object's own __reduce__ may raise any type
        _warn_caller(f"tasks run in this process, because they cannot be sent to another ({error})")
        return None
    environment = dict.fromkeys(THREAD_COUNT_VARIABLES, "1") | {
        PROGRESS_VARIABLE: progress_directory,
        "LATENTPHYS_DEVICE": get_device_name(),
        "LATENTPHYS_OUT": str(paths.output()),
        "LATENTPHYS_CACHE": str(paths.cache()),
    }
    return CallerState(
        run_id=uuid.uuid4().hex,
        process_id=os.getpid(),
        library_digest=library_digest,
        user_modules=user_modules,
        environment=environment,
        working_directory=os.getcwd(),
        torch_dtype=get_default_torch_dtype(),
    )


def _run_with_joblib[T](functions: Sequence[Callable[[], T]], **options: Any) -> Generator[T]:
    pool = joblib.Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None, **options)
    yield from pool((function, (), {}) for function in functions)


def _run_on_processes(tasks: list[Task], caller: CallerState) -> Generator[Outcome]:
    # The pool always has the full size, since loky would restart workers to resize it.
    functions = [RemoteTask(task, caller) for task in tasks]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        replies = _run_with_joblib(
            functions, n_jobs=get_job_count(), initializer=exit_with_parent, initargs=(os.getpid(),)
        )
        with closing(replies):
            yield from map(pickle.loads, replies)


def _run_on_cluster(address: str, create_tasks: _TaskFactory, caller: CallerState) -> Generator[Outcome]:
    """Submit the tasks to Dask, where they wait for workers that have not yet connected."""
    distributed = importlib.import_module("distributed")  # an optional dependency

    with distributed.Client(address, set_as_default=False) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        thread_counts = client.nthreads()
        for worker, thread_count in thread_counts.items():
            if thread_count > 1:
                raise ValueError(
                    f"the Dask worker {worker} has {thread_count} threads, whose tasks would share PyTorch's "
                    "random generator: start the workers with --nthreads 1"
                )
        futures = [
            client.submit(RemoteTask(task, caller), key=f"latentphys-{caller.run_id}-{task.index}")
            for task in create_tasks(max(1, len(thread_counts)))
        ]
        for future in distributed.as_completed(futures, loop=client.loop):
            yield pickle.loads(future.result())


def _warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning at the first line outside latentphys."""
    warnings.warn(message, category, skip_file_prefixes=(str(digests.PACKAGE_DIRECTORY),), stacklevel=2)
