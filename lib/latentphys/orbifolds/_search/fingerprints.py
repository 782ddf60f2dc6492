"""Cheap hashes of gauge embeddings, with which the guided search recognises candidates that it has tried.

The *character* of a root p is the list of its phases p·A_i mod 1 over the free rows. It determines the phase
of p at every fixed point. The histogram of the characters of an E8's roots is invariant under Weyl
reflections and lattice vectors, and a fingerprint is a hash of such histograms. Equal fingerprints make equal
spectra likely, but not certain, since lattice vectors can change a spectrum.

The constants of the hash are arbitrary, but the bundled atlas is reproduced only while they are unchanged.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from latentphys.orbifolds._geometry.geometry import ROW_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import POSITIVE_ROOTS, RANK, SIXTHS, UNIT, IntArray

FINGERPRINT_COUNT = 16_777_213  # the largest prime below 2^24; fingerprints are taken modulo this
WHOLE_MODEL = 2  # the column of a fingerprint array after those of the two E8s
SIGNATURE_MODULUS = 65_521  # the largest prime below 2^16, so that a sum over 120 roots is exact in float32
HISTOGRAM_OFFSET = 99  # makes empty bins contribute too


class _CharacterTables(NamedTuple):
    """Properties of each possible character of a root."""

    signatures: NDArray[
        np.float32
    ]  # (characters, fixed points) a hash of the root's phase and survival there
    negatives: IntArray  # (characters,) the character of -p


@functools.lru_cache(maxsize=16)
def _build_character_tables(geometry: Geometry) -> _CharacterTables:
    free = geometry.free_rows
    orders = geometry.orders[free]
    characters = np.array(list(np.ndindex(*orders)))
    row_phases = np.zeros((ROW_COUNT, len(characters)), np.int64)
    row_phases[free] = (characters * UNIT // orders).T

    # The following arrays are indexed by [fixed point, character]. Each is even under p → -p and g → 1/g.
    generators = [geometry.get_local_group(index).generators for index in range(len(geometry.elements))]
    is_broken = np.array([(h @ row_phases // SIXTHS % UNIT).any(axis=0) for h in generators])
    local_phases = geometry.reduce_elements(geometry.elements) @ row_phases // SIXTHS % UNIT
    local_twists = geometry.elements @ geometry.twists // SIXTHS % UNIT
    twist_invariants = ((local_twists - UNIT // 2) ** 2).sum(axis=1, keepdims=True)
    signatures = (2 * abs(local_phases - UNIT // 2) + is_broken + twist_invariants) ** 3 % SIGNATURE_MODULUS
    negatives = np.ravel_multi_index(tuple(-characters.T), tuple(orders), mode="wrap")
    return _CharacterTables(signatures.T.astype(np.float32), np.asarray(negatives))


def _count_characters(vectors: IntArray, geometry: Geometry, character_count: int) -> IntArray:
    """Return the histogram of the positive roots' characters, indexed by [2 * model + E8, character]."""
    rows_by_e8 = vectors.reshape(-1, ROW_COUNT, 2, RANK)
    roots = POSITIVE_ROOTS.T.astype(np.float32)  # the products are small integers, and BLAS needs floats
    bins = np.arange(2 * len(vectors), dtype=np.int32).reshape(-1, 1)
    for row in geometry.free_rows:
        order = int(geometry.orders[row])
        doubled_multiples = (rows_by_e8[:, row].reshape(-1, RANK) * 2 * order // UNIT).astype(np.float32)
        products = (doubled_multiples @ roots).astype(np.int32) >> 2  # p·NA
        bins = (bins - products // order) * order + products  # appends the digit p·NA mod N; faster than %
    return np.bincount(bins.ravel(), minlength=len(bins) * character_count).reshape(-1, character_count)


def compute_fingerprints(vectors: IntArray, geometry: Geometry, is_fine: bool = False) -> IntArray:
    """Return hashes with shape (n, 3): of the first E8, of the second E8, and of the whole model.

    They do not depend on the order of the fixed points, except for that of the whole model if `is_fine`.
    """
    signatures, negatives = _build_character_tables(geometry)
    character_count, point_count = signatures.shape
    histograms = _count_characters(vectors, geometry, character_count)

    # A hash of the roots at each fixed point, indexed by [model, E8, fixed point].
    signature_sums = (histograms.astype(np.float32) @ signatures).astype(np.int64)
    local_hashes = signature_sums.reshape(-1, 2, point_count) ** 3 >> 16
    e8_hashes = local_hashes.sum(axis=2)

    # The hash of the whole model correlates the two E8s, by fixed point and by character.
    all_root_histograms = (histograms + histograms[:, negatives]).reshape(-1, 2, character_count)
    bin_hashes = (all_root_histograms + HISTOGRAM_OFFSET) ** 3
    bin_weights = signatures.astype(np.int64).sum(axis=1) + is_fine * np.arange(character_count) ** 3
    model_hashes = (local_hashes[:, 0] * local_hashes[:, 1] >> 16).sum(axis=1)
    model_hashes += bin_hashes[:, 0] * bin_hashes[:, 1] @ bin_weights
    fingerprints: IntArray = np.column_stack([e8_hashes, model_hashes]) % FINGERPRINT_COUNT
    return fingerprints
