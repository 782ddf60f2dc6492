"""The guided search, an evolutionary search that relies on MSSM-like models having MSSM-like neighbours.

The search keeps an *archive* of the inequivalent promising models that it has found. Each round has five
steps:

1. Plan. Most candidates are a *move* applied to a *parent* from the archive; the others are fresh random
   draws. A move adds a few roots, divided by the order, to one shift or Wilson line, or replaces its part in
   an E8 by such a sum. It also adds lattice vectors, so a move of no roots can give a brother model. Colour
   and weak isospin stay unbroken. In a *coupled* move the other rows change by multiples of the same vector.
   That is a move of one row after a random change of the origin and of the basis of the space group.
2. Propose. The moves are applied, and each candidate gets its gauge group and its fingerprints.
3. Filter. A spectrum costs much more than a move, so it is computed only if the gauge group is promising and
   the fingerprints have not been unsuccessful too often.
4. Classify. Candidates join the archive if their promising spectrum is new, or new in their family.
5. Learn. Moves are rewarded for their new models, and successful fingerprints are cleared.

MSSM-like models with the same fingerprint of the visible E8 form a *family*. The search is deterministic:
the seed and the number of earlier candidates fix the random numbers of each round and of each move.

The *targets* are the MSSM-like models that satisfy the user's condition, or all of them if there is none.
They are the preferred parents and earn the rewards, so the search spreads among the neighbours of its
targets.
"""

import enum
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys import parallel
from latentphys._utils.jit import kernel
from latentphys.orbifolds._embedding.gauge import compute_gauge_groups
from latentphys.orbifolds._embedding.row_proposals import (
    DIRECTION_FIELDS,
    MOVE_DTYPE,
    SIZE_FIELDS,
    VISIBLE_FIELDS,
    MoveKind,
)
from latentphys.orbifolds._embedding.sampling import apply_moves
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._lattice.e8 import BoolArray, IntArray
from latentphys.orbifolds._search.fingerprints import FINGERPRINT_COUNT, WHOLE_MODEL, compute_fingerprints
from latentphys.orbifolds._spectra.analysis import ANALYSIS_BATCH_SIZE, SpectrumAnalysis
from latentphys.orbifolds._spectra.classification import tabulate_models
from latentphys.orbifolds._spectra.promising import find_promising_e8s

type FloatArray = NDArray[np.float64]
type Condition = Callable[[pd.DataFrame], Any]  # maps a table of `classify` to a Boolean for each row

# The values below were tuned on Z2xZ4_1_1, Z3xZ6_2_1, Z8-I_1_1 and Z12-I_1_1. Costs are in units of one
# move, and the *hit rate* is the recent reward per cost.
MIN_ROUND_SIZE = 4096  # candidates; a round grows by one for every two archived models
VISIBLE_ROOT_COUNTS = (0, 1, 3)  # the sizes of moves in the visible E8
HIDDEN_ROOT_COUNTS = (0, 1, 2, 8)  # and in the other E8
MOVE_SIZES = tuple(
    itertools.product((MoveKind.ADD, MoveKind.REPLACE), VISIBLE_ROOT_COUNTS, HIDDEN_ROOT_COUNTS)
)
FRESH_DRAW_SHARE = 0.05  # of the candidates, once there is a parent
SPECTRUM_COST = 8
NEW_FAMILY_REWARD = 30  # any other new model has the reward 1
STATISTICS_DECAY = 0.97  # of the rewards and costs of the moves, per round
PRIOR_COST = 1000  # a move counts as average until it has cost about this much
EXPLOITATION_ODDS = 9  # moves are chosen by their merit nine times as often as uniformly
PARENT_USE_OFFSET = 10.0  # a parent's weight is 1/(offset + uses)²
MAX_TARGET_SHARE = 0.9  # of the parents, under a condition
MAX_TARGET_PREFERENCE = 1000  # the weight of a target over that of another parent with as many uses
NON_TARGET_REWARD = 0.05  # relative to that of a target; keeps the search exploring

HIT_RATE_THRESHOLD = 0.005  # below it, fewer spectra are skipped
FINE_FINGERPRINT_RATE = HIT_RATE_THRESHOLD / 30  # below it, fingerprints distinguish more models

FAMILY_FAILURE_THRESHOLD = 16  # unsuccessful spectra of a visible E8 before its candidates are skipped
MODEL_FAILURE_THRESHOLD = 3  # likewise for the fingerprint of a whole model
MAX_FAILURE_COUNT = 255  # the counters are bytes


class EntryKind(enum.IntEnum):
    """Why a model is in the archive. A model of two kinds has two entries."""

    MSSM = 0
    SU5 = 1  # returned, but never a parent
    START = 2  # a start model that is not MSSM-like: a parent, but not returned


@dataclass(frozen=True)
class SearchProblem:
    """The arguments of a search, which determine all of its rounds."""

    geometry: Geometry
    restricted_geometry: Geometry  # the same, with order 1 for the Wilson lines that are switched off
    template: IntArray  # (1, 8, 16) the fixed shifts, and otherwise zero; fresh draws start from it
    fixed_row_count: int  # the number of leading free rows that no move changes
    start_vectors: IntArray  # (n, 8, 16) the initial parents
    seed: int
    condition: Condition | None = None

    def list_moves(self) -> np.ndarray:
        """Return each direction with each of MOVE_SIZES, and last a fresh draw, as MOVE_DTYPE.

        The fields of the parent are left zero.
        """
        orders = self.restricted_geometry.orders[self.restricted_geometry.free_rows]
        directions = [
            (row, root_multiple, first_coupled_row)
            for row in range(self.fixed_row_count, len(orders))
            for root_multiple in range(1, orders[row])
            if orders[row] % root_multiple == 0
            for first_coupled_row in (self.fixed_row_count, len(orders))
        ]
        moves = np.zeros(len(directions) * len(MOVE_SIZES) + 1, MOVE_DTYPE)
        for index, (direction, size) in enumerate(itertools.product(directions, MOVE_SIZES)):
            moves[[*DIRECTION_FIELDS, *SIZE_FIELDS]][index] = direction + size
        moves[["row", "kind"]][-1] = (self.fixed_row_count, MoveKind.REDRAW)
        return moves


@dataclass
class SearchState:
    """The state of a search between two rounds.

    The `archive` has one row for each entry, in the order of discovery, with these columns:

    - ``kind``: an `EntryKind`.
    - ``candidate``: the index of the candidate; negative for a start model.
    - ``spectrum_id``, ``mssm_id``: as in `classify`; the latter is 0 for the other kinds.
    - The VISIBLE_FIELDS of the first hypercharge, or -1 if there is none.
    - ``family``: the fingerprint of the visible E8; that of the whole model for the kind START; 0 for SU5.
    - ``use_count``: the number of candidates that had this entry as their parent.
    - ``is_target``: whether the entry is MSSM-like and satisfies the condition.
    - ``is_variant``: whether an earlier entry has the same ``spectrum_id``, ``family`` and ``is_target``. A
      variant differs from that entry in its hypercharges. It is no parent and earns no reward.

    Equivalent models of different families have different neighbours, so each has an entry. Only the first
    is returned.
    """

    archive: pd.DataFrame
    vectors: IntArray  # (entries, 8, 16)
    failure_counts: NDArray[np.uint8]  # by fingerprint, the spectra computed since its last success
    move_rewards: FloatArray  # by move, with exponential decay
    move_costs: FloatArray
    candidate_count: int = 0
    spectrum_count: int = 0  # the candidates whose spectra were computed

    @property
    def hit_rate(self) -> float:
        """The recent reward per cost, which starts at 1."""
        return float((self.move_rewards.sum() + 1) / (self.move_costs.sum() + 1))


class Candidates(NamedTuple):
    """The models that the moves of one round gave."""

    vectors: IntArray  # (n, 8, 16); zero if the move failed
    fingerprints: IntArray  # (n, 3)
    is_promising_e8: BoolArray  # (n, 2)


def _map_batches[T](function: Callable[..., T], arrays: list[np.ndarray], *arguments: Any) -> list[T]:
    """Call `function` in parallel on corresponding slices of `arrays`, followed by `arguments`."""
    batch_count = 1 + len(arrays[0]) // ANALYSIS_BATCH_SIZE
    batches = zip(*(np.array_split(array, batch_count) for array in arrays), strict=True)
    return parallel.run(
        function, [(*batch, *arguments) for batch in batches], threads=True, use_cluster=False
    )


# Step 1: plan.


def _sample_indices(rng: np.random.Generator, weights: FloatArray, count: int) -> IntArray:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def _compute_parent_weights(archive: pd.DataFrame) -> FloatArray:
    """Return the weight of each entry as a parent, which favours those that were used least."""
    is_parent = (archive["kind"].to_numpy() != EntryKind.SU5) & ~archive["is_variant"].to_numpy()
    weights: FloatArray = is_parent / (PARENT_USE_OFFSET + archive["use_count"].to_numpy()) ** 2
    is_target = archive["is_target"].to_numpy()
    is_other_mssm = (archive["kind"].to_numpy() == EntryKind.MSSM) & ~is_target
    if is_target.any() and is_other_mssm.any():
        # The preference is bounded, so that a few targets with exhausted neighbours do not stall the search.
        odds = MAX_TARGET_SHARE / (1 - MAX_TARGET_SHARE)
        preference = odds * weights[is_other_mssm].sum() / weights[is_target].sum()
        weights[is_other_mssm] /= np.clip(preference, 1, MAX_TARGET_PREFERENCE)
    return weights


def _equalise_families(weights: FloatArray, archive: pd.DataFrame) -> FloatArray:
    """Scale `weights` to the same total in every family, except that families without a target get less."""
    table = pd.DataFrame({"weight": weights, "is_target": archive["is_target"]})
    families = table.groupby(archive["family"])
    totals = families["weight"].transform("sum").to_numpy()
    scaled: FloatArray = np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)
    is_demoted = ~families["is_target"].transform("any") & (archive["kind"] == EntryKind.MSSM)
    scaled[is_demoted] *= 1 - MAX_TARGET_SHARE
    return scaled


def _compute_move_weights(state: SearchState) -> FloatArray:
    """Return the weight of each move but the fresh draw: that of its direction times that of its size."""
    rewards = state.move_rewards[:-1].reshape(-1, len(MOVE_SIZES))
    costs = state.move_costs[:-1].reshape(rewards.shape)
    factors = []
    for axis in (1, 0):
        # A merit is the reward per cost, shrunk towards the mean, and squared to favour the best choices.
        rates = (rewards.sum(axis) + PRIOR_COST * state.hit_rate) / (costs.sum(axis) + PRIOR_COST)
        merits = rates**2
        factors.append(merits + merits.mean() / EXPLOITATION_ODDS)
    return np.outer(*factors).ravel()


def _plan_round(
    state: SearchState, moves: np.ndarray, rng: np.random.Generator, size: int
) -> tuple[IntArray, IntArray]:
    """Return the move index of each of `size` candidates, and the parents of those before the fresh ones."""
    parent_weights = _compute_parent_weights(state.archive)
    if not parent_weights.any() or len(moves) == 1:
        return np.full(size, len(moves) - 1), np.zeros(0, np.int64)
    move_count = int(size * (1 - FRESH_DRAW_SHARE))
    move_indices = _sample_indices(rng, _compute_move_weights(state), move_count)

    # Moves of the visible E8 treat all families alike, so that one large family cannot dominate.
    family_weights = _equalise_families(parent_weights, state.archive)
    parents_by_family = _sample_indices(rng, family_weights, move_count)
    parents_by_model = _sample_indices(rng, parent_weights, move_count)
    changes_visible_e8 = moves["visible_root_count"][move_indices] > 0
    parents = np.where(changes_visible_e8, parents_by_family, parents_by_model)
    return np.pad(move_indices, (0, size - move_count), constant_values=len(moves) - 1), parents


# Step 2: propose.


def _propose_batch(
    vectors: IntArray, moves: np.ndarray, indices: IntArray, problem: SearchProblem, is_fine: bool
) -> Candidates:
    vectors = apply_moves(vectors, moves, problem.restricted_geometry, problem.seed, "sparse", indices[0])
    is_model = vectors.any(axis=(1, 2))
    is_promising_e8 = np.zeros((len(vectors), 2), bool)
    is_promising_e8[is_model] = find_promising_e8s(compute_gauge_groups(vectors[is_model], problem.geometry))
    return Candidates(vectors, compute_fingerprints(vectors, problem.geometry, is_fine), is_promising_e8)


def _propose_candidates(
    state: SearchState, problem: SearchProblem, moves: np.ndarray, parents: IntArray
) -> Candidates:
    """Apply one of `moves` to each of `parents`, and the remaining ones to the template."""
    for name in VISIBLE_FIELDS:
        moves[name][: len(parents)] = state.archive[name].to_numpy()[parents]
    templates = problem.template.repeat(len(moves) - len(parents), axis=0)
    vectors = np.concatenate([state.vectors[parents], templates])
    indices = state.candidate_count + np.arange(len(moves))
    is_fine = state.hit_rate < FINE_FINGERPRINT_RATE
    batches = _map_batches(_propose_batch, [vectors, moves, indices], problem, is_fine)
    return Candidates(*map(np.concatenate, zip(*batches, strict=True)))


# Step 3: filter.


@kernel
def _filter_candidates(
    fingerprints: IntArray,
    is_promising_e8: BoolArray,
    uniform_draws: FloatArray,
    failure_counts: NDArray[np.uint8],
    family_acceptance_scale: float,
) -> IntArray:
    """Return the indices of the candidates whose spectra are computed.

    The acceptance probability is min(1, s T_f² / (1 + n_f)², T_m² / (1 + n_m)²). Here n_m counts the
    unsuccessful spectra with the fingerprint of the whole model, and n_f is the least such count of a
    promising E8. The T are the two failure thresholds, and s is `family_acceptance_scale`, which exceeds 1 at
    a low hit rate. A candidate without a promising E8 is rejected.

    Every accepted candidate is counted as unsuccessful here. `run_search_round` clears the counts on success.
    """
    is_accepted = np.zeros(len(fingerprints), np.bool_)
    for index, fingerprint in enumerate(fingerprints):
        family_score = 0.0
        for e8 in range(2):
            if is_promising_e8[index, e8]:
                family_score = max(family_score, 1 / (1 + failure_counts[fingerprint[e8]]))
        family_score *= FAMILY_FAILURE_THRESHOLD * family_acceptance_scale**0.5
        model_score = MODEL_FAILURE_THRESHOLD / (1 + failure_counts[fingerprint[WHOLE_MODEL]])
        if uniform_draws[index] >= min(family_score, model_score) ** 2:
            continue
        is_accepted[index] = True
        for column in range(len(fingerprint)):
            is_counted = column == WHOLE_MODEL or is_promising_e8[index, column]
            if is_counted and failure_counts[fingerprint[column]] < MAX_FAILURE_COUNT:
                failure_counts[fingerprint[column]] += 1
    return np.flatnonzero(is_accepted)


# Step 4: classify.


def _classify_batch(vectors: IntArray, indices: IntArray, geometry: Geometry) -> pd.DataFrame:
    analysis = SpectrumAnalysis(vectors, geometry)
    is_other_start_model = (indices < 0) & ~analysis.is_mssm
    # The columns are in the order of EntryKind.
    models, kinds = np.nonzero(np.column_stack([analysis.is_mssm, analysis.is_su5, is_other_start_model]))
    columns = {
        "kind": kinds,
        "candidate": indices[models],
        "spectrum_id": analysis.identifiers.spectrum_ids[models],
        "mssm_id": analysis.identifiers.mssm_ids[models] * (kinds == EntryKind.MSSM),
    }
    first_hypercharges = analysis.hypercharges[analysis.first_hypercharge_indices]
    for name in VISIBLE_FIELDS:
        values = np.full(len(vectors), -1)
        values[analysis.is_mssm] = first_hypercharges[name]
        columns[name] = values[models]
    family_columns = np.where(analysis.is_mssm[models], columns["visible_e8"], WHOLE_MODEL)
    fingerprints = compute_fingerprints(vectors[models], geometry)
    columns["family"] = fingerprints[np.arange(len(models)), family_columns] * (kinds != EntryKind.SU5)
    return pd.DataFrame({**columns, "use_count": 0, "is_target": False, "is_variant": False})


def classify_candidates(vectors: IntArray, indices: IntArray, geometry: Geometry) -> pd.DataFrame:
    """Return archive entries for the promising models among the candidates, and for all start models."""
    return pd.concat(_map_batches(_classify_batch, [vectors, indices], geometry), ignore_index=True)


def evaluate_condition(condition: Condition, table: pd.DataFrame) -> BoolArray:
    """Return which rows of `table`, a result of `classify` for MSSM-like models, satisfy `condition`."""
    if len(table) == 0:
        return np.zeros(0, bool)
    result = np.asarray(condition(table))
    if result.shape != (len(table),) or result.dtype != bool:
        raise ValueError(
            "`where` must return one Boolean for each row, as `lambda table: table.higgs_pairs == 1` does; "
            f"for {len(table)} rows it returned {result.dtype} with shape {result.shape}"
        )
    return result


def _extend_archive(
    state: SearchState, entries: pd.DataFrame, vectors: IntArray, problem: SearchProblem
) -> None:
    """Append those of `entries`, with their `vectors`, that are the first of their class in their family."""
    keys = ["kind", "spectrum_id", "mssm_id", "family"]
    is_new = ~pd.concat([state.archive[keys], entries[keys]]).duplicated().to_numpy()[len(state.archive) :]
    entries, vectors = entries[is_new], vectors[is_new]
    is_target = (entries["kind"] == EntryKind.MSSM).to_numpy(copy=True)
    if problem.condition is not None:
        tables = _map_batches(tabulate_models, [vectors[is_target]], problem.geometry)
        is_target[is_target.copy()] = evaluate_condition(
            problem.condition, pd.concat(tables, ignore_index=True)
        )
    state.archive = pd.concat([state.archive, entries.assign(is_target=is_target)], ignore_index=True)
    state.archive["is_variant"] = state.archive.duplicated(["kind", "spectrum_id", "family", "is_target"])
    state.vectors = np.concatenate([state.vectors, vectors])


# Step 5: learn.


def _compute_rewards(archive: pd.DataFrame, first_new_index: int) -> pd.Series[float]:
    """Return the reward of each new MSSM-like spectrum in `archive`, indexed by its candidate."""
    is_spectrum = (archive["kind"] == EntryKind.MSSM) & ~archive["is_variant"]
    spectra = archive.loc[is_spectrum, ["candidate", "family", "is_target"]]
    rewards = np.where(spectra.duplicated(["family", "is_target"]), 1.0, NEW_FAMILY_REWARD)
    if spectra["is_target"].any():  # until then, the search is that without a condition
        rewards[~spectra["is_target"]] *= NON_TARGET_REWARD
    return pd.Series(rewards, index=spectra["candidate"])[spectra.index >= first_new_index]


def _update_statistics(
    state: SearchState, move_indices: IntArray, accepted: IntArray, successful: IntArray, rewards: np.ndarray
) -> None:
    """Add the rewards of the `successful` candidates and the costs of all candidates to their moves."""
    move_count = len(state.move_costs)
    costs = np.ones(len(move_indices))
    costs[accepted] += SPECTRUM_COST
    state.move_rewards *= STATISTICS_DECAY
    state.move_rewards += np.bincount(move_indices[successful], rewards, minlength=move_count)
    state.move_costs *= STATISTICS_DECAY
    state.move_costs += np.bincount(move_indices, costs, minlength=move_count)


def initialise_search(problem: SearchProblem) -> SearchState:
    """Return the state before the first round, whose archive holds the start models."""
    # Start models are numbered -n to -1, which also indexes `start_vectors` from the end.
    start_indices = np.arange(-len(problem.start_vectors), 0)
    entries = classify_candidates(problem.start_vectors, start_indices, problem.geometry)
    move_count = len(problem.list_moves())
    state = SearchState(
        archive=entries[:0],
        vectors=problem.start_vectors[:0],
        failure_counts=np.zeros(FINGERPRINT_COUNT, np.uint8),
        move_rewards=np.zeros(move_count),
        move_costs=np.zeros(move_count),
    )
    _extend_archive(state, entries, problem.start_vectors[entries["candidate"]], problem)
    return state


def run_search_round(state: SearchState, problem: SearchProblem) -> None:
    """Advance `state` by one round."""
    first_candidate = state.candidate_count
    rng = np.random.default_rng([problem.seed, first_candidate])
    size = MIN_ROUND_SIZE + int((~state.archive["is_variant"]).sum()) // 2
    moves = problem.list_moves()
    move_indices, parents = _plan_round(state, moves, rng, size)
    state.archive["use_count"] += np.bincount(parents, minlength=len(state.archive))

    candidates = _propose_candidates(state, problem, moves[move_indices], parents)

    family_acceptance_scale = max(1.0, HIT_RATE_THRESHOLD / state.hit_rate)
    accepted = _filter_candidates(
        candidates.fingerprints,
        candidates.is_promising_e8,
        rng.random(size),
        state.failure_counts,
        family_acceptance_scale,
    )

    entries = classify_candidates(candidates.vectors[accepted], first_candidate + accepted, problem.geometry)
    first_new_index = len(state.archive)
    _extend_archive(state, entries, candidates.vectors[entries["candidate"] - first_candidate], problem)

    # A model's fingerprint succeeds with a new spectrum, and a visible E8 with any MSSM-like one.
    rewards = _compute_rewards(state.archive, first_new_index)
    successful = rewards.index.to_numpy() - first_candidate
    state.failure_counts[candidates.fingerprints[successful, WHOLE_MODEL]] = 0
    state.failure_counts[entries.loc[entries["kind"] == EntryKind.MSSM, "family"]] = 0
    _update_statistics(state, move_indices, accepted, successful, rewards.to_numpy())
    state.candidate_count += size
    state.spectrum_count += len(accepted)
