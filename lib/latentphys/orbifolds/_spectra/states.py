"""The left-chiral massless states of supersymmetric E8 x E8 orbifolds.

A string that closes up to the space-group element g, with the twist v_g and the local shift V_g, has a gauge
momentum p in Λ + V_g, where Λ is the E8 x E8 lattice. Its oscillators have the total frequency Ñ, and
determine its R-charges R. With η = v_g mod 1 and δ = Σ η(1 - η)/2, the string is

    massless    if p² = 2 (1 - δ - Ñ), and
    invariant   if (p - V_g/2)·V_h + (v_g/2 - R)·v_h is an integer for every h that commutes with g.

The first term of that phase is the *gauge phase*, and the second the *twist phase*. `excitations` tabulates
Ñ, R and the twist phases once for each geometry. Both p² and the gauge phase are sums over the two E8s, so
`momenta` lists each E8's components separately, and this module pairs them. All arithmetic is in integers.
"""

from typing import Any, NamedTuple

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._embedding.gauge import compute_root_phases
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, Geometry
from latentphys.orbifolds._lattice.e8 import (
    DIMENSION,
    E8XE8_ROOTS,
    PHASE_PERIOD,
    RANK,
    ROOT_COUNT,
    SIXTHS,
    UNIT,
    IntArray,
)
from latentphys.orbifolds._lattice.subroutines import inline_subroutine, subroutine
from latentphys.orbifolds._spectra.excitations import (
    NORM_PER_LEVEL,
    PLANE_COUNT,
    Projections,
    build_projections,
)
from latentphys.orbifolds._spectra.momenta import COSET_COUNT, MAX_POINTS, POINT_DTYPE, list_short_momenta

TYPICAL_STATE_COUNT = 600  # of one model; sizes the buffers, and a batch with more states is computed twice
ALL_PLANES = 2**PLANE_COUNT - 1  # as a bit mask


class States(NamedTuple):
    """The states of n models, one model after another. Neutral moduli are not included."""

    momenta: IntArray  # (states, 16) int16, p in units of 1/UNIT
    excitation_indices: IntArray  # (states,) rows of `build_excitations`, which give g, R and the oscillators
    offsets: IntArray  # (n + 1,) the states of model i are offsets[i] to offsets[i + 1]


@inline_subroutine
def _compute_local_shifts(elements: IntArray, model: IntArray, shifts: IntArray) -> None:
    """Fill `shifts` with V_g of Eq. 6 for each of `elements`.

    V_g is not reduced modulo Λ, because models that differ by lattice vectors can differ in their phases.
    """
    shifts[:] = 0
    for index in range(len(elements)):
        for row in range(ROW_COUNT):
            coefficient = elements[index, row]
            if coefficient:
                for i in range(DIMENSION):
                    shifts[index, i] += coefficient * model[row, i]
        for i in range(DIMENSION):
            shifts[index, i] //= SIXTHS


@inline_subroutine
def _compute_gauge_phase(point: Any, e8: int, g_shift: IntArray, h_shift: IntArray) -> int:
    """Return one E8's part of (p - V_g/2)·V_h, in units of 1/PHASE_PERIOD."""
    phase = 0
    for i in range(RANK):
        phase += (2 * point.p[i] - g_shift[RANK * e8 + i]) * h_shift[RANK * e8 + i]
    return phase


@inline_subroutine
def _is_invariant(
    gauge_phases: IntArray,
    first_index: int,
    second_index: int,
    twist_phases: IntArray,
    excitation: int,
    h_count: int,
) -> bool:
    """Return whether the phases of two points and an excitation add up to an integer for every h."""
    remainders = 0
    for h in range(h_count):
        phase = gauge_phases[first_index, h] + gauge_phases[second_index, h] + twist_phases[excitation, h]
        remainders |= phase % PHASE_PERIOD
    return remainders == 0


@inline_subroutine
def _store_twisted_state(
    first: Any, second: Any, excitation: int, momenta: IntArray, excitation_indices: IntArray, index: int
) -> None:
    """Store the state with the E8 components `first` and `second`. A full buffer's last entry is reused."""
    index = min(index, len(excitation_indices) - 1)
    for i in range(RANK):
        momenta[index, i] = first.p[i]
        momenta[index, RANK + i] = second.p[i]
    excitation_indices[index] = excitation


@subroutine
def _append_twisted_states(  # noqa: C901 (the loops are the nested choices of g, p and the excitation)
    shifts: IntArray, tables: Projections, momenta: IntArray, excitation_indices: IntArray, state_count: int
) -> int:
    """Store one model's twisted states after the first `state_count`, and return the new count.

    `shifts` holds the model's local shift for each of ``tables.elements``.
    """
    shortest_points = np.empty(COSET_COUNT, POINT_DTYPE)
    points = np.empty(MAX_POINTS, POINT_DTYPE)
    gauge_phases = np.empty((MAX_POINTS, tables.twist_phases.shape[1]), np.int64)
    first_end = second_end = 0
    for g in range(1, len(tables.max_norms)):
        max_norm = tables.max_norms[g]
        if max_norm < 0:
            continue
        g_shift = shifts[tables.constructing[g]]
        # A repeating element has the twist of the previous one, and so its `max_norm` and its points.
        if not tables.repeats_momenta[g]:
            first_end, second_end = list_short_momenta(g_shift, max_norm, shortest_points, points)

        h_count = tables.centraliser_sizes[g]
        for h in range(h_count):
            h_shift = shifts[tables.centralisers[g, h]]
            for point_index in range(second_end):
                e8 = int(point_index >= first_end)
                gauge_phases[point_index, h] = _compute_gauge_phase(points[point_index], e8, g_shift, h_shift)

        for first_index in range(first_end):
            for second_index in range(first_end, second_end):
                # The mass-shell condition determines the level Ñ that the oscillators must supply.
                level, remainder = divmod(
                    max_norm - points[first_index].norm - points[second_index].norm, NORM_PER_LEVEL
                )
                if level < 0 or remainder:
                    continue
                for excitation in range(tables.level_starts[g, level], tables.level_starts[g, level + 1]):
                    if _is_invariant(
                        gauge_phases, first_index, second_index, tables.twist_phases, excitation, h_count
                    ):
                        _store_twisted_state(
                            points[first_index],
                            points[second_index],
                            excitation,
                            momenta,
                            excitation_indices,
                            state_count,
                        )
                        state_count += 1
    return state_count


@inline_subroutine
def _mark_invariant_planes(
    model: IntArray, e8: int, tables: Projections, root_phases: IntArray, plane_masks: IntArray
) -> None:
    """For each root p of one E8, set the bits of the planes with p·V_h = R·v_h mod 1 for all h."""
    plane_masks[:] = ALL_PLANES
    for h in range(tables.centraliser_sizes[0]):
        compute_root_phases(model, e8, tables.elements[tables.centralisers[0, h]], root_phases)
        for plane in range(PLANE_COUNT):
            # Excitation number `plane` is the untwisted one of that plane. The root must cancel its twist
            # phase.
            opposite_phase = -tables.twist_phases[plane, h] % PHASE_PERIOD
            required_phase = np.int32(opposite_phase // UNIT)  # in units of 1/(2 UNIT), as `root_phases`
            for root in range(ROOT_COUNT):
                is_projected_out = root_phases[root] != required_phase
                plane_masks[root] &= ~(is_projected_out << plane)


@subroutine
def _append_untwisted_states(
    model: IntArray, tables: Projections, momenta: IntArray, excitation_indices: IntArray, state_count: int
) -> int:
    """Store one model's untwisted states after the first `state_count`, and return the new count.

    Here g is the identity, so p is a root. The excitations 0, 1 and 2 are the three complex planes.
    """
    root_phases = np.empty(ROOT_COUNT, np.int32)
    plane_masks = np.empty(ROOT_COUNT, np.int32)
    for e8 in range(2):
        _mark_invariant_planes(model, e8, tables, root_phases, plane_masks)
        for root in range(ROOT_COUNT):
            if plane_masks[root] == 0:
                continue
            for plane in range(PLANE_COUNT):
                if plane_masks[root] >> plane & 1:
                    index = min(state_count, len(excitation_indices) - 1)
                    for i in range(DIMENSION):
                        momenta[index, i] = E8XE8_ROOTS[ROOT_COUNT * e8 + root, i]
                    excitation_indices[index] = plane
                    state_count += 1
    return state_count


@kernel
def _fill_states(
    vectors: IntArray, tables: Projections, momenta: IntArray, excitation_indices: IntArray
) -> IntArray:
    """Fill the two buffers, and return `States.offsets`. States beyond the buffers are still counted."""
    shifts = np.empty((len(tables.elements), DIMENSION), np.int64)
    offsets = np.zeros(len(vectors) + 1, np.int64)
    for index, model in enumerate(vectors):
        _compute_local_shifts(tables.elements, model, shifts)
        state_count = _append_untwisted_states(model, tables, momenta, excitation_indices, offsets[index])
        offsets[index + 1] = _append_twisted_states(shifts, tables, momenta, excitation_indices, state_count)
    return offsets


def compute_massless_states(vectors: IntArray, geometry: Geometry) -> States:
    """Return the states of the consistent models `vectors`, with shape (n, 8, 16)."""
    capacity = TYPICAL_STATE_COUNT * len(vectors)
    while True:
        momenta = np.empty((capacity, DIMENSION), np.int16)
        excitation_indices = np.empty(capacity, np.int32)
        offsets = _fill_states(vectors, build_projections(geometry), momenta, excitation_indices)
        state_count = int(offsets[-1])
        if state_count <= capacity:
            return States(momenta[:state_count], excitation_indices[:state_count], offsets)
        capacity = state_count
