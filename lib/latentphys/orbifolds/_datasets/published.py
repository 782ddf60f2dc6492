"""The training set behind the authors' published log, rebuilt from the census.

Their table is not public. Their repository shows its size, its histograms and the program that counted its
roots. Every step below names what is theirs and what is our choice.
"""

from typing import Literal

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_choice
from latentphys.cache import cached
from latentphys.orbifolds._datasets.floating_point import count_z12_roots_in_floating_point
from latentphys.orbifolds._embedding.gauge import compute_gauge_groups, count_roots
from latentphys.orbifolds._embedding.models import Models
from latentphys.orbifolds._features.choices import PAPER_SECTORS
from latentphys.orbifolds._features.features import build_feature_table, features
from latentphys.orbifolds._features.tables import join_features
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._lattice.e8 import ROOTS, SIMPLE_ROOTS, UNIT
from latentphys.orbifolds._search.census import all_models, all_spectra

Arithmetic = Literal["exact", "floating-point"]

# The number of Z12 models with each number of U(1) factors, read from the authors' histogram.
Z12_MODELS_BY_U1_COUNT = {
    5: 3000,
    6: 10_500,
    7: 34_000,
    8: 68_000,
    9: 81_000,
    10: 63_000,
    11: 30_000,
    12: 8400,
}
# Z12 rows with a rarer value are dropped. Our choice, tuned to bring the one-hot width near the paper's 810.
MIN_VALUE_FREQUENCY = 6
# Twice Bourbaki's simple roots and highest root. Dominant shifts then have ascending coordinates, as the
# shifts of the authors' published models do.
ALCOVE_ROOTS = SIMPLE_ROOTS[:, ::-1]
HIGHEST_ROOT = ROOTS[0, ::-1]


def randomise_frames(vectors: np.ndarray, geometry: Geometry, rng: np.random.Generator) -> None:
    """Give each model of `vectors` (n, 8, 16) a random origin and order of the E8s, in place.

    The census fixes both where that saves work, whereas the orbifolder's random models do not.
    """
    if geometry.orders[1] == 1:
        vectors[:, 2:] *= rng.choice([-1, 1], size=(len(vectors), 1, 1))
        origins = rng.integers(geometry.orders[2:], size=(len(vectors), 1, 6))
        vectors[:, :1] += origins @ vectors[:, 2:]
    is_exchanged = rng.random(len(vectors)) < 1 / 2
    vectors[is_exchanged] = np.roll(vectors[is_exchanged], 8, axis=2)


def reflect_into_alcove(shifts: np.ndarray, wilson_lines: np.ndarray) -> None:
    """Move each single-E8 shift (n, 8) into the fundamental alcove by affine Weyl reflections, in place.

    The alcove is α_i·V ≥ 0 for the simple roots and ϑ·V ≤ 1 for the highest root. The Wilson line (n, 8)
    undergoes the linear part of each reflection. Both are in 1/UNIT.
    """
    walls = [*((root, 0) for root in ALCOVE_ROOTS), (-HIGHEST_ROOT, UNIT)]
    is_finished = False
    while not is_finished:
        is_finished = True
        for doubled_root, offset in walls:
            heights = shifts @ doubled_root // 2 + offset
            outside = np.flatnonzero(heights < 0)
            line_products = wilson_lines[outside] @ doubled_root // 2
            shifts[outside] -= np.outer(heights[outside], doubled_root) // 2
            wilson_lines[outside] -= np.outer(line_products, doubled_root) // 2
            is_finished &= len(outside) == 0


def _choose_z12_representatives(vectors: np.ndarray, rng: np.random.Generator) -> None:
    """Rewrite Z12-I models (n, 8, 16) in place, with vectors that resemble the orbifolder's.

    Exact root counts do not change, but rounding errors do. Our choice is a shift in the fundamental alcove
    and a Wilson line plus a random subset of the simple roots. It gives the means of the authors' histograms
    of N111 and N121, about 23 and 9.
    """
    shifts = vectors[:, 0].reshape(-1, 8)
    wilson_lines = vectors[:, -1].reshape(-1, 8)
    reflect_into_alcove(shifts, wilson_lines)
    coefficients = rng.integers(2, size=wilson_lines.shape)
    wilson_lines += coefficients @ ALCOVE_ROOTS * (UNIT // 2)
    vectors[:, 0] = shifts.reshape(-1, 16)
    vectors[:, -2:] = wilson_lines.reshape(-1, 1, 16)


def _get_unpromising_indices(geometry: Geometry) -> np.ndarray:
    """Return the indices of the census's models that are neither MSSM-like nor SU(5) GUTs."""
    spectra = all_spectra(geometry)
    return np.flatnonzero(~(spectra.mssm | spectra.su5))


def _draw_z12_vectors(geometry: Geometry, rng: np.random.Generator) -> np.ndarray:
    """Draw unpromising Z12-I models of the census that follow the authors' histogram of U(1) factors."""
    models = all_models(geometry)
    u1_counts = np.concatenate(
        [compute_gauge_groups(batch.vectors, geometry).count_u1_factors() for batch in models.split_batches()]
    )
    candidates = _get_unpromising_indices(geometry)
    indices = [
        rng.choice(candidates[u1_counts[candidates] == u1_count], model_count, replace=False)
        for u1_count, model_count in Z12_MODELS_BY_U1_COUNT.items()
    ]
    return np.take(models.vectors, np.concatenate(indices), axis=0)


def _count_exactly(vectors: np.ndarray, geometry: Geometry) -> pd.DataFrame:
    """Return the exact feature table of `vectors`, which need be consistent only up to lattice vectors."""
    sectors = PAPER_SECTORS[geometry.name]
    u1_counts = compute_gauge_groups(vectors, geometry).count_u1_factors().astype(np.int16)
    root_counts = count_roots(vectors, geometry, sectors).reshape(len(vectors), -1)
    return build_feature_table(np.column_stack([u1_counts, root_counts]), geometry, sectors)


def _recount_in_floating_point(
    exact_table: pd.DataFrame, vectors: np.ndarray, geometry: Geometry
) -> pd.DataFrame:
    """Return the table that MakeDataset gives for `vectors`, and record that arithmetic in its source."""
    table = exact_table.copy()
    if geometry.name == "Z12-I_1_1":
        table.iloc[:, 1:] = count_z12_roots_in_floating_point(vectors)
    table.attrs["sources"] = [f"{source} floating-point" for source in exact_table.attrs["sources"]]
    return table


def compute_published_features(
    models: Models, geometry: GeometryLike, labelled: bool = False
) -> pd.DataFrame:
    """Compute the features as the authors' program MakeDataset does, including its rounding error.

    This serves only to reproduce the paper: an encoder that was trained on ``load_dataset("published")``
    accepts these features and refuses exact ones. For any other purpose, use `features`.

    Parameters
    ----------
    models : Models
        Consistent models of `geometry`. For Z12-I the result depends on how their vectors are written, since
        p·V is compared with an integer in float64. For Z8-I it equals that of `features`.
    geometry : str, Path or Geometry
        "Z8-I_1_1" or "Z12-I_1_1". The sectors are the paper's: [1, 3] and [1, 2, 3].
    labelled : bool, optional
        Whether the models' labels become the index.

    Returns
    -------
    pandas.DataFrame
        A row for each model, with the 19 columns of `features`.

    Raises
    ------
    ValueError
        If `geometry` is not one of the paper's two, or a model is inconsistent.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> models = orbifolds.catalogue("Z12-I_1_1", "mssm")
    >>> published = orbifolds.compute_published_features(models, "Z12-I_1_1")
    >>> exact = orbifolds.features(models, "Z12-I_1_1", [1, 2, 3])
    >>> bool((published <= exact).all(axis=None)), published.equals(exact)
    (True, False)
    """
    name = check_choice("geometry", load_geometry(geometry).name, PAPER_SECTORS)
    exact_table = features(models, name, PAPER_SECTORS[name], labelled)
    return _recount_in_floating_point(exact_table, models.vectors, load_geometry(name))


def _build_tables() -> dict[Arithmetic, pd.DataFrame]:
    """Return the features of the same models, in the same order, in both kinds of arithmetic."""
    rng = np.random.default_rng(0)
    z8, z12 = map(load_geometry, PAPER_SECTORS)

    z8_vectors = all_models(z8).vectors[_get_unpromising_indices(z8)]
    randomise_frames(z8_vectors, z8, rng)
    z8_table = _count_exactly(z8_vectors, z8)

    z12_vectors = _draw_z12_vectors(z12, rng)
    randomise_frames(z12_vectors, z12, rng)
    _choose_z12_representatives(z12_vectors, rng)
    z12_table = _count_exactly(z12_vectors, z12)

    exact = join_features([z8_table, z12_table])
    rounded = join_features(
        [
            _recount_in_floating_point(z8_table, z8_vectors, z8),
            _recount_in_floating_point(z12_table, z12_vectors, z12),
        ]
    )

    frequencies = rounded.apply(lambda column: column.map(column.value_counts()))
    has_rare_value = (frequencies < MIN_VALUE_FREQUENCY).any(axis=1) & (rounded["L"] == 1)
    order = rng.permutation(np.flatnonzero(~has_rare_value))
    return {
        "exact": exact.iloc[order].reset_index(drop=True),
        "floating-point": rounded.iloc[order].reset_index(drop=True),
    }


def build_published_dataset(arithmetic: Arithmetic) -> pd.DataFrame:
    """Return the rebuilt training set: every unpromising Z8-I spectrum, and about 300,000 of Z12-I."""
    return cached(_build_tables)()[arithmetic]
