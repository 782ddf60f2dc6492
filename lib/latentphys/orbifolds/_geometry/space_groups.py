"""The 138 geometries, computed from the generators of their space groups.

An element (θ, t) maps x to θx + t, in the basis of the torus lattice Γ. Translations are stored in sixths.
Fixed points, centralisers and Wilson-line relations all reduce to vectors modulo a sublattice.
"""

import csv
import dataclasses
import functools
import itertools
import re
from typing import NamedTuple

import numpy as np

from latentphys import paths
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, SHIFT_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import SIXTHS, UNIT, IntArray
from latentphys.orbifolds._lattice.rationals import parse_rational
from latentphys.orbifolds._lattice.sublattices import compute_echelon_basis, reduce_modulo_lattice

TORUS_DIMENSION = 6
IDENTITY = np.eye(TORUS_DIMENSION, dtype=np.int64)
# Early versions of the orbifolder name a geometry by its root lattice.
LEGACY_NAMES = {"Z6-I_G2xG2xSU3": "Z6-I_1_1", "Z6-II_G2xSU3xSU2^2": "Z6-II_1_1"}
# Pairs of fixed points that the sort key does not order. Stored feature tables have them transposed.
TRANSPOSED_FIXED_POINTS = {"Z8-I_2_1": [(7, 8), (29, 30)]}


def _read_generator_table() -> dict[str, dict[str, str]]:
    with paths.data("orbifolds", "space_groups.csv").open(encoding="utf-8") as file:
        return {row["name"]: row for row in csv.DictReader(line for line in file if not line.startswith("#"))}


GENERATOR_TABLE = _read_generator_table()
GEOMETRIES = tuple(GENERATOR_TABLE)
"""The names of the 138 Abelian orbifold geometries with N = 1 supersymmetry, such as ``"Z2xZ4_1_6"``."""

_NAMES_BY_SPELLING = {name.lower(): LEGACY_NAMES.get(name, name) for name in (*GEOMETRIES, *LEGACY_NAMES)}


class Cosets(NamedTuple):
    """One space-group element for each θ^k ω^l, in the order of (k, l). All others differ from these by Γ."""

    powers: IntArray  # (n, 2) k and l
    rotations: IntArray  # (n, 6, 6)
    translations: IntArray  # (n, 6)


class ConjugacyClass(NamedTuple):
    """A class of space-group elements with fixed points."""

    element: IntArray  # (8,) the constructing element that represents it
    centraliser: IntArray  # (generators, 8)


def normalise_spelling(name: str) -> str:
    """Return `name` in lower case with underscores: ``"Z2×Z4 (1, 6)"`` becomes ``"z2xz4_1_6"``."""
    return re.sub(r"[ (,]+", "_", name.lower().replace("×", "x").strip(" )"))


def normalise_geometry_name(name: str) -> str:
    """Return the member of `GEOMETRIES` that `name` denotes, or `name` itself if there is none."""
    return _NAMES_BY_SPELLING.get(normalise_spelling(name), name)


def list_similar_geometries(name: str) -> list[str]:
    """Return the geometries of the lattice in `name`, such as ``Z3xZ3_1``, or else of its point group."""
    words = normalise_spelling(name).split("_")
    for prefix in (words[:2], words[:1]):
        if matches := [known for known in GEOMETRIES if known.lower().split("_")[: len(prefix)] == prefix]:
            return matches
    return []


def parse_affine_map(images: str) -> IntArray:
    """Return the matrix [[θ, t], [0, 1]] of a map such as ``"-x2 x1 x3+1/2 ..."``; ``""`` is the identity."""
    matrix = np.eye(TORUS_DIMENSION + 1, dtype=np.int64)
    for row, image in enumerate(images.split()):
        matrix[row] = 0
        for sign, factor, column in re.findall(r"(-?)(\d?)x(\d)", image):
            matrix[row, int(column) - 1] = int(sign + (factor or "1"))
        for fraction in re.findall(r"\d/\d", image):
            matrix[row, -1] = parse_rational(fraction, SIXTHS)
    return matrix


def compute_twist_orders(twists: IntArray) -> IntArray:
    """Return the order of each twist vector in `twists`, which has shape (n, 3)."""
    orders: IntArray = UNIT // np.gcd(np.gcd.reduce(twists, axis=1), UNIT)
    return orders


def _build_cosets(theta: IntArray, omega: IntArray, orders: IntArray) -> Cosets:
    powers = np.array(list(np.ndindex(*orders)))
    maps = np.array([np.linalg.matrix_power(theta, k) @ np.linalg.matrix_power(omega, l) for k, l in powers])
    return Cosets(powers, rotations=maps[:, :-1, :-1], translations=maps[:, :-1, -1] % SIXTHS)


def _find_wilson_line_relations(cosets: Cosets) -> tuple[list[int], list[int]]:
    """Return the order of each Wilson line, and the index of the first line that it equals.

    The gauge embedding is Abelian, so the translations t and θt have the same image. Its kernel therefore
    contains every (1 - θ)t, and the Wilson lines represent Γ modulo that kernel.
    """
    basis = SIXTHS * IDENTITY
    translations = np.vstack([basis, cosets.translations])
    commutators = np.vstack([translations @ (IDENTITY - rotation).T for rotation in cosets.rotations])
    kernel = compute_echelon_basis(np.unique(commutators, axis=0))
    residues = reduce_modulo_lattice(basis, kernel).tolist()
    first_equal = [residues.index(residue) for residue in residues]

    # Identified lines are exactly equal, so fractions of their difference are in the kernel too.
    kernel = compute_echelon_basis(np.vstack([kernel, IDENTITY - IDENTITY[first_equal]]))
    orders = [
        next(order for order in itertools.count(1) if not reduce_modulo_lattice(order * vector, kernel).any())
        for vector in basis
    ]
    return orders, [first_equal[line] if order > 1 else line for line, order in enumerate(orders)]


def _list_translations_with_fixed_points(offset: IntArray, image_basis: IntArray) -> IntArray:
    """Return the t in `offset` + Γ for which x = θx + t has a solution, modulo (1 - θ)Γ.

    Such a t lies in the span of `image_basis`, the echelon basis of (1 - θ)Γ. Its coordinates in the pivot
    columns therefore determine it, and each of those is below its pivot.
    """
    pivots = (image_basis != 0).argmax(axis=1)
    ranges = [
        range(offset[pivot], row[pivot], SIXTHS) for row, pivot in zip(image_basis, pivots, strict=True)
    ]
    pivot_coordinates = np.array(list(itertools.product(*ranges)))
    candidates = pivot_coordinates @ np.linalg.solve(image_basis[:, pivots], image_basis)
    lattice_coordinates = (candidates - offset) / SIXTHS
    is_in_coset = np.isclose(lattice_coordinates, lattice_coordinates.round()).all(axis=1)
    translations: IntArray = candidates[is_in_coset].round().astype(np.int64)
    return translations


def _select_rotation_generators(elements: IntArray, orders: IntArray) -> list[IntArray]:
    """Return a subset of `elements` (k, l, t) that generates the same rotations."""
    generators = []
    generated_powers = {(0, 0)}
    for element in elements:
        step = element[:SHIFT_COUNT] // SIXTHS
        if tuple(step) not in generated_powers:
            generators.append(element)
            generated_powers = {
                tuple((powers + n * step) % orders)
                for powers in generated_powers
                for n in range(orders.max())
            }
    return generators


def _find_conjugacy_classes(cosets: Cosets, index: int, orders: IntArray) -> list[ConjugacyClass]:
    """Return the classes of elements g = (θ, t) with fixed points, for the rotation θ of the coset `index`.

    Conjugation by h = (φ, s + m), with m in Γ, maps t to φt + (1 - θ)s + (1 - θ)m. The classes are therefore
    the orbits of t modulo (1 - θ)Γ, and h commutes with g if its m maps the image back to t itself.
    """
    displacement = IDENTITY - cosets.rotations[index]
    # The rows are ((1 - θ)m, m), so that reducing a vector also records the m that reduces it.
    basis = compute_echelon_basis(SIXTHS * np.hstack([displacement.T, IDENTITY]))
    images, preimages = np.hsplit(basis, 2)
    is_moved = images.any(axis=1)
    invariant_translations = np.pad(preimages[~is_moved], ((0, 0), (SHIFT_COUNT, 0)))

    visited: set[tuple[int, ...]] = set()
    classes = []
    for translation in _list_translations_with_fixed_points(cosets.translations[index], images[is_moved]):
        if tuple(translation) in visited:
            continue
        conjugates = cosets.rotations @ translation + cosets.translations @ displacement.T
        reduced = reduce_modulo_lattice(np.hstack([conjugates, cosets.translations]), basis)
        orbit, conjugator_translations = np.hsplit(reduced, 2)  # for each h, the image of t and its s + m
        visited.update(map(tuple, orbit))
        conjugators = np.hstack([SIXTHS * cosets.powers, conjugator_translations])
        commuting = conjugators[(orbit == translation).all(axis=1)]
        centraliser = np.array([*_select_rotation_generators(commuting, orders), *invariant_translations])
        classes.append(ConjugacyClass(np.r_[SIXTHS * cosets.powers[index], translation], centraliser))
    return classes


def _sort_fixed_points(geometry: Geometry) -> Geometry:
    """Sort the fixed points of each sector by their Wilson-line coefficients, with W1 varying fastest."""
    order = np.lexsort([*geometry.reduce_elements(geometry.elements).T, geometry.sector])
    for first, second in TRANSPOSED_FIXED_POINTS.get(geometry.name, []):
        order[[first, second]] = order[[second, first]]
    centralisers = [geometry.centralisers[index] for index in order]
    return dataclasses.replace(geometry, elements=geometry.elements[order], centralisers=centralisers)


@functools.cache
def build_geometry(name: str) -> Geometry:
    """Compute the geometry `name`, which is one of `GEOMETRIES`, from its generators."""
    entry = GENERATOR_TABLE[name]
    twists = np.zeros((ROW_COUNT, 3), dtype=np.int64)
    for row, twist in enumerate((entry["v1"], entry["v2"])):
        if twist:
            twists[row] = [parse_rational(word, UNIT) for word in twist.split()]
    twist_orders = compute_twist_orders(twists[:SHIFT_COUNT])
    cosets = _build_cosets(parse_affine_map(entry["theta"]), parse_affine_map(entry["omega"]), twist_orders)
    line_orders, first_equal_lines = _find_wilson_line_relations(cosets)

    classes = []
    for index in range(len(cosets.powers)):
        classes += _find_conjugacy_classes(cosets, index, twist_orders)
    elements = np.array([conjugacy_class.element for conjugacy_class in classes])
    _, sector = np.unique(elements[:, :SHIFT_COUNT], axis=0, return_inverse=True)
    geometry = Geometry(
        name=name,
        twists=twists,
        orders=np.r_[twist_orders, line_orders],
        same_as=np.r_[0, 1, np.add(first_equal_lines, SHIFT_COUNT)],
        elements=elements,
        sector=sector.ravel(),
        centralisers=[conjugacy_class.centraliser for conjugacy_class in classes],
    )
    return _sort_fixed_points(geometry)
