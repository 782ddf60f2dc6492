"""Order in the products s_a s_b of a site's components, such as nematic and Ashkin-Teller order."""

import math
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from latentphys.spins._coding import Array
from latentphys.spins._transitions.modes import Modes, compute_principal_modes
from latentphys.spins._transitions.scan import Scan
from latentphys.spins.samples import Samples

MAX_COMPONENT_COUNT = 5  # its 14 traceless products fit among the modes that are computed


def encode_sites(scan: Scan, configurations: Array) -> NDArray[np.float32]:
    """Return the coded configurations with the shape (n, components, *lattice)."""
    count, *shape = configurations.shape
    channels = scan.coding.encode(configurations).reshape(count, -1, *shape)
    component_axes = [2 + axis for axis in scan.geometry.component_axes]
    channels = np.moveaxis(channels, component_axes, range(2, 2 + len(component_axes)))
    return channels.reshape(count, -1, *channels.shape[2 + len(component_axes) :])


def has_products(scan: Scan) -> bool:
    """Return whether the products of a site's components hold anything that the components do not."""
    if scan.coding.scheme in ("labels", "one-hot"):  # every function of a label is linear in its indicators
        return False
    component_count = encode_sites(scan, scan.lattices[0].configurations[:1]).shape[1]
    return component_count <= MAX_COMPONENT_COUNT and (component_count > 1 or scan.coding.scheme == "fields")


def compute_product_modes(scan: Scan, samples: Samples) -> Modes:
    """Return the principal components of the products on one lattice of the `scan`."""
    lattice_shape = encode_sites(scan, samples.configurations[:1]).shape[2:]
    return compute_principal_modes(
        samples, partial(_encode_products, scan), scan.coding.unit**2, lattice_shape
    )


def _encode_products(scan: Scan, configurations: Array) -> NDArray[np.float32]:
    """Return the tensor s_a s_b of each site in an orthonormal basis, less its constant elements."""
    sites = encode_sites(scan, configurations)
    sites = sites.reshape(*sites.shape[:2], -1)
    component_count = sites.shape[1]
    pairs = combinations(range(component_count), 2)
    channels = [math.sqrt(2) * sites[:, a] * sites[:, b] for a, b in pairs]
    if scan.coding.scheme != "binary":
        # The trace varies only for fields. The other diagonal elements are its orthogonal complement.
        diagonal_basis = helmert(component_count, full=scan.coding.scheme == "fields").astype(np.float32)
        channels.append((diagonal_basis @ sites**2).reshape(len(sites), -1))
    return np.hstack(channels)
