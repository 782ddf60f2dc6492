"""Patterns of zeros. As a string, "xxx/x00/0x0" lists the rows; as an array, True marks a zero."""

import re
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from latentphys._utils.validation import check_array, check_choice, check_instance

from .._data.loading import DataSource, load_data
from .._data.quantities import KINDS, BoolArray, Kind
from ..mixing import check_matrices, observables

NAMES = {
    "A1": "00x/0xx/xxx",
    "A2": "0x0/xxx/0xx",
    "B1": "xx0/x0x/0xx",
    "B2": "x0x/0xx/xx0",
    "B3": "x0x/00x/xxx",
    "B4": "xx0/xxx/0x0",
    "C": "xxx/x0x/xx0",
}
"""The seven viable Majorana textures with two zeros, by their usual names."""

FLAVOUR_COUNT = 3
PATTERN_ADVICE = f"Write three rows of three x or 0, as in 'xxx/x00/0x0', or one of {', '.join(NAMES)}."


def parse_pattern(pattern: str, kind: Kind = "dirac") -> BoolArray:
    """Return the positions of the zeros of a pattern.

    Parameters
    ----------
    pattern : str
        Three rows with the columns e, μ, τ, as in "xxx/x00/0x0", where an x may take any value; or one of
        `NAMES`. Letter case and whitespace are ignored.
    kind : {"dirac", "majorana"}, default "dirac"
        A Majorana pattern must be symmetric.

    Returns
    -------
    ndarray of bool, shape (3, 3)
        True at the zeros.

    Raises
    ------
    ValueError
        If `pattern` is malformed, or is not symmetric although `kind` is "majorana".

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> neutrinos.parse_pattern("A1")[0]
    array([ True,  True, False])
    """
    check_choice("kind", kind, KINDS)
    text = "".join(check_instance("pattern", pattern, str).lower().split())
    rows = NAMES.get(text.upper(), text).split("/")
    if len(rows) != FLAVOUR_COUNT:
        raise ValueError(f"Malformed pattern {pattern!r}: it has {len(rows)} rows. {PATTERN_ADVICE}")
    for row_number, row in enumerate(rows, 1):
        if not re.fullmatch("[x0]{3}", row):
            raise ValueError(f"Malformed pattern {pattern!r}: row {row_number} is {row!r}. {PATTERN_ADVICE}")
    zeros = np.array([[entry == "0" for entry in row] for row in rows])
    if kind == "majorana" and not is_symmetric(zeros):
        j, k = np.argwhere(zeros & ~zeros.T)[0] + 1
        raise ValueError(
            f"Majorana pattern {pattern!r} is not symmetric: M{j}{k} is zero and M{k}{j} is not."
        )
    return zeros


def is_symmetric(zeros: BoolArray) -> bool:
    """Return whether a pattern (3, 3) equals its transpose."""
    return np.array_equal(zeros, zeros.T)


def resolve_kind(pattern: str, kind: Kind | None) -> Kind:
    """Return `kind`, or the only kind that `pattern` can mean. An ambiguous pattern raises ValueError."""
    zeros = parse_pattern(pattern)
    is_name = "".join(pattern.upper().split()) in NAMES
    if kind is not None:
        check_choice("kind", kind, KINDS)
        if is_name and kind == "dirac":
            raise ValueError(f"{pattern} names a Majorana texture. For kind='dirac', write its rows.")
        return kind
    if is_name:
        return "majorana"
    if zeros.any() and is_symmetric(zeros):
        raise ValueError(
            f"The pattern {pattern!r} is symmetric, so it can be a Majorana or a Dirac texture, "
            "and the results differ. Pass kind='majorana' or kind='dirac'."
        )
    return "dirac"


def pattern_class(zeros: ArrayLike) -> str:
    """Return the representative of a Dirac pattern under row permutations, which change no observable.

    Parameters
    ----------
    zeros : array_like of bool, shape (3, 3)
        True at the zeros.

    Returns
    -------
    str
        The pattern with its rows in descending order of their number of non-zero entries.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> neutrinos.pattern_class(neutrinos.parse_pattern("x00/0x0/xxx"))
    'xxx/x00/0x0'
    """
    mask = _check_zeros(zeros)
    if mask.shape != (3, 3):
        raise ValueError(f"zeros must have shape (3, 3), not {mask.shape}.")
    rows = ["".join("0" if is_zero else "x" for is_zero in row) for row in mask.tolist()]
    return "/".join(sorted(rows, key=lambda row: (row.count("x"), row), reverse=True))


def pattern_classes(kind: Kind = "dirac") -> pd.DataFrame:
    """List the inequivalent patterns of zeros.

    The 512 Dirac patterns form 120 classes under row permutations. Each of the 64 symmetric Majorana patterns
    is a class of its own.

    Parameters
    ----------
    kind : {"dirac", "majorana"}, default "dirac"
        The kind of mass matrix.

    Returns
    -------
    DataFrame
        A row for each class: its number of independent ``zeros``, its ``pattern`` and its number of
        ``members``.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> len(neutrinos.pattern_classes("dirac")), len(neutrinos.pattern_classes("majorana"))
    (120, 64)
    """
    check_choice("kind", kind, KINDS)
    rows = ["".join(entries) for entries in product("x0", repeat=FLAVOUR_COUNT)]
    member_counts: Counter[tuple[int, str]] = Counter()
    for pattern in map("/".join, product(rows, repeat=FLAVOUR_COUNT)):
        zeros = parse_pattern(pattern)
        if kind == "dirac":
            member_counts[int(zeros.sum()), pattern_class(zeros)] += 1
        elif is_symmetric(zeros):
            member_counts[int(np.triu(zeros).sum()), pattern] += 1
    records = [(*key, member_count) for key, member_count in member_counts.items()]
    table = pd.DataFrame(records, columns=["zeros", "pattern", "members"])
    return table.sort_values(["zeros", "pattern"], ascending=[True, False], ignore_index=True)


def has_empty_line(zeros: ArrayLike) -> BoolArray:
    """Test whether a whole row or column of a pattern is zero. The paper's searches exclude such patterns.

    Parameters
    ----------
    zeros : array_like of bool, shape (3, 3) or (n, 3, 3)
        True at the zeros.

    Returns
    -------
    ndarray of bool, shape () or (n,)

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> bool(neutrinos.has_empty_line(neutrinos.parse_pattern("xxx/xxx/000")))
    True
    """
    mask = _check_zeros(zeros)
    is_empty = mask.all(axis=-1) | mask.all(axis=-2)
    return np.asarray(is_empty.any(axis=-1))


def survives(matrices: ArrayLike, zeros: ArrayLike | str, data: DataSource = None) -> BoolArray:
    """Test whether matrices still fit the data when some entries are set to zero (Sec. 3.4).

    Parameters
    ----------
    matrices : array_like, shape (3, 3) or (n, 3, 3)
        Mass matrices in eV.
    zeros : str, or array_like of bool of shape (3, 3) or (n, 3, 3)
        A pattern, or True at the entries to set to zero.
    data : str, Path or OscillationData, optional
        See `load_data`.

    Returns
    -------
    ndarray of bool, shape (n,)
        Whether every observable lies in its allowed range and below its limit.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> matrix = neutrinos.fit_texture("A1").matrix
    >>> neutrinos.survives(matrix, "A1"), neutrinos.survives(matrix, "A2")
    (array([ True]), array([False]))
    """
    stack = check_matrices(matrices)
    masks = (parse_pattern(zeros) if isinstance(zeros, str) else _check_zeros(zeros)).reshape(-1, 3, 3)
    if len(masks) != len(stack) and 1 not in (len(masks), len(stack)):
        raise ValueError(f"zeros has {len(masks)} patterns, but there are {len(stack)} matrices.")
    return load_data(data).allows(observables(np.where(masks, 0, stack)))


def _check_zeros(zeros: ArrayLike) -> BoolArray:
    """Return the argument `zeros`, which holds booleans or 0 and 1, with shape (3, 3) or (n, 3, 3)."""
    if isinstance(zeros, np.ndarray) and zeros.dtype.kind in "iuf" and np.isin(zeros, (0, 1)).all():
        zeros = zeros.astype(bool)
    mask = check_array("zeros", zeros, dtype=bool)
    if mask.shape[-2:] != (3, 3) or mask.ndim not in (2, 3):
        raise ValueError(f"zeros must have shape (3, 3) or (n, 3, 3), not {mask.shape}.")
    return mask
