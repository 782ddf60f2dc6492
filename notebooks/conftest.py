"""Make `pytest --nbval notebooks` check figures, tables and claims, which nbval alone does not.

By default the notebooks run as committed and are compared with data/results/. With `--profile smoke` they run
at small sizes and are compared with tests/reference/, which `--refresh` rewrites.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from latentphys import paths
from latentphys._cli import notebooks, outputs, parameters
from latentphys._testing import records

ROOT = Path(__file__).resolve().parents[1]
HAS_FAILED = pytest.StashKey[bool]()  # on a notebook's collector, once one of its cells has raised


def pytest_addoption(parser):
    """Add --profile and --refresh."""
    parser.addoption("--profile", choices=["laptop", "smoke"], default="laptop", help="size of the notebooks")
    parser.addoption("--refresh", action="store_true", help="rewrite the smoke profile's references")


def pytest_configure(config):
    """Check the options, and use this environment's kernel unless another one is named."""
    if config.getoption("refresh", False) and not is_smoke_profile(config):
        raise pytest.UsageError("--refresh needs --profile smoke; ./run_all.sh remakes the laptop results")
    config.option.nbval_current_env = not config.option.nbval_kernel_name


def pytest_ignore_collect(collection_path):
    """Skip a user's own notebooks, unless they are named on the command line."""
    is_notebook = collection_path.suffix == ".ipynb"
    if is_notebook and collection_path.stem not in notebooks.read_profiles(ROOT / "notebooks"):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    """Restrict nbval's comparison of outputs, and inject the smoke profile's parameters."""
    for item in filter(is_notebook_cell, items):
        item.parent.skip_compare += ("text/html",)  # tables are compared within a tolerance instead
        if not is_smoke_profile(config):
            continue
        item.options["check"] = False  # the saved text is that of the laptop profile
        if parameters.PARAMETERS_TAG in item.cell.metadata.get("tags", []):
            values = parameters.resolve_parameters([item.path], "smoke", {})[item.path]
            item.cell.source += "\n" + parameters.format_assignments(values)


def pytest_runtestloop(session):
    """Write to a temporary directory. Smoke runs also start from an empty cache, so that all code runs."""
    if not any(map(is_notebook_cell, session.items)):
        return
    directory = tempfile.TemporaryDirectory()
    session.config.add_cleanup(directory.cleanup)
    os.environ["LATENTPHYS_OUT"] = directory.name
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for name in ("MPLBACKEND", "LATENTPHYS_DEVICE"):
        os.environ.pop(name, None)
    if is_smoke_profile(session.config):
        os.environ["LATENTPHYS_CACHE"] = os.path.join(directory.name, "cache")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """After each cell, compare the results that it added. After the last, check that none is missing."""
    if not is_notebook_cell(item):
        return (yield)
    record_path = paths.get_results_path(item.path.stem, records.RECORD_NAME)
    previous_keys = records.read_record(record_path).keys()
    try:
        yield
    except BaseException:
        item.parent.stash[HAS_FAILED] = True
        raise

    is_last_cell = item.cell is outputs.get_code_cells(item.parent.nb)[-1]
    is_complete = is_last_cell and not item.parent.stash.get(HAS_FAILED, False)
    if not item.config.getoption("refresh"):
        compare_with_reference(item, records.read_record(record_path), previous_keys, is_complete)
    elif is_complete and record_path.exists():
        get_reference_path(item).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(record_path, get_reference_path(item))
    return None


def is_notebook_cell(item):
    """Return whether a collected test is a cell of a notebook."""
    return item.path.suffix == ".ipynb"


def is_smoke_profile(config):
    """Return whether the notebooks run at the smoke profile."""
    return config.getoption("profile") == "smoke"


def get_reference_path(item):
    """Return the reference record of the notebook that holds the cell `item`."""
    directory = "tests/reference" if is_smoke_profile(item.config) else "data/results"
    return ROOT / directory / item.path.stem / records.RECORD_NAME


def compare_with_reference(item, record, previous_keys, is_complete):
    """Fail the cell `item` if an entry that it added to `record` differs from the reference."""
    is_smoke = is_smoke_profile(item.config)
    reference = records.read_record(get_reference_path(item))
    messages = [f"{key}: no longer made" for key in reference if is_complete and key not in record]
    for key in sorted(record.keys() - previous_keys):
        differences = records.find_differences(record[key], reference.get(key), allow_drift=not is_smoke)
        messages += [f"{key}: {difference}" for difference in differences]
    if messages:
        refresh_command = f"pytest --nbval notebooks/{item.path.name} --profile smoke --refresh"
        messages.append(f"If that is intended, run: {refresh_command if is_smoke else './run_all.sh'}")
        item.raise_cell_error("Results differ", "\n".join(messages))
