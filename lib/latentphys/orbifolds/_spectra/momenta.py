"""The short vectors of a shifted E8 x E8 lattice, which are the momenta of massless twisted strings.

E8 consists of the vectors of two cosets, Z^8 and Z^8 + (1/2, ..., 1/2), whose integer parts have an even sum.
The short vectors of a coset shifted by V are found by rounding to the shortest one, and then changing single
coordinates by ±1. A point is called *even* if its integer parts have an even sum, so that it lies in E8 + V.
"""

from typing import Any

import numpy as np

from latentphys.orbifolds._lattice.e8 import RANK, UNIT, IntArray
from latentphys.orbifolds._lattice.subroutines import inline_subroutine

# A vector p of one shifted coset in units of 1/UNIT, its p², and 1 if it is not even.
POINT_DTYPE = np.dtype([("p", np.int16, RANK), ("norm", np.int64), ("parity", np.int64)])
MAX_POINTS = 2048  # bounds the points of both E8s with p² < 2, including odd ones before they are removed
SPINOR_OFFSET = UNIT // 2
COSET_COUNT = 4  # two for each E8


@inline_subroutine
def _find_shortest_point(shift: IntArray, e8: int, offset: int, point: Any) -> int:
    """Set `point` to the shortest vector of Z^8 + `offset` + V, and return the least p² of an even one.

    If the shortest vector is odd, the shortest even one differs from it in its largest coordinate.
    """
    norm = 0
    integer_sum = 0
    largest_coordinate = 0
    for i in range(RANK):
        integer_part = (shift[RANK * e8 + i] + offset + UNIT // 2) // UNIT
        coordinate = shift[RANK * e8 + i] + offset - integer_part * UNIT
        point.p[i] = coordinate
        norm += coordinate**2
        integer_sum += integer_part
        largest_coordinate = max(largest_coordinate, abs(coordinate))
    point.norm = norm
    point.parity = integer_sum & 1
    return norm + (integer_sum & 1) * UNIT * (UNIT - 2 * largest_coordinate)


@inline_subroutine
def _list_coset_points(shortest: Any, max_norm: int, points: Any, start: int) -> int:
    """Write the coset's even points with p² ≤ `max_norm` from the index `start` on, and return their end.

    Each coordinate in turn may change by ±1. Since `max_norm` is below 2, none changes by 2.
    """
    if shortest.norm > max_norm:
        return start
    points[start] = shortest
    end = start + 1
    for i in range(RANK):
        previous_end = end
        for step in (-UNIT, UNIT):
            norm_change = step * (step + 2 * shortest.p[i])
            if shortest.norm + norm_change > max_norm:
                continue
            for index in range(start, previous_end):
                points[end] = points[index]
                points[end].p[i] += step
                points[end].norm += norm_change
                points[end].parity ^= 1
                end += points[end].norm <= max_norm  # otherwise the next point overwrites this one
    even_end = start
    for index in range(start, end):
        points[even_end] = points[index]
        even_end += 1 - points[even_end].parity
    return even_end


@inline_subroutine
def list_short_momenta(shift: IntArray, max_norm: int, shortest: Any, points: Any) -> tuple[int, int]:
    """Write to `points` the E8 components of all p in Λ + V with p² ≤ `max_norm`.

    Those of the first E8 come first. The result is the end index of each E8's points. `shortest` is a buffer
    of four points, one for each coset of each E8.
    """
    first_min_norm = min(
        _find_shortest_point(shift, 0, 0, shortest[0]),
        _find_shortest_point(shift, 0, SPINOR_OFFSET, shortest[1]),
    )
    second_min_norm = min(
        _find_shortest_point(shift, 1, 0, shortest[2]),
        _find_shortest_point(shift, 1, SPINOR_OFFSET, shortest[3]),
    )
    if first_min_norm + second_min_norm > max_norm:
        return 0, 0
    first_end = _list_coset_points(shortest[0], max_norm - second_min_norm, points, 0)
    first_end = _list_coset_points(shortest[1], max_norm - second_min_norm, points, first_end)
    second_end = _list_coset_points(shortest[2], max_norm - first_min_norm, points, first_end)
    second_end = _list_coset_points(shortest[3], max_norm - first_min_norm, points, second_end)
    return first_end, second_end
