"""From states to multiplets: highest weights, Weyl's dimension formula, and the cancellation of anomalies."""

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._lattice.e8 import DIMENSION, RANK, ROOTS, UNIT, BoolArray, IntArray
from latentphys.orbifolds._lattice.subroutines import compute_dot_product, inline_subroutine

LABEL_BASE = 8  # a Dynkin label lies between -2 and 2, so after adding LABEL_OFFSET it is an octal digit
LABEL_OFFSET = 4  # this bit of the digit is set if and only if the label is non-negative
# A generic vector x, at which the anomaly polynomial is evaluated, and its x² in the units of that
# polynomial.
GENERIC_VECTOR = np.random.default_rng(0).integers(1 << 40, size=DIMENSION)
GENERIC_NORM = np.uint64(UNIT**2 * sum(x * x for x in GENERIC_VECTOR.tolist()) % 2**64)


@inline_subroutine
def _find_highest_weights(momenta: IntArray, simple_roots: IntArray) -> tuple[IntArray, IntArray]:
    """Return each state's representation (-1 unless it is a highest weight), and one state of each.

    The product of p with Σ 8^j α_j holds all Dynkin labels p·α_j as octal digits. That one number identifies
    the representation, and shows whether all labels are non-negative.
    """
    packed_roots = np.zeros(DIMENSION, np.int64)
    offsets = 0
    for e8, node in np.ndindex(2, RANK):
        offsets = LABEL_BASE * offsets + LABEL_OFFSET
        if simple_roots[e8, node] >= 0:
            for i in range(RANK):
                packed_roots[RANK * e8 + i] += ROOTS[simple_roots[e8, node], i] * LABEL_BASE ** (
                    RANK * e8 + node
                )

    representation_of_state = np.empty(len(momenta), np.int64)
    known_labels = np.empty(len(momenta), np.int64)
    example_states = np.empty(len(momenta), np.int64)
    count = 0
    for state in range(len(momenta)):
        labels = compute_dot_product(momenta[state], packed_roots, DIMENSION) // (2 * UNIT)
        representation_of_state[state] = -1
        if (labels + offsets) & offsets == offsets:
            known_labels[count] = labels  # a sentinel, which stays if the representation is new
            example_states[count] = state
            representation = 0
            while known_labels[representation] != labels:
                representation += 1
            representation_of_state[state] = representation
            count = max(count, representation + 1)
    return representation_of_state, example_states[:count]


@kernel
def find_representations(
    momenta: IntArray, simple_roots: IntArray, factor_of_root: IntArray
) -> tuple[IntArray, IntArray]:
    """Find the distinct non-Abelian representations of one model.

    The results are each state's representation, which is -1 unless the state is a highest weight, and the
    dimensions by [representation, E8, factor]: the product of (p + ρ)·α / ρ·α over the positive roots α.
    """
    representation_of_state, example_states = _find_highest_weights(momenta, simple_roots)
    dimensions = np.ones((len(example_states), 2, RANK))
    for e8 in range(2):
        positive_roots = np.flatnonzero(factor_of_root[e8] >= 0)
        rho = np.zeros(RANK, np.int64)  # four times the Weyl vector, since the roots are doubled
        for root in positive_roots:
            for i in range(RANK):
                rho[i] += ROOTS[root, i]
        for root in positive_roots:
            inverse_height = 4 / (UNIT * compute_dot_product(rho, ROOTS[root], RANK))
            for representation, state in enumerate(example_states):
                product = compute_dot_product(momenta[state][RANK * e8 :], ROOTS[root], RANK)
                dimensions[representation, e8, factor_of_root[e8, root]] *= 1 + product * inverse_height
    return representation_of_state, (dimensions + 0.5).astype(np.int64)


@kernel
def is_anomaly_free(momenta: IntArray, offsets: IntArray) -> BoolArray:
    """Test each model for Green-Schwarz cancellation, 4 Σ(p·x)³ = (Σp·x) x², modulo 2^64 at one generic x."""
    results = np.empty(len(offsets) - 1, dtype=np.bool_)
    for model in range(len(results)):
        cubic_trace = np.uint64(0)
        linear_trace = np.uint64(0)
        for state in range(offsets[model], offsets[model + 1]):
            charge = np.uint64(compute_dot_product(momenta[state], GENERIC_VECTOR, DIMENSION))
            cubic_trace += charge * charge * charge
            linear_trace += charge
        results[model] = np.uint64(4) * cubic_trace == linear_trace * GENERIC_NORM
    return results
