"""Decide whether a texture is viable, and find its mass matrix of lowest χ²."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_integer

from .._data.loading import DataSource, load_data
from .._data.quantities import QUANTITIES, ComplexArray, FloatArray, Kind, Ordering
from .constraints import Constraint
from .exclusion import UnrestrictedTextureProblem, find_lowest_chi2
from .patterns import parse_pattern, resolve_kind
from .texture_problem import LIGHTEST_MASS, Prediction, TextureProblem

START_COUNT = 48
BEST_FIT_FRACTION = 0.5  # of the starts; the others are uniform in the allowed ranges
CHI2_CURVATURE = 32  # of χ² along a coordinate that spans four errors; dividing by it gives order one
OBJECTIVE_TIE = 1e-6  # among solutions within this of the lowest objective, the lightest is reported


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of `fit_texture`.

    Attributes
    ----------
    pattern : str
        The pattern as given.
    kind : {"dirac", "majorana"}
        The kind of mass matrix.
    ordering : {"normal", "inverted"}
        The mass ordering.
    viable : bool
        Whether a matrix of the texture has all six parameters in their ranges and masses below the limits.
    matrix : ndarray of complex, shape (3, 3), or None
        If the texture is viable, the allowed matrix of lowest χ², in eV. Of several, the lightest found.
    observables : Series or None
        The `observables` of `matrix`. For Majorana neutrinos they include ``m_bb`` and the phases
        ``alpha21``, ``alpha31`` and ``alpha32``.
    chi2 : float
        The χ² of `best_matrix`. It is infinite only if no matrix satisfies the constraint and the limits.
    pulls : Series or None
        For each of `QUANTITIES`, ±√Δχ² of its own profile at `best_matrix`.
    likelihood : str
        The form of χ²; see `OscillationData.likelihood`.
    best_matrix, best_observables
        `matrix` and `observables` if the texture is viable. Otherwise, those of the matrix of lowest χ²
        outside the ranges, whose masses still obey the limits.
    """

    pattern: str
    kind: Kind
    ordering: Ordering
    viable: bool
    matrix: ComplexArray | None = None
    observables: pd.Series | None = None
    chi2: float = np.inf
    pulls: pd.Series | None = None
    likelihood: str = "not recorded"
    best_matrix: ComplexArray | None = None
    best_observables: pd.Series | None = None


def fit_texture(
    pattern: str = "xxx/xxx/xxx",
    ordering: Ordering | None = None,
    kind: Kind | None = None,
    data: DataSource = None,
    seed: int = 0,
    *,
    sigma: float | None = None,
    limits: Mapping[str, float] | None = None,
    constraint: Constraint | None = None,
) -> Fit:
    """Decide whether a mass matrix with given zeros fits the oscillation data, and find its lowest χ².

    A positive verdict comes with a matrix, which is verified through `observables`. A negative one is
    numerical: none of 48 starting points reached a solution, and the lowest χ² lies outside the ranges.

    Parameters
    ----------
    pattern : str, default "xxx/xxx/xxx"
        Three rows with the columns e, μ, τ, as in "xxx/x00/0x0", where an x may take any value; or the name
        of a Majorana texture with two zeros, "A1" to "C".
    ordering : {"normal", "inverted"}, optional
        The default is that of `data`, and otherwise "normal".
    kind : {"dirac", "majorana"}, optional
        Required for a symmetric pattern with zeros. Otherwise the default is "majorana" for a name, and
        "dirac" for rows.
    data : str, Path or OscillationData, optional
        A NuFIT release file, a table, or the result of `load_data`. The default is NuFIT 6.1.
    seed : int, default 0
        The seed of the starting points.
    sigma : float, optional
        From 1 to 3, by default 2. Each parameter is allowed where its own Δχ² is below ``sigma**2``.
    limits : dict of str to float, optional
        Upper limits in eV on ``m_sum``, ``m_bb`` and ``m_nu``, in addition to those of `data`. ``m_bb`` does
        not apply to Dirac neutrinos.
    constraint : callable, optional
        Maps complex matrices of shape (n, 3, 3) in eV to numbers of shape (n,) or (n, k) that vanish where
        the condition holds. The unphysical phases of all fields are free.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If `pattern` is malformed, or symmetric without a `kind`; or if `constraint` returns another shape,
        NaN, or a modulus or square in place of a difference.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> fit = neutrinos.fit_texture("A1")
    >>> fit.viable, round(fit.chi2, 1)
    (True, 1.2)
    >>> excluded = neutrinos.fit_texture("xxx/x00/00x")
    >>> excluded.viable, round(excluded.chi2, 2), excluded.pulls.abs().idxmax()
    (False, 5.25, 'delta_cp')
    """
    problem, rng = build_problem(pattern, ordering, kind, data, seed, sigma, limits, constraint)
    return fit_within_ranges(pattern, problem, rng) or fit_outside_ranges(pattern, problem, constraint, rng)


def build_problem(
    pattern: str,
    ordering: Ordering | None,
    kind: Kind | None,
    data: DataSource,
    seed: int,
    sigma: float | None,
    limits: Mapping[str, float] | None,
    constraint: Constraint | None,
) -> tuple[TextureProblem, np.random.Generator]:
    """Validate the arguments of `fit_texture`, and return their problem and random generator."""
    kind = resolve_kind(pattern, kind)
    rng = np.random.default_rng(check_integer("seed", seed))
    zeros = parse_pattern(pattern, kind)
    return TextureProblem(zeros, kind, load_data(data, ordering, sigma, limits), constraint), rng


def fit_within_ranges(pattern: str, problem: TextureProblem, rng: np.random.Generator) -> Fit | None:
    """Return the fit of a viable texture, or None if no start reaches a solution."""
    roots = problem.find_roots(problem.draw_starts(START_COUNT, rng, BEST_FIT_FRACTION))
    if not len(roots):
        return None
    likelihood = problem.data.build_likelihood()

    def compute_objective(prediction: Prediction) -> FloatArray:
        objective: FloatArray = likelihood.compute_terms(prediction.values).sum(axis=1, keepdims=True)
        return objective / CHI2_CURVATURE

    minima = problem.minimise_objectives(compute_objective, np.ones((len(roots), 1)), roots)
    objective = compute_objective(problem.predict_observables(minima))[:, 0]
    tied_objective = np.maximum(objective, objective.min() + OBJECTIVE_TIE)
    ranking = np.lexsort([minima[:, LIGHTEST_MASS], tied_objective])
    matrices, table = problem.validate_roots(minima[ranking])
    if table.empty:
        return None
    observables = table.drop(columns="chi2").iloc[0]
    return _build_fit(
        pattern, problem, matrices[0], observables, table[QUANTITIES].to_numpy()[:1], viable=True
    )


def fit_outside_ranges(
    pattern: str, problem: TextureProblem, constraint: Constraint | None, rng: np.random.Generator
) -> Fit:
    """Return the fit of lowest χ² with the oscillation parameters released from their ranges."""
    unrestricted = UnrestrictedTextureProblem(problem.zeros, problem.kind, problem.data, constraint)
    root = find_lowest_chi2(unrestricted, rng)
    if not len(root):
        return Fit(pattern, problem.kind, problem.data.ordering, False, likelihood=problem.data.likelihood)
    matrices, table = unrestricted.tabulate_roots(root)
    values = unrestricted.predict_observables(
        root
    ).values  # finite even where the matrix leaves an angle undefined
    viable = bool(problem.data.allows(table)[0])  # true only if the search within the ranges failed
    return _build_fit(pattern, problem, matrices[0], table.iloc[0], values, viable)


def _build_fit(
    pattern: str,
    problem: TextureProblem,
    matrix: ComplexArray,
    observables: pd.Series,
    values: FloatArray,
    viable: bool,
) -> Fit:
    likelihood = problem.data.build_likelihood()
    observables = observables.rename(pattern)
    return Fit(
        pattern,
        problem.kind,
        problem.data.ordering,
        viable,
        matrix=matrix if viable else None,
        observables=observables if viable else None,
        chi2=float(likelihood.compute_chi2(values)[0]),
        pulls=pd.Series(likelihood.compute_pulls(values)[0], QUANTITIES, name=pattern),
        likelihood=problem.data.likelihood,
        best_matrix=matrix,
        best_observables=observables,
    )
