"""A user's condition on the mass matrix, validated and converted to real equations of order one."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from latentphys._utils.validation import check_callable

from .._data.quantities import ComplexArray, FloatArray

type Constraint = Callable[[ComplexArray], ArrayLike]
type Equations = Callable[[ComplexArray], FloatArray]

PROBE_COUNT = 512  # random matrices on which a constraint is tested
PROBE_SCALE = 0.02  # eV; the size of a typical entry
# An equation that holds identically gives rounding noise, which changes by more than NOISE_RATIO of its
# size when the matrix is rescaled by 1 + PERTURBATION.
PERTURBATION = 1e-9
NOISE_RATIO = 1e-3
PROBE_DECADES = (
    -1.5,
    0.5,
)  # of the factors that make the probes hierarchical, so that most equations change sign
NEAR_ZERO_RATIO = (
    0.2  # an equation approaches zero if its smallest modulus is below this fraction of the median
)


def build_equations(constraint: Constraint, is_symmetric: bool) -> Equations:
    """Return `constraint` as a function from matrices (n, 3, 3) to real residuals (n, k).

    Each residual is divided by its typical size, and those that vanish identically are dropped.
    """
    check_callable("constraint", constraint)
    rng = np.random.default_rng(0)
    probes = rng.normal(0, PROBE_SCALE, (PROBE_COUNT, 3, 3, 2)) @ np.array([1, 1j])
    if is_symmetric:
        probes = probes + probes.mT
    residuals = _evaluate_constraint(constraint, probes)
    perturbed = _evaluate_constraint(constraint, probes * (1 + PERTURBATION))
    scales = abs(residuals).mean(axis=0)
    is_nontrivial = abs(perturbed - residuals).mean(axis=0) < NOISE_RATIO * scales

    factors = 10 ** rng.uniform(*PROBE_DECADES, probes.shape)
    hierarchical_probes = probes * (factors * factors.mT if is_symmetric else factors**2)
    _check_sign_changes(_evaluate_constraint(constraint, hierarchical_probes)[:, is_nontrivial])

    def evaluate_equations(matrices: ComplexArray) -> FloatArray:
        scaled: FloatArray = (
            _evaluate_constraint(constraint, matrices)[:, is_nontrivial] / scales[is_nontrivial]
        )
        return scaled

    return evaluate_equations


def _check_sign_changes(residuals: FloatArray) -> None:
    """Reject an equation that touches zero without crossing it, since its root has no usable gradient."""
    has_one_sign = (residuals >= 0).all(axis=0) | (residuals <= 0).all(axis=0)
    approaches_zero = abs(residuals).min(axis=0) < NEAR_ZERO_RATIO * np.median(abs(residuals), axis=0)
    if (has_one_sign & approaches_zero).any():
        raise ValueError(
            "constraint approaches zero but never changes sign, like a loss. Return the differences "
            "themselves, one in each column, as M[:, 0, 1] - M[:, 0, 2], and not their modulus or square."
        )


def _evaluate_constraint(constraint: Constraint, M: ComplexArray) -> FloatArray:
    """Return the real and the imaginary parts of the constraint, shape (n, 2k)."""
    values = np.asarray(constraint(M.copy()))
    if values.ndim not in (1, 2) or len(values) != len(M) or values.dtype.kind not in "ifc":
        raise ValueError(
            f"For matrices of shape {M.shape}, constraint must return numbers of shape ({len(M)},) or "
            f"({len(M)}, k), not {values.dtype} of shape {values.shape}. Entry jk is M[:, j, k]."
        )
    if not np.isfinite(values).all():
        matrix = M[np.argwhere(~np.isfinite(values))[0, 0]]
        raise ValueError(f"constraint returned NaN or infinity for the matrix\n{matrix}")
    return np.column_stack([values.real, values.imag])
