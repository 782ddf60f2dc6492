"""Process-wide settings of the numerical libraries on which the rounding of results depends."""

import functools
import importlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

# Each library reads one of these when it is loaded.
THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

_scanned_module_count = 0


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Restrict PyTorch, BLAS and OpenMP to one thread, since a sum split over threads rounds differently."""
    # A limit applies only to the libraries that are already loaded, and SciPy has its own OpenBLAS.
    if (os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS")) != "1":
        importlib.import_module("scipy.linalg")
    with ExitStack() as stack:
        torch = sys.modules.get("torch")
        if torch is not None and hasattr(torch, "get_num_threads") and torch.get_num_threads() > 1:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        controller = _get_controller()
        if any(pool["num_threads"] != 1 for pool in controller.info()):
            stack.enter_context(controller.limit(limits=1))
        yield


def get_default_torch_dtype() -> str:
    """Return the name of PyTorch's default dtype, such as "float32", without importing PyTorch."""
    get_dtype = getattr(sys.modules.get("torch"), "get_default_dtype", None)
    return str(get_dtype()).removeprefix("torch.") if get_dtype else "float32"


def set_default_torch_dtype(name: str) -> None:
    """Set PyTorch's default dtype, importing PyTorch only if that changes it."""
    if name != get_default_torch_dtype():
        torch = importlib.import_module("torch")
        torch.set_default_dtype(getattr(torch, name))


def _get_controller() -> ThreadpoolController:
    """Return a controller of the loaded thread pools.

    Finding them takes milliseconds, so it is repeated only after an import. Only the main thread repeats it,
    because the search takes the dynamic loader's lock, on which a concurrent import could deadlock.
    """
    global _scanned_module_count
    if threading.current_thread() is threading.main_thread():
        _scanned_module_count = len(sys.modules)
    return _scan_thread_pools(_scanned_module_count)


@functools.lru_cache(maxsize=1)
def _scan_thread_pools(module_count: int) -> ThreadpoolController:
    return ThreadpoolController()
