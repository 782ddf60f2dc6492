"""A bare ./run_all.sh updates only those committed results that have changed."""

import shutil

import nbformat
import pytest

from latentphys import paths
from support.files import read_directory, write_notebook
from support.processes import ROOT, run_command

pytestmark = pytest.mark.slow

# The environment variables stand for rounding on another CPU, or for a change in the library.
TOY_CELL = """
import os
import matplotlib.pyplot as plt
import pandas as pd
from latentphys.report import Report
curve = float(os.environ.get("CURVE", 0.5))
loss = float(os.environ.get("LOSS", 0.5))
report = Report("20_toy", "small")
plt.plot([0, curve, 1])
report.figure(plt.gcf(), "curve", drift=0.05)
report.table(pd.Series([size * loss]), os.environ.get("TABLE", "loss"), drift=0.05)
report.claim("The loss is small", "Fig. 1", threshold=1, ours=loss, relation="<=")
report.claims(drift=0.05)
with report.product("samples.txt") as path:
    path.write_text(str(loss))
"""
NOTEBOOK = "notebooks/20_toy.ipynb"
FIGURE = "figures/spins/curve.png"
RECORD = "data/results/20_toy/record.json"
TABLE = "data/results/20_toy/loss.csv"
CLAIMS = "data/results/20_toy/claims.csv"
SCORECARD = {"notebooks/90_scorecard.ipynb", "data/results/claims.csv", "data/results/scorecard.md"}


def read_committed_files(clone):
    files = read_directory(clone)
    return {name: files[name] for name in files if not name.startswith("runs/") and not name.endswith(".pdf")}


def run_script(clone, *arguments, exit_status=0, **variables):
    """Run the clone's run_all.sh, and return the names of the committed files that it changed."""
    before = read_committed_files(clone)
    variables |= {"LATENTPHYS_OUT": "", "PYTHONDONTWRITEBYTECODE": "1"}
    result = run_command(clone / "run_all.sh", *arguments, cwd=clone, **variables)
    assert result.returncode == exit_status, result.stdout
    after = read_committed_files(clone)
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


@pytest.fixture(scope="module")
def initial_clone(tmp_path_factory):
    clone = tmp_path_factory.mktemp("initial")
    shutil.copytree(paths.PACKAGE, clone / "lib/latentphys", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "run_all.sh", clone)
    write_notebook(clone / NOTEBOOK, "size: int = 1", TOY_CELL)
    write_notebook(clone / "notebooks/20_unlisted.ipynb", "size: int = 3", TOY_CELL)
    shutil.copy(ROOT / "notebooks/90_scorecard.ipynb", clone / "notebooks")
    (clone / "notebooks/profiles.yml").write_text("20_toy: {}\n90_scorecard: {}")
    changed_files = run_script(clone, LATENTPHYS_CACHE="")
    assert changed_files == {NOTEBOOK, FIGURE, RECORD, TABLE, CLAIMS, *SCORECARD}
    return clone


@pytest.fixture
def clone(initial_clone, tmp_path):
    ignored = shutil.ignore_patterns("runs", "*.pdf")
    return shutil.copytree(initial_clone, tmp_path / "a clone", ignore=ignored)


def test_results_within_tolerance_are_kept_unless_forced(clone):
    assert run_script(clone, CURVE="0.51", LOSS="0.51") == set()
    assert (clone / FIGURE).with_suffix(".pdf").exists()
    changed_files = run_script(clone, "--force", CURVE="0.51", LOSS="0.51")
    assert changed_files == {NOTEBOOK, FIGURE, RECORD, TABLE, CLAIMS, *SCORECARD}


def test_only_changed_results_are_replaced_or_deleted(clone):
    changed_files = run_script(clone, CURVE="0.9", LOSS="0.51", TABLE="renamed")
    assert changed_files == {NOTEBOOK, FIGURE, RECORD, TABLE, "data/results/20_toy/renamed.csv"}
    assert not (clone / TABLE).exists()
    assert '"ours": [0.5]' in (clone / RECORD).read_text()  # the record describes the claims that were kept


@pytest.mark.parametrize("edit", ["cleared outputs", "changed code"])
def test_edited_notebook_is_rewritten_with_its_results(clone, edit):
    notebook = nbformat.read(clone / NOTEBOOK, as_version=4)
    if edit == "cleared outputs":
        notebook.cells[1].update(outputs=[], execution_count=None)
    else:
        notebook.cells[1].source = TOY_CELL.replace("curve, 1])", "curve, 1], color='C1')")
    nbformat.write(notebook, clone / NOTEBOOK)
    assert run_script(clone, CURVE="0.51") == {NOTEBOOK, FIGURE, RECORD}
    assert nbformat.read(clone / NOTEBOOK, as_version=4).cells[1].execution_count == 2


def test_failure_and_other_commands_change_no_committed_file(clone):
    assert run_script(clone, exit_status=1, CURVE="0.9", TABLE="t" * 300) == set()
    assert run_script(clone, "-p", "size", "2", "--out", ".", exit_status=2) == set()
    assert run_script(clone, "20_unlisted", "--out", ".", exit_status=2) == set()
    assert run_script(clone, "20", "-p", "size", "2") == set()
    assert (clone / "runs" / TABLE).exists()


def test_committed_notebook_links_only_to_committed_files(initial_clone):
    text = (initial_clone / NOTEBOOK).read_text()
    assert text.count("<a href") == 3
    for path in (FIGURE, TABLE, CLAIMS):
        assert f'<a href=\\"../{path}\\"' in text
    assert "Saved as ../runs/remake/samples.txt" in text
