"""Collective modes of one lattice: directions in configuration space, and each sample's coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from latentphys.spins._transitions.moments import Floats, Groups, compute_curve
from latentphys.spins.components import Encoder, fit_principal_axes
from latentphys.spins.samples import Samples, map_batches

MODE_COUNT = 24  # leaves modes without order beside an order parameter of up to 15 components


@dataclass(eq=False, frozen=True)
class Modes:
    """Some modes of one lattice.

    Attributes
    ----------
    latent : ndarray, shape (n, k)
        Each sample's coordinates, normalised per site.
    pattern : ndarray, shape (k, ...)
        The weights that define each coordinate.
    groups : dict
        The rows of `latent` at each point of the scan.
    value_count : int
        The number of values in a configuration. It is proportional to the number N of sites.
    noise : ndarray, shape (n, ...)
        Coordinates of other modes, which take no part in any order.
    """

    latent: Floats
    pattern: Floats
    groups: Groups
    value_count: int
    noise: Floats

    @property
    def component_count(self) -> int:
        """The number k of modes."""
        return int(self.latent.shape[1])

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The moments of the vector that these modes form."""
        return compute_curve(self.latent, self.noise, self.groups).assign(features=self.value_count)

    def project(self, basis: Floats) -> Modes:
        """Return the linear combinations of the modes that the columns of `basis` give."""
        return replace(self, latent=self.latent @ basis, pattern=np.tensordot(basis.T, self.pattern, axes=1))


type Candidate = list[Modes]
"""One possible order parameter on every lattice, from the smallest up."""


def group_by_point(temperatures: Floats) -> Groups:
    """Return the indices of the samples at each point, in their original order."""
    order = np.argsort(temperatures, kind="stable")
    values, starts = np.unique(temperatures[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))


def compute_principal_modes(
    samples: Samples, encode: Encoder, unit: float, site_shape: tuple[int, ...]
) -> Modes:
    """Return the leading principal components of `encode(configurations)`, multiplied by `unit`.

    The encoded rows consist of one or more channels of the shape `site_shape`.
    """
    axes = fit_principal_axes(samples, encode, MODE_COUNT, float)  # float64 gives every CPU the same digits
    value_count = samples.configurations[0].size
    latent = map_batches(lambda batch: encode(batch) @ axes, samples.configurations)
    latent *= unit / value_count**0.5
    channel_shape = (-1,) if len(axes) > np.prod(site_shape) else ()
    pattern = axes.T.reshape(axes.shape[1], *channel_shape, *site_shape)
    return Modes(latent, pattern, group_by_point(samples.temperatures), value_count, latent[:, :0])
