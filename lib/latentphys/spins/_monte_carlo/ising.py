"""The two-dimensional Ising model, by cluster updates of 64 chains at once: one in each bit of a word."""

import math

import numpy as np
from numpy import uint64
from numpy.typing import ArrayLike, NDArray

from latentphys._utils.jit import kernel
from latentphys._utils.validation import check_integer, check_real
from latentphys.spins._monte_carlo.random_bits import STREAM_COUNT, Words, draw_word, fill_random_bits
from latentphys.spins._monte_carlo.scan import BURN_IN_INTERVALS, sample_scan
from latentphys.spins.observables import checkerboard
from latentphys.spins.samples import Samples

CHAIN_COUNT = 64
MIN_TEMPERATURE = 1e-3  # every bond is closed at this temperature, as at zero


def sample_ising(
    size: int, temperatures: ArrayLike, count: int, coupling: float = 1, seed: int = 0
) -> Samples:
    """Draw independent equilibrium samples of the Ising model on a periodic square lattice (Eq. 1).

    Both signs of the order parameter are equally likely at every temperature from zero up. Successive samples
    are correlated by less than 0.1 in the energy and in the absolute magnetisation, which is tested up to
    L = 100.

    Parameters
    ----------
    size : int
        The side L of the lattice, at least 2.
    temperatures : array_like
        Non-negative temperatures, in the units of `coupling`.
    count : int
        The number of configurations at each temperature.
    coupling : float, default 1
        J. A negative value gives the antiferromagnet, and needs an even `size`.
    seed : int, default 0
        Determines the samples, whatever the number of workers.

    Returns
    -------
    Samples
        Configurations of shape (n, L, L) and dtype int8, with the values -1 and 1.

    Raises
    ------
    ValueError
        If an argument is out of range, or the samples would not fit in memory.

    Examples
    --------
    >>> from latentphys import spins
    >>> spins.sample_ising(8, [2.0, 2.5], 100).configurations.shape
    (200, 8, 8)
    """
    size = check_integer("size", size, 2)
    coupling = check_real("coupling", coupling)
    if coupling == 0:
        raise ValueError("coupling must not be zero")
    if coupling < 0 and size % 2:
        raise ValueError(f"an antiferromagnet of odd size ({size}) is frustrated: choose an even size")
    samples = sample_scan(
        _sample_point, size, temperatures, count, seed, coupling=abs(coupling), configuration_bytes=size**2
    )
    if coupling < 0:
        samples.configurations *= checkerboard(size)
    return samples


def _sample_point(size: int, temperature: float, count: int, stream: np.random.SFC64) -> NDArray[np.int8]:
    """Sample the ferromagnet at one temperature.

    The numbers in the formulas for `interval` are fits to the measured number of updates in which the
    autocorrelations of E and |M| fall to 0.06.
    """
    beta = 1 / max(temperature, MIN_TEMPERATURE)
    mass = -math.log(math.tanh(beta)) - 2 * beta  # Onsager's inverse correlation length; negative below Tc
    correlation_length = 1 / max(abs(mass), 1e-9)
    if mass > 0:
        off_critical_interval = 2.35 * correlation_length**0.55
        # This density of seeds flips about half of the sites when all clusters are small.
        seed_density = -math.log1p(-0.99 / (1 + 1.2 * correlation_length**1.7))
    else:
        off_critical_interval = (1.15 + 900 / size**3) * correlation_length**0.7
        seed_density = 0
    critical_interval = 2.9 * size ** (1 / 3) + 0.5
    interval = math.ceil(min(off_critical_interval, critical_interval))
    min_seed_count = 6 * size**0.25  # enough to hit the largest cluster
    seed_count = round(max(min_seed_count, seed_density * size**2))

    configurations = np.empty((count, size, size), np.int8)
    bond_probability = -math.expm1(-2 * beta)
    state = stream.random_raw((2, STREAM_COUNT))
    run_chains(configurations, bond_probability, seed_count, interval, BURN_IN_INTERVALS * interval, state)
    return configurations


@kernel(error_model="numpy")
def run_chains(
    configurations: NDArray[np.int8],
    bond_probability: float,
    seed_count: int,
    interval: int,
    burn_in: int,
    state: Words,
) -> None:
    """Fill `configurations`, (n, L, L), chain after chain. Each sample gets a random global sign."""
    count, size = configurations.shape[:2]
    chain_length = (count + CHAIN_COUNT - 1) // CHAIN_COUNT
    rows = configurations.reshape(count, -1)
    spins = np.zeros((size, size), uint64)
    words = spins.reshape(-1)
    chain_bytes = np.empty(size * size, np.uint8)  # eight chains, from which bits are extracted faster
    for time in range(chain_length):
        for _ in range(interval if time else burn_in):
            _flip_clusters(spins, bond_probability, seed_count, state)
        signs = draw_word(state, 0)
        unfinished_chain_count = (count - time + chain_length - 1) // chain_length
        for chain in range(unfinished_chain_count):
            if chain % 8 == 0:
                for site in range(len(words)):
                    chain_bytes[site] = (words[site] ^ signs) >> uint64(chain)
            bit = np.uint8(1 << chain % 8)
            row = chain * chain_length + time
            for site in range(len(words)):
                rows[row, site] = 1 if np.uint8(chain_bytes[site] & bit) else -1


@kernel(error_model="numpy")
def _flip_clusters(spins: Words, bond_probability: float, seed_count: int, state: Words) -> None:
    """Join equal neighbours with `bond_probability`, and flip every cluster that contains a random seed.

    Given these Fortuin-Kasteleyn bonds, all signs of the clusters are equally likely. Any choice of clusters
    that ignores the spins therefore preserves the Boltzmann distribution. One seed gives Wolff's update.
    """
    size = len(spins)
    bonds = np.empty((2, size, size), uint64)  # to the right and downwards
    fill_random_bits(bonds.reshape(-1), bond_probability, state)

    seeds = np.zeros(size * size, uint64)
    for _ in range(seed_count):
        site = (draw_word(state, 0) >> uint64(32)) * uint64(size * size) >> uint64(32)
        seeds[site] = draw_word(state, 1)  # a seed in a random half of the chains

    for y in range(size):
        below = (y + 1) % size
        bonds[0, y, -1] &= ~(spins[y, -1] ^ spins[y, 0])
        for x in range(size - 1):
            bonds[0, y, x] &= ~(spins[y, x] ^ spins[y, x + 1])
        for x in range(size):
            bonds[1, y, x] &= ~(spins[y, x] ^ spins[below, x])
    spins ^= _grow_clusters(seeds.reshape(size, size), bonds[0], bonds[1])


@kernel(error_model="numpy")
def _grow_clusters(seeds: Words, right: Words, down: Words) -> Words:
    """Return the sites that the bonds `right` and `down` connect to `seeds`. All have the shape (L, L)."""
    size = len(seeds)
    cluster = np.zeros_like(seeds)
    is_pending = np.ones(size, np.bool_)  # the rows that may still grow
    while is_pending.any():
        for step in range(2 * size):
            y = min(step, 2 * size - 1 - step)  # down the lattice, then up again
            if not is_pending[y]:
                continue
            above = (y or size) - 1
            below = y + 1 if y + 1 < size else 0
            growth = (cluster[y, 0] ^ cluster[y, -1]) & right[y, -1]
            for x in range(size):
                reached = seeds[y, x] | cluster[above, x] & down[above, x] | cluster[below, x] & down[y, x]
                growth |= reached & ~cluster[y, x]
                cluster[y, x] |= reached
            is_pending[y] = False
            if growth:
                _spread_along_row(cluster, right, y)
                is_pending[y] = (cluster[y, 0] ^ cluster[y, -1]) & right[y, -1] != 0
                is_pending[above] = True
                is_pending[below] = True
    return cluster


@kernel(error_model="numpy", inline="always")
def _spread_along_row(cluster: Words, right: Words, y: int) -> None:
    """Extend `cluster` along the bonds of row `y`, to the right and then to the left."""
    size = len(cluster)
    carry = cluster[y, -1] & right[y, -1]
    for x in range(size):
        cluster[y, x] |= carry
        carry = cluster[y, x] & right[y, x]
    carry = cluster[y, 0]
    for x in range(size):
        column = uint64(size - 1 - x)  # an unsigned index needs no check for wrap-around
        carry = cluster[y, column] | carry & right[y, column]
        cluster[y, column] = carry
