"""The roots that survive a gauge embedding: their number at each fixed point, and the group that they form.

A root p of E8 survives the space-group elements h if p·V_h is an integer for each of them (Eq. 3).
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import (
    DIMENSION,
    POSITIVE_ROOT_COUNT,
    RANK,
    ROOT_PRODUCTS,
    ROOTS,
    SIMPLE_ROOT_HEIGHT,
    SIXTHS,
    UNIT,
    IntArray,
)
from latentphys.orbifolds._lattice.subroutines import inline_subroutine

ROOT_COORDINATES = np.ascontiguousarray(ROOTS.T)  # (8, 240), so that loops over the roots are vectorised
PHASE_OFFSET = 64 * UNIT  # a multiple of the period that keeps every partial sum of p·V_h positive
NEIGHBOUR_SCORE = 9  # outweighs the number of links of any node in a Dynkin diagram
FACTOR_CODE_BASE = 256  # above the number of roots of any factor


class GaugeGroups(NamedTuple):
    """The 4D gauge groups of n models, as arrays indexed by [model, E8, ...].

    A root is given by its index in ROOTS. The simple factors of each E8 are numbered from 0.
    """

    factor_of_root: IntArray  # (n, 2, 120) the factor of each positive root, or -1 if the root is broken
    simple_roots: IntArray  # (n, 2, 8) factor by factor, each from an end of its diagram; padded with -1
    ranks: IntArray  # (n, 2, 8) the rank of each factor; padded with 0
    root_counts: IntArray  # (n, 2, 8) the number of roots of each factor; padded with 0

    def count_u1_factors(self) -> IntArray:
        """Return the number of U(1) factors of each model."""
        counts: IntArray = DIMENSION - self.ranks.sum(axis=(1, 2), dtype=np.int64)
        return counts

    def encode_factors(self) -> IntArray:
        """Return a code for each factor, which sorts by rank and then by size. The padding has the code 0."""
        return FACTOR_CODE_BASE * self.ranks.astype(np.int16) + self.root_counts

    def format_names(self) -> list[str]:
        """Return each model's non-Abelian group, such as ``"SU(3) x SU(2) | SO(10)"`` for the two E8s."""
        codes = self.encode_factors()
        first_names, second_names = format_products(codes[:, 0]), format_products(codes[:, 1])
        return [f"{first} | {second}" for first, second in zip(first_names, second_names, strict=True)]


def format_factor(rank: int, root_count: int) -> str:
    """Return the name of the simply laced group with this rank and number of roots."""
    if root_count == rank * (rank + 1):
        return f"SU({rank + 1})"
    if root_count == 2 * rank * (rank - 1):
        return f"SO({2 * rank})"
    return f"E{rank}"


def format_products(factor_codes: IntArray) -> list[str]:
    """Return the name of the product of each row of `factor_codes`, with the largest factor first."""
    descending_codes = np.sort(factor_codes.astype(np.int16), axis=1)[:, ::-1]
    return [_format_product(codes.tobytes()) for codes in descending_codes]


@functools.cache
def _format_product(packed_codes: bytes) -> str:
    codes = np.frombuffer(packed_codes, np.int16).tolist()
    return " x ".join(format_factor(*divmod(code, FACTOR_CODE_BASE)) for code in codes if code) or "1"


@inline_subroutine
def compute_root_phases(model: IntArray, e8: int, element: IntArray, phases: IntArray) -> None:
    """Fill `phases` with p·V_h mod 1, in units of 1/(2 UNIT), for as many roots of one E8 as it holds."""
    phases[:] = PHASE_OFFSET
    for i in range(RANK):
        shift = 0
        for row in range(ROW_COUNT):
            shift += element[row] * model[row, RANK * e8 + i]
        coordinate = np.int32(shift // SIXTHS % (2 * UNIT))
        if coordinate:
            for root in range(len(phases)):
                phases[root] += ROOT_COORDINATES[i, root] * coordinate
    for root in range(len(phases)):
        phases[root] = np.uint32(phases[root]) % np.uint32(2 * UNIT)  # unsigned division is faster


@inline_subroutine
def _mark_surviving_roots(
    model: IntArray, e8: int, generators: IntArray, phases: IntArray, survives: IntArray
) -> None:
    """Set `survives` to 1 for the positive roots of one E8 that are invariant under all `generators`."""
    survives[:] = 1
    for h in range(len(generators)):
        compute_root_phases(model, e8, generators[h], phases)
        for root in range(POSITIVE_ROOT_COUNT):
            survives[root] &= phases[root] == 0


@kernel
def _count_surviving_roots(vectors: IntArray, generators: IntArray, offsets: IntArray) -> IntArray:
    """Count roots by [model, fixed point, E8]. Point f has ``generators[offsets[f] : offsets[f + 1]]``."""
    counts = np.empty((len(vectors), len(offsets) - 1, vectors.shape[2] // RANK), dtype=np.int16)
    phases = np.empty(POSITIVE_ROOT_COUNT, dtype=np.int32)
    survives = np.empty(POSITIVE_ROOT_COUNT, dtype=np.int32)
    for model, point, e8 in np.ndindex(counts.shape):
        point_generators = generators[offsets[point] : offsets[point + 1]]
        _mark_surviving_roots(vectors[model], e8, point_generators, phases, survives)
        counts[model, point, e8] = 2 * survives.sum()
    return counts


@inline_subroutine
def _list_marked_roots(survives: IntArray, roots: IntArray) -> int:
    """Write the indices of the surviving roots to `roots`, and return their number."""
    count = 0
    for root in range(POSITIVE_ROOT_COUNT):
        if survives[root]:
            roots[count] = root
            count += 1
    return count


@inline_subroutine
def _list_simple_roots(positive_roots: IntArray, simple_roots: IntArray) -> int:
    """Write the simple roots among `positive_roots` to `simple_roots`, and return their number."""
    rank = 0
    for root in positive_roots:
        height = 0
        for other in positive_roots:
            height += ROOT_PRODUCTS[root, other]
        if height == SIMPLE_ROOT_HEIGHT:
            simple_roots[rank] = root
            rank += 1
    return rank


@inline_subroutine
def _place_next_node(simple_roots: IntArray, rank: int, placed_count: int) -> bool:
    """Swap the next node of the Dynkin diagram to `placed_count`; return whether it starts a factor.

    The next node is a neighbour of a placed node if there is one. Among those, it has the fewest other links.
    """
    best_index, best_score = 0, -NEIGHBOUR_SCORE
    for index in range(placed_count, rank):
        score = 0
        for other in range(rank):
            if ROOT_PRODUCTS[simple_roots[index], simple_roots[other]] < 0:
                score += NEIGHBOUR_SCORE if other < placed_count else -1
        if score > best_score:
            best_index, best_score = index, score
    simple_roots[placed_count], simple_roots[best_index] = (
        simple_roots[best_index],
        simple_roots[placed_count],
    )
    return best_score <= 0


@kernel
def _factorise_root_systems(
    vectors: IntArray, generators: IntArray
) -> tuple[IntArray, IntArray, IntArray, IntArray]:
    """Return the fields of `GaugeGroups`. A factor's roots are those not orthogonal to its simple roots."""
    shape = (len(vectors), vectors.shape[2] // RANK)
    factor_of_root = np.full((*shape, POSITIVE_ROOT_COUNT), -1, np.int8)
    simple_roots = np.full((*shape, RANK), -1, np.int8)
    ranks = np.zeros((*shape, RANK), np.uint8)
    root_counts = np.zeros((*shape, RANK), np.uint8)
    phases = np.empty(POSITIVE_ROOT_COUNT, dtype=np.int32)
    survives = np.empty(POSITIVE_ROOT_COUNT, dtype=np.int32)
    root_buffer = np.empty(POSITIVE_ROOT_COUNT, dtype=np.int32)
    for model, e8 in np.ndindex(shape):
        _mark_surviving_roots(vectors[model], e8, generators, phases, survives)
        positive_roots = root_buffer[: _list_marked_roots(survives, root_buffer)]
        nodes = simple_roots[model, e8]
        rank = _list_simple_roots(positive_roots, nodes)
        factor = -1
        for node in range(rank):
            if _place_next_node(nodes, rank, node):
                factor += 1
            ranks[model, e8, factor] += 1
            for root in positive_roots:
                if factor_of_root[model, e8, root] < 0 and ROOT_PRODUCTS[root, nodes[node]]:
                    factor_of_root[model, e8, root] = factor
                    root_counts[model, e8, factor] += 2  # the root and its negative
    return factor_of_root, simple_roots, ranks, root_counts


def compute_gauge_groups(vectors: IntArray, geometry: Geometry) -> GaugeGroups:
    """Return the 4D gauge groups of `vectors`, with shape (n, 8, 16), or (n, 8, 8) for a single E8."""
    return GaugeGroups(*_factorise_root_systems(vectors, geometry.get_local_group(0).generators))


def count_roots(vectors: IntArray, geometry: Geometry, sectors: Sequence[int]) -> IntArray:
    """Return the surviving roots by [model, point, E8]: in 4D, and then at each fixed point of `sectors`."""
    indices = [0, *geometry.get_fixed_point_indices(sectors)]
    generators = [geometry.get_local_group(index).generators for index in indices]
    offsets = np.cumsum([0, *map(len, generators)])
    return _count_surviving_roots(vectors, np.vstack(generators), offsets)
