"""The geometries of a dataset, and the sectors whose fixed points give its feature columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from latentphys._utils.validation import check_instance, ensure_list
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry

PAPER_SECTORS = {"Z8-I_1_1": [1, 3], "Z12-I_1_1": [1, 2, 3]}  # eight fixed points each

type Choice = tuple[Geometry, Sequence[int]]
type SectorsLike = int | str | Sequence[int] | Sequence[Sequence[int]]


def choose(geometries: GeometryLike | Sequence[GeometryLike] = (), sectors: SectorsLike = ()) -> list[Choice]:
    """Pair geometries with the sectors at whose fixed points features are computed.

    Parameters
    ----------
    geometries : str, pathlib.Path, Geometry, or a sequence of them, optional
        Names in `GEOMETRIES` or orbifolder geometry files. The default is the paper's Z8-I_1_1 and Z12-I_1_1.
    sectors : int, str, sequence of int, or sequence of sequences of int, optional
        One list for all geometries, such as ``[1, 3]``, or one for each. A string such as ``"1, 3"`` is
        parsed. The default is the paper's choice, which exists for its two geometries only.

    Returns
    -------
    list of (Geometry, list of int)
        The validated pairs, as `make_dataset` and `inequivalent_dataset` take them.

    Raises
    ------
    ValueError
        If a sector does not exist, or the geometries have different numbers of chosen fixed points.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> [(geometry.name, sectors) for geometry, sectors in orbifolds.choose()]
    [('Z8-I_1_1', [1, 3]), ('Z12-I_1_1', [1, 2, 3])]
    """
    names = [geometries] if isinstance(geometries, Geometry) else ensure_list(geometries)
    for name in names:
        check_instance("each of geometries", name, (str, Path, Geometry), "a name, a path or a Geometry")
    loaded = [load_geometry(name) for name in names or PAPER_SECTORS]
    sector_lists = _parse_sector_lists(sectors, len(loaded))
    if not sector_lists:
        sector_lists = [PAPER_SECTORS[geometry.name] for geometry in loaded if geometry.name in PAPER_SECTORS]
    if len(sector_lists) != len(loaded):
        loaded_names = [geometry.name for geometry in loaded]
        raise ValueError(f"choose a list of sectors, such as [1, 3], for each of {loaded_names}")
    choices: list[Choice] = [
        (geometry, geometry.validate_sectors(sector_list))
        for geometry, sector_list in zip(loaded, sector_lists, strict=True)
    ]
    _check_equal_point_counts(choices)
    return choices


def _parse_sector_lists(sectors: Any, geometry_count: int) -> list[Any]:
    """Return one list of sectors for each geometry, or an empty list if `sectors` is empty."""
    if isinstance(sectors, str):  # plain papermill passes a list as a string
        try:
            sectors = yaml.safe_load(sectors if sectors.startswith("[") else f"[{sectors}]")
        except yaml.YAMLError:
            raise ValueError(f"`sectors` must be a list such as [1, 3], not {sectors!r}") from None
    sector_lists = list(sectors) if np.iterable(sectors) else [sectors]
    if sector_lists and not np.iterable(sector_lists[0]):
        return [sector_lists] * geometry_count
    return sector_lists


def _check_equal_point_counts(choices: list[Choice]) -> None:
    counts = [
        (geometry.name, len(geometry.get_fixed_point_indices(sectors))) for geometry, sectors in choices
    ]
    if len({count for _, count in counts}) > 1:
        details = ", ".join(f"{name} has {count}" for name, count in counts)
        raise ValueError(f"geometries need equally many chosen fixed points, but {details}")
