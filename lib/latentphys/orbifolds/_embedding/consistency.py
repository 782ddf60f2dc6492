"""The conditions under which shifts and Wilson lines define a consistent model.

With A_i for the rows, N_i for their orders and a_i for their twists, the conditions are:

1. Wilson lines that the geometry identifies are equal.
2. N_i A_i lies in the E8 x E8 lattice.
3. A Wilson line of order 1 is zero if a roto-translation adds a fraction of it to a shift.
4. gcd(N_i, N_j) (A_i·A_j - a_i·a_j) is even for all i and j: the strong form of modular invariance.

Adding lattice vectors to the rows can restore 3 and 4, except for *level matching*: the residue of
N_i N_j (A_i·A_j - a_i·a_j) modulo gcd(N_i, N_j), and condition 4 for i = j.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from latentphys.orbifolds._embedding.models import Models, resolve_geometry
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, ROW_NAMES, SHIFT_COUNT, Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, suggest_geometry
from latentphys.orbifolds._geometry.space_groups import GEOMETRIES, build_geometry, normalise_geometry_name
from latentphys.orbifolds._lattice.e8 import PHASE_PERIOD, RANK, UNIT, IntArray, is_in_lattice
from latentphys.orbifolds._lattice.rationals import format_vector

REPAIR_ADVICE = "orbifolds.repair(models, geometry) adds lattice vectors to restore that, where it can"
NO_REPAIR_ADVICE = "no lattice vector repairs that"

# A condition yields the index of each violating model, with a description that follows the model's label.
type Violations = Iterator[tuple[int, str]]
type Condition = Callable[[IntArray, Geometry], Violations]


def _find_unequal_lines(vectors: IntArray, geometry: Geometry) -> Violations:
    is_unequal = (vectors != vectors[:, geometry.same_as]).any(axis=2)
    for model in np.flatnonzero(is_unequal.any(axis=1)):
        row = is_unequal[model].argmax()
        first_name = ROW_NAMES[geometry.same_as[row]]
        yield int(model), f"has {ROW_NAMES[row]} ≠ {first_name}, which {geometry.name} identifies"


def _find_wrong_orders(vectors: IntArray, geometry: Geometry) -> Violations:
    multiples = (vectors * geometry.orders[:, None].astype(np.int32)).reshape(-1, ROW_COUNT, 2, RANK)
    is_outside = ~is_in_lattice(multiples)
    for model in np.flatnonzero(is_outside.any(axis=(1, 2))):
        row, e8 = np.argwhere(is_outside[model])[0]
        name, order = ROW_NAMES[row], geometry.orders[row]
        value = f"({format_vector(multiples[model, row, e8])}) in E8 number {e8 + 1}"
        cause = f"has {order} {name} outside the lattice, with {value}"
        yield int(model), f"{cause}: in {geometry.name}, {name} has order {order}"


def _find_nonzero_fractional_lines(vectors: IntArray, geometry: Geometry) -> Violations:
    for row in geometry.fractional_rows[geometry.orders[geometry.fractional_rows] == 1]:
        cause = f"needs {ROW_NAMES[row]} = 0: {geometry.name} would add a fraction of it to the shifts"
        for model in np.flatnonzero(vectors[:, row].any(axis=1)):
            yield int(model), f"{cause}; {REPAIR_ADVICE}"


def find_modular_violations(vectors: IntArray, geometry: Geometry) -> Violations:
    """Yield the models that violate condition 4. A violation of level matching is reported first."""
    is_used = vectors.any(axis=(0, 2)) | (geometry.orders > 1)
    rows = np.unique(geometry.same_as[is_used])
    used_vectors = vectors[:, rows].astype(np.int64)
    twists = geometry.twists[rows]
    gcds = geometry.order_gcds[np.ix_(rows, rows)]
    products = used_vectors @ used_vectors.swapaxes(1, 2) - twists @ twists.T
    is_odd = gcds * products % PHASE_PERIOD != 0

    for model in np.flatnonzero(is_odd.any(axis=(1, 2))):
        lcms = np.lcm.outer(geometry.orders[rows], geometry.orders[rows])
        is_invariant = np.eye(len(rows), dtype=bool) | (lcms * products[model] % UNIT**2 != 0)
        is_irreparable = is_odd[model] & is_invariant
        i, j = np.argwhere(is_irreparable if is_irreparable.any() else is_odd[model])[0]
        expression = f"{ROW_NAMES[rows[i]]}·{ROW_NAMES[rows[j]]}"
        if rows[j] < SHIFT_COUNT:
            expression = f"({expression} - {expression.lower()})"
        value = Fraction(int(gcds[i, j] * products[model, i, j]), UNIT**2)
        cause = (
            f"breaks modular invariance of {geometry.name}: {gcds[i, j]} {expression} = {value} is not even"
        )
        yield int(model), f"{cause}; {NO_REPAIR_ADVICE if is_irreparable.any() else REPAIR_ADVICE}"


ROW_CONDITIONS = (_find_unequal_lines, _find_wrong_orders)
ALL_CONDITIONS = (*ROW_CONDITIONS, _find_nonzero_fractional_lines, find_modular_violations)


def build_model_error(models: Models, index: int, cause: str) -> ValueError:
    """Return the error for the model `index`, which names its file, its label and the `cause`."""
    prefix = f"{models.source}: " if models.source else ""
    return ValueError(f"{prefix}model {models.labels[index]!r} {cause}")


def _is_name_of(name: str, geometry: Geometry) -> bool:
    """Return whether `name` is empty or denotes `geometry`. A renamed file is recognised by its content."""
    geometry_name = normalise_geometry_name(geometry.name)
    if name in GEOMETRIES and geometry_name not in GEOMETRIES:
        named = build_geometry(name)
        attributes = ("twists", "orders", "same_as", "sector")
        return all(np.array_equal(getattr(named, key), getattr(geometry, key)) for key in attributes)
    return name.lower() in ("", geometry_name.lower())


def _check_geometry_name(models: Models, geometry: Geometry) -> None:
    if len(models) == 0 or _is_name_of(models.geometry_name, geometry):
        return
    cause = f"belongs to the geometry {models.geometry_name}, not {geometry.name}"
    if models.geometry_name not in GEOMETRIES:
        cause += f"; correct its SpaceGroup if that is meant ({suggest_geometry(models.geometry_name)})"
    raise build_model_error(models, 0, cause)


def check_models(
    models: Models, geometry: Geometry, conditions: Sequence[Condition] = ALL_CONDITIONS
) -> None:
    """Raise ValueError if `models` name another geometry or one of them violates one of `conditions`."""
    _check_geometry_name(models, geometry)
    for batch in models.split_batches():
        for condition in conditions:
            for index, cause in condition(batch.vectors, geometry):
                advice = ". orbifolds.check_consistency(models) tests each model" if len(models) > 1 else ""
                raise build_model_error(batch, index, cause + advice)


def check_consistency(models: Models, geometry: GeometryLike | None = None) -> pd.DataFrame:
    """Test each model against the consistency conditions, without raising an error for a violation.

    Identified Wilson lines must be equal, N_i A_i must lie in the E8 x E8 lattice, and
    gcd(N_i, N_j) (A_i·A_j - a_i·a_j) must be even, where the row A_i has the order N_i and the twist a_i.
    All other functions refuse a list that contains an inconsistent model.

    Parameters
    ----------
    models : Models
        The models to test.
    geometry : str, pathlib.Path or Geometry, optional
        Their geometry. The default is the one that `models` name.

    Returns
    -------
    pandas.DataFrame
        One row for each model, with its ``label``, ``is_consistent``, and ``violated_condition``. The last is
        empty for a consistent model. Otherwise it gives the rows, the offending value, and whether `repair`
        can help. ``models[table.is_consistent]`` selects the consistent models.

    Raises
    ------
    TypeError
        If `models` is not `Models`.
    ValueError
        If `models` name another geometry, or none is known.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> rows = [["V = (1/3, 1/3, -2/3, 0^5)(0^8)"], ["V = (1/3, 1/3, 0^6)(0^8)"]]
    >>> table = orbifolds.check_consistency(orbifolds.Models(rows), "Z3_1_1")
    >>> table.is_consistent.tolist()
    [True, False]
    >>> print(table.violated_condition[1])
    breaks modular invariance of Z3_1_1: 3 (V1·V1 - v1·v1) = -4/3 is not even; no lattice vector repairs that
    """
    geometry = resolve_geometry(models, geometry)
    _check_geometry_name(models, geometry)
    causes = []
    for batch in models.split_batches():
        batch_causes = [""] * len(batch)
        for condition in ALL_CONDITIONS:
            for index, cause in condition(batch.vectors, geometry):
                batch_causes[index] = batch_causes[index] or cause
        causes += batch_causes
    violations = pd.Series(causes, dtype=str)
    labels = pd.Series(models.labels, dtype=str)
    return pd.DataFrame(
        {"label": labels, "is_consistent": violations == "", "violated_condition": violations}
    )
