"""The E8 root system, and the units in which all orbifold data are integers.

Roots and weights are stored doubled, so that the spinor roots (±1/2, ..., ±1/2) have integer coordinates.
Shifts, twists and momenta are stored in units of 1/UNIT. The product of a momentum with a stored root is
therefore in units of 1/(2 UNIT).
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]

UNIT = 1008  # every coordinate of every Abelian orbifold is a multiple of 1/UNIT
SIXTHS = 6  # space-group elements are stored in sixths, for the halves and thirds of roto-translations
PHASE_PERIOD = 2 * UNIT**2  # half a product of two vectors is an integer if this divides the stored product

RANK = 8  # of one E8
DIMENSION = 2 * RANK  # of E8 x E8
ROOT_COUNT = 240
POSITIVE_ROOT_COUNT = ROOT_COUNT // 2
SIMPLE_ROOT_HEIGHT = 2  # α·2ρ, where 2ρ is the sum of the positive roots, has this value for simple α only


def _build_doubled_roots() -> IntArray:
    """Return twice the 240 roots of Eq. 4 in descending lexicographic order. The first 120 are positive."""
    vectors = [root for root in itertools.product((2, 0, -2), repeat=RANK) if root.count(0) == RANK - 2]
    spinors = [root for root in itertools.product((1, -1), repeat=RANK) if root.count(1) % 2 == 0]
    return np.array(sorted(vectors + spinors, reverse=True), dtype=np.int32)


ROOTS = _build_doubled_roots()
POSITIVE_ROOTS = ROOTS[:POSITIVE_ROOT_COUNT]
ROOT_PRODUCTS = (ROOTS @ ROOTS.T // 4).astype(np.int8)  # α·β, by the indices of two roots
SIMPLE_ROOTS = POSITIVE_ROOTS[POSITIVE_ROOTS @ POSITIVE_ROOTS.sum(axis=0) // 4 == SIMPLE_ROOT_HEIGHT]
FUNDAMENTAL_WEIGHTS = (4 * np.linalg.inv(SIMPLE_ROOTS).T).round().astype(np.int32)
# The 480 roots of E8 x E8 with shape (480, 16). Unlike ROOTS they are in units of 1/UNIT, as momenta are.
E8XE8_ROOTS = np.kron(np.eye(2, dtype=np.int32), ROOTS * (UNIT // 2))


def is_in_lattice(vectors: IntArray) -> BoolArray:
    """Return whether vectors of shape (..., 8), in units of 1/UNIT, lie in the E8 lattice.

    The coordinates of a lattice vector are all integers or all half-integers, and their sum is even.
    """
    first = vectors[..., :1]
    has_wrong_coordinate = ((vectors - first) % UNIT | first % (UNIT // 2)).any(axis=-1)
    result: BoolArray = ~has_wrong_coordinate & (vectors.sum(axis=-1) % (2 * UNIT) == 0)
    return result
