"""The latent variables of a variational autoencoder, in place of the principal components."""

from dataclasses import replace
from typing import Any

import numpy as np

from latentphys import parallel
from latentphys.spins._coding import Array
from latentphys.spins._transitions.modes import Modes
from latentphys.spins._transitions.multiplets import find_candidates
from latentphys.spins._transitions.scan import Scan
from latentphys.spins.samples import Samples, map_batches, select_evenly

MAX_TRAINING_SAMPLES = 10_000


def encode_lattices(
    scan: Scan, lattices: list[Modes], component_count: int | None, options: dict[str, Any]
) -> list[Modes]:
    """Train one VAE for each lattice with the `options`, and replace the leading modes by its latents."""
    count = sum(candidate[0].component_count for candidate in find_candidates(lattices, component_count))
    tasks = [(samples, modes, count, options) for samples, modes in zip(scan.lattices, lattices, strict=True)]
    return parallel.run(_encode_lattice, tasks, "sizes")


def _encode_lattice(samples: Samples, modes: Modes, count: int, options: dict[str, Any]) -> Modes:
    """Map the odd part of the latent linearly onto the leading modes, which fixes its origin and scale."""
    from latentphys.spins.autoencoder import train_autoencoder  # imports PyTorch

    training_set = samples[select_evenly(samples.temperatures, MAX_TRAINING_SAMPLES)]
    model = train_autoencoder(training_set, count, **options)

    def encode_odd_part(batch: Array) -> Array:
        rows = training_set.coding.encode(batch)
        return np.asarray(model.encode_rows(rows) - model.encode_rows(-rows))

    odd_part = map_batches(encode_odd_part, samples.configurations)
    mapped = odd_part @ np.linalg.lstsq(odd_part, modes.latent[:, :count])[0]
    return replace(modes, latent=np.hstack([mapped, modes.latent[:, count:]]))
