"""Digests of the library's code and bundled data, so that no result of another version is reused."""

import functools
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel holds notebooks/ and data/ inside the package; a checkout holds them beside lib/.
ROOT_DIRECTORY = (
    PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "notebooks").is_dir() else PACKAGE_DIRECTORY.parents[1]
)
PAPER_PACKAGES = ("orbifolds", "spins", "neutrinos")
# No paper imports these, so editing them recompiles no kernel. Every other subpackage counts as shared.
APPLICATION_PACKAGES = ("report", "runner", "_cli", "_testing")
DIGEST_LENGTH = 16
_SHARED = ""
_NON_CODE_DIRECTORIES = ("__pycache__", "data", "notebooks")


class _FileState(NamedTuple):
    path: str
    size: int
    change_time_ns: int


type _Snapshot = tuple[_FileState, ...]


def compute_code_digest(module_name: str) -> str | None:
    """Return a digest of all code that a library module can import: the shared code and its own package.

    The result is None once that code has been edited under the running program, which may then hold
    either version.
    """
    scope = _get_scope(module_name)
    return _hash_if_unchanged(_snapshot_code(scope), _INITIAL_CODE[scope])


def compute_data_digest(module_name: str) -> str | None:
    """Return a digest of the data bundled with a module's paper, or None if it changed since start-up."""
    scope = _get_scope(module_name)
    return _hash_if_unchanged(_snapshot_data(scope), _INITIAL_DATA[scope])


def compute_library_digest() -> str | None:
    """Return a digest of the code of all three papers, or None if it changed since start-up."""
    paper_digests = [compute_code_digest(f"latentphys.{paper}") for paper in PAPER_PACKAGES]
    return None if None in paper_digests else "-".join(map(str, paper_digests))


def _get_scope(module_name: str) -> str:
    """Return "spins" for a name such as "latentphys.spins.samples", and `_SHARED` for a shared module."""
    subpackage = module_name.partition(".")[2].partition(".")[0]
    return subpackage if subpackage in PAPER_PACKAGES + APPLICATION_PACKAGES else _SHARED


def _snapshot_code(scope: str) -> _Snapshot:
    excluded = {*PAPER_PACKAGES, *APPLICATION_PACKAGES, *_NON_CODE_DIRECTORIES} - {scope}
    files = []
    for directory, subdirectories, names in os.walk(PACKAGE_DIRECTORY):
        skipped = excluded if directory == str(PACKAGE_DIRECTORY) else {"__pycache__"}
        subdirectories[:] = set(subdirectories) - skipped
        files += [os.path.join(directory, name) for name in names if name.endswith((".py", ".pyi"))]
    return _snapshot_files(files)


def _snapshot_data(scope: str) -> _Snapshot:
    if scope not in PAPER_PACKAGES:
        return ()
    files = []
    for directory, _, names in os.walk(ROOT_DIRECTORY / "data" / scope):
        files += [os.path.join(directory, name) for name in names if not name.startswith(".")]
    return _snapshot_files(files)


def _snapshot_files(files: list[str]) -> _Snapshot:
    states = []
    for file in sorted(files):
        try:
            status = os.stat(file)
        except FileNotFoundError:  # an editor's lock file is a dangling link
            continue
        states.append(_FileState(file, status.st_size, status.st_ctime_ns))
    return tuple(states)


def _hash_if_unchanged(current: _Snapshot, initial: _Snapshot) -> str | None:
    return _hash_files(current) if current == initial else None


@functools.cache
def _hash_files(snapshot: _Snapshot) -> str:
    digest = hashlib.sha256()
    for state in snapshot:
        path = Path(state.path)
        digest.update(f"{path.relative_to(ROOT_DIRECTORY)} {state.size}".encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()[:DIGEST_LENGTH]


_INITIAL_CODE = {scope: _snapshot_code(scope) for scope in (_SHARED, *PAPER_PACKAGES, *APPLICATION_PACKAGES)}
_INITIAL_DATA = {scope: _snapshot_data(scope) for scope in _INITIAL_CODE}
