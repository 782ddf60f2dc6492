"""Compilation with Numba, with an on-disk cache that follows every edit of the library."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, cast, overload

import numba

from latentphys._utils.digests import compute_code_digest

type ErrorModel = Literal["python", "numpy"]
type Inlining = Literal["never", "always"]


@overload
def kernel[**P, R](
    function: Callable[P, R],
    /,
    *,
    fastmath: bool | set[str] = ...,
    error_model: ErrorModel = ...,
    inline: Inlining = ...,
) -> Callable[P, R]: ...


@overload
def kernel[**P, R](
    *, fastmath: bool | set[str] = ..., error_model: ErrorModel = ..., inline: Inlining = ...
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    fastmath: bool | set[str] = False,
    error_model: ErrorModel | None = None,
    inline: Inlining = "never",
) -> Callable[..., Any]:
    """Compile a function with `numba.njit`, releasing the GIL. Use as ``@kernel`` or ``@kernel(...)``.

    Numba freezes the constants and kernels that a function takes from other files, but its cache watches
    only the function's own file. It names cache files by the qualified name, so the library's digest is
    appended to that name. The options are those of `numba.njit`.
    """
    options: dict[str, Any] = {"nogil": True, "inline": inline}
    # An option that is not set is inherited from the calling kernel, so defaults are not passed on.
    if fastmath:
        options["fastmath"] = fastmath
    if error_model:
        options["error_model"] = error_model

    def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
        if digest := compute_code_digest(function.__module__):
            function.__qualname__ += f"_{digest}"
            with suppress(RuntimeError):  # Numba found no writable cache directory
                return cast("Callable[..., Any]", numba.njit(cache=True, **options)(function))
        return cast("Callable[..., Any]", numba.njit(**options)(function))

    return compile_function if function is None else compile_function(function)
