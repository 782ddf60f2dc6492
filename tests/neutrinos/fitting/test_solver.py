import numpy as np
import pytest

from latentphys.neutrinos._fitting.solver import gauss_newton, root_finding, sqp
from latentphys.neutrinos._fitting.solver.linearisation import Bounds

STARTS = np.random.default_rng(0).uniform(-2, 2, (20, 2))


def build_bounds(lower, upper):
    return Bounds(np.full(STARTS.shape, lower, float), np.full(STARTS.shape, upper, float))


def compute_circle(points):
    return (points**2).sum(axis=1, keepdims=True) - 1


def test_find_roots_obeys_redundant_equalities_inequalities_and_bounds():
    def compute_constraints(points):
        return np.column_stack([0.5 - points[:, 1], compute_circle(points), 2 * compute_circle(points)])

    is_equality = np.array([False, True, True])
    points, is_root = root_finding.find_roots(compute_constraints, is_equality, STARTS, build_bounds(0.3, 2))
    assert is_root.all()
    assert np.hypot(*points.T) == pytest.approx(1, abs=1e-10)
    assert (points >= [0.3, 0.5 - 1e-10]).all()


def test_find_roots_reports_failure_when_bounds_exclude_all_roots():
    _, is_root = root_finding.find_roots(compute_circle, np.array([True]), STARTS, build_bounds(0.8, 2))
    assert not is_root.any()


def test_sqp_minimises_a_different_linear_objective_for_each_point():
    def evaluate(points):
        return np.column_stack([points, compute_circle(points)])

    roots = STARTS / np.hypot(*STARTS.T)[:, None]
    directions = roots[::-1]
    minima = sqp.minimise_on_roots(evaluate, np.array([True]), roots, build_bounds(-2, 2), directions)
    np.testing.assert_allclose(minima, -directions, atol=1e-4)


@pytest.mark.parametrize("upper, expected", [(2, [1, 1]), (0.5, [0.5, 0.25])])
def test_gauss_newton_follows_narrow_rosenbrock_valley(upper, expected):
    def compute_residuals(points):
        x, y = points.T
        return np.column_stack([1000 * (y - x**2), 1 - x])

    def compute_loss(residuals):
        return gauss_newton.Loss((residuals**2).sum(axis=1), 2 * residuals, np.full(residuals.shape, 2.0))

    problem = gauss_newton.LossProblem(compute_residuals, compute_loss, np.zeros(0, bool), 0)
    rule = gauss_newton.StoppingRule(tolerance=1e-14, max_iterations=100)
    minima, _ = gauss_newton.minimise_loss(problem, STARTS, build_bounds(-2, upper), rule, 1)
    np.testing.assert_allclose(minima, np.tile(expected, (len(STARTS), 1)), atol=1e-4)
