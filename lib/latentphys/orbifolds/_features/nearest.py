"""From feature vectors back to shifts and Wilson lines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_boolean, check_integer
from latentphys.orbifolds._embedding.brothers import find_brothers
from latentphys.orbifolds._embedding.models import MODEL_SHAPE, Models
from latentphys.orbifolds._embedding.single_e8 import enumerate_embeddings
from latentphys.orbifolds._features.choices import Choice, SectorsLike, choose
from latentphys.orbifolds._features.columns import is_feature_table, normalise_column_names
from latentphys.orbifolds._features.landscape import SingleE8Features, compute_single_e8_features
from latentphys.orbifolds._features.source import FeatureSource, get_sources, match_source_rows
from latentphys.orbifolds._features.tables import check_table, split_by_geometry
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._lattice.e8 import DIMENSION, IntArray
from latentphys.orbifolds._spectra.repair import label_variants, select_inequivalent_models

MISMATCH_COST = 1e6  # a feature that differs at all outweighs the distances of all others
PAIR_SUFFIXES = ("_first", "_second")


def _compute_cost(difference: Any) -> Any:
    return MISMATCH_COST * (difference != 0) + abs(difference)


def _resolve_choice(table: pd.DataFrame, geometry: GeometryLike | None, sectors: SectorsLike) -> Choice:
    """Return the geometry and the sectors of `table`, and check them against its recorded source."""
    if geometry is None or (isinstance(geometry, str) and not geometry):
        if not get_sources(table):
            raise ValueError("`table` does not record its geometry, so name it and the sectors")
        geometry = next(iter(split_by_geometry(table)), get_sources(table)[0].geometry_name)
    ((geometry, chosen_sectors),) = choose(load_geometry(geometry), sectors)
    if not match_source_rows(table, FeatureSource.from_geometry(geometry, chosen_sectors)).all():
        raise ValueError(f"not all rows of `table` belong to {geometry.name}: choose those of one label L")
    return geometry, chosen_sectors


def _extract_targets(table: pd.DataFrame, feature_count: int, sectors: Sequence[int]) -> np.ndarray:
    targets = normalise_column_names(table.filter(regex="^[UN]")).astype(float)
    is_complete = is_feature_table(list(targets)) and targets.shape[1] == feature_count
    if not is_complete or not np.isfinite(targets.to_numpy()).all():
        raise ValueError(f"each row of `table` needs the {feature_count} features of sectors {sectors}")
    return targets.to_numpy()


def _pair_embeddings(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Return the level-matched pairs of rows of `SingleE8Features.embeddings`, with their ``u1_count``."""
    pairs = first.reset_index().merge(
        second.reset_index(), left_on="partner_residue", right_on="residue", suffixes=PAIR_SUFFIXES
    )
    return pairs.assign(u1_count=DIMENSION - pairs["rank_first"] - pairs["rank_second"])


def _find_nearest_pairs(target: np.ndarray, distinct: SingleE8Features, count: int) -> pd.DataFrame:
    """Return one pair of embeddings for each of the `count` feature vectors nearest to `target`.

    The cost of the root counts is a sum over the two E8s. Only the `count` best embeddings of each residue
    and rank can therefore be part of a best pair.
    """
    shortlists = []
    for residue_column, target_counts in (("partner_residue", target[1::2]), ("residue", target[2::2])):
        pattern_costs = _compute_cost(distinct.root_counts - target_counts).sum(axis=1)
        ranked = distinct.embeddings.assign(cost=pattern_costs[distinct.embeddings["pattern"]])
        shortlists.append(
            ranked.sort_values("cost", kind="stable").groupby([residue_column, "rank"]).head(count)
        )
    pairs = _pair_embeddings(*shortlists)
    pairs["cost"] = pairs["cost_first"] + pairs["cost_second"] + _compute_cost(pairs["u1_count"] - target[0])
    pairs = pairs.sort_values("cost", kind="stable")
    return pairs.drop_duplicates(["pattern_first", "pattern_second", "u1_count"]).head(count)


def _join_pairs(pairs: pd.DataFrame, geometry: Geometry) -> IntArray:
    """Return the free rows, shape (n, free rows, 16), of the models that `pairs` index."""
    rows = enumerate_embeddings(geometry).rows
    return np.dstack([rows[pairs["index_first"]], rows[pairs["index_second"]]])


def _list_models_with_features(pair: Any, embeddings: pd.DataFrame, geometry: Geometry) -> IntArray:
    """Return all inequivalent models with the feature vector of `pair`, including brother models."""
    patterns = embeddings["pattern"].to_numpy()
    pairs = _pair_embeddings(
        embeddings[patterns == pair.pattern_first], embeddings[patterns == pair.pattern_second]
    )
    rows = _join_pairs(pairs[pairs["u1_count"] == pair.u1_count], geometry)
    return select_inequivalent_models(find_brothers(rows, geometry).vectors, geometry)


def nearest_models(
    table: pd.DataFrame | pd.Series[Any],
    geometry: GeometryLike | None = "",
    sectors: SectorsLike = (),
    count: int = 1,
    every: bool = True,
) -> Models:
    """Return the models whose features are nearest to each row of a table.

    The nearest feature vectors are those of `all_features` that share the most entries with the row. Features
    do not determine a spectrum, so one feature vector usually belongs to several inequivalent models.

    Parameters
    ----------
    table : pandas.DataFrame or pandas.Series
        Rows of features of one geometry, such as ``encoder.decode(points)``.
    geometry : str, pathlib.Path or Geometry, optional
        The default is the one that `table` records. It must be cyclic, with at most 500,000 embeddings in
        one E8. That admits Z6-I, Z7, Z8-I, Z12-I and Z12-II, and excludes Z3, Z4, Z6-II, Z8-II and every
        Z_N x Z_M.
    sectors : int or sequence of int, optional
        The sectors of the features. The default is the paper's choice for its two geometries.
    count : int, default 1
        The number of feature vectors for each row.
    every : bool, default True
        Whether to return every inequivalent model with each of those feature vectors, or only one.

    Returns
    -------
    Models
        The models, labelled ``nearest_ROW_RANK``, with both numbers counted from 0. Further models with the
        same features have the suffixes ``_2``, ``_3``, ...

    Raises
    ------
    ValueError
        If the geometry is unknown or unsupported, or `table` has other features.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.features(orbifolds.draw_models("Z6-I_1_1", 1), sectors=[1])
    >>> models = orbifolds.nearest_models(table, sectors=[1])
    >>> orbifolds.features(models, sectors=[1]).drop_duplicates().equals(table)
    True
    """
    table = check_table(table.to_frame().T if isinstance(table, pd.Series) else table)
    count = check_integer("count", count, minimum=1)
    every = check_boolean("every", every)
    geometry, chosen_sectors = _resolve_choice(table, geometry, sectors)
    embeddings, root_counts = compute_single_e8_features(geometry, chosen_sectors)
    targets = _extract_targets(table, 1 + 2 * root_counts.shape[1], chosen_sectors)
    distinct = SingleE8Features(embeddings.drop_duplicates(), root_counts)

    vectors: list[IntArray] = [np.empty((0, *MODEL_SHAPE), np.int32)]
    labels = []
    for row, target in enumerate(targets):
        pairs = _find_nearest_pairs(target, distinct, count)
        if every:
            groups = [_list_models_with_features(pair, embeddings, geometry) for pair in pairs.itertuples()]
        else:
            groups = list(find_brothers(_join_pairs(pairs, geometry), geometry, max_count=1).vectors[:, None])
        for rank, group in enumerate(groups):
            vectors.append(group)
            labels += label_variants(f"nearest_{row}_{rank}", len(group))
    return Models(np.concatenate(vectors), labels, geometry)
