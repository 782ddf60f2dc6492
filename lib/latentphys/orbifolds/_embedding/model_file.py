"""Model files in the orbifolder's text format."""

import functools
import re
import struct
from fractions import Fraction
from pathlib import Path

import numpy as np

from latentphys import paths
from latentphys._utils.files import write_atomically
from latentphys._utils.validation import check_boolean, check_path
from latentphys.orbifolds._embedding.models import MODEL_SHAPE, Models, check_models_type
from latentphys.orbifolds._embedding.notation import has_row_name, parse_row
from latentphys.orbifolds._geometry.geometry import ROW_COUNT
from latentphys.orbifolds._geometry.orbifolder_text import extract_geometry_name, read_lines, split_words
from latentphys.orbifolds._geometry.space_groups import normalise_geometry_name
from latentphys.orbifolds._lattice.e8 import DIMENSION, UNIT
from latentphys.orbifolds._lattice.rationals import parse_rational

MAX_FILE_BYTES = 8_000_000_000  # about ten million models
MAX_PRINTOUT_LINES = 100  # of a file without blocks, which holds one model
ROW_STRUCT = struct.Struct(f"{DIMENSION}i")
UNREADABLE_LABEL_PATTERN = re.compile(r"[\r\n]|\s//")
EMPTY_FILE_PREFIX = "# no models of "  # followed by the geometry, in the only line of such a file


@functools.lru_cache(maxsize=1 << 14)
def _parse_coordinate(word: str) -> int:
    return parse_rational(word, UNIT)


@functools.lru_cache(maxsize=64)  # zero rows and identified Wilson lines repeat
def _pack_row(text: str) -> bytes:
    words = parse_row(text) if "(" in text or "^" in text else split_words(text)
    numbers = list(map(_parse_coordinate, words))
    if len(numbers) != DIMENSION:
        raise ValueError(f"a shift or Wilson line has {DIMENSION} numbers, but this row has {len(numbers)}")
    return ROW_STRUCT.pack(*numbers)


@functools.lru_cache(maxsize=64)  # all entries but the label repeat
def _parse_entry(text: str) -> tuple[str, str]:
    """Return the keyword of a line ``Keyword: value``, in lower case and without spaces, and its value."""
    keyword, _, value = text.partition(":")
    keyword = "".join(split_words(keyword.lower()))
    if keyword == "spacegroup":
        return keyword, normalise_geometry_name(extract_geometry_name(value))
    return keyword, value.strip(" \t,;")


class _BlockParser:
    """The state of reading the blocks ``begin model`` ... ``end model`` of a file."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.packed_rows = bytearray()
        self.geometry_name = ""
        self.title_lines: list[str] = []  # the first lines before any block
        self.block_start = 0  # the line number of the open block's `begin model`, or 0 between blocks

    def parse_entry(self, number: int, text: str) -> None:
        """Process a line that is not a row of a model."""
        keyword, value = _parse_entry(text)
        if keyword == "beginmodel":
            self.check_block_is_closed()
            self.block_start = number
            self.labels.append(f"Model_{len(self.labels) + 1}")
        elif self.block_start:
            self._parse_block_entry(keyword, value, text)
        elif keyword in ("endmodel", "label") or (self.labels and not text.startswith("#")):
            raise ValueError(f"{text[:40]!r} stands outside 'begin model' ... 'end model'")
        elif len(self.title_lines) < MAX_PRINTOUT_LINES:
            self.title_lines.append(text)

    def check_block_is_closed(self) -> None:
        """Raise ValueError if the last block lacks its ``end model``."""
        if self.block_start:
            raise ValueError(f"the model begun at line {self.block_start} is cut off before its 'end model'")

    def _parse_block_entry(self, keyword: str, value: str, text: str) -> None:
        if keyword == "endmodel":
            self._close_block()
        elif keyword == "label":
            self.labels[-1] = value
        elif keyword == "spacegroup":
            self.geometry_name = self.geometry_name or value
            if value.lower() != self.geometry_name.lower():
                label = self.labels[-1]
                raise ValueError(f"model {label!r} belongs to {value}, earlier ones to {self.geometry_name}")
        elif keyword == "lattice":
            if value.lower() != "e8xe8":
                raise ValueError(f"the gauge lattice must be E8xE8, not {value}")
        elif keyword != "shiftsandwilsonlines" and not text.startswith("#"):
            raise ValueError(f"{text[:40]!r} is neither a row of numbers nor a supported section")

    def _close_block(self) -> None:
        row_count = len(self.packed_rows) // ROW_STRUCT.size - ROW_COUNT * (len(self.labels) - 1)
        if row_count != ROW_COUNT:
            remark = " (non-supersymmetric models are not supported)" if row_count == ROW_COUNT + 1 else ""
            raise ValueError(f"model {self.labels[-1]!r} has {row_count} rows instead of {ROW_COUNT}{remark}")
        self.block_start = 0


def _parse_file_without_blocks(lines: list[str], path: Path) -> Models:
    """Return no models for an empty list, or the one model of a print-out."""
    if not lines:
        return Models([], source=str(path))
    if len(lines) == 1 and lines[0].startswith(EMPTY_FILE_PREFIX):
        geometry_name, _, source = lines[0].removeprefix(EMPTY_FILE_PREFIX).partition(" from ")
        return Models(
            [], geometry_name=geometry_name.removeprefix("any geometry"), source=source or str(path)
        )
    first_rows = [index for index, line in enumerate(lines) if line.startswith("(") or has_row_name(line)]
    if not first_rows:
        raise ValueError("found no 'begin model'; is this a model file?")
    rows = [line for line in lines[first_rows[0] :] if not line.startswith("#")]
    # A list, since a file of one unnamed row is more likely truncated than a shift alone.
    return Models([row for row in rows if not row.endswith(":")], source=str(path))


def read_models(path: str | Path) -> Models:
    """Read a model file of the orbifolder.

    Parameters
    ----------
    path : str or pathlib.Path
        A UTF-8 file of ``begin model`` ... ``end model`` blocks of one geometry, of at most 8 GB. Title lines
        before the first block are skipped. A file without blocks may hold one model in the bracket notation
        that `Models` accepts.

    Returns
    -------
    Models
        The models with their labels and geometry. Their consistency is not tested; see `check_consistency`.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is damaged or uses an unsupported section. The message gives the line.

    Examples
    --------
    >>> from latentphys import orbifolds, paths
    >>> len(orbifolds.read_models(paths.data("orbifolds", "Z8-I_1_1_appendix_c.txt")))
    1
    """
    path = paths.find(check_path("path", path))
    parser = _BlockParser()
    for number, text in read_lines(path, MAX_FILE_BYTES):
        try:
            if parser.block_start and not text[0].isalpha() and text[0] != "#":
                parser.packed_rows += _pack_row(text)
            else:
                parser.parse_entry(number, text)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    try:
        parser.check_block_is_closed()
        if not parser.labels:
            return _parse_file_without_blocks(parser.title_lines, path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    vectors = np.frombuffer(parser.packed_rows, dtype=np.int32).reshape(-1, *MODEL_SHAPE)
    return Models(vectors, parser.labels, parser.geometry_name, str(path))


def write_models(models: Models, path: str | Path, overwrite: bool = False) -> None:
    """Write models in the format that the orbifolder and `read_models` read.

    Parameters
    ----------
    models : Models
        The models. An empty list is written as one comment line with its geometry and origin.
    path : str or pathlib.Path
        The file, which is written atomically.
    overwrite : bool, default False
        Whether to replace an existing file with other content.

    Raises
    ------
    FileExistsError
        If `path` has other content and `overwrite` is false.
    ValueError
        If a label contains a line break or a comment.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.write_models(orbifolds.draw_models("Z3_1_1", 2), "models.txt")
    >>> orbifolds.read_models("models.txt")
    Models(2 of Z3_1_1)
    """
    check_models_type(models)
    path = check_path("path", path)
    overwrite = check_boolean("overwrite", overwrite)
    if label := next(filter(UNREADABLE_LABEL_PATTERN.search, models.labels), None):
        raise ValueError(f"the label {label!r} holds a line break or a comment, and could not be read back")
    format_coordinate = functools.cache(lambda value: str(Fraction(value, UNIT)))
    header = (
        f"SpaceGroup:Geometry/Geometry_{models.geometry_name}.txt\nLattice:E8xE8\nShifts and Wilsonlines:"
    )
    with (
        write_atomically(path, overwrite) as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        if len(models) == 0:
            origin = f" from {' '.join(models.source.split())}" if models.source else ""
            file.write(f"{EMPTY_FILE_PREFIX}{models.geometry_name or 'any geometry'}{origin}\n")
        for label, vectors in zip(models.labels, models.vectors, strict=True):
            rows = "\n".join(" ".join(map(format_coordinate, row)) for row in vectors.tolist())
            file.write(f"begin model\nLabel:{label}\n{header}\n{rows}\nend model\n")
