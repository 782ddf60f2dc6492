"""The source of a feature table: the geometry and the fixed points at which its roots were counted.

A table records one source for each value of its label ``L``. Files, encoders and ``table.attrs["sources"]``
hold each source as a string, such as ``"Z12-I_1_1 V1(12) V1+W5(12) V1+2W5(12)"``. This module is the only one
that parses or builds such strings.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys.orbifolds._geometry.geometry import ROW_NAMES, Geometry
from latentphys.orbifolds._lattice.e8 import SIXTHS

SOURCES_ATTRIBUTE = "sources"
FLOATING_POINT_SUFFIX = "floating-point"
FIXED_POINT_PATTERN = re.compile(r"\S+\(\d+\)")


@dataclass(frozen=True)
class FeatureSource:
    """The definition of the feature columns of one geometry. ``str(source)`` is its stored form.

    Attributes
    ----------
    geometry_name : str
        The name of the geometry.
    fixed_points : tuple of str
        For each pair of local columns, the local shift (Eq. 6) and the order of the local group, such as
        ``"V1+2W5(12)"``.
    floating_point : bool
        Whether the roots were counted with the floating-point test of the authors' MakeDataset. Such counts
        differ from the exact ones, so the two sources are unequal.
    """

    geometry_name: str
    fixed_points: tuple[str, ...] = ()
    floating_point: bool = False

    @classmethod
    def from_geometry(cls, geometry: Geometry, sectors: Sequence[int], floating_point: bool = False) -> Self:
        """Return the source of the features at the fixed points of `sectors`."""
        indices = geometry.get_fixed_point_indices(sectors)
        fixed_points = tuple(_format_fixed_point(geometry, index) for index in indices)
        return cls(geometry.name, fixed_points, floating_point)

    @classmethod
    def parse(cls, string: str) -> Self:
        """Return the source that `string` stores. A geometry's name alone gives no fixed points."""
        words = string.split()
        floating_point = len(words) > 1 and words[-1].lower() == FLOATING_POINT_SUFFIX
        if floating_point:
            words.pop()
        name_length = len(words)  # the name of a geometry file may contain spaces
        while name_length > 1 and FIXED_POINT_PATTERN.fullmatch(words[name_length - 1]):
            name_length -= 1
        return cls(" ".join(words[:name_length]), tuple(words[name_length:]), floating_point)

    def __str__(self) -> str:
        """Return the stored form, which `parse` reads."""
        suffix = [FLOATING_POINT_SUFFIX] if self.floating_point else []
        return " ".join([self.geometry_name, *self.fixed_points, *suffix])


def _format_fixed_point(geometry: Geometry, index: int) -> str:
    """Return the local shift of a constructing element, followed by the order of its local group."""
    coefficients = geometry.reduce_elements(geometry.elements[index]) / SIXTHS
    terms = [
        row_name if coefficient == 1 else f"{coefficient:.3g}{row_name}"
        for coefficient, row_name in zip(coefficients, ROW_NAMES, strict=True)
        if coefficient
    ]
    return f"{'+'.join(terms) or 0}({geometry.get_local_group(index).order})"


def get_sources(table: pd.DataFrame) -> list[FeatureSource]:
    """Return the source of each label ``L`` of `table`, or an empty list if it records none."""
    return [FeatureSource.parse(str(string)) for string in table.attrs.get(SOURCES_ATTRIBUTE, [])]


def set_sources(table: pd.DataFrame, sources: Iterable[FeatureSource]) -> None:
    """Record in `table` the source of each of its labels ``L``."""
    table.attrs[SOURCES_ATTRIBUTE] = [str(source) for source in sources]


def match_source_rows(table: pd.DataFrame, source: FeatureSource) -> NDArray[np.bool_]:
    """Return a mask of the rows of `table` that belong to `source`. It selects all if `table` records none.

    Raises
    ------
    ValueError
        If `table` records other sources only.
    """
    sources = get_sources(table)
    if sources and source not in sources:
        recorded = [str(other) for other in sources]
        raise ValueError(f"`table` was computed for the fixed points {recorded}, not for [{source}]")
    if len(sources) > 1 and "L" in table:
        labels = [label for label, other in enumerate(sources) if other == source]
        return table["L"].isin(labels).to_numpy(dtype=bool)
    return np.ones(len(table), bool)
