"""Training sets with one row for each inequivalent spectrum, from random draws or from the census."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentphys import parallel
from latentphys._utils.memory import check_memory
from latentphys._utils.validation import check_instance, check_integer
from latentphys.cache import cached
from latentphys.orbifolds._datasets.choices import check_choices
from latentphys.orbifolds._datasets.published import randomise_frames
from latentphys.orbifolds._embedding.models import join_models
from latentphys.orbifolds._embedding.sampling import SamplerName, draw_models
from latentphys.orbifolds._features.choices import Choice
from latentphys.orbifolds._features.features import features
from latentphys.orbifolds._features.row_hash import hash_rows
from latentphys.orbifolds._features.source import FeatureSource, match_source_rows, set_sources
from latentphys.orbifolds._features.tables import balanced, join_features
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._geometry.space_groups import normalise_geometry_name
from latentphys.orbifolds._search.catalogues import CATALOGUED_GEOMETRIES, PROMISING_KINDS, catalogue
from latentphys.orbifolds._search.census import all_models, all_spectra
from latentphys.orbifolds._search.random_search import build_draw_tasks
from latentphys.orbifolds._spectra.classification import classify

# Each sampler reaches spectra that the others rarely do.
PERCENTAGES_BY_SAMPLER = {"uniform": 60, "sparse": 35, "compact": 5}
# A row of 19 int16 features with its classification, held twice while the batches are concatenated.
BYTES_PER_DRAW = 120
FEATURE_COLUMN_PATTERN = "^[UN]"


def _survey_batch(
    sectors: Sequence[int], geometry: Geometry, count: int, seed: int, sampler: SamplerName, start: int
) -> pd.DataFrame:
    models = draw_models(geometry, count, seed, sampler, start)
    classification = classify(models, geometry)[["su5", "mssm", "spectrum_id"]]
    return features(models, geometry, sectors).join(classification).assign(sampler=sampler)


def survey(geometry: GeometryLike, sectors: Sequence[int], draws: int, seed: int = 0) -> pd.DataFrame:
    """Draw random models, and compute their features and the classification of their spectra.

    Of the draws, 60% come from the uniform sampler of `draw_models`, 35% from the sparse one and 5% from the
    compact one. They are computed in parallel, and cached in batches.

    Parameters
    ----------
    geometry : str, Path or Geometry
        A name from `GEOMETRIES`, a geometry file, or a loaded geometry.
    sectors : sequence of int
        The twisted sectors at whose fixed points the roots are counted.
    draws : int
        The number of models. Each sampler's share is rounded down.
    seed : int, default 0
        Determines the models.

    Returns
    -------
    pandas.DataFrame
        A row for each draw, with the columns of `features`, the columns ``su5``, ``mssm`` and ``spectrum_id``
        of `classify`, and the ``sampler``.

    Raises
    ------
    ValueError
        If the result would not fit in memory.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.survey("Z8-I_1_1", [1, 3], 100).sampler.value_counts().to_dict()
    {'uniform': 60, 'sparse': 35, 'compact': 5}
    """
    geometry = load_geometry(geometry)
    sectors = geometry.validate_sectors(sectors)
    draw_count = check_integer("draws", draws, 2)  # the fewest for which a sampler's share is not zero
    check_memory(BYTES_PER_DRAW * draw_count, f"a survey with draws={draw_count:,}")
    counts = {name: draw_count * percentage // 100 for name, percentage in PERCENTAGES_BY_SAMPLER.items()}
    tasks = [(sectors, *task) for task in build_draw_tasks(geometry, counts, check_integer("seed", seed))]
    batches = parallel.run(cached(_survey_batch), tasks, geometry.name, threads=True)
    table = pd.concat(batches, ignore_index=True)
    set_sources(table, [FeatureSource.from_geometry(geometry, sectors)])
    return table


def without_promising(table: pd.DataFrame, geometry: GeometryLike, sectors: Sequence[int]) -> pd.DataFrame:
    """Remove the rows that are the features of a catalogued MSSM-like or SU(5) model.

    Rows are compared in both orders of the two E8s.

    Parameters
    ----------
    table : pandas.DataFrame
        A feature table. If it joins several geometries, only the rows of `geometry` are examined.
    geometry : str, Path or Geometry
        The geometry. Only Z8-I_1_1 and Z12-I_1_1 have a `catalogue`; for any other, no row is removed.
    sectors : sequence of int
        The sectors for which `table` was computed.

    Returns
    -------
    pandas.DataFrame
        The remaining rows, with their index.

    Raises
    ------
    ValueError
        If `table` records other fixed points.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.features(orbifolds.catalogue("Z8-I_1_1", "mssm"), "Z8-I_1_1", [1, 3])
    >>> len(orbifolds.without_promising(table, "Z8-I_1_1", [1, 3]))
    0
    """
    check_instance("table", table, pd.DataFrame)
    geometry = load_geometry(geometry)
    if normalise_geometry_name(geometry.name) not in CATALOGUED_GEOMETRIES:
        return table
    promising_models = join_models([catalogue(geometry, kind) for kind in PROMISING_KINDS])
    promising_keys = hash_rows(features(promising_models, geometry, sectors))
    keys = pd.Series(hash_rows(table.filter(regex=FEATURE_COLUMN_PATTERN)))
    is_of_geometry = match_source_rows(table, FeatureSource.from_geometry(geometry, sectors))
    is_promising = keys.isin(promising_keys).to_numpy() & is_of_geometry
    return table[~is_promising]


def inequivalent_dataset(choices: Sequence[Choice], draws: int, seed: int = 0) -> pd.DataFrame:
    """Build a training set of random models with distinct spectra, none of them MSSM-like or SU(5).

    Parameters
    ----------
    choices : sequence of (Geometry, sequence of int)
        A result of `choose`.
    draws : int
        The number of models that `survey` draws for each geometry.
    seed : int, default 0
        Determines the models.

    Returns
    -------
    pandas.DataFrame
        The joined features, with equally many rows of each geometry, in random order.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.inequivalent_dataset(orbifolds.choose(), 100)
    >>> table.shape[1], float(table["L"].mean())
    (20, 0.5)
    """
    tables = []
    for geometry, sectors in check_choices(choices):
        drawn = survey(geometry, sectors, draws, seed)
        distinct = drawn[~(drawn.su5 | drawn.mssm)].drop_duplicates("spectrum_id")
        tables.append(without_promising(distinct.filter(regex=FEATURE_COLUMN_PATTERN), geometry, sectors))
    return balanced(join_features(tables))


def _compute_census_features(geometry: Geometry, sectors: Sequence[int]) -> pd.DataFrame:
    """Return the features of the census's unpromising models, with a random origin and order of the E8s."""
    models = all_models(geometry)
    rng = np.random.default_rng(0)
    for batch in models.split_batches():
        randomise_frames(batch.vectors, geometry, rng)
    is_promising = all_spectra(geometry)[list(PROMISING_KINDS)].any(axis=1)
    return features(models, geometry, sectors)[~is_promising]


def census_dataset(choices: Sequence[Choice], rows: int = 0) -> pd.DataFrame:
    """Build a training set with a row for each spectrum of the census that is not MSSM-like or SU(5).

    Parameters
    ----------
    choices : sequence of (Geometry, sequence of int)
        A result of `choose`, with geometries that `all_models` supports.
    rows : int, default 0
        If positive, the size of a fixed random sample. The geometries have equal shares until one of them
        has no further rows; no row is repeated.

    Returns
    -------
    pandas.DataFrame
        The joined features, in random order.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> len(orbifolds.census_dataset(orbifolds.choose("Z6-I_1_1", [1]), rows=10))
    10
    """
    row_count = check_integer("rows", rows)
    tables = []
    for geometry, sectors in check_choices(choices):
        table = cached(_compute_census_features)(geometry, sectors)
        tables.append(without_promising(table, geometry, sectors))
    shuffled = join_features(tables).sample(frac=1, random_state=0)
    # The first row of every geometry, then the second of every geometry, and so on.
    interleaved_indices = shuffled.groupby("L").cumcount().to_numpy().argsort(kind="stable")
    selected_indices = np.sort(interleaved_indices[: row_count or None])
    return shuffled.iloc[selected_indices].reset_index(drop=True)
