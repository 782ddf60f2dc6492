"""Plots of training histories, reconstruction statistics and latent spaces."""

from latentphys.orbifolds.plots._latent import encode_by_geometry, latent_space
from latentphys.orbifolds.plots._training import (
    feature_statistics,
    learning_curves,
    plot_configurations,
    plot_run_comparison,
)

__all__ = [
    "encode_by_geometry",
    "feature_statistics",
    "latent_space",
    "learning_curves",
    "plot_configurations",
    "plot_run_comparison",
]
