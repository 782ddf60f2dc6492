"""Killed and concurrent runs of a real notebook end with the files of an undisturbed run."""

import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import psutil
import pytest

from support.files import read_directory
from support.processes import ROOT, build_environment

pytestmark = pytest.mark.slow


class ReferenceRun(NamedTuple):
    files: dict
    cache_entries: set
    seconds: float


def start_run(directory):
    arguments = [ROOT / "run_all.sh", "20", "--profile", "smoke", "--out", directory / "out"]
    return subprocess.Popen(arguments, env=build_environment(LATENTPHYS_CACHE=str(directory / "cache")))


def read_cache_times(directory):
    """Return the modification time of each complete cache entry, by name."""
    return {path.name: path.stat().st_mtime_ns for path in directory.glob("cache/[!.]*.npz")}


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    """Run twice from an empty cache, so that the duration excludes compilation."""
    for _ in range(2):
        directory = tmp_path_factory.mktemp("undisturbed")
        start_time = time.monotonic()
        assert start_run(directory).wait() == 0
        seconds = time.monotonic() - start_time
    cache_entries = set(read_cache_times(directory))
    assert cache_entries
    return ReferenceRun(read_directory(directory / "out"), cache_entries, seconds)


@pytest.mark.parametrize("decile", range(10))
def test_killed_run_resumes(reference_run, tmp_path, decile):
    run = start_run(tmp_path)
    time.sleep(reference_run.seconds * (decile + np.random.default_rng(decile).random()) / 10)
    for process in [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    run.wait()
    times_before = read_cache_times(tmp_path)

    assert start_run(tmp_path).wait() == 0
    assert read_directory(tmp_path / "out") == reference_run.files
    times_after = read_cache_times(tmp_path)
    assert times_after.keys() == reference_run.cache_entries
    for name in times_before.keys() & reference_run.cache_entries:  # the others are temporary checkpoints
        assert times_after[name] == times_before[name]


def test_concurrent_runs_share_directories_and_damaged_entry_is_recomputed(reference_run, tmp_path):
    runs = [start_run(tmp_path), start_run(tmp_path)]
    assert [run.wait() for run in runs] == [0, 0]
    assert read_directory(tmp_path / "out") == reference_run.files

    entry = min(tmp_path.glob("cache/[!.]*.npz"))
    entry.write_bytes(entry.read_bytes()[:200])
    assert start_run(tmp_path).wait() == 0
    assert read_directory(tmp_path / "out") == reference_run.files
