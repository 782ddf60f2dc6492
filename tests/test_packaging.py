"""Metadata, dependencies, the wheel, and the installation by run_all.sh."""

import ast
import importlib.metadata
import shutil
import sys
import tomllib
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import latentphys
from support.processes import ROOT, run_command

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


def test_python_version_agrees_everywhere():
    conda_environment = yaml.safe_load((ROOT / "environment.yml").read_text())
    assert f"python={PYTHON_VERSION}" in conda_environment["dependencies"]
    assert PROJECT["requires-python"] == f">={PYTHON_VERSION}"
    assert f"sys.version_info < ({PYTHON_VERSION.replace('.', ', ')})" in (ROOT / "run_all.sh").read_text()


def test_package_version_agrees_everywhere():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == latentphys.__version__
    assert (ROOT / "CHANGELOG.md").read_text("utf-8").split("\n## ")[1].split()[0] == latentphys.__version__


def test_every_dependency_is_pinned_inside_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for group in (PROJECT["dependencies"], *EXTRAS.values()):
        for requirement in map(Requirement, group):
            assert pins[requirement.name] in requirement.specifier


def test_every_import_of_library_is_declared():
    declared = {Requirement(line).name for line in PROJECT["dependencies"] + EXTRAS["cluster"]}
    imported = set()
    for path in ROOT.glob("lib/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    distributions = importlib.metadata.packages_distributions()
    undeclared = [
        name
        for name in imported - sys.stdlib_module_names - {"latentphys"}
        if declared.isdisjoint(map(canonicalize_name, distributions.get(name, [name])))
    ]
    assert undeclared == []


@pytest.mark.parametrize(
    ("statement", "loads_torch"),
    [
        ("import latentphys._cli.command, latentphys._cli.scheduling, latentphys.report", False),
        ("from latentphys.orbifolds import classify, features, fields, read_models, search_models", False),
        ("from latentphys.spins import find_transitions, load_samples, pca, sample_ising", False),
        ("from latentphys.neutrinos import draw, fit_texture, observables, texture_atlas", False),
        ("from latentphys.spins.autoencoder import train_autoencoder", True),
    ],
)
def test_only_training_imports_torch(statement, loads_torch):
    """The packages are lazy, so the statements import functions, which loads their modules."""
    result = run_command(sys.executable, "-c", f"import sys; {statement}; print('torch' in sys.modules)")
    assert result.stdout == f"{loads_torch}\n"


@pytest.mark.slow
def test_wheel_holds_notebooks_and_data_and_runs_anywhere(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(
            ".venv", ".setup", ".git", "runs", ".*_cache", "__pycache__", ".partial-*"
        ),
    )
    for leftover in (
        "notebooks/runs/cache/a.npz",
        "notebooks/.ipynb_checkpoints/a.ipynb",
        "data/.partial-a.csv",
        "lib/latentphys/__pycache__/a.pyc",
    ):
        (source / leftover).parent.mkdir(parents=True, exist_ok=True)
        (source / leftover).touch()
    result = run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=tmp_path)
    assert result.returncode == 0, result.stdout

    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob(f"latentphys-{latentphys.__version__}-*.whl"))) as wheel:
        wheel.extractall(site)
        names = wheel.namelist()
    for fragment in ("/runs/", "/.", "__pycache__", "conftest"):
        assert [name for name in names if fragment in name] == []
    assert sum(name.endswith(".ipynb") for name in names) == len(list(ROOT.glob("notebooks/*.ipynb")))

    directory = tmp_path / "an empty directory"
    directory.mkdir()
    variables = {"PYTHONPATH": str(site), "LATENTPHYS_OUT": "", "LATENTPHYS_CACHE": ""}
    result = run_command(
        sys.executable, "-c", "from latentphys import paths; print(paths.data())", **variables
    )
    assert result.stdout.strip() == str(site / "latentphys/data")
    result = run_command("latentphys", "run", "00", "90", "--profile", "smoke", cwd=directory, **variables)
    assert result.returncode == 0, result.stdout
    assert (directory / "runs/smoke/data/results/claims.csv").exists()
