"""The *promising* models: those with three generations of SU(5), and the MSSM-like ones.

An MSSM-like model has an SU(3) with the simple roots a1, a2 and an SU(2) with the root b in one E8. A root r
of that E8 completes them to an SU(5) with the simple roots (a1, a2, r, b), which commutes with the other
factors. Its hypercharge Y = -(2 a1 + 4 a2 + 6 r + 3 b)/6 is free of anomalies, and the spectrum is three
generations and vector-like matter. Multiplicities include the dimensions under the other factors, because
every state is counted whose labels under SU(3) x SU(2) are those of a highest weight.
"""

from typing import Any

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._embedding.gauge import GaugeGroups
from latentphys.orbifolds._embedding.row_proposals import VISIBLE_FIELDS
from latentphys.orbifolds._lattice.e8 import RANK, ROOT_COUNT, ROOT_PRODUCTS, ROOTS, UNIT, BoolArray, IntArray
from latentphys.orbifolds._lattice.subroutines import compute_dot_product, inline_subroutine, subroutine
from latentphys.orbifolds._spectra.states import States

GENERATION_COUNT = 3
MIN_NEUTRAL_SINGLETS = 3  # candidates for right-handed neutrinos
# The number of roots identifies each of these groups.
SU2_ROOT_COUNT = 2
SU3_ROOT_COUNT = 6
SU5_ROOT_COUNT = 20

CHARGE_UNIT = 12 * UNIT  # hypercharges are stored in units of 1/CHARGE_UNIT, and their generators as 12 Y
# A representation of the Standard Model is the tuple of its labels p·a1, p·a2, p·b and its hypercharge.
GENERATION = (
    (1, 0, 1, CHARGE_UNIT // 6),  # q
    (0, 1, 0, -2 * CHARGE_UNIT // 3),  # anti-u
    (0, 1, 0, CHARGE_UNIT // 3),  # anti-d
    (0, 0, 1, -CHARGE_UNIT // 2),  # l
    (0, 0, 0, CHARGE_UNIT),  # anti-e
)
UP_HIGGS = (0, 0, 1, CHARGE_UNIT // 2)
NEUTRAL_SINGLET = (0, 0, 0, 0)
NEUTRAL_DOUBLET = (0, 0, 1, 0)
type Representation = tuple[int, int, int, int]

MULTIPLET_DTYPE = np.dtype([(name, np.int64) for name in ("a1", "a2", "b", "charge", "multiplicity")])
# One hypercharge that makes a model MSSM-like. The roots are indices into ROOTS.
HYPERCHARGE_FIELDS = ("model", *VISIBLE_FIELDS, "completing_root", "higgs_pairs", "exotic_count")
HYPERCHARGE_DTYPE = np.dtype([(name, np.int64) for name in HYPERCHARGE_FIELDS])


@subroutine
def _count_net_multiplets(
    momenta: IntArray, roots: tuple[int, ...], labels: tuple[int, ...], conjugate_labels: tuple[int, ...]
) -> int:
    """Count the states with the Dynkin `labels` under `roots`, less those with the conjugate labels."""
    net_count = 0
    for state in range(len(momenta)):
        has_labels = has_conjugate_labels = True
        for node in range(len(labels)):
            product = compute_dot_product(momenta[state], ROOTS[roots[node]], RANK)
            has_labels &= product == 2 * UNIT * labels[node]
            has_conjugate_labels &= product == 2 * UNIT * conjugate_labels[node]
            if not (has_labels or has_conjugate_labels):
                break
        net_count += int(has_labels) - int(has_conjugate_labels)
    return net_count


@inline_subroutine
def _has_su5_generations(momenta: IntArray, roots: tuple[int, int, int, int]) -> bool:
    """Return whether the net numbers of 10 and anti-5 are both 3 or both -3."""
    ten_count = _count_net_multiplets(momenta, roots, (0, 1, 0, 0), (0, 0, 1, 0))
    if abs(ten_count) != GENERATION_COUNT:
        return False
    return _count_net_multiplets(momenta, roots, (0, 0, 0, 1), (1, 0, 0, 0)) == ten_count


@inline_subroutine
def _find_multiplet(multiplets: Any, count: int, representation: Representation) -> int:
    """Return the index of `representation` among the first `count` multiplets, or `count` if it is absent."""
    a1, a2, b, charge = representation
    for index in range(count):
        multiplet = multiplets[index]
        if multiplet.charge == charge and multiplet.a1 == a1 and multiplet.a2 == a2 and multiplet.b == b:
            return index
    return count


@subroutine
def _tabulate_multiplets(momenta: IntArray, a1: int, a2: int, b: int, generator: IntArray) -> Any:
    """Return the multiplets under SU(3) x SU(2) x U(1), followed by one empty record for absent ones."""
    multiplets: Any = np.zeros(len(momenta) + 1, MULTIPLET_DTYPE)
    count = 0
    for state in range(len(momenta)):
        first_label = compute_dot_product(momenta[state], ROOTS[a1], RANK) // (2 * UNIT)
        second_label = compute_dot_product(momenta[state], ROOTS[a2], RANK) // (2 * UNIT)
        weak_label = compute_dot_product(momenta[state], ROOTS[b], RANK) // (2 * UNIT)
        if min(first_label, second_label, weak_label) < 0:
            continue
        charge = compute_dot_product(momenta[state], generator, RANK)
        index = _find_multiplet(multiplets, count, (first_label, second_label, weak_label, charge))
        multiplet = multiplets[index]
        multiplet.a1 = first_label
        multiplet.a2 = second_label
        multiplet.b = weak_label
        multiplet.charge = charge
        multiplet.multiplicity += 1
        count = max(count, index + 1)
    return multiplets[: count + 1]


@subroutine
def _get_multiplicity(multiplets: Any, representation: Representation) -> Any:
    return multiplets[_find_multiplet(multiplets, len(multiplets) - 1, representation)].multiplicity


@subroutine
def count_vector_like_matter(
    momenta: IntArray, a1: int, a2: int, b: int, generator: IntArray
) -> tuple[int, int]:
    """Return the numbers of Higgs pairs and of exotic multiplets, or (0, 0) unless the spectrum is MSSM-like.

    After three generations are removed, the remainder must be self-conjugate, with at least one Higgs pair,
    three neutral singlets, and an even number of neutral doublets. All its other multiplets are exotic.
    """
    multiplets = _tabulate_multiplets(momenta, a1, a2, b, generator)
    for representation in GENERATION:
        multiplet = multiplets[_find_multiplet(multiplets, len(multiplets) - 1, representation)]
        if multiplet.multiplicity < GENERATION_COUNT:
            return 0, 0
        multiplet.multiplicity -= GENERATION_COUNT

    remainder_count = 0
    for multiplet in multiplets[:-1]:
        conjugate = (multiplet.a2, multiplet.a1, multiplet.b, -multiplet.charge)
        if multiplet.multiplicity != _get_multiplicity(multiplets, conjugate):
            return 0, 0
        remainder_count += multiplet.multiplicity

    higgs_pairs = _get_multiplicity(multiplets, UP_HIGGS)
    singlet_count = _get_multiplicity(multiplets, NEUTRAL_SINGLET)
    has_unpaired_doublet = _get_multiplicity(multiplets, NEUTRAL_DOUBLET) % 2 == 1
    if higgs_pairs == 0 or singlet_count < MIN_NEUTRAL_SINGLETS or has_unpaired_doublet:
        return 0, 0
    return higgs_pairs, remainder_count - singlet_count - 2 * higgs_pairs


@inline_subroutine
def _completes_su5(r: int, simple_roots: IntArray, a2: int, b: int) -> bool:
    """Return whether the root r links a2 and b, and is orthogonal to all other `simple_roots`."""
    if max(ROOT_PRODUCTS[a2, r], ROOT_PRODUCTS[b, r]) != -1:  # rejects most roots early
        return False
    for node in range(RANK):
        root = simple_roots[node]
        expected_product = -1 if root == a2 or root == b else 0  # noqa: SIM109 (their integer types differ)
        if root >= 0 and ROOT_PRODUCTS[r, root] != expected_product:
            return False
    return True


@kernel
def compute_hypercharge_generator(a1: int, a2: int, r: int, b: int) -> IntArray:
    """Return 12 Y in the visible E8, from the indices of the simple roots of SU(5). Y² is 5/6."""
    generator = np.empty(RANK, np.int64)
    for i in range(RANK):
        generator[i] = -(2 * ROOTS[a1, i] + 4 * ROOTS[a2, i] + 6 * ROOTS[r, i] + 3 * ROOTS[b, i])
    return generator


@subroutine
def _append_hypercharges(
    momenta: IntArray,
    simple_roots: IntArray,
    model: int,
    e8: int,
    roots: tuple[int, int, int],
    records: list[int],
) -> None:
    """Append the HYPERCHARGE_FIELDS of every MSSM-like hypercharge of the colour and weak `roots`."""
    a1, a2, b = roots
    quark_count = _count_net_multiplets(momenta, roots, (1, 0, 1), (0, 1, 1))
    if abs(quark_count) != GENERATION_COUNT:
        return
    if quark_count < 0:  # conjugate SU(3), so that the quarks are triplets
        a1, a2 = a2, a1
    momentum_sum = np.zeros(RANK, np.int64)
    for state, i in np.ndindex(len(momenta), RANK):
        momentum_sum[i] += momenta[state, i]
    for r in range(ROOT_COUNT):
        if not _completes_su5(r, simple_roots, a2, b):
            continue
        generator = compute_hypercharge_generator(a1, a2, r, b)
        if compute_dot_product(momentum_sum, generator, RANK) != 0:  # tr Y must vanish
            continue
        higgs_pairs, exotic_count = count_vector_like_matter(momenta, a1, a2, b, generator)
        if higgs_pairs:
            for value in (model, e8, a1, a2, b, r, higgs_pairs, exotic_count):
                records.append(value)


@kernel
def _find_promising(
    momenta: IntArray, offsets: IntArray, simple_roots: IntArray, first_nodes: IntArray, root_counts: IntArray
) -> tuple[BoolArray, IntArray]:
    """Try every factor as SU(5) and every pair as SU(3) x SU(2). A factor's roots start at `first_nodes`."""
    is_su5 = np.zeros(len(simple_roots), np.bool_)
    records = [0][:0]  # an empty list whose type Numba can infer
    for model, e8 in np.ndindex(len(simple_roots), 2):
        nodes = simple_roots[model, e8]
        e8_momenta = momenta[offsets[model] : offsets[model + 1], RANK * e8 : RANK * (e8 + 1)]
        for factor in range(RANK):
            first = first_nodes[model, e8, factor]
            if root_counts[model, e8, factor] == SU5_ROOT_COUNT:
                su5_roots = (nodes[first], nodes[first + 1], nodes[first + 2], nodes[first + 3])
                is_su5[model] |= _has_su5_generations(e8_momenta, su5_roots)
            elif root_counts[model, e8, factor] == SU3_ROOT_COUNT:
                for weak in range(RANK):
                    if root_counts[model, e8, weak] == SU2_ROOT_COUNT:
                        roots = (nodes[first], nodes[first + 1], nodes[first_nodes[model, e8, weak]])
                        _append_hypercharges(e8_momenta, nodes, model, e8, roots, records)
    return is_su5, np.array(records)


def find_promising(states: States, groups: GaugeGroups) -> tuple[BoolArray, np.ndarray]:
    """Return which models are SU(5) models, and all MSSM-like hypercharges as HYPERCHARGE_DTYPE, by model."""
    first_nodes = groups.ranks.cumsum(axis=2, dtype=np.int64) - groups.ranks
    simple_roots = groups.simple_roots.astype(np.int64)
    is_su5, records = _find_promising(
        states.momenta, states.offsets, simple_roots, first_nodes, groups.root_counts
    )
    return is_su5, records.view(HYPERCHARGE_DTYPE)


@inline_subroutine
def _has_su5_origin(factor_of_root: IntArray, simple_roots: IntArray, root_counts: IntArray) -> bool:
    """Return whether one E8 has an SU(5) factor, or an SU(3) x SU(2) that a root completes to one."""
    for a2 in simple_roots:
        root_count = root_counts[factor_of_root[a2]] if a2 >= 0 else 0
        if root_count == SU5_ROOT_COUNT:
            return True
        if root_count != SU3_ROOT_COUNT:
            continue
        for b in simple_roots:
            if b >= 0 and root_counts[factor_of_root[b]] == SU2_ROOT_COUNT:
                for r in range(ROOT_COUNT):
                    if _completes_su5(r, simple_roots, a2, b):
                        return True
    return False


@kernel
def find_promising_e8s(groups: GaugeGroups) -> BoolArray:
    """Return, by [model, E8], whether the gauge group allows a promising spectrum. It needs no states."""
    results = np.zeros((len(groups.ranks), 2), np.bool_)
    for model, e8 in np.ndindex(results.shape):
        results[model, e8] = _has_su5_origin(
            groups.factor_of_root[model, e8], groups.simple_roots[model, e8], groups.root_counts[model, e8]
        )
    return results
