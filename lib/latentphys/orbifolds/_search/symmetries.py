"""Symmetries of a geometry that change no spectrum, and the orbits of single-E8 embeddings under them.

A gauge embedding sees a space-group element only through its coefficients of the free rows, each modulo the
row's order. These *reduced elements* form a finite Abelian group. A spectrum depends only on the reduced
constructing elements and centralisers. An automorphism of that group which permutes them is therefore a
symmetry.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentphys._utils.jit import kernel
from latentphys.orbifolds._geometry.geometry import SHIFT_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import POSITIVE_ROOTS, RANK, SIXTHS, UNIT, BoolArray, IntArray

ROOT_COORDINATES = POSITIVE_ROOTS.T.astype(float, order="C")  # (8, 120); floats are exact here, and faster


class Symmetries(NamedTuple):
    """Generators of the symmetries of a geometry."""

    elements: IntArray  # (elements, free rows) all reduced elements
    permutations: (
        IntArray  # (generators, elements) the index of each element's image; the first is the identity
    )


class Orbits(NamedTuple):
    """The orbits of n single-E8 embeddings under the symmetries."""

    indices: IntArray  # (n,) equal for the embeddings of one orbit
    is_representative: BoolArray  # (n,) true for at least one embedding of each orbit


def _index_elements(elements: IntArray, orders: IntArray) -> IntArray:
    """Return the index in `Symmetries.elements` of each of `elements`, which is reduced first."""
    return np.asarray(np.ravel_multi_index(tuple(elements.T), tuple(orders), mode="wrap"))


def _list_fixed_points(geometry: Geometry, elements: IntArray) -> list[tuple[IntArray, IntArray]]:
    """Return, for each fixed point, the indices of its constructing element and of its local group."""
    free = geometry.free_rows
    orders = geometry.orders[free]
    multiples = np.arange(orders.max())[:, None, None]
    fixed_points = []
    for element, centraliser in zip(geometry.elements, geometry.centralisers, strict=True):
        generators = geometry.reduce_elements(np.vstack([element, centraliser]))[:, free] // SIXTHS
        group: IntArray = np.zeros(1, np.int64)
        for generator in generators:
            group = np.unique(_index_elements(elements[group] + multiples * generator, orders))
        fixed_points.append((_index_elements(generators[0], orders), group))
    return fixed_points


def _list_candidate_permutations(geometry: Geometry, elements: IntArray) -> list[IntArray]:
    """Return the identity and the automorphisms that may be symmetries."""
    free = geometry.free_rows
    orders = geometry.orders[free]
    candidates: list[IntArray] = [np.arange(len(elements))]

    # Add a multiple of one coefficient to that of a Wilson line. This moves the origin or changes the basis.
    for row, line in itertools.product(range(len(free)), np.flatnonzero(free >= SHIFT_COUNT)):
        for multiple in range(1, orders[line]):
            if multiple * orders[row] % orders[line] == 0:
                images = elements.copy()
                images[:, line] += multiple * elements[:, row]
                candidates.append(_index_elements(images, orders))

    # Replace θ by a power whose twist vector differs only in the order of the planes.
    if geometry.is_cyclic:
        twist = geometry.twists[0]
        for power in range(2, orders[0]):
            if sorted(power * twist % UNIT) == sorted(twist % UNIT):
                images = elements.copy()
                images[:, 0] *= power
                candidates.append(_index_elements(images, orders))
    return candidates


def find_symmetries(geometry: Geometry) -> Symmetries:
    """Return the candidate permutations that preserve the set of fixed points with their local groups."""
    elements = np.array(list(np.ndindex(*geometry.orders[geometry.free_rows])))
    fixed_points = _list_fixed_points(geometry, elements)

    def map_fixed_points(permutation: IntArray) -> list[tuple[int, ...]]:
        return sorted((int(permutation[g]), *np.sort(permutation[group])) for g, group in fixed_points)

    candidates = _list_candidate_permutations(geometry, elements)
    original = map_fixed_points(candidates[0])
    permutations = [candidate for candidate in candidates if map_fixed_points(candidate) == original]
    return Symmetries(elements, np.array(permutations))


@kernel
def find_orbit_minima(images: IntArray) -> IntArray:
    """Return the smallest point in each of n points' orbits, given `images` of shape (n, generators)."""
    minima = np.full(len(images), -1)
    for start in range(len(images)):
        if minima[start] >= 0:
            continue
        minima[start] = start
        stack = [start]
        while stack:
            for image in images[stack.pop()]:
                if minima[image] < 0:
                    minima[image] = start
                    stack.append(image)
    return minima


@kernel
def _sum_root_weights(rows: IntArray, orders: IntArray, weights: IntArray) -> IntArray:
    """Return, for each embedding, the sum of ``weights[character]`` over the positive roots p.

    The character of p is the list of N_i p·A_i modulo N_i, read as one number in the mixed radix `orders`.
    """
    sums = np.zeros((len(rows), weights.shape[1]), np.int64)
    characters = np.empty(ROOT_COORDINATES.shape[1])
    for embedding in range(len(rows)):
        characters[:] = 0
        for row, order in enumerate(orders):
            for root in range(len(characters)):
                product = 0.0
                for i in range(RANK):
                    product += rows[embedding, row, i] * ROOT_COORDINATES[i, root]
                product -= 2 * UNIT * np.floor(product / (2 * UNIT))
                characters[root] = characters[root] * order + product * order / (2 * UNIT)
        for character in characters:
            for column in range(weights.shape[1]):
                sums[embedding, column] += weights[np.uint64(character), column]
    return sums


def find_embedding_orbits(rows: IntArray, geometry: Geometry) -> Orbits:
    """Return the orbits of the single-E8 embeddings `rows`, with shape (n, free rows, 8).

    An embedding is identified by a Weyl-invariant hash: a sum, over the roots p and the reduced elements h,
    of a function of the phase p·V_h times a random number for h. Permuting those random numbers gives the
    hash of an image under a symmetry. Embeddings with equal hashes are all representatives if one is, so none
    is lost.
    """
    elements, permutations = find_symmetries(geometry)
    orders = geometry.orders[geometry.free_rows]
    phases = elements * (UNIT // orders) @ elements.T % UNIT  # by [character of p, h]
    even_function = np.minimum(phases, UNIT - phases) ** 3  # equal for p and -p
    random_numbers = np.random.default_rng(0).integers(1 << 62, size=len(elements))
    weights = even_function @ random_numbers[permutations].T  # by [character of p, symmetry]

    hashes = _sum_root_weights(rows, orders, weights[:, :1].copy()).ravel()
    distinct_hashes, examples, hash_indices = np.unique(hashes, return_index=True, return_inverse=True)
    images = _sum_root_weights(rows[examples], orders, weights)
    hash_index = pd.Index(distinct_hashes)
    for image_hashes in images.T:  # in place, since this is the largest array of a census
        image_hashes[:] = hash_index.get_indexer(image_hashes)
    orbit_indices = find_orbit_minima(images)[hash_indices]
    return Orbits(orbit_indices, is_representative=orbit_indices == hash_indices)
