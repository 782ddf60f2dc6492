"""The feature vector of Eq. 8, in exact integer arithmetic."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_boolean
from latentphys.orbifolds._embedding.consistency import check_models
from latentphys.orbifolds._embedding.gauge import compute_gauge_groups, count_roots
from latentphys.orbifolds._embedding.models import Models, resolve_geometry
from latentphys.orbifolds._features.choices import choose
from latentphys.orbifolds._features.columns import GLOBAL_COLUMNS
from latentphys.orbifolds._features.source import FeatureSource, set_sources
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike
from latentphys.orbifolds._lattice.e8 import IntArray


def build_feature_table(
    values: IntArray, geometry: Geometry, sectors: Sequence[int], floating_point: bool = False
) -> pd.DataFrame:
    """Name the columns of `values`, and record their `FeatureSource`."""
    point_counts = geometry.sectors()
    local_columns = [
        f"N_{position}_{point + 1}_{e8}"
        for position, sector in enumerate(sectors, start=1)
        for point in range(point_counts[sector])
        for e8 in (1, 2)
    ]
    table = pd.DataFrame(values, columns=[*GLOBAL_COLUMNS, *local_columns], copy=False)
    set_sources(table, [FeatureSource.from_geometry(geometry, sectors, floating_point)])
    return table


def features(
    models: Models,
    geometry: GeometryLike | None = None,
    sectors: int | Sequence[int] | None = None,
    labelled: bool = False,
) -> pd.DataFrame:
    """Compute the feature vector of each model.

    Parameters
    ----------
    models : Models
        Consistent models; see `check_consistency`.
    geometry : str, pathlib.Path or Geometry, optional
        Their geometry. The default is the one that `models` name.
    sectors : int or sequence of int, optional
        The sectors at whose fixed points roots are counted; see `Geometry.sectors`. The default is the
        paper's choice, which exists for Z8-I_1_1 and Z12-I_1_1 only.
    labelled : bool, default False
        Whether the models' labels are the index, which `write_features`, `join_features` and `success` keep.

    Returns
    -------
    pandas.DataFrame
        One row of int16 for each model. ``U1`` is the number of U(1) factors, and ``N1`` and ``N2`` count the
        roots of the 4D gauge group in each E8. ``N_s_f_a`` counts the roots of E8 number a that are invariant
        under the constructing element (Eq. 7) and the centraliser of the f-th fixed point of the s-th of
        `sectors`. ``attrs["sources"]`` records the geometry and the fixed points.

    Raises
    ------
    TypeError
        If `models` is not `Models`.
    ValueError
        If a model is inconsistent or belongs to another geometry, or a sector does not exist.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> standard = orbifolds.Models("V = (1/3, 1/3, -2/3, 0^5)(0^8)", geometry_name="Z3_1_1")
    >>> orbifolds.features(standard, sectors=[1]).iloc[:, :5]
       U1  N1   N2  N_1_1_1  N_1_1_2
    0   0  78  240       78      240
    """
    geometry = resolve_geometry(models, geometry)
    sectors = choose(geometry)[0][1] if sectors is None else geometry.validate_sectors(sectors)
    labelled = check_boolean("labelled", labelled)
    check_models(models, geometry)
    batches = []
    for batch in models.split_batches():
        u1_counts = compute_gauge_groups(batch.vectors, geometry).count_u1_factors().astype(np.int16)
        root_counts = count_roots(batch.vectors, geometry, sectors)
        batches.append(
            np.column_stack([u1_counts, root_counts.reshape(len(batch), 2 * root_counts.shape[1])])
        )
    table = build_feature_table(np.vstack(batches), geometry, sectors)
    return table.set_axis(pd.Index(models.labels, name="label")) if labelled else table
