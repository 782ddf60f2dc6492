"""Where input files are found and where results are written."""

import functools
import glob
import os
import re
from pathlib import Path

from latentphys._utils.digests import PACKAGE_DIRECTORY, ROOT_DIRECTORY
from latentphys._utils.tracking import record_path
from latentphys._utils.validation import check_instance, check_path

__all__ = ["cache", "data", "find", "output"]

PACKAGE = PACKAGE_DIRECTORY
ROOT = ROOT_DIRECTORY
# The first digit of a notebook's name identifies its paper.
PAPERS = {"1": "orbifolds", "2": "spins", "3": "neutrinos"}
# File systems allow 255 bytes; the rest is left for suffixes.
MAX_FILE_NAME_BYTES = 200
WILDCARD = re.compile(r"[*?]")
UNSAFE_FILE_NAME_CHARACTER = re.compile(r"^\.|[/\\%\x00-\x1f]")


def data(*parts: str) -> Path:
    """Return the path of a bundled file or directory.

    Parameters
    ----------
    *parts : str
        The components of the path below ``data/``.

    Returns
    -------
    Path
        An absolute path, in the checkout or in the installed package.

    Examples
    --------
    >>> from latentphys import paths
    >>> paths.data("neutrinos", "oscillation.csv").is_file()
    True
    """
    return ROOT.joinpath("data", *(check_path("parts", part) for part in parts))


def output() -> Path:
    """Return the output directory, which receives figures, result tables and executed notebooks.

    Returns
    -------
    Path
        ``LATENTPHYS_OUT`` if it is set. Otherwise ``runs/`` of the checkout when the working directory is
        inside it, and ``runs/`` of the working directory elsewhere.

    Examples
    --------
    >>> from latentphys import paths
    >>> paths.output().is_absolute()
    True
    """
    return Path(os.environ.get("LATENTPHYS_OUT") or get_runs_directory()).expanduser().resolve()


def cache() -> Path:
    """Return the cache directory, which all profiles share and which is safe to delete.

    Returns
    -------
    Path
        ``LATENTPHYS_CACHE`` if it is set, and otherwise ``cache/`` inside the default output directory.

    Examples
    --------
    >>> from latentphys import paths
    >>> paths.cache().is_absolute()
    True
    """
    return Path(os.environ.get("LATENTPHYS_CACHE") or get_runs_directory() / "cache").expanduser().resolve()


def find(name: str | Path, advice: str = "") -> Path:
    """Return the path of a user's input file.

    A relative name is searched for in the working directory first. If it is not there, it may be in the
    output directory or, when working inside the checkout, in its root or in ``notebooks/``.

    Parameters
    ----------
    name : str or Path
        The name of the file, or a pattern with the wildcards ``*`` and ``?`` that matches exactly one file.
    advice : str, optional
        Appended to the message if no file is found.

    Returns
    -------
    Path
        The file.

    Raises
    ------
    FileNotFoundError
        If there is no such file. The message lists the directories that were searched.
    ValueError
        If `name` is a directory, matches several files, or is found in two of the other directories.

    Examples
    --------
    >>> from latentphys import paths
    >>> paths.find(paths.data("neutrinos", "oscil*.csv")).name
    'oscillation.csv'
    """
    files = find_files(name, advice)
    if len(files) > 1:
        raise ValueError(f"{name} matches {len(files)} files, but one is expected")
    return files[0]


def find_files(name: str | Path, advice: str = "") -> list[Path]:
    """Return the sorted files that match a name or a pattern. See `find` for the search and the errors."""
    path = check_path("name", name)
    check_instance("advice", advice, str)
    working_directory, *other_directories = get_search_directories()
    if files := _match_files(path, working_directory):
        return files
    if path.is_absolute():
        other_directories = []
    matches = [files for directory in other_directories if (files := _match_files(path, directory))]
    if len(matches) > 1:
        raise ValueError(f"{name} could be {matches[0][0]} or {matches[1][0]}: give its full path")
    if not matches:
        candidates = [directory / path for directory in (working_directory, *other_directories)]
        raise _create_missing_file_error(candidates, advice)
    return matches[0]


def get_search_directories() -> list[Path]:
    """Return the directories in which `find` searches, starting with the working directory, ``Path()``."""
    working_directory = Path.cwd()
    others = [output()]
    if working_directory.is_relative_to(ROOT):
        others += [ROOT, ROOT / "notebooks"]  # JupyterLab opens in the root, and its kernels in notebooks/
    return [Path(), *(directory for directory in dict.fromkeys(others) if directory != working_directory)]


def get_runs_directory() -> Path:
    """Return ``runs/`` of the checkout when working inside it, and otherwise of the working directory."""
    working_directory = Path.cwd()
    return (ROOT if working_directory.is_relative_to(ROOT) else working_directory) / "runs"


def get_results_path(*parts: str) -> Path:
    """Return a path below ``data/results/`` of the output directory."""
    return output().joinpath("data", "results", *parts)


def get_user_output_directory() -> Path:
    """Create and return the directory for a user's files: the output directory, but never the checkout."""
    directory = ROOT / "runs" if output() == ROOT else output()
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def get_user_output_path(name: str) -> Path:
    """Return the path of a file directly inside the user's output directory, whatever `name` contains."""
    return get_user_output_directory() / escape_file_name(name)


def escape_file_name(name: str) -> str:
    """Return `name` as one file name: separators, control characters and a leading dot are encoded."""
    check_instance("name", name, str)
    escaped_name = UNSAFE_FILE_NAME_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", name)
    if not 0 < len(escaped_name.encode()) <= MAX_FILE_NAME_BYTES:
        raise ValueError(f"a file name needs 1 to {MAX_FILE_NAME_BYTES} bytes, got {name!r}")
    return escaped_name


def get_paper_name(notebook: str) -> str:
    """Return the package of the paper that a notebook belongs to, or "overview"."""
    return PAPERS.get(notebook[:1], "overview")


def _match_files(path: Path, directory: Path) -> list[Path]:
    """Return the files that `path` matches in one directory. An exact name takes precedence."""
    candidate = directory / path
    record_path(candidate)
    if candidate.exists():
        return [] if candidate.is_dir() else [candidate]
    if not WILDCARD.search(str(path)):
        return []
    record_path(candidate.parent)
    pattern = str(path).replace("[", "[[]")  # brackets are common in file names, so they are literal
    matches = [directory / match for match in sorted(glob.glob(pattern, root_dir=directory))]
    return [match for match in matches if not match.is_dir()]


def _create_missing_file_error(candidates: list[Path], advice: str) -> Exception:
    error: Exception
    if directories := [candidate for candidate in candidates if candidate.is_dir()]:
        error = ValueError(f"{directories[0]} is a directory: give a file, or a pattern for the files in it")
    else:
        searched = ", ".join(dict.fromkeys(str(candidate.parent.absolute()) for candidate in candidates))
        error = FileNotFoundError(f"there is no file {candidates[0].name!r} in {searched}{advice}")
    # IPython shows these lines in place of the traceback. A partial, unlike a lambda, can be pickled.
    vars(error)["_render_traceback_"] = functools.partial(list, [f"{type(error).__name__}: {error}"])
    return error
