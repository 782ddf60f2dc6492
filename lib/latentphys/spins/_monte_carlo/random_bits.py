"""Random words and biased random bits, from many generators that are advanced in vectorised loops."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from latentphys._utils.jit import kernel

type Words = NDArray[uint64]

STREAM_COUNT = 256  # generators that `fill_random_bits` advances together
HALF = 0.5


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that LLVM must inline. Numba's own inlining makes the XY sampler slower."""
    return cast("F", numba.njit(forceinline=True, error_model="numpy")(function))


@inline_kernel
def _rotate_left(word: uint64, bit_count: int) -> uint64:
    return word << uint64(bit_count) | word >> uint64(64 - bit_count)


@inline_kernel
def draw_word(state: Words, stream: int) -> uint64:
    """Return 64 random bits from the column `stream` of `state`, which has the shape (2, streams).

    The generator is xoroshiro128++ (Blackman and Vigna, arXiv:1805.01407).
    """
    first: uint64 = state[0, stream]
    second: uint64 = state[1, stream]
    mixed = first ^ second
    state[0, stream] = _rotate_left(first, 49) ^ mixed ^ (mixed << uint64(21))
    state[1, stream] = _rotate_left(mixed, 28)
    return _rotate_left(first + second, 17) + first


@kernel(error_model="numpy")
def fill_random_bits(words: Words, probability: float, state: Words) -> None:
    """Set each bit of `words` with the given `probability`.

    Each bit compares a uniform number with `probability`, one binary digit at a time. At every digit, half of
    the undecided bits differ from the digit of `probability`, and take that digit as their value.
    """
    all_bits = ~uint64(0)
    undecided = np.empty(STREAM_COUNT, uint64)
    for start in range(0, len(words), STREAM_COUNT):
        block = words[start : start + STREAM_COUNT]
        block[:] = all_bits if probability == 1 else uint64(0)
        undecided[:] = all_bits
        any_undecided = all_bits
        remainder = probability
        while any_undecided and 0 < remainder < 1:
            digit = all_bits if remainder >= HALF else uint64(0)
            remainder = 2 * remainder - (remainder >= HALF)
            any_undecided = uint64(0)
            for i in range(len(block)):
                decided = undecided[i] & draw_word(state, i)
                block[i] |= decided & digit
                undecided[i] ^= decided
                any_undecided |= undecided[i]
