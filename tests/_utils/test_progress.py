import itertools
import types

import pytest
from jupyter_client.manager import run_kernel

from latentphys import parallel
from latentphys._utils import progress

NOTEBOOK_CELL = """
import time
from pathlib import Path
from latentphys import parallel

def wait_for_file(name):
    for _ in parallel.progress(range(1200), "sweeps"):
        if Path(name).exists():
            return True
        time.sleep(0.1)

assert parallel.run(wait_for_file, [({name!r},)] * 2, threads={threads}) == [True, True]
"""


@pytest.fixture
def progress_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTPHYS_PROGRESS", str(tmp_path))
    return tmp_path


def set_clock(monkeypatch, readings):
    clock = types.SimpleNamespace(monotonic=iter(readings).__next__, time_ns=int)
    monkeypatch.setattr(progress, "time", clock)


def test_line_projects_the_time_and_is_removed(monkeypatch, progress_directory):
    set_clock(monkeypatch, [0, 0, 60, 120, 180])  # the first item comes from the cache
    lines = [progress.read_progress_lines(progress_directory) for _ in parallel.progress(range(4), "epochs")]
    assert lines == [[], [], ["epochs 2/4, 02:00 left"], ["epochs 3/4, 01:00 left"]]
    assert not list(progress_directory.iterdir())


def test_first_task_projects_the_time_of_all(monkeypatch, progress_directory):
    set_clock(monkeypatch, itertools.count(0, 60))
    monkeypatch.setenv("LATENTPHYS_JOBS", "1")

    def read_line_of_second_epoch():
        epochs = parallel.progress(range(3), "epochs")
        return [progress.read_progress_lines(progress_directory) for _ in epochs][1]

    lines = parallel.run(read_line_of_second_epoch, [()] * 10, "trainings")
    assert lines[0] == ["epochs 1/3, 02:00 left, about 29:00 for 10 trainings"]
    assert lines[-1] == ["epochs 1/3, 02:00 left"]


@pytest.mark.parametrize("threads", [False, True])
def test_progress_of_workers_shows_in_an_interactive_kernel(tmp_path, monkeypatch, threads):
    monkeypatch.setenv("LATENTPHYS_JOBS", "2")
    signal_file = tmp_path / "displayed"
    lines = []

    def collect_line(message):
        if message["msg_type"] in ("display_data", "update_display_data"):
            lines.append(message["content"]["data"].get("text/plain", ""))
            if "sweeps" in lines[-1]:
                signal_file.touch()

    with run_kernel() as client:  # like JupyterLab, it accepts input
        code = NOTEBOOK_CELL.format(name=str(signal_file), threads=threads)
        reply = client.execute_interactive(code, allow_stdin=True, output_hook=collect_line, timeout=240)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert any("left" in line for line in lines)
    assert lines[-1] == ""
