"""The public functions of the searches for MSSM-like and SU(5) models."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentphys import paths, storage
from latentphys._utils.progress import progress
from latentphys._utils.validation import check_callable, check_integer, ensure_list
from latentphys.cache import UncacheableError, compute_key
from latentphys.orbifolds._embedding.consistency import check_models
from latentphys.orbifolds._embedding.models import (
    MODEL_SHAPE,
    Models,
    check_models_type,
    join_models,
    resolve_geometry,
)
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, SHIFT_COUNT, Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._search.catalogues import PROMISING_KINDS
from latentphys.orbifolds._search.guided import (
    EntryKind,
    SearchProblem,
    SearchState,
    evaluate_condition,
    initialise_search,
    run_search_round,
)
from latentphys.orbifolds._search.random_search import MAX_DRAWS, draw_promising_models
from latentphys.orbifolds._spectra.analysis import select_inequivalent
from latentphys.orbifolds._spectra.classification import classify

CHECKPOINT_INTERVAL = 500_000  # candidates
MAX_COMPRESSED_ARCHIVE = 10_000  # entries; a larger checkpoint takes too long to compress
LABEL_PATTERN = r"^(?P<sampler>[a-z]+)_(?P<seed>\d+)_(?P<draw>\d+)$"


class SearchProgress(NamedTuple):
    """The totals of a guided search after one of its rounds."""

    candidate_count: int
    computed_spectrum_count: int
    mssm_spectrum_count: int


def _build_problem(
    geometry: Geometry, seed: int, start: Models, shift: Models | None, off: int | Sequence[int]
) -> SearchProblem:
    """Validate the options of a guided search."""
    check_models(start, geometry)
    lines = [
        check_integer("a Wilson line in `off`", line, 1, ROW_COUNT - SHIFT_COUNT) for line in ensure_list(off)
    ]
    is_off = np.isin(geometry.same_as, geometry.same_as[[SHIFT_COUNT + line - 1 for line in lines]])

    template = np.zeros((1, *MODEL_SHAPE), np.int32)
    fixed_row_count = 0
    if shift is not None:
        if len(check_models_type(shift, "`shift`")) != 1:
            raise ValueError(f"`shift` must be one model, such as models[0], but has {len(shift)}")
        check_models(shift, geometry)
        fixed_row_count = 1 if geometry.is_cyclic else SHIFT_COUNT
        template[:, :fixed_row_count] = shift.vectors[:, :fixed_row_count]

    is_fixed = is_off | (np.arange(ROW_COUNT) < fixed_row_count)
    conflicting = start[(start.vectors != template)[:, is_fixed].any(axis=(1, 2))]
    if len(conflicting):
        raise ValueError(
            f"the start model {conflicting.labels[0]!r} has another shift, or a Wilson line that is off"
        )
    restricted_geometry = dataclasses.replace(geometry, orders=np.where(is_off, 1, geometry.orders))
    return SearchProblem(geometry, restricted_geometry, template, fixed_row_count, start.vectors, seed)


def _get_checkpoint_path(problem: SearchProblem) -> Path | None:
    try:
        return paths.cache() / f"{compute_key(initialise_search, problem)}.npz"
    except UncacheableError as cause:
        warnings.warn(f"this search keeps no checkpoint, because {cause}", stacklevel=4)
        return None


def _run_guided_search(problem: SearchProblem, candidate_count: int) -> SearchState:
    """Return the state after at least `candidate_count` candidates, continuing from the checkpoint."""
    path = _get_checkpoint_path(problem)
    checkpoint = storage.load_entry(path, "search") if path else None
    state = SearchState(**checkpoint) if checkpoint else initialise_search(problem)
    stage_ends = [*range(0, candidate_count, CHECKPOINT_INTERVAL), candidate_count]
    for stage_end in progress(
        [end for end in stage_ends if end > state.candidate_count], problem.geometry.name
    ):
        while state.candidate_count < stage_end:
            run_search_round(state, problem)
        if path:
            storage.save_entry(
                path, "search", vars(state), compress=len(state.archive) < MAX_COMPRESSED_ARCHIVE
            )
    return state


def _extract_models(
    state: SearchState, problem: SearchProblem, start_labels: list[str], candidate_count: int
) -> dict[str, Models]:
    """Return the archived models among the start models and the first `candidate_count` candidates."""
    archive = state.archive
    labels = [
        start_labels[index] if index < 0 else f"guided_{problem.seed}_{index}"
        for index in archive["candidate"]
    ]
    models = Models(state.vectors, labels, problem.geometry)
    is_repeated = archive.duplicated(["kind", "spectrum_id", "mssm_id"])
    is_requested = (archive["candidate"] < candidate_count) & ~is_repeated
    return {
        "mssm": models[is_requested & archive["is_target"]],
        "su5": models[is_requested & (archive["kind"] == EntryKind.SU5)],
    }


def _explain_empty_results(results: dict[str, Models], geometry: Geometry, effort: str) -> dict[str, Models]:
    """Record in each empty list of `results` what was tried."""
    source = f"a search of {effort}, which does not show that there is none"
    return {kind: models or Models([], None, geometry, source) for kind, models in results.items()}


def search_models(
    geometry: GeometryLike,
    draws: int | Mapping[str, int],
    seed: int = 0,
    *,
    start: Models | None = None,
    shift: Models | None = None,
    off: int | Sequence[int] = (),
    where: Callable[[pd.DataFrame], Any] | None = None,
) -> dict[str, Models]:
    """Search a geometry for inequivalent MSSM-like and SU(5) models.

    The result depends on the arguments only, and not on the number of workers. Progress is cached, so a
    repeated call continues an interrupted search, and a larger `draws` extends a finished one.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        The geometry; see `load_geometry`.
    draws : int or mapping of str to int
        The number of candidates of a guided search, which varies the MSSM-like models that it finds. A
        mapping such as ``{"sparse": 10**6}`` instead gives the number of independent draws of each sampler of
        `draw_models`. The limit is 10^10.
    seed : int, default 0
        The seed of the search.
    start : Models, optional
        Consistent models that the guided search varies from its first round. The promising ones are returned.
    shift : Models, optional
        One consistent model whose shifts V1 and V2 the guided search keeps.
    off : int or sequence of int, optional
        The Wilson lines, numbered 1 to 6, that the guided search leaves zero, with those identified with
        them.
    where : callable, optional
        A condition such as ``lambda table: table.higgs_pairs == 1``. It receives rows of `classify` for
        MSSM-like models, and returns a Boolean for each that depends on that row alone. Only the MSSM-like
        models that satisfy it are returned, and the guided search steers towards them. It does not affect
        ``"su5"``.

    Returns
    -------
    dict of str to Models
        ``"mssm"`` has one model for each ``mssm_id`` of `classify`, and ``"su5"`` one SU(5) model for each
        ``spectrum_id``, in the order of discovery. Both are lower bounds: either may be empty although such
        models exist.

    Raises
    ------
    ValueError
        If a model is inconsistent, `start` contradicts `shift` or `off`, or one of those three is combined
        with independent draws.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> models = orbifolds.search_models("Z12-I_1_1", 8000)["mssm"]
    >>> print(len(models) > 0, orbifolds.classify(models).mssm.all())
    True True
    >>> models = orbifolds.search_models("Z12-I_1_1", 8000, where=lambda table: table.higgs_pairs < 5)["mssm"]
    >>> print(orbifolds.classify(models).higgs_pairs.max() < 5)
    True
    """
    geometry = load_geometry(geometry)
    seed = check_integer("seed", seed)
    if where is not None:
        check_callable("where", where)
    if isinstance(draws, Mapping):
        if start is not None or shift is not None or ensure_list(off):
            raise ValueError("`start`, `shift` and `off` guide a search: give `draws` as one number")
        results = merge_searches([{"drawn": draw_promising_models(geometry, draws, seed)}], geometry)
        if where is not None:
            results["mssm"] = results["mssm"][evaluate_condition(where, classify(results["mssm"], geometry))]
        return _explain_empty_results(results, geometry, f"{int(sum(draws.values())):,} random draws")

    candidate_count = check_integer("draws", draws, 1, MAX_DRAWS)
    start = Models([]) if start is None else check_models_type(start, "`start`")
    problem = dataclasses.replace(_build_problem(geometry, seed, start, shift, off), condition=where)
    state = _run_guided_search(problem, candidate_count)
    results = _extract_models(state, problem, start.labels, candidate_count)
    return _explain_empty_results(results, geometry, f"{candidate_count:,} candidates")


def trace_search(geometry: GeometryLike, draws: int, seed: int = 0) -> Iterator[SearchProgress]:
    """Run the guided search of `search_models` without its cache, and yield its totals after each round.

    This measures the search, for a comparison with other methods.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        The geometry; see `load_geometry`.
    draws : int
        The search ends with the first round that reaches this number of candidates.
    seed : int, default 0
        The seed of the search.

    Returns
    -------
    iterator of tuple of int
        The named tuples ``(candidate_count, computed_spectrum_count, mssm_spectrum_count)``. The last entry
        is the number of distinct ``spectrum_id`` among the MSSM-like models.

    Raises
    ------
    ValueError
        If `draws` or `seed` is not an integer in its range.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> next(orbifolds.trace_search("Z12-I_1_1", 8000)).candidate_count
    4096
    """
    candidate_count = check_integer("draws", draws, 1, MAX_DRAWS)
    problem = _build_problem(load_geometry(geometry), check_integer("seed", seed), Models([]), None, ())

    def run_rounds() -> Iterator[SearchProgress]:
        state = initialise_search(problem)
        while state.candidate_count < candidate_count:
            run_search_round(state, problem)
            spectrum_ids = state.archive.loc[state.archive["kind"] == EntryKind.MSSM, "spectrum_id"]
            yield SearchProgress(state.candidate_count, state.spectrum_count, spectrum_ids.nunique())

    return run_rounds()


def merge_searches(
    searches: Sequence[Mapping[str, Models]], geometry: GeometryLike | None = None
) -> dict[str, Models]:
    """Merge several results of `search_models`, keeping the first of equivalent models.

    Parameters
    ----------
    searches : sequence of dict of str to Models
        Results for one geometry, such as those of different seeds, options or machines.
    geometry : str, pathlib.Path or Geometry, optional
        Their geometry. The default is the one that the models name.

    Returns
    -------
    dict of str to Models
        ``"mssm"`` with one model for each ``mssm_id``, and ``"su5"`` with one for each ``spectrum_id``.

    Raises
    ------
    TypeError
        If `searches` is not a non-empty list of such results.
    ValueError
        If a model is inconsistent or belongs to another geometry.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> result = {"mssm": orbifolds.catalogue("Z8-I_1_1", "mssm")[:10]}
    >>> orbifolds.merge_searches([result, result])["mssm"]
    Models(10 of Z8-I_1_1)
    """
    is_list = isinstance(searches, Sequence) and all(
        isinstance(result, Mapping) and result for result in searches
    )
    if not (is_list and searches):
        raise TypeError("`searches` must be a list of results of search_models, such as [first, second]")
    model_lists = [
        check_models_type(models, "each value in `searches`") for r in searches for models in r.values()
    ]
    geometry = resolve_geometry(max(model_lists, key=lambda models: bool(models.geometry_name)), geometry)
    table = pd.concat([classify(models, geometry) for models in model_lists], ignore_index=True)
    joined = join_models([Models(models.vectors, models.labels, geometry) for models in model_lists])
    return {kind: joined[select_inequivalent(table, kind).index.to_numpy()] for kind in PROMISING_KINDS}


def provenance(models: Models) -> pd.DataFrame:
    """Return the origin that the label of each drawn or searched model records.

    Parameters
    ----------
    models : Models
        Results of `draw_models`, `search_models` or `catalogue`.

    Returns
    -------
    pandas.DataFrame
        The ``sampler``, ``seed`` and index ``draw`` of each model; missing values for other labels. The
        sampler is ``"guided"`` for a guided search and ``"census"`` for the census.

    Raises
    ------
    TypeError
        If `models` is not `Models`.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.provenance(orbifolds.draw_models("Z3_1_1", 1, seed=2, start=7))
       sampler  seed  draw
    0  uniform     2     7
    """
    table = pd.Series(check_models_type(models).labels, dtype=str).str.extract(LABEL_PATTERN)
    dtype = "Int64" if table["draw"].isna().any() else "int64"
    return table.astype({"seed": dtype, "draw": dtype})
