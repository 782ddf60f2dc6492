"""Every notebook runs at the smoke profile with each of its parameters changed, and its results change too.

The cells run in the test's process, and figures are built but not rendered.
"""

import ast
import io
import json
import shutil
from contextlib import redirect_stdout

import nbformat
import numpy as np
import pytest

from latentphys import orbifolds, paths, spins
from latentphys._cli.notebooks import list_project_notebooks
from latentphys._cli.outputs import get_code_cells
from latentphys._cli.parameters import read_annotations, resolve_parameters
from latentphys.report import Report, _figure_files
from support.files import read_directory

OWN = {"name_geometry": ["Z6-II_1_1"], "list_sectors": "[1]"}
FILES = {"files": ["L4/T_*.npy", "L8/T_*.npy"]}
PROTOCOL_RUN = {"epochs": 2, "seeds": 2, "datasetname": "mine.csv", "control_datasetname": "z12.csv"}
# By default a number grows a little and a flag is negated. A dict also sets what the parameter needs.
CHANGES = {
    "pattern": "xxx/xx0/0xx",
    "precision": "float32",
    "datasetname": "mine.csv",
    "label": "my run/1",
    "split": "random",
    "initialisation": "he",
    "data_file": "my_fit.csv",
    "ordering": "inverted",
    "size": 6,
    "grid_decay": 0.99,
    "10": {
        "name_models_from_orbifolder": OWN | {"name_models_from_orbifolder": ["models.txt"]},
        "name_geometry": OWN,
        "name_dataset": "ours.csv",
        "list_sectors": "[[1], [6]]",
        "start": OWN | {"name_models_from_orbifolder": ["models.txt"], "start": 3},
        "census_rows": {"name_geometry": ["Z6-I_1_1"], "list_sectors": "[1]", "census_rows": 50},
        "recount": ["Z6-I_1_1"],
        "landscape": {"name_geometry": ["Z6-I_1_1"], "list_sectors": "[1]", "landscape": True},
    },
    "12": {
        "dimensions": "l_ohe, 30, latent, 30, l_ohe",
        "latent": 2,
        "study_epochs": 0,
        "study_only": ["Table 1, 2D"],
        "study_initialisation": "he",
    },
    "14": {
        "saved_model_file_name": {"saved_model_file_name": "mine.npz", "datasetname": "mine.csv"},
        "datasetname": "z12.csv",
        "datasetname_other": ["z12.csv"],
        "geometry_other": {"datasetname_other": ["z12.csv"], "geometry_other": ["Z12-I_1_1"]},
        "control_draws": 50,
        "seeds": {"seeds": 1, "epochs": 1},
        "train_set": {"seeds": 1, "epochs": 1, "train_set": 0.5},
        "split": {"seeds": 1, "epochs": 1, "split": "random"},
        "initialisation": {"seeds": 1, "epochs": 1, "initialisation": "he"},
        "precision": {"seeds": 1, "epochs": 1, "precision": "float32"},
    },
    "15": {"validation_rows": {"landscape": True, "validation_rows": 100}},
    "16": {
        "name_geometry": "Z2xZ4_1_1",
        "draws": {"draws": {"uniform": 100}},
        "selection_geometry": "Z3xZ3_2_1",
        "hidden_group": "SU(4)",
    },
    "18": {
        "epochs": PROTOCOL_RUN,
        "control_epochs": PROTOCOL_RUN | {"control_epochs": 1},
        "seeds": PROTOCOL_RUN,
        "datasetname": PROTOCOL_RUN,
        "control_datasetname": PROTOCOL_RUN,
    },
    "19": {"geometries": ["Z2xZ2_2_6"]},
    "17": {
        "geometries": ["Z6-I_1_1"],
        "census_exclusions": ["Z3xZ3_1_4"],
        "race_seeds": 0,
    },
    "20": {"beta": 0.0, "repeats": 1},
    "21": {"repeats": 1},
    "22": {
        "files": FILES,
        "temperature_files": {"files": ["L4.npy", "L8.npy"], "temperature_files": ["T.txt", "T.txt"]},
        "kind": FILES | {"kind": "potts"},
        "lattice_dimension": {"files": ["flat_L*.npz"], "lattice_dimension": 2},
        "latent": FILES | {"latent": "vae"},
        "array": {"files": ["two_L*.npz"], "array": "X"},
        "control": {"files": ["field_L*.npz"], "control": "h"},
        "shape": {"files": ["flat_L*.npz"], "shape": [-1, -1]},
        "period": {"files": ["bits_L*.npz"], "period": 2.0},
        "realisations": {"files": ["flat_L*.npz"], "realisations": "disorder"},
        "epochs": {"latent": "vae", "epochs": 2},
        "precision": {"latent": "vae", "precision": "float32"},
        "ising_sizes": [8, 12, 16],
    },
    "23": {
        "xy_sizes": [4, 6],
        "gallery_sizes": [6, 12],
        "cubic_sizes": [3, 5],
        "diagram_sizes": [4, 6],
        "crystal_fields": [0, 1, 2],
    },
    "30": {"split": 0.03},
    "32": {"grid_rate": 0.01},
    "33": {
        "pattern": "A1",
        "kind": {"kind": "majorana", "pattern": "0xx/xxx/xxx"},
        "orderings": ["inverted"],
        "limits": {"limits": {"m_sum": 0.12}},
        "dirac_zeros": [],
        "majorana_zeros": [],
    },
}


# Parameters whose change cannot show in the results at the smoke profile, as (notebook number, name): reason.
WITHOUT_EFFECT = {
    ("18", "datasetname"): "the run to compare with would train on all 588,235 published rows",
    ("18", "control_datasetname"): "the run to compare with would train on all 588,235 published rows",
    ("14", "geometry_other"): "the table already records the geometry that this names",
}


def get_changes(path, name, value):
    """Return a new value for the parameter `name`, with the values of any parameters that it depends on."""
    change = CHANGES.get(path.name[:2], {}).get(name, CHANGES.get(name))
    if change is not None:
        return change if isinstance(change, dict) else {name: change}
    if isinstance(value, bool):
        return {name: not value}
    if isinstance(value, int):  # one more row or draw may vanish in a subsample or an equal division
        return {name: value + max(1, value // 5)}
    return {name: 1.1 * value}


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    shutil.copy(paths.data("neutrinos", "oscillation.csv"), folder / "my_fit.csv")
    orbifolds.write_models(orbifolds.draw_models("Z6-II_1_1", 20), folder / "models.txt")
    for name, geometry, sectors in (("mine", "Z6-II_1_1", [1]), ("z12", "Z12-I_1_1", [1, 2, 3])):
        table = orbifolds.features(orbifolds.draw_models(geometry, 200), geometry, sectors, labelled=True)
        orbifolds.write_features(table, folder / f"{name}.csv")
    orbifolds.train(orbifolds.read_features(folder / "mine.csv"), epochs=1).save(folder / "mine.npz")
    temperatures = np.linspace(1.8, 2.8, 6)
    np.savetxt(folder / "T.txt", temperatures.repeat(200))
    for size in (4, 8):
        configurations = spins.sample_ising(size, temperatures, 200).configurations
        np.save(folder / f"L{size}.npy", configurations)
        T = temperatures.repeat(200)
        np.savez(folder / f"two_L{size}.npz", X=configurations, Y=configurations[:, 1:], T=T)
        np.savez(folder / f"field_L{size}.npz", X=configurations, T=T, h=T / 10)
        np.savez(folder / f"bits_L{size}.npz", X=configurations > 0, T=T)
        np.savez(
            folder / f"flat_L{size}.npz",
            X=configurations.reshape(1200, -1),
            T=T,
            disorder=np.arange(1200) % 4,
        )
        (folder / f"L{size}").mkdir()
        for temperature, part in zip(temperatures, np.split(configurations, 6), strict=True):
            np.save(folder / f"L{size}/T_{temperature:.1f}.npy", part)
    return folder


def read_smoke_parameters(path):
    parameters_cell = get_code_cells(nbformat.read(path, as_version=4))[0]
    assignments = ast.parse(parameters_cell.source).body
    defaults = {assignment.target.id: ast.literal_eval(assignment.value) for assignment in assignments}
    return defaults | resolve_parameters([path], "smoke", {})[path]


def execute_notebook(path, parameters, output_directory, monkeypatch):
    """Return the notebook's printed text, displayed outputs and files, and apart from them its captions."""
    displayed = []
    captions = []
    monkeypatch.setenv("LATENTPHYS_OUT", str(output_directory))
    monkeypatch.setenv("LATENTPHYS_NOTEBOOKS", str(output_directory))
    monkeypatch.setattr(_figure_files, "encode_figure", lambda figure: _figure_files.EncodedFigure(b"", b""))
    monkeypatch.setattr(_figure_files, "encode_preview", lambda png: ("image/png", png))
    monkeypatch.setattr("latentphys.report._display.display", lambda data, **_: displayed.append(data))
    # A caption may quote a parameter that the computation ignores.
    monkeypatch.setattr(
        Report, "_resolve_scale", lambda report, scale: captions.append(scale or report.scale) or ""
    )

    namespace = parameters | {"__name__": "notebook", "display": displayed.append}
    with redirect_stdout(io.StringIO()) as printed:
        for cell in get_code_cells(nbformat.read(path, as_version=4))[1:]:
            exec(cell.source, namespace)
    assert displayed
    tables = [output for output in displayed if "<table claims>" not in str(output)]  # these have captions
    results = {"printed": printed.getvalue(), "displayed": json.dumps(tables, default=str)}
    return results | read_directory(output_directory), captions


@pytest.fixture(scope="module")
def baselines():
    """Hold the results of each notebook without the change under test, by notebook and parameter values."""
    return {}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("path", "name"),
    [(path, name) for path in list_project_notebooks() for name in read_annotations(path)],
    ids=lambda value: getattr(value, "stem", value),
)
def test_parameter_changes_results(path, name, own_files, baselines, tmp_path, monkeypatch):
    monkeypatch.chdir(own_files)
    monkeypatch.setenv("LATENTPHYS_CACHE", str(own_files / "cache"))
    monkeypatch.setenv("LATENTPHYS_JOBS", "1")
    defaults = read_smoke_parameters(path)
    changes = get_changes(path, name, defaults[name])
    assert changes[name] != defaults[name]

    results, captions = execute_notebook(path, defaults | changes, tmp_path / "changed", monkeypatch)
    if changes.get("datasetname") == "mine.csv":  # no bundled result may pass for the user's
        assert "bundled" not in str(
            [captions, results["displayed"], results[f"data/results/{path.stem}/record.json"]]
        )
    if (path.name[:2], name) in WITHOUT_EFFECT:
        return

    unchanged = defaults | changes | {name: defaults[name]}
    key = repr((path, unchanged))
    if key not in baselines:
        try:
            baselines[key], _ = execute_notebook(path, unchanged, tmp_path / "unchanged", monkeypatch)
        except ValueError, FileNotFoundError:
            if unchanged == defaults:
                raise
            return  # the other changes are rejected without this one, so it has an effect
    assert results != baselines[key], f"{name} has no effect"
