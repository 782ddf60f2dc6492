"""An estimate of the energy density, learned from the configurations without a Hamiltonian.

In a Boltzmann distribution, the energy is the one function of a configuration that carries all information
about the temperature. It is sought among the lattice averages of products of up to four nearby variables, as
the linear combination that best discriminates between the points of the scan.
"""

import math
from itertools import combinations, combinations_with_replacement, product

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, stats

from latentphys._utils.jit import kernel
from latentphys.spins._coding import Array
from latentphys.spins._transitions.modes import Candidate, Modes, group_by_point
from latentphys.spins._transitions.moments import Floats, Groups
from latentphys.spins._transitions.products import encode_sites
from latentphys.spins._transitions.scan import Scan
from latentphys.spins.samples import map_batches

type Terms = NDArray[np.int64]
"""One row of MAX_DEGREE variable indices for each product. The index -1 stands for a factor of 1."""

MAX_DEGREE = 4
MAX_TERM_COUNT = 15_000  # the degree is lowered until the products are no more than this
MAX_CELL_VARIABLES = 12  # up to here the cell is a whole unit cube, and otherwise a site with its neighbours
SELECTED_TERM_COUNT = 64
SCREENING_OPERATIONS = 10**9  # products evaluated to select the terms
SCREENING_SITE_COUNT = 4096  # of each configuration
SCREENING_SAMPLE_RANGE = (10, 200)  # at each point
FALSE_SELECTION_RATE = 0.01  # the probability of selecting any term that does not depend on the temperature
RIDGE = 1e-6  # relative; terms may be linearly dependent


def learn_energy(scan: Scan) -> Candidate | None:
    """Return the learned energy per site on each lattice, or None if no product depends on the control."""
    _, component_count, *lattice_shape = encode_sites(scan, scan.lattices[0].configurations[:1]).shape
    offsets = _list_offsets(component_count, len(lattice_shape))
    terms = _list_terms(
        offsets, component_count, has_powers=scan.coding.scheme in ("vectors", "angles", "fields")
    )
    terms = _select_terms(scan, offsets, terms)
    if not len(terms):
        return None

    averages = [_average_terms(scan, samples.configurations, offsets, terms) for samples in scan.lattices]
    groups = [group_by_point(samples.temperatures) for samples in scan.lattices]
    value_counts = [samples.configurations[0].size for samples in scan.lattices]
    weights = _fit_discriminant(averages, groups, value_counts)
    return [
        Modes(values @ weights[:, None], np.empty((1, 0)), rows, value_count, values[:, :0])
        for values, rows, value_count in zip(averages, groups, value_counts, strict=True)
    ]


def _list_offsets(component_count: int, dimension: int) -> NDArray[np.int64]:
    """Return the positions of the sites of a cell, (sites, dimension)."""
    if component_count * 2**dimension <= MAX_CELL_VARIABLES:
        return np.array(list(product((0, 1), repeat=dimension)))
    return np.eye(1 + dimension, dimension, -1, dtype=int)


def _list_terms(offsets: NDArray[np.int64], component_count: int, has_powers: bool) -> Terms:
    """Return the products of a cell's variables, less those that are translates of others."""
    positions = offsets.repeat(component_count, axis=0)
    choose = combinations_with_replacement if has_powers else combinations
    terms = np.empty((0, MAX_DEGREE), int)
    for degree in range(1, MAX_DEGREE + 1):
        if len(terms) + math.comb(len(positions) + has_powers * (degree - 1), degree) > MAX_TERM_COUNT:
            break
        factors = np.array(list(choose(range(len(positions)), degree)), int).reshape(-1, degree)
        factors = factors[~positions[factors].min(axis=1).any(axis=1)]
        terms = np.vstack([terms, np.pad(factors, [(0, 0), (0, MAX_DEGREE - degree)], constant_values=-1)])
    return terms


def _select_terms(scan: Scan, offsets: NDArray[np.int64], terms: Terms) -> Terms:
    """Return the terms that depend most clearly on the control parameter, by an analysis of variance."""
    samples = scan.lattices[-1]
    points = list(group_by_point(samples.temperatures).values())
    site_count = min(encode_sites(scan, samples.configurations[:1])[0, 0].size, SCREENING_SITE_COUNT)
    affordable_count = SCREENING_OPERATIONS // max(1, len(terms) * site_count * len(points))
    count = min(int(np.clip(affordable_count, *SCREENING_SAMPLE_RANGE)), *map(len, points))
    indices = np.concatenate([rows[:: len(rows) // count][:count] for rows in points])
    averages = _average_terms(scan, samples.configurations[indices], offsets, terms, site_count)
    averages = averages.reshape(len(points), count, len(terms))

    between = count * averages.mean(axis=1).var(axis=0, ddof=1)
    within = averages.var(axis=1, ddof=1).mean(axis=0) + 1e-12
    ratios = between / within
    threshold = stats.f.isf(
        FALSE_SELECTION_RATE / max(1, len(terms)), len(points) - 1, len(points) * (count - 1)
    )
    strongest = np.argsort(-ratios, kind="stable")[:SELECTED_TERM_COUNT]
    return np.asarray(terms[strongest[ratios[strongest] > threshold]])


def _average_terms(
    scan: Scan, configurations: Array, offsets: NDArray[np.int64], terms: Terms, site_count: int | None = None
) -> Floats:
    """Return the average of each term over the first `site_count` sites of a periodic lattice, (n, terms)."""
    lattice_shape = encode_sites(scan, configurations[:1]).shape[2:]
    sites = np.arange(math.prod(lattice_shape), dtype=np.uint32).reshape(lattice_shape)
    axes = tuple(range(sites.ndim))
    neighbours = np.array([np.roll(sites, tuple(-offset), axes).ravel()[:site_count] for offset in offsets])

    def average_batch(batch: Array) -> Floats:
        components = encode_sites(scan, batch).reshape(len(batch), -1, sites.size)
        return _average_products(np.ascontiguousarray(components), neighbours, terms)

    return map_batches(average_batch, configurations)


@kernel(fastmath=True)
def _average_products(
    components: NDArray[np.float32], neighbours: NDArray[np.uint32], terms: Terms
) -> Floats:
    """Average the `terms` for `components`, (n, components, sites), and `neighbours`, (offsets, sites)."""
    count, component_count, _ = components.shape
    offset_count, site_count = neighbours.shape
    averages = np.empty((count, len(terms)))
    variables = np.ones((offset_count * component_count + 1, site_count), np.float32)  # the last row stays 1
    for sample in range(count):
        for index in range(offset_count * component_count):
            offset, component = divmod(index, component_count)
            for site in range(site_count):
                variables[index, site] = components[sample, component, neighbours[offset, site]]
        for term in range(len(terms)):
            a = variables[terms[term, 0]]
            b = variables[terms[term, 1]]
            c = variables[terms[term, 2]]
            d = variables[terms[term, 3]]
            total = np.float32(0)
            for site in range(site_count):
                total += a[site] * b[site] * c[site] * d[site]
            averages[sample, term] = total / site_count
    return averages


def _fit_discriminant(averages: list[Floats], groups: list[Groups], value_counts: list[int]) -> Floats:
    """Return Fisher's linear discriminant between the points, scaled so that its mean spans a range of 1.

    The covariance within points is pooled over all lattices, so that the fit favours none of them.
    """
    within = sum(
        value_count * np.atleast_2d(np.cov(values[rows].T))
        for values, points, value_count in zip(averages, groups, value_counts, strict=True)
        for rows in points.values()
    )
    within = within + (RIDGE * np.trace(within) + 1e-30) * np.eye(averages[0].shape[1])
    means = np.array([averages[-1][rows].mean(axis=0) for rows in groups[-1].values()])
    _, vectors = linalg.eigh(np.atleast_2d(np.cov(means.T)), within)
    energies = means @ vectors[:, -1]
    return np.asarray(vectors[:, -1] * np.copysign(1 / np.ptp(energies), energies[-1] - energies[0]))
