"""Validation of the arguments of public functions.

Each ``check_*`` function takes the argument's name and its value, and returns the value in its canonical
type. Otherwise it raises an error that names the argument.
"""

import difflib
import math
import numbers
import os
import reprlib
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Shape = tuple[int | str | None, ...]
"""The expected length of each axis. A string, such as ``"n"``, or None stands for any length."""

# For each kind of target dtype, the kinds of input that convert to it, and their name in messages.
_ACCEPTED_KINDS = {
    "b": ("b", "booleans"),
    "i": ("iuf", "integers"),
    "u": ("iuf", "integers"),
    "f": ("iuf", "real numbers"),
    "c": ("iufc", "numbers"),
}


class ArgumentTypeError(TypeError, ValueError):
    """An argument has the wrong type. It is also a ValueError, so that one clause catches all bad input."""


def describe_value(value: object) -> str:
    """Return a short, single-line description of `value` for an error message."""
    if hasattr(value, "shape") and not isinstance(value, np.generic | type):
        return f"{type(value).__name__} of shape {value.shape}"
    return " ".join(reprlib.repr(value).split())


def check_integer(name: str, value: object, minimum: int = 0, maximum: float = math.inf) -> int:
    """Return `value` as an int from `minimum` to `maximum`. Integral floats, such as 1e5, are accepted."""
    bounds = f"from {minimum} to {maximum:,}" if maximum < math.inf else f"of at least {minimum}"
    message = f"{name} must be an integer {bounds}, not {describe_value(value)}"
    if not _is_real_number(value):
        raise ArgumentTypeError(message)
    number = cast("float", value)
    if not (minimum <= number <= maximum and number < math.inf and number % 1 == 0):
        raise ValueError(message)
    return int(number)


def check_real(
    name: str,
    value: object,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    *,
    exclude_minimum: bool = False,
    exclude_maximum: bool = False,
) -> float:
    """Return `value` as a finite float from `minimum` to `maximum`, which are included by default."""
    expected = "a finite real number"
    if math.isfinite(minimum) or math.isfinite(maximum):
        opening = "(" if exclude_minimum or math.isinf(minimum) else "["
        closing = ")" if exclude_maximum or math.isinf(maximum) else "]"
        expected = f"a real number in {opening}{minimum:g}, {maximum:g}{closing}"
    message = f"{name} must be {expected}, not {describe_value(value)}"
    if not _is_real_number(value):
        raise ArgumentTypeError(message)
    number = float(cast("float", value))
    is_excluded = (exclude_minimum and number == minimum) or (exclude_maximum and number == maximum)
    if is_excluded or not (math.isfinite(number) and minimum <= number <= maximum):
        raise ValueError(message)
    return number


def check_boolean(name: str, value: object) -> bool:
    """Return `value` as a bool. The integers 0 and 1 are accepted."""
    if not (isinstance(value, numbers.Integral | np.bool) and value in (0, 1)):
        raise ArgumentTypeError(f"{name} must be True or False, not {describe_value(value)}")
    return bool(value)


def check_choice[T: str](name: str, value: object, choices: Collection[T]) -> T:
    """Return `value` if it is one of the strings in `choices`, such as ``typing.get_args(Kind)``."""
    if not isinstance(value, str):
        raise ArgumentTypeError(f"unknown {name} {describe_value(value)}; choose from {', '.join(choices)}")
    if value not in choices:
        raise ValueError(f"unknown {name} {value!r}; {suggest_choice(value, choices)}")
    return cast("T", value)


def check_instance[T](
    name: str, value: object, expected_type: type[T] | tuple[type[T], ...], description: str = ""
) -> T:
    """Return `value` if it is an instance of `expected_type`, which `description` may name in the error."""
    if isinstance(value, expected_type):
        return value
    types = expected_type if isinstance(expected_type, tuple) else (expected_type,)
    description = description or "of type " + " or ".join(cls.__name__ for cls in types)
    raise ArgumentTypeError(f"{name} must be {description}, not {describe_value(value)}")


def check_callable[F: Callable[..., Any]](name: str, value: F) -> F:
    """Return `value` if it can be called."""
    if not callable(value):
        raise ArgumentTypeError(f"{name} must be a function, not {describe_value(value)}")
    return value


def check_iterable(name: str, value: object) -> list[Any]:
    """Return the items of `value` as a list. A string is not accepted as an iterable of characters."""
    if isinstance(value, str) or not np.iterable(value):
        raise ArgumentTypeError(
            f"{name} must be a list, a tuple or another iterable, not {describe_value(value)}"
        )
    return list(value)


def check_path(name: str, value: object) -> Path:
    """Return a string or path-like `value` as a Path, with a leading ``~`` expanded."""
    if not isinstance(value, str | os.PathLike):
        raise ArgumentTypeError(f"{name} must be a string or a Path, not {describe_value(value)}")
    return Path(os.path.expanduser(value))


def check_array(
    name: str,
    value: object,
    shape: Shape | None = None,
    dtype: DTypeLike = np.float64,
    *,
    finite: bool = True,
) -> NDArray[Any]:
    """Return `value` as a numeric array. An array that already has the right dtype is not copied.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    value : array_like
        The argument. Strings are not parsed, and neither imaginary nor fractional parts are discarded.
    shape : tuple of (int or str or None), optional
        The expected shape, such as ``("n", 3, 3)``. By default every shape is accepted.
    dtype : dtype, default float64
        A boolean, integer, floating-point or complex dtype.
    finite : bool, default True
        Whether to reject NaN and infinity.
    """
    target = np.dtype(dtype)
    accepted_kinds, contents = _ACCEPTED_KINDS[target.kind]
    message = f"{name} must be an array of {contents}, not {describe_value(value)}"
    try:
        array = np.asarray(value)
    except TypeError, ValueError, RuntimeError:  # ragged sequences; tensors that track gradients
        raise ArgumentTypeError(message) from None
    if array.dtype == object and all(map(_is_real_number, array.flat)):
        array = array.astype(np.float64)
    if array.size and array.dtype.kind not in accepted_kinds:
        raise ArgumentTypeError(message)
    if shape is not None:
        _check_shape(name, array.shape, shape)
    if (finite or target.kind in "iu") and array.dtype.kind in "fc" and not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite, but {name}{index or ''} is {array[tuple(index)]}")
    with np.errstate(invalid="ignore"):
        converted = array.astype(target, copy=False)
    if target.kind in "iu" and converted is not array and not np.array_equal(converted, array):
        raise ValueError(f"{name} must hold only integers in the range of {target}")
    return converted


def ensure_list(values: object) -> list[Any]:
    """Return one value, or an iterable of values, as a list without empty strings."""
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return [value for value in values if not (isinstance(value, str) and not value)]


def suggest_choice(value: object, choices: Collection[str]) -> str:
    """Return the end of an error message: the choice most similar to `value`, or else all choices."""
    choices_by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(str(value).lower(), choices_by_lower_case, n=1)
    if matches:
        return f"did you mean {choices_by_lower_case[matches[0]]!r}?"
    return f"choose from {', '.join(choices)}"


def _is_real_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _check_shape(name: str, actual: Sequence[int], expected: Shape) -> None:
    if len(actual) == len(expected):
        lengths = zip(actual, expected, strict=True)
        if all(length == required for length, required in lengths if isinstance(required, int)):
            return
    axes = ", ".join("n" if length is None else str(length) for length in expected)
    trailing_comma = "," if len(expected) == 1 else ""
    raise ValueError(f"{name} must have shape ({axes}{trailing_comma}), not {tuple(actual)}")
