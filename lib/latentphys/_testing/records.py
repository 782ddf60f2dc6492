"""The file record.json, which summarises every result of one notebook, and its comparison with a reference.

A record maps keys such as ``"figure loss"``, ``"table accuracy"`` and ``"claim 1, Fig. 2: ..."`` to entries.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

RECORD_NAME = "record.json"
RECORDED_DIGITS = 9
MAX_EXACT_INTEGER = 1e8  # a larger number may look like an integer only because it was rounded
MIN_TOLERANCE = 2e-8  # twice the largest relative error of rounding to RECORDED_DIGITS
ZERO_ROUNDING = 1e-12  # float64 error of an exact zero, relative to the largest number beside it
TARGET_NAMES = ("printed", "threshold")  # a claim's target is an input, so it never drifts

type Summary = dict[str, list[float] | str]
"""Lists of numbers and strings, under names such as ``"axes 0 lines y"``."""


class Entry(TypedDict):
    """The summary of one result, and how far it may differ from its reference."""

    tolerance: float  # relative to each number
    drift: float | None  # relative to the largest number of a list; replaces `tolerance` after long training
    slack: float  # absolute; added to the allowance for drift
    values: Summary


type Record = dict[str, Entry]


def create_entry(values: Summary, tolerance: float, drift: float | None = None, slack: float = 0) -> Entry:
    """Return the entry of one result. `slack` applies only together with `drift`."""
    return {"tolerance": tolerance, "drift": drift, "slack": slack if drift else 0, "values": values}


def round_for_record(values: Iterable[float]) -> list[float]:
    """Round `values` to `RECORDED_DIGITS` significant digits."""
    return [float(f"{value:.{RECORDED_DIGITS}g}") for value in values]


def read_record(path: Path) -> Record:
    """Read a record. A missing file gives an empty one."""
    record: Record = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return record


def format_record(record: Record) -> str:
    """Return `record` as JSON with one entry on each line, so that a diff shows which results changed."""
    lines = [f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in record.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def find_differences(entry: Entry, reference: Entry | None, *, allow_drift: bool) -> list[str]:
    """Return a message for each list or string in which `entry` departs from `reference`.

    `allow_drift` is false for the smoke profile, whose short float64 trainings agree between CPUs.
    """
    if reference is None:
        return ["no reference"]
    messages = []
    for name in sorted(entry["values"].keys() | reference["values"].keys()):
        actual = entry["values"].get(name)
        expected = reference["values"].get(name)
        if not (isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected)):
            if actual != expected:
                messages.append(f"{name} is {actual!r}, was {expected!r}")
            continue
        allowance = _compute_allowance(entry, name, np.array(expected, float), allow_drift)
        is_close = np.isclose(actual, expected, rtol=0, atol=allowance, equal_nan=True)
        if not is_close.all():
            index = np.flatnonzero(~is_close)[0]
            values = f"is {actual[index]}, was {expected[index]}"
            messages.append(f"{name}[{index}] {values} (allowed: ±{allowance[index]:.2g})")
    return messages


def _compute_allowance(
    entry: Entry, name: str, expected: NDArray[np.float64], allow_drift: bool
) -> NDArray[np.float64]:
    """Return how far each number of the list `name` may differ from `expected`."""
    magnitudes = np.abs(np.where(np.isfinite(expected), expected, 0))
    largest = magnitudes.max(initial=0)
    if allow_drift and entry["drift"] and name not in TARGET_NAMES:
        return np.full(len(expected), entry["drift"] * largest + entry["slack"])

    if f"{name} count" in entry["values"]:
        # The list holds block means, then block deviations. A mean may cancel, so both use their sum.
        means, deviations = magnitudes.reshape(2, -1)
        magnitudes = np.tile(means + deviations, 2)
    actual = np.array(entry["values"][name], float)
    is_integer = (np.round(expected) == expected) & (np.round(actual) == actual)
    is_exact = is_integer & (magnitudes < MAX_EXACT_INTEGER)
    allowance = max(entry["tolerance"], MIN_TOLERANCE) * magnitudes + ZERO_ROUNDING * max(largest, 1)
    return np.where(is_exact, 0, allowance)
