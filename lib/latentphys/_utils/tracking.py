"""Record what a call depends on besides its arguments: files, directories and global random generators."""

import functools
import inspect
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from latentphys._utils.digests import PACKAGE_DIRECTORY

# Python's audit events (PEP 578) whose first argument is a path that is opened or listed.
FILE_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
INSTALLATION_PREFIXES = (os.path.join(sysconfig.get_path("stdlib"), ""), os.path.join(PACKAGE_DIRECTORY, ""))
SYSTEM_PREFIXES = ("/proc/", "/sys/", os.devnull)
# These packages access files to import, compile or print code, which does not affect a result.
INFRASTRUCTURE_PACKAGES = frozenset({"_frozen_importlib", "importlib", "linecache", "numba", "tempfile"})


@dataclass
class Dependencies:
    """What a call used besides its arguments.

    Attributes
    ----------
    paths : set of str
        The absolute paths that it opened, listed or searched for.
    uses_global_generator : bool
        Whether it changed the state of NumPy's or PyTorch's global random generator.
    is_complete : bool
        False if a parallel task failed, so that the dependencies of some tasks are unknown.
    """

    paths: set[str] = field(default_factory=set)
    uses_global_generator: bool = False
    is_complete: bool = True


_current: ContextVar[Dependencies | None] = ContextVar("dependencies", default=None)


def call_with_tracking[T](function: Callable[[], T]) -> tuple[T, Dependencies]:
    """Return the result of `function` and its dependencies, which an enclosing tracked call inherits."""
    _install_audit_hook()
    dependencies = Dependencies()
    initial_states = _get_generator_states()
    token = _current.set(dependencies)
    try:
        result = function()
    finally:
        _current.reset(token)
        final_states = _get_generator_states()
        if any(final_states[name] != state for name, state in initial_states.items()):
            dependencies.uses_global_generator = True
        record_dependencies(dependencies)
    return result, dependencies


def is_tracking() -> bool:
    """Return whether the calling code runs inside `call_with_tracking`."""
    return _current.get() is not None


def record_dependencies(dependencies: Dependencies) -> None:
    """Add the dependencies of a nested call or a parallel task to those of the tracked call, if any."""
    if (current := _current.get()) is not None:
        current.paths |= dependencies.paths
        current.uses_global_generator |= dependencies.uses_global_generator
        current.is_complete &= dependencies.is_complete


def record_path(path: str | Path) -> None:
    """Record an access that raises no audit event, such as a test for existence or a read by HDF5."""
    if (current := _current.get()) is not None:
        absolute_path = os.path.abspath(path)
        if not (is_installed_file(absolute_path) or absolute_path.startswith(SYSTEM_PREFIXES)):
            current.paths.add(absolute_path)


def is_installed_file(path: str) -> bool:
    """Return whether `path` belongs to Python, to an installed package or to latentphys."""
    path += os.sep  # so that those directories themselves match
    return path.startswith(INSTALLATION_PREFIXES) or "/site-packages/" in path or "/dist-packages/" in path


@contextmanager
def suspend_tracking() -> Iterator[None]:
    """Ignore the file accesses of the block, which must not affect the tracked call's result."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


def _get_generator_states() -> dict[str, bytes]:
    states = {"numpy": pickle.dumps(np.random.get_state(legacy=False))}  # noqa: NPY002
    if get_torch_state := getattr(sys.modules.get("torch"), "get_rng_state", None):
        states["torch"] = get_torch_state().numpy().tobytes()
    return states


@functools.cache
def _install_audit_hook() -> None:
    """Install the hook on first use, since it cannot be removed and runs for every audited operation."""
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in FILE_EVENTS or not is_tracking():
        return
    path = os.curdir if arguments[0] is None else arguments[0]
    is_descriptor = isinstance(path, int)  # recorded when it was opened
    if not is_descriptor and not _is_called_by_infrastructure():
        record_path(os.fsdecode(path))


def _is_called_by_infrastructure() -> bool:
    """Return whether the stack passes through an infrastructure package below the tracked call."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not call_with_tracking.__code__:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in INFRASTRUCTURE_PACKAGES:
            return True
        frame = frame.f_back
    return False
