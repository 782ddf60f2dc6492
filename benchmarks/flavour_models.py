"""Flavour models from the literature, for the tests and the benchmarks of `fit_model`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

PHASE = (-np.pi, np.pi)
MODULUS = {"re_tau": (-0.5, 0.5), "im_tau": (0.866, 2)}
# At the scale of grand unification, as in fits of modular models.
RUNNING_RATIOS = {"me_over_mmu": (0.0048, 0.0002), "mmu_over_mtau": (0.0565, 0.0045)}
POLE_RATIOS = {"me_over_mmu": (0.00483633169, 1.1e-10), "mmu_over_mtau": (0.0594635, 3e-6)}


class Model(NamedTuple):
    function: Callable
    bounds: dict
    options: dict


def stack_entries(rows):
    """Return matrices (n, 3, 3) from three rows of numbers or of arrays (n,)."""
    entries = np.broadcast_arrays(*(entry for row in rows for entry in row))
    return np.stack(entries, axis=-1).reshape(*entries[0].shape, 3, 3)


def build_littlest_seesaw(ratio, eta, n=3):
    """King, arXiv:1512.07531, with b = (1, n, n - 2)."""
    a = np.array([0, 1, 1])
    b = np.multiply.outer(n, a) + [1, 0, -2]
    weights = np.asarray(ratio * np.exp(1j * eta))[..., None, None]
    return a[:, None] * a + weights * (b[..., None] * b[..., None, :])


def compute_theta_constants(tau):
    q = np.exp(0.5j * np.pi * tau)
    return 1 + 2 * q**4 + 2 * q**16, 2 * q + 2 * q**9 + 2 * q**25


def build_s4_neutrinos(theta, epsilon, g2, g3):
    singlet = (theta**8 + 14 * theta**4 * epsilon**4 + epsilon**8) / 6
    doublet_1 = g2 * (theta**8 - 10 * theta**4 * epsilon**4 + epsilon**8) / (8 * 3**0.5)
    doublet_2 = g2 * 3**0.5 / 2 * (theta**6 * epsilon**2 + theta**2 * epsilon**6)
    common = g3 * 3**0.5 / 4 * (theta**4 - epsilon**4)
    triplet_1 = common * 2**0.5 * theta**2 * epsilon**2
    triplet_2 = common * theta * epsilon**3
    triplet_3 = -common * theta**3 * epsilon
    return stack_entries(
        [
            [singlet - 2 * doublet_1, -triplet_2, triplet_3],
            [-triplet_2, -doublet_2 - triplet_1, singlet + doublet_1],
            [triplet_3, singlet + doublet_1, -doublet_2 + triplet_1],
        ]
    )


def build_s4_charged_leptons(theta, epsilon, a2, a3):
    singlet = theta * epsilon * (theta**4 - epsilon**4)
    s1 = -a2 * 2 / 3**0.5 * theta**3 * epsilon**3
    s2 = a2 / 24**0.5 * (theta**6 + 3 * theta**2 * epsilon**4)
    s3 = -a2 / 24**0.5 * (3 * theta**4 * epsilon**2 + epsilon**6)
    t1 = a3 / 6**0.5 * theta * epsilon * (theta**4 + epsilon**4)
    t2 = a3 / 48**0.5 * (5 * theta**4 * epsilon**2 - epsilon**6)
    t3 = a3 / 48**0.5 * (theta**6 - 5 * theta**2 * epsilon**4)
    return stack_entries(
        [[singlet, -s2 + t3, s3 - t2], [-s2 - t3, -s1, singlet + t1], [s3 + t2, singlet - t1, s1]]
    )


def build_modular_s4(re_tau, im_tau, a2, a3, g2, g3):
    """Novichkov, Penedo and Petcov, arXiv:2006.03058, Sec. 6.1."""
    theta, epsilon = compute_theta_constants(re_tau + 1j * im_tau)
    return build_s4_neutrinos(theta, epsilon, g2, g3), build_s4_charged_leptons(theta, epsilon, a2, a3)


def compute_a4_triplet(tau):
    q = np.exp(2j * np.pi * tau)
    root = np.exp(2j * np.pi * tau / 3)
    return (
        1 + 12 * q + 36 * q**2 + 12 * q**3,
        -6 * root * (1 + 7 * q + 8 * q**2),
        -18 * root**2 * (1 + 2 * q + 5 * q**2),
    )


def build_feruglio(re_tau, im_tau):
    """Feruglio, arXiv:1706.08749: the Weinberg operator of modular A4, which the data exclude."""
    y1, y2, y3 = compute_a4_triplet(re_tau + 1j * im_tau)
    return stack_entries([[2 * y1, -y3, -y2], [-y3, 2 * y2, -y1], [-y2, -y1, 2 * y3]])


def build_modular_a4_seesaw(re_tau, im_tau, g, phase, alpha, beta):
    """Kobayashi et al., arXiv:1808.03012: a type-I seesaw, with hierarchical charged-lepton couplings."""
    y1, y2, y3 = compute_a4_triplet(re_tau + 1j * im_tau)
    g = g * np.exp(1j * phase)
    dirac = stack_entries(
        [
            [2 * y1, (g - 1) * y3, -(g + 1) * y2],
            [-(g + 1) * y3, 2 * y2, (g - 1) * y1],
            [(g - 1) * y2, -(g + 1) * y1, 2 * y3],
        ]
    )
    neutrinos = dirac.mT @ np.linalg.solve(build_feruglio(re_tau, im_tau), dirac)
    rows = [[alpha * y1, alpha * y3, alpha * y2], [beta * y2, beta * y1, beta * y3], [y3, y2, y1]]
    return neutrinos, stack_entries(rows)


def build_fritzsch(a_nu, b_nu, a_e, b_e, phi1, phi2):
    """Xing, hep-ph/0204049: the Fritzsch form for both matrices."""
    neutrinos = stack_entries([[0, a_nu, 0], [a_nu, 0, b_nu], [0, b_nu, 1]])
    charged_leptons = stack_entries([[0, a_e, 0], [a_e, 0, b_e], [0, b_e, 1]])
    phases = np.exp(1j * np.stack([phi1, phi2, 0 * phi1], axis=-1))
    return neutrinos, charged_leptons * phases[..., None, :]


def build_texture_b2(ee, etau, mumu, phase):
    """Return the Majorana texture B2, which needs nearly degenerate masses."""
    return stack_entries(
        [[ee, 0, etau * np.exp(1j * phase)], [0, mumu, 1], [etau * np.exp(1j * phase), 1, 0]]
    )


def build_general_dirac(**entries):
    """Return a triangular Dirac matrix, which can fit any data."""
    a, b, c, d, e, phase = entries.values()
    return stack_entries([[a, b * np.exp(1j * phase), c], [0, d, e], [0, 0, 1]])


FRITZSCH_BOUNDS = {"a_nu": (0, 2), "b_nu": (0, 2), "a_e": (0, 1), "b_e": (0, 1), "phi1": PHASE, "phi2": PHASE}
S4_BOUNDS = MODULUS | {"a2": (-5, 5), "a3": (-5, 5), "g2": (-5, 5), "g3": (-5, 5)}
A4_BOUNDS = MODULUS | {"g": (0, 5), "phase": PHASE, "alpha": (1e-4, 1e4), "beta": (1e-4, 1e4)}
MODELS = {
    "Littlest Seesaw": Model(build_littlest_seesaw, {"ratio": (0, 1), "eta": PHASE}, {}),
    "Littlest Seesaw, n free": Model(
        build_littlest_seesaw, {"ratio": (0, 1), "eta": PHASE, "n": (-5, 5)}, {}
    ),
    "Feruglio": Model(build_feruglio, MODULUS, {"ordering": "inverted"}),
    "B2": Model(build_texture_b2, {"ee": (0, 3), "etau": (0, 3), "mumu": (0, 3), "phase": PHASE}, {}),
    "Fritzsch": Model(build_fritzsch, FRITZSCH_BOUNDS, {"mass_ratios": RUNNING_RATIOS}),
    "Fritzsch, pole masses": Model(build_fritzsch, FRITZSCH_BOUNDS, {"mass_ratios": POLE_RATIOS}),
    "Modular S4": Model(build_modular_s4, S4_BOUNDS, {"mass_ratios": RUNNING_RATIOS}),
    "Modular S4, inverted": Model(
        build_modular_s4, S4_BOUNDS, {"mass_ratios": RUNNING_RATIOS, "ordering": "inverted"}
    ),
    "Modular A4 seesaw": Model(build_modular_a4_seesaw, A4_BOUNDS, {"mass_ratios": RUNNING_RATIOS}),
    "Triangular Dirac": Model(
        build_general_dirac, dict.fromkeys("abcde", (-5, 5)) | {"phase": PHASE}, {"kind": "dirac"}
    ),
}
