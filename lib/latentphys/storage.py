"""One file format for everything that is stored: a versioned ``.npz`` archive without pickles.

The member ``header`` is JSON with the format version, the kind of content and the value's structure.
The value's arrays are the members ``0``, ``1``, and so on.
"""

import functools
import json
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from latentphys._utils.digests import PACKAGE_DIRECTORY
from latentphys._utils.files import write_atomically
from latentphys._utils.memory import check_memory
from latentphys._utils.serialisation import decode_value, encode_value, hash_encoded
from latentphys._utils.validation import ArgumentTypeError, check_boolean, check_instance, check_path

__all__ = ["load", "save"]

FORMAT = 1


def save(path: str | Path, kind: str, value: object, overwrite: bool = False, compress: bool = True) -> None:
    """Write a value to one file, atomically.

    Parameters
    ----------
    path : str or Path
        The destination. No suffix is added, and missing directories are created.
    kind : str
        A name for the content, which `load` verifies.
    value : object
        Any nesting of lists, tuples, dicts, None, strings, numbers, fractions, NumPy arrays, pandas objects
        and latentphys's own result types. An instance of a subclass, such as an ``OrderedDict``, is stored
        as its base class.
    overwrite : bool, default False
        Whether to replace a file with different content. Saving the same content again is always allowed.
    compress : bool, default True
        Whether to compress the arrays.

    Raises
    ------
    FileExistsError
        If `path` has different content and `overwrite` is false.
    TypeError
        If `value` contains an unsupported type, such as a function, a set or a masked array.

    Examples
    --------
    >>> from latentphys import storage
    >>> storage.save("scan.npz", "scan", {"sizes": (8, 16), "Tc": 2.27})
    >>> storage.load("scan.npz", "scan")
    {'sizes': (8, 16), 'Tc': 2.27}
    """
    path = check_path("path", path)
    check_instance("kind", kind, str)
    overwrite = check_boolean("overwrite", overwrite)
    write_archive = np.savez_compressed if check_boolean("compress", compress) else np.savez
    try:
        structure, arrays = encode_value(value)
    except TypeError as error:
        raise ArgumentTypeError(f"value: {error}") from None

    header = json.dumps({"format": FORMAT, "kind": kind, "value": structure})
    members: dict[str, Any] = {"header": np.frombuffer(header.encode(), np.uint8)}
    members |= {str(index): array for index, array in enumerate(arrays)}
    with write_atomically(path, overwrite, _have_equal_members) as temporary, temporary.open("wb") as file:
        write_archive(file, allow_pickle=False, **members)


def load(path: str | Path, kind: str) -> Any:
    """Read the value that `save` wrote, in this or any earlier release.

    Parameters
    ----------
    path : str or Path
        The file.
    kind : str
        The name of the content, as it was given to `save`.

    Returns
    -------
    object
        The stored value.

    Raises
    ------
    FileNotFoundError
        If the file does not exist.
    ValueError
        If the file is damaged, holds another kind of content, has a newer format, or exceeds the memory.

    Examples
    --------
    >>> from latentphys import storage
    >>> storage.save("Tc.npz", "estimate", 2.27)
    >>> storage.load("Tc.npz", "estimate")
    2.27
    """
    path = check_path("path", path)
    check_instance("kind", kind, str)
    with path.open("rb") as file:
        try:
            return _read_archive(file, kind)
        except Exception as error:  # zipfile, zlib and NumPy report damage with a dozen exception types
            raise ValueError(f"cannot read {path} as latentphys {kind}: {error}") from error


def load_entry(path: Path, kind: str) -> Any | None:
    """Return a cache entry or checkpoint, or None if it is absent or damaged and must be recomputed."""
    try:
        return load(path, kind)
    except OSError, ValueError:
        return None


def save_entry(path: Path, kind: str, value: object, compress: bool = False) -> None:
    """Store a cache entry or checkpoint. If its directory is full or read-only, warn and continue."""
    try:
        save(path, kind, value, overwrite=True, compress=compress)
    except OSError as error:
        _warn_once(f"results are not cached: cannot write to {path.parent} ({error.strerror or error})")


def compute_digest(value: object) -> str:
    """Return a hexadecimal digest of any value that `save` accepts. It is stable across releases."""
    return hash_encoded(encode_value(value))


@functools.cache
def _warn_once(message: str) -> None:
    """Warn once per message. Python's own filter forgets a warning whenever a library changes the filters."""
    warnings.warn(message, skip_file_prefixes=(str(PACKAGE_DIRECTORY),), stacklevel=2)


def _read_archive(file: IO[bytes], kind: str) -> Any:
    with zipfile.ZipFile(file) as archive:
        check_memory(sum(member.file_size for member in archive.infolist()), "its arrays")
    members = np.lib.npyio.NpzFile(file, allow_pickle=False)
    if "header" not in members:
        raise ValueError("it was not written by latentphys")
    header = json.loads(members["header"].tobytes())
    if header["format"] > FORMAT:
        raise ValueError(f"its format {header['format']} needs a newer latentphys")
    if header["kind"] != kind:
        raise ValueError(f"it holds {header['kind']}")
    return decode_value(header["value"], lambda index: members[str(index)])


def _have_equal_members(existing: Path, new: Path) -> bool:
    """Compare two archives by their members' names, sizes and CRCs, which do not depend on compression."""
    try:
        with zipfile.ZipFile(existing) as archive:
            is_intact = archive.testzip() is None
    except Exception:  # not an archive, or damaged; see `load`
        return False
    return is_intact and _list_members(existing) == _list_members(new)


def _list_members(path: Path) -> list[tuple[str, int, int]]:
    with zipfile.ZipFile(path) as archive:
        return [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]
