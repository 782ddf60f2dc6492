"""The Ising and XY samplers beside mcising and spinmc.

A sampler's size counts independent stored configurations. Each side draws 2 tau times as many, with 2 tau
the larger of E's and |M|'s in a pilot run. Each side's burn-in is timed. The peer's settings are the best
of several in its pilot run.

mcising has no build for Python 3.14. MCISING_PYTHON names another Python that has it and lazy-loader.
"""

import math
import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from harness import Case
from latentphys import spins

PAPER_TEMPERATURES = np.linspace(0, 5, 50)


def estimate_inefficiency(configurations):
    """Return the larger 2 tau of E and |M|, summed over Sokal's window."""
    order = spins.magnetisation(configurations).reshape(len(configurations), -1)
    largest = 1.0
    for series in (spins.energy(configurations), np.linalg.norm(order, axis=1)):
        power_spectrum = abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
        covariance = np.fft.irfft(power_spectrum)[: len(series)]
        total = 2 * np.cumsum(covariance / covariance[0]) - 1
        largest = max(largest, total[np.argmax(np.arange(len(total)) >= 3 * total)])
    return largest


def prepare_sampler(model, size, temperature, count):
    sample = getattr(spins, f"sample_{model.lower()}")
    inefficiency = estimate_inefficiency(
        sample(size, [temperature], 1500 if size > 64 or size == 14 else 10_000).configurations
    )
    return lambda: sample(size, [temperature], math.ceil(count * inefficiency))


def prepare_best_settings(run_chain, get_configurations, settings, pilot_count, count):
    """Return a call of `run_chain` at the settings whose independent samples are cheapest."""
    trials = []
    for algorithm, interval in settings:
        start = time.process_time()
        result = run_chain(algorithm, interval, pilot_count, 100 * interval)
        seconds = time.process_time() - start
        inefficiency = estimate_inefficiency(get_configurations(result))
        trials.append((seconds * inefficiency, algorithm, interval, inefficiency))
    _, algorithm, interval, inefficiency = min(trials)
    return lambda: run_chain(
        algorithm, interval, math.ceil(count * inefficiency), math.ceil(5 * interval * inefficiency)
    )


def prepare_mcising(size, temperature, count):
    from mcising._core import IsingSimulation

    def run_chain(algorithm, interval, stored_count, burn_in):
        chain = IsingSimulation(size, 1.0, 0.0, 0.0, 0.0, 1, algorithm, "square")
        chain.set_spins(np.ones((size, size), np.int8))
        chain.sweep(burn_in, temperature=temperature)
        return chain.production_sweeps(stored_count, interval, temperature=temperature, store_configs=True)

    settings = (
        [("wolff", 2), ("wolff", 3)] if temperature == spins.ISING_TC else [("metropolis", 1), ("wolff", 1)]
    )
    settings = settings[:1] if temperature > 3 else settings  # clusters are tiny there
    pilot_count = 1500 if size > 64 else 10_000
    return prepare_best_settings(
        run_chain, lambda result: np.asarray(result["configurations"]), settings, pilot_count, count
    )


def prepare_spinmc(size, temperature, count):
    from spinmc import Spinmc

    def run_chain(algorithm, interval, stored_count, burn_in):
        job = Spinmc().set_grid((size,) * 3, 1, [1.0], (True,) * 3)
        job.set_simulation("x", "xy", burn_in, stored_count * interval, algorithm, 1, [temperature])
        job.add_exchange(1.0, 0, 0, np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]).tolist())
        job.params_dict["simulation"]["boltzmann_constant"] = 1.0
        job.params_dict["output"] = {"energy": True, "stats_interval": stored_count * interval}
        snapshots = {"equilibration_interval": 0, "measurement_interval": interval, "compression_level": 0}
        job.params_dict["snapshots"] = snapshots | {"save_directory": "snapshots"}
        job.run()

    def read_snapshots(_):
        return np.load(next(Path("snapshots").iterdir()))["steps"][:, 0, ..., :2]

    settings = {
        1.0: [("wolff", 2), ("metropolis", 3)],
        spins.XY_TC: [("wolff", 8), ("wolff", 16)],
        4.0: [("metropolis", 1), ("metropolis", 2)],
    }
    return prepare_best_settings(run_chain, read_snapshots, settings[temperature], 1500, count)


def build_sampler_case(model, peer, size, temperature, counts, limit):
    ours = partial(prepare_sampler, model, size, temperature)
    theirs = partial({"mcising": prepare_mcising, "spinmc": prepare_spinmc}[peer], size, temperature)
    title = f"{model} sampler, L = {size}, T = {temperature:.3g}"
    python = os.environ.get(f"{peer.upper()}_PYTHON", sys.executable)
    return Case(title, counts, ours, theirs, peer, "samples", int, "samples", limit, python)


def prepare_compilation(count):
    return lambda: (spins.sample_ising(4, [2], count), spins.sample_xy(4, [2], count))


def prepare_datasets(_):
    return lambda: (
        spins.sample_ising(28, PAPER_TEMPERATURES, 1000),
        spins.sample_ising(28, PAPER_TEMPERATURES, 200, coupling=-1),
        spins.sample_xy(14, PAPER_TEMPERATURES, 200),
    )


CASES = [
    # This case is first, because the later ones find the kernels compiled.
    Case("Compiling both samplers", (1,), prepare_compilation, unit="sample"),
    *(
        build_sampler_case("Ising", "mcising", size, temperature, counts, limit)
        for size, counts, limit in (
            (16, (100, 10_000, 100_000), 10_000),
            (28, (100, 10_000, 100_000), 10_000),
            (128, (100, 10_000), 1000),
        )
        for temperature in (1.5, spins.ISING_TC, 4.0)
    ),
    *(
        build_sampler_case("XY", "spinmc", 14, temperature, (100, 1000, 10_000), 1000)
        for temperature in (1.0, spins.XY_TC, 4.0)
    ),
    Case("The paper's three datasets", (70_000,), prepare_datasets, unit="samples"),
]
