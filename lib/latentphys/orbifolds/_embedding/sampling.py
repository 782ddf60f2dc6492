"""Random modular-invariant models. The rows are drawn in turn, each until it is consistent with the others.

The conditions of modular invariance are sums over the two E8s. Proposals for each E8 are therefore collected
in a pool, and every new proposal is tried with the whole pool of the other E8. A row that is consistent once
in n draws then needs only about √n proposals.
"""

import enum
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from latentphys._utils.jit import kernel
from latentphys._utils.memory import check_memory
from latentphys._utils.validation import check_choice, check_integer
from latentphys.orbifolds._embedding.brothers import HASH_MULTIPLIER, build_modular_conditions
from latentphys.orbifolds._embedding.models import (
    BATCH_SIZE,
    BYTES_PER_MODEL,
    MODEL_SHAPE,
    Models,
    expand_free_rows,
)
from latentphys.orbifolds._embedding.row_proposals import (
    MOVE_DTYPE,
    MoveKind,
    RandomStream,
    build_compact_tuples,
    draw_integer,
    mix_bits,
    propose_compact,
    propose_neighbour,
    propose_sparse,
    propose_uniform,
)
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._lattice.e8 import PHASE_PERIOD, RANK, UNIT, IntArray
from latentphys.orbifolds._lattice.subroutines import compute_dot_product, inline_subroutine

SamplerName = Literal["uniform", "compact", "sparse"]
SAMPLER_NAMES: tuple[SamplerName, ...] = get_args(SamplerName)

MAX_MODEL_COUNT = 20_000_000  # 10 GB of vectors
MAX_START = 10**18  # keeps the index of every model within 64 bits
POOL_SIZE = 64  # proposals kept for each E8
MAX_NEIGHBOUR_PROPOSALS = 2 * POOL_SIZE  # a move fails once both pools are full
MAX_COUPLED_COORDINATE = 32 * UNIT  # repeated coupled moves would otherwise lengthen the rows without bound
MAX_SAMPLER_PROPOSALS = 50_001  # after these, the earlier rows are taken to admit no such row


class Sampler(enum.IntEnum):
    """The samplers of `draw_models`, as compiled code distinguishes them."""

    UNIFORM = 0
    COMPACT = 1
    SPARSE = 2


class _SamplingTables(NamedTuple):
    """The constants of one call of `_apply_moves`. Rows are indices into the free rows."""

    orders: IntArray
    gcds: IntArray
    twist_products: IntArray
    sampler: int  # a value of Sampler
    coefficient_bound: int  # twice the least common multiple of the orders
    compact_tuples: IntArray
    compact_counts: IntArray


class _Workspace(NamedTuple):
    """The mutable arrays of one call of `_apply_moves`."""

    stream: RandomStream
    model: IntArray  # (2, free rows, 8) the model under construction, by E8
    twist_products: IntArray  # (free rows, free rows) a_i·a_j, in the basis of `model`
    couplings: IntArray  # (free rows,) the multiple of a varied row's change that each row receives
    proposals: IntArray  # (2, POOL_SIZE, 8) values of 2 N A
    residues: IntArray  # (2, POOL_SIZE) the result of `_hash_residues` for each proposal


@inline_subroutine
def _hash_residues(
    model: IntArray, e8: int, row: int, row_count: int, gcds: IntArray, twist_products: IntArray
) -> int:
    """Hash one E8's side of the conditions between `row` and the first `row_count` rows.

    The conditions are gcd (A_i·A_j in the first E8) = gcd (a_i·a_j - A_i·A_j in the second E8) modulo 2.
    """
    code = 0
    for other in range(row_count):
        product = compute_dot_product(model[e8, row], model[e8, other], RANK)
        if e8 == 1:
            product = twist_products[row, other] - product
        code = code * HASH_MULTIPLIER + product * gcds[row, other] % PHASE_PERIOD
    return code


@inline_subroutine
def _propose_row(
    parent: IntArray, move: Any, row: int, e8: int, slot: int, tables: _SamplingTables, work: _Workspace
) -> None:
    """Write one proposal to the pool of one E8, and to the model."""
    proposal = work.proposals[e8, slot]
    order = tables.orders[row]
    if move.kind != MoveKind.REDRAW:
        for i in range(RANK):
            proposal[i] = parent[row, RANK * e8 + i] * 2 * order // UNIT
        propose_neighbour(work.stream, move, e8, order, proposal)
    elif tables.sampler == Sampler.UNIFORM:
        propose_uniform(work.stream, tables.coefficient_bound, proposal)
    elif tables.sampler == Sampler.SPARSE:
        propose_sparse(work.stream, tables.coefficient_bound, proposal)
    else:
        earlier_rows = work.model[e8, :row]
        propose_compact(work.stream, earlier_rows, tables.compact_tuples, tables.compact_counts, proposal)
    scale = UNIT // (2 * order)
    for i in range(RANK):
        work.model[e8, row, i] = proposal[i] * scale


@inline_subroutine
def _draw_row(parent: IntArray, move: Any, row: int, tables: _SamplingTables, work: _Workspace) -> bool:
    """Propose `row` in the two E8s alternately, and return whether a consistent pair was found.

    A sampled row must be consistent with the earlier rows, and a varied row with all rows.
    """
    is_redraw = move.kind == MoveKind.REDRAW
    row_count = row + 1 if is_redraw else len(tables.orders)
    for index in range(MAX_SAMPLER_PROPOSALS if is_redraw else MAX_NEIGHBOUR_PROPOSALS):
        e8, other_e8 = index % 2, 1 - index % 2
        slot = index // 2 % POOL_SIZE
        _propose_row(parent, move, row, e8, slot, tables, work)
        residue = _hash_residues(work.model, e8, row, row_count, tables.gcds, work.twist_products)
        work.residues[e8, slot] = residue
        for partner in range(min((index + 1) // 2, POOL_SIZE)):
            if work.residues[other_e8, partner] == residue:
                scale = UNIT // (2 * tables.orders[row])
                for i in range(RANK):
                    work.model[other_e8, row, i] = work.proposals[other_e8, partner, i] * scale
                return True
    return False


@inline_subroutine
def _redraw_rows(parent: IntArray, move: Any, tables: _SamplingTables, work: _Workspace) -> None:
    """Draw the move's row and all later ones. If a row has no consistent value, start again."""
    row = move.row
    while row < len(tables.orders):
        row = row + 1 if _draw_row(parent, move, row, tables, work) else move.row


@inline_subroutine
def _add_row_multiples(row: int, sign: int, work: _Workspace) -> None:
    """Change the basis: add `sign` c_j times `row` to each row j, where the c_j are the couplings."""
    for other, coupling in enumerate(work.couplings):
        if coupling:
            work.twist_products[row, other] += sign * coupling * work.twist_products[row, row]
            for e8, i in np.ndindex(2, RANK):
                work.model[e8, other, i] += sign * coupling * work.model[e8, row, i]


@inline_subroutine
def _vary_row(parent: IntArray, move: Any, tables: _SamplingTables, work: _Workspace) -> bool:
    """Change the move's row A by some δ, and each coupled row A_j by c_j δ. Return whether that succeeded.

    Each c_j is a random multiple of N/gcd(N, N_j), so A_j keeps its order. The combinations A_j - c_j A are
    unchanged, and the consistency conditions have the same form for them as for the A_j.
    """
    row = move.row
    work.couplings[:] = 0
    for other in range(move.first_coupled_row, len(tables.orders)):
        gcd = tables.gcds[row, other]
        has_stricter_condition = tables.gcds[other, other] != tables.orders[other]  # a fractional row
        if other != row and not has_stricter_condition:
            work.couplings[other] = (draw_integer(work.stream, gcd) - gcd // 2) * (tables.orders[row] // gcd)
    _add_row_multiples(row, -1, work)
    is_consistent = _draw_row(parent, move, row, tables, work)
    _add_row_multiples(row, 1, work)
    largest_coordinate = 0
    for e8, other, i in np.ndindex(work.model.shape):
        if work.couplings[other]:
            largest_coordinate = max(largest_coordinate, abs(int(work.model[e8, other, i])))
    return is_consistent and largest_coordinate <= MAX_COUPLED_COORDINATE


@kernel
def _apply_moves(rows: IntArray, moves: Any, key: int, start: int, tables: _SamplingTables) -> None:
    """Apply one move to each model of `rows`, shape (n, free rows, 16), in place. A failure gives zeros."""
    row_count = len(tables.orders)
    model = np.zeros((2, row_count, RANK), dtype=np.int64)
    work = _Workspace(
        stream=np.zeros(1, dtype=np.uint64),
        model=model,
        twist_products=tables.twist_products.copy(),
        couplings=np.zeros(row_count, dtype=np.int64),
        proposals=np.zeros((2, POOL_SIZE, RANK), dtype=np.int64),
        residues=np.zeros((2, POOL_SIZE), dtype=np.int64),
    )
    for index, move in enumerate(moves):
        work.stream[0] = mix_bits(np.uint64(key) + np.uint64(start + index))
        for e8, row, i in np.ndindex(model.shape):
            model[e8, row, i] = rows[index, row, RANK * e8 + i]
        if move.kind == MoveKind.REDRAW:
            _redraw_rows(rows[index], move, tables, work)
        elif not _vary_row(rows[index], move, tables, work):
            model[:] = 0
        for e8, row, i in np.ndindex(model.shape):
            rows[index, row, RANK * e8 + i] = model[e8, row, i]


def apply_moves(
    vectors: IntArray, moves: np.ndarray, geometry: Geometry, seed: int, sampler: SamplerName, start: int
) -> IntArray:
    """Return the consistent models, shape (n, 8, 16), that one move each makes of `vectors`.

    `moves` has the dtype MOVE_DTYPE. Model i uses the random stream number ``start + i`` of `seed`. Its
    result is zero if its move fails.
    """
    orders = geometry.orders[geometry.free_rows]
    tables = _SamplingTables(
        orders,
        *build_modular_conditions(geometry),
        Sampler[sampler.upper()].value,
        2 * int(np.lcm.reduce(orders)),
        *build_compact_tuples(),
    )
    key = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    rows = vectors.take(geometry.free_rows, axis=1)
    _apply_moves(rows, moves, key, start, tables)
    return expand_free_rows(rows, geometry)


def draw_models(
    geometry: GeometryLike, count: int, seed: int = 0, sampler: SamplerName = "uniform", start: int = 0
) -> Models:
    """Draw random modular-invariant models.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        The geometry; see `load_geometry`.
    count : int
        The number of models, at most 20,000,000.
    seed : int, default 0
        Together with `sampler`, it defines an infinite sequence of models.
    sampler : {"uniform", "compact", "sparse"}, default "uniform"
        ``"uniform"`` draws sums of simple roots, divided by the row's order. ``"compact"`` follows the
        orbifolder: short sorted vectors with many equal entries, which favour large gauge groups.
        ``"sparse"`` draws Dynkin labels and sets each to zero with probability 2/5. It spreads most evenly
        over gauge groups, and so finds the most inequivalent promising models.
    start : int, default 0
        The index of the first model in that sequence.

    Returns
    -------
    Models
        The models, labelled ``sampler_seed_index``. They may repeat each other's spectra.

    Raises
    ------
    ValueError
        If `sampler` is unknown, or `count`, `seed` or `start` is not an integer in its range.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.draw_models("Z8-I_1_1", 2, sampler="sparse", start=5).labels
    ['sparse_0_5', 'sparse_0_6']
    """
    geometry = load_geometry(geometry)
    count = check_integer("count", count, maximum=MAX_MODEL_COUNT)
    seed = check_integer("seed", seed)
    sampler = check_choice("sampler", sampler, SAMPLER_NAMES)
    start = check_integer("start", start, maximum=MAX_START)
    check_memory(BYTES_PER_MODEL * count, f"{count:,} models")
    vectors = np.zeros((count, *MODEL_SHAPE), dtype=np.int32)
    for offset in range(0, count, BATCH_SIZE):
        batch = vectors[offset : offset + BATCH_SIZE]
        moves = np.zeros(len(batch), MOVE_DTYPE)
        moves["kind"] = MoveKind.REDRAW
        batch[:] = apply_moves(batch, moves, geometry, seed, sampler, start + offset)
    labels = [f"{sampler}_{seed}_{index}" for index in range(start, start + count)]
    return Models(vectors, labels, geometry.name)
