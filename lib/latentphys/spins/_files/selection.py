"""The choice of the arrays that hold configurations, and of the values that belong to each."""

import fnmatch
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from latentphys.spins._coding import Array
from latentphys.spins._files.columns import CONTROL_NAME
from latentphys.spins._files.readers import Content

CONFIGURATION_NAME = re.compile(r"(^|/)(conf|spin|steps$)", re.IGNORECASE)  # spinmc writes "steps"
NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
MAX_LISTED_NAMES = 20


@dataclass
class Block:
    """One array of configurations.

    `metadata` holds the other arrays and attributes that apply to it, by their last name. `labels` are the
    strings in which a value may be written, as in ``T=2.25``: the array's name, the file's and its
    directories'.
    """

    path: Path
    name: str
    values: Array
    metadata: dict[str, Array]
    labels: list[str]


def get_natural_key(name: object) -> list[str | float]:
    """Return a sort key under which run_2 precedes run_10."""
    return [float(part) if index % 2 else part for index, part in enumerate(NUMBER.split(str(name)))]


def select_blocks(path: Path, content: Content, array: str | None, directories: list[str]) -> list[Block]:
    """Return the arrays of configurations in a file, in natural order."""
    names = _match_names(content, array) if array is not None else _infer_names(content)
    names.sort(key=get_natural_key)

    # A value applies to the arrays in and below its group. A group without configurations counts as its
    # parent.
    owners = {*names, *(str(parent) for name in names for parent in PurePosixPath(name).parents), "."}
    values_by_owner: dict[str, dict[str, Array]] = defaultdict(dict)
    selected = set(names)
    for name, values in (content.attributes | content.arrays).items():
        if name not in selected:
            location = PurePosixPath(name)
            owner = next(
                str(parent) for parent in location.parents or [PurePosixPath()] if str(parent) in owners
            )
            key = location.name if location.name not in values_by_owner[owner] else name
            values_by_owner[owner][key] = values

    blocks = []
    for name in names:
        metadata: dict[str, Array] = {}
        for owner in [*map(str, reversed(PurePosixPath(name).parents)), name or "."]:
            metadata |= values_by_owner[owner]
        blocks.append(Block(path, name, content.arrays[name], metadata, [name, path.name, *directories]))
    return blocks


def are_numbered(blocks: list[Block]) -> bool:
    """Return whether the names of the `blocks` differ only in their numbers, as those of batches do."""
    return len({re.sub(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", "0", block.name) for block in blocks}) == 1


def describe_arrays(arrays: dict[str, Array]) -> str:
    """Return the names and shapes of some arrays, for messages."""
    entries = [f"{name or 'the array'} {values.shape}" for name, values in arrays.items()]
    return ", ".join(entries[:MAX_LISTED_NAMES]) + ", ..." * (len(entries) > MAX_LISTED_NAMES) or "no numbers"


def _match_names(content: Content, array: str) -> list[str]:
    """Return the arrays that `array` names: exactly, as a pattern, by their last name, or by group."""
    array = array.strip("/")
    if array in content.arrays:
        return [array]
    for pattern in (array, f"*/{array}"):
        if names := [name for name in content.arrays if fnmatch.fnmatchcase(name, pattern)]:
            return names
    members = {name: values for name, values in content.arrays.items() if f"/{array}/" in f"/{name}"}
    if not members:
        raise ValueError(f"array={array!r} matches none of {describe_arrays(content.arrays)}")
    return _infer_names(Content(members))


def _infer_names(content: Content) -> list[str]:
    names = [
        name
        for name in content.arrays
        if not CONTROL_NAME.fullmatch(PurePosixPath(name).name) and name != "arr_1"
    ]
    if len(names) != 1:
        names = [name for name in names if content.arrays[name].squeeze().ndim > 1]
    if not names:
        raise ValueError(
            f"found no array of configurations among {describe_arrays(content.arrays)}: give `array`"
        )
    named_arrays = [name for name in names if CONFIGURATION_NAME.search(PurePosixPath(name).name)]
    return named_arrays or [name for name in names if CONFIGURATION_NAME.search(name)] or names
