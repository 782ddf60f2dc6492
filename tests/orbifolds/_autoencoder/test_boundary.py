import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._autoencoder.boundary import find_best_plane


def test_boundary_recovers_equation_10():
    points = np.random.default_rng(0).normal(10, 8, size=(4000, 3))
    is_above = points[:, 2] - 0.63 * points[:, 0] > 0.32
    axes, line = find_best_plane(points[~is_above], points[is_above])
    assert axes == (0, 2)
    assert line.accuracy > 0.995
    coefficients = np.append(line.normal, line.offset) / line.normal[1]
    assert coefficients == pytest.approx([-0.63, 1, 0.32], abs=0.05)


def test_equal_distributions_are_not_separated():
    first, second = np.random.default_rng(0).normal(size=(2, 2000, 3))
    assert orbifolds.fit_boundary(first, second).accuracy < 0.53


def test_distances_are_euclidean():
    boundary = orbifolds.fit_boundary([[0, 0]], [[6, 8]])
    assert boundary.compute_distances([[3, 4]]) == pytest.approx(0, abs=1e-6)
    assert boundary.compute_distances([np.array([3, 4]) - 2 * boundary.normal]) == pytest.approx(2)
