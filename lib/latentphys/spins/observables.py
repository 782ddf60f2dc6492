"""Known quantities of the paper's models, for comparison. No learning method uses them."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from latentphys._utils.validation import (
    ArgumentTypeError,
    check_boolean,
    check_integer,
    check_real,
    describe_value,
)
from latentphys.spins._coding import LENGTH_TOLERANCE, Array, split_batches
from latentphys.spins.samples import map_batches

ISING_TC = float(2 / np.log(1 + np.sqrt(2)))
"""The critical temperature of the square-lattice Ising model in units of J (Onsager)."""

XY_TC = 2.2018441
"""The critical temperature of the cubic-lattice XY model in units of J (Xu et al., arXiv:1908.10990)."""

MAX_COMPONENT_COUNT = 4


def checkerboard(size: int) -> NDArray[np.int8]:
    """Return the matrix (-1)^(i + j) of Eq. 6.

    Parameters
    ----------
    size : int
        The side L of the lattice.

    Returns
    -------
    ndarray of int8, shape (L, L)

    Examples
    --------
    >>> from latentphys import spins
    >>> spins.checkerboard(2).tolist()
    [[1, -1], [-1, 1]]
    """
    size = check_integer("size", size, 1)
    return _build_staggered_signs((size, size))


def magnetisation(configurations: ArrayLike, staggered: bool = False) -> NDArray[np.float64]:
    """Return the magnetisation per site of each configuration (Eq. 3).

    Parameters
    ----------
    configurations : array_like, shape (n, L1, ..., Ld) or (n, L1, ..., Ld, c)
        Spins of -1 and 1, possibly with vacancies of 0, or unit vectors with c = 2 to 4 components.
    staggered : bool, default False
        Whether neighbouring sites count with opposite signs (Eq. 6).

    Returns
    -------
    ndarray, shape (n,) or (n, c)

    Raises
    ------
    ValueError
        If the sites hold other values, such as 0 and 1.

    Examples
    --------
    >>> from latentphys import spins
    >>> spins.magnetisation([spins.checkerboard(4)], staggered=True)
    array([1.])
    """
    spins, lattice_shape = _check_spins(configurations)
    is_staggered = check_boolean("staggered", staggered)
    signs = _build_staggered_signs(lattice_shape).reshape(-1, 1)
    sum_dtype = float if spins.dtype.kind == "f" else np.int32

    def average_sites(batch: Array) -> Array:
        sites = batch.reshape(len(batch), len(signs), -1)
        totals = np.einsum(
            "nsc->nc", sites * signs if is_staggered else sites, dtype=sum_dtype, casting="same_kind"
        )
        return np.asarray(totals / len(signs))

    component_shape = spins.shape[1 + len(lattice_shape) :]
    return map_batches(average_sites, spins).reshape(len(spins), *component_shape)


def energy(configurations: ArrayLike, coupling: float = 1) -> NDArray[np.float64]:
    """Return the energy per site of each configuration on a periodic hypercubic lattice (Eqs. 1 and 7).

    Parameters
    ----------
    configurations : array_like, shape (n, L1, ..., Ld) or (n, L1, ..., Ld, c)
        Spins of -1 and 1, possibly with vacancies of 0, or unit vectors with c = 2 to 4 components.
    coupling : float, default 1
        The nearest-neighbour coupling J.

    Returns
    -------
    ndarray, shape (n,)

    Raises
    ------
    ValueError
        If the sites hold other values, such as 0 and 1.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> spins.energy(np.ones((1, 4, 8)))
    array([-2.])
    """
    spins, lattice_shape = _check_spins(configurations)
    coupling = check_real("coupling", coupling)

    def sum_bonds(batch: Array) -> Array:
        neighbours = sum(np.roll(batch, 1, 1 + axis) for axis in range(len(lattice_shape)))
        return np.asarray((batch * neighbours).reshape(len(batch), -1).sum(axis=1, dtype=float))

    return -coupling * map_batches(sum_bonds, spins) / math.prod(lattice_shape)


def _build_staggered_signs(shape: tuple[int, ...]) -> NDArray[np.int8]:
    parities = np.indices(shape).sum(axis=0) % 2
    return np.asarray(1 - 2 * parities, np.int8)


def _check_spins(configurations: ArrayLike) -> tuple[Array, tuple[int, ...]]:
    """Return the configurations as an array, and the shape of their lattice."""
    spins = np.asarray(configurations)
    if spins.dtype.kind not in "biuf" or spins.ndim <= 1 or not spins.size:
        raise ArgumentTypeError(
            f"configurations must be real numbers of shape (n, ...), not {describe_value(configurations)}"
        )
    if spins[0].ndim > 1 and 1 < spins.shape[-1] <= MAX_COMPONENT_COUNT and _has_unit_vectors(spins):
        return spins, spins.shape[1:-1]
    low = spins.min()
    high = spins.max()
    has_integers = spins.dtype.kind != "f" or all(
        (batch == batch.round()).all() for batch in split_batches(spins)
    )
    if not (has_integers and low in (-1, 1) and high <= 1):
        raise ValueError(
            "configurations must hold spins of -1 and 1, or unit vectors along the last axis, but"
            f" lie between {float(low):g} and {float(high):g}. Convert 0 and 1 with"
            " np.where(configurations, 1, -1), and angles to their cosines and sines"
        )
    return spins, spins.shape[1:]


def _has_unit_vectors(spins: Array) -> bool:
    ones = np.ones(spins.shape[-1], np.float32)
    for batch in split_batches(spins):
        squared_lengths = np.square(batch, dtype=np.float32).reshape(-1, len(ones)) @ ones
        if not abs(squared_lengths - 1).max() < 2 * LENGTH_TOLERANCE:
            return False
    return True
