"""Conversion between rational numbers and the integers that store them."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from latentphys.orbifolds._lattice.e8 import UNIT

MAX_COORDINATE = 1000  # keeps every product of two stored vectors within 64 bits
MAX_NUMBER_LENGTH = 20  # characters
FLOAT_TOLERANCE = 0.01  # in units of 1/UNIT; admits the rounding of float32, but not 0.333 for 1/3
# The smallest nonzero coordinate of any shift is 1/24, which is stored as 42. Integers below this value
# cannot be stored coordinates, and integers from this value on are not plausible as plain coordinates.
MIN_STORED_COORDINATE = UNIT // 24


class ExactNumber(Fraction):
    """A Fraction whose ``repr`` is ``1/3``, so that tuples of them print and export as vectors."""

    __slots__ = ()

    def __repr__(self) -> str:
        """Return the same string as ``str``."""
        return str(self)


def parse_rational(string: str, unit: int) -> int:
    """Return the rational number in `string`, such as ``"-5/12"``, in units of 1/`unit`."""
    message = f"{string[:30]!r} is not a rational number such as -5/12"
    if "e" in string.lower() or len(string) > MAX_NUMBER_LENGTH:  # 1e999999999 would exhaust the memory
        raise ValueError(message)
    try:
        value = Fraction(string.replace("\N{MINUS SIGN}", "-"))
    except ValueError, ZeroDivisionError:
        raise ValueError(message) from None
    if (value * unit).denominator != 1:
        raise ValueError(f"{string} is not a multiple of 1/{unit}; write it as an exact fraction")
    if abs(value) > MAX_COORDINATE:
        raise ValueError(f"{string} is beyond the limit of {MAX_COORDINATE}")
    return int(value * unit)


def convert_coordinate(value: object) -> int:
    """Return a Fraction, an integer, a float or a string such as ``"1/3"`` in units of 1/UNIT."""
    if isinstance(value, str | Fraction):
        return parse_rational(str(value), UNIT)
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise ValueError(f"{value!r:.30} is not a number")
    scaled = float(value) * UNIT
    if not math.isfinite(scaled) or abs(scaled - round(scaled)) > FLOAT_TOLERANCE:
        raise ValueError(f"{value} is not a multiple of 1/{UNIT}; write it as an exact fraction")
    if abs(scaled) >= MIN_STORED_COORDINATE * UNIT:
        raise ValueError(f"{value} looks like a count of 1/{UNIT}: pass those as one NumPy array of integers")
    return round(scaled)


def convert_to_fractions(vector: Iterable[int | np.integer], unit: int = UNIT) -> tuple[Fraction, ...]:
    """Return a vector that is stored in units of 1/`unit` as exact fractions."""
    return tuple(ExactNumber(int(value), unit) for value in vector)


def format_vector(vector: Iterable[int | np.integer]) -> str:
    """Return a vector that is stored in units of 1/UNIT as a string such as ``"1/3, 1/3, -2/3"``."""
    return ", ".join(map(str, convert_to_fractions(vector)))
