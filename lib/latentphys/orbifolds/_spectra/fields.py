"""The fields of one model, with their labels, locations and U(1) charges."""

import collections
import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from latentphys.orbifolds._embedding.models import Models
from latentphys.orbifolds._geometry.geometry import SHIFT_COUNT
from latentphys.orbifolds._geometry.geometry_file import GeometryLike
from latentphys.orbifolds._lattice.e8 import DIMENSION, POSITIVE_ROOTS, SIXTHS, UNIT, IntArray
from latentphys.orbifolds._lattice.rationals import convert_to_fractions
from latentphys.orbifolds._spectra.excitations import build_excitations
from latentphys.orbifolds._spectra.promising import CHARGE_UNIT
from latentphys.orbifolds._spectra.spectrum import (
    COLOUR_COLUMN,
    WEAK_COLUMN,
    ExactTable,
    Multiplets,
    analyse_single_model,
    embed_hypercharge_generator,
    tabulate_multiplets,
)

type Charges = tuple[int, int, Fraction]  # the signed dimensions under SU(3) and SU(2), and the hypercharge

# Doubled, and indexed by [E8, root].
EMBEDDED_POSITIVE_ROOTS = np.kron(np.eye(2, dtype=np.int64), POSITIVE_ROOTS).reshape(2, -1, DIMENSION)
# The orbifolder's names. The conjugate of each has the prefix b, for "bar".
STANDARD_NAMES: dict[Charges, str] = {
    (3, 2, Fraction(1, 6)): "q",
    (3, 1, Fraction(2, 3)): "u",
    (3, 1, Fraction(-1, 3)): "d",
    (1, 2, Fraction(-1, 2)): "l",
    (1, 1, Fraction(-1)): "e",
    (1, 1, Fraction(0)): "n",
}
EXOTIC_LETTERS = "vwxyzrst"


def _conjugate_charges(charges: Charges) -> Charges:
    colour, weak, hypercharge = charges
    return -colour if abs(colour) in (3, 6) else colour, weak, -hypercharge


def _generate_exotic_names() -> Iterator[str]:
    """Yield v, w, ..., t, vv, vw, ..."""
    for length in itertools.count(1):
        yield from map("".join, itertools.product(EXOTIC_LETTERS, repeat=length))


def _label_fields(table: pd.DataFrame) -> list[str]:
    """Return labels such as q_1 and bd_3 for an MSSM-like model, and F_1, F_2, ... for any other."""
    if "Y" not in table:
        return [f"F_{index + 1}" for index in range(len(table))]
    field_charges = list(zip(table[COLOUR_COLUMN], table[WEAK_COLUMN], table["Y"], strict=True))
    names = {
        _conjugate_charges(charges): f"b{name}" for charges, name in STANDARD_NAMES.items()
    } | STANDARD_NAMES
    exotic_names = _generate_exotic_names()
    for charges in sorted(set(field_charges), reverse=True):
        if charges not in names:
            name = next(exotic_names)
            names[_conjugate_charges(charges)] = f"b{name}"
            names[charges] = name
    counters: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(1))
    return [f"{names[charges]}_{next(counters[names[charges]])}" for charges in field_charges]


def _project_out(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the nonzero components of `vectors` orthogonal to `axis`, scaled to coprime integers."""
    components = vectors * (axis @ axis) - np.outer(vectors @ axis, axis)
    components = components[(components != 0).any(axis=1)]
    scaled: np.ndarray = components // np.gcd.reduce(components, axis=1, keepdims=True)
    return scaled


def _complete_orthogonal_basis(independent_vectors: IntArray) -> list[np.ndarray]:
    """Return short integer vectors orthogonal to each other and to `independent_vectors` (Gram-Schmidt)."""
    # Python's integers cannot overflow.
    candidates = np.vstack([independent_vectors, *EMBEDDED_POSITIVE_ROOTS]).astype(object)
    for _ in independent_vectors:
        candidates = _project_out(candidates, candidates[0])
    basis = []
    while len(candidates):
        basis.append(min(candidates, key=lambda vector: vector @ vector))
        candidates = _project_out(candidates, basis[-1])
    return basis


def _choose_u1_generators(multiplets: Multiplets) -> tuple[np.ndarray, bool]:
    """Return orthogonal U(1) generators in units of 1/CHARGE_UNIT, and whether the first is anomalous."""
    anomalous_generator = multiplets.analysis.states.momenta.sum(axis=0, dtype=np.int64)  # Σp/12
    distinguished = [t for t in (anomalous_generator, UNIT * multiplets.hypercharge_generator) if t.any()]
    nodes = multiplets.analysis.groups.simple_roots[0]
    simple_roots = [EMBEDDED_POSITIVE_ROOTS[e8, root] for e8 in range(2) for root in nodes[e8] if root >= 0]
    fixed_vectors = np.array(simple_roots + distinguished, dtype=np.int64).reshape(-1, DIMENSION)
    others = [CHARGE_UNIT * t for t in _complete_orthogonal_basis(fixed_vectors)]
    return np.array(distinguished + others, dtype=object).reshape(-1, DIMENSION), bool(
        anomalous_generator.any()
    )


def fields(model: Models, geometry: GeometryLike | None = None, hypercharge: int = 0) -> pd.DataFrame:
    """Return one row for each left-chiral multiplet of one model.

    Parameters
    ----------
    model : Models
        One consistent model, such as ``models[0]``.
    geometry : str, pathlib.Path or Geometry, optional
        Its geometry. The default is the one that `model` names.
    hypercharge : int, default 0
        For an MSSM-like model, the row of `list_hypercharges` to use.

    Returns
    -------
    pandas.DataFrame
        Charges and vectors are exact Fractions, which ``to_csv`` and ``to_json`` write as ``1/6``. Columns:

        ``sector``, ``k``, ``l``, ``fixed_point``, ``translation``
            The constructing element. Fixed points are counted from 1 within a sector, as in the features.
        One for each simple factor, ``dimension``, ``Y``
            The signed dimensions as in `spectrum`, their product, and the hypercharge if there is one.
        ``Q1`` ... ``Qn``
            The U(1) charges t·p.
        ``highest_weight``, ``R``, ``oscillators``
            The momentum p, the R-charges, and the occupations of frequency η and then 1 - η in each plane.
        ``label``
            ``q_1``, ``bd_3``, ``n_17``, ... for an MSSM-like model, and ``F_1``, ``F_2``, ... otherwise.
        ``dynkin_labels``
            The labels under each factor in the order of the columns, such as ``"(1,0) (1) (0,0,0,1)"``.

        ``attrs["generators"]`` maps ``Q1`` ... ``Qn`` and ``Y`` to their generators t. The ``Q`` are
        orthogonal. The anomalous t = Σp/12 is first if ``attrs["anomalous"]``, followed by the hypercharge if
        there is one, and then by vectors of coprime integers.

    Raises
    ------
    TypeError
        If `model` is not `Models`.
    ValueError
        If `model` is not one consistent model, or has no such `hypercharge`.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.fields(orbifolds.catalogue("Z12-I_1_1", "mssm")[0])
    >>> print(*table.set_index("label").loc["q_1", ["SU(3)_C", "SU(2)_L", "Y"]])
    3 2 1/6
    """
    analysis, geometry = analyse_single_model(model, geometry)
    multiplets = tabulate_multiplets(analysis, geometry, hypercharge)
    table = multiplets.table
    momenta = analysis.states.momenta[multiplets.state_indices]
    excitations = build_excitations(geometry)
    excitation_indices = analysis.states.excitation_indices[multiplets.state_indices]
    element_indices = excitations.element_indices[excitation_indices]
    sectors = geometry.sector[element_indices]

    columns: dict[str, Any] = {"sector": sectors, "k": table["k"], "l": table["l"]}
    columns["fixed_point"] = 1 + element_indices - np.searchsorted(geometry.sector, sectors)
    columns |= {name: table[name] for name in multiplets.factor_columns}
    columns["dimension"] = table[multiplets.factor_columns].abs().prod(axis=1).astype(np.int64)
    if "Y" in table:
        columns["Y"] = table["Y"]

    u1_generators, is_anomalous = _choose_u1_generators(multiplets)
    generators = {}
    for number, generator in enumerate(u1_generators, start=1):
        columns[f"Q{number}"] = list(convert_to_fractions(momenta @ generator, CHARGE_UNIT * UNIT))
        generators[f"Q{number}"] = convert_to_fractions(generator, CHARGE_UNIT)
    if "Y" in table:
        generators["Y"] = convert_to_fractions(UNIT * multiplets.hypercharge_generator, CHARGE_UNIT)

    translations = geometry.elements[element_indices, SHIFT_COUNT:]
    columns["translation"] = [convert_to_fractions(translation, SIXTHS) for translation in translations]
    columns["highest_weight"] = [convert_to_fractions(momentum) for momentum in momenta]
    columns["R"] = [convert_to_fractions(charges) for charges in excitations.r_charges[excitation_indices]]
    columns["oscillators"] = [
        tuple(m.T.ravel().tolist()) for m in excitations.oscillators[excitation_indices]
    ]
    columns["label"] = _label_fields(table)
    columns["dynkin_labels"] = table["dynkin_labels"]
    result = ExactTable(columns)
    result.attrs = {"anomalous": is_anomalous, "generators": generators}
    return result


def list_hypercharges(model: Models, geometry: GeometryLike | None = None) -> pd.DataFrame:
    """Return every hypercharge for which one model is MSSM-like.

    Parameters
    ----------
    model : Models
        One consistent model, such as ``models[0]``.
    geometry : str, pathlib.Path or Geometry, optional
        Its geometry. The default is the one that `model` names.

    Returns
    -------
    pandas.DataFrame
        One row for each choice of colour, weak isospin and hypercharge; none unless the model is MSSM-like.
        The index is the argument `hypercharge` of `spectrum` and `fields`. The columns are ``visible_e8`` (1
        or 2), ``higgs_pairs`` and ``exotic_count`` as in `classify`, by which the rows are sorted,
        ``hypercharge_id``, which is equal for equivalent spectra, and the ``generator`` Y, with Y² = 5/6.

    Raises
    ------
    TypeError
        If `model` is not `Models`.
    ValueError
        If `model` is not one consistent model.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.list_hypercharges(orbifolds.catalogue("Z12-I_1_1", "mssm")[0])
    >>> print(sum(entry**2 for entry in table.generator[0]))
    5/6
    """
    analysis, _ = analyse_single_model(model, geometry)
    order = analysis.get_hypercharge_order()
    hypercharges = analysis.hypercharges[order]
    generators = [UNIT * embed_hypercharge_generator(hypercharge) for hypercharge in hypercharges]
    columns = {
        "visible_e8": hypercharges["visible_e8"] + 1,
        "higgs_pairs": hypercharges["higgs_pairs"],
        "exotic_count": hypercharges["exotic_count"],
        "hypercharge_id": analysis.identifiers.hypercharge_ids[order],
        "generator": [convert_to_fractions(generator, CHARGE_UNIT) for generator in generators],
    }
    return ExactTable(columns).rename_axis("hypercharge")
