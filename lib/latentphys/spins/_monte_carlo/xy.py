"""The three-dimensional XY model, by over-relaxation and heat-bath sweeps.

The components sx[u] and sy[u] hold the plane x + y + z = u (mod L). A plane is stored flat over (y, z), in
rows of L + 2 with a periodic border. No two sites of a plane are neighbours, so the loops over it vectorise.
Indices are unsigned, because Numba then omits the check for negative ones.
"""

import math

import numpy as np
from numpy import float32, uint64
from numpy.typing import ArrayLike, NDArray

from latentphys._utils.jit import kernel
from latentphys._utils.validation import check_integer
from latentphys.spins._monte_carlo.random_bits import Words, draw_word, inline_kernel
from latentphys.spins._monte_carlo.scan import BURN_IN_INTERVALS, sample_scan
from latentphys.spins.observables import XY_TC
from latentphys.spins.samples import Samples

type Floats = NDArray[float32]

ONE = float32(1)
TWO = float32(2)
THREE = float32(3)
TINY = float32(1e-15)  # keeps the divisions finite in a vanishing field
INT32_SCALE = float32(2.0**-31 - 2.0**-54)  # maps an int32 strictly inside (-1, 1)
VECTOR_LANES = 16


def sample_xy(size: int, temperatures: ArrayLike, count: int, seed: int = 0) -> Samples:
    """Draw independent equilibrium samples of the XY model on a periodic cubic lattice (Eq. 7).

    The magnetisation of each sample points in a random direction. Successive samples are correlated by less
    than 0.1 in the energy and in the length of the magnetisation, which is tested up to L = 24.

    Parameters
    ----------
    size : int
        The side L of the lattice, at least 2.
    temperatures : array_like
        Non-negative temperatures, in units of the coupling J.
    count : int
        The number of configurations at each temperature.
    seed : int, default 0
        Determines the samples, whatever the number of workers.

    Returns
    -------
    Samples
        Unit vectors, of shape (n, L, L, L, 2) and dtype float32.

    Raises
    ------
    ValueError
        If an argument is out of range, or the samples would not fit in memory.

    Examples
    --------
    >>> from latentphys import spins
    >>> spins.sample_xy(4, [2.0, 2.5], 10).configurations.shape
    (20, 4, 4, 4, 2)
    """
    size = check_integer("size", size, 2)
    return sample_scan(
        _sample_point, size, temperatures, count, seed, coupling=1, configuration_bytes=8 * size**3
    )


def _sample_point(size: int, temperature: float, count: int, stream: np.random.SFC64) -> Floats:
    """Sample one temperature.

    The numbers in the formulas for `interval` and `max_sweeps` are fits to the measured number of updates in
    which the autocorrelations of E and |M| fall to 0.06.
    """
    reduced_temperature = max(abs(temperature / XY_TC - 1), 1e-9)
    is_ordered = temperature < XY_TC
    if is_ordered:
        off_critical_interval = 3.5 * reduced_temperature**-0.47 + 0.8
    else:
        off_critical_interval = 2.4 * reduced_temperature**-0.6
    critical_interval = 8 * math.log(size) + 2.5
    interval = math.ceil(min(off_critical_interval, critical_interval))
    correlation_length = 0.9 * reduced_temperature**-0.67 + is_ordered * size / 6
    max_sweeps = 1 + math.ceil(min(size / 2, correlation_length))

    rotations = np.exp(2j * np.pi * np.random.Generator(stream).random(count))
    stream_count = VECTOR_LANES * math.ceil(size * (size + 2) / VECTOR_LANES)  # one for each site of a plane
    state = stream.random_raw((2, stream_count))
    configurations = np.empty((count, size, size, size), np.complex64)
    burn_in = BURN_IN_INTERVALS * interval
    _run_chain(configurations, temperature, max_sweeps, interval, burn_in, rotations, state)
    return configurations.view(float32).reshape(*configurations.shape, 2)


@kernel(error_model="numpy")
def _run_chain(
    configurations: NDArray[np.complex64],
    temperature: float,
    max_sweeps: int,
    interval: int,
    burn_in: int,
    rotations: NDArray[np.complex128],
    state: Words,
) -> None:
    """Fill `configurations`, (n, L, L, L), from one chain, and multiply each by its entry of `rotations`."""
    size = configurations.shape[1]
    shape = (size, state.shape[1] + 2 * (size + 3))
    sx = np.ones(shape, float32)
    sy = np.zeros(shape, float32)
    for time in range(len(configurations)):
        for _ in range(interval if time else burn_in):
            # A fixed number of over-relaxation sweeps would resonate with some spin wave.
            sweep_count = 1 + int(draw_word(state, 0) % uint64(max_sweeps))
            _run_sweeps(sx, sy, float32(temperature), sweep_count, state)
        for x, y, z in np.ndindex(size, size, size):
            u = uint64((x + y + z) % size)
            j = uint64((y + 1) * (size + 2) + z + 1)
            configurations[time, x, y, z] = rotations[time] * complex(sx[u, j], sy[u, j])


@kernel(error_model="numpy")
def _run_sweeps(sx: Floats, sy: Floats, temperature: float32, sweep_count: int, state: Words) -> None:
    """Reflect every spin in its local field `sweep_count` times. The last sweep adds a heat-bath step.

    The stages are not separate kernels, because passing arrays between kernels slows small lattices.
    """
    size = len(sx)
    site_count = state.shape[1]
    one = uint64(1)
    side = uint64(size)
    row = uint64(size + 2)
    first = row + one  # the index of y = z = 0
    hx = np.empty(site_count, float32)
    hy = np.empty(site_count, float32)
    words = np.empty(site_count, uint64)
    integers = words.view(np.int32)
    for step in range(sweep_count * size):
        # Even planes come first, then odd ones. In their natural order, long waves would only drift.
        u = 2 * (step % size)
        u = u if u < size else (u - size) | 1

        # The local field: each site has three neighbours in either of the planes a = u - 1 and b = u + 1.
        a = (u or size) - 1
        b = u + 1 if u + 1 < size else 0
        for i in range(site_count):
            j = first + uint64(i)
            hx[i] = sx[a, j] + sx[a, j - one] + sx[a, j - row] + sx[b, j] + sx[b, j + one] + sx[b, j + row]
        for i in range(site_count):
            j = first + uint64(i)
            hy[i] = sy[a, j] + sy[a, j - one] + sy[a, j - row] + sy[b, j] + sy[b, j + one] + sy[b, j + row]

        # Over-relaxation: s -> 2 (s.h) h / h² - s
        for i in range(site_count):
            j = first + uint64(i)
            scale = TWO * (sx[u, j] * hx[i] + sy[u, j] * hy[i]) / (hx[i] * hx[i] + hy[i] * hy[i] + TINY)
            sx[u, j], sy[u, j] = scale * hx[i] - sx[u, j], scale * hy[i] - sy[u, j]

        if step >= (sweep_count - 1) * size:
            for i in range(site_count):
                words[i] = draw_word(state, i)
            for i in range(site_count):
                j = first + uint64(i)
                x, y, probability = _propose_spin(
                    hx[i], hy[i], temperature, float32(integers[i]) * INT32_SCALE
                )
                is_accepted = abs(float32(integers[uint64(site_count + i)]) * INT32_SCALE) < probability
                sx[u, j], sy[u, j] = (x if is_accepted else sx[u, j]), (y if is_accepted else sy[u, j])

        # The first and last columns and rows are copied into the periodic border.
        for k in range(size):
            left = first + row * uint64(k)
            top = first + uint64(k)
            for inner, outer in (
                (left, left + side),
                (left + side - one, left - one),
                (top, top + row * side),
                (top + row * (side - one), top - row),
            ):
                sx[u, outer], sy[u, outer] = sx[u, inner], sy[u, inner]


@inline_kernel
def _propose_spin(hx: float32, hy: float32, temperature: float32, v: float32) -> tuple[float32, ...]:
    """Return a spin (x, y) in the field h and its acceptance probability, for v uniform in (-1, 1).

    Its angle to h is 2 atan2(w v, 1 - v²), with w² = 3 / (1 + 2 |h| / T). The ratio of the Boltzmann weight
    to the density of that angle is largest at v = 0, so this is exact rejection sampling. More than half of
    the proposals are accepted.
    """
    h = np.sqrt(hx * hx + hy * hy + TINY)
    w_squared = THREE * temperature / (temperature + h + h)
    a = ONE - v * v
    b = np.sqrt(w_squared) * v
    inverse_norm = ONE / (a * a + b * b)
    cos = (a * a - b * b) * (inverse_norm / h)
    sin = TWO * a * b * (inverse_norm / h)
    probability = (
        _compute_negative_exp((THREE - w_squared) * v * v * inverse_norm) * (ONE + v * v) * inverse_norm
    )
    return cos * hx - sin * hy, cos * hy + sin * hx, probability


@inline_kernel
def _compute_negative_exp(x: float32) -> float32:
    """Return exp(-x) for x >= 0 within 1e-6, from the Taylor series of exp(x / 16) - 1."""
    x = min(x, float32(64)) * float32(1 / 16)
    y = x * (ONE + x * (float32(1 / 2) + x * (float32(1 / 6) + x * (float32(1 / 24) + x * float32(1 / 120)))))
    for _ in range(4):
        y *= y + TWO  # from exp(x) - 1 to exp(2 x) - 1
    return ONE / (ONE + y)
