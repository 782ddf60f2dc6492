"""Dynkin labels and conjugation of the representations of one simple factor.

Weights are in units of 1/UNIT, and simple roots are doubled vectors of one E8, with shape (rank, 8).
"""

import re

import numpy as np

from latentphys.orbifolds._lattice.e8 import UNIT, IntArray

BRANCH_DEGREE = 3  # the number of links at the branch node of a diagram of type D or E


def order_nodes(simple_roots: IntArray) -> IntArray:
    """Return `simple_roots` in the order of Slansky's tables. Those of SU(N) must already be a chain."""
    is_linked = simple_roots @ simple_roots.T < 0
    if is_linked.sum(axis=1).max() < BRANCH_DEGREE:
        return simple_roots
    branch = int(is_linked.sum(axis=1).argmax())
    arms = [_follow_arm(is_linked, branch, int(node)) for node in np.flatnonzero(is_linked[branch])]
    longest, middle, shortest = sorted(arms, key=len, reverse=True)
    if len(middle) == 1:  # SO(2n): the vector node comes first, and the two spinor nodes last
        return simple_roots[[*longest[::-1], branch, *middle, *shortest]]
    return simple_roots[[*middle[::-1], branch, *longest, *shortest]]


def _follow_arm(is_linked: np.ndarray, branch: int, first_node: int) -> list[int]:
    """Return the nodes of the arm that starts with `first_node`, going away from the `branch` node."""
    path = [branch, first_node]
    while neighbours := [int(node) for node in np.flatnonzero(is_linked[path[-1]]) if node != path[-2]]:
        path += neighbours
    return path[1:]


def conjugate_weight(highest_weight: IntArray, simple_roots: IntArray) -> IntArray:
    """Return the highest weight of the conjugate representation: -p, reflected into the dominant chamber."""
    weight = -highest_weight
    while (products := simple_roots @ weight).min() < 0:
        weight = weight - products.min() * simple_roots[products.argmin()] // 4
    return weight


def compute_labels(highest_weight: IntArray, simple_roots: IntArray) -> tuple[int, ...]:
    """Return the Dynkin labels p·α."""
    return tuple((simple_roots @ highest_weight // (2 * UNIT)).tolist())


def compute_chirality(highest_weight: IntArray, simple_roots: IntArray) -> int:
    """Return 1 if the labels are lexicographically above the conjugate ones, -1 if below, and 0 if equal."""
    labels = compute_labels(highest_weight, simple_roots)
    conjugate_labels = compute_labels(conjugate_weight(highest_weight, simple_roots), simple_roots)
    return (labels > conjugate_labels) - (labels < conjugate_labels)


def has_ambiguous_dimensions(group_name: str) -> bool:
    """Return whether the group is SO(4n), whose two spinors have equal dimensions without being conjugate."""
    match = re.match(r"SO\((\d+)\)", group_name)
    return match is not None and int(match[1]) % 4 == 0


def get_subscript(group_name: str, labels: tuple[int, ...]) -> str:
    """Return "s" or "c" for the spinors of SO(4n), "v" for the vector of SO(8), and otherwise ""."""
    if not has_ambiguous_dimensions(group_name) or sum(labels) != 1:
        return ""
    subscripts = {len(labels) - 1: "s", len(labels) - 2: "c"}
    if group_name.startswith("SO(8)"):
        subscripts[0] = "v"
    return subscripts.get(labels.index(1), "")
