"""The loss functions of the paper, for `optimise`. Each returns one value for every matrix of a batch.

All but `equal_entries` take the moduli |M|, which ``optimise(..., moduli=True)`` passes.
"""

import math

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from latentphys._utils.validation import check_instance, check_real

__all__ = [
    "equal_entries",
    "katrin",
    "n_zero",
    "non_vanishing_count",
    "soft_zero",
    "squared_zeros",
    "vanishing_count",
]

_MATRIX_AXES = (1, 2)
_ENTRY_COUNT = 9


def katrin(size: Tensor, limit: float = 0.45, weight: float = 1000.0) -> Tensor:
    """Return the penalty for exceeding KATRIN's limit on m_nu (Eq. 19).

    Parameters
    ----------
    size : Tensor, shape (n, 3, 3)
        The moduli |M| in eV. The m_nu of Eq. 18 is the norm of the first column.
    limit : float, default 0.45
        The upper limit on m_nu in eV.
    weight : float, default 1000
        w_K in eV⁻².

    Returns
    -------
    Tensor, shape (n,)

    Examples
    --------
    >>> import torch
    >>> katrin(torch.eye(3)[None], limit=0.5)
    tensor([250.])
    """
    check_instance("size", size, Tensor)
    _check_numbers(limit=limit, weight=weight)
    m_nu = size[:, :, 0].square().sum(1).sqrt()
    return weight * (m_nu - limit).relu() ** 2


def equal_entries(M: Tensor, pair: Tensor) -> Tensor:
    """Return the relative difference |a - b| / (|a| + |b|) of two entries (Eq. 20).

    Parameters
    ----------
    M : Tensor of complex, shape (n, 3, 3)
        The mass matrices.
    pair : Tensor of int, shape (n, 2)
        For each matrix, the indices of the two entries in `ENTRIES`.

    Returns
    -------
    Tensor, shape (n,)

    Examples
    --------
    >>> import torch
    >>> equal_entries(torch.eye(3)[None], torch.tensor([[0, 4]]))
    tensor([0.])
    """
    check_instance("M", M, Tensor)
    check_instance("pair", pair, Tensor)
    a, b = M.flatten(1).gather(1, pair).unbind(1)
    return (a - b).abs() / (a.abs() + b.abs())


def n_zero(size: Tensor, vanish: Tensor) -> Tensor:
    """Return the mean of the entries that should vanish, divided by the mean of the others (Eq. 21).

    Parameters
    ----------
    size : Tensor, shape (n, 3, 3)
        The moduli |M|, for Eq. 21 as printed. The paper's Eq. 59 shows that its results were computed with
        squared moduli (notebook 32); for that loss, pass ``size**2``.
    vanish : Tensor, shape (n, 3, 3)
        1 at the entries that should vanish, and 0 elsewhere.

    Returns
    -------
    Tensor, shape (n,)

    Examples
    --------
    >>> import torch
    >>> n_zero(1 + torch.eye(3)[None], torch.eye(3)[None])
    tensor([2.])
    """
    check_instance("size", size, Tensor)
    check_instance("vanish", vanish, Tensor)
    zero_count = vanish.sum(_MATRIX_AXES)
    vanishing_sum = (size * vanish).sum(_MATRIX_AXES)
    other_sum = size.sum(_MATRIX_AXES) - vanishing_sum
    return (_ENTRY_COUNT - zero_count) * vanishing_sum / (zero_count * other_sum)


def squared_zeros(size: Tensor, vanish: Tensor) -> Tensor:
    """Return Σ|M_jk|² over the entries that should vanish, in eV². This loss is not in the paper.

    Parameters
    ----------
    size : Tensor, shape (n, 3, 3)
        The moduli |M| in eV.
    vanish : Tensor, shape (n, 3, 3)
        1 at the entries that should vanish, and 0 elsewhere.

    Returns
    -------
    Tensor, shape (n,)

    Examples
    --------
    >>> import torch
    >>> squared_zeros(1 + torch.eye(3)[None], torch.eye(3)[None])
    tensor([12.])
    """
    check_instance("size", size, Tensor)
    check_instance("vanish", vanish, Tensor)
    return (size**2 * vanish).sum(_MATRIX_AXES)


def soft_zero[T: (Tensor, NDArray[np.float64])](size: T, epsilon: float | T, alpha: float | T) -> T:
    """Return ε^α / (ε^α + |M_jk|^α) for each entry (Eq. 26). Eq. 27 is one minus this.

    Parameters
    ----------
    size : Tensor or ndarray
        The moduli |M| in eV.
    epsilon : float, Tensor or ndarray
        The threshold ε in eV. The result is near 1 far below it, and near 0 far above it.
    alpha : float, Tensor or ndarray
        The exponent α, which sets the steepness of the step.

    Returns
    -------
    Tensor or ndarray, of the shape of `size`

    Examples
    --------
    >>> import numpy as np
    >>> soft_zero(np.array([0, 1e-3, 3e-3]), epsilon=1e-3, alpha=2)
    array([1. , 0.5, 0.1])
    """
    _check_numbers((Tensor, np.ndarray), size=size)
    _check_numbers((Tensor,) if isinstance(size, Tensor) else (np.ndarray,), epsilon=epsilon, alpha=alpha)
    return 1 / (1 + (size / epsilon) ** alpha)


def vanishing_count(size: Tensor, epsilon: float | Tensor, alpha: float | Tensor, n_max: int = 5) -> Tensor:
    """Return the distance of the soft count of zeros from `n_max` (Eq. 24).

    Parameters
    ----------
    size : Tensor, shape (n, 3, 3)
        The moduli |M| in eV.
    epsilon, alpha : float, or Tensor of shape (n, 1, 1)
        See `soft_zero`.
    n_max : int, default 5
        The number of zeros at which the loss is minimal.

    Returns
    -------
    Tensor, shape (n,)

    Examples
    --------
    >>> import torch
    >>> vanishing_count(torch.eye(3)[None], epsilon=1e-3, alpha=3)
    tensor([1.])
    """
    check_instance("size", size, Tensor)
    _check_numbers(n_max=n_max)
    return (n_max - soft_zero(size, epsilon, alpha).sum(_MATRIX_AXES)).abs()


def non_vanishing_count(size: Tensor, epsilon: float | Tensor, alpha: float | Tensor) -> Tensor:
    """Return the soft count of non-zero entries (Eq. 25).

    Parameters
    ----------
    size : Tensor, shape (n, 3, 3)
        The moduli |M| in eV.
    epsilon, alpha : float, or Tensor of shape (n, 1, 1)
        See `soft_zero`.

    Returns
    -------
    Tensor, shape (n,)

    Examples
    --------
    >>> import torch
    >>> non_vanishing_count(torch.eye(3)[None], epsilon=1e-3, alpha=3)
    tensor([3.])
    """
    check_instance("size", size, Tensor)
    return _ENTRY_COUNT - soft_zero(size, epsilon, alpha).sum(_MATRIX_AXES)


def _check_numbers(array_types: tuple[type, ...] = (Tensor,), /, **arguments: object) -> None:
    """Check that each argument is a finite number or an array. This runs at every step of Adam."""
    for name, value in arguments.items():
        is_finite_number = isinstance(value, int | float) and math.isfinite(value)
        if not (is_finite_number or isinstance(value, array_types)):
            check_real(name, value)
