"""Lattice vectors that restore the strong consistency conditions, and the brother models that result.

Adding lattice vectors λ_i to the rows A_i preserves the set of momenta. It changes the phase with which h
projects the states of g by Σ_{i<j} (g_i h_j - g_j h_i) ε_ij, where ε_ij = (A_i·λ_j - λ_i·A_j - λ_i·λ_j)/2 mod
1 acts as a discrete torsion (Plöger, Ramos-Sánchez, Ratz and Vaudrevange, JHEP 04 (2007) 063). Between
consistent models, ε_ij is a multiple of 1/gcd(N_i, N_j). A model therefore has finitely many *brothers*: one
for each set of values that this sum takes on the pairs of commuting elements.

The lattice vectors are found by a seeded random local search.
"""

import functools
from typing import NamedTuple

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._embedding.models import expand_free_rows
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._lattice.e8 import DIMENSION, E8XE8_ROOTS, PHASE_PERIOD, SIXTHS, UNIT, IntArray
from latentphys.orbifolds._lattice.sublattices import compute_echelon_basis
from latentphys.orbifolds._lattice.subroutines import compute_dot_product, inline_subroutine, subroutine

MAX_TRIALS_PER_ROW = 64  # in one sweep over the rows
MAX_SWEEPS = 64  # in one attempt
ATTEMPTS_PER_BROTHER = 64
ATTEMPTS_FOR_FIRST_BROTHER = 4  # after these a model counts as irreparable
MAX_ADDED_ROOTS = 16  # to one row, which keeps the vectors short
TRIALS_PER_EXTRA_ROOT = 16  # the search widens by one root after this many trials
HASH_MULTIPLIER = 1_000_003


class Torsions(NamedTuple):
    """The discrete torsions that can change a spectrum of one geometry."""

    wedges: IntArray  # (generators, free rows, free rows) generators of all g_i h_j - g_j h_i, for i < j
    brother_count: int  # the maximum number of brothers of one model


class ModularConditions(NamedTuple):
    """The conditions that ``gcds[i, j] * (A_i·A_j - twist_products[i, j])`` is even, on the free rows."""

    gcds: IntArray
    twist_products: IntArray


class Brothers(NamedTuple):
    """Consistent models, grouped by the model from which they derive."""

    vectors: IntArray  # (m, 8, 16)
    model_indices: IntArray  # (m,) ascending


def build_modular_conditions(geometry: Geometry) -> ModularConditions:
    """Return the conditions of modular invariance on the free rows of `geometry`."""
    free = geometry.free_rows
    twists = geometry.twists[free]
    return ModularConditions(geometry.order_gcds[np.ix_(free, free)], twists @ twists.T)


@functools.lru_cache(maxsize=16)
def compute_torsions(geometry: Geometry) -> Torsions:
    """Return the group of the antisymmetric products of commuting elements, modulo gcd(N_i, N_j)."""
    free = geometry.free_rows
    i, j = np.triu_indices(len(free), 1)
    centraliser_sizes = list(map(len, geometry.centralisers))
    g = np.repeat(geometry.reduce_elements(geometry.elements), centraliser_sizes, axis=0)[:, free]
    h = geometry.reduce_elements(np.vstack(geometry.centralisers))[:, free]
    products = (g[:, i] * h[:, j] - g[:, j] * h[:, i]) // SIXTHS**2

    # In multiples of the smallest torsion of each pair of rows, every product is defined modulo UNIT.
    torsion_steps = UNIT // geometry.order_gcds[free[i], free[j]]
    phases = np.unique(products * torsion_steps % UNIT, axis=0)
    basis = compute_echelon_basis(np.vstack([UNIT * np.eye(len(i), dtype=int), phases]))
    wedges = np.zeros((len(basis), len(free), len(free)), np.int64)
    wedges[:, i, j] = basis % UNIT // torsion_steps
    return Torsions(wedges, int(np.prod(UNIT // basis.diagonal())))


@inline_subroutine
def _copy_row(source: IntArray, target: IntArray, row: int) -> None:
    """Do ``target[row] = source[row]``, which Numba takes seconds to compile."""
    for i in range(DIMENSION):
        target[row, i] = source[row, i]


@inline_subroutine
def _count_violations(model: IntArray, i: int, gcds: IntArray, twist_products: IntArray) -> int:
    """Return the number of rows j for which gcd(N_i, N_j) (A_i·A_j - a_i·a_j) is not even."""
    count = 0
    for j in range(len(model)):
        product = compute_dot_product(model[i], model[j], DIMENSION) - twist_products[i, j]
        count += gcds[i, j] * product % PHASE_PERIOD != 0
    return count


@inline_subroutine
def _add_random_roots(
    original: IntArray, model: IntArray, row: int, gcds: IntArray, max_roots: int, rng: np.random.Generator
) -> None:
    """Set a row of `model` to that of `original` plus up to `max_roots` random roots."""
    multiple = 2 if gcds[row, row] == 1 else 1  # if a roto-translation takes half of the row
    _copy_row(original, model, row)
    root_count = int(rng.random() * (1 + min(max_roots, MAX_ADDED_ROOTS)))
    for _ in range(root_count):
        root = int(rng.random() * len(E8XE8_ROOTS))
        for i in range(DIMENSION):
            model[row, i] += multiple * E8XE8_ROOTS[root, i]


@subroutine
def _restore_modular_invariance(
    original: IntArray, model: IntArray, gcds: IntArray, twist_products: IntArray, rng: np.random.Generator
) -> bool:
    """Change `model` by lattice vectors until it is consistent, and return whether that succeeded.

    A trial is accepted if it violates no more conditions than before. Each sweep treats the shifts last, so
    they seldom change.
    """
    for sweep in range(MAX_SWEEPS):
        remaining_count = 0
        for row in range(len(model) - 1, -1, -1):
            violation_count = _count_violations(model, row, gcds, twist_products)
            if violation_count == 0:
                continue
            trial_model = model.copy()
            for trial in range(MAX_TRIALS_PER_ROW):
                max_roots = 2 + sweep + trial // TRIALS_PER_EXTRA_ROOT
                _add_random_roots(original, trial_model, row, gcds, max_roots, rng)
                trial_count = _count_violations(trial_model, row, gcds, twist_products)
                if trial_count <= violation_count:
                    _copy_row(trial_model, model, row)
                    violation_count = trial_count
                if violation_count == 0:
                    break
            remaining_count += violation_count
        if remaining_count == 0:
            return True
    return False


@subroutine
def _hash_torsion(original: IntArray, model: IntArray, wedges: IntArray) -> int:
    """Hash the phases that the change from `original` to `model` adds, up to terms common to all changes."""
    lattice_vectors = model - original
    code = 0
    for wedge in wedges:
        phase = 0
        for i, j in np.ndindex(wedge.shape):
            if wedge[i, j]:
                new_product = compute_dot_product(model[i], model[j], DIMENSION)
                mixed_product = compute_dot_product(lattice_vectors[i], original[j], DIMENSION)
                phase += wedge[i, j] * (new_product - 2 * mixed_product)
        code = code * HASH_MULTIPLIER + phase % PHASE_PERIOD
    return code


@kernel
def _search_brothers(
    rows: IntArray, conditions: ModularConditions, wedges: IntArray, max_count: int, rng: np.random.Generator
) -> tuple[IntArray, IntArray]:
    """Return brothers with distinct torsions, by [model, brother], and their number for each model."""
    gcds, twist_products = conditions
    brothers = np.zeros((len(rows), max_count, *rows.shape[1:]), np.int32)
    counts = np.zeros(len(rows), np.int64)
    torsion_codes = np.empty(max_count, np.int64)
    for index, original in enumerate(rows):
        count = 0
        for attempt in range(ATTEMPTS_PER_BROTHER * max_count):
            model = brothers[index, count]
            for row in range(len(model)):  # attempt 0 adds no root, and so starts from the original
                _add_random_roots(original, model, row, gcds, 2 * attempt, rng)
            if _restore_modular_invariance(original, model, gcds, twist_products, rng):
                torsion_codes[count] = _hash_torsion(original, model, wedges)
                if torsion_codes[count] not in torsion_codes[:count]:
                    count += 1
            if count == max_count or (count == 0 and attempt + 1 == ATTEMPTS_FOR_FIRST_BROTHER):
                break
        counts[index] = count
    return brothers, counts


def find_brothers(rows: IntArray, geometry: Geometry, max_count: int | None = None) -> Brothers:
    """Return up to `max_count` consistent brothers, by default all, of models given by their free rows.

    `rows` has shape (n, free rows, 16). The first brother of a consistent model is the model itself. A model
    that no lattice vector repairs has none.
    """
    torsions = compute_torsions(geometry)
    max_count = min(max_count or torsions.brother_count, torsions.brother_count)
    brothers, counts = _search_brothers(
        np.ascontiguousarray(rows, np.int32),
        build_modular_conditions(geometry),
        torsions.wedges,
        max_count,
        np.random.default_rng(0),
    )
    model_indices, brother_indices = np.nonzero(np.arange(max_count) < counts[:, None])
    return Brothers(expand_free_rows(brothers[model_indices, brother_indices], geometry), model_indices)
