"""A temperature scan: one task and one random stream for each temperature."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from latentphys import parallel
from latentphys._utils.memory import check_memory
from latentphys._utils.validation import check_integer
from latentphys.spins.samples import Samples, check_temperatures

type PointSampler = Callable[[int, float, int, np.random.SFC64], NDArray[Any]]
"""Returns configurations for (size, temperature in units of the coupling, count, random stream)."""

BURN_IN_INTERVALS = 5  # before the first sample. Chains start ordered, because a quench can leave stripes
MAX_TEMPERATURE = 1e9  # indistinguishable from infinity, and safe in float32
WORKSPACE_CONFIGURATIONS = 48  # the working memory of a sampler, in units of one stored configuration


def sample_scan(
    sample_point: PointSampler,
    size: int,
    temperatures: ArrayLike,
    count: int,
    seed: int,
    *,
    coupling: float,
    configuration_bytes: float,
) -> Samples:
    """Validate the request, and call `sample_point` at each temperature."""
    count = check_integer("count", count, 1)
    seed = check_integer("seed", seed)
    values = check_temperatures(temperatures).ravel()
    if not len(values) or values.min() < 0:
        raise ValueError(
            f"temperatures must hold at least one temperature and none that is negative: {values}"
        )

    total_count = len(values) * count
    # Concatenation holds the configurations and their temperatures twice.
    byte_count = (2.0 * total_count + WORKSPACE_CONFIGURATIONS) * configuration_bytes + 16.0 * total_count
    check_memory(byte_count, f"{total_count:,} configurations of size {size}")

    tasks = [
        (size, min(temperature / coupling, MAX_TEMPERATURE), count, np.random.SFC64([seed, size, index]))
        for index, temperature in enumerate(values.tolist())
    ]
    if len(tasks) == 1:
        return Samples(sample_point(*tasks[0]), values)
    points = parallel.run(sample_point, tasks, "temperatures", threads=True)
    return Samples(np.concatenate(points), values.repeat(count))
