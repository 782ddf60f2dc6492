"""Names and column positions of the six oscillation parameters, and of the masses that have upper limits."""

from enum import IntEnum
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type ComplexArray = NDArray[np.complex128]
type BoolArray = NDArray[np.bool]
type IndexArray = NDArray[np.intp]

Ordering = Literal["normal", "inverted"]
Kind = Literal["dirac", "majorana"]
ORDERINGS: tuple[Ordering, ...] = get_args(Ordering)
KINDS: tuple[Kind, ...] = get_args(Kind)

QUANTITIES = ["sin2_theta12", "sin2_theta23", "sin2_theta13", "delta_cp", "dm2_21", "dm2_31"]
"""The six oscillation parameters. δ is in degrees and the mass-squared differences are in eV²."""

SUMMARY_COLUMNS = ["best", "minus", "plus", "low", "high"]
"""The best fit, the lower and upper 1σ errors, and the ends of the allowed range."""

LIMITED_MASSES = ["m_nu", "m_sum", "m_bb"]
"""The masses measured by β decay, by cosmology and by neutrinoless double β decay."""

FULL_TURN = 360
HALF_TURN = 180


class Quantity(IntEnum):
    """The column of each oscillation parameter in an array of shape (n, 6)."""

    THETA12 = 0
    THETA23 = 1
    THETA13 = 2
    DELTA = 3
    DM2_21 = 4
    DM2_31 = 5


MIXING_ANGLES = slice(Quantity.THETA12, Quantity.DELTA)
SPLITTINGS = slice(Quantity.DM2_21, Quantity.DM2_31 + 1)


def wrap_degrees(angles: FloatArray) -> FloatArray:
    """Return angles in degrees, reduced to [-180, 180)."""
    return (angles + HALF_TURN) % FULL_TURN - HALF_TURN
