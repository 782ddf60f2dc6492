"""The project's notebooks: their parameters, imports, links and committed results."""

import ast
import json
import re
from urllib.parse import unquote

import nbformat
import papermill
import pytest

from latentphys import paths
from latentphys._cli.notebooks import PROFILES, list_project_notebooks
from latentphys._cli.outputs import get_code_cells, iterate_outputs
from latentphys._cli.parameters import read_annotations, resolve_parameters
from latentphys._testing.public_api import collect_public_modules, list_public_names
from latentphys._testing.records import read_record
from support.links import find_dead_links, find_markdown_links

NOTEBOOKS = list_project_notebooks()
for_each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def public_names():
    return {name: list_public_names(module) for name, module in collect_public_modules().items()}


def find_private_names(source, public_names):
    """Return the dotted names of the library that `source` imports or accesses, but that are not public."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {}
    used = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            imported |= {alias.asname or alias.name: alias.name for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first_name, _, attributes = ast.unparse(node).partition(".")
            if first_name in imported:
                used.add(f"{imported[first_name]}.{attributes}")

    private_names = set()
    for dotted_name in {*imported.values(), *used} - public_names.keys():
        owner, _, name = dotted_name.rpartition(".")
        is_module_member = owner in public_names or dotted_name in imported.values()
        is_public = name in public_names.get(owner, ()) if is_module_member else not name.startswith("_")
        if dotted_name.startswith("latentphys.") and not is_public:
            private_names.add(dotted_name)
    return sorted(private_names)


@for_each_notebook
def test_notebook_uses_only_public_names(path, public_names):
    source = "\n".join(cell.source for cell in get_code_cells(nbformat.read(path, as_version=4)))
    assert find_private_names(source, public_names) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from latentphys import orbifolds\norbifolds.plots.latent_space(orbifolds.GEOMETRIES.copy())", []),
        ("from latentphys._utils.files import write_atomically", ["_utils.files.write_atomically"]),
        ("import latentphys._cli", ["_cli"]),
        ("from latentphys import claims as c\nc.tabulate_claims([])", ["claims.tabulate_claims"]),
        ("from latentphys.report import Report\nReport._resolve_scale", ["report.Report._resolve_scale"]),
    ],
)
def test_private_names_are_detected(source, expected, public_names):
    assert find_private_names(source, public_names) == [f"latentphys.{name}" for name in expected]


@for_each_notebook
def test_parameters_are_literals_and_profiles_are_valid(path):
    notebook = nbformat.read(path, as_version=4)
    assert notebook.metadata.kernelspec.name == "python3"
    (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    defaults = {line.target.id: ast.literal_eval(line.value) for line in ast.parse(cell.source).body}
    as_typed = {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in defaults.items()
    }
    assert resolve_parameters([path], "laptop", as_typed)[path] == defaults
    for profile in PROFILES:
        assert resolve_parameters([path], profile, {})[path].keys() <= defaults.keys()


@for_each_notebook
def test_plain_papermill_finds_every_parameter(path):
    assert papermill.inspect_notebook(str(path)).keys() == read_annotations(path).keys()


@for_each_notebook
def test_links_open_in_fresh_clone(path):
    notebook = nbformat.read(path, as_version=4)
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    links = find_markdown_links(text)
    assert any(link.startswith("../docs/") for link in links)
    if path != NOTEBOOKS[-1]:
        assert NOTEBOOKS[NOTEBOOKS.index(path) + 1].name in links
    for output in iterate_outputs(notebook):
        links += map(unquote, re.findall(r'href="([^":]*)"', output.get("data", {}).get("text/html", "")))
    assert find_dead_links(path, links, viewer="JupyterLab") == []


def test_every_committed_result_belongs_to_notebook():
    names = {path.stem for path in NOTEBOOKS}
    expected_figures = set()
    for record_path in paths.data("results").glob("*/record.json"):
        notebook_name = record_path.parent.name
        assert notebook_name in names
        keys = [key.partition(" ") for key in read_record(record_path)]
        tables = {"claims" if kind == "claim" else name for kind, _, name in keys if kind != "figure"}
        assert {path.stem for path in record_path.parent.glob("*.csv")} <= tables
        directory = paths.ROOT / "figures" / paths.get_paper_name(notebook_name)
        expected_figures |= {directory / f"{name}.png" for kind, _, name in keys if kind == "figure"}
    assert set(paths.ROOT.glob("figures/*/*.png")) - expected_figures == set()
