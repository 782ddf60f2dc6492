"""A user's jobs as a script, a notebook and a command: python benchmarks/interfaces.py [NUMBER ...].

Times are wall seconds on all cores, from the start of the process, with an empty cache and compiled kernels.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from latentphys import orbifolds, paths, spins

GEOMETRY, SECTORS = orbifolds.choose("Z12-I_1_1")[0]


@dataclass(frozen=True)
class Job:
    name: str
    notebook: str
    sizes: tuple  # small, usual, ten times the usual
    prepare: Callable  # size -> the notebook's parameters, after writing the input files
    script: str  # the same job in Python, with the size as `n`


def write_model_file(count):
    orbifolds.write_models(orbifolds.draw_models(GEOMETRY, count), "models.txt")
    return {"name_models_from_orbifolder": ["models.txt"], "name_geometry": ["Z12-I_1_1"]}


def write_table_file(rows):
    orbifolds.write_features(
        orbifolds.features(orbifolds.draw_models(GEOMETRY, rows), GEOMETRY, SECTORS), "table.csv"
    )
    return {"datasetname": "table.csv"}


def write_spin_files(count):
    for size in (8, 16, 32):
        spins.sample_ising(size, np.linspace(2.1, 2.5, 10), count // 30 + 1).save(f"L{size}.npz")
    return {"files": ["L8.npz", "L16.npz", "L32.npz"]}


JOBS = [
    Job(
        "Models to features",
        "10",
        (500, 126_000, 1_260_000),
        write_model_file,
        "orbifolds.make_dataset('models.txt', orbifolds.choose('Z12-I_1_1'), 'out/table.csv', labelled=True)",
    ),
    Job(
        "Rows for one epoch",
        "12",
        (3000, 30_000, 300_000),
        lambda rows: write_table_file(rows) | {"epochs": 1, "study_epochs": 0},
        "orbifolds.train(orbifolds.read_features('table.csv'), epochs=1, folder='out')",
    ),
    Job(
        "Rows to place in the latent space",
        "14",
        (500, 50_000, 500_000),
        write_table_file,
        "table, encoder = orbifolds.read_features('table.csv'), orbifolds.load_encoder('paper');"
        "encoder.encode(table), orbifolds.success(encoder, table)",
    ),
    Job(
        "Random draws of Z12-I",
        "16",
        (1000, 50_000, 500_000),
        lambda draws: {"draws": {"sparse": draws}},
        "orbifolds.search_models('Z12-I_1_1', {'sparse': n})",
    ),
    Job(
        "Guided candidates of Z2xZ4",
        "17",
        (5000, 50_000, 500_000),
        lambda count: {"geometries": ["Z2xZ4_1_1"], "least": count, "most": count, "race_seeds": 0},
        "orbifolds.search_models('Z2xZ4_1_1', n)",
    ),
    Job(
        "Configurations to find a transition in",
        "22",
        (5000, 50_000, 500_000),
        write_spin_files,
        "spins.find_transitions([spins.load_samples(f'L{size}.npz') for size in (8, 16, 32)])",
    ),
    Job(
        "Allowed points of texture A2",
        "33",
        (100, 1000, 10_000),
        lambda count: {"pattern": "A2", "points": count, "dirac_zeros": [], "majorana_zeros": []},
        "neutrinos.fit_texture('A2'), neutrinos.allowed_ranges('A2');neutrinos.allowed_points('A2', count=n)",
    ),
]


def time_command(program, *arguments):
    """Return the wall seconds of a command that starts with an empty output directory and cache."""
    command = [Path(sys.executable).with_name(program), *arguments]
    with tempfile.TemporaryDirectory(dir=".") as directory:
        variables = {"LATENTPHYS_OUT": f"{directory}/out", "LATENTPHYS_CACHE": f"{directory}/cache"}
        start = time.perf_counter()
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return seconds


def time_interfaces(job, size):
    """Return the seconds of the script, of papermill and of `latentphys run`."""
    (notebook,) = (paths.ROOT / "notebooks").glob(f"{job.notebook}_*.ipynb")
    script = f"from latentphys import neutrinos, orbifolds, spins; n = {size}; {job.script}"
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        parameters = job.prepare(size)
        arguments = []
        for name, value in parameters.items():
            arguments += ["-p", name, value if isinstance(value, str) else json.dumps(value)]
        return (
            time_command("python", "-c", script),
            time_command("papermill", notebook, "out.ipynb", "-y", json.dumps(parameters)),
            time_command("latentphys", "run", job.notebook, *arguments),
        )


def main():
    selected_numbers = sys.argv[1:]
    print("| Job | Notebook | Size | Script, s | papermill, s | `latentphys run`, s |\n" + "|---" * 6 + "|")
    for job in JOBS:
        if selected_numbers and job.notebook not in selected_numbers:
            continue
        time_interfaces(job, job.sizes[0])  # compiles the kernels
        for size in job.sizes:
            times = " | ".join(f"{seconds:.1f}" for seconds in time_interfaces(job, size))
            print(f"| {job.name} | `{job.notebook}` | {size:,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
