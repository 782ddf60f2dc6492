"""The neutrino features, each beside a peer or a plain implementation. `model_fits.py` has `fit_model`."""

from itertools import product

import numpy as np

from harness import Case
from latentphys import neutrinos

STEPS = 1000


def compute_counting_loss(size):
    return neutrinos.losses.non_vanishing_count(size, 1e-3, 3) + neutrinos.losses.katrin(size)


def compute_complex_loss(M):
    return M[:, 1, 0].abs() + (M[:, 1, 1] + M[:, 1, 2]).abs()


def build_optimiser_case(name, loss, sizes, rate, decay, free_mass=False, moduli=False):
    def prepare_batched(count):
        schedule = neutrinos.Schedule(STEPS, rate, decay)
        return lambda: neutrinos.optimise(loss, count, schedule=schedule, free_mass=free_mass, moduli=moduli)

    def prepare_autograd(count):
        from neutrino_baseline import run_torch_adam

        def compute_loss(M):
            return loss(M.abs() if moduli else M)

        start = neutrinos.draw(count)
        schedule = neutrinos.Schedule(STEPS, rate, decay)
        return lambda: run_torch_adam(compute_loss, start, schedule, "mass" if free_mass else None)

    rate_options = {"unit": "runs", "work": int, "work_unit": "runs", "peer_limit": 5000}
    return Case(name, sizes, prepare_batched, prepare_autograd, "batched torch.optim.Adam", **rate_options)


def prepare_observables(count):
    matrices = neutrinos.mass_matrices(neutrinos.draw(count))
    return lambda: neutrinos.observables(matrices)


def compute_single_observables(M):
    """Return Eqs. 13 to 18 for one matrix."""
    squared_masses, U = np.linalg.eigh(M.conj().T @ M)
    moduli = abs(U)
    theta12_theta23 = np.arctan([moduli[0, 1] / moduli[0, 0], moduli[1, 2] / moduli[2, 2]])
    theta13 = np.arcsin(moduli[0, 2])
    jarlskog = (U[0, 0] * U[1, 1] * np.conj(U[0, 1] * U[1, 0])).imag
    maximum_jarlskog = np.sin(2 * theta12_theta23).prod() / 4 * moduli[0, 2] * np.cos(theta13) ** 2
    delta = np.arcsin(jarlskog / maximum_jarlskog)
    m_nu = np.sqrt(moduli[0] ** 2 @ squared_masses)
    return theta12_theta23, theta13, jarlskog, delta, squared_masses[1:] - squared_masses[0], m_nu


def prepare_observables_loop(count):
    matrices = neutrinos.mass_matrices(neutrinos.draw(count))
    return lambda: [compute_single_observables(M) for M in matrices]


def prepare_texture_fit(name):
    return lambda: neutrinos.fit_texture(name, sigma=3)


def prepare_flavorpy_fit(name):
    import neutrino_peer

    return neutrino_peer.prepare_texture_fit(name)


def prepare_atlas(kinds):
    arguments = list(product(("normal", "inverted"), kinds.split(" and ")))
    return lambda: [neutrinos.texture_atlas(ordering, kind) for ordering, kind in arguments]


CASES = [
    build_optimiser_case(
        "Counting loss", compute_counting_loss, (300, 5000, 20000), 0.001, 1, free_mass=True, moduli=True
    ),
    build_optimiser_case("A user's complex loss", compute_complex_loss, (50, 500, 5000), 0.01, 0.9),
    Case(
        "Observables",
        (100, 10000, 100000),
        prepare_observables,
        prepare_observables_loop,
        "NumPy loop",
        "matrices",
    ),
    Case(
        "fit_texture", ("A1", "A2", "B2"), prepare_texture_fit, prepare_flavorpy_fit, "FlavorPy, 99% reliable"
    ),
    Case("Atlas, both orderings", ("dirac and majorana",), prepare_atlas),
]
