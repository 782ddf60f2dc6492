"""Configurations from NumPy, HDF5, MATLAB and text files. docs/formats.md describes the layouts."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from latentphys import paths, storage
from latentphys._utils.files import name_file_in_errors
from latentphys._utils.memory import check_memory
from latentphys._utils.validation import (
    ArgumentTypeError,
    check_choice,
    check_instance,
    check_integer,
    check_real,
    describe_value,
    ensure_list,
)
from latentphys.spins._coding import Array, check_radians
from latentphys.spins._files import controls
from latentphys.spins._files.layout import MATRIX_AXES, arrange_configurations, reject_extra_column
from latentphys.spins._files.readers import is_stored_samples, read_content
from latentphys.spins._files.selection import (
    Block,
    are_numbered,
    describe_arrays,
    get_natural_key,
    select_blocks,
)
from latentphys.spins.samples import Kind, Samples, check_temperatures, join_samples

type Paths = str | Path | Sequence[str | Path]


def load_samples(
    path: Paths,
    temperatures: ArrayLike | Paths | None = None,
    kind: Kind | None = None,
    *,
    array: str | None = None,
    control: str | int | None = None,
    shape: int | Sequence[int] | None = None,
    period: float | None = None,
    realisations: str | ArrayLike | None = None,
) -> Samples:
    """Read the configurations of one lattice size from one or more files.

    Where a file has one plausible reading, no further argument is needed. Where it has several, the error
    lists them and names the argument that chooses one.

    Parameters
    ----------
    path : str, Path or sequence of them
        Files or patterns, such as ``"L16/T_*.npy"``. The formats are .npy, .npz, .h5, .hdf5, .mat and text
        (.txt, .csv, .tsv, .dat, also .gz and .xz). A pattern's files are read in natural order.
    temperatures : array_like, str or Path, optional
        The values of the control parameter, or a file of them. For several files, give one entry for each
        file or a pattern of as many files. By default they come from the file or from its name.
    kind : {"spins", "angles", "potts", "fields"}, optional
        What a site holds, as for `Samples`. The default is what `Samples.save` stored, or else "spins".
    array : str, optional
        The name of the array of configurations. It may also be a pattern, or an HDF5 group.
    control : str or int, optional
        The name of the control parameter: an array, a column, an attribute, or the prefix of a number in the
        name of the array, the file or its directory. An integer is the index of a column without a name.
    shape : int or sequence of int, optional
        The shape of one configuration. It unflattens rows, and identifies stacked matrices, one matrix in
        each file, and arrays whose last axis counts the samples.
    period : float, optional
        The value of a full turn, for angles that are not in radians, such as 360. It implies
        ``kind="angles"``.
    realisations : str or array_like, optional
        The labels of the disorder: a name, as for `control`, or one label for each configuration of one file,
        or one entry for each of several files.

    Returns
    -------
    Samples

    Raises
    ------
    FileNotFoundError
        If a name or a pattern matches no file.
    ValueError
        If a file is damaged or ambiguous, or the files hold several lattice sizes.

    See Also
    --------
    load_scan : Reads several lattice sizes at once.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> np.savez("run.npz", X=np.ones((6, 16)), energy=np.zeros((6, 2)), J=np.repeat([0.3, 0.4], 3))
    >>> samples = spins.load_samples("run.npz", array="X", control="J", shape=(4, 4))
    >>> samples.configurations.shape, samples.control
    ((6, 4, 4), 'J')
    """
    first, *others = load_scan(
        path,
        temperatures,
        kind,
        array=array,
        control=control,
        shape=shape,
        period=period,
        realisations=realisations,
    )
    if others:
        shapes = [samples.configurations.shape[1:] for samples in (first, *others)]
        raise ValueError(
            f"{path} holds the shapes {shapes}: load each lattice size by itself, choose one with `array`,"
            " or call load_scan"
        )
    return first


def load_scan(
    path: Paths,
    temperatures: ArrayLike | Paths | None = None,
    kind: Kind | None = None,
    *,
    array: str | None = None,
    control: str | int | None = None,
    shape: int | Sequence[int] | None = None,
    period: float | None = None,
    realisations: str | ArrayLike | None = None,
) -> list[Samples]:
    """Read configurations of any number of lattice sizes, in the form that `find_transitions` takes.

    Parameters
    ----------
    path, temperatures, kind, array, control, period, realisations
        As for `load_samples`.
    shape : int or sequence of int, optional
        As for `load_samples`, but -1 stands for the side L. With ``(-1, -1)``, rows of L² values become
        squares.

    Returns
    -------
    list of Samples
        One for each shape of a configuration, from the smallest up.

    Raises
    ------
    FileNotFoundError
        If a name or a pattern matches no file.
    ValueError
        If a file is damaged or ambiguous.

    Examples
    --------
    >>> import numpy as np
    >>> from latentphys import spins
    >>> for size in (4, 8):
    ...     np.save(f"L{size}_T2.5.npy", np.ones((10, size * size)))
    >>> [samples.configurations.shape for samples in spins.load_scan("L*_T2.5.npy", shape=(-1, -1))]
    [(10, 4, 4), (10, 8, 8)]
    """
    _check_options(kind, array, control, period)
    site_shape = (
        None if shape is None else tuple(check_integer("shape", length, -1) for length in ensure_list(shape))
    )
    if site_shape is not None and (not site_shape or 0 in site_shape):
        raise ValueError(f"shape must hold positive lengths, or -1 for the side, not {describe_value(shape)}")
    files = _expand_patterns(
        "path", path, needs_unique_order=_is_list(temperatures) or _is_list(realisations)
    )
    check_memory(sum(file.stat().st_size for file in files), f"{len(files):,} files")

    blocks, stored = _read_blocks(files, array, control, site_shape)
    control_name, control_values = _read_controls(files, blocks, temperatures, control, stored)
    labels = _read_realisations(files, blocks, realisations)
    _check_blocks_belong_together(blocks, control_values, is_chosen=array is not None)

    parts_by_shape: dict[tuple[int, ...], list[Samples]] = {}
    for block, values, label in zip(blocks, control_values, labels, strict=True):
        stored_samples = stored.get(block.path)
        default_kind: Kind = "angles" if period else stored_samples.kind if stored_samples else "spins"
        block_shape = site_shape or (stored_samples.configurations.shape[1:] if stored_samples else None)
        with _name_file(block.path):
            configurations, values = _arrange_block(block, check_temperatures(values), block_shape, period)
            samples = Samples(configurations, values, kind or default_kind, label, control_name)
        samples.sources = (str(block.path),)
        parts_by_shape.setdefault(samples.configurations.shape[1:], []).append(samples)
    return _join_sizes(list(parts_by_shape.values()), files[0], checks_angles=period is None)


def _check_options(kind: object, array: object, control: object, period: object) -> None:
    if kind is not None:
        check_choice("kind", kind, get_args(Kind))
    if array is not None:
        check_instance("array", array, str, "the name of an array")
    if control is not None:
        check_instance("control", control, (str, int, np.integer), "a name, or the index of a column")
    if period is not None:
        check_real("period", period, 0, exclude_minimum=True)
        if kind not in (None, "angles"):
            raise ValueError(f'period applies to kind="angles", not to {kind!r}')


@contextmanager
def _name_file(path: Path) -> Iterator[None]:
    """Add the file's name to the errors raised in the block."""
    with name_file_in_errors(path):
        try:
            yield
        except ValueError as error:
            raise ValueError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _is_pattern(value: object) -> bool:
    return isinstance(value, str | Path) and bool(set("*?") & set(str(value)))


def _is_list(value: object) -> bool:
    """Return whether `value` lists entries one by one, in an order that the user chose."""
    return isinstance(value, list | tuple | np.ndarray) and not all(map(_is_pattern, ensure_list(value)))


def _is_file_name(value: object) -> bool:
    return isinstance(value, str | Path) and not re.fullmatch(controls.NUMBER, str(value))


def _expand_patterns(argument: str, value: Any, needs_unique_order: bool = False) -> list[Path]:
    """Return the files that names and patterns stand for. A file that a pattern matches again is left out."""
    names = ensure_list(value) if isinstance(value, str | Path | list | tuple | np.ndarray) else []
    if not names or not all(isinstance(name, str | Path) for name in names):
        raise ArgumentTypeError(
            f"{argument} must be a file's name, a pattern or a list of them, not {describe_value(value)}"
        )
    files: dict[Path, Path] = {}
    for name in names:
        matches = sorted(paths.find_files(name, f", which {argument} names"), key=get_natural_key)
        if needs_unique_order and matches != sorted(matches):
            first, second = next((a, b) for a, b in zip(matches, sorted(matches), strict=True) if a != b)
            raise ValueError(
                f"the files of {name} have two plausible orders, {first.name} before {second.name} or"
                f" after it: give `{argument}` as a list of files, in the order of the other list"
            )
        for match in matches:
            if match.is_dir():
                raise ValueError(
                    f"{match} is a directory: give `{argument}` a pattern such as {match / '*.npy'}"
                )
            files.setdefault(match.resolve(), match)
    return list(files.values())


def _read_blocks(
    files: list[Path], array: str | None, control: str | int | None, shape: tuple[int, ...] | None
) -> tuple[list[Block], dict[Path, Samples]]:
    """Return the arrays of configurations, and the content of those files that `Samples.save` wrote."""
    common_directory = Path(os.path.commonpath([file.absolute().parent for file in files]))
    blocks = []
    stored = {}
    for file in files:
        with _name_file(file):
            if is_stored_samples(file):
                stored_samples = stored[file] = Samples(*storage.load(file, "samples"))
                metadata = {stored_samples.control: stored_samples.temperatures}
                if stored_samples.realisations is not None:
                    metadata["realisations"] = stored_samples.realisations
                blocks.append(Block(file, "", stored_samples.configurations, metadata, [file.name]))
                continue
            directories = file.absolute().parent.relative_to(common_directory).parts[::-1]
            for block in select_blocks(file, read_content(file), array, list(directories)):
                blocks.append(
                    block if isinstance(control, str | None) else _split_column(block, int(control))
                )
                reject_extra_column(blocks[-1].values, shape)
    return blocks, stored


def _split_column(block: Block, index: int) -> Block:
    """Move the column `index` of a table from the configurations to the metadata."""
    if block.values.ndim != MATRIX_AXES or not -block.values.shape[1] <= index < block.values.shape[1]:
        raise ValueError(f"control={index} is not a column of an array of shape {block.values.shape}")
    metadata = {controls.TEMPERATURE: block.values[:, index]}
    return replace(block, values=np.delete(block.values, index, axis=1), metadata=metadata)


def _read_controls(
    files: list[Path],
    blocks: list[Block],
    temperatures: Any,
    control: str | int | None,
    stored: dict[Path, Samples],
) -> tuple[str, controls.Reading]:
    """Return the name of the control parameter, and its values for each block."""
    name = (
        control
        if isinstance(control, str)
        else next((stored_samples.control for stored_samples in stored.values()), None)
    )
    if temperatures is None and name is None and control is None:
        return controls.infer_control(blocks)
    name = name or controls.TEMPERATURE
    if temperatures is None:
        return name, controls.read_named_values(blocks, name, "control")

    entries = (
        [temperatures] if len(files) == 1 and not _names_files(temperatures) else ensure_list(temperatures)
    )
    entries = [
        match
        for entry in entries
        for match in (_expand_patterns("temperatures", entry) if _is_file_name(entry) else [entry])
    ]
    values = [
        _read_temperature_file(entry) if _is_file_name(entry) else check_temperatures(entry)
        for entry in entries
    ]
    if len(values) == 1 < len(files) == values[0].size and _is_file_name(entries[0]):
        values = list(values[0].ravel())  # one file lists the temperatures of the others
    return name, _distribute_entries("temperatures", values, files, blocks)


def _names_files(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) == 1 and isinstance(value[0], str | Path)


def _read_temperature_file(name: str | Path) -> Array:
    path = paths.find(name, ", which temperatures names")
    with _name_file(path):
        arrays = read_content(path).arrays
        if len(arrays) != 1:
            raise ValueError(f"it must hold the temperatures alone, but has {describe_arrays(arrays)}")
    return next(iter(arrays.values()))


def _read_realisations(files: list[Path], blocks: list[Block], realisations: Any) -> Sequence[Array | None]:
    if realisations is None:
        return [block.metadata.get("realisations", block.metadata.get("realizations")) for block in blocks]
    if isinstance(realisations, str):
        return controls.read_named_values(blocks, realisations, "realisations")
    entries = [realisations] if len(files) == 1 else ensure_list(realisations)
    return _distribute_entries("realisations", entries, files, blocks)


def _distribute_entries(
    argument: str, entries: list[Any], files: list[Path], blocks: list[Block]
) -> list[Array]:
    """Return an entry for each block, given one for each file. A file's entry may list one for each batch."""
    if len(entries) != len(files):
        raise ValueError(f"unequal lengths: {len(files)} files and {len(entries)} entries of {argument}")
    blocks_by_file: dict[Path, list[Block]] = {}
    for block in blocks:
        blocks_by_file.setdefault(block.path, []).append(block)

    distributed = []
    for entry, (file, batches) in zip(map(np.asarray, entries), blocks_by_file.items(), strict=True):
        if len(batches) > 1 and argument == "temperatures" and controls.have_distinct_temperatures(batches):
            raise ValueError(f"{file}: its groups have temperatures of their own: leave the argument out")
        if len(batches) > 1 and entry.size not in (1, len(batches)):
            raise ValueError(
                f"{file}: {argument} needs one value, or one for each of its {len(batches)} arrays"
            )
        distributed += [entry] if len(batches) == 1 else list(np.broadcast_to(entry.ravel(), len(batches)))
    return distributed


def _arrange_block(
    block: Block, values: Array, shape: tuple[int, ...] | None, period: float | None
) -> tuple[Array, Array]:
    """Return the configurations of `block`, with angles in radians, and their control `values`."""
    configurations = arrange_configurations(block.values, shape, values)
    if period is not None:
        configurations = 2 * np.pi * (configurations / period % 1)
    has_point_axis = block.values.ndim > MATRIX_AXES and values.size == len(block.values) < len(
        configurations
    )
    if shape is not None and has_point_axis:
        values = values.ravel().repeat(len(configurations) // values.size)
    return configurations, values


def _check_blocks_belong_together(
    blocks: list[Block], control_values: controls.Reading, is_chosen: bool
) -> None:
    """Raise ValueError unless the arrays of each file are numbered batches or distinct points."""
    entries_by_file: dict[Path, list[tuple[Block, bytes]]] = {}
    for block, values in zip(blocks, control_values, strict=True):
        entries_by_file.setdefault(block.path, []).append((block, np.asarray(values).tobytes()))
    for file, entries in entries_by_file.items():
        batches = [block for block, _ in entries]
        are_distinct_points = len({values for _, values in entries}) == len(entries)
        if not (is_chosen or are_distinct_points or are_numbered(batches)):
            arrays = describe_arrays({block.name: block.values for block in batches})
            raise ValueError(f"{file}: expected one array of configurations, found {arrays}: give `array`")


def _join_sizes(
    sample_sets_by_size: list[list[Samples]], first_file: Path, checks_angles: bool
) -> list[Samples]:
    if len({sample_set.kind for sample_sets in sample_sets_by_size for sample_set in sample_sets}) > 1:
        raise ValueError(f"{first_file} and the other files were saved with different kinds: give `kind`")
    lattices = sorted(
        map(join_samples, sample_sets_by_size), key=lambda samples: samples.configurations[0].size
    )
    if checks_angles and lattices[0].kind == "angles":
        with _name_file(first_file):
            check_radians([samples.configurations for samples in lattices])
    return lattices
