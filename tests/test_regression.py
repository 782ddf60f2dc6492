"""The notebook regression detects changed results and tolerates rounding."""

import json
import math
import shutil
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from latentphys._testing.records import create_entry, find_differences, read_record
from latentphys._testing.summaries import summarise_figure, summarise_table
from support.files import write_notebook
from support.processes import ROOT, run_command

OLDER_CPU = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "NUMBA_CPU_NAME": "generic"}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "LATENTPHYS_JOBS": "1"}
COMMITTED_RECORDS = sorted(ROOT.glob("data/results/*/record.json"))
DETECTABLE_FACTOR = 1.09  # bounds every drift
MAX_CLAIM_ERRORS = 3  # bounds the further allowance of a claim that has a drift

PLOTS = {
    "curve": lambda ax, y: ax.plot(y),
    "tail on a log axis": lambda ax, y: ax.semilogy(np.r_[1e12, y]),
    "points": lambda ax, y: ax.scatter(y, y),
    "colours": lambda ax, y: ax.scatter(range(len(y)), range(len(y)), c=y),
    "error bars": lambda ax, y: ax.errorbar(range(len(y)), np.ones(len(y)), y),
    "band": lambda ax, y: ax.fill_between(range(len(y)), y),
    "bars": lambda ax, y: ax.bar(range(20), y[:20]),
    "pixels": lambda ax, y: ax.imshow(y.reshape(20, -1)),
    "mesh": lambda ax, y: ax.pcolormesh(y.reshape(20, -1)),
    "inset": lambda ax, y: ax.inset_axes([0, 0, 0.5, 0.5]).plot(y),
    "depth": lambda ax, y: ax.figure.add_subplot(projection="3d").scatter(0 * y, 0 * y, y),
    "legend": lambda ax, y: ax.legend(ax.plot([0]), [f"Tc = {y[7]:.3f}"]),
}


def run_nbval(*arguments, cwd=ROOT, **variables):
    return run_command(sys.executable, "-m", "pytest", "-q", "--nbval", *arguments, cwd=cwd, **variables)


@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_one_percent_in_one_value_is_detected_and_rounding_is_not(plot):
    def record_plot(y):
        figure, ax = plt.subplots()
        plot(ax, y)
        plt.close(figure)
        return create_entry(summarise_figure(figure), tolerance=1e-6)

    rng = np.random.default_rng(0)
    y = rng.uniform(1, 2, 1000)
    rounded = y * rng.normal(1, 1e-7, 1000)
    changed = y.copy()
    changed[7] *= 1.01
    reference = record_plot(y)
    assert not find_differences(record_plot(rounded), reference, allow_drift=False)
    assert find_differences(record_plot(changed), reference, allow_drift=False)
    assert find_differences(record_plot(y[::-1]), reference, allow_drift=False)
    assert len(json.dumps(reference)) < 5000


@pytest.mark.parametrize("allow_drift", [True, False])
@pytest.mark.parametrize(
    ("changes", "is_detected"),
    [
        ({"value": [0.3088, 212.0, 7.500001e-5, 2.5e-3]}, False),
        ({"value": [0.3088, 212.0, 7.501e-5, 2.5e-3]}, True),
        ({"count": [1_169_063, 3, 0, 7]}, True),
    ],
)
def test_tables_are_compared_cell_by_cell(changes, is_detected, allow_drift):
    def record_table(columns):
        table = pd.DataFrame(columns).loc[np.arange(400) % 4]
        return create_entry(summarise_table(table), tolerance=1e-6)

    columns = {"value": [0.3088, 212.0, 7.5e-5, 2.5e-3], "count": [1_169_062, 3, 0, 7], "constant": 0.5}
    differences = find_differences(
        record_table(columns | changes), record_table(columns), allow_drift=allow_drift
    )
    assert bool(differences) == is_detected


@pytest.mark.parametrize("path", COMMITTED_RECORDS, ids=lambda path: path.parent.name)
def test_scaled_figures_and_tables_are_detected(path):
    for key, entry in read_record(path).items():
        # The lengths of arrays are left unscaled, since they are compared exactly.
        arrays = {
            name: values
            for name, values in entry["values"].items()
            if isinstance(values, list) and not name.endswith(" count") and np.nansum(np.abs(values))
        }
        if arrays and not key.startswith("claim "):
            scaled = {name: [DETECTABLE_FACTOR * value for value in arrays[name]] for name in arrays}
            assert find_differences(entry | {"values": entry["values"] | scaled}, entry, allow_drift=True), (
                key
            )


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("data/results/*/claims.csv")), ids=lambda path: path.parent.name
)
def test_shifted_claims_are_detected(path):
    """Only our value is shifted: by 9%, and by three of its errors too if the claim has a drift."""
    record = read_record(path.with_name("record.json"))
    entries = {key: entry for key, entry in record.items() if key.startswith("claim ")}
    for (key, entry), error in zip(entries.items(), pd.read_csv(path).error.fillna(0), strict=True):
        (value,) = entry["values"]["ours"]
        shifted = DETECTABLE_FACTOR * value if value else 1e-6
        if entry["drift"]:
            shifted += math.copysign(MAX_CLAIM_ERRORS * error, value)
        if not math.isfinite(value):
            shifted = 0.0
        changed_entry = entry | {"values": entry["values"] | {"ours": [shifted]}}
        assert find_differences(changed_entry, entry, allow_drift=True), key


def write_toy_project(directory, curve="[1, 2, size]", label="T", loss="0.5", table_name="first"):
    (directory / "notebooks").mkdir(exist_ok=True)
    shutil.copy(ROOT / "notebooks/conftest.py", directory / "notebooks")
    (directory / "notebooks/profiles.yml").write_text("toy: {smoke: {size: 3}}")
    imports = "import os, matplotlib.pyplot as plt, pandas as pd\nfrom latentphys.report import Report\n"
    write_notebook(
        directory / "notebooks/toy.ipynb",
        "size: int = 28",
        imports + "report = Report('toy', f'L = {size}')",
        f"plt.plot({curve})\nreport.figure(plt.gcf(), 'curve')",
        f"plt.xlabel('{label}')\nreport.figure(plt.gcf(), 'label')",
        f"loss = float(os.environ.get('LOSS', {loss}))\nreport.table(pd.Series([loss]), 'loss', drift=0.05)",
        "report.claim('small', 'Fig. 1', 1, loss, relation='<=')\nreport.claims(drift=0.05)",
        f"report.table(pd.Series([1]), '{table_name}')",
    )


def test_changes_fail_under_nbval_until_refreshed(tmp_path):
    write_toy_project(tmp_path, table_name="old")
    assert run_nbval("notebooks", "--profile", "smoke", "--refresh", cwd=tmp_path).returncode == 0
    write_toy_project(tmp_path, curve="[1, 2.02, size]", label="J", loss="0.50000001", table_name="new")
    output = run_nbval("notebooks", "--profile", "smoke", cwd=tmp_path).stdout
    assert "3 failed, 4 passed" in output
    assert "figure curve: axes 0 lines y[1] is 2.02, was 2.0" in output
    assert "figure label: axes 0 text is 'J" in output
    assert "table new: no reference" in output
    assert "table old: no longer made" in output
    assert "[1.0, 2.0, 3.0]" in (tmp_path / "tests/reference/toy/record.json").read_text()


@pytest.mark.slow
def test_laptop_profile_allows_drift(tmp_path):
    write_toy_project(tmp_path)
    assert run_command("latentphys", "run", "notebooks/toy.ipynb", "--out", ".", cwd=tmp_path).returncode == 0
    result = run_nbval("notebooks", cwd=tmp_path, LOSS="0.52")
    assert result.returncode == 0
    assert "7 passed" in result.stdout
    output = run_nbval("notebooks", cwd=tmp_path, LOSS="1.2").stdout
    assert "table loss: column 0[0] is 1.2" in output
    assert "verdict is 'differs'" in output


@pytest.mark.slow
@pytest.mark.parametrize("variables", [ONE_THREAD, OLDER_CPU], ids=["one thread", "older CPU"])
@pytest.mark.parametrize("name", ["12_orbifold_best_training", "20_ising_vae", "30_neutrino_random_baseline"])
def test_references_hold_on_other_machines(name, variables):
    result = run_nbval(f"notebooks/{name}.ipynb", "--profile", "smoke", **variables)
    assert result.returncode == 0, result.stdout
