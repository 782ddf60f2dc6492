"""Fit the parameters of a flavour model to the oscillation data."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_choice, check_integer

from .._data.loading import DataSource, load_data
from .._data.oscillation_data import OscillationData
from .._data.quantities import KINDS, QUANTITIES, ComplexArray, FloatArray, Kind, Ordering
from .flavour_model import FlavourModel, ModelFunction, ParameterBounds
from .model_problem import RANGE_PRECISION, MassRatios, ModelProblem
from .model_search import (
    CHI2_DAMPING,
    FINAL_RULE,
    choose_start_count,
    is_confirmed,
    search_minima,
)
from .solver.gauss_newton import minimise_loss

MAX_START_COUNT = 20_000
MAX_EXTRA_END_POINTS = 200  # beyond the distinct minima; they cover a continuum of minima
BOUND_DISTANCE = 1e-5  # as a fraction of its range; a parameter this close to a bound is reported as at it


@dataclass(frozen=True, eq=False)
class ModelFit:
    """The result of `fit_model`.

    Attributes
    ----------
    chi2 : float
        The lowest χ² among parameters whose masses obey the limits. It is always finite.
    parameters : dict of str to float
        The parameters at that minimum.
    observables : Series
        The `observables` there. Majorana neutrinos add ``m_bb`` (eV) and the phases ``alpha21``, ``alpha31``
        and ``alpha32`` (degrees; NaN for a vanishing mass). Charged-lepton matrices add ``me_over_mmu`` and
        ``mmu_over_mtau``.
    pulls : Series
        For each fitted observable, ±√Δχ² of its own profile, or its deviation in errors.
    viable : bool
        Whether some parameters put every fitted observable in its allowed range, as for `fit_texture`. They
        need not be those of the minimum; ``minima["in_ranges"]`` tells whether they are.
    minima : DataFrame
        The distinct local minima in ascending order of χ², up to 100 above the lowest or twice the lowest.
        The columns are ``chi2``, ``start_count`` (the starts that reached it), ``in_ranges``, the parameters
        and the observables. A continuum of minima has one row. A parameter with the name of another column
        has the prefix ``parameter_``.
    matrix : ndarray of complex, shape (3, 3)
        The neutrino mass matrix at the minimum, in eV, in the basis of diagonal charged leptons.
    scale : float
        The fitted factor that converts the neutrino matrix of the model to eV.
    parameters_at_bounds : list of str
        The parameters that lie at one of their bounds. Wider bounds may lower χ².
    likelihood : str
        The form of χ²; see `OscillationData.likelihood`.
    kind, ordering, bounds, mass_ratios, data
        The arguments of the fit.
    end_points : ndarray
        The converged points of the search in its internal coordinates, from which `sample_model` starts.
    """

    chi2: float
    parameters: dict[str, float]
    observables: pd.Series = field(repr=False)
    pulls: pd.Series = field(repr=False)
    viable: bool
    minima: pd.DataFrame = field(repr=False)
    matrix: ComplexArray = field(repr=False)
    scale: float
    parameters_at_bounds: list[str]
    likelihood: str
    kind: Kind
    ordering: Ordering
    bounds: dict[str, tuple[float, float]] = field(repr=False)
    mass_ratios: dict[str, tuple[float, float]] = field(repr=False)
    data: OscillationData = field(repr=False)
    end_points: FloatArray = field(repr=False)


def fit_model(
    model: ModelFunction,
    bounds: ParameterBounds,
    kind: Kind = "majorana",
    ordering: Ordering | None = None,
    data: DataSource = None,
    seed: int = 0,
    *,
    mass_ratios: MassRatios | None = None,
    sigma: float | None = None,
    limits: Mapping[str, float] | None = None,
    start_count: int | None = None,
) -> ModelFit:
    """Find the global minimum of χ² over the parameters of a flavour model.

    The search needs no starting point. It runs up to 16 rounds of random starts, until the lowest χ² has been
    reached three times and every other low minimum twice.

    Parameters
    ----------
    model : callable
        ``model(**parameters)`` receives one array of shape (n,) for each name in `bounds`. It returns the
        neutrino mass matrices, shape (n, 3, 3), in any unit, since their overall scale is fitted. Or it
        returns the pair ``(M_nu, M_e)``, with charged-lepton matrices of the same shape. The columns of both
        are the left-handed fields: M_nu† M_nu = U_nu m² U_nu†, M_e† M_e = U_e m² U_e†, and the PMNS matrix is
        U_e† U_nu. For matrices whose rows are the left-handed fields, return the conjugate transposes.
    bounds : dict of str to (float, float)
        The lower and upper bound of each real parameter, for at most 50 parameters. Positive bounds that
        differ by a factor of 100 or more are scanned logarithmically. A parameter whose bounds span one
        period, such as a phase on (-π, π), is recognised as periodic.
    kind : {"majorana", "dirac"}, default "majorana"
        A Majorana matrix must be symmetric.
    ordering : {"normal", "inverted"}, optional
        The default is that of `data`, and otherwise "normal".
    data : str, Path or OscillationData, optional
        A NuFIT release file, a table, or the result of `load_data`. The default is NuFIT 6.1.
    seed : int, default 0
        The seed of the starting points.
    mass_ratios : dict of str to (float, float), optional
        The value and the 1σ error of ``me_over_mmu`` and of ``mmu_over_mtau``, at the energy scale of the
        model. Each that is given adds a Gaussian term to χ². By default the ratios are not fitted.
    sigma : float, optional
        From 1 to 3, by default 2. It sets the allowed ranges, and so affects only `viable` and ``in_ranges``.
    limits : dict of str to float, optional
        Upper limits in eV on ``m_sum``, ``m_bb`` and ``m_nu``, in addition to those of `data`. The minimum
        obeys them.
    start_count : int, optional
        The number of starts in each round. The default is 10 × (number of parameters)², from 40 to 400.

    Returns
    -------
    ModelFit

    Raises
    ------
    ValueError
        If `model` returns another shape, NaN or infinity, a Majorana matrix that is not symmetric, or
        charged leptons of equal mass. The message gives the parameters at which it did.

    Warns
    -----
    UserWarning
        If fewer than three starts reached the lowest χ², which may then not be the global minimum.

    See Also
    --------
    sample_model : Points of the allowed region.

    Examples
    --------
    The Littlest Seesaw, M ∝ a aᵀ + r exp(iη) b bᵀ:

    >>> import numpy as np
    >>> from latentphys import neutrinos
    >>> a, b = np.array([0, 1, 1]), np.array([1, 3, 1])
    >>> def seesaw(r, eta):
    ...     return np.outer(a, a) + (r * np.exp(1j * eta))[:, None, None] * np.outer(b, b)
    >>> fit = neutrinos.fit_model(seesaw, {"r": (0, 1), "eta": (-np.pi, np.pi)})
    >>> round(fit.chi2, 1), round(fit.parameters["r"], 2), round(1000 * fit.scale, 1)
    (8.3, 0.1, 26.9)
    """
    check_choice("kind", kind, KINDS)
    rng = np.random.default_rng(check_integer("seed", seed))
    problem = ModelProblem(
        FlavourModel(model, bounds, kind), load_data(data, ordering, sigma, limits), mass_ratios
    )
    if start_count is None:
        start_count = choose_start_count(problem.model.size)
    start_count = check_integer("start_count", start_count, 1, MAX_START_COUNT)

    minima, converged = search_minima(problem, start_count, rng)
    if not is_confirmed(minima):
        warnings.warn(
            "Fewer than three starts reached the lowest χ², so it may not be the global minimum. "
            f"Increase start_count from {start_count}, or narrow bounds.",
            stacklevel=2,
        )
    table = problem.tabulate_points(minima.points)
    table.insert(1, "start_count", minima.start_counts)
    best_point = minima.points[[int(table["chi2"].argmin())]]
    table = table.sort_values("chi2", kind="stable", ignore_index=True)

    coordinates = best_point[:, :-1]
    problem.model.check_symmetry(coordinates, problem.model.evaluate(coordinates).neutrinos)
    spectrum = problem.predict_observables(best_point)
    names = problem.model.names
    first_observable = list(table.columns).index(QUANTITIES[0])
    is_at_bound = ~problem.model.is_periodic & (
        np.minimum(coordinates[0], 1 - coordinates[0]) < BOUND_DISTANCE
    )
    return ModelFit(
        chi2=float(table["chi2"].iloc[0]),
        parameters=dict(zip(names, problem.model.decode(coordinates)[0].tolist(), strict=True)),
        observables=pd.Series(table.iloc[0, first_observable:], dtype=float, name="observable"),
        pulls=pd.Series(problem.compute_pulls(spectrum)[0], problem.fitted_names, name="pull"),
        viable=bool(table["in_ranges"].any()) or _reaches_allowed_ranges(problem, converged.points),
        minima=table,
        matrix=spectrum.matrices[0],
        scale=float(spectrum.scales[0]),
        parameters_at_bounds=[names[index] for index in np.flatnonzero(is_at_bound)],
        likelihood=problem.data.likelihood,
        kind=kind,
        ordering=problem.data.ordering,
        bounds=problem.model.bounds,
        mass_ratios=problem.mass_ratios,
        data=problem.data,
        end_points=np.concatenate([minima.points, rng.permutation(converged.points)[:MAX_EXTRA_END_POINTS]]),
    )


def _reaches_allowed_ranges(problem: ModelProblem, minima: FloatArray) -> bool:
    """Return whether a point near one of the minima has every fitted observable in its range."""
    squared_pulls = np.square(problem.compute_pulls(problem.predict_observables(minima))).sum(axis=1)
    starts = minima[
        squared_pulls <= len(problem.fitted_names) * problem.data.sigma**2
    ]  # a necessary condition
    if not len(starts):
        return False
    bounds = problem.build_bounds(len(starts))
    points, _ = minimise_loss(problem.build_range_problem(), starts, bounds, FINAL_RULE, CHI2_DAMPING)
    violations = problem.compute_range_violations(problem.predict_observables(points), RANGE_PRECISION)
    return bool((violations <= 0).all(axis=1).any())
