"""Every embedding of a space group in one E8, up to Weyl reflections and lattice vectors.

A model is a pair of such *single-E8 embeddings* that satisfies level matching: (N_i A_i)·(N_j A_j), summed
over both E8s, equals (N_i a_i)·(N_j a_j) modulo gcd(N_i, N_j), and modulo 2 N_i for i = j.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._embedding.gauge import compute_gauge_groups
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import FUNDAMENTAL_WEIGHTS, RANK, ROOTS, SIMPLE_ROOTS, UNIT, IntArray
from latentphys.orbifolds._lattice.subroutines import compute_dot_product

WEYL_GROUP_ORDER = 696_729_600
SHORT_ORBIT_CORRECTION = 14.0  # fitted to the exact counts; orbits on reflection planes are shorter
BATCH_SIZE = 1 << 16  # embeddings whose products are held at a time


class SingleE8Embeddings(NamedTuple):
    """The embeddings of one geometry. Embeddings a and b match if ``residues[b] == partner_residues[a]``."""

    rows: IntArray  # (n, free rows, 8) int16 in units of 1/UNIT
    residues: IntArray  # (n,) all (N_i A_i)·(N_j A_j) modulo the moduli of level matching, as one index
    partner_residues: IntArray  # (n,) the residues that the embedding in the other E8 must have


def estimate_embedding_count(geometry: Geometry) -> float:
    """Estimate the number of single-E8 embeddings: Π N_i^8 over the order of the Weyl group, corrected."""
    order_product = geometry.orders[geometry.free_rows].prod()
    return float((order_product + SHORT_ORBIT_CORRECTION) ** RANK / WEYL_GROUP_ORDER)


def pad_free_rows(rows: IntArray, geometry: Geometry) -> IntArray:
    """Return eight rows, given the first free ones. Identified lines stay zero, as roots allow."""
    vectors = np.zeros((len(rows), ROW_COUNT, rows.shape[2]), np.int32)
    vectors[:, geometry.free_rows[: rows.shape[1]]] = rows
    return vectors


def _enumerate_shifts(order: int) -> IntArray:
    """Return one shift V of each class: N V = Σ s_i ω_i, over the Kac labels s with Σ a_i s_i ≤ N."""
    marks = FUNDAMENTAL_WEIGHTS @ ROOTS[0] // 4  # the components a_i of the highest root
    labels = np.array(list(itertools.product(*(range(order // mark + 1) for mark in marks))))
    doubled_multiples = labels[labels @ marks <= order] @ FUNDAMENTAL_WEIGHTS
    shifts: IntArray = (doubled_multiples * (UNIT // (2 * order))).astype(np.int16)
    return shifts


@kernel
def _find_reflection_orbits(order: int, root_products: IntArray, root_components: IntArray) -> IntArray:
    """Return one w in E8/nE8 for each orbit of the reflections w → w - (w·α)α, where n is `order`.

    A vector w is given by its components along the simple roots of E8, which are the digits of its index in
    base n. Each α is given by its products with those simple roots and by its components along them.
    """
    digit_values = order ** np.arange(RANK)
    remainders = np.arange(order * order) % order  # a look-up is faster than a division
    negated_components = -root_components % order
    is_visited = np.zeros(order**RANK, np.bool_)
    w = np.empty(RANK, np.int64)
    representatives = []
    for start in range(order**RANK):
        if is_visited[start]:
            continue
        representatives.append(start)
        is_visited[start] = True
        stack = [start]
        while stack:
            index = stack.pop()
            for i in range(RANK):
                index, w[i] = divmod(index, order)
            for alpha in range(len(root_products)):
                dynkin_label = compute_dot_product(w, root_products[alpha], RANK) % order
                image = 0
                for i in range(RANK):
                    image += remainders[w[i] + dynkin_label * negated_components[alpha, i]] * digit_values[i]
                if not is_visited[image]:
                    is_visited[image] = True
                    stack.append(image)
    components: IntArray = np.array(representatives).reshape(-1, 1) // digit_values % order
    return components


def _enumerate_next_rows(order: int, simple_roots: IntArray) -> IntArray:
    """Return the rows of this `order`, up to reflections in `simple_roots` (indices, padded with -1)."""
    roots = ROOTS[simple_roots[simple_roots >= 0]]
    components = _find_reflection_orbits(
        order, roots @ SIMPLE_ROOTS.T // 4, roots @ FUNDAMENTAL_WEIGHTS.T // 4
    )
    rows: IntArray = (components @ SIMPLE_ROOTS * (UNIT // (2 * order))).astype(np.int16)
    return rows


def _append_row(rows: IntArray, order: int, geometry: Geometry) -> IntArray:
    """Extend each partial embedding in `rows` by every inequivalent next row.

    A reflection in a root that survives the earlier rows changes those rows only by lattice vectors. The next
    row is therefore needed only up to the Weyl group of the unbroken gauge group.
    """
    simple_roots = compute_gauge_groups(pad_free_rows(rows, geometry), geometry).simple_roots[:, 0]
    distinct_groups, group_indices = np.unique(simple_roots, axis=0, return_inverse=True)
    rows_by_group = [_enumerate_next_rows(order, group) for group in distinct_groups]
    next_rows = [rows_by_group[index] for index in group_indices.ravel()]
    repeated_rows = np.repeat(rows, list(map(len, next_rows)), axis=0)
    return np.hstack([repeated_rows, np.vstack(next_rows)[:, None]])


def _compute_residues(rows: IntArray, geometry: Geometry) -> tuple[IntArray, IntArray]:
    """Return `SingleE8Embeddings.residues` and `SingleE8Embeddings.partner_residues`."""
    orders = geometry.orders[geometry.free_rows]
    i, j = np.triu_indices(len(orders))
    moduli = np.gcd(orders[i], orders[j]) * np.where(i == j, 2, 1)
    twist_multiples = geometry.twists[geometry.free_rows] * orders[:, None] // UNIT
    twist_products = (twist_multiples @ twist_multiples.T)[i, j]
    residues = np.empty(len(rows), np.int64)
    partner_residues = np.empty(len(rows), np.int64)
    for start in range(0, len(rows), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        doubled_multiples = rows[batch] * (2.0 * orders[:, None]) / UNIT  # small integers, as floats for BLAS
        products = (doubled_multiples @ doubled_multiples.swapaxes(1, 2))[:, i, j].astype(np.int64) // 4
        residues[batch] = np.ravel_multi_index(products.T, moduli, mode="wrap")
        partner_residues[batch] = np.ravel_multi_index((twist_products - products).T, moduli, mode="wrap")
    return residues, partner_residues


@functools.lru_cache(maxsize=2)
def enumerate_embeddings(geometry: Geometry) -> SingleE8Embeddings:
    """Return all single-E8 embeddings of `geometry`, built one free row at a time."""
    first_order, *later_orders = geometry.orders[geometry.free_rows]
    rows = _enumerate_shifts(first_order)[:, None]
    for order in later_orders:
        rows = _append_row(rows, order, geometry)
    return SingleE8Embeddings(rows, *_compute_residues(rows, geometry))
