"""The oscillator excitations and projection phases of a geometry, which do not depend on the model.

For a constructing element g with the twist v_g, let η = v_g mod 1 and δ = Σ η(1 - η)/2. Complex plane i has
oscillators of the frequencies η_i and 1 - η_i. An *excitation* is a choice of their occupation numbers m_i
and m̄_i, with the total frequency Ñ. It makes a string massless if p² = 2 (1 - δ - Ñ), and gives it the
R-charges R_i = q_i - m_i + m̄_i, where q_i = η_i - 1 for a left-chiral state, or 0 if η_i = 0.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from latentphys.orbifolds._geometry.geometry import ROW_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import SIXTHS, UNIT, BoolArray, IntArray
from latentphys.orbifolds._lattice.sublattices import compute_echelon_basis

PLANE_COUNT = 3
ROOT_NORM = 2 * UNIT**2
FREQUENCY_STEP = 6  # every oscillator frequency is a multiple of FREQUENCY_STEP/UNIT
NORM_PER_LEVEL = 2 * UNIT * FREQUENCY_STEP  # the decrease of p² if Ñ grows by one such step, or *level*


class _Excitation(NamedTuple):
    """One row of `Excitations`, without its element."""

    norm: int
    r_charges: IntArray
    oscillators: IntArray


class Excitations(NamedTuple):
    """All excitations of a geometry, sorted by constructing element and then by ascending Ñ."""

    element_indices: IntArray  # (excitations,) into `Geometry.elements`
    norms: IntArray  # (excitations,) the required p², in units of 1/UNIT²
    r_charges: IntArray  # (excitations, 3) in units of 1/UNIT
    oscillators: IntArray  # (excitations, 3, 2) m_i and m̄_i


class Projections(NamedTuple):
    """The data of a geometry from which states are computed. Here g indexes the constructing elements."""

    elements: IntArray  # (distinct, 8) each g and h once, with identified Wilson lines merged
    constructing: IntArray  # (g,) the index of g in `elements`
    centralisers: IntArray  # (g, h) the indices in `elements` of the generators of its centraliser
    centraliser_sizes: IntArray  # (g,) the number of those generators
    repeats_momenta: BoolArray  # (g,) whether Λ + V_g is that of the previous element
    max_norms: IntArray  # (g,) 2 (1 - δ), the p² without oscillators; -1 if no state is left-chiral
    level_starts: IntArray  # (g, levels + 1) the index of the first excitation of each level
    twist_phases: IntArray  # (excitations, h) v_g·v_h/2 - R·v_h in units of 1/PHASE_PERIOD


def _list_excitations(twist: IntArray) -> list[_Excitation]:
    """Return the left-chiral excitations of one element that allow p² ≥ 0."""
    eta = twist % UNIT
    no_oscillators = np.zeros((PLANE_COUNT, 2), np.int64)
    if not eta.any():  # untwisted: p is a root, and R selects a plane
        r_charges = -UNIT * np.eye(PLANE_COUNT, dtype=np.int64)
        return [_Excitation(ROOT_NORM, charges, no_oscillators) for charges in r_charges]
    if eta.all() and eta.sum() == UNIT:  # this sector contains the antiparticles of the inverse sector
        return []

    frequencies = np.column_stack([eta, UNIT - eta])
    occupations = [(ROOT_NORM - int(eta @ (UNIT - eta)), no_oscillators)]
    for plane, mode in itertools.product(np.flatnonzero(eta), range(2)):
        norm_step = 2 * UNIT * int(frequencies[plane, mode])
        quantum = no_oscillators.copy()
        quantum[plane, mode] = 1
        occupations = [
            (norm - count * norm_step, oscillators + count * quantum)
            for norm, oscillators in occupations
            for count in range(norm // norm_step + 1)
        ]
    occupations.sort(key=lambda occupation: -occupation[0])
    q = np.where(eta, eta - UNIT, 0)
    return [_Excitation(norm, q + UNIT * (m[:, 1] - m[:, 0]), m) for norm, m in occupations]


@functools.lru_cache(maxsize=16)
def build_excitations(geometry: Geometry) -> Excitations:
    """Return the table of all excitations of `geometry`."""
    twists = geometry.elements @ geometry.twists // SIXTHS
    by_twist = {tuple(twist): _list_excitations(twist) for twist in np.unique(twists, axis=0)}
    rows = [(g, *excitation) for g, twist in enumerate(twists) for excitation in by_twist[tuple(twist)]]
    return Excitations(*map(np.array, zip(*rows, strict=True)))


@functools.lru_cache(maxsize=16)
def build_projections(geometry: Geometry) -> Projections:
    """Return the tables with which `compute_massless_states` projects the states of `geometry`."""
    excitations = build_excitations(geometry)
    element_count = len(geometry.elements)
    # A phase is linear in h, so any basis of the lattice that the centraliser spans imposes the same
    # conditions.
    bases = [compute_echelon_basis(geometry.merge_identified_lines(h)) for h in geometry.centralisers]
    centraliser_sizes = np.array([len(basis) for basis in bases])

    # Each g, followed by its centraliser. Elements without excitations stay zero.
    element_lists = np.zeros((element_count, 1 + centraliser_sizes.max(), ROW_COUNT), dtype=np.int64)
    max_norms = np.full(element_count, -1)
    levels = np.arange(UNIT // FREQUENCY_STEP + 2)  # Ñ is at most 1
    level_starts = np.zeros((element_count, len(levels)), np.int32)
    for g in np.unique(excitations.element_indices):
        element_lists[g, 0] = geometry.merge_identified_lines(geometry.elements[g])
        element_lists[g, 1 : 1 + centraliser_sizes[g]] = bases[g]
        indices = np.flatnonzero(excitations.element_indices == g)
        max_norms[g] = excitations.norms[indices[0]]
        excitation_levels = (max_norms[g] - excitations.norms[indices]) // NORM_PER_LEVEL
        level_starts[g] = indices[0] + np.searchsorted(excitation_levels, levels)

    twists = element_lists[excitations.element_indices] @ geometry.twists // SIXTHS
    v_g, v_h = twists[:, 0], twists[:, 1:]
    reduced_elements = geometry.reduce_elements(geometry.elements)
    distinct_elements, inverse = np.unique(element_lists.reshape(-1, ROW_COUNT), axis=0, return_inverse=True)
    list_indices = inverse.reshape(element_count, -1)
    return Projections(
        elements=distinct_elements,
        constructing=list_indices[:, 0].copy(),
        centralisers=list_indices[:, 1:].copy(),
        centraliser_sizes=centraliser_sizes,
        repeats_momenta=~np.diff(reduced_elements, axis=0, prepend=-1).any(axis=1),
        max_norms=max_norms,
        level_starts=level_starts,
        twist_phases=np.einsum("ei,ehi->eh", v_g - 2 * excitations.r_charges, v_h),
    )
