import importlib
import os
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from latentphys import parallel
from latentphys._utils.threads import THREAD_COUNT_VARIABLES
from support.library_copy import LibraryCopy
from support.processes import has_exited, run_command, wait_until

USER_MODULE = """
import os

WEIGHT = {weight}

class Estimate:
    def get_weight(self):
        return WEIGHT

def get_weight():
    return WEIGHT, os.getpid()
"""


@pytest.fixture
def two_jobs(monkeypatch):
    monkeypatch.setenv("LATENTPHYS_JOBS", "2")


@pytest.fixture
def user_module(tmp_path, monkeypatch):
    (tmp_path / "user_losses.py").write_text(USER_MODULE.format(weight=1))
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("user_losses")
    del sys.modules["user_losses"]


@pytest.mark.parametrize(("jobs", "threads"), [(1, False), (2, True), (2, False)])
def test_results_keep_their_order_and_use_one_thread(monkeypatch, jobs, threads):
    def draw_number(seed):
        time.sleep(0.05 * (seed == 0))  # the first task finishes last
        assert parallel.run(os.getpid, [(), ()]) == [os.getpid()] * 2
        assert all(pool["num_threads"] == 1 for pool in threadpool_info())
        return np.random.default_rng(seed).random(), os.getpid()

    monkeypatch.setenv("LATENTPHYS_JOBS", str(jobs))
    results = parallel.run(draw_number, [(seed,) for seed in range(5)], threads=threads)
    values, process_ids = zip(*results, strict=True)
    assert list(values) == [np.random.default_rng(seed).random() for seed in range(5)]
    assert (os.getpid() in process_ids) == (threads or jobs == 1)
    assert parallel.run(draw_number, [], threads=threads) == []
    with pytest.raises(ValueError, match="literal"):
        parallel.run(int, [("1",), ("one",)], threads=threads)


def test_blas_that_a_task_loads_has_one_thread(monkeypatch):
    script = """
from threadpoolctl import threadpool_info
from latentphys import parallel

def count_threads():
    import scipy.linalg
    return max(pool["num_threads"] for pool in threadpool_info())

print(*parallel.run(count_threads, [()]), count_threads())
"""
    for name in THREAD_COUNT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    output = run_command(sys.executable, "-c", script, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="2").stdout
    inside_task, afterwards = output.split()
    if afterwards == "1":
        pytest.skip("BLAS has only one core here")
    assert inside_task == "1"


def test_workers_run_a_reloaded_or_modified_module(two_jobs, user_module, tmp_path):
    def get_remote_weights(function):
        weights, process_ids = zip(*parallel.run(function, [()] * 4), strict=True)
        assert os.getpid() not in process_ids
        return set(weights)

    def import_and_get_weight():
        return importlib.import_module("user_losses").get_weight()

    def import_from_directory():
        sys.path.append(str(tmp_path))
        return import_and_get_weight()

    assert get_remote_weights(user_module.get_weight) == get_remote_weights(import_from_directory) == {1}
    (tmp_path / "user_losses.py").write_text(USER_MODULE.format(weight=22))
    assert get_remote_weights(user_module.get_weight) == {1}  # edited, but not yet reloaded
    importlib.reload(user_module)
    assert get_remote_weights(user_module.get_weight) == get_remote_weights(import_from_directory) == {22}
    user_module.WEIGHT = 3
    assert get_remote_weights(user_module.get_weight) == {3}


def test_instance_of_a_user_class_returns_with_the_callers_class(two_jobs, user_module):
    estimate, _ = parallel.run(user_module.Estimate, [(), ()])
    user_module.WEIGHT = 5
    assert type(estimate) is user_module.Estimate
    assert estimate.get_weight() == 5


def test_unpicklable_task_runs_in_the_caller(two_jobs):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="cannot be sent to another"):
        assert parallel.run(lambda: (lock.locked(), os.getpid()), [(), ()]) == [(False, os.getpid())] * 2


def test_tasks_run_in_the_caller_after_an_edit_of_the_library(two_jobs, tmp_path):
    library = LibraryCopy(tmp_path)
    (library.package / "spins/model.py").write_text("from .unit import UNIT\ndef f(): return UNIT")
    output = library.run_script(
        "from latentphys import parallel, paths\nfrom latentphys.spins.model import f\n"
        "(paths.PACKAGE / 'spins/unit.py').write_text('UNIT = 2')\nprint(parallel.run(f, [(), ()]))"
    )
    assert "latentphys was edited" in output
    assert "[1, 1]" in output


def test_worker_with_another_library_version_is_refused(two_jobs, monkeypatch):
    monkeypatch.setattr("latentphys._utils.digests.compute_library_digest", lambda: "another version")
    with pytest.raises(RuntimeError, match="another version of latentphys"):
        parallel.run(os.getpid, [(), ()])


def test_workers_follow_the_working_directory_and_the_default_dtype(two_jobs, tmp_path, monkeypatch):
    import torch

    def get_state():
        return os.getcwd(), torch.ones(1).dtype

    assert parallel.run(get_state, [(), ()]) == [get_state()] * 2
    monkeypatch.chdir(tmp_path)
    torch.set_default_dtype(torch.float64)
    try:
        assert parallel.run(get_state, [(), ()]) == [(str(tmp_path), torch.float64)] * 2
    finally:
        torch.set_default_dtype(torch.float32)


def test_warning_of_workers_reaches_the_caller_once(two_jobs):
    with pytest.warns(RuntimeWarning, match="did not converge") as caught:
        parallel.run(warnings.warn, [("did not converge", RuntimeWarning)] * 3)
    assert len(caught) == 1


def test_local_run_ignores_the_scheduler(monkeypatch):
    monkeypatch.setenv("LATENTPHYS_SCHEDULER", "unused://")
    assert parallel.run(os.getpid, [(), ()], threads=True, use_cluster=False) == [os.getpid()] * 2


@pytest.mark.parametrize(
    ("variables", "expected_count"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "16"}, 4),
        ({"SLURM_CPUS_ON_NODE": "16"}, 16),
        ({"SLURM_CPUS_PER_TASK": "128"}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "LATENTPHYS_JOBS": "6"}, 6),
    ],
)
def test_job_count_follows_the_slurm_allocation(monkeypatch, variables, expected_count):
    monkeypatch.setattr(parallel.joblib, "cpu_count", lambda: 64)
    for name in ("LATENTPHYS_JOBS", *parallel.SLURM_CPU_VARIABLES):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert parallel.get_job_count() == expected_count


@pytest.mark.parametrize("jobs", ["0", "-1", "two"])
def test_invalid_job_count_is_named(monkeypatch, jobs):
    monkeypatch.setenv("LATENTPHYS_JOBS", jobs)
    with pytest.raises(ValueError, match=jobs):
        parallel.run(int, [()])


@pytest.mark.slow
def test_workers_exit_when_their_parent_is_killed(two_jobs, tmp_path):
    script = """
import os, time
from latentphys import parallel
parallel.run(lambda: (open(str(os.getpid()), "w").close(), time.sleep(200)), [(), ()])
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent:
        have_started = wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        workers = [psutil.Process(int(file.name)) for file in tmp_path.iterdir()]
        parent.kill()
    assert have_started
    assert wait_until(lambda: all(map(has_exited, workers)))
