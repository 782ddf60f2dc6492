"""Random proposals for the part of one row A in one E8. Each writes 2 N A, where N is the row's order.

The random numbers come from SplitMix64. Its state is one integer, so each model can have a stream of its own,
which makes the model independent of how the work is divided into tasks.
"""

import enum
import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latentphys.orbifolds._lattice.e8 import (
    FUNDAMENTAL_WEIGHTS,
    RANK,
    ROOT_COUNT,
    ROOT_PRODUCTS,
    ROOTS,
    SIMPLE_ROOTS,
    IntArray,
)
from latentphys.orbifolds._lattice.subroutines import compute_dot_product, inline_subroutine

type RandomStream = NDArray[np.uint64]  # shape (1,): the state of SplitMix64

ZERO_LABEL_FIFTHS = 2  # the sparse sampler sets a Dynkin label to zero with probability 2/5
MAX_COMPACT_TUPLES = 512  # of one length


class MoveKind(enum.IntEnum):
    """How a move changes a model."""

    REDRAW = 0  # draw the row and all later rows with a sampler
    ADD = 1  # add roots, divided by the order, to the row
    REPLACE = 2  # add them to zero instead, in each E8 that receives roots


# The E8 that contains the Standard Model, and the indices in ROOTS of the simple roots of SU(3) and SU(2).
VISIBLE_FIELDS = ("visible_e8", "colour_root_1", "colour_root_2", "weak_root")
# The index of the free row that a move changes; the multiple of each root that it adds to N A, which divides
# N; and the index from which on the other free rows follow that change, or their number if none does.
DIRECTION_FIELDS = ("row", "root_multiple", "first_coupled_row")
# A MoveKind, and the numbers of roots that it adds in each E8.
SIZE_FIELDS = ("kind", "visible_root_count", "hidden_root_count")
MOVE_DTYPE = np.dtype([(name, np.int64) for name in (*DIRECTION_FIELDS, *SIZE_FIELDS, *VISIBLE_FIELDS)])


class CompactTuples(NamedTuple):
    """The blocks of coordinates of the compact sampler, indexed by [is half-integer, length of the block]."""

    tuples: IntArray  # (2, 9, MAX_COMPACT_TUPLES, 8) doubled
    counts: IntArray  # (2, 9)


@functools.cache
def build_compact_tuples() -> CompactTuples:
    """Return the distinct sorted tuples (a, b, c, c, ...) with |a| ≤ 4, |b| ≤ 3 and each c in {0, 1}.

    The half-integer ones are (a + 1/2, b - 1/2, c - 1/2, ...). The ranges are those of the orbifolder.
    """
    tuples = np.zeros((2, RANK + 1, MAX_COMPACT_TUPLES, RANK), dtype=np.int64)
    counts = np.zeros((2, RANK + 1), dtype=np.int64)
    tail_length = RANK - 2
    for offset, length in itertools.product((0, 1), range(1, RANK + 1)):
        distinct = set()
        for a, b, one_count in itertools.product(range(-4, 5), range(-3, 4), range(tail_length + 1)):
            tail = [2 - offset] * one_count + [-offset] * (tail_length - one_count)
            distinct.add(tuple(sorted([2 * a + offset, 2 * b - offset, *tail][:length])))
        counts[offset, length] = len(distinct)
        tuples[offset, length, : len(distinct), :length] = sorted(distinct)
    return CompactTuples(tuples, counts)


@inline_subroutine
def mix_bits(word: np.uint64) -> np.uint64:
    """Apply the output function of SplitMix64."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline_subroutine
def draw_integer(stream: RandomStream, bound: int) -> Any:
    """Return a random integer from 0 to `bound` - 1."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    random_bits = mix_bits(stream[0]) >> np.uint64(32)
    return np.int64(random_bits * np.uint64(bound) >> np.uint64(32))


@inline_subroutine
def propose_uniform(stream: RandomStream, bound: int, proposal: IntArray) -> None:
    """Draw a sum of the simple roots with coefficients from 0 to `bound` - 1."""
    proposal[:] = 0
    for node in range(RANK):
        coefficient = draw_integer(stream, bound)
        for i in range(RANK):
            proposal[i] += coefficient * SIMPLE_ROOTS[node, i]


@inline_subroutine
def propose_sparse(stream: RandomStream, bound: int, proposal: IntArray) -> None:
    """Draw Dynkin labels from `bound` values around zero, and set some to zero to preserve their roots."""
    proposal[:] = 0
    for node in range(RANK):
        label = draw_integer(stream, bound) - bound // 2
        if draw_integer(stream, 5) < ZERO_LABEL_FIFTHS:
            label = 0
        for i in range(RANK):
            proposal[i] += label * FUNDAMENTAL_WEIGHTS[node, i]


@inline_subroutine
def propose_compact(
    stream: RandomStream, earlier_rows: IntArray, tuples: IntArray, counts: IntArray, proposal: IntArray
) -> None:
    """Fill each block of coordinates on which `earlier_rows` are constant with one of the compact tuples."""
    while True:
        offset = draw_integer(stream, 2)
        block_start = 0
        doubled_sum = 0
        for block_end in range(1, RANK + 1):
            is_boundary = block_end == RANK
            for row in range(len(earlier_rows)):
                is_boundary = is_boundary or earlier_rows[row, block_end] != earlier_rows[row, block_start]
            if is_boundary:
                length = block_end - block_start
                index = draw_integer(stream, counts[offset, length])
                for i in range(length):
                    proposal[block_start + i] = tuples[offset, length, index, i]
                    doubled_sum += proposal[block_start + i]
                block_start = block_end
        if doubled_sum % 4 == 0:  # a lattice vector has an even coordinate sum
            return


@inline_subroutine
def _draw_root(stream: RandomStream, move: Any, is_visible: bool) -> Any:
    """Return the index of a random root. In the visible E8 it is orthogonal to colour and weak isospin."""
    root = draw_integer(stream, ROOT_COUNT)
    while is_visible and (
        ROOT_PRODUCTS[move.colour_root_1, root]
        | ROOT_PRODUCTS[move.colour_root_2, root]
        | ROOT_PRODUCTS[move.weak_root, root]
    ):
        root = draw_integer(stream, ROOT_COUNT)
    return root


@inline_subroutine
def propose_neighbour(stream: RandomStream, move: Any, e8: int, order: int, proposal: IntArray) -> None:
    """Apply `move`, a record of MOVE_DTYPE, to the row in `proposal`.

    The move adds multiples of roots to N A. Up to two further roots are then added to A itself, with the
    sign that shortens it. They leave the gauge group unchanged, and let the row satisfy the strong
    consistency conditions.
    """
    is_visible = e8 == move.visible_e8
    root_count = move.visible_root_count if is_visible else move.hidden_root_count
    if move.kind == MoveKind.REPLACE and root_count:
        proposal[:] = 0
        root_count -= draw_integer(stream, 2)
    lattice_root_count = draw_integer(stream, 3)
    for step in range(root_count + lattice_root_count):
        root = _draw_root(stream, move, is_visible)
        multiple = move.root_multiple
        if step >= root_count:
            multiple = -order if compute_dot_product(proposal, ROOTS[root], RANK) > 0 else order
        for i in range(RANK):
            proposal[i] += multiple * ROOTS[root, i]
