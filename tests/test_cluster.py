"""`parallel.run` on a real Dask scheduler with worker processes on the loopback interface."""

import os
import signal
import time

import numpy as np
import pytest

from latentphys import parallel
from latentphys.cache import cached
from support.files import read_directory
from support.processes import run_command, wait_until

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


def start_cluster(worker_count, thread_count):
    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=thread_count,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.fixture
def cluster():
    with start_cluster(worker_count=2, thread_count=1) as cluster:
        yield cluster


def test_killed_worker_loses_no_result(cluster, monkeypatch, tmp_path):
    caller_id = os.getpid()
    marker = tmp_path / "killed"

    def sum_sample(seed, values):
        if seed == 5 and os.getpid() != caller_id and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)
        return np.random.default_rng(seed).choice(values, 9).sum(), os.getpid()

    tasks = [(seed, np.arange(100_000.0) + seed % 2) for seed in range(16)]
    local_sums = [sum_sample(*task)[0] for task in tasks]
    monkeypatch.setenv("LATENTPHYS_SCHEDULER", cluster.scheduler_address)
    remote_sums, process_ids = zip(*parallel.run(sum_sample, tasks), strict=True)
    assert list(remote_sums) == local_sums
    assert marker.exists()
    assert caller_id not in process_ids
    with pytest.raises(ValueError, match="literal"):
        parallel.run(int, [("1",), ("one",)])


def test_tasks_wait_for_queued_workers(cluster, monkeypatch):
    cluster.scale(0)
    assert wait_until(lambda: not cluster.scheduler.workers)
    cluster.loop.add_callback(cluster.loop.call_later, 1, cluster.scale, 1)
    monkeypatch.setenv("LATENTPHYS_SCHEDULER", cluster.scheduler_address)
    for _ in ("no worker", "one worker"):
        assert os.getpid() not in parallel.run(os.getpid, [(), ()])


@pytest.mark.filterwarnings("error:.*recomputed")
def test_call_that_uses_the_cluster_is_cached(cluster, monkeypatch):
    monkeypatch.setenv("LATENTPHYS_SCHEDULER", cluster.scheduler_address)
    draw_unseeded = cached(lambda: parallel.run(lambda: np.random.default_rng().random(), [(), ()]))
    assert draw_unseeded() == draw_unseeded()


def test_worker_with_two_threads_is_refused_or_runs_one_task_at_a_time(monkeypatch):
    def measure_interval():
        start = time.monotonic()
        time.sleep(0.2)
        return start, time.monotonic()

    with start_cluster(worker_count=1, thread_count=2) as cluster:
        monkeypatch.setenv("LATENTPHYS_SCHEDULER", cluster.scheduler_address)
        with pytest.raises(ValueError, match="has 2 threads.*--nthreads 1"):
            parallel.run(measure_interval, [(), ()])

        monkeypatch.setattr(distributed.Client, "nthreads", lambda client: {})  # as if it connected later
        (_, first_end), (second_start, _) = sorted(parallel.run(measure_interval, [(), ()]))
        assert first_end <= second_start


@pytest.mark.parametrize("notebook", ["11", "20", "31"])
def test_notebook_gives_the_same_files_as_a_local_run(cluster, tmp_path, notebook):
    options_by_name = {"local": ["--jobs", "1"], "cluster": ["--scheduler", cluster.scheduler_address]}
    for name, options in options_by_name.items():
        arguments = ["latentphys", "run", notebook, "--profile", "smoke", "--out", name, *options]
        process = run_command(*arguments, cwd=tmp_path, LATENTPHYS_CACHE=f"{name} cache")
        assert process.returncode == 0, process.stdout
    assert cluster.scheduler.n_tasks > 0
    assert read_directory(tmp_path / "cluster") == read_directory(tmp_path / "local") != {}
