"""The census: one model for every inequivalent spectrum of a small geometry.

1. `single_e8` enumerates the embeddings of the space group in one E8.
2. Two embeddings are paired if they satisfy level matching. Pairs that are related by a symmetry of the
   geometry (see `symmetries`) or by the exchange of the E8s have equal spectra, so most of them are skipped.
3. `brothers` adds lattice vectors to each pair, which gives all of its consistent models.
4. The spectra of those models are computed, and one model is kept for each.

Steps 3 and 4 run in cached tasks. A task returns only the indices and identifiers of its distinct models, and
the vectors of the selected models are recomputed at the end. Bundled datasets depend on the order of the
models.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from latentphys import parallel
from latentphys._utils.memory import check_memory
from latentphys._utils.validation import check_choice
from latentphys.cache import cached
from latentphys.orbifolds._embedding.brothers import compute_torsions, find_brothers
from latentphys.orbifolds._embedding.models import BYTES_PER_MODEL, MODEL_SHAPE, Models
from latentphys.orbifolds._embedding.single_e8 import enumerate_embeddings, estimate_embedding_count
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._lattice.e8 import IntArray
from latentphys.orbifolds._search.symmetries import find_embedding_orbits, find_orbit_minima, find_symmetries
from latentphys.orbifolds._spectra.analysis import identify_spectra, select_inequivalent

CensusKind = Literal["all", "mssm", "su5"]
CENSUS_KINDS: tuple[CensusKind, ...] = get_args(CensusKind)

# These limits keep a census within about an hour and 4 GB.
MAX_CYCLIC_EMBEDDINGS = 10_000_000
MAX_NONCYCLIC_EMBEDDINGS = 500_000
MAX_CLASSIFIED_MODELS = 40_000_000
BYTES_PER_EMBEDDING = 400
MODELS_PER_TASK = 100_000


@dataclass(frozen=True)
class PairTask:
    """Pairs of single-E8 embeddings: each of `first_rows` with a contiguous range of `second_rows`."""

    geometry: Geometry
    first_rows: IntArray  # (n, free rows, 8)
    second_rows: IntArray  # (m, free rows, 8)
    partner_starts: IntArray  # (n,) the start of each range
    partner_counts: IntArray  # (n,) its length

    def build_models(self) -> IntArray:
        """Return the vectors of every brother of every pair, in a reproducible order."""
        ranges = zip(self.partner_starts, self.partner_counts, strict=True)
        partners = np.concatenate([np.arange(start, start + count) for start, count in ranges])
        rows = np.dstack(
            [np.repeat(self.first_rows, self.partner_counts, axis=0), self.second_rows[partners]]
        )
        return find_brothers(rows, self.geometry).vectors


def _estimate_model_count(geometry: Geometry) -> float:
    """Estimate the number of models whose spectra the census computes."""
    orders = geometry.orders[geometry.free_rows]
    # Level matching fixes one residue for each i ≤ j. That of i = j is even, and so takes N_i values too.
    matching_fraction = 1 / np.gcd.outer(orders, orders)[np.triu_indices(len(orders))].prod()
    pair_count = estimate_embedding_count(geometry) ** 2 / 2 * matching_fraction

    # A symmetry is determined by the images of the basis elements, so the product of their orbit sizes
    # estimates the order of the group. As a rule of thumb, skipping images saves its square root.
    elements, permutations = find_symmetries(geometry)
    images_by_element = np.ascontiguousarray(permutations.T)
    orbit_minima = find_orbit_minima(images_by_element)
    orbit_sizes = np.bincount(orbit_minima)[orbit_minima]
    is_basis_element = elements.sum(axis=1) == 1  # one coefficient is 1, and the others are 0
    group_order = orbit_sizes[is_basis_element].prod()
    return float(pair_count * compute_torsions(geometry).brother_count / group_order**0.5)


def _check_feasibility(geometry: Geometry) -> None:
    """Raise ValueError, before any enumeration, if the census of `geometry` is too large or not defined."""
    embedding_count = estimate_embedding_count(geometry)
    max_embeddings = MAX_CYCLIC_EMBEDDINGS if geometry.is_cyclic else MAX_NONCYCLIC_EMBEDDINGS
    if embedding_count > max_embeddings:
        cause = f"about {embedding_count:.0e} embeddings in one E8, and the limit is {max_embeddings:.0e}"
    elif (geometry.orders[geometry.fractional_rows] > 1).any():
        cause = "roto-translations that carry a fraction of a nonzero Wilson line"
    elif (model_count := _estimate_model_count(geometry)) > MAX_CLASSIFIED_MODELS:
        cause = f"about {model_count:.0e} models to classify, and the limit is {MAX_CLASSIFIED_MODELS:.0e}"
    else:
        check_memory(BYTES_PER_EMBEDDING * embedding_count, f"the census of {geometry.name}")
        return
    raise ValueError(f"{geometry.name} has no census: it has {cause}; use search_models or draw_models")


def _build_tasks(geometry: Geometry) -> list[PairTask]:
    """Pair the representatives of each orbit with all matching embeddings of that orbit and of later ones.

    A symmetry maps any pair to one whose first embedding is a representative. Exchanging the E8s then puts
    the earlier orbit first.
    """
    embeddings = enumerate_embeddings(geometry)
    orbits = find_embedding_orbits(embeddings.rows, geometry)

    # Sorted by residue and then by orbit, the partners of an embedding are a contiguous range.
    # The key residue * key_base + orbit has that order, and lets a binary search find the range.
    key_base = len(orbits.indices)
    order = np.lexsort([orbits.indices, embeddings.residues])
    sorted_keys = embeddings.residues[order] * key_base + orbits.indices[order]
    sorted_rows = embeddings.rows[order]

    # Representatives with equal partner residues become adjacent, so a task needs a short slice of the rows.
    representatives = np.flatnonzero(orbits.is_representative)
    representatives = representatives[np.argsort(embeddings.partner_residues[representatives], kind="stable")]
    residue_keys = embeddings.partner_residues[representatives] * key_base
    starts = np.searchsorted(sorted_keys, residue_keys + orbits.indices[representatives])
    ends = np.searchsorted(sorted_keys, residue_keys + key_base)
    has_partners = ends > starts
    representatives, starts, ends = representatives[has_partners], starts[has_partners], ends[has_partners]

    model_counts = (ends - starts) * compute_torsions(geometry).brother_count
    task_numbers = model_counts.cumsum() // MODELS_PER_TASK
    tasks = []
    for indices in np.split(np.arange(len(representatives)), np.flatnonzero(np.diff(task_numbers)) + 1):
        offset = starts[indices].min()
        task = PairTask(
            geometry,
            first_rows=embeddings.rows[representatives[indices]],
            second_rows=sorted_rows[offset : ends[indices].max()],
            partner_starts=starts[indices] - offset,
            partner_counts=ends[indices] - starts[indices],
        )
        tasks.append(task)
    return tasks


def _select_models(table: pd.DataFrame, kind: CensusKind) -> pd.DataFrame:
    """Return one row for each equivalence class of `kind`, in the order of `table`."""
    if kind != "all":
        return select_inequivalent(table, kind)
    # Models with one `spectrum_id` differ in their U(1) charges, so only some of them may be promising.
    promising_first = table.sort_values(["mssm", "su5"], ascending=False)
    return promising_first.drop_duplicates("spectrum_id").sort_index()


def _run_task(task: PairTask) -> pd.DataFrame:
    """Return the identifiers and the ``model_index`` of those models of `task` that any kind may select."""
    table = identify_spectra(task.build_models(), task.geometry)
    indices = np.unique(np.concatenate([_select_models(table, kind).index for kind in CENSUS_KINDS]))
    return table.iloc[indices].assign(model_index=indices.astype(np.int32)).reset_index(drop=True)


def _run_census(geometry: Geometry, kind: CensusKind) -> tuple[pd.DataFrame, list[PairTask]]:
    """Return the selected models as rows of `_run_task` with their ``task_index``, and the tasks."""
    kind = check_choice("kind", kind, CENSUS_KINDS)
    _check_feasibility(geometry)
    tasks = _build_tasks(geometry)
    arguments = [(task,) for task in tasks]
    results = parallel.run(cached(_run_task), arguments, f"tasks of {geometry.name}", threads=True)
    tables = [result.assign(task_index=np.int32(index)) for index, result in enumerate(results)]
    return _select_models(pd.concat(tables, ignore_index=True), kind).reset_index(drop=True), tasks


def all_spectra(geometry: GeometryLike, kind: CensusKind = "all") -> pd.DataFrame:
    """Return the identifiers of `all_models`, without the memory that the models take.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        A geometry that is small enough for a census; see `all_models`.
    kind : {"all", "mssm", "su5"}, default "all"
        Which models to list; see `all_models`.

    Returns
    -------
    pandas.DataFrame
        The columns ``spectrum_id``, ``su5``, ``mssm`` and ``mssm_id`` of `classify`, for each of those
        models.

    Raises
    ------
    ValueError
        If the census of `geometry` exceeds the limits.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> len(orbifolds.all_spectra("Z6-I_1_1")), len(orbifolds.all_spectra("Z6-I_1_1", "mssm"))
    (4522, 30)
    """
    table, _ = _run_census(load_geometry(geometry), kind)
    return table.drop(columns=["model_index", "task_index"])


def all_models(geometry: GeometryLike, kind: CensusKind = "all") -> Models:
    """Return one model for every inequivalent spectrum of a small geometry.

    Finished tasks are cached, so an interrupted census continues, and another `kind` needs no new spectra.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        One of the 87 geometries within the limits of ``docs/census.md``. Among the cyclic ones, those exclude
        Z6-II and Z8-II.
    kind : {"all", "mssm", "su5"}, default "all"
        ``"all"`` gives one model for each ``spectrum_id``, an MSSM-like or SU(5) one if there is any.
        ``"mssm"`` gives one for each ``mssm_id``, of which a spectrum can have several. ``"su5"`` gives the
        SU(5) models.

    Returns
    -------
    Models
        The models, labelled ``census_0_INDEX``. Each takes 0.6 kB.

    Raises
    ------
    ValueError
        If the census of `geometry` exceeds the limits or the memory.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.all_models("Z6-I_1_1", "mssm")
    Models(30 of Z6-I_1_1)
    """
    geometry = load_geometry(geometry)
    table, tasks = _run_census(geometry, kind)
    check_memory(BYTES_PER_MODEL * len(table), f"the {len(table):,} models of {geometry.name}")
    vectors = np.empty((len(table), *MODEL_SHAPE), np.int32)
    for _, rows in table.groupby("task_index"):
        vectors[rows.index] = tasks[rows["task_index"].iloc[0]].build_models()[rows["model_index"]]
    labels = [f"census_0_{index}" for index in table.index]  # as `provenance` reads them, with the seed 0
    source = "" if len(table) else "the complete census"  # an empty result shows its origin
    return Models(vectors, labels, geometry, source)
