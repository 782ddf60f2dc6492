"""NuFIT release files: tables of Δχ² over one, two or three oscillation parameters.

Each table, or projection, has a header line that names its columns and ends in ``Delta_chi^2``. The six
one-dimensional projections and that of θ23 and δ are read. The others, 97% of a file, are skipped.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, PPoly

from .oscillation_data import OscillationData
from .profiles import build_tabulated_profile, find_best_fit
from .quantities import FULL_TURN, QUANTITIES, SUMMARY_COLUMNS, FloatArray, Ordering

CHI2_HEADING = "Delta_chi^2"
# A part of each quantity's column heading. The last matches both Delta_m31 and Delta_m32.
HEADINGS = {
    "sin2_theta12": "theta12",
    "sin2_theta23": "theta23",
    "sin2_theta13": "theta13",
    "delta_cp": "Delta_CP/deg",
    "dm2_21": "Log10(Delta_m21",
    "dm2_31": "^2/[1e-3_eV^2]",
}
THETA23_DELTA = ("sin2_theta23", "delta_cp")
KATRIN_LIMIT = 0.45  # eV; the limit on m_nu in Table 1
DEFAULT_SIGMA = 2
MAX_RELEASE_CHARACTERS = 300_000_000
CHUNK_CHARACTERS = 1_000_000
MIN_SPLINE_POINTS = 4  # a cubic needs four
HEADER_LINE = re.compile(rf"^(?:#.*:)?(.*){re.escape(CHI2_HEADING)}[ \t]*$", re.MULTILINE)
NUMERIC_LINE = re.compile(r"\s*[-+.\d]")


class _Projection(NamedTuple):
    """The text of one table. `quantities` names its columns, other than Δχ²."""

    quantities: tuple[str, ...]
    header_line_number: int
    text: str


def read_release(file: IO[str]) -> OscillationData:
    """Return the data in an open NuFIT release file, with 2σ ranges and KATRIN's limit."""
    return _parse_projections(tuple(_extract_projections(file)))


def cut_profiles(data: OscillationData, sigma: float) -> OscillationData:
    """Return tabulated data with the ranges Δχ² < `sigma`²."""
    splines = {name: profile.spline for name, profile in data.tabulated.items()}
    return replace(
        _build_data(splines, sigma),
        m_nu_limit=data.m_nu_limit,
        limits=data.limits,
        theta23_delta_table=data.theta23_delta_table,
    )


def _read_chunks(file: IO[str]) -> Iterator[str]:
    """Yield the text of a file in chunks of complete lines."""
    character_count = 0
    while chunk := file.read(CHUNK_CHARACTERS) + file.readline(CHUNK_CHARACTERS):
        character_count += len(chunk)
        if character_count > MAX_RELEASE_CHARACTERS:
            raise ValueError(f"A NuFIT file is limited to {MAX_RELEASE_CHARACTERS:,} bytes.")
        yield chunk


def _extract_projections(file: IO[str]) -> list[_Projection]:
    """Return the projections that enter χ², without holding the others in memory."""
    projections: list[_Projection] = []
    is_collecting = False
    line_number = 1
    for chunk in _read_chunks(file):
        leading_text, *headers_and_bodies = _split_at_headers(chunk)
        if is_collecting:
            projections[-1] = projections[-1]._replace(text=projections[-1].text + leading_text)
        line_number += leading_text.count("\n")
        for header, body in zip(headers_and_bodies[::2], headers_and_bodies[1::2], strict=True):
            quantities = tuple(map(_identify_quantity, header.lstrip("#").split()))
            is_collecting = len(quantities) == 1 or quantities == THETA23_DELTA
            if is_collecting:
                projections.append(_Projection(quantities, line_number, body))
            line_number += body.count("\n")
    return projections


def _split_at_headers(chunk: str) -> list[str]:
    """Return the text before the first header, then the headings and the following text of each header."""
    segments = []
    start = 0
    position = chunk.find(CHI2_HEADING)  # far faster than applying HEADER_LINE to every line
    while position >= 0:
        line_start = chunk.rfind("\n", 0, position) + 1
        if header := HEADER_LINE.match(chunk, line_start):
            segments += [chunk[start:line_start], header[1]]
            start = header.end()
        position = chunk.find(CHI2_HEADING, max(start, position + 1))
    return [*segments, chunk[start:]]


def _identify_quantity(heading: str) -> str:
    return next((name for name, keyword in HEADINGS.items() if keyword in heading), heading)


@lru_cache(4)
def _parse_projections(projections: tuple[_Projection, ...]) -> OscillationData:
    splines: dict[str, PPoly] = {}
    for name in QUANTITIES:
        matches = [projection for projection in projections if projection.quantities == (name,)]
        if len(matches) != 1:
            raise ValueError(f"The file must have one χ² profile of {name} alone, but has {len(matches)}.")
        try:
            values, chi2 = _parse_rows(matches[0]).T
            splines[name] = _interpolate_profile(name, _convert_units(name, values, splines), chi2)
        except ValueError as error:
            raise ValueError(f"Profile of {name} at line {matches[0].header_line_number}: {error}") from None
    joint = next((projection for projection in projections if projection.quantities == THETA23_DELTA), None)
    table = None if joint is None else _build_theta23_delta_table(_parse_rows(joint))
    return replace(_build_data(splines, DEFAULT_SIGMA), theta23_delta_table=table)


def _parse_rows(projection: _Projection) -> FloatArray:
    """Return the rows of a projection. Blank lines, comments and text after the last row are ignored."""
    lines = projection.text.splitlines()
    while lines and not NUMERIC_LINE.match(lines[-1]):
        lines.pop()
    column_count = len(projection.quantities) + 1
    rows = []
    for line_number, line in enumerate(lines, projection.header_line_number):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            row = [float(field) for field in fields]
        except ValueError:
            row = []
        if len(row) != column_count or not np.isfinite(sum(row)):
            raise ValueError(f"Line {line_number} must have {column_count} numbers, but is {line[:80]!r}.")
        rows.append(row)
    return np.reshape(rows, (-1, column_count))


def _convert_units(name: str, values: FloatArray, splines: dict[str, PPoly]) -> FloatArray:
    """Return a column in the units of QUANTITIES. For dm2_31, `splines` must already hold dm2_21."""
    if name == "dm2_21":
        return np.power(10, values)
    if name == "dm2_31":  # NuFIT tabulates Δm²32 for inverted ordering, where the values are negative
        return values / 1000 + (values < 0) * find_best_fit(splines["dm2_21"])
    return values


def _interpolate_profile(name: str, values: FloatArray, chi2: FloatArray) -> PPoly:
    """Return a cubic spline through a profile, measured from its lowest entry."""
    if len(values) < MIN_SPLINE_POINTS:
        raise ValueError(f"It has only {len(values)} rows. Is the file truncated?")
    if not (np.diff(values) > 0).all():
        raise ValueError("The values in its first column must increase from row to row.")
    chi2 = chi2 - chi2.min()
    is_complete_circle = name == "delta_cp" and _covers_full_turn(values)
    if not is_complete_circle and min(chi2[0], chi2[-1]) < DEFAULT_SIGMA**2:
        raise ValueError(f"It ends before Δχ² reaches {DEFAULT_SIGMA**2}. Is the file truncated?")
    if name != "delta_cp":
        return CubicSpline(values, chi2)
    # Releases 2.0 to 4.1 tabulate δ from -180° to 360°, and later ones to 180°. Close the first turn.
    in_first_turn = values < values[0] + FULL_TURN
    closed_values = np.append(values[in_first_turn], values[0] + FULL_TURN)
    closed_chi2 = np.append(chi2[in_first_turn], chi2[0])
    return CubicSpline(closed_values, closed_chi2, bc_type="periodic")


def _covers_full_turn(delta: FloatArray) -> bool:
    """Return whether at most one grid step separates the last δ from the first plus 360°."""
    return bool(delta[-1] + np.diff(delta).max() >= delta[0] + FULL_TURN)


def _build_theta23_delta_table(rows: FloatArray) -> pd.DataFrame | None:
    """Return rows (sin²θ23, δ, Δχ²) as a grid over one turn of δ, or None with a warning if it has gaps."""
    long_table = pd.DataFrame(rows, columns=[*THETA23_DELTA, "chi2"])
    table = long_table.groupby(list(THETA23_DELTA))["chi2"].min().unstack()
    delta = table.columns.to_numpy(float)
    if min(table.shape) < MIN_SPLINE_POINTS or table.isna().any(axis=None) or not _covers_full_turn(delta):
        message = "The θ23–δ table of this NuFIT file is incomplete, so χ² is the sum of the six profiles."
        warnings.warn(message, stacklevel=2)
        return None
    table = table.loc[:, delta < delta[0] + FULL_TURN]
    return pd.DataFrame(table.to_numpy() - table.to_numpy().min(), table.index, table.columns)


def _build_data(splines: dict[str, PPoly], sigma: float) -> OscillationData:
    profiles = {}
    for name, spline in splines.items():
        try:
            profiles[name] = build_tabulated_profile(spline, sigma)
        except ValueError as error:
            raise ValueError(f"{name} at sigma={sigma:g}: {error}") from None
    table = pd.DataFrame([profile.row for profile in profiles.values()], QUANTITIES, SUMMARY_COLUMNS)
    ordering: Ordering = "normal" if profiles["dm2_31"].summary.best > 0 else "inverted"
    return OscillationData(ordering, table, KATRIN_LIMIT, tabulated=profiles)
