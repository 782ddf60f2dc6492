"""The public functions that find phase transitions."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from latentphys._utils.validation import check_choice, check_integer
from latentphys.spins._transitions.result import Transition
from latentphys.spins._transitions.scan import build_scan
from latentphys.spins._transitions.search import search_transitions
from latentphys.spins._transitions.vae import encode_lattices
from latentphys.spins.samples import Samples

Latent = Literal["pca", "vae"]

MAX_COMPONENT_COUNT = 15
MAX_LATTICE_DIMENSION = 8


def find_transitions(
    samples: Samples | Sequence[Samples],
    latent: Latent = "pca",
    dimensions: int | None = None,
    lattice_dimension: int | None = None,
    *,
    epochs: int | None = None,
    beta: float | None = None,
    hidden: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    precision: Literal["float32", "float64", "bfloat16"] | None = None,
    seed: int | None = None,
) -> list[Transition]:
    """Find every phase transition in a scan, with its nature and order parameter, from configurations alone.

    The analysis tests order that is linear in the spins, products of a site's components, replica overlaps
    if the samples have `realisations`, and a learned energy. docs/transitions.md describes it and its limits.

    Parameters
    ----------
    samples : Samples or sequence of Samples
        Lattices of several sizes; those of equal size are joined. Each size needs at least three points with
        20 samples. Three sizes serve best, each about twice the last, with a few thousand samples at each of
        a dozen points.
    latent : {"pca", "vae"}, default "pca"
        The source of the linear order parameter. "vae" takes the part of a variational autoencoder's latent
        that is odd in the spins. It is much slower, and finds no order that "pca" misses.
    dimensions : int, optional
        Take this many leading components, from 1 to 15, as the only linear order parameter.
    lattice_dimension : int, optional
        The dimension d of the lattice. By default it is the number of array axes that grow with the size. If
        only one axis grows, as for flat rows, exponents and the nature "BKT" need this argument.
    epochs, beta, hidden, batch_size, learning_rate, precision, seed : optional
        With ``latent="vae"``, the arguments of `autoencoder.train_autoencoder`.

    Returns
    -------
    list of Transition
        The transitions in order of their location, with an inconclusive entry wherever the data cannot
        decide. The list is empty only if the data exclude a transition.

    Raises
    ------
    ValueError
        If there are too few points or samples, or the values do not suit the samples' `kind`.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> scan = [spins.sample_ising(size, np.linspace(3, 5, 5), 1000) for size in (8, 16)]
    >>> spins.find_transitions(scan)
    []
    """
    options = {
        "epochs": epochs,
        "beta": beta,
        "hidden": hidden,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "precision": precision,
        "seed": seed,
    }
    results = _validate_and_search(samples, latent, dimensions, lattice_dimension, options)
    return [result for result in results if result.nature != "none"]


def find_transition(
    samples: Samples | Sequence[Samples],
    latent: Latent = "pca",
    dimensions: int | None = None,
    lattice_dimension: int | None = None,
    *,
    epochs: int | None = None,
    beta: float | None = None,
    hidden: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    precision: Literal["float32", "float64", "bfloat16"] | None = None,
    seed: int | None = None,
) -> Transition:
    """Return the clearest result of `find_transitions`: the most precisely located among those found.

    Parameters
    ----------
    samples : Samples or sequence of Samples
        Lattices of several sizes; those of equal size are joined. Each size needs at least three points with
        20 samples. Three sizes serve best, each about twice the last, with a few thousand samples at each of
        a dozen points.
    latent : {"pca", "vae"}, default "pca"
        The source of the linear order parameter. "vae" takes the part of a variational autoencoder's latent
        that is odd in the spins. It is much slower, and finds no order that "pca" misses.
    dimensions : int, optional
        Take this many leading components, from 1 to 15, as the only linear order parameter.
    lattice_dimension : int, optional
        The dimension d of the lattice. By default it is the number of array axes that grow with the size. If
        only one axis grows, as for flat rows, exponents and the nature "BKT" need this argument.
    epochs, beta, hidden, batch_size, learning_rate, precision, seed : optional
        With ``latent="vae"``, the arguments of `autoencoder.train_autoencoder`.

    Returns
    -------
    Transition
        Its nature is "none" where `find_transitions` returns an empty list.

    Raises
    ------
    ValueError
        If there are too few points or samples, or the values do not suit the samples' `kind`.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> scan = [spins.sample_ising(size, np.linspace(2.1, 2.5, 9), 1000) for size in (8, 16)]
    >>> print(spins.find_transition(scan))
    continuous: T = 2.2... (Binder crossing); nu = ... Read as L = 8, 16, d = 2, kind "spins", control T
    """
    options = {
        "epochs": epochs,
        "beta": beta,
        "hidden": hidden,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "precision": precision,
        "seed": seed,
    }
    results = _validate_and_search(samples, latent, dimensions, lattice_dimension, options)
    return min(results, key=lambda result: (not result.found, np.nan_to_num(result.error, nan=np.inf)))


def _validate_and_search(
    samples: Samples | Sequence[Samples],
    latent: Latent,
    dimensions: int | None,
    lattice_dimension: int | None,
    options: dict[str, Any],
) -> list[Transition]:
    check_choice("latent", latent, get_args(Latent))
    if dimensions is not None:
        dimensions = check_integer("dimensions", dimensions, 1, MAX_COMPONENT_COUNT)
    if lattice_dimension is not None:
        lattice_dimension = check_integer("lattice_dimension", lattice_dimension, 1, MAX_LATTICE_DIMENSION)
    options = {name: value for name, value in options.items() if value is not None}
    if options and latent != "vae":
        raise ValueError(f'{", ".join(options)} can be given only with latent="vae"')
    refine = (
        partial(encode_lattices, component_count=dimensions, options=options) if latent == "vae" else None
    )
    return search_transitions(build_scan(samples, lattice_dimension), dimensions, refine)
