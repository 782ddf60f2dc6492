"""The spectrum analysis that classification, fields, the census and the searches share."""

import functools

import numpy as np
import pandas as pd

from latentphys.orbifolds._embedding.gauge import compute_gauge_groups
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._lattice.e8 import IntArray
from latentphys.orbifolds._spectra.identifiers import Identifiers, compute_identifiers
from latentphys.orbifolds._spectra.promising import find_promising
from latentphys.orbifolds._spectra.states import compute_massless_states

ANALYSIS_BATCH_SIZE = 1024  # models whose states are held at a time, which take about 20 MB
# The column of `classify` by which the models of each promising kind are inequivalent.
ID_COLUMNS = {"mssm": "mssm_id", "su5": "spectrum_id"}


class SpectrumAnalysis:
    """The gauge groups, massless states and promising spectra of n consistent models.

    Attributes
    ----------
    groups : GaugeGroups
    states : States
    is_su5, is_mssm : numpy.ndarray of bool, shape (n,)
    hypercharges : numpy.ndarray of HYPERCHARGE_DTYPE
        Every MSSM-like hypercharge, sorted by model. Their order within a model depends on the Weyl frame.
    hypercharge_counts : numpy.ndarray of int, shape (n,)
    """

    def __init__(self, vectors: IntArray, geometry: Geometry) -> None:
        self.groups = compute_gauge_groups(vectors, geometry)
        self.states = compute_massless_states(vectors, geometry)
        self.is_su5, self.hypercharges = find_promising(self.states, self.groups)
        self.hypercharge_counts = np.bincount(self.hypercharges["model"], minlength=len(vectors))
        self.is_mssm = self.hypercharge_counts > 0

    @functools.cached_property
    def identifiers(self) -> Identifiers:
        """The hashes of the spectra, which are computed on first use."""
        return compute_identifiers(self.states, self.groups, self.hypercharges)

    @property
    def first_hypercharge_indices(self) -> IntArray:
        """For each MSSM-like model, the index of its first entry in `hypercharges`."""
        indices: IntArray = (self.hypercharge_counts.cumsum() - self.hypercharge_counts)[self.is_mssm]
        return indices

    def get_hypercharge_order(self) -> IntArray:
        """Return the permutation that sorts `hypercharges` independently of the frame.

        Within a model, those with the fewest Higgs pairs come first, and then those with the fewest exotics.
        """
        keys = [self.hypercharges[name] for name in ("exotic_count", "higgs_pairs", "model")]
        order: IntArray = np.lexsort([self.identifiers.hypercharge_ids, *keys])
        return order

    def tabulate_identifiers(self) -> pd.DataFrame:
        """Return the columns ``spectrum_id``, ``su5``, ``mssm`` and ``mssm_id`` of `classify`."""
        spectrum_ids, _, mssm_ids = self.identifiers
        columns = {"spectrum_id": spectrum_ids, "su5": self.is_su5, "mssm": self.is_mssm, "mssm_id": mssm_ids}
        return pd.DataFrame(columns)


def identify_spectra(vectors: IntArray, geometry: Geometry) -> pd.DataFrame:
    """Return `SpectrumAnalysis.tabulate_identifiers` for any number of consistent models."""
    batches = np.split(vectors, range(ANALYSIS_BATCH_SIZE, len(vectors), ANALYSIS_BATCH_SIZE))
    tables = [SpectrumAnalysis(batch, geometry).tabulate_identifiers() for batch in batches]
    return pd.concat(tables, ignore_index=True)


def select_inequivalent(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return the first row of each equivalence class of the promising `kind`, from a table of identifiers."""
    return table[table[kind]].drop_duplicates(ID_COLUMNS[kind])
