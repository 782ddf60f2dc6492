"""Samplers of the zoo's models.

A `draw_*` function returns `count` configurations for `(size, control, count, rng)`; further arguments choose
the variant. A `continue_*` function also takes the last configuration of the previous point, or None.
A `draw_*_realisation` function returns (controls, count, ...) for one realisation of the disorder.
`updates` is the pair (Metropolis sweeps, cluster steps) between two stored configurations.
"""

import functools
import itertools

import numpy as np
from scipy import sparse, special

from latentphys import spins
from spin_zoo import kernels

SIGNS = np.array([1, -1])
SPIN_ONE = np.int8([1, 0, -1])
TRIANGULAR = [(1, 0), (0, 1), (1, 1)]
HARD_CORE_ENERGY = 40


def draw_state(rng):
    return rng.integers(2**63, size=1, dtype=np.uint64)


def draw_signs(shape, rng):
    return rng.choice(np.int8([-1, 1]), shape)


def run_chain(shape, bond_energies, site_energies, reflections, updates, count, rng, offsets=None, start=0):
    """Sample labels with `bond_energies[a, b]`, or `[direction, a, b]`, and `site_energies[a]`."""
    neighbours = kernels.build_neighbour_table(shape, offsets).astype(np.uint32)
    label_count = len(site_energies)
    weights = np.exp(-np.broadcast_to(bond_energies, (neighbours.shape[1] // 2, label_count, label_count)))
    rows = kernels.sample_labels(
        np.broadcast_to(start, shape).astype(np.uint8).ravel(),
        neighbours,
        np.concatenate([weights, weights]),
        np.array(site_energies, float),
        np.array(reflections, np.uint8),
        *updates,
        count,
        draw_state(rng),
    )
    return rows.reshape(count, *shape)


def run_ising_chain(shape, coupling, field, updates, count, rng, offsets=None, start=0):
    bond_energies = -np.multiply.outer(coupling, np.outer(SIGNS, SIGNS))
    return 1 - 2 * run_chain(
        shape, bond_energies, -field * SIGNS, [[1, 0]], updates, count, rng, offsets, start
    )


def draw_square_ising(size, temperature, count, rng, coupling=1):
    return spins.sample_ising(size, [temperature], count, coupling, rng.integers(2**31)).configurations


def draw_ising_at_coupling(size, coupling, count, rng):
    return draw_square_ising(size, 1, count, rng, coupling)


def draw_ising_layers(size, temperature, count, rng):
    return np.stack([draw_square_ising(size, temperature, count, rng, J) for J in (1, 1.5)], axis=1)


def draw_ising(size, temperature, count, rng, dimension=2, coupling=1, field=0, updates=(0, 1), offsets=None):
    shape = (size,) * dimension
    return run_ising_chain(shape, coupling / temperature, field / temperature, updates, count, rng, offsets)


def draw_ising_at_field(size, field, count, rng, temperature, updates=(0, 1)):
    return draw_ising(size, temperature, count, rng, field=field, updates=updates)


def draw_ising_ladder(size, temperature, count, rng):
    return run_ising_chain((size, 4), 1 / temperature, 0, (0, 1), count, rng)


def draw_antiferromagnet_in_field(size, temperature, count, rng):
    start = spins.checkerboard(size) > 0
    return run_ising_chain((size, size), -1 / temperature, 3 / temperature, (8, 0), count, rng, start=start)


def draw_j1_j2(size, temperature, count, rng):
    couplings = np.array([1, 1, -1, -1]) / temperature
    offsets = [(1, 0), (0, 1), (1, 1), (1, -1)]
    return run_ising_chain((size, size), couplings, 0, (8, 0), count, rng, offsets, np.arange(size) % 2)


def draw_fixed_magnetisation(size, temperature, count, rng):
    neighbours = kernels.build_neighbour_table((size, size))
    rows = kernels.sample_kawasaki(neighbours, 1 / temperature, 6, count, draw_state(rng))
    return rows.reshape(count, size, size)


def draw_coins(size, probability, count, rng):
    return rng.random((count, size, size), np.float32) < probability


def draw_lattice_gas(size, mu, count, rng, temperature=3.5):
    """Sample the lattice gas with the attraction 4 of the Ising model."""
    bond_energies = np.diag([0, -4 / temperature])
    return run_chain((size, size), bond_energies, [0, -mu / temperature], [[0, 1]], (2, 0), count, rng)


def draw_hard_particles(size, mu, count, rng, offsets=None):
    """Hard squares, or with `offsets=TRIANGULAR` hard hexagons."""
    start = np.indices((size, size)).sum(axis=0) % (3 if offsets else 2) == 0
    bond_energies = np.diag([0, HARD_CORE_ENERGY])
    return run_chain((size, size), bond_energies, [0, -mu], [[0, 1]], (10, 0), count, rng, offsets, start)


def draw_potts(size, temperature, count, rng, q, interval, dimension=2, field=0):
    shape = (size,) * dimension
    neighbours = kernels.build_neighbour_table(shape)
    probability = -np.expm1(-1 / temperature)
    rows = kernels.sample_potts(
        neighbours, probability, q, field / temperature, interval, count, draw_state(rng)
    )
    return rows.reshape(count, *shape)


def draw_percolation(size, probability, count, rng):
    neighbours = kernels.build_neighbour_table((size, size))
    rows = kernels.sample_potts(neighbours, probability, 2, 0.0, 0, count, draw_state(rng))
    return rows.reshape(count, size, size)


def draw_clock(size, temperature, count, rng, q, updates=(0, 2), dimension=2):
    differences = np.subtract.outer(np.arange(q), np.arange(q))
    bond_energies = -np.cos(2 * np.pi / q * differences) / temperature
    labels = run_chain((size,) * dimension, bond_energies, np.zeros(q), differences % q, updates, count, rng)
    return np.float32(2 * np.pi / q) * labels


def draw_blume_capel(size, temperature, count, rng, crystal_field=0, updates=(1, 1)):
    bond_energies = -np.outer(SPIN_ONE, SPIN_ONE) / temperature
    site_energies = crystal_field * SPIN_ONE**2 / temperature
    return SPIN_ONE[run_chain((size, size), bond_energies, site_energies, [[2, 1, 0]], updates, count, rng)]


def draw_blume_capel_at_crystal_field(size, crystal_field, count, rng, temperature):
    return draw_blume_capel(size, temperature, count, rng, crystal_field, (25, 1))


def draw_cubic_xy(size, temperature, count, rng):
    return spins.sample_xy(size, [temperature], count, rng.integers(2**31)).configurations


def draw_vectors(size, temperature, count, rng, component_count, dimension, interval=2, is_nematic=False):
    shape = (size,) * dimension
    axes = rng.normal(size=(interval * (count + 100), component_count))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    neighbours = kernels.build_neighbour_table(shape)
    rows = kernels.sample_vectors(
        neighbours, 1 / temperature, axes, interval, is_nematic, count, draw_state(rng)
    )
    return rows.reshape(count, *shape, component_count)


def draw_mean_field_xy(site_count, temperature, count, rng):
    """Exact samples, as flat rows of angles: spins are independent given the Hubbard-Stratonovich field."""
    fields = np.linspace(1e-4, 2 / temperature + 1, 4000)
    log_bessel = np.log(special.i0e(fields)) + fields
    log_weights = np.log(fields) + site_count * (log_bessel - temperature * fields**2 / 2)
    field = rng.choice(fields, (count, 1), p=special.softmax(log_weights))
    return rng.vonmises(rng.uniform(-np.pi, np.pi, (count, 1)), field, (count, site_count)).astype(np.float32)


@functools.cache
def solve_transverse_field_chain(size, field):
    """Return the states of the z basis and their probabilities in the ground state."""
    indices = np.arange(2**size)
    states = (1 - 2 * (indices[:, None] >> np.arange(size) & 1)).astype(np.int8)
    hamiltonian = sparse.diags_array(-(states * np.roll(states, 1, axis=1)).sum(axis=1).astype(float))
    for site in range(size):
        hamiltonian += sparse.csr_array((np.full(2**size, -field), (indices, indices ^ 1 << site)))
    _, vectors = sparse.linalg.eigsh(hamiltonian, 1, which="SA", v0=np.ones(2**size), tol=1e-7)
    return states, vectors[:, 0] ** 2


def draw_transverse_field_chain(size, field, count, rng):
    states, probabilities = solve_transverse_field_chain(size, field)
    return rng.choice(states, count, p=probabilities)


def draw_contact_process(size, rate, count, rng):
    neighbours = kernels.build_neighbour_table((size, size))
    return kernels.sample_contact_process(neighbours, rate, 100, count, draw_state(rng)).reshape(
        -1, size, size
    )


# One Metropolis chain through all points of a scan


def continue_labels(shape, bond_energies, site_energies, count, rng, previous, is_cooled, offsets=None):
    if previous is None:
        previous = rng.integers(len(site_energies), size=shape) if is_cooled else 0
    identity = [range(len(site_energies))]
    return run_chain(shape, bond_energies, site_energies, identity, (10, 0), count, rng, offsets, previous)


def continue_ising(
    size, temperature, count, rng, previous, is_cooled=False, dimension=2, field=0, offsets=None
):
    """Return Ising spins that are stored as 0 and 1."""
    bond_energies = -np.outer(SIGNS, SIGNS) / temperature
    site_energies = -field * SIGNS / temperature
    shape = (size,) * dimension
    return continue_labels(shape, bond_energies, site_energies, count, rng, previous, is_cooled, offsets)


def continue_ising_at_field(size, field, count, rng, previous, temperature):
    return continue_ising(size, temperature, count, rng, previous, field=field)


def continue_potts(size, temperature, count, rng, previous, q, is_cooled=False, dimension=2):
    shape = (size,) * dimension
    return continue_labels(shape, -np.eye(q) / temperature, np.zeros(q), count, rng, previous, is_cooled)


def continue_clock(size, temperature, count, rng, previous, q, is_cooled=False, dimension=2):
    step = np.float32(2 * np.pi / q)
    bond_energies = -np.cos(step * np.subtract.outer(np.arange(q), np.arange(q))) / temperature
    previous = None if previous is None else np.rint(previous / step)
    return step * continue_labels(
        (size,) * dimension, bond_energies, np.zeros(q), count, rng, previous, is_cooled
    )


def continue_blume_capel(size, temperature, count, rng, previous, is_cooled=False):
    bond_energies = -np.outer(SPIN_ONE, SPIN_ONE) / temperature
    previous = None if previous is None else 1 - previous
    return SPIN_ONE[
        continue_labels((size, size), bond_energies, np.zeros(3), count, rng, previous, is_cooled)
    ]


# Order that is not linear in the spins


def draw_ashkin_teller(size, temperature, count, rng, draw_product=draw_square_ising, axis=-1):
    """With the four-spin term alone, the product of a site's two spins is an Ising spin."""
    products = draw_product(size, temperature, count, rng)
    first = draw_signs(products.shape, rng)
    return np.stack([first, first * products], axis=axis)


def draw_lebwohl_lasher(size, temperature, count, rng, dimension=3):
    directors = draw_vectors(size, temperature, count, rng, 3, dimension, interval=3, is_nematic=True)
    return directors * draw_signs((*directors.shape[:-1], 1), rng)


def draw_nematic_tensors(size, temperature, count, rng):
    directors = draw_vectors(size, temperature, count, rng, 3, 3, interval=3, is_nematic=True)
    tensors = directors[..., :, None] * directors[..., None, :] - np.eye(3, dtype=np.float32) / 3
    return tensors.reshape(*directors.shape[:-1], 9)


def draw_planar_nematic(size, temperature, count, rng, dimension, fold=2):
    """Angles whose `fold`-th multiples form an XY model."""
    vectors = draw_vectors(size, temperature, count, rng, 2, dimension)
    angles = np.arctan2(vectors[..., 1], vectors[..., 0])
    return ((angles + 2 * np.pi * rng.integers(fold, size=angles.shape)) / fold).astype(np.float32)


def draw_mattis_realisation(size, temperatures, count, rng, dimension=2, updates=(0, 3)):
    signs = draw_signs((size,) * dimension, rng)
    return signs * np.array(
        [draw_ising(size, t, count, rng, dimension, updates=updates) for t in temperatures]
    )


def draw_spin_glass_realisation(size, temperatures, count, rng, dimension):
    """Sample the Edwards-Anderson model with couplings of +1 and -1, by parallel tempering."""
    neighbours = kernels.build_neighbour_table((size,) * dimension)
    forward = draw_signs((len(neighbours), dimension), rng)
    backward = forward[neighbours[:, dimension:], np.arange(dimension)]
    signs = np.hstack([forward, backward])
    partners = neighbours[..., None].astype(np.uint32)
    rows = kernels.sample_products(partners, signs, 1 / temperatures, 40, count, True, count, draw_state(rng))
    return rows.reshape(len(temperatures), count, *(size,) * dimension)


def draw_random_field_realisation(size, temperatures, count, rng):
    """Free spins in Gaussian fields: they freeze gradually, and have no transition."""
    means = np.tanh(rng.normal(size=(size, size)) / temperatures[:, None, None, None])
    return rng.uniform(-1, 1, (len(temperatures), count, size, size)) < means


def run_product_chain(terms, coupling, interval, count, rng):
    """Sample the energy -sum(product of the variables in a row of `terms`)."""
    rotations = np.vstack([np.roll(terms, shift, axis=1) for shift in range(terms.shape[1])])
    rotations = rotations[np.argsort(rotations[:, 0], kind="stable")]
    partners = rotations[:, 1:].reshape(terms.max() + 1, -1, terms.shape[1] - 1).astype(np.uint32)
    signs = np.ones(partners.shape[:2], np.int8)
    couplings = np.array([coupling])
    return kernels.sample_products(partners, signs, couplings, interval, 100, False, count, draw_state(rng))[
        0
    ]


def draw_gauge_links(size, beta, count, rng, dimension=3, interval=2):
    """Sample the Z2 gauge theory, (count, L, ..., L, dimension), in a random gauge."""
    shape = (size,) * dimension
    links = np.arange(size**dimension * dimension).reshape(*shape, dimension)
    plaquettes = [
        [links[..., a], np.roll(links[..., b], -1, a), np.roll(links[..., a], -1, b), links[..., b]]
        for a, b in itertools.combinations(range(dimension), 2)
    ]
    terms = np.moveaxis(plaquettes, 1, -1).reshape(-1, 4)
    values = run_product_chain(terms, beta, interval, count, rng).reshape(count, *links.shape)
    gauge = draw_signs((count, *shape), rng)
    return values * np.stack([gauge * np.roll(gauge, -1, 1 + a) for a in range(dimension)], axis=-1)


def draw_multispin_model(size, temperature, count, rng, clusters, interval=4):
    """Each of the `clusters` lists the offsets of the spins in one term of the energy."""
    sites = np.arange(size * size).reshape(size, size)
    terms = [[np.roll(sites, np.negative(offset), (0, 1)) for offset in cluster] for cluster in clusters]
    terms = np.moveaxis(terms, 1, -1).reshape(-1, len(clusters[0]))
    return run_product_chain(terms, 1 / temperature, interval, count, rng).reshape(count, size, size)
