"""The search for promising models among independent random draws."""

from collections.abc import Mapping
from typing import NamedTuple

from latentphys import parallel
from latentphys._utils.validation import check_choice, check_integer
from latentphys.cache import cached
from latentphys.orbifolds._embedding.gauge import compute_gauge_groups
from latentphys.orbifolds._embedding.models import Models, join_models
from latentphys.orbifolds._embedding.sampling import SAMPLER_NAMES, SamplerName, draw_models
from latentphys.orbifolds._geometry.geometry import Geometry
from latentphys.orbifolds._spectra.analysis import ANALYSIS_BATCH_SIZE, SpectrumAnalysis
from latentphys.orbifolds._spectra.promising import find_promising_e8s

DRAWS_PER_TASK = 100_000
DRAWS_PER_BATCH = 2 * ANALYSIS_BATCH_SIZE  # about half of the draws are rejected by their gauge group
MAX_DRAWS = 10**10


class DrawTask(NamedTuple):
    """The arguments of one call of `draw_models`."""

    geometry: Geometry
    draw_count: int
    seed: int
    sampler: SamplerName
    start: int


def build_draw_tasks(geometry: Geometry, draws: Mapping[str, int], seed: int) -> list[DrawTask]:
    """Divide `draws`, which gives a count for each sampler, into tasks."""
    counts = {
        check_choice("sampler in draws", name, SAMPLER_NAMES): check_integer(
            f"the count of {name} draws", count
        )
        for name, count in draws.items()
    }
    if not 0 < sum(counts.values()) <= MAX_DRAWS:
        raise ValueError(f"the draws {draws} must add up to between 1 and {MAX_DRAWS:.0e}")
    return [
        DrawTask(geometry, min(DRAWS_PER_TASK, count - start), seed, sampler, start)
        for sampler, count in counts.items()
        for start in range(0, count, DRAWS_PER_TASK)
    ]


def _run_task(geometry: Geometry, count: int, seed: int, sampler: SamplerName, start: int) -> Models:
    batches = []
    for offset in range(0, count, DRAWS_PER_BATCH):
        models = draw_models(geometry, min(DRAWS_PER_BATCH, count - offset), seed, sampler, start + offset)
        models = models[find_promising_e8s(compute_gauge_groups(models.vectors, geometry)).any(axis=1)]
        analysis = SpectrumAnalysis(models.vectors, geometry)
        batches.append(models[analysis.is_su5 | analysis.is_mssm])
    return join_models(batches)


def draw_promising_models(geometry: Geometry, draws: Mapping[str, int], seed: int) -> Models:
    """Return all MSSM-like and SU(5) models among `draws`, including equivalent ones. Tasks are cached."""
    tasks = build_draw_tasks(geometry, draws, seed)
    return join_models(parallel.run(cached(_run_task), tasks, geometry.name, threads=True))
