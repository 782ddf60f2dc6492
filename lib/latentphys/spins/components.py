"""Principal components (Eq. 8) and kernel principal components, fitted on a bounded number of samples."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from latentphys._utils.validation import check_instance, check_integer
from latentphys.spins._coding import Array, Coding
from latentphys.spins.samples import Samples, map_batches, select_evenly

type Encoder = Callable[[Array], Array]
"""Maps configurations (n, ...) to rows (n, features)."""

FIT_VALUE_COUNT = 2**25  # the axes are fitted on about this many values,
FIT_SAMPLE_RANGE = (500, 4000)  # from at least and at most this many samples
EXTRA_AXES = 4  # oversampling, which speeds up the convergence of the subspace iteration
ITERATION_COUNT = 4


def pca(training: Samples, samples: Samples, dimensions: int = 1) -> Array:
    """Project samples on the principal axes of a training set (Eq. 8).

    The axes are fitted on at most 4,000 training samples. Their origin is the disordered state, not the mean
    of the samples. The two agree when the samples are balanced over the broken symmetry, and only the first
    is correct when chains remain in one ordered state.

    Parameters
    ----------
    training : Samples
        Determines the axes, and the coding of the stored values.
    samples : Samples
        The samples to project, of the same lattice size.
    dimensions : int, default 1
        The number of axes.

    Returns
    -------
    ndarray, shape (len(samples), dimensions)
        The coordinates along orthonormal axes, in order of decreasing mean square.

    Raises
    ------
    ValueError
        If the two sets differ in their size or in what a site holds.

    Examples
    --------
    >>> from latentphys import spins
    >>> samples = spins.Samples([[1, 1, 1, 1], [-1, -1, -1, -1]], 1.0)
    >>> spins.pca(samples, samples).round(3)
    array([[ 2.],
           [-2.]], dtype=float32)
    """
    coding = _match_training_set(training, samples)
    axes = fit_principal_axes(training, training.coding.encode, check_integer("dimensions", dimensions, 1))
    return map_batches(lambda batch: coding.encode(batch) @ axes, samples.configurations)


def kernel_pca(training: Samples, samples: Samples, dimensions: int = 1, landmarks: int = 2000) -> Array:
    """Project samples on the kernel principal components of a training set.

    The kernel is exp(-|s - s'|² / F), where F is the number of features of a configuration.

    Parameters
    ----------
    training : Samples
        Determines the components, and the coding of the stored values.
    samples : Samples
        The samples to project, of the same lattice size.
    dimensions : int, default 1
        The number of components.
    landmarks : int, default 2000
        The largest number of training samples in the kernel matrix.

    Returns
    -------
    ndarray, shape (len(samples), dimensions)
        The coordinates.

    Raises
    ------
    ValueError
        If the two sets differ in their size or in what a site holds.

    Examples
    --------
    >>> from latentphys import spins
    >>> samples = spins.sample_ising(4, [1.5, 3.0], 20)
    >>> spins.kernel_pca(samples, samples, dimensions=2).shape
    (40, 2)
    """
    from sklearn.decomposition import KernelPCA  # takes a second to import

    coding = _match_training_set(training, samples)
    indices = select_evenly(training.temperatures, check_integer("landmarks", landmarks, 1))
    model = KernelPCA(check_integer("dimensions", dimensions, 1), kernel="rbf", random_state=0)
    model.fit(training.coding.encode(training.configurations[indices]))
    return map_batches(lambda batch: model.transform(coding.encode(batch)), samples.configurations)


def fit_principal_axes(
    training: Samples, encode: Encoder, axis_count: int, dtype: DTypeLike = np.float32
) -> Array:
    """Return the orthonormal axes (features, axis_count) of largest mean square, by subspace iteration."""
    feature_count = encode(training.configurations[:1]).size
    sample_count = int(np.clip(FIT_VALUE_COUNT // feature_count, *FIT_SAMPLE_RANGE))
    indices = select_evenly(training.temperatures, sample_count)
    rows = encode(training.configurations[indices]).astype(dtype, copy=False)

    axes: Array = np.random.default_rng(0).standard_normal(
        (feature_count, axis_count + EXTRA_AXES), np.float32
    )
    for _ in range(ITERATION_COUNT):
        axes = np.linalg.qr(((rows @ axes).T @ rows).T).Q
    rotation = np.linalg.svd(rows @ axes, full_matrices=False).Vh
    axes = axes @ rotation[:axis_count].T
    return np.asarray(axes * np.copysign(1, axes[0]))  # fixes the arbitrary sign of each axis


def _match_training_set(training: Samples, samples: Samples) -> Coding:
    """Validate the two sets, and return the coding of `samples` that agrees with that of `training`."""
    check_instance("training", training, Samples)
    check_instance("samples", samples, Samples)
    if samples.configurations[0].size != training.configurations[0].size:
        raise ValueError(
            f"samples has configurations of shape {samples.configurations.shape[1:]},"
            f" but training has {training.configurations.shape[1:]}"
        )
    if samples is training:
        return training.coding
    return training.coding.adapt_to(samples.configurations, samples.kind)
