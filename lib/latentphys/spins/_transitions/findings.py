"""What one analysis of one order parameter concludes, and the tables of tests that decide it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Nature = Literal["continuous", "first order", "BKT", "none", "inconclusive"]

REPEAT_ERRORS = 2  # two locations within this many combined errors are the same transition


class Estimate(NamedTuple):
    """A value with its standard error."""

    value: float
    error: float

    @property
    def low(self) -> float:
        """The value minus two errors."""
        return self.value - 2 * self.error

    @property
    def high(self) -> float:
        """The value plus two errors."""
        return self.value + 2 * self.error


UNKNOWN = Estimate(np.nan, np.nan)


class Test(NamedTuple):
    """One condition of a verdict, and the advice to give if it fails."""

    is_passed: bool | np.bool
    advice: str


@dataclass(frozen=True)
class Finding:
    """A transition, or a reason why the data cannot decide.

    With N = L^d sites, a continuous transition has the exponents y = 1 / (nu d) and x = 2 beta / (nu d).
    """

    nature: Nature
    location: Estimate = UNKNOWN
    estimator: str = "not located"  # what `location` was read from
    advice: str = ""
    y: Estimate = UNKNOWN
    x: Estimate = UNKNOWN

    @property
    def is_located(self) -> bool:
        """Whether the finding has a location."""
        return bool(np.isfinite(self.location.value))

    def repeats(self, other: Finding) -> bool:
        """Return whether the two findings agree in their location."""
        distance = abs(self.location.value - other.location.value)
        return bool(distance < REPEAT_ERRORS * np.hypot(self.location.error, other.location.error))


def get_first_failure(tests: Iterable[Test]) -> str:
    """Return the advice of the first test that fails, or the empty string if all pass."""
    return next((test.advice for test in tests if not test.is_passed), "")
