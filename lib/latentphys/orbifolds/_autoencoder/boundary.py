"""The boundary between two geometries in a latent space (Eq. 10)."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression

from latentphys._utils.validation import check_array

MIN_SCALE = 1e-12  # lets a constant axis be standardised
REGULARISATION = 0.01  # keeps the coefficients finite if the two sets are separable


@dataclass(frozen=True)
class Boundary:
    """The hyperplane ``normal · y = offset`` between two sets of latent points. Made by `fit_boundary`.

    Attributes
    ----------
    normal : ndarray, shape (latent,)
        The unit normal, which points towards the second set.
    offset : float
        The signed distance of the hyperplane from the origin.
    accuracy : float
        The fraction of the fitted points that lie on the side of their own set.
    """

    normal: NDArray[np.float64]
    offset: float
    accuracy: float

    def compute_distances(self, points: ArrayLike) -> NDArray[np.float64]:
        """Compute the unsigned distance of each point from the hyperplane.

        Parameters
        ----------
        points : array_like, shape (n, latent)
            Latent coordinates.

        Returns
        -------
        ndarray, shape (n,)
            The distances, in the units of the coordinates.
        """
        coordinates = check_array("points", points, ("n", len(self.normal)))
        distances: NDArray[np.float64] = np.abs(coordinates @ self.normal - self.offset)
        return distances


def fit_boundary(first: ArrayLike, second: ArrayLike) -> Boundary:
    """Fit the hyperplane that separates the latent points of two geometries, by logistic regression.

    Parameters
    ----------
    first, second : array_like, shapes (n, latent) and (m, latent)
        The coordinates of the two sets, as `Encoder.encode` returns them.

    Returns
    -------
    Boundary
        The hyperplane, and the fraction of the points that it classifies correctly.

    Raises
    ------
    ValueError
        If a set is empty or not finite, or the numbers of axes differ.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> boundary = orbifolds.fit_boundary([[0, 0], [0, 1]], [[4, 0], [4, 1]])
    >>> round(boundary.offset, 3), boundary.accuracy
    (2.0, 1.0)
    """
    first_points = check_array("first", first, ("n", "latent"))
    second_points = check_array("second", second, ("m", "latent"))
    if first_points.shape[1] != second_points.shape[1]:
        shapes = f"{first_points.shape} and {second_points.shape}"
        raise ValueError(f"first and second must have equally many axes, but their shapes are {shapes}")
    if not (first_points.size and second_points.size):
        raise ValueError("first and second must each hold at least one point")
    points = np.vstack([first_points, second_points])
    labels = np.repeat([0, 1], [len(first_points), len(second_points)])

    centre = points.mean(axis=0)
    scale = points.std(axis=0) + MIN_SCALE
    standardised = (points - centre) / scale
    classifier = LogisticRegression(alpha=REGULARISATION, solver="newton-cg", tol=1e-8)
    classifier.fit(standardised, labels)

    normal = classifier.coef_[0] / scale
    offset = normal @ centre - classifier.intercept_[0]
    length = np.linalg.norm(normal) or 1.0
    return Boundary(normal / length, float(offset / length), float(classifier.score(standardised, labels)))


def find_best_plane(
    first: NDArray[np.float64], second: NDArray[np.float64]
) -> tuple[tuple[int, int], Boundary]:
    """Return the pair of axes in which a line separates two sets of points best, and that line."""
    boundaries = {
        axes: fit_boundary(first[:, axes], second[:, axes])
        for axes in itertools.combinations(range(first.shape[1]), 2)
    }
    best_axes = max(boundaries, key=lambda axes: boundaries[axes].accuracy)
    return best_axes, boundaries[best_axes]
