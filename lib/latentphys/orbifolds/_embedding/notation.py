"""Shifts and Wilson lines in the notation of papers and of the orbifolder's print-out.

A row is 16 numbers, optionally in one or two brackets, such as ``(1/2, 1/2, 1/3, 0^5)(1/3, 0^7)``. An
exponent repeats an entry, and a number before a bracket multiplies it and the brackets after it. A model is
eight such lines, or any number of named ones, such as ``W5 = W6 = (...)(...)``.
"""

import re
from collections.abc import Iterable
from fractions import Fraction

from latentphys.orbifolds._geometry.geometry import ROW_COUNT, ROW_NAMES
from latentphys.orbifolds._geometry.orbifolder_text import split_words
from latentphys.orbifolds._lattice.e8 import DIMENSION, RANK, UNIT, IntArray
from latentphys.orbifolds._lattice.rationals import format_vector, parse_rational

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
SUBSCRIPTS_TO_DIGITS = str.maketrans("₁₂₃₄₅₆₇₈₉", "123456789")
SUPERSCRIPTS_TO_DIGITS = str.maketrans(SUPERSCRIPTS, "0123456789")
# Regular expressions and their replacements, which reduce LaTeX and typeset vectors to plain notation.
SIMPLIFICATIONS = [
    (r"\\left|\\right|\\[bB]igg?[lr]?|\\[,;! ]|[$~]", " "),
    (r"\\[td]?frac\s*(?:\{(\d+)\}|(\d))\s*(?:\{(\d+)\}|(\d))", r"\1\2/\3\4"),
    (r"[−–]\s*|-\s+", "-"),
    (r"\s*\^\s*\{?(\d+)\}?", r"^\1"),
    (r"\(\s*([-+]?[\d/.]+)\s*\)\^", r"\1^"),  # (1/2)^3
    (r"\)\s*['′]", ")"),  # a prime marks the second E8
]
BRACKET_PATTERN = re.compile(r"[\s,;]*([-+]?[\d/.]+)?\s*[(\[]([^()\[\]]*)[)\]][\s,;.]*")
ROW_NAME_PATTERN = re.compile(r"(?i)\s*([VW])[_{( ]*(\d?)[}) ]*=")


def parse_row(text: str) -> list[str]:
    """Return the entries of a row as strings of rational numbers, with repetitions and factors expanded."""
    text = re.sub(f"[{SUPERSCRIPTS}]+", lambda match: "^" + match[0].translate(SUPERSCRIPTS_TO_DIGITS), text)
    for pattern, replacement in SIMPLIFICATIONS:
        text = re.sub(pattern, replacement, text)
    if not re.search(r"[()\[\]]", text):
        return _expand_repetitions(text)
    if BRACKET_PATTERN.sub("", text):
        raise ValueError(f"{text.strip()[:80]!r} is not a row such as (1/2, 1/2, 1/3, 0^5)(1/3, 0^7)")

    brackets = BRACKET_PATTERN.findall(text)
    factor = Fraction(1)
    entries = []
    for factor_text, content in brackets:
        if factor_text:
            factor = Fraction(parse_rational(factor_text, UNIT), UNIT)
        words = _expand_repetitions(content)
        if len(brackets) > 1 and len(words) != RANK:
            raise ValueError(f"each E8 has {RANK} coordinates, but ({content.strip()}) has {len(words)}")
        entries += [str(factor * Fraction(parse_rational(word, UNIT), UNIT)) for word in words]
    return entries


def _expand_repetitions(text: str) -> list[str]:
    entries = []
    for word in split_words(text.replace("|", " ")):
        entry, caret, exponent = word.partition("^")
        if caret and not (exponent.isdecimal() and 0 < int(exponent[:9]) <= DIMENSION):
            raise ValueError(f"the exponent in {word[:30]!r} must be an integer from 1 to {DIMENSION}")
        entries += [entry] * (int(exponent) if caret else 1)
    return entries


def _split_row_names(line: str) -> tuple[list[int], str]:
    """Return the indices of the rows that `line` assigns to, and the text after the last equals sign."""
    rows = []
    line = line.translate(SUBSCRIPTS_TO_DIGITS)
    while match := ROW_NAME_PATTERN.match(line):
        name = match[1].upper() + match[2]
        name = "V1" if name == "V" else name
        if name not in ROW_NAMES:
            raise ValueError(f"{name} is not a row; the rows are {', '.join(ROW_NAMES)}")
        rows.append(ROW_NAMES.index(name))
        line = line[match.end() :]
    return rows, line


def has_row_name(line: str) -> bool:
    """Return whether `line` starts with an assignment such as ``V_1 =``."""
    return ROW_NAME_PATTERN.match(line.translate(SUBSCRIPTS_TO_DIGITS)) is not None


def parse_model(lines: Iterable[str]) -> list[list[str]]:
    """Return the rows of one model. Blank lines and headings, which end with a colon, are skipped.

    Unnamed rows are returned in order, except that a single one is the shift V1. Rows that are not named
    beside named ones are zero.
    """
    lines = [line for line in map(str.strip, lines) if line and not line.endswith(":")]
    if len(lines) == 1 and not has_row_name(lines[0]):
        lines = [f"V1 = {lines[0]}"]
    if not any(map(has_row_name, lines)):
        return [parse_row(line) for line in lines]

    named_rows: dict[int, list[str]] = {}
    for line in lines:
        rows, vector_text = _split_row_names(line)
        if not rows:
            raise ValueError(f"name all rows or none, but {line[:80]!r} has no name")
        for row in rows:
            if row in named_rows:
                raise ValueError(f"{ROW_NAMES[row]} is given twice")
            named_rows[row] = ["0"] * DIMENSION if vector_text.strip() == "0" else parse_row(vector_text)
    return [named_rows.get(row, ["0"] * DIMENSION) for row in range(ROW_COUNT)]


def format_model(vectors: IntArray) -> list[str]:
    """Return lines that `parse_model` reads: V1 and the other nonzero rows of one model of shape (8, 16)."""
    return [
        f"{name} = ({format_vector(row[:RANK])})({format_vector(row[RANK:])})"
        for name, row in zip(ROW_NAMES, vectors, strict=True)
        if row.any() or name == ROW_NAMES[0]
    ]
