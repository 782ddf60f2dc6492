"""Root counts with the floating-point test of the authors' program MakeDataset.

Eq. 7 keeps a root p if p·V_h is an integer. MakeDataset evaluates that product in float64 and compares it
with an integer by equality. Multiples of 1/8 are exact in binary, so Z8-I is unaffected. Multiples of 1/12
are not, so in Z12-I the test rejects some surviving roots. Which ones depends on the order of the additions,
on the representative of each vector, and on the list of elements h; this module follows MakeDataset in all.
"""

import numpy as np

from latentphys._utils.jit import kernel
from latentphys.orbifolds._lattice.e8 import ROOTS, UNIT

POSITIVE_ROOTS = ROOTS[:120] / 2
Z12_ORDER = 12
# The action of θ on the coefficients of (e5, e6), the only directions of Z12-I(1,1) with a Wilson line.
Z12_ROTATION = np.array([[0, -1], [1, -1]])
WILSON_LINE_ORDER = 3


def _list_plane_centraliser(sector: int, translation: int) -> list[tuple[int, int, int]]:
    """Return (k, n5, n6) of the elements that commute with (θ^sector, translation e6), for k = 1 ... 11.

    They fix the same point f of the (e5, e6) plane, so their translations are (1 - θ^k) f.
    """
    identity = np.eye(2)
    rotations = [np.linalg.matrix_power(Z12_ROTATION, power) for power in range(Z12_ORDER)]
    fixed_point = np.linalg.solve(identity - rotations[sector], [0, translation])
    elements = []
    for power in range(1, Z12_ORDER):
        n5, n6 = np.rint((identity - rotations[power]) @ fixed_point)
        elements.append((power, int(n5), int(n6)))
    return elements


def list_tested_elements() -> list[np.ndarray]:
    """Return the elements (k, n5, n6) that MakeDataset tests: in 4D, then at each of the 8 fixed points.

    The orbifolder's geometry files list one commuting element for each power of θ, and the translations
    along a fixed torus. The coefficients n1 ... n4 are omitted, since those Wilson lines vanish.
    """
    torus = [(0, 1, 0), (0, 0, 1)]
    groups = [[*torus, (1, 0, 0)]]
    for sector in (1, 2):
        groups += [_list_plane_centraliser(sector, translation) for translation in range(WILSON_LINE_ORDER)]
    # θ³ fixes the (e5, e6) torus. Its first fixed point commutes with θ, and its second only with θ³.
    for step in (1, 3):
        groups.append([*torus, *((power, 0, 0) for power in range(step, Z12_ORDER, step))])
    return [np.array(group, dtype=np.float64) for group in groups]


@kernel
def _count_integer_products(shifts: np.ndarray, wilson_lines: np.ndarray, elements: np.ndarray) -> np.ndarray:
    """Count, for each single-E8 embedding, the roots p whose float64 p·V_h is an integer for all h."""
    counts = np.zeros(len(shifts), dtype=np.int16)
    local_shifts = np.empty((len(elements), 8))
    for model in range(len(shifts)):
        for index in range(len(elements)):
            k, n5, n6 = elements[index]
            for axis in range(8):
                line = wilson_lines[model, axis]
                local_shifts[index, axis] = k * shifts[model, axis] + n5 * line + n6 * line
        for root in range(len(POSITIVE_ROOTS)):
            survives = True
            for index in range(len(elements)):
                product = 0.0
                for axis in range(8):
                    product += POSITIVE_ROOTS[root, axis] * local_shifts[index, axis]
                if product != np.floor(product):
                    survives = False
                    break
            if survives:
                counts[model] += 2  # the product of -p is the exact negative
    return counts


def count_z12_roots_in_floating_point(vectors: np.ndarray) -> np.ndarray:
    """Return MakeDataset's 18 root counts (n, 18) of Z12-I(1,1) models, given as (n, 8, 16) in 1/UNIT."""
    shifts = vectors[:, 0].reshape(-1, 8) / UNIT
    wilson_lines = vectors[:, -1].reshape(-1, 8) / UNIT
    counts = [_count_integer_products(shifts, wilson_lines, elements) for elements in list_tested_elements()]
    return np.hstack([both_e8s.reshape(-1, 2) for both_e8s in counts])
