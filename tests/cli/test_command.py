"""`latentphys run` on small notebooks."""

import os
import pty
import signal
import subprocess
import threading

import nbformat
import psutil
import pytest

import latentphys
from latentphys import paths
from latentphys._cli.execution import NotebookRun
from latentphys._cli.scheduling import run_notebooks
from support.files import read_directory, write_notebook
from support.processes import build_environment, has_exited, run_command, wait_until

SPECIAL_CHARACTERS = '../my "best" run\'s {name} $HOME'


def test_failures_are_concise_and_other_notebooks_finish(tmp_path):
    directory = tmp_path / "a directory"
    write_label = "from latentphys import paths\npaths.get_user_output_path(label).write_text(label);"
    write_notebook(directory / "10_fails.ipynb", "", "1", "raise ValueError('no such geometry')", "2")
    write_notebook(directory / "11_works.ipynb", "label: str = ''", write_label)
    write_notebook(directory / "20_exits.ipynb", "", "raise SystemExit(0)")
    write_notebook(directory / "30_dies.ipynb", "", "import os; os._exit(1)")
    user_kernel = tmp_path / "jupyter/kernels/python3"  # has the same name as ours, and cannot start
    user_kernel.mkdir(parents=True)
    (user_kernel / "kernel.json").write_text('{"argv": ["false"], "display_name": "", "language": "python"}')

    names = sorted(os.listdir(directory), reverse=True)
    result = run_command(
        *["latentphys", "run", *names, "-p", "label", SPECIAL_CHARACTERS, "--out", "{my} results"],
        cwd=directory,
        JUPYTER_PATH=str(tmp_path / "jupyter"),
        PYTHONWARNINGS="always:unclosed event loop:ResourceWarning",
    )

    assert result.returncode == 1
    assert "10_fails FAILED in cell 3/4" in result.stdout
    assert "ValueError: no such geometry" in result.stdout
    assert "30_dies FAILED in cell 2/2: the kernel died" in result.stdout
    assert "Failed: 10_fails, 20_exits, 30_dies." in result.stdout
    assert "Traceback" not in result.stdout
    assert "unclosed event loop" not in result.stdout
    files = read_directory(directory / "{my} results")
    assert files[paths.escape_file_name(SPECIAL_CHARACTERS)].decode() == SPECIAL_CHARACTERS
    assert {"notebooks/11_works.ipynb", "10_fails.failed.ipynb"} < files.keys()
    assert sorted(os.listdir(directory)) == sorted([*names, "{my} results"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "sise", "3"], "did you mean 'size'"),
        (["--size", "3"], "-p NAME VALUE"),
        (["--jobs", "0"], "jobs"),
        (["--force"], "only to the committed results"),
        (["--device", "cuda:99"], "cuda:99"),
    ],
)
def test_usage_errors_precede_execution(tmp_path, arguments, message):
    write_notebook(tmp_path / "toy.ipynb", "size: int = 1", "open('executed', 'w')")
    result = run_command("latentphys", "run", "toy.ipynb", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stdout
    assert not (tmp_path / "executed").exists()


def test_version_is_printed():
    assert run_command("latentphys", "--version").stdout == f"latentphys {latentphys.__version__}\n"


def test_files_backups_and_warnings_are_printed(tmp_path):
    cell = """
import warnings
from latentphys.report import Report
warnings.warn("3 values were not seen in training")
with Report("toy", "").product("three.csv") as path:
    path.write_text("new")
"""
    write_notebook(tmp_path / "toy.ipynb", "", cell)
    edited_notebook = write_notebook(tmp_path / "out/notebooks/toy.ipynb", "", "my_edit = 1").read_bytes()
    (tmp_path / "out/three.csv").write_text("old")

    result = run_command("latentphys", "run", "toy.ipynb", "--out", "out", cwd=tmp_path)

    assert result.returncode == 0
    assert result.stdout.count("UserWarning: 3 values were not seen in training") == 1
    assert "wrote out/three.csv\n" in result.stdout
    assert "wrote out/notebooks/toy.ipynb\n" in result.stdout
    assert (tmp_path / "out/three.csv").read_text() == "new"
    backups = read_directory(tmp_path / "out/earlier/toy")
    assert set(backups.values()) == {b"old", edited_notebook}
    for name in backups:
        assert f"kept the previous out/earlier/toy/{name}\n" in result.stdout


def test_parameters_are_not_injected_into_source(tmp_path):
    source = write_notebook(tmp_path / "notebooks/toy.ipynb", "size: int = 1")
    content = source.read_bytes()
    result = run_command("latentphys", "run", source, "-p", "size", "2", "--out", ".", cwd=tmp_path)
    assert "wrote toy.executed.ipynb" in result.stdout
    assert source.read_bytes() == content


def test_executed_notebook_keeps_parameters_with_long_tmpdir(tmp_path):
    write_notebook(tmp_path / "toy.ipynb", "a: int = 0\nb: int = 0", "print(a, b)")
    long_directory = tmp_path / ("t" * 100)
    long_directory.mkdir()
    for arguments in (
        ["toy.ipynb", "-p", "a", "1", "--out", "x"],
        ["x/notebooks/toy.ipynb", "-p", "b", "2", "--out", "y"],
    ):
        result = run_command("latentphys", "run", *arguments, cwd=tmp_path, TMPDIR=str(long_directory))
        assert result.returncode == 0, result.stdout
        assert "warn" not in result.stdout.lower()
    assert nbformat.read(tmp_path / "y/notebooks/toy.ipynb", 4).cells[-1].outputs[0].text == "1 2\n"


def test_unusable_cache_does_not_prevent_run(tmp_path):
    write_notebook(tmp_path / "toy.ipynb", "")
    (tmp_path / "a file").touch()
    result = run_command("latentphys", "run", "toy.ipynb", cwd=tmp_path, LATENTPHYS_CACHE="a file/cache")
    assert result.returncode == 0, result.stdout


def test_full_disk_is_reported_in_one_line(tmp_path, monkeypatch, capsys):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    path = write_notebook(tmp_path / "toy.ipynb", "")
    monkeypatch.setattr(NotebookRun, "_run_papermill", lambda run, notebook, job_count: (notebook, ""))
    monkeypatch.setattr(nbformat, "write", raise_disk_full)
    assert run_notebooks({path: {}}) == ["toy"]
    assert capsys.readouterr().err == "toy FAILED: [Errno 28] No space left on device\n"


def test_progress_is_shown_in_terminal_only(tmp_path):
    loop = """
import os, time
from latentphys.parallel import progress
for _ in progress(range(6000), "sweeps"):
    time.sleep(0.1)
    if os.path.exists("seen"):
        break
"""
    write_notebook(tmp_path / "toy.ipynb", "", loop)
    reader, terminal = pty.openpty()
    arguments = ["latentphys", "run", "toy.ipynb"]
    process = subprocess.Popen(arguments, cwd=tmp_path, env=build_environment(), stderr=terminal)
    os.close(terminal)
    displayed = b""
    while b"toy cell 2/2, sweeps" not in displayed:
        displayed += os.read(reader, 1000)  # raises OSError once the process has exited
    (tmp_path / "seen").touch()
    assert process.wait() == 0
    os.close(reader)
    notebook = nbformat.read(paths.output() / "notebooks/toy.ipynb", as_version=4)
    assert [cell.outputs for cell in notebook.cells] == [[], []]
    assert "papermill" not in nbformat.writes(notebook)


def test_interrupt_kills_kernel_and_its_children(tmp_path):
    cell = "import subprocess\nchild = subprocess.Popen(['sleep', '600'])\nopen('started', 'w')\nchild.wait()"
    write_notebook(tmp_path / "toy.ipynb", "", cell)
    process = subprocess.Popen(
        ["latentphys", "run", "toy.ipynb"],
        cwd=tmp_path,
        env=build_environment(),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores SIGINT
    )
    assert wait_until((tmp_path / "started").exists)
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate()
    assert process.returncode == 130
    assert b"Interrupted" in errors
    assert b"Traceback" not in errors
    assert len(descendants) >= 2
    assert wait_until(lambda: all(map(has_exited, descendants)))


@pytest.mark.parametrize(
    ("numbers", "share_workers", "expected"),
    [(["10", "20"], True, 2), (["10", "20"], False, 4), (["10", "11"], True, 4)],
)
def test_concurrent_papers_share_workers(numbers, share_workers, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTPHYS_JOBS", "4")
    job_counts = []
    barrier = threading.Barrier(len({number[0] for number in numbers}), timeout=60)

    def record_job_count(run, job_count):
        job_counts.append(job_count)
        barrier.wait()

    monkeypatch.setattr(NotebookRun, "execute", record_job_count)
    assert run_notebooks({tmp_path / f"{number}_toy.ipynb": {} for number in numbers}, share_workers) == []
    assert job_counts == [expected] * 2
