"""The command `latentphys run`."""

import argparse
import functools
import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

import yaml

from latentphys import __version__, parallel, paths
from latentphys._cli import committed
from latentphys._cli.notebooks import PROFILES, SCORECARD, list_project_notebooks, select_notebooks
from latentphys._cli.parameters import Parameters, resolve_parameters

USAGE_EXIT_STATUS = 2
ENVIRONMENT_OPTIONS = ("out", "jobs", "scheduler", "device")  # each sets LATENTPHYS_<NAME>


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. Return 0 if every notebook ran and 1 if one failed; exit with 2 for bad arguments."""
    parser = _build_parser()
    options, remaining_arguments = parser.parse_known_args(arguments)  # notebooks may follow the options
    _export_options(options)
    updates_checkout = paths.output() == paths.ROOT
    try:
        parameters = _resolve_selection(options, remaining_arguments)
        _check_resources()
        if updates_checkout:
            _check_committed_selection(parameters)
            os.environ["LATENTPHYS_OUT"] = str(committed.prepare_scratch_directory())
        elif options.force:
            raise ValueError("--force applies only to the committed results: use ./run_all.sh --force")
        paths.output().mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError, yaml.YAMLError) as error:
        parser.exit(USAGE_EXIT_STATUS, f"latentphys: {error}\n")

    from latentphys._cli.scheduling import run_notebooks  # imports papermill, which usage errors do not need

    update_results = functools.partial(committed.update_committed_results, force=options.force)
    failed_names = run_notebooks(
        parameters,
        share_workers=options.profile != "paper",  # in that profile one paper outlasts the others by days
        on_success=update_results if updates_checkout else None,
    )
    result_directory = paths.ROOT if updates_checkout else paths.output()
    if failed_names:
        print(f"Failed: {', '.join(failed_names)}. Finished results are in {result_directory}")
        return 1
    if any(path.stem == SCORECARD for path in parameters):
        _print_scorecard()
    print(f"Results are in {result_directory}")
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="latentphys")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    run = parser.add_subparsers(required=True, dest="command").add_parser("run", help="execute notebooks")
    run.add_argument(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="a number, name, paper or .ipynb file (default: all)"
    )
    run.add_argument(
        "--profile", choices=PROFILES, default="laptop", help="size of the run (default: laptop)"
    )
    run.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter"
    )
    run.add_argument(
        "--out", metavar="DIR", help="output directory (default: runs/, or runs/PROFILE/ for smoke and paper)"
    )
    run.add_argument("--jobs", metavar="N", help="number of local workers (default: all available cores)")
    run.add_argument("--scheduler", metavar="ADDRESS", help="send independent tasks to this Dask scheduler")
    run.add_argument("--device", help="device for training: cpu (default), cuda or cuda:N")
    run.add_argument(
        "--force",
        action="store_true",
        help="as ./run_all.sh --force: also rewrite committed results that are within tolerance",
    )
    return parser


def _export_options(options: argparse.Namespace) -> None:
    """Pass the options to the library, and to the kernels, through environment variables."""
    for name in ENVIRONMENT_OPTIONS:
        if value := getattr(options, name):
            os.environ[f"LATENTPHYS_{name.upper()}"] = value
    if options.profile != "laptop" and not os.environ.get("LATENTPHYS_OUT"):
        os.environ["LATENTPHYS_OUT"] = str(paths.get_runs_directory() / options.profile)
    # Absolute paths remain valid if a notebook changes its working directory.
    os.environ["LATENTPHYS_OUT"] = str(paths.output())
    os.environ["LATENTPHYS_CACHE"] = str(paths.cache())


def _resolve_selection(options: argparse.Namespace, remaining_arguments: list[str]) -> dict[Path, Parameters]:
    """Return the selected notebooks and their parameter values."""
    for argument in remaining_arguments:
        if argument.startswith("-"):
            raise ValueError(f"unknown option {argument}; set a parameter with -p NAME VALUE")
    notebooks = select_notebooks(options.notebooks + remaining_arguments)
    return resolve_parameters(notebooks, options.profile, dict(options.p))


def _check_committed_selection(parameters: dict[Path, Parameters]) -> None:
    if any(parameters.values()):
        raise ValueError("the committed results are made with default parameters: choose another --out")
    if unlisted := sorted(parameters.keys() - set(list_project_notebooks())):
        raise ValueError(f"{unlisted[0].name} is not listed in notebooks/profiles.yml: choose another --out")


def _check_resources() -> None:
    """Raise an error now if the number of jobs, the device or the scheduler is unusable."""
    parallel.get_job_count()
    if os.environ.get("LATENTPHYS_SCHEDULER"):  # on a cluster, the workers have the devices
        if not importlib.util.find_spec("distributed"):
            raise ValueError("--scheduler needs Dask: pip install distributed")
        parallel.run(int, [])  # connects to the scheduler
    elif parallel.get_device_name() != "cpu":
        from latentphys._training.devices import get_device  # imports PyTorch

        get_device()


def _print_scorecard() -> None:
    from latentphys import claims  # imports pandas, which the command does not otherwise need

    table = claims.gather()
    print(f"\n{claims.count_verdicts(table).to_string()}\n")
    differences = table[(table["verdict"] == claims.DIFFERS) & (table["origin"] == "paper")]
    for row in claims.format_claims(differences).to_dict("records"):
        target = f"printed {row['printed']}" if row["printed"] else f"our threshold {row['threshold']}"
        print(
            f"differs: {row['notebook']}, {row['where']}: {row['statement']} ({target}, ours {row['ours']})"
        )
