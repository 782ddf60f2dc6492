"""Selection of notebooks, and conversion of parameter values."""

import ast

import pytest

from latentphys import paths
from latentphys._cli.notebooks import list_project_notebooks, select_notebooks
from latentphys._cli.parameters import format_assignments, resolve_parameters
from support.files import write_notebook


def convert_parameter(directory, annotation, text):
    path = write_notebook(directory / "toy.ipynb", f"x: {annotation} = 'a=b'  # c = d")
    return resolve_parameters([path], "laptop", {"x": text})[path]["x"]


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        ("int", "50_000", 50000),
        ("int", "1e5", 100000),
        ("int", "-1", -1),
        ("int", str(2**63 + 1), 2**63 + 1),
        ("float", "1e-3", 0.001),
        ("float", "2", 2.0),
        ("bool", "False", False),
        ("str", "007", "007"),
        ("str", 'it\'s "a" \\ ../{b}\n[c]', 'it\'s "a" \\ ../{b}\n[c]'),
        ("list[int]", "[1,2]", [1, 2]),
        ("list[int]", "1, 2", [1, 2]),
        ("list[float]", "[1e-3]", [0.001]),
        ("list[str]", "my file, final.npz", ["my file, final.npz"]),
        ("list[str]", "[no, 000, 'a, b']", ["no", "000", "a, b"]),
        ("list[str]", "[]", []),
        ("list[list[int]]", "[[1], [2, 3]]", [[1], [2, 3]]),
        ("tuple[float, int]", "1,2", (1.0, 2)),
        ("tuple[int, ...]", "[1, 2, 3]", (1, 2, 3)),
        ("dict[str, list[float]]", "{a: [1, 2e-3]}", {"a": [1.0, 0.002]}),
        ("str | None", "None", None),
        ("str | None", "a", "a"),
        ("str | list[str]", "[a]", ["a"]),
        ("int | None", "3", 3),
    ],
)
def test_value_takes_annotated_type(tmp_path, annotation, text, value):
    source = format_assignments({"x": convert_parameter(tmp_path, annotation, text)})
    (assignment,) = ast.parse(source).body
    assert repr(ast.literal_eval(assignment.value)) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        ("int", "2.5"),
        ("int", "1,000"),
        ("int", "true"),
        ("float", "nan"),
        ("bool", "maybe"),
        ("list[int]", "[1, a]"),
        ("list[int]", "[1, 2"),
        ("tuple[int, int]", "[1]"),
        ("dict[str, int]", "[1]"),
    ],
)
def test_wrong_type_names_parameter(tmp_path, annotation, text):
    with pytest.raises(ValueError, match="toy: x must be"):
        convert_parameter(tmp_path, annotation, text)


def test_overrides_take_precedence_over_profile(tmp_path):
    first = write_notebook(tmp_path / "a.ipynb", "size: int = 28\nrate: float = 0.1")
    second = write_notebook(tmp_path / "b.ipynb", "seed: int = 0")
    (tmp_path / "profiles.yml").write_text("a:\n  smoke: {size: 4, rate: 1e-3}")
    parameters = resolve_parameters([first, second], "smoke", {"size": "6"})
    assert parameters == {first: {"size": 6, "rate": 0.001}, second: {}}


def test_unknown_parameter_gets_suggestion(tmp_path):
    path = write_notebook(tmp_path / "a.ipynb", "size: int = 28\nseed: int = 0")
    (tmp_path / "profiles.yml").write_text("a:\n  paper: {sise: 4}")
    with pytest.raises(ValueError, match="'sead'; did you mean 'seed'"):
        resolve_parameters([path], "laptop", {"sead": "1"})
    with pytest.raises(ValueError, match="profiles.yml.*did you mean 'size'"):
        resolve_parameters([path], "paper", {})


@pytest.mark.parametrize("content", ["", "not JSON", "[]", '{"cells": ['])
def test_damaged_notebook_is_named(tmp_path, content):
    path = tmp_path / "damaged.ipynb"
    path.write_text(content)
    with pytest.raises(ValueError, match="damaged.ipynb"):
        resolve_parameters([path], "laptop", {})


@pytest.mark.parametrize("name", ["20", "ising_vae", "20_ising_vae", "20_Ising_VAE.ipynb"])
def test_notebook_is_selected_by_number_or_name(name):
    assert select_notebooks([name]) == [paths.ROOT / "notebooks/20_ising_vae.ipynb"]


def test_notebooks_are_selected_by_paper():
    expected = [path for path in list_project_notebooks() if path.name.startswith("3")]
    assert select_notebooks(["neutrino", "30"]) == expected


def test_unknown_notebook_gets_suggestion():
    with pytest.raises(ValueError, match="did you mean 'ising_vae'"):
        select_notebooks(["ising"])
