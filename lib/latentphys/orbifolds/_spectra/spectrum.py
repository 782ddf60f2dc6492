"""The multiplets of one model, as a table and as LaTeX."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_instance, check_integer
from latentphys.orbifolds._embedding.consistency import check_models
from latentphys.orbifolds._embedding.gauge import GaugeGroups, format_factor
from latentphys.orbifolds._embedding.models import Models, check_models_type, resolve_geometry
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike
from latentphys.orbifolds._lattice.e8 import DIMENSION, RANK, ROOTS, SIXTHS, IntArray
from latentphys.orbifolds._lattice.rationals import convert_to_fractions
from latentphys.orbifolds._spectra import dynkin
from latentphys.orbifolds._spectra.analysis import SpectrumAnalysis
from latentphys.orbifolds._spectra.excitations import build_excitations
from latentphys.orbifolds._spectra.multiplets import find_representations
from latentphys.orbifolds._spectra.promising import CHARGE_UNIT, compute_hypercharge_generator

COLOUR_COLUMN = "SU(3)_C"
WEAK_COLUMN = "SU(2)_L"
NON_FACTOR_COLUMNS = ("k", "l", "Y", "dynkin_labels", "multiplicity")  # of the result of `spectrum`


class ExactTable(pd.DataFrame):
    """A DataFrame whose ``to_json`` writes each Fraction as a string such as ``"1/6"``."""

    @property
    def _constructor(self) -> type[ExactTable]:
        return ExactTable

    def to_json(self, *args: Any, **kwargs: Any) -> Any:
        """Call `pandas.DataFrame.to_json` with ``default_handler=str``, unless another is given."""
        return super().to_json(*args, **{"default_handler": str, **kwargs})


class _Factor(NamedTuple):
    """A simple factor of the gauge group."""

    name: str  # the column name
    e8: int
    index_in_e8: int
    simple_roots: IntArray  # (rank, 8) doubled


@dataclass(frozen=True)
class Multiplets:
    """The left-chiral multiplets of one model, under one choice of hypercharge."""

    table: pd.DataFrame  # a row each: k, l, the signed dimension under each factor, Y, and dynkin_labels
    factor_columns: list[str]
    state_indices: IntArray  # of each multiplet's highest weight in `analysis.states`
    hypercharge_generator: IntArray  # (16,) 12 Y; zero unless the model is MSSM-like
    analysis: SpectrumAnalysis


def analyse_single_model(model: Models, geometry: GeometryLike | None) -> tuple[SpectrumAnalysis, Geometry]:
    """Validate the arguments of a function of one model, and return its analysis and geometry."""
    geometry = resolve_geometry(check_models_type(model, "model"), geometry)
    if len(model) != 1:
        raise ValueError(f"`model` must be one model, such as models[0], but has {len(model)}")
    check_models(model, geometry)
    return SpectrumAnalysis(model.vectors, geometry), geometry


def embed_hypercharge_generator(hypercharge: Any) -> IntArray:
    """Return 12 Y as a vector of E8 x E8, for a record of HYPERCHARGE_DTYPE."""
    roots = [hypercharge[name] for name in ("colour_root_1", "colour_root_2", "completing_root", "weak_root")]
    generator = np.zeros((2, RANK), np.int64)
    generator[hypercharge["visible_e8"]] = compute_hypercharge_generator(*roots)
    return generator.reshape(DIMENSION)


def _select_hypercharge(analysis: SpectrumAnalysis, index: int) -> Any:
    """Return the record of the hypercharge `index`, or None for the default if the model is not MSSM-like."""
    index = check_integer("hypercharge", index)
    count = len(analysis.hypercharges)
    if index >= max(count, 1):
        available = f"has {count}, numbered from 0" if count else "is not MSSM-like"
        raise ValueError(f"there is no hypercharge {index}: the model {available}")
    return analysis.hypercharges[analysis.get_hypercharge_order()[index]] if count else None


def _list_factors(groups: GaugeGroups, hypercharge: Any) -> list[_Factor]:
    """Return the simple factors of one model, by E8 and then by descending size, with unique names."""
    visible_e8 = 0 if hypercharge is None else hypercharge["visible_e8"]
    factors: list[_Factor] = []
    for e8 in range(2):
        root_counts = groups.root_counts[0, e8].astype(int)
        nodes = [root for root in groups.simple_roots[0, e8] if root >= 0]
        for index in np.argsort(-root_counts, kind="stable")[: np.count_nonzero(root_counts)]:
            roots = [root for root in nodes if groups.factor_of_root[0, e8, root] == index]
            name = format_factor(len(roots), int(root_counts[index])) + ("" if e8 == visible_e8 else "'")
            if hypercharge is not None and e8 == visible_e8:
                if hypercharge["colour_root_1"] in roots:
                    name, roots = COLOUR_COLUMN, [hypercharge["colour_root_1"], hypercharge["colour_root_2"]]
                elif hypercharge["weak_root"] in roots:
                    name = WEAK_COLUMN
            if repeat_count := sum(factor.name.partition("#")[0] == name for factor in factors):
                name += f"#{repeat_count + 1}"
            factors.append(_Factor(name, e8, int(index), ROOTS[roots]))
    return factors


def _orient_factor(
    factor: _Factor, chiralities: IntArray, dimensions: IntArray, state_counts: IntArray
) -> int:
    """Return the sign with which the largest chiral representation of `factor` is mostly positive."""
    if factor.name == COLOUR_COLUMN:  # the quarks fix its orientation
        return 1
    for dimension in np.unique(dimensions)[::-1]:
        if net_count := (chiralities * state_counts)[dimensions == dimension].sum():
            return int(np.sign(net_count))
    return 1


def _format_labels(factor: _Factor, weight: IntArray, sign: int) -> str:
    """Return the Dynkin labels of a representation whose dimension is tabulated with `sign`.

    As in Slansky's tables, a positive dimension has the lexicographically larger labels of a conjugate pair,
    except for the spinor of SO(2n).
    """
    nodes = dynkin.order_nodes(factor.simple_roots)
    pair = [dynkin.compute_labels(w, nodes) for w in (weight, dynkin.conjugate_weight(weight, nodes))]
    labels = max(pair) if (sign > 0) != factor.name.startswith("SO") else min(pair)
    return f"({','.join(map(str, labels))})"


def tabulate_multiplets(analysis: SpectrumAnalysis, geometry: Geometry, hypercharge_index: int) -> Multiplets:
    """Return the multiplets of the single model of `analysis`."""
    hypercharge = _select_hypercharge(analysis, hypercharge_index)
    groups, states = analysis.groups, analysis.states
    representation_of_state, dimensions = find_representations(
        states.momenta, groups.simple_roots[0], groups.factor_of_root[0]
    )
    state_indices = np.flatnonzero(representation_of_state >= 0)
    representations = representation_of_state[state_indices]
    momenta = states.momenta[state_indices].astype(np.int64)
    element_indices = build_excitations(geometry).element_indices[states.excitation_indices[state_indices]]
    k, l = geometry.elements[element_indices, :2].T // SIXTHS
    columns: dict[str, Any] = {"k": k, "l": l}

    # The loop works on the distinct representations, each with one highest weight.
    _, examples, multiplicities = np.unique(representations, return_index=True, return_counts=True)
    state_counts = multiplicities * dimensions.prod(axis=(1, 2))
    labels: list[list[str]] = [[] for _ in examples]
    factors = _list_factors(groups, hypercharge)
    for factor in factors:
        weights = momenta[examples].reshape(-1, 2, RANK)[:, factor.e8]
        factor_dimensions = dimensions[:, factor.e8, factor.index_in_e8]
        signs = np.array([dynkin.compute_chirality(weight, factor.simple_roots) for weight in weights], int)
        signs *= _orient_factor(factor, signs, factor_dimensions, state_counts)
        columns[factor.name] = np.where(signs < 0, -factor_dimensions, factor_dimensions)[representations]
        for row_labels, weight, sign in zip(labels, weights, signs, strict=True):
            row_labels.append(_format_labels(factor, weight, sign))

    generator: IntArray = np.zeros(DIMENSION, np.int64)
    if hypercharge is not None:
        generator = embed_hypercharge_generator(hypercharge)
        columns["Y"] = list(convert_to_fractions(momenta @ generator, CHARGE_UNIT))
    columns["dynkin_labels"] = [" ".join(labels[representation]) for representation in representations]
    factor_columns = [factor.name for factor in factors]
    return Multiplets(pd.DataFrame(columns), factor_columns, state_indices, generator, analysis)


def spectrum(model: Models, geometry: GeometryLike | None = None, hypercharge: int = 0) -> pd.DataFrame:
    """Return the left-chiral massless spectrum of one model, by sector.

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
        One row for each distinct multiplet: the sector ``k``, ``l``, the dimension under each simple factor,
        and the ``multiplicity``. A negative dimension is the conjugate, and each factor is oriented so that
        its largest chiral representation is mostly positive. Factors of the second E8 are primed. An
        MSSM-like model has the columns ``SU(3)_C``, ``SU(2)_L`` and ``Y``, and the factors of its hidden E8
        are primed. If a factor is SO(8), SO(12) or SO(16), whose dimensions do not identify a representation,
        the column ``dynkin_labels`` is added, as in `fields`.

    Raises
    ------
    TypeError
        If `model` is not `Models`.
    ValueError
        If `model` is not one consistent model, or has no such `hypercharge`.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.spectrum(orbifolds.Models("V = (1/3, 1/3, -2/3, 0^5)(0^8)"), "Z3_1_1")
       k  l  E6  SU(3)  E8'  multiplicity
    0  0  0  27     -3    1             3
    1  2  0   1      3    1            81
    2  2  0  27      1    1            27
    """
    multiplets = tabulate_multiplets(*analyse_single_model(model, geometry), hypercharge)
    table = multiplets.table
    if not any(map(dynkin.has_ambiguous_dimensions, multiplets.factor_columns)):
        table = table.drop(columns="dynkin_labels")
    return ExactTable(table.value_counts().sort_index().rename("multiplicity").reset_index())


def _format_representation(group_name: str, dimension: int, labels: str) -> str:
    symbol = rf"\mathbf{{{abs(dimension)}}}"
    if subscript := dynkin.get_subscript(group_name, tuple(map(int, re.findall(r"\d+", labels)))):
        symbol += rf"_\mathrm{{{subscript}}}"
    return rf"\overline{{{symbol}}}" if dimension < 0 else symbol


def format_spectrum(multiplets: pd.DataFrame) -> str:
    r"""Return a spectrum as Markdown with LaTeX, summed over the sectors.

    Parameters
    ----------
    multiplets : pandas.DataFrame
        A result of `spectrum`.

    Returns
    -------
    str
        The gauge group, followed by a term for each representation, with the hypercharge as its subscript.

    Raises
    ------
    TypeError
        If `multiplets` is not a DataFrame.
    ValueError
        If it has no column ``multiplicity``.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> print(orbifolds.format_spectrum(orbifolds.spectrum(orbifolds.Models("V = (0^8)(0^8)"), "Z3_1_1")))
    Under $\mathrm{E8} \times \mathrm{E8'}$: $243\,(\mathbf{1}, \mathbf{1})_{}$
    """
    check_instance("multiplets", multiplets, pd.DataFrame, "a result of spectrum()")
    if "multiplicity" not in multiplets:
        raise ValueError("multiplets must be a result of spectrum(), with the column 'multiplicity'")
    factors = [str(name) for name in multiplets if name not in NON_FACTOR_COLUMNS]
    keys = [*factors, *(name for name in ("Y", "dynkin_labels") if name in multiplets)]
    totals = multiplets.groupby(keys or np.zeros(len(multiplets)))["multiplicity"].sum()
    terms = []
    for row in totals.reset_index().iloc[::-1].to_dict("records"):
        labels = row["dynkin_labels"].split() if "dynkin_labels" in row else [""] * len(factors)
        symbols = [
            _format_representation(name, row[name], factor_labels)
            for name, factor_labels in zip(factors, labels, strict=True)
        ]
        terms.append(rf"${row['multiplicity']}\,({', '.join(symbols)})_{{{row.get('Y', '')}}}$")
    group = r" \times ".join(rf"\mathrm{{{name.partition('#')[0]}}}" for name in factors)
    return rf"Under ${group or 1}$: " + " ⊕ ".join(terms)
