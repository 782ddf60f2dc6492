"""The paper's method in plain PyTorch: a batch of complex matrices, autograd and torch.optim.Adam."""

import numpy as np
import torch

from latentphys.neutrinos import QUANTITIES, ROTATION


def build_rotation(theta12, theta23, theta13, delta):
    """Return Eq. 7, shape (n, 3, 3)."""
    s12, s23, s13 = map(torch.sin, (theta12, theta23, theta13))
    c12, c23, c13 = map(torch.cos, (theta12, theta23, theta13))
    z = s13 * torch.exp(1j * delta)
    rows = [
        [c12 * c13, s12 * c13, z.conj()],
        [-s12 * c23 - c12 * s23 * z, c12 * c23 - s12 * s23 * z, c13 * s23],
        [s12 * s23 - c12 * c23 * z, -c12 * s23 - s12 * c23 * z, c13 * c23],
    ]
    return torch.stack([entry for row in rows for entry in row], 1).reshape(-1, 3, 3)


def compute_masses(lightest, dm2_21, dm2_31):
    if dm2_31[0] > 0:
        return lightest, (lightest**2 + dm2_21).sqrt(), (lightest**2 + dm2_31).sqrt()
    return (lightest**2 - dm2_31).sqrt(), (lightest**2 - dm2_31 + dm2_21).sqrt(), lightest


def run_torch_adam(loss, start, schedule, mass_variable):
    """Minimise `loss` from the rows of `neutrinos.draw`, and return the matrices and their losses.

    `mass_variable` is as in `neutrinos.optimise`, or None for a fixed lightest mass.
    """
    angles = np.arcsin(np.sqrt(start[QUANTITIES[:3]].to_numpy().T))
    pmns = build_rotation(*torch.tensor(np.vstack([angles, np.radians(start["delta_cp"])])))
    u_dagger = pmns.mH.resolve_conj()
    splittings = torch.tensor(start[["dm2_21", "dm2_31"]].to_numpy().T)
    rotation = torch.tensor(np.radians(start[ROTATION].to_numpy().T), requires_grad=True)
    is_square_root = mass_variable == "square_root"
    initial_mass = start["m_lightest"].to_numpy() ** (0.5 if is_square_root else 1)
    mass = torch.tensor(initial_mass, requires_grad=mass_variable is not None)

    def build_matrices():
        m1, m2, m3 = compute_masses(mass**2 if is_square_root else mass, *splittings)
        phases = torch.exp(1j * rotation[4:])
        masses = torch.stack([m1, m2 * phases[0], m3 * phases[1]], 1)
        return build_rotation(*rotation[:4]) * masses[:, None] @ u_dagger

    adam = torch.optim.Adam([rotation, mass] if mass_variable else [rotation], lr=schedule.rate)
    scheduler = torch.optim.lr_scheduler.StepLR(adam, 10, schedule.decay)
    for _ in range(schedule.steps):
        adam.zero_grad()
        loss(build_matrices()).sum().backward()
        adam.step()
        scheduler.step()
    matrices = build_matrices().detach()
    return matrices.numpy(), loss(matrices).numpy()
