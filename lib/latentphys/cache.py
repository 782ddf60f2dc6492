"""Cache function results on disk. A call whose dependencies are not all in its key is not cached."""

import functools
import importlib.metadata
import inspect
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from latentphys import parallel, paths, storage
from latentphys._utils.digests import PACKAGE_DIRECTORY
from latentphys._utils.fingerprints import Fingerprinter
from latentphys._utils.fingerprints import UncacheableError as UncacheableError
from latentphys._utils.serialisation import decode_value, encode_value
from latentphys._utils.threads import get_default_torch_dtype
from latentphys._utils.tracking import Dependencies, call_with_tracking
from latentphys._utils.validation import check_callable

__all__ = ["cached"]

VERSIONED_DISTRIBUTIONS = ("numba", "numpy", "pandas", "scikit-learn", "scipy", "torch")
ENTRY_KIND = "cache"

# The functions that have been reported as uncacheable, by their code object or else their name.
_reported_functions: set[object] = set()


def cached[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Return a version of `function` that stores its results in the cache directory and reuses them.

    Parameters
    ----------
    function : callable
        A function of latentphys, of a numerical library, or your own.

    Returns
    -------
    callable
        A function with the same arguments and results. It can be passed to `parallel.run`.

    Raises
    ------
    TypeError
        If `function` is not callable.

    Warns
    -----
    UserWarning
        Once for each function that is recomputed on every call, with the cause, and if the cache directory
        is full or read-only. The call returns its result in both cases.

    Notes
    -----
    A result is stored only if everything that it depends on is in its key. The key holds:

    - the arguments;
    - the code of your functions, with the global variables and the functions that they use;
    - the content of each file named by an argument, by one of those variables or by a string in that code;
    - the code and bundled data of the latentphys packages that are used;
    - the device, PyTorch's default dtype, and the versions of Python and the numerical libraries.

    A call is recomputed every time if it:

    - opens, lists or searches for any other file, or receives a directory;
    - draws from NumPy's or PyTorch's global random generator;
    - modifies an argument, a global variable or a file that it names;
    - uses your own classes, modules or Numba functions, another library, or an import inside a function;
    - returns something that `storage.save` rejects or would alter, such as a masked array or a ``Counter``;
    - runs after latentphys was edited under the running program.

    The tasks of `parallel.run` count as part of the call, on every kind of worker. The cache cannot observe
    an unseeded generator, PyTorch's GPU generators, or a file with a computed name that a compiled library
    opens by itself. Printed output and warnings are not repeated when a result is reused.

    A damaged entry is recomputed, and concurrent runs may share the cache. No entry is ever evicted: delete
    the directory, `paths.cache()`, to reclaim the space.

    Examples
    --------
    >>> from latentphys.cache import cached
    >>> def sum_squares(count):
    ...     return sum(n**2 for n in range(count))
    >>> cached(sum_squares)(1000)
    332833500
    """
    return functools.partial(_call_cached, check_callable("function", function))


def compute_key(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Return the hexadecimal cache key of ``function(*args, **kwargs)``, or raise UncacheableError."""
    return _hash_call(functools.partial(function, *args, **kwargs), Fingerprinter())


def _call_cached[T](function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    call = functools.partial(function, *args, **kwargs)
    fingerprinter = Fingerprinter()
    try:
        key = _hash_call(call, fingerprinter)
    except UncacheableError as cause:
        _warn_once(call.func, cause)
        return call()

    # An entry is a list that holds the result, because the result itself may be None.
    path = paths.cache() / f"{key}.npz"
    entry: list[T] | None = storage.load_entry(path, ENTRY_KIND)
    if entry is not None:
        return entry[0]

    result, dependencies = call_with_tracking(call)
    try:
        _check_dependencies(dependencies, fingerprinter)
        if _hash_call(call, Fingerprinter()) != key:
            raise UncacheableError("an argument, a global variable or a named file changed during the call")
        result = _convert_to_stored_form(result)
    except UncacheableError as cause:
        _warn_once(call.func, cause)
    else:
        storage.save_entry(path, ENTRY_KIND, [result])
    return result


def _hash_call(call: functools.partial[Any], fingerprinter: Fingerprinter) -> str:
    fingerprint = fingerprinter.fingerprint_value([call.func, _bind_arguments(call)])
    environment = [_get_versions(), parallel.get_device_name(), get_default_torch_dtype()]
    return storage.compute_digest([environment, repr(fingerprint)])


def _bind_arguments(call: functools.partial[Any]) -> object:
    """Return the arguments by name and with their defaults, so that equivalent calls share a key."""
    try:
        arguments = inspect.signature(call.func, follow_wrapped=False).bind(*call.args, **call.keywords)
    except TypeError, ValueError:  # the call itself reports wrong arguments; built-ins have no signature
        return call.args, call.keywords
    arguments.apply_defaults()
    return dict(arguments.arguments)


def _check_dependencies(dependencies: Dependencies, fingerprinter: Fingerprinter) -> None:
    """Raise UncacheableError unless the fingerprint covers everything that the call used."""
    if dependencies.uses_global_generator:
        raise UncacheableError("it uses a global random generator; seed a generator of its own")
    if not dependencies.is_complete:
        raise UncacheableError("one of its parallel tasks failed")
    cache_directory = paths.cache()
    for path in sorted(dependencies.paths):
        if not (Path(path).is_relative_to(cache_directory) or fingerprinter.is_covered(path)):
            raise UncacheableError(f"it accesses {path}, which is not a file that its arguments name")


def _convert_to_stored_form[T](result: T) -> T:
    """Return `result` as it will be loaded, so that the first call and later ones round identically."""
    try:
        structure, arrays = encode_value(result, exact=True)
        restored: T = decode_value(structure, arrays.__getitem__)
    except (TypeError, ValueError, RecursionError) as error:
        raise UncacheableError(f"its result cannot be stored unchanged ({error})") from None
    return restored


@functools.cache
def _get_versions() -> list[str]:
    return [sys.version, *map(importlib.metadata.version, VERSIONED_DISTRIBUTIONS)]


def _warn_once(function: Callable[..., Any], cause: UncacheableError) -> None:
    name = getattr(function, "__name__", type(function).__name__)
    identity = getattr(function, "__code__", name)
    if identity not in _reported_functions:
        _reported_functions.add(identity)
        message = f"{name} is recomputed on every call, because {cause}"
        warnings.warn(message, skip_file_prefixes=(str(PACKAGE_DIRECTORY),), stacklevel=2)
