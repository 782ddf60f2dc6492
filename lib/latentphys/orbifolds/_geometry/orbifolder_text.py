"""The lexical rules that the orbifolder's geometry files and model files share."""

import re
from collections.abc import Iterator
from pathlib import Path

LABEL_PATTERN = re.compile(r"(?i)\s*label\s*:")
UNDECODED_BYTE_PATTERN = re.compile(r"[\udc80-\udcff]")  # as the error handler "surrogateescape" maps them
PADDING_CHARACTERS = " \t\n,;\N{NO-BREAK SPACE}\x1a"  # the last is the end-of-file mark of DOS


def extract_geometry_name(path: str) -> str:
    """Return the name in a path such as ``"Geometry/Geometry_Z8-I_1_1.txt"``."""
    return re.sub(r"(?i)^.*[/\\]|geometry_|\.txt$", "", path.strip())


def read_lines(path: Path, max_bytes: int) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that holds more than a ``//`` comment or separators."""
    if path.stat().st_size > max_bytes:
        raise ValueError(f"{path}: a file of this kind is limited to {max_bytes:,} bytes")
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, start=1):
            if "//" in line:  # within a label, // starts a comment only after whitespace
                line = re.split(r"\s//" if LABEL_PATTERN.match(line) else "//", line)[0]
            if not line.isascii() and UNDECODED_BYTE_PATTERN.search(line):
                raise ValueError(f"{path}, line {number}: this is not UTF-8 text; save the file as UTF-8")
            if text := line.strip(PADDING_CHARACTERS):
                yield number, text


def split_words(text: str) -> list[str]:
    """Split `text` at whitespace, commas and semicolons."""
    return text.replace(",", " ").replace(";", " ").split()
