"""Bases of sublattices of Z^n, and vectors modulo such a sublattice."""

import numpy as np

from latentphys.orbifolds._lattice.e8 import IntArray


def compute_echelon_basis(vectors: IntArray) -> IntArray:
    """Return a basis of the lattice that the rows of `vectors` span, in row echelon form.

    In each column, Euclid's algorithm leaves the greatest common divisor in one row and zero in all others.
    """
    rows = list(vectors)
    basis = []
    for column in range(vectors.shape[1]):
        pivot_row = np.zeros_like(vectors[0])
        for index, row in enumerate(rows):
            while row[column]:
                pivot_row, row = row, pivot_row - pivot_row[column] // row[column] * row
            rows[index] = row
        if pivot_row[column]:
            basis.append(pivot_row * np.sign(pivot_row[column]))
    return np.array(basis)


def reduce_modulo_lattice(vectors: IntArray, echelon_basis: IntArray) -> IntArray:
    """Return remainders of `vectors`, which are equal if and only if they differ by a lattice vector."""
    for row in echelon_basis:
        pivot = np.flatnonzero(row)[0]
        vectors = vectors - vectors[..., pivot, None] // row[pivot] * row
    return vectors
