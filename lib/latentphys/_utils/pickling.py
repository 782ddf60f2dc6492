"""Send functions to worker processes as the caller holds them in memory.

By default a function of an importable module is pickled by name. A worker would then run the version that
it imported, which misses a reload or a changed global variable. So the user's modules are pickled by value.
These pickles pass only between a program and its own workers, and are never stored.
"""

import io
import os
import pickle
import pkgutil
import sys
import threading
from collections.abc import Collection
from typing import IO, Any

import cloudpickle

from latentphys._utils.tracking import is_installed_file

_registry_lock = threading.Lock()  # cloudpickle's registry of modules is global


def find_user_modules() -> dict[str, int]:
    """Return the imported source modules that are not installed packages, with each file's change time."""
    change_times = {}
    for name, module in sys.modules.copy().items():
        attributes = getattr(module, "__dict__", {})
        file = attributes.get("__file__")
        if not isinstance(file, str) or is_installed_file(file):
            continue
        if attributes.get("__name__") != name or name.partition(".")[0] in ("__main__", "latentphys"):
            continue  # an alias; the main module, which is always pickled by value; the library
        if file.endswith(".py") and os.path.isfile(file):
            change_times[name] = os.stat(file).st_ctime_ns
    return change_times


def pickle_by_value(value: object, module_names: Collection[str]) -> bytes:
    """Pickle `value` with the code of every function and class that it uses from the given modules."""
    buffer = io.BytesIO()
    _dump_by_value(value, module_names, buffer)
    return buffer.getvalue()


def check_picklable(value: object, module_names: Collection[str]) -> None:
    """Raise what `pickle_by_value` would raise, without keeping the bytes."""
    with open(os.devnull, "wb") as sink:
        _dump_by_value(value, module_names, sink)


def pickle_result(value: object, module_names: Collection[str]) -> bytes:
    """Pickle a task's result with the classes of the given modules by name.

    A class that returned by value would overwrite the methods of the caller's class with detached copies.
    """

    class ResultPickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: object) -> Any:
            if (
                isinstance(obj, type)
                and obj.__module__ in module_names
                and "<locals>" not in obj.__qualname__
            ):
                return pkgutil.resolve_name, (f"{obj.__module__}:{obj.__qualname__}",)
            return super().reducer_override(obj)

    buffer = io.BytesIO()
    ResultPickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


def _dump_by_value(value: object, module_names: Collection[str], file: IO[bytes]) -> None:
    with _registry_lock:
        names = (set(module_names) & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in names]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            cloudpickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
