"""The arrays of a NumPy, HDF5, MATLAB or text file, by name."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentphys._utils.delimited import read_table
from latentphys._utils.memory import check_memory
from latentphys.spins._coding import Array
from latentphys.spins._files.columns import split_columns

MAX_TEXT_BYTES = 2**30
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".gz", ".xz")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
MIN_DATA_ROW_LENGTH = 4  # a line above the table with this many numbers is a damaged row, and no title


@dataclass
class Content:
    """The numeric `arrays` and HDF5 `attributes` of a file. Slashes in a name separate its groups."""

    arrays: dict[str, Array]
    attributes: dict[str, Array] = field(default_factory=dict)


def read_content(path: Path) -> Content:
    """Read a file in the format that its suffix names."""
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        return Content(_read_text(path))
    if suffix in HDF5_SUFFIXES:
        content = _read_hdf5(path)
    else:
        content = Content(_read_matlab(path) if suffix == ".mat" else _read_numpy(path))
    arrays = dict(item for name, array in content.arrays.items() for item in _expand_records(name, array))
    return Content(_select_numeric(arrays), _select_numeric(content.attributes))


def is_stored_samples(path: Path) -> bool:
    """Return whether `Samples.save` wrote the file."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        check_memory(sum(member.file_size for member in archive.infolist()), "its arrays")
        return {"header.npy", "0.npy"} <= set(archive.namelist())


def _select_numeric(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name: array for name, array in arrays.items() if array.dtype.kind in "biufc" and array.size}


def _join_name(group: str, name: str) -> str:
    return f"{group}/{name}".strip("/")


def _expand_records(name: str, array: Array) -> Iterator[tuple[str, Array]]:
    """Yield the fields of a record array. If all of them are scalars, they are the columns of a table."""
    if array.dtype.names is None:
        yield name, array
        return
    fields = _select_numeric({field_name: array[field_name] for field_name in array.dtype.names})
    if len(fields) > 1 and all(values.ndim == 1 for values in fields.values()):
        fields = split_columns(pd.DataFrame(fields), list(fields))
    for field_name, values in fields.items():
        yield _join_name(name, field_name or "sites"), values


def _read_numpy(path: Path) -> dict[str, Array]:
    check_memory(path.stat().st_size, "its arrays")
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {"": content} if isinstance(content, np.ndarray) else dict(content)
    except ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error:
        raise ValueError(
            "not a .npy, .npz, .h5, .mat, .txt or .csv file of numbers alone, or damaged"
        ) from None
    return {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}


def _read_text(path: Path) -> dict[str, Array]:
    cells = read_table(path, None, "row of numbers", MAX_TEXT_BYTES)
    column_count = cells.shape[1]
    title: list[str] = cells.attrs["title"]
    header = next((line for line in reversed(title) if line.strip(",;\t| ")), "")
    names: list[str] | None = re.findall(r"[^\s,;|\"#]+", header)
    if names is not None and len(names) not in (column_count, column_count - 1):
        names = None
    for number, line in enumerate(title, 1):
        words = re.findall(r"[^\s,;|\"]+", line)
        number_count = sum(bool(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", word)) for word in words)
        has_position_names = any(words[start : start + 4] == list("0123") for start in range(len(words)))
        if (
            not line.startswith("# ")
            and number_count >= column_count - 1 >= MIN_DATA_ROW_LENGTH
            and not has_position_names
        ):
            raise ValueError(f"line {number} holds other things than numbers")

    for column in cells.select_dtypes(exclude="number"):
        cells[column] = pd.to_numeric(cells[column], errors="coerce")
    # pandas writes the column positions as a numeric header, after an empty cell if it writes its index too.
    first_row = cells.iloc[0].dropna().to_numpy()
    is_complete = len(first_row) >= max(MIN_DATA_ROW_LENGTH, column_count - 1)
    if len(cells) > 1 and is_complete and np.array_equal(first_row, np.arange(len(first_row))):
        names = [str(position) for position in range(len(first_row))]
        cells = cells.iloc[1:]
    if len(incomplete := cells.index[cells.isna().to_numpy().any(axis=1)]):
        raise ValueError(f"line {incomplete[0]} does not hold {column_count} numbers, as the first does")
    return split_columns(cells, names)


def _read_matlab(path: Path) -> dict[str, Array]:
    import h5py
    from scipy.io import matlab

    if h5py.is_hdf5(path):  # version 7.3, in which HDF5 reverses MATLAB's axes
        return {name: array.T for name, array in _read_hdf5(path).arrays.items()}
    try:
        byte_count = 8.0 * sum(math.prod(shape) for _, shape, _ in matlab.whosmat(path))
    except (ValueError, IndexError, TypeError, OSError, matlab.MatReadError) as error:
        raise ValueError(f"not a MATLAB file, or damaged ({error})") from None
    check_memory(byte_count, "its arrays")
    return dict(_flatten_structure("", matlab.loadmat(path, simplify_cells=True)))


def _flatten_structure(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """Yield the arrays in nested MATLAB structures and cell arrays. Cells are numbered from 1."""
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim):
        value = {str(number): item for number, item in enumerate(value, 1)}
    if not isinstance(value, dict):
        yield name, np.asarray(value)
        return
    for key, item in value.items():
        if not key.startswith("__"):
            yield from _flatten_structure(_join_name(name, key), item)


def _read_hdf5(path: Path) -> Content:
    import h5py

    if not h5py.is_hdf5(path):
        raise ValueError("not an HDF5 file")
    with h5py.File(path, "r") as file:
        items = dict(_walk_group("", file, {file}))
        datasets = {
            name: item
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.shape is not None
        }
        check_memory(sum(dataset.nbytes for dataset in datasets.values()), "its arrays")
        for name, dataset in datasets.items():
            if dataset.is_virtual:
                _check_virtual_sources(name, dataset)
        attributes = {
            _join_name(name, key): np.asarray(value)
            for name, item in {"": file, **items}.items()
            for key, value in item.attrs.items()
        }
        return Content({name: np.asarray(dataset[()]) for name, dataset in datasets.items()}, attributes)


def _walk_group(prefix: str, group: Any, visited: set[Any]) -> Iterator[tuple[str, Any]]:
    """Yield every object once, following soft and external links. Real names take precedence over links."""
    import h5py

    for key in sorted(group, key=lambda key: isinstance(group.get(key, getlink=True), h5py.SoftLink)):
        name = _join_name(prefix, key)
        item = group.get(key)
        if item is None:
            raise ValueError(f"the link {name} points to a missing file or object")
        is_shared_scalar = isinstance(item, h5py.Dataset) and not item.ndim
        if item in visited and not is_shared_scalar:
            continue
        visited.add(item)
        yield name, item
        if isinstance(item, h5py.Group):
            yield from _walk_group(name, item, visited)


def _check_virtual_sources(name: str, dataset: Any) -> None:
    """Raise ValueError if a source is missing, for which HDF5 would silently give the fill value."""
    import h5py

    own_path = Path(dataset.file.filename)
    for source in dataset.virtual_sources():
        source_path = own_path if source.file_name == "." else own_path.parent / source.file_name
        if h5py.is_hdf5(source_path):
            with h5py.File(source_path, "r") as file:
                if source.dset_name in file:
                    continue
        raise ValueError(
            f"the virtual dataset {name} needs {source.dset_name} in {source_path}, which is missing"
        )
