"""Unsupervised learning of phase transitions (Wetzel): samplers, latent order parameters and Tc.

The networks are in `latentphys.spins.autoencoder`, so that only those who train wait for torch to load.
"""

from latentphys.spins.components import kernel_pca, pca
from latentphys.spins.observables import ISING_TC, XY_TC, checkerboard, energy, magnetisation
from latentphys.spins.samples import Samples, load_samples
from latentphys.spins.sampling import sample_ising, sample_xy
from latentphys.spins.transition import Transition, find_transition

__all__ = [
    "ISING_TC", "XY_TC", "Samples", "Transition", "checkerboard", "energy", "find_transition", "kernel_pca",
    "load_samples", "magnetisation", "pca", "sample_ising", "sample_xy",
]  # fmt: skip
