"""Time each feature beside its peer or baseline, with every measurement in a new process on one thread.

A benchmark module lists `CASES`. A case's `ours` and `peer` take a size, do the set-up that is not to be
timed, and return the function to time:

    def prepare_sampler(size):
        return lambda: spins.sample_ising(size, [2.3], 1000)

    CASES = [Case("Ising sampler", (8, 28, 88), prepare_sampler, prepare_peer, "mcising", unit="L")]
"""

import functools
import gc
import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LIBRARY_DIRECTORY = Path(__file__).resolve().parents[1] / "lib"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS", "LATENTPHYS_JOBS")
# After the first call, calls are repeated until they have taken this long, or this many times.
REPEAT_SECONDS = 1
MAX_REPEAT_COUNT = 20
MAXRSS_UNITS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3  # bytes on macOS, kilobytes on Linux
COLUMNS = (
    "Feature",
    "Size",
    "First call, s",
    "Later, s",
    "Rate",
    "Peak MB",
    "Peer",
    "Peer, s",
    "Peer MB",
    "Speed-up",
)


@dataclass(frozen=True)
class Case:
    """One feature to time, and its peer."""

    name: str
    sizes: tuple  # small, usual, and ten times the usual
    ours: Callable
    peer: Callable | None = None
    peer_name: str = ""
    unit: str = ""  # what a size counts
    work: Callable | None = None  # size -> amount of work, from which a rate is printed
    work_unit: str = ""
    peer_limit: float | None = None  # for larger sizes, the peer is timed at this one and scaled by the work
    peer_python: str = sys.executable

    def compute_work(self, size):
        """Return the amount of work at `size`, which is the size itself by default."""
        return self.work(size) if self.work else size


class Measurement(NamedTuple):
    """The CPU time of the first call and of the fastest later one, and the peak resident memory."""

    first_seconds: float
    best_seconds: float
    peak_megabytes: float


def get_cpu_seconds():
    """Return the CPU time of this process and its finished children, which other load hardly affects."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_call(function):
    """Return the CPU seconds of one call."""
    gc.collect()
    start = get_cpu_seconds()
    function()
    return get_cpu_seconds() - start


def measure_function(function):
    """Measure `function` in this process."""
    first_seconds = time_call(function)
    later_seconds = []
    while sum(later_seconds) < REPEAT_SECONDS and len(later_seconds) < MAX_REPEAT_COUNT:
        later_seconds.append(time_call(function))
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Measurement(first_seconds, min(later_seconds), peak / MAXRSS_UNITS_PER_MEGABYTE)


def measure_in_subprocess(module_name, case_index, side, size, numba_cache, python=sys.executable):
    """Measure the `side` ("ours" or "peer") of a case in a new process, in an empty directory."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    environment |= {"NUMBA_CACHE_DIR": numba_cache, "PYTHONPATH": str(LIBRARY_DIRECTORY)}
    arguments = [python, Path(__file__).resolve(), module_name, str(case_index), side, json.dumps(size)]
    with tempfile.TemporaryDirectory() as directory:
        result = subprocess.run(arguments, env=environment, cwd=directory, stdout=subprocess.PIPE, check=True)
    return Measurement(*json.loads(result.stdout.splitlines()[-1]))


def generate_rows(module_name, name_filter="", size_count=3):
    """Yield a row of `COLUMNS` for the smallest sizes of each case whose name contains `name_filter`."""
    measure = functools.cache(measure_in_subprocess)  # a peer is measured once at its limit
    with tempfile.TemporaryDirectory() as numba_cache:
        for index, case in enumerate(importlib.import_module(module_name).CASES):
            if name_filter.lower() not in case.name.lower():
                continue
            for size in case.sizes[:size_count]:
                measurement = measure_in_subprocess(module_name, index, "ours", size, numba_cache)
                peer_cells = [case.peer_name, "", "", ""]
                if case.peer:
                    peer_size = size if case.peer_limit is None else min(size, case.peer_limit)
                    peer = measure(module_name, index, "peer", peer_size, numba_cache, case.peer_python)
                    peer_cells = format_peer_cells(case, size, measurement, peer_size, peer)
                yield format_cells(case, size, measurement) + peer_cells


def format_cells(case, size, measurement):
    """Return the cells that describe our implementation."""
    rate = f"{case.work(size) / measurement.best_seconds:,.4g} {case.work_unit}/s" if case.work else ""
    times = [f"{measurement.first_seconds:.3g}", f"{measurement.best_seconds:.3g}"]
    return [case.name, f"{size} {case.unit}", *times, rate, f"{measurement.peak_megabytes:.0f}"]


def format_peer_cells(case, size, measurement, peer_size, peer):
    """Return the cells that describe the peer, whose time is scaled from `peer_size` to `size`."""
    seconds = peer.best_seconds
    note = ""
    if peer_size != size:
        seconds *= case.compute_work(size) / case.compute_work(peer_size)
        note = f" (scaled from {peer_size})"
    speed_up = seconds / measurement.best_seconds
    return [case.peer_name, f"{seconds:.3g}{note}", f"{peer.peak_megabytes:.0f}", f"{speed_up:,.1f}×"]


def main():
    """Measure one side of one case, and print the result as the last line, in JSON."""
    module_name, case_index, side, size = sys.argv[1:]
    case = importlib.import_module(module_name).CASES[int(case_index)]
    function = getattr(case, side)(json.loads(size))
    print("\n" + json.dumps(measure_function(function)))


if __name__ == "__main__":
    main()
