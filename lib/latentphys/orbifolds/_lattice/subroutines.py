"""Decorators for functions that only compiled kernels call, and the dot product that those kernels share."""

from collections.abc import Callable
from typing import cast

import numba

from latentphys.orbifolds._lattice.e8 import IntArray


def subroutine[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` as a part of the kernels that call it. Their on-disk cache includes its code."""
    return cast("Callable[P, R]", numba.njit(function))


def inline_subroutine[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` like `subroutine`, and make LLVM inline it, as the innermost loops require."""
    return cast("Callable[P, R]", numba.njit(forceinline=True)(function))


@inline_subroutine
def compute_dot_product(first: IntArray, second: IntArray, size: int) -> int:
    """Return the product of the first `size` coordinates. Numba's ``@`` does not take integers."""
    product = 0
    for i in range(size):
        product += first[i] * second[i]
    return product
