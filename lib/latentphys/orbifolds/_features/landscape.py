"""Every feature vector that a cyclic geometry allows, from pairs of level-matched single-E8 embeddings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentphys.orbifolds._embedding.gauge import compute_gauge_groups, count_roots
from latentphys.orbifolds._embedding.single_e8 import (
    enumerate_embeddings,
    estimate_embedding_count,
    pad_free_rows,
)
from latentphys.orbifolds._features.features import build_feature_table
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._lattice.e8 import DIMENSION, IntArray

MAX_EMBEDDINGS = 500_000  # in one E8
MAX_PAIRS = 50_000_000  # about 2 GB of features


class SingleE8Features(NamedTuple):
    """The contribution of each single-E8 embedding to a feature vector."""

    # A row for each embedding: the `rank` of its non-Abelian group, its `residue` and `partner_residue` of
    # level matching, and its `pattern`, which is an index into `root_counts`.
    embeddings: pd.DataFrame
    root_counts: IntArray  # (patterns, 1 + fixed points) the distinct lists of root counts


def _find_distinct_rows(rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows, and the index of each row among them. Comparing bytes is faster than rows."""
    packed_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, first_indices, inverse = np.unique(packed_rows, return_index=True, return_inverse=True)
    return rows[first_indices], inverse


def compute_single_e8_features(geometry: Geometry, sectors: Sequence[int]) -> SingleE8Features:
    """Return the features of all single-E8 embeddings, or raise ValueError if they are too many."""
    if not geometry.is_cyclic:
        raise ValueError(f"only cyclic geometries have their features listed, and {geometry.name} is not one")
    if (estimate := estimate_embedding_count(geometry)) > MAX_EMBEDDINGS:
        raise ValueError(
            f"{geometry.name} has about {estimate:.0e} embeddings in one E8, and the limit is "
            f"{MAX_EMBEDDINGS:.0e}; sample it with draw_models"
        )
    embeddings = enumerate_embeddings(geometry)
    vectors = pad_free_rows(embeddings.rows, geometry)
    root_counts, patterns = _find_distinct_rows(count_roots(vectors, geometry, sectors)[..., 0])
    columns = {
        "rank": compute_gauge_groups(vectors, geometry).ranks.sum(axis=(1, 2), dtype=np.int16),
        "residue": embeddings.residues,
        "partner_residue": embeddings.partner_residues,
        "pattern": patterns,
    }
    return SingleE8Features(pd.DataFrame(columns), root_counts)


def all_features(geometry: GeometryLike, sectors: int | Sequence[int]) -> pd.DataFrame:
    """Enumerate every feature vector of a cyclic geometry.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        A Z_N geometry with at most 500,000 embeddings in one E8, such as Z6-I, Z7, Z8-I or Z12-I.
    sectors : int or sequence of int
        The sectors at whose fixed points roots are counted.

    Returns
    -------
    pandas.DataFrame
        Each possible row of `features` once, in both orders of the two E8s.

    Raises
    ------
    ValueError
        If the geometry is not cyclic, has too many embeddings, or may have over 50,000,000 feature vectors.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> print(orbifolds.all_features("Z6-I_1_1", [1]).N1.max())
    240
    """
    geometry = load_geometry(geometry)
    sectors = geometry.validate_sectors(sectors)
    embeddings, root_counts = compute_single_e8_features(geometry, sectors)
    ranks, residues, partner_residues, patterns = embeddings.drop_duplicates().to_numpy().T
    matches = [
        (np.flatnonzero(partner_residues == residue), np.flatnonzero(residues == residue))
        for residue in np.unique(residues)
    ]
    pair_count = sum(len(first) * len(second) for first, second in matches)
    if pair_count > MAX_PAIRS:
        raise ValueError(
            f"{geometry.name} has up to {pair_count:.1e} feature vectors in sectors {sectors}, and the limit "
            f"is {MAX_PAIRS:.0e}; choose fewer sectors or sample it with draw_models"
        )

    # A feature vector is its two patterns and its number of U(1)s, which are packed into one integer.
    shape = (len(root_counts), len(root_counts), DIMENSION + 1)
    keys = []
    for first, second in matches:
        pair_u1_counts = DIMENSION - ranks[first, None] - ranks[second]
        keys.append(
            np.ravel_multi_index((patterns[first, None], patterns[second], pair_u1_counts), shape).ravel()
        )
    first_patterns, second_patterns, u1_counts = np.unravel_index(
        np.sort(pd.unique(np.concatenate(keys))), shape
    )
    values = np.empty((len(u1_counts), 1 + 2 * root_counts.shape[1]), dtype=np.int16)
    values[:, 0] = u1_counts
    values[:, 1::2] = root_counts[first_patterns]
    values[:, 2::2] = root_counts[second_patterns]
    return build_feature_table(values, geometry, sectors)
