"""Finite-size scaling at a continuous transition: the Tc and the exponents that collapse all sizes.

With the scaling variable u = (T - Tc) N^y, where y = 1 / (nu d) and x = 2 beta / (nu d) (Binder 1981),

    sharpness = f(u) + correction / L
    ln <m²>   = g(u) - x ln N + correction / L.

The functions f and g are polynomials in asinh(u / 2). Their coefficients enter linearly and are solved for at
every step, so the nonlinear fit has four parameters. Since it is written in N, it hardly depends on d.
Unknown terms have Gaussian priors, through which they widen the errors.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, optimize

from latentphys.spins._transitions.comparison import MAX_GAUSSIAN_SHARPNESS, count_leading
from latentphys.spins._transitions.findings import Estimate
from latentphys.spins._transitions.moments import Floats

# Widths of the priors
COEFFICIENT_WIDTHS = np.array([100, 10, 1, 0.3, 0.1])  # of f and g, from the constant up; u is of order 1
SHARPNESS_CORRECTION_WIDTH = 1  # of a and b in the correction (a + b u) / L
LOG_SQUARE_CORRECTION_WIDTH = 0.3
CURVATURE_WIDTH = 0.2  # of c in the scaling field t + c t², and of the slope in t of the amplitude of <m²>

# The nonlinear parameters are Tc (in the units of t), y, x and c / CURVATURE_WIDTH. Their priors have width
# 1.
PRIOR_MEANS = np.array([0, 0.5, 0.3, 0])
INITIAL_VALUES = [0, 0.5, 0.2, 0]
BOUNDS = ([-3, -1, -1, -4], [3, 2, 2, 4])

WINDOW_WIDTH = 1.8  # the fit takes the points whose sharpness is within this distance of the crossing's
MAX_CROSSING_SHARPNESS = 5
MIN_MODEL_ERROR = 0.01  # of the polynomial for the sharpness at the crossing,
EDGE_MODEL_ERROR = 0.1  # and its increase towards the edge of the window. That of ln <m²> is a third


@dataclass(frozen=True)
class Collapse:
    """The result of the fit."""

    location: Estimate
    y: Estimate
    x: Estimate
    reduced_chi2: float


def fit_collapse(curves: list[pd.DataFrame], start: float, sides: Floats) -> Collapse:
    """Fit the `curves` of lattices with the given `sides` around a crossing near `start`."""
    smallest = curves[0]
    level = float(
        np.interp(start, smallest.temperature, smallest.sharpness.clip(upper=MAX_CROSSING_SHARPNESS))
    )
    windows = [
        _select_window(curve, start, level).assign(side=side)
        for curve, side in zip(curves, sides, strict=True)
    ]
    points = pd.concat(windows)

    # In this unit of T, the sharpness of the smallest lattice has unit slope.
    unit = np.ptp(windows[0].temperature) / max(np.ptp(windows[0].sharpness), 0.1)
    t = (points.temperature.to_numpy() - start) / unit
    log_size = np.log(points.features.to_numpy() / smallest.features.iloc[0])
    # Flat rows may hold a mean-field model, whose corrections fall only as 1 / sqrt(N).
    inverse_side = 1 / np.minimum(points.side.to_numpy(), points.features.to_numpy() ** 0.5)
    sharpness = points.sharpness.to_numpy()
    log_square = points.log_square.to_numpy()
    whitening = _compute_whitening(points, level)

    def compute_residuals(parameters: Floats) -> Floats:
        """Return the residuals of the data and of the priors, at the best linear coefficients."""
        critical_t, y, x, curvature = parameters
        distance = t - critical_t
        scaling_field = distance * np.exp(CURVATURE_WIDTH * curvature * np.tanh(distance))
        design = whitening @ _build_design(scaling_field * np.exp(y * log_size), t, inverse_side)
        data = whitening @ np.append(sharpness, log_square + x * log_size)

        coefficient_count = design.shape[1]  # each has a unit prior, which adds a row
        basis = np.linalg.qr(np.vstack([design, np.eye(coefficient_count)])).Q
        data = np.append(data, np.zeros(coefficient_count))
        return np.append(data - basis @ (basis.T @ data), parameters - PRIOR_MEANS)

    fit = optimize.least_squares(compute_residuals, INITIAL_VALUES, bounds=BOUNDS)
    reduced_chi2 = float(np.sum(fit.fun**2)) / (2 * len(points))
    jacobian = np.asarray(fit.jac)
    errors = np.sqrt(np.linalg.inv(jacobian.T @ jacobian).diagonal() * max(1, reduced_chi2))
    critical_t, y, x, _ = map(Estimate, fit.x, errors, strict=True)
    return Collapse(Estimate(start + critical_t.value * unit, critical_t.error * unit), y, x, reduced_chi2)


def _build_design(u: Floats, t: Floats, inverse_side: Floats) -> Floats:
    """Return the basis functions of the sharpness (upper rows) and of ln <m²>, times their priors."""
    powers = np.vander(np.arcsinh(u / 2), len(COEFFICIENT_WIDTHS), increasing=True)
    polynomial = powers * COEFFICIENT_WIDTHS
    correction = powers[:, :2] * inverse_side[:, None]
    f = np.column_stack([polynomial, SHARPNESS_CORRECTION_WIDTH * correction])
    g = np.column_stack([polynomial, LOG_SQUARE_CORRECTION_WIDTH * correction, CURVATURE_WIDTH * t])
    return np.asarray(linalg.block_diag(f, g))


def _select_window(curve: pd.DataFrame, start: float, level: float) -> pd.DataFrame:
    """Return the consecutive points near the sharpness `level`, at least one on either side of `start`."""
    lowest = max(level - WINDOW_WIDTH, MAX_GAUSSIAN_SHARPNESS)
    is_near = curve.sharpness.between(lowest, level + WINDOW_WIDTH).to_numpy()
    index = int(np.searchsorted(curve.temperature, start))
    count_below = max(1, count_leading(is_near[:index][::-1]))
    count_above = max(1, count_leading(is_near[index:]))
    return curve.iloc[max(0, index - count_below) : index + count_above]


def _compute_whitening(points: pd.DataFrame, level: float) -> Floats:
    """Return the matrix that makes the errors of the sharpness and of ln <m²> independent and unit."""
    model_error = MIN_MODEL_ERROR + EDGE_MODEL_ERROR * ((points.sharpness - level) / WINDOW_WIDTH) ** 4
    sharpness_variance = np.diag(points.sharpness_error**2 + model_error**2)
    log_square_variance = np.diag(points.log_square_error**2 + (model_error / 3) ** 2)
    cross_term = np.diag(points.correlation * points.sharpness_error * points.log_square_error)
    covariance = np.block([[sharpness_variance, cross_term], [cross_term, log_square_variance]])
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)))
