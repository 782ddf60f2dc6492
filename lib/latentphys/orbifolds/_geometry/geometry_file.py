"""Loading a geometry: one of the 138 by name, or a geometry file of the orbifolder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from latentphys import paths
from latentphys._utils.validation import check_instance, suggest_choice
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, SHIFT_COUNT, Geometry
from latentphys.orbifolds._geometry.orbifolder_text import extract_geometry_name, read_lines, split_words
from latentphys.orbifolds._geometry.space_groups import (
    GEOMETRIES,
    TORUS_DIMENSION,
    build_geometry,
    compute_twist_orders,
    list_similar_geometries,
    normalise_geometry_name,
    normalise_spelling,
)
from latentphys.orbifolds._lattice.e8 import SIXTHS, UNIT, IntArray
from latentphys.orbifolds._lattice.rationals import parse_rational

type GeometryLike = Geometry | str | Path

MAX_FILE_BYTES = 10_000_000
CRYSTALLOGRAPHIC_ORDERS = (1, 2, 3, 4, 6, 7, 8, 12)  # of supersymmetric twists and Wilson lines in 6D


class Line(NamedTuple):
    """A line of a geometry file."""

    number: int  # counted from 1
    text: str  # in lower case, with single spaces between words


def load_geometry(name: GeometryLike) -> Geometry:
    """Return an orbifold geometry, by name or from a geometry file of the orbifolder.

    Within a sector, a geometry loaded by name orders its fixed points by Wilson line. That is the
    orbifolder's order for the paper's sectors, but not for all others. Load its file to get its feature
    columns.

    Parameters
    ----------
    name : str, pathlib.Path or Geometry
        One of the 138 `GEOMETRIES` in any letter case, such as ``"Z2xZ4_1_6"`` or ``"Z2×Z4 (1,6)"``, or the
        path of a file. A `Geometry` is returned unchanged. Every `geometry` argument accepts the same values.

    Returns
    -------
    Geometry
        The space group.

    Raises
    ------
    FileNotFoundError
        If `name` is neither a known geometry nor a file. The message lists similar names.
    ValueError
        If the file is damaged or describes a non-supersymmetric geometry.
    TypeError
        If `name` has another type.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.load_geometry("Z8-I (1,1)").name
    'Z8-I_1_1'
    """
    if isinstance(name, Geometry):
        return name
    check_instance("geometry", name, (str, Path), "a name such as 'Z8-I_1_1', a path or a Geometry")
    standard_name = normalise_geometry_name(str(name))
    if standard_name in GEOMETRIES:
        return build_geometry(standard_name)
    advice = f", and it is not in orbifolds.GEOMETRIES; {suggest_geometry(extract_geometry_name(str(name)))}"
    path = paths.find(name, advice)
    numbered_lines = read_lines(path, MAX_FILE_BYTES)
    lines = [Line(number, " ".join(split_words(text.lower()))) for number, text in numbered_lines]
    try:
        return _parse_geometry(extract_geometry_name(path.name), lines)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def suggest_geometry(name: str) -> str:
    """Return the end of an error message: the known geometries that the unknown `name` may stand for."""
    candidates = list_similar_geometries(name)
    is_incomplete = any(known.lower().startswith(f"{normalise_spelling(name)}_") for known in candidates)
    has_lattice_name = any(map(str.isalpha, name.partition("_")[2]))  # such as Z4_SU4xSU4
    if candidates and (is_incomplete or has_lattice_name):
        return f"choose from {', '.join(candidates)}"
    return suggest_choice(name, GEOMETRIES)


def _get_lines_after(lines: list[Line], heading: str) -> list[Line]:
    for index, line in enumerate(lines):
        if line.text == heading:
            return lines[index + 1 :]
    raise ValueError(f"the line '{heading}' is missing; is this a complete geometry file?")


def _get_block(lines: list[Line], name: str) -> list[Line]:
    """Return the lines between ``begin name`` and ``end name``."""
    remainder = _get_lines_after(lines, f"begin {name}")
    trailing_count = len(_get_lines_after(remainder, f"end {name}"))
    return remainder[: -trailing_count - 1]


def _parse_matrix(lines: list[Line], width: int, unit: int) -> IntArray:
    """Return lines of `width` rational numbers each, in units of 1/`unit`."""
    rows = []
    for line in lines:
        try:
            row = [parse_rational(word, unit) for word in line.text.split()]
        except ValueError as error:
            raise ValueError(f"line {line.number}: {error}") from None
        if width == ROW_COUNT and len(row) == ROW_COUNT + 1:
            cause = "elements of nine numbers make it non-supersymmetric, which is not supported"
            raise ValueError(f"line {line.number}: {cause}")
        if len(row) != width:
            raise ValueError(f"line {line.number}: expected {width} numbers, found {len(row)}")
        rows.append(row)
    return np.array(rows, dtype=np.int64).reshape(-1, width)


def _parse_element_lists(lines: list[Line], heading: str) -> list[IntArray]:
    """Return the lists of space-group elements, each of which starts with the line `heading`."""
    lines = [line for line in lines if line.text != "end data"]
    starts = [index for index, line in enumerate(lines) if line.text == heading]
    if starts[:1] != [0]:
        raise ValueError(f"a list of elements does not start with '{heading}'")
    ends = [*starts[1:], len(lines)]
    blocks = [lines[start + 1 : end] for start, end in zip(starts, ends, strict=True)]
    return [_parse_matrix(block, ROW_COUNT, SIXTHS) for block in blocks]


def _parse_orders(lines: list[Line]) -> IntArray:
    twist_lines = _get_lines_after(lines, "point group")[:SHIFT_COUNT]
    wilson_lines = _get_lines_after(lines, "allowed order of wilson lines")[:TORUS_DIMENSION]
    orders = _parse_matrix(twist_lines + wilson_lines, width=1, unit=1)[:, 0]
    if len(orders) != ROW_COUNT or not np.isin(orders, CRYSTALLOGRAPHIC_ORDERS).all():
        raise ValueError(f"the orders {orders.tolist()} of the twists and Wilson lines fit no 6D lattice")
    return orders


def _parse_twists(lines: list[Line], orders: IntArray) -> IntArray:
    # The file's first component belongs to the uncompactified plane.
    listed_twists = _parse_matrix(_get_block(lines, "twist"), width=4, unit=UNIT)[:SHIFT_COUNT, 1:]
    twists = np.pad(listed_twists, ((0, ROW_COUNT - len(listed_twists)), (0, 0)))
    has_wrong_order = (compute_twist_orders(twists) != orders)[:SHIFT_COUNT].any()
    if twists.sum(axis=1).any() or has_wrong_order:
        raise ValueError("each twist must sum to zero (supersymmetry) and have the point group's order")
    return twists


def _parse_identified_lines(lines: list[Line]) -> IntArray:
    """Return `Geometry.same_as`."""
    same_as = np.arange(ROW_COUNT)
    for line in _get_block(lines, "identical wls"):
        if line.text == "none":
            continue
        words = line.text.split()
        if not set(words) <= set("123456"):
            raise ValueError(f"line {line.number}: Wilson lines are numbered 1 to 6, not {line.text!r}")
        rows = [SHIFT_COUNT + int(word) - 1 for word in words]
        same_as[rows] = min(rows)
    return same_as


def _parse_geometry(name: str, lines: list[Line]) -> Geometry:
    sectors = _parse_element_lists(_get_block(lines, "constructing elements"), "new sector")
    centralisers = _parse_element_lists(_get_block(lines, "centralizer elements"), "begin data")
    elements = np.vstack(sectors)
    if len(centralisers) != len(elements) or len(elements) == 0 or elements[0].any():
        raise ValueError(
            f"{len(elements)} constructing elements and {len(centralisers)} centralisers: "
            "each needs one, and the identity comes first"
        )
    orders = _parse_orders(lines)
    return Geometry(
        name=name,
        twists=_parse_twists(lines, orders),
        orders=orders,
        same_as=_parse_identified_lines(lines),
        elements=elements,
        sector=np.repeat(np.arange(len(sectors)), [len(points) for points in sectors]),
        centralisers=centralisers,
    )
