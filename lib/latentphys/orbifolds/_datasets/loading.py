"""Training sets by name or by file."""

from pathlib import Path

import pandas as pd

from latentphys import paths
from latentphys._utils.validation import check_integer, check_path
from latentphys.orbifolds._datasets.inequivalent import census_dataset, inequivalent_dataset
from latentphys.orbifolds._datasets.published import build_published_dataset
from latentphys.orbifolds._features.choices import choose
from latentphys.orbifolds._features.table_file import read_features
from latentphys.orbifolds._features.tables import balanced

DATASETS = ("", "census", "published", "published-exact")
"""The names of the datasets that `load_dataset` builds. It reads any other name as a file."""


def load_dataset(datasetname: str | Path = "", draws: int = 300_000, rows: int = 0) -> pd.DataFrame:
    """Read a feature table from a file, or build one of the paper's two geometries.

    The steps that build a table are cached. The census, on which three of them rest, takes a few minutes.

    Parameters
    ----------
    datasetname : str or Path, optional
        A file that `read_features` accepts, or one of

        - "" (default): `inequivalent_dataset` of `draws` random models of each geometry;
        - "census": `census_dataset`, which has every unpromising spectrum;
        - "published": the training set behind the authors' log, rebuilt as closely as public information
          allows, with the rounding error of `compute_published_features`. It serves to reproduce the paper.
          Its size and its histogram of U(1) factors are the authors'. The choice of the models, the lattice
          vectors in their shifts and Wilson lines, and the removal of rare values are ours;
        - "published-exact": the same models with exact features.
    draws : int, default 300,000
        The number of random models of each geometry, for the default dataset.
    rows : int, default 0
        If positive, the largest number of rows. They are a fixed random sample with equally many of each
        geometry, except that "census" continues with Z12-I once Z8-I has no further rows.

    Returns
    -------
    pandas.DataFrame
        The feature table. Those that are built have 20 columns, of which L is 0 for Z8-I and 1 for Z12-I.

    Raises
    ------
    FileNotFoundError
        If `datasetname` is neither one of `DATASETS` nor a file.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.load_dataset(draws=100, rows=50).shape
    (50, 20)
    """
    path = check_path("datasetname", datasetname)
    draw_count = check_integer("draws", draws)
    row_count = check_integer("rows", rows)
    match datasetname:
        case "":
            table = inequivalent_dataset(choose(), draw_count)
        case "census":
            return census_dataset(choose(), row_count)
        case "published":
            table = build_published_dataset("floating-point")
        case "published-exact":
            table = build_published_dataset("exact")
        case _:
            table = read_features(paths.find(path, f"; datasetname must be a file or one of {DATASETS}"))
    return balanced(table, row_count) if row_count else table
