"""The control parameter of a set of arrays, from the values beside them and the numbers in their names."""

import re

import numpy as np

from latentphys.spins._coding import Array
from latentphys.spins._files.columns import CONTROL_NAME
from latentphys.spins._files.selection import Block, describe_arrays

type Reading = list[Array]
"""The values of one parameter, with one array for each block."""

NUMBER = r"[-+]?(?:\d*\.\d+|\d+(?![.,p_]?\d))(?:[eE][-+]?\d+)?"  # not the 2 of 2,25 or 2p25
RANGE_END = r"(?![\d.]*(?:-|_?to_?|_)\d+\.\d)"  # not the start of 1.5-3.0
TEMPERATURE = "T"
TIME = "t"  # may be a temperature, but more often counts sweeps
HAMILTONIAN = "H"  # may be a field, but more often holds energies
PARAMETERS = (TEMPERATURE, "beta", "h", "mu", HAMILTONIAN, TIME)  # in order of preference
NAME_PATTERNS = {
    TEMPERATURE: r"(?:(?<![A-Z])T|(?<![A-Za-z])(?i:temps?|temperatures?))[ _=-]?",
    "beta": r"(?<![A-Za-z])(?i:beta)[ _=-]?",
    "mu": r"(?<![A-Za-z])(?i:mu)[ _=]?",
    TIME: r"(?<![A-Za-z])t[ _=-]?",
}
MIN_RUN_LENGTH = 4  # a scan repeats each value at least this often on average, or cycles through its values


def infer_control(blocks: list[Block]) -> tuple[str, Reading]:
    """Return the name and the values of the only plausible control parameter."""
    readings = {name: reading for name in PARAMETERS if (reading := _find_parameter(blocks, name))}
    if not readings:
        searched = describe_arrays(blocks[0].metadata) if blocks[0].metadata else "it"
        raise ValueError(
            f"{_find_block_without_control(blocks).path}: found no temperatures in {searched}, "
            "or in a name like T_2.5: give `temperatures`, or `control` with the parameter's name"
        )
    if TIME in readings and readings.keys() & {TEMPERATURE, "beta"}:
        del readings[TIME]

    varying = [name for name, reading in readings.items() if len(np.unique(_flatten_reading(reading))) > 1]
    candidates = varying or list(readings)
    plausible = [name for name in candidates if not _may_be_measured(name, readings[name])]
    if plausible and (
        not varying or all(_are_equivalent(readings[plausible[0]], readings[name]) for name in plausible)
    ):
        return (TEMPERATURE if plausible[0] == TIME else plausible[0]), readings[plausible[0]]

    options = " or ".join(
        f'control="{name}" ({_describe_reading(reading)})' for name, reading in readings.items()
    )
    doubt = "several parameters vary" if plausible else f"{candidates[0]} may be a time or an energy"
    raise ValueError(f"{blocks[0].path}: {doubt}. Give `temperatures`, or {options}")


def read_named_values(blocks: list[Block], name: str, argument: str) -> Reading:
    """Return the values called `name`, which the `argument` gave."""
    reading = []
    for block in blocks:
        values = block.metadata.get(name)
        if values is None:
            values = _find_value(block, name)
        if values is None:
            raise ValueError(
                f"{block.path}: {argument}={name!r} is not among {describe_arrays(block.metadata)},"
                f" nor in a name like {name}_2.5"
            )
        reading.append(values)
    return reading


def have_distinct_temperatures(blocks: list[Block]) -> bool:
    """Return whether the file itself gives its arrays different temperatures."""
    reading = _find_parameter(blocks, TEMPERATURE)
    return reading is not None and len({values.tobytes() for values in reading}) > 1


def _find_block_without_control(blocks: list[Block]) -> Block:
    return next(
        (block for block in blocks if all(_find_value(block, name) is None for name in PARAMETERS)), blocks[0]
    )


def _find_parameter(blocks: list[Block], name: str) -> Reading | None:
    """Return the values of a parameter, or None unless every block has them."""
    reading = []
    for block in blocks:
        if (values := _find_value(block, name)) is None:
            return None
        reading.append(values)
    return reading


def _find_value(block: Block, name: str) -> Array | None:
    """Return the array called `name`, or else the number that follows `name` in the block's labels."""
    matches = {key: values for key, values in block.metadata.items() if _standardise_name(key) == name}
    if matches:
        first, *others = sorted(matches.values(), key=lambda values: -values.size)
        if not all(np.allclose(np.unique(first)[[0, -1]], np.unique(other)[[0, -1]]) for other in others):
            raise ValueError(f"{block.path}: {describe_arrays(matches)} differ. Give `control` with one name")
        return first
    prefix = NAME_PATTERNS.get(name, rf"(?<![A-Za-z]){re.escape(name)}[ _=]?")
    for label in block.labels:
        numbers = {float(number) for number in re.findall(f"{prefix}{RANGE_END}({NUMBER})", label)}
        if len(numbers) > 1:
            raise ValueError(
                f"{block.path}: {label} has the values {sorted(numbers)} for {name}: give `temperatures`"
            )
        if numbers:
            return np.array(numbers.pop())
    return None


def _standardise_name(key: str) -> str:
    """Return the entry of PARAMETERS that an array's name stands for, or else that name."""
    name = key.rpartition("/")[2]
    if name == "arr_1" or (CONTROL_NAME.fullmatch(name) and name.lower().startswith("temp")):
        return TEMPERATURE
    return name.lower() if name.lower() in ("beta", "mu") else name


def _flatten_reading(reading: Reading) -> Array:
    return np.concatenate([values.ravel() for values in reading])


def _may_be_measured(name: str, reading: Reading) -> bool:
    """Return whether the values may be sweep counts or energies, and not those of a control parameter."""
    values = _flatten_reading(reading)
    if name == TIME and (values == np.rint(values)).all():
        return True
    if name not in (TIME, HAMILTONIAN) or all(array.size == 1 for array in reading):
        return False
    period = len(np.unique(values))
    is_cyclic = len(values) >= MIN_RUN_LENGTH * period and np.array_equal(values[period:], values[:-period])
    has_runs = len(values) >= MIN_RUN_LENGTH * (1 + np.count_nonzero(np.diff(values)))
    return not (is_cyclic or has_runs)


def _are_equivalent(first: Reading, second: Reading) -> bool:
    """Return whether two parameters determine each other, as T and beta do."""
    if any(a.size != b.size for a, b in zip(first, second, strict=True)):
        return False
    pairs = np.unique(np.column_stack([_flatten_reading(first), _flatten_reading(second)]), axis=0)
    return len(pairs) == len(np.unique(pairs[:, 0])) == len(np.unique(pairs[:, 1]))


def _describe_reading(reading: Reading) -> str:
    values = _flatten_reading(reading)
    return f"{values.min():g}" if values.min() == values.max() else f"{values.min():g} to {values.max():g}"
