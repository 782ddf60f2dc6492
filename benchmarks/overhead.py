"""The overhead of every notebook: start-up and the cache."""

import subprocess
import sys
from pathlib import Path

import joblib
import nbformat
import numpy as np

from harness import Case
from latentphys.cache import cached

IMPORTS = "from latentphys import neutrinos, orbifolds, spins\nfrom latentphys.report import Report"


def prepare_start_up(command):
    def prepare(cell_count):
        code = [nbformat.v4.new_code_cell(source) for source in [IMPORTS, *["pass"] * (cell_count - 1)]]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), "empty.ipynb")
        program, *arguments = command.split()
        executable = Path(sys.executable).with_name(program)
        return lambda: subprocess.run([executable, *arguments], check=True, capture_output=True)

    return prepare


def generate_lattices(count):
    return np.random.default_rng(0).integers(0, 2, (count, 28, 28), np.int8)


def prepare_cache_hit(memoise):
    def prepare(count):
        function = memoise(generate_lattices)
        function(count)
        return lambda: function(count)

    return prepare


CASES = [
    Case(
        "Notebook start-up",
        (1, 20, 200),
        prepare_start_up("latentphys run empty.ipynb"),
        prepare_start_up("papermill empty.ipynb out.ipynb"),
        "papermill alone",
        unit="cells",
    ),
    Case(
        "Cache hit, with checksum",
        (500, 50_000, 500_000),
        prepare_cache_hit(cached),
        prepare_cache_hit(lambda function: joblib.Memory("memory", verbose=0).cache(function)),
        "joblib.Memory, without",
        unit="lattices",
    ),
]
