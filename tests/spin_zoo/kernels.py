"""General Monte Carlo kernels, which share no code with the library's samplers.

Energies are in units of the temperature. `neighbours` is the table of `build_neighbour_table`, and `state`
is the one-word state of a linear congruential generator. Unless a kernel says otherwise, a chain discards
`count // 10` sampling intervals before it stores `count` configurations.
"""

import numba
import numpy as np

kernel = numba.njit(cache=True, error_model="numpy")
inline_kernel = numba.njit(inline="always")
HALF = 0.5


def build_neighbour_table(shape, offsets=None):
    """Return (sites, 2 k) indices: the neighbours at the k `offsets`, and then at their opposites."""
    sites = np.arange(np.prod(shape)).reshape(shape)
    offsets = np.eye(len(shape), dtype=int) if offsets is None else np.array(offsets)
    columns = [np.roll(sites, step, range(len(shape))).ravel() for step in [*offsets, *-offsets]]
    return np.stack(columns, axis=1)


@inline_kernel
def draw_uniform(state):
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@inline_kernel
def find_root(parents, site):
    while parents[site] != site:
        parents[site] = parents[parents[site]]
        site = parents[site]
    return site


@inline_kernel
def merge_clusters(parents, first, second):
    first = find_root(parents, first)
    second = find_root(parents, second)
    parents[max(first, second)] = min(first, second)


@kernel
def run_metropolis_sweep(labels, neighbours, bond_weights, site_weights, state):
    """`bond_weights[k, a, b]` is the Boltzmann factor of the labels a and b on a bond of direction k."""
    label_count = len(site_weights)
    for site in range(len(labels)):
        old = labels[site]
        # The old label is occasionally proposed, which makes the chain aperiodic.
        new = old + 1 + int(draw_uniform(state) * (label_count - 0.9))
        new -= label_count * (new >= label_count)
        new_weight = site_weights[new]
        old_weight = site_weights[old]
        for k in range(neighbours.shape[1]):
            new_weight *= bond_weights[k, new, labels[neighbours[site, k]]]
            old_weight *= bond_weights[k, old, labels[neighbours[site, k]]]
        labels[site] = new if draw_uniform(state) * old_weight < new_weight else old


@kernel
def run_swendsen_wang_step(labels, neighbours, bond_weights, site_energies, reflection, state):
    """Build clusters for a `reflection` of the labels, and flip each by heat bath in the `site_energies`."""
    parents = np.arange(len(labels))
    for site in range(len(labels)):
        for k in range(neighbours.shape[1] // 2):
            a = labels[site]
            b = labels[neighbours[site, k]]
            if draw_uniform(state) * bond_weights[k, a, b] > bond_weights[k, reflection[a], b]:
                merge_clusters(parents, site, neighbours[site, k])
    flip_energies = np.zeros(len(labels))
    for site in range(len(labels)):
        parents[site] = parents[parents[site]]
        flip_energies[parents[site]] += site_energies[reflection[labels[site]]] - site_energies[labels[site]]
    is_flipped = np.zeros(len(labels), np.bool_)
    for site in range(len(labels)):
        if parents[site] == site:
            normalisation = 1 + np.exp(flip_energies[site]) if flip_energies[site] else 2
            is_flipped[site] = draw_uniform(state) * normalisation < 1
        labels[site] = reflection[labels[site]] if is_flipped[parents[site]] else labels[site]


@kernel
def sample_labels(
    labels, neighbours, bond_weights, site_energies, reflections, sweep_count, cluster_steps, count, state
):
    """Store a configuration after every `sweep_count` Metropolis sweeps and `cluster_steps` cluster steps."""
    configurations = np.empty((count, len(labels)), np.int8)
    site_weights = np.exp(-site_energies)
    for time in range(-count // 10, count):
        for _ in range(sweep_count):
            run_metropolis_sweep(labels, neighbours, bond_weights, site_weights, state)
        for _ in range(cluster_steps):
            reflection = reflections[int(draw_uniform(state) * len(reflections))]
            run_swendsen_wang_step(labels, neighbours, bond_weights, site_energies, reflection, state)
        configurations[max(time, 0)] = labels
    return configurations


@inline_kernel
def compute_reflection_energy(spins, projections, site, other, is_nematic):
    """Return the energy of reflecting one end of a bond, for -s.s' or for -P2(s.s')."""
    parallel_part = projections[site] * projections[other]
    if not is_nematic:
        return 2 * parallel_part
    product = 0.0
    for c in range(spins.shape[1]):
        product += spins[site, c] * spins[other, c]
    return 6 * parallel_part * (product - parallel_part)


@kernel
def reflect_vector_clusters(spins, neighbours, coupling, axis, is_nematic, state):
    """Run one Swendsen-Wang step on the Ising variables that a reflection along `axis` embeds."""
    site_count, component_count = spins.shape
    projections = np.zeros(site_count)
    for site in range(site_count):
        for c in range(component_count):
            projections[site] += spins[site, c] * axis[c]
    parents = np.arange(site_count)
    for site in range(site_count):
        for k in range(neighbours.shape[1] // 2):
            other = neighbours[site, k]
            energy = coupling * compute_reflection_energy(spins, projections, site, other, is_nematic)
            if energy > 0 and draw_uniform(state) > np.exp(-energy):
                merge_clusters(parents, site, other)
    is_flipped = np.empty(site_count, np.bool_)
    for site in range(site_count):
        is_flipped[site] = draw_uniform(state) < HALF if parents[site] == site else is_flipped[parents[site]]
        for c in range(component_count):
            spins[site, c] -= 2 * projections[site] * axis[c] * is_flipped[site]


@kernel
def sample_vectors(neighbours, coupling, axes, interval, is_nematic, count, state):
    """Reflect along each of the `axes` in turn, and store the last `count` configurations at `interval`."""
    spins = np.zeros((len(neighbours), axes.shape[1]))
    spins[:, 0] = 1
    configurations = np.empty((count, *spins.shape), np.float32)
    for step, axis in enumerate(axes):
        reflect_vector_clusters(spins, neighbours, coupling, axis, is_nematic, state)
        if step % interval == 0:
            remaining = (len(axes) - 1 - step) // interval
            configurations[max(0, count - 1 - remaining)] = spins
    return configurations


@kernel
def sample_kawasaki(neighbours, coupling, sweep_count, count, state):
    """Sample the Ising model at zero magnetisation, by exchanging opposite spins at any distance."""
    half = len(neighbours) // 2
    spins = np.ones(len(neighbours), np.int8)
    spins[half:] = -1
    sites = np.arange(len(neighbours))  # first those with an up spin
    acceptance = np.exp(-2 * coupling * np.arange(-8, 9))
    configurations = np.empty((count, len(spins)), np.int8)
    for time in range(-count // 10, count):
        for _ in range(sweep_count * half):
            i = int(draw_uniform(state) * half)
            j = half + int(draw_uniform(state) * half)
            up, down = sites[i], sites[j]
            spins[up] = -1
            energy = 0
            for k in range(4):
                energy += spins[neighbours[up, k]] - spins[neighbours[down, k]]
            if draw_uniform(state) < acceptance[energy + 8]:
                spins[down] = 1
                sites[i], sites[j] = down, up
            else:
                spins[up] = 1
        configurations[max(time, 0)] = spins
    return configurations


@kernel
def relabel_potts_clusters(labels, neighbours, bond_probability, q, field, is_percolation, state):
    """Run one Swendsen-Wang step with a `field` on label 0. Percolation ignores the old labels."""
    parents = np.arange(len(labels))
    for site in range(len(labels)):
        for k in range(neighbours.shape[1] // 2):
            is_allowed = is_percolation or labels[site] == labels[neighbours[site, k]]
            if is_allowed and draw_uniform(state) < bond_probability:
                merge_clusters(parents, site, neighbours[site, k])
    cluster_sizes = np.zeros(len(labels))
    for site in range(len(labels)):
        parents[site] = parents[parents[site]]
        cluster_sizes[parents[site]] += 1
    for site in range(len(labels)):
        if parents[site] == site:
            other_weight = np.exp(-field * cluster_sizes[site]) if field else 1.0
            draw = draw_uniform(state) * (1 + (q - 1) * other_weight)
            labels[site] = 0 if draw < 1 else 1 + int((draw - 1) / other_weight)
        labels[site] = labels[parents[site]]


@kernel
def sample_potts(neighbours, bond_probability, q, field, interval, count, state):
    """Sample the Potts model, or with `interval` = 0 bond percolation with a random label on each cluster."""
    labels = np.zeros(len(neighbours), np.int8)
    configurations = np.empty((count, len(labels)), np.int8)
    for time in range(-count // 10, count):
        for _ in range(max(interval, 1)):
            relabel_potts_clusters(labels, neighbours, bond_probability, q, field, interval == 0, state)
        configurations[max(time, 0)] = labels
    return configurations


@kernel
def run_product_sweep(spins, partners, signs, flip_probabilities, state):
    """Run one heat-bath sweep for an energy that is a sum of products of Ising variables.

    The term t that contains variable i is `signs[i, t]` times spin i and the spins `partners[i, t]`.
    Return the change of the energy, in units of the coupling.
    """
    term_count = partners.shape[1]
    energy_change = 0
    for i in range(len(spins)):
        alignment = 0
        for t in range(term_count):
            product = signs[i, t] * spins[i]
            for p in range(partners.shape[2]):
                product *= spins[partners[i, t, p]]
            alignment += product
        flip = np.int64(draw_uniform(state) < flip_probabilities[alignment + term_count])
        spins[i] *= 1 - 2 * flip
        energy_change += 2 * alignment * flip
    return energy_change


@kernel
def sample_products(partners, signs, couplings, interval, burn_in, is_tempered, count, state):
    """Return (couplings, count, variables). With `is_tempered`, neighbouring couplings exchange replicas."""
    term_count = partners.shape[1]
    flip_probabilities = 1 / (1 + np.exp(2 * np.outer(couplings, np.arange(-term_count, term_count + 1.0))))
    replicas = np.ones((len(couplings), len(partners)), np.int8)
    energies = np.zeros(len(couplings))
    order = np.arange(len(couplings))
    configurations = np.empty((len(couplings), count, len(partners)), np.int8)
    for time in range(-burn_in, count):
        for _ in range(interval):
            for k, r in enumerate(order):
                energies[r] += run_product_sweep(replicas[r], partners, signs, flip_probabilities[k], state)
            for k in range((len(couplings) - 1) * is_tempered):
                exponent = (couplings[k] - couplings[k + 1]) * (energies[order[k]] - energies[order[k + 1]])
                if draw_uniform(state) < np.exp(exponent):
                    order[k], order[k + 1] = order[k + 1], order[k]
        for k, r in enumerate(order):
            configurations[k, max(time, 0)] = replicas[r]
    return configurations


@kernel
def sample_contact_process(neighbours, rate, duration, count, state):
    """Return the final states of independent runs of the contact process, each from a full lattice."""
    configurations = np.ones((count, len(neighbours)), np.int8)
    for is_active in configurations:
        active_sites = np.arange(len(neighbours))
        active_count = len(neighbours)
        time = 0.0
        while active_count and time < duration:
            time += 1 / ((1 + rate) * active_count)
            index = int(draw_uniform(state) * active_count)
            event = draw_uniform(state) * (1 + rate)
            if event < 1:
                is_active[active_sites[index]] = 0
                active_count -= 1
                active_sites[index] = active_sites[active_count]
                continue
            target = neighbours[active_sites[index], int((event - 1) / rate * neighbours.shape[1])]
            if not is_active[target]:
                is_active[target] = 1
                active_sites[active_count] = target
                active_count += 1
    return configurations
