"""A summary of the massless spectrum of each of many models."""

import numpy as np
import pandas as pd

from latentphys import parallel
from latentphys.orbifolds._embedding.consistency import check_models
from latentphys.orbifolds._embedding.gauge import GaugeGroups, compute_gauge_groups, format_products
from latentphys.orbifolds._embedding.models import Models, resolve_geometry
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike
from latentphys.orbifolds._lattice.e8 import DIMENSION, BoolArray, IntArray
from latentphys.orbifolds._spectra.analysis import ANALYSIS_BATCH_SIZE, SpectrumAnalysis
from latentphys.orbifolds._spectra.multiplets import is_anomaly_free
from latentphys.orbifolds._spectra.promising import find_promising_e8s


def _format_hidden_groups(groups: GaugeGroups, hypercharges: np.ndarray) -> list[str]:
    """Return, for each of `hypercharges`, the name of all simple factors but colour and weak isospin."""
    models, e8s = hypercharges["model"], hypercharges["visible_e8"]
    codes = groups.encode_factors()[models]
    for name in ("colour_root_1", "weak_root"):
        codes[np.arange(len(models)), e8s, groups.factor_of_root[models, e8s, hypercharges[name]]] = 0
    return format_products(codes.reshape(-1, DIMENSION))


def _expand_counts(values: IntArray, is_mssm: BoolArray) -> pd.arrays.IntegerArray:
    """Return a column with `values` in the rows of the MSSM-like models, and missing values elsewhere."""
    column = np.zeros(len(is_mssm), np.int64)
    column[is_mssm] = values
    return pd.arrays.IntegerArray(column, mask=~is_mssm)


def tabulate_models(vectors: IntArray, geometry: Geometry) -> pd.DataFrame:
    """Return the table of `classify` for a batch of models that are known to be consistent."""
    analysis = SpectrumAnalysis(vectors, geometry)
    hypercharges = analysis.hypercharges[analysis.get_hypercharge_order()[analysis.first_hypercharge_indices]]
    hidden_groups = np.full(len(vectors), None, dtype=object)
    hidden_groups[analysis.is_mssm] = _format_hidden_groups(analysis.groups, hypercharges)
    columns = {
        "gauge_group": pd.array(analysis.groups.format_names(), dtype="str"),
        "u1_count": analysis.groups.count_u1_factors(),
        "state_count": np.diff(analysis.states.offsets),
        "anomaly_free": is_anomaly_free(analysis.states.momenta, analysis.states.offsets),
        "su5": analysis.is_su5,
        "mssm": analysis.is_mssm,
        "spectrum_id": analysis.identifiers.spectrum_ids,
        "mssm_id": analysis.identifiers.mssm_ids,
        "hypercharge_count": analysis.hypercharge_counts,
        "hidden_group": pd.array(hidden_groups, dtype="str"),
        "higgs_pairs": _expand_counts(hypercharges["higgs_pairs"], analysis.is_mssm),
        "exotic_count": _expand_counts(hypercharges["exotic_count"], analysis.is_mssm),
    }
    return pd.DataFrame(columns, copy=False)


def _classify_batch(models: Models, geometry: Geometry) -> pd.DataFrame:
    check_models(models, geometry)
    return tabulate_models(models.vectors, geometry)


def classify(models: Models, geometry: GeometryLike | None = None) -> pd.DataFrame:
    """Summarise the massless spectrum of each model.

    ``docs/fields.md`` defines MSSM-like models, SU(5) models and their equivalence in full.

    Parameters
    ----------
    models : Models
        Consistent models; see `check_consistency`.
    geometry : str, pathlib.Path or Geometry, optional
        Their geometry. The default is the one that `models` name.

    Returns
    -------
    pandas.DataFrame
        One row for each model, with these columns:

        ``gauge_group``, ``u1_count``
            The non-Abelian group, with a bar between the two E8s, and the number of U(1) factors.
        ``state_count``, ``anomaly_free``
            The number of left-chiral states, and whether Green-Schwarz cancellation holds.
        ``su5``, ``mssm``
            Whether the model has three generations of SU(5), and whether it is MSSM-like.
        ``spectrum_id``
            A 64-bit hash of the gauge group and the multiplicities of the non-Abelian representations.
        ``mssm_id``
            A 64-bit hash that also compares the absolute hypercharges, for the set of all hypercharges of the
            model. It is 0 unless the model is MSSM-like.
        ``hypercharge_count``
            The number of hypercharges for which the model is MSSM-like.
        ``hidden_group``
            The simple factors other than colour and weak isospin, such as ``"SO(10) x SU(2)"``, or ``"1"``.
        ``higgs_pairs``, ``exotic_count``
            The number of pairs of doublets with Y = ±1/2 beyond the leptons, and the number of all other
            vector-like multiplets except neutral singlets. Both include the dimensions under the hidden
            group. They refer to hypercharge 0, which has the fewest Higgs pairs.

        The last three columns are missing values unless the model is MSSM-like.

    Raises
    ------
    TypeError
        If `models` is not `Models`.
    ValueError
        If a model is inconsistent or belongs to another geometry.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> standard = orbifolds.Models("V = (1/3, 1/3, -2/3, 0^5)(0^8)", geometry_name="Z3_1_1")
    >>> orbifolds.classify(standard).gauge_group[0]
    'E6 x SU(3) | E8'
    """
    geometry = resolve_geometry(models, geometry)
    tasks = [(batch, geometry) for batch in models.split_batches(ANALYSIS_BATCH_SIZE)]
    return pd.concat(parallel.run(_classify_batch, tasks, "spectra", threads=True), ignore_index=True)


def has_promising_group(models: Models, geometry: GeometryLike | None = None) -> BoolArray:
    """Return which E8s of each model have a gauge group that allows an MSSM-like or SU(5) spectrum.

    The test computes no spectrum, so it is a fast necessary condition for ``mssm`` and ``su5`` of `classify`.

    Parameters
    ----------
    models : Models
        Consistent models.
    geometry : str, pathlib.Path or Geometry, optional
        Their geometry. The default is the one that `models` name.

    Returns
    -------
    numpy.ndarray of bool, shape (len(models), 2)
        Whether each E8 has an SU(5) factor, or an SU(3) x SU(2) that one of its roots completes to an SU(5).

    Raises
    ------
    TypeError
        If `models` is not `Models`.
    ValueError
        If a model is inconsistent or belongs to another geometry.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> print(orbifolds.has_promising_group(orbifolds.catalogue("Z8-I_1_1", "mssm")).any(axis=1).all())
    True
    """
    geometry = resolve_geometry(models, geometry)
    check_models(models, geometry)
    return find_promising_e8s(compute_gauge_groups(models.vectors, geometry))
