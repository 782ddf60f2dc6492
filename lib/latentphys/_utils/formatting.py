"""Formatting of measured values, and of labels in CSV files."""

import math
import re

from latentphys._utils.validation import check_array

SIGNIFICANT_DIGITS = 4  # of a value without an error
THOUSAND = 1000  # from here on, a value without an error is rounded to an integer
MAX_DECIMALS = 7  # beyond this, scientific notation is shorter

# A spreadsheet evaluates a cell that starts with one of these characters, unless it is that character alone
# or a plain number. Apostrophes in front are matched too, which makes the escaping reversible.
_FORMULA = re.compile(r"'*(?:[=@\t\r](?!\Z)|[+-](?!(?:[\d.]+(?:[eE/][+-]?\d+)?)?\Z))")


def format_measurement(value: float, error: float = 0.0) -> str:
    """Format a value with the number of digits that its error supports.

    Parameters
    ----------
    value : float
        The measured value.
    error : float, default 0
        Its error, which is shown with two significant digits. Zero, NaN and infinity are omitted.

    Returns
    -------
    str
        The value, followed by its error if there is one.

    Examples
    --------
    >>> from latentphys import claims
    >>> claims.format_measurement(2.26914, 0.00423)
    '2.2691 ± 0.0042'
    """
    value = float(check_array("value", value, shape=(), finite=False))
    error = float(check_array("error", error, shape=(), finite=False))
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:,.0f}" if abs(value) >= THOUSAND else f"{value:.{SIGNIFICANT_DIGITS}g}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    if decimals > MAX_DECIMALS:
        return f"{value:.{SIGNIFICANT_DIGITS}g} ± {error:.2g}"
    return f"{value:,.{decimals}f} ± {error:,.{decimals}f}"


def escape_formula[T](cell: T) -> T | str:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate. Other values are unchanged."""
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell


def unescape_formula[T](cell: T) -> T | str:
    """Invert `escape_formula`."""
    if isinstance(cell, str) and _FORMULA.match(cell):
        return cell.removeprefix("'")
    return cell
