"""Eq. 8 and its gradient for a batch of runs, as six plane rotations in real arithmetic.

With D = diag(1, 1, exp iδ), Eq. 9 factorises as V^R = R23 D R13 R12 diag(1, exp iφ2, exp i(φ3 - δ)). Each
factor rotates two slices of the matrix into each other: two rows, or the real and imaginary parts of one row.
A rotation is inverted by its transpose, so the backward pass recomputes the intermediate matrices and stores
none. Matrices have the axes (row, re/im, column, run), so that every operation runs over contiguous memory.
"""

from typing import NamedTuple

import torch
from torch import Tensor

type Plane = tuple[Tensor, Tensor]

PHASE_FACTOR_COUNT = 2  # φ2 and φ3 - δ, which are applied first


class _Factor(NamedTuple):
    """One plane rotation: its slices of M and of ∂loss/∂M, and functions of its angle, of shape (run,)."""

    matrix_plane: Plane
    gradient_plane: Plane
    cos: Tensor
    sin: Tensor
    minus_sin: Tensor


class MassMatrixBatch:
    """The matrices V^R diag(m) U† of a batch of runs, whose oscillation parameters are fixed.

    Attributes
    ----------
    u_dagger : Tensor, shape (3, 2, 3, run)
        U† of each run.
    splittings : Tensor, shape (3, run)
        m_i² - m_lightest² in eV².
    matrices, matrix_gradient : Tensor, shape (3, 2, 3, run)
        M, which `forward` writes, and ∂loss/∂M, which the caller writes. `backward` overwrites both.
    """

    def __init__(self, u_dagger: Tensor, splittings: Tensor) -> None:
        self.u_dagger = u_dagger
        self.splittings = splittings
        self.matrices = torch.empty_like(u_dagger)
        self.matrix_gradient = torch.empty_like(u_dagger)
        self._lightest_state = int(splittings[:, 0].argmin())
        self._matrix_planes = _get_planes(self.matrices)
        self._gradient_planes = _get_planes(self.matrix_gradient)

    def forward(self, rotation: Tensor, lightest_mass: Tensor) -> None:
        """Compute `matrices` from ROTATION (6, run) in radians and the lightest mass (run,) in eV."""
        theta12, theta23, theta13, delta, phi2, phi3 = rotation
        angles = torch.stack([phi2, phi3 - delta, theta12, theta13, delta, theta23])
        sines = angles.sin()
        self._factors = list(
            map(_Factor, self._matrix_planes, self._gradient_planes, angles.cos(), sines, -sines, strict=True)
        )

        masses = (self.splittings + lightest_mass * lightest_mass).sqrt_()
        self._mass_derivatives = lightest_mass / masses  # ∂m_i/∂m_lightest
        masses[self._lightest_state] = lightest_mass  # with its sign, so that it can pass through zero
        self._mass_derivatives[self._lightest_state] = 1
        torch.mul(self.u_dagger, masses[:, None, None], out=self.matrices)
        for factor in self._factors:
            _rotate_plane(factor.matrix_plane, factor.cos, factor.sin, factor.minus_sin)

    def backward(self, free_mass: bool) -> Tensor:
        """Return the gradient (7, run) for ROTATION and the lightest mass; its last row needs `free_mass`."""
        derivatives = []
        for index, factor in reversed(list(enumerate(self._factors))):
            # A rotation by dθ moves (a, b) by (b, -a) dθ.
            a, b = factor.matrix_plane
            a_gradient, b_gradient = factor.gradient_plane
            products = (a_gradient * b).addcmul_(b_gradient, a, value=-1)
            derivatives.append(products.flatten(0, -2).sum(0))
            # The two phases act on different rows, so neither derivative needs the other factor inverted.
            precedes_other_factors = index >= PHASE_FACTOR_COUNT
            if precedes_other_factors:
                _rotate_plane(factor.matrix_plane, factor.cos, factor.minus_sin, factor.sin)
            if precedes_other_factors or free_mass:
                _rotate_plane(factor.gradient_plane, factor.cos, factor.minus_sin, factor.sin)
        theta23, delta, theta13, theta12, phi3, phi2 = derivatives

        if free_mass:  # matrix_gradient now refers to diag(m) U†
            mass_gradients = self.matrix_gradient.mul_(self.u_dagger).sum((1, 2))
            mass = (mass_gradients * self._mass_derivatives).sum(0)
        else:
            mass = torch.zeros_like(phi2)
        return torch.stack([theta12, theta23, theta13, delta - phi3, phi2, phi3, mass])


def _get_planes(matrices: Tensor) -> list[Plane]:
    """Return the views that each factor rotates, in the order of application."""
    row1, row2, row3 = matrices
    return [
        (row2[1], row2[0]),  # φ2
        (row3[1], row3[0]),  # φ3 - δ
        (row1, row2),  # θ12
        (row1, row3),  # θ13
        (row3[1], row3[0]),  # δ
        (row2, row3),  # θ23
    ]


def _rotate_plane(plane: Plane, cos: Tensor, sin: Tensor, minus_sin: Tensor) -> None:
    """Replace (a, b) by (a cos + b sin, b cos - a sin), in place."""
    a, b = plane
    a_contribution = a * minus_sin
    a.mul_(cos).addcmul_(b, sin)
    torch.addcmul(a_contribution, b, cos, out=b)
