"""The result of the analysis, as the user receives it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from latentphys._utils.formatting import format_measurement
from latentphys._utils.validation import check_instance, ensure_list
from latentphys.spins._transitions.crossing import UPPER_CRITICAL_DIMENSION
from latentphys.spins._transitions.findings import Finding, Nature
from latentphys.spins._transitions.modes import Candidate
from latentphys.spins._transitions.moments import Floats
from latentphys.spins._transitions.scan import Geometry, Scan
from latentphys.spins._transitions.symmetry import is_symmetric

Order = Literal["linear", "products", "overlap", "energy"]

DESCRIPTIONS = {
    "linear": "order linear in the spins",
    "products": "products of a site's components",
    "overlap": "replica overlaps",
    "energy": "the learned energy",
}


@dataclass(eq=False)
class Transition:
    """One result of `find_transitions`. Printing it gives a one-line summary. Unknown numbers are NaN.

    Attributes
    ----------
    nature : {"continuous", "first order", "BKT", "none", "inconclusive"}
        "none" means that the data exclude a transition in every kind of order in `tested`.
    temperature, error : float
        The location and its standard error, in the units of the control parameter.
    estimate : str
        What `temperature` was read from: "Binder crossing", "eta = 0.25" or similar, "jump", "learned energy"
        or "finite-size estimate" (a peak of the variance, which is not Tc). Otherwise it is "no transition"
        for the nature "none", and "not located" for an inconclusive result.
    advice : str
        What to add to the data.
    dimensions : int
        The number k of components of the order parameter m. It is 0 for the nature "none", whose `pattern`,
        `latents` and `curves` describe the most strongly fluctuating variable that was examined.
    exponents : DataFrame
        The rows "nu" and "beta/nu", with the columns "value" and "error". They are given for continuous
        transitions on lattices of known dimension below four. beta is that of m: an overlap's is twice the
        magnetisation's.
    pattern : ndarray, shape (k, ...)
        The weights that define m on the largest lattice, in the shape of a configuration. Angles, Potts
        labels and products add a leading axis of channels. It is empty for overlaps and for the energy.
    latents : list of ndarray
        m of every analysed sample, (n, k), for each lattice from the smallest up. It is the projection on
        `pattern` divided by the square root of the number of values, which for Ising spins is the
        magnetisation per site. Overlaps have one row for each pair of samples.
    curves : DataFrame
        One row for each lattice and point. Columns that end in ``_error`` are standard errors.

        - ``temperature``; ``features`` and ``side``, the number of values in a configuration and L.
        - ``order`` and ``variance``, the mean and the variance of the length of m; ``log_square``, ln <m²>.
        - ``susceptibility``, ``features`` times ``variance``, or times ``fluctuation`` if m has no symmetry.
          It includes no factor 1 / T.
        - ``binder``, U = 1 - (k / 2) var(m²) / <m²>²; ``sharpness``, -ln(1 - U); ``correlation``, that of the
          errors of ``sharpness`` and ``log_square``.
        - ``mean``, of the first component; ``fluctuation``, the variance of the vector m; ``bias``, the
          length of its mean divided by the square root of ``fluctuation``.
        - ``blur``, kurtosis - skewness² - 1 of the first component: 2 for a Gaussian, 0 for two sharp values.
        - ``inefficiency``, the number of successive samples per independent one; ``independent``, the number
          of independent samples.
    order : {"linear", "products", "overlap", "energy"}
        What m is: a linear function of the spins, one of the products of a site's components, the overlap of
        two replicas, or the learned energy.
    tested : tuple of str
        The kinds of order that were examined.
    control : str
        The name of the control parameter.
    reading : str
        How the data were read: the sizes, the dimension, the kind and the control parameter.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> scan = [spins.sample_ising(size, np.linspace(2.1, 2.5, 9), 1000) for size in (8, 16)]
    >>> result = spins.find_transition(scan)
    >>> result.nature, result.order, result.dimensions, round(result.temperature, 1)
    ('continuous', 'linear', 1, 2.3)
    """

    nature: Nature
    temperature: float
    error: float
    estimate: str
    advice: str
    dimensions: int
    exponents: pd.DataFrame = field(repr=False)
    pattern: Floats = field(repr=False)
    latents: list[Floats] = field(repr=False)
    curves: pd.DataFrame = field(repr=False)
    order: Order = "linear"
    tested: tuple[Order, ...] = ("linear",)
    control: str = "T"
    reading: str = ""

    @property
    def found(self) -> bool:
        """Whether the nature is "continuous", "first order" or "BKT"."""
        return self.nature not in ("none", "inconclusive")

    @property
    def collapse(self) -> pd.DataFrame:
        """The curves in scaling variables, in which all sizes agree near a continuous transition.

        The columns are ``side``, ``binder``, ``binder_error``, ``scaled_temperature`` = (T - Tc) L^(1 / nu)
        and ``scaled_square`` = <m²> L^(2 beta / nu).
        """
        nu, beta_over_nu = self.exponents.value
        side = self.curves.side
        return self.curves[["side", "binder", "binder_error"]].assign(
            scaled_temperature=(self.curves.temperature - self.temperature) * side ** (1 / nu),
            scaled_square=np.exp(self.curves.log_square) * side ** (2 * beta_over_nu),
        )

    @property
    def verdict(self) -> str:
        """The printed line without its account of the tests and of the input."""
        if self.nature == "none":
            low, high = self.curves.temperature.quantile([0, 1])
            return f"No transition found from {self.control} = {low:g} to {high:g}"
        parts = []
        if np.isfinite(self.temperature):
            parts.append(
                f"{self.control} = {format_measurement(self.temperature, self.error)} ({self.estimate})"
            )
        parts += [f"{name} = {format_measurement(*row)}" for name, row in self.exponents.dropna().iterrows()]
        if self.advice:
            parts.append(self.advice)
        return f"{self.nature}: {'; '.join(parts)}"

    def __str__(self) -> str:
        """Return the verdict, what was tested, and how the data were read."""
        sentences = [self.verdict]
        if self.nature != "none":
            sentences.append(f"Based on {DESCRIPTIONS[self.order]}")
        sentences.append(f"Tested: {', '.join(DESCRIPTIONS[order] for order in self.tested)}")
        if self.reading:
            sentences.append(f"Read as {self.reading}")
        return ". ".join(sentences)


def tabulate_transitions(results: Transition | Sequence[Transition]) -> pd.DataFrame:
    """Collect results in a table.

    Parameters
    ----------
    results : Transition or sequence of Transition
        From `find_transition` or `find_transitions`.

    Returns
    -------
    DataFrame
        One row for each result, with its ``nature``, ``order``, ``temperature``, ``error``, ``dimensions``,
        ``estimate``, the two exponents and their errors, ``advice`` and ``tested``.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> scan = [spins.sample_ising(size, np.linspace(3, 5, 5), 1000) for size in (8, 16)]
    >>> spins.tabulate_transitions(spins.find_transition(scan))[["nature", "tested"]]
      nature          tested
    0   none  linear, energy
    """
    names = ["nature", "order", "temperature", "error", "dimensions", "estimate"]
    rows = []
    for result in ensure_list(results):
        check_instance("results", result, Transition)
        row = {name: getattr(result, name) for name in names}
        row |= result.exponents.value.to_dict() | result.exponents.error.add_suffix(" error").to_dict()
        rows.append(row | {"advice": result.advice, "tested": ", ".join(result.tested)})
    return pd.DataFrame(
        rows, columns=[*names, "nu", "beta/nu", "nu error", "beta/nu error", "advice", "tested"]
    )


def build_transition(
    finding: Finding, candidate: Candidate, order: Order, tested: tuple[Order, ...], scan: Scan
) -> Transition:
    """Return the `finding` with the data of the `candidate` in which it was made."""
    exponents, exponent_advice = _convert_exponents(finding, scan.geometry)
    return Transition(
        nature=finding.nature,
        temperature=float(finding.location.value),
        error=float(finding.location.error),
        estimate=finding.estimator,
        advice=finding.advice or exponent_advice,
        dimensions=0 if finding.nature == "none" else candidate[-1].component_count,
        exponents=exponents,
        pattern=candidate[-1].pattern,
        latents=[modes.latent for modes in candidate],
        curves=_join_curves(candidate, scan.geometry),
        order=order,
        tested=tested,
        control=scan.control,
        reading=scan.describe(),
    )


def _convert_exponents(finding: Finding, geometry: Geometry) -> tuple[pd.DataFrame, str]:
    """Return nu = 1 / (y d) and beta / nu = x d / 2, or NaN and the reason for it."""
    exponents = pd.DataFrame(np.nan, ["nu", "beta/nu"], ["value", "error"])
    if finding.nature != "continuous":
        return exponents, ""
    if not geometry.is_certain:
        return exponents, "the array shapes leave the dimension open: for exponents, give lattice_dimension"
    d = geometry.dimension
    if d >= UPPER_CRITICAL_DIMENSION:
        return exponents, "from four dimensions on, scaling does not measure the exponents"
    y = finding.y
    exponents.loc["nu"] = [1 / (y.value * d), y.error / (y.value**2 * d)]
    exponents.loc["beta/nu"] = [finding.x.value * d / 2, finding.x.error * d / 2]
    return exponents, ""


def _join_curves(candidate: Candidate, geometry: Geometry) -> pd.DataFrame:
    curves = [modes.curve.assign(side=side) for modes, side in zip(candidate, geometry.sides, strict=True)]
    column = "variance" if len(curves) == 1 or is_symmetric(curves) else "fluctuation"
    table = pd.concat(curves, ignore_index=True)
    table["susceptibility"] = table.features * table[column]
    table["susceptibility_error"] = table.features * table[f"{column}_error"]
    return table
