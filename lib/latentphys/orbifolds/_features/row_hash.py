"""A 64-bit hash of table rows that does not depend on the installed pandas.

The hash decides which rows an encoder trains on, so a stored encoder finds its validation rows only while the
hash is unchanged. It equals ``pandas.util.hash_pandas_object(table, index=False)`` of pandas 3.1, with which
the first encoders were trained. Do not change any constant here.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys.orbifolds._features.columns import (
    get_e8_swap_permutation,
    is_feature_table,
    normalise_column_names,
)

type Hashes = NDArray[np.uint64]

WORD_MASK = 2**64 - 1
MISSING_CATEGORY_HASH = WORD_MASK
MISSING_NUMBER_HASH = 2**61 - 1  # in the nullable integer, float and Boolean columns
SIPHASH_KEY = b"0123456789123456"
SIPHASH_INITIAL_STATE = b"somepseudorandomlygeneratedbytes"


def hash_rows(table: pd.DataFrame) -> Hashes:
    """Return a hash of each row, which is equal for a model and its E8-exchanged model."""
    table = normalise_column_names(table)
    if is_feature_table(list(table)):  # the count 12.0 is the count 12
        table = table.astype({name: np.int64 for name, dtype in table.dtypes.items() if dtype.kind == "f"})
    column_hashes = [_hash_column(column) for _, column in table.items()]
    swapped_hashes = [column_hashes[index] for index in get_e8_swap_permutation(list(table))]
    row_hashes = _combine_hashes(column_hashes, len(table))
    return _mix_bits(np.minimum(row_hashes, _combine_hashes(swapped_hashes, len(table))))


def _combine_hashes(column_hashes: list[Hashes], row_count: int) -> Hashes:
    """Combine the hashes of each row's cells by the multiplicative scheme of CPython 3.7's tuples."""
    hashes = np.full(row_count, 0x345678, np.uint64)
    multiplier = 1_000_003
    for index, cell_hashes in enumerate(column_hashes):
        hashes ^= cell_hashes
        hashes *= np.uint64(multiplier)
        multiplier += 82_520 + 2 * (len(column_hashes) - index)
    return hashes + np.uint64(97_531)


def _mix_bits(words: Hashes) -> Hashes:
    """Apply the output function of SplitMix64."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def _hash_column(column: pd.Series[Any]) -> Hashes:
    """Hash each cell: a number by its bits, and anything else by its string."""
    if column.dtype.kind in "biufMm":
        if isinstance(column.dtype, np.dtype):
            return _hash_numbers(column.to_numpy())
        numbers = column.to_numpy(column.dtype.type, na_value=column.dtype.type(0))
        return np.where(column.isna(), np.uint64(MISSING_NUMBER_HASH), _hash_numbers(numbers))
    codes, categories = pd.factorize(column)
    values = np.asarray(categories)
    if values.dtype == object:
        messages = [value if isinstance(value, bytes) else str(value).encode() for value in values]
        category_hashes = _mix_bits(np.array([_compute_siphash(message) for message in messages], np.uint64))
    else:
        category_hashes = _hash_numbers(values)
    return np.append(category_hashes, np.uint64(MISSING_CATEGORY_HASH))[codes]  # a missing cell has code -1


def _hash_numbers(numbers: NDArray[Any]) -> Hashes:
    if numbers.dtype.kind == "f":  # one bit pattern for both zeros, and one for all NaNs
        numbers = np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype(numbers.dtype)
    return _mix_bits(numbers.view(f"u{numbers.itemsize}").astype(np.uint64))


def _compute_siphash(message: bytes) -> int:
    """Return SipHash-2-4 (Aumasson and Bernstein, 2012) of `message` under `SIPHASH_KEY`."""
    constants = np.frombuffer(SIPHASH_INITIAL_STATE, ">u8")
    state: list[int] = (constants ^ np.frombuffer(2 * SIPHASH_KEY, "<u8")).tolist()
    padded_message = message + bytes(7 - len(message) % 8) + bytes([len(message) % 256])
    for word in np.frombuffer(padded_message, "<u8").tolist():
        state[3] ^= word
        _apply_sip_rounds(state, 2)
        state[0] ^= word
    state[2] ^= 0xFF
    _apply_sip_rounds(state, 4)
    return state[0] ^ state[1] ^ state[2] ^ state[3]


def _apply_sip_rounds(state: list[int], round_count: int) -> None:
    """Apply SipRound, which is four add-rotate-xor steps, to `state` in place."""
    steps = ((0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32))
    for _ in range(round_count):
        for added, mixed, mixed_rotation, added_rotation in steps:
            total = (state[added] + state[mixed]) & WORD_MASK
            state[mixed] = _rotate_left(state[mixed], mixed_rotation) ^ total
            state[added] = _rotate_left(total, added_rotation)


def _rotate_left(word: int, bit_count: int) -> int:
    return (word << bit_count | word >> (64 - bit_count)) & WORD_MASK
