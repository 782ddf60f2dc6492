"""64-bit identifiers of spectra, which are equal for equivalent models.

A spectrum is a table with a row for each distinct representation and a column for each simple factor. Its
entries are dimensions. Equivalent tables differ by the order of the rows, of isomorphic factors and of the
two E8s. The hash is made independent of those orders by colour refinement: each row and each column has a
colour, which is repeatedly replaced by a hash of the multiset of colours and entries that it meets.

Refinement can leave isomorphic factors with equal colours, and then gives a few inequivalent tables one hash.
For `mssm_id`, each such factor in turn therefore gets a colour of its own, and the refinement is repeated.

Bundled datasets and catalogues depend on the value of `spectrum_id`, so its constants must not change.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from latentphys._utils.jit import kernel
from latentphys.orbifolds._embedding.gauge import GaugeGroups
from latentphys.orbifolds._lattice.e8 import RANK, IntArray
from latentphys.orbifolds._lattice.subroutines import compute_dot_product, inline_subroutine, subroutine
from latentphys.orbifolds._spectra.multiplets import find_representations
from latentphys.orbifolds._spectra.promising import compute_hypercharge_generator
from latentphys.orbifolds._spectra.states import States

type Hashes = NDArray[np.uint64]

REFINEMENT_ROUNDS = 3


class Identifiers(NamedTuple):
    """The identifiers of n models with h MSSM-like hypercharges in total."""

    spectrum_ids: Hashes  # (n,) of the gauge group and the non-Abelian multiplicities
    hypercharge_ids: Hashes  # (h,) of the same table, with its rows split by hypercharge and marked by |Y|
    mssm_ids: Hashes  # (n,) of the set of a model's `hypercharge_ids`; 0 if there is none


@inline_subroutine
def _hash_pair(first: Any, second: Any) -> np.uint64:
    word = (np.uint64(first) ^ np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(
        second
    )
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return word ^ (word >> np.uint64(29))


@inline_subroutine
def _refine_colours(
    row_colours: Hashes, column_colours: Hashes, factor_counts: tuple[Any, Any], dimensions: IntArray
) -> None:
    """Recolour each row by the colours of the columns, and then each column by the new row colours."""
    for row in range(len(row_colours)):
        row_sum = np.uint64(0)
        for e8 in range(2):
            e8_sum = np.uint64(0)
            for factor in range(factor_counts[e8]):
                e8_sum += _hash_pair(column_colours[e8, factor], dimensions[row, e8, factor])
            row_sum += _hash_pair(e8_sum, 0)
        row_colours[row] = _hash_pair(row_colours[row], row_sum)
    for e8 in range(2):
        for factor in range(factor_counts[e8]):
            column_sum = np.uint64(0)
            for row in range(len(row_colours)):
                column_sum += _hash_pair(row_colours[row], dimensions[row, e8, factor])
            column_colours[e8, factor] = _hash_pair(column_colours[e8, factor], column_sum)


@subroutine
def _colour_factors(ranks: IntArray, root_counts: IntArray) -> Hashes:
    """Return the initial colour of each column: a hash of its group, or 0 for the padding."""
    column_colours = np.zeros((2, RANK), np.uint64)
    for e8, factor in np.ndindex(2, RANK):
        if ranks[e8, factor]:
            column_colours[e8, factor] = _hash_pair(ranks[e8, factor], root_counts[e8, factor])
    return column_colours


@subroutine
def _hash_table(row_colours: Hashes, column_colours: Hashes, dimensions: IntArray) -> np.uint64:
    """Refine the colours of the table `dimensions` in place, and return their hash."""
    factor_counts = (np.count_nonzero(column_colours[0]), np.count_nonzero(column_colours[1]))
    for _ in range(REFINEMENT_ROUNDS):
        _refine_colours(row_colours, column_colours, factor_counts, dimensions)
    group_hash = _hash_pair(column_colours[0].sum(), 0) + _hash_pair(column_colours[1].sum(), 0)
    return _hash_pair(group_hash, row_colours.sum())


@subroutine
def _hash_table_with_ties(row_colours: Hashes, column_colours: Hashes, dimensions: IntArray) -> np.uint64:
    """Return `_hash_table`, plus its value after recolouring each column that shares its final colour."""
    table_hash = _hash_table(row_colours, column_colours, dimensions)
    for e8, factor in np.ndindex(2, RANK):
        colour = column_colours[e8, factor]
        if colour and np.count_nonzero(column_colours == colour) > 1:
            marked_colours = column_colours.copy()
            marked_colours[e8, factor] = _hash_pair(colour, 0)
            table_hash += _hash_table(row_colours.copy(), marked_colours, dimensions)
    return table_hash


@subroutine
def _split_by_hypercharge(
    momenta: IntArray, representation_of_state: IntArray, hypercharge: Any
) -> tuple[IntArray, Hashes]:
    """For each distinct pair (representation, Y), return the former, and a hash of its count and |Y|."""
    generator = compute_hypercharge_generator(
        hypercharge.colour_root_1,
        hypercharge.colour_root_2,
        hypercharge.completing_root,
        hypercharge.weak_root,
    )
    representations = np.empty(len(momenta), np.int64)
    charges = np.empty(len(momenta), np.int64)
    row_colours = np.zeros(len(momenta), np.uint64)
    count = 0
    for state, representation in enumerate(representation_of_state):
        if representation < 0:
            continue
        charge = compute_dot_product(momenta[state][RANK * hypercharge.visible_e8 :], generator, RANK)
        representations[count] = representation  # a sentinel, which stays if the pair is new
        charges[count] = charge
        row = 0
        while representations[row] != representation or charges[row] != charge:
            row += 1
        row_colours[row] += np.uint64(1)
        count = max(count, row + 1)
    for row in range(count):
        row_colours[row] = _hash_pair(row_colours[row], abs(charges[row]))
    return representations[:count], row_colours[:count]


@kernel
def _hash_spectra(states: States, groups: GaugeGroups, hypercharges: Any) -> tuple[Hashes, Hashes, Hashes]:
    """Return the fields of `Identifiers`. `hypercharges` is sorted by model."""
    spectrum_ids = np.zeros(len(groups.ranks), np.uint64)
    hypercharge_ids = np.zeros(len(hypercharges), np.uint64)
    mssm_ids = np.zeros(len(groups.ranks), np.uint64)
    index = 0
    for model in range(len(spectrum_ids)):
        momenta = states.momenta[states.offsets[model] : states.offsets[model + 1]]
        factor_colours = _colour_factors(groups.ranks[model], groups.root_counts[model])
        representation_of_state, dimensions = find_representations(
            momenta, groups.simple_roots[model], groups.factor_of_root[model]
        )
        multiplicities = np.zeros(len(dimensions), np.uint64)
        for representation in representation_of_state:
            if representation >= 0:
                multiplicities[representation] += np.uint64(1)
        spectrum_ids[model] = _hash_table(multiplicities, factor_colours.copy(), dimensions)

        first_index = index
        while index < len(hypercharges) and hypercharges[index].model == model:
            rows, row_colours = _split_by_hypercharge(momenta, representation_of_state, hypercharges[index])
            table_hash = _hash_table_with_ties(row_colours, factor_colours.copy(), dimensions[rows])
            hypercharge_ids[index] = _hash_pair(table_hash, spectrum_ids[model])
            if hypercharge_ids[index] not in hypercharge_ids[first_index:index]:
                mssm_ids[model] += hypercharge_ids[index]
            index += 1
    return spectrum_ids, hypercharge_ids, mssm_ids


def compute_identifiers(states: States, groups: GaugeGroups, hypercharges: np.ndarray) -> Identifiers:
    """Return the identifiers of the models with these states, groups and results of `find_promising`."""
    return Identifiers(*_hash_spectra(states, groups, hypercharges))
