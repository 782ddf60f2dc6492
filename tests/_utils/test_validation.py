import math
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from latentphys._utils import validation

check_count = partial(validation.check_integer, minimum=1, maximum=10**6)
check_fraction = partial(validation.check_real, minimum=0, maximum=1, exclude_minimum=True)
check_kind = partial(validation.check_choice, choices=("dirac", "majorana"))
check_table = partial(validation.check_instance, expected_type=pd.DataFrame)
check_pairs = partial(validation.check_array, shape=("n", 2))
check_bytes = partial(validation.check_array, dtype=np.int8)


@pytest.mark.parametrize(
    ("check", "value", "expected"),
    [
        (check_count, 1e5, 100_000),
        (check_count, np.int8(3), 3),
        (check_fraction, 1, 1.0),
        (validation.check_boolean, np.True_, True),
        (check_kind, "dirac", "dirac"),
        (validation.check_path, "~/a", Path.home() / "a"),
        (validation.check_iterable, range(2), [0, 1]),
        (check_pairs, [[1, 2]], np.array([[1.0, 2.0]])),
        (check_pairs, np.array([[1, 2.5]], object), np.array([[1.0, 2.5]])),
        (check_bytes, [1.0, -1.0], np.int8([1, -1])),
    ],
)
def test_valid_argument_is_converted(check, value, expected):
    converted = check("argument", value)
    assert type(converted) is type(expected)
    np.testing.assert_array_equal(converted, expected, strict=True)


@pytest.mark.parametrize(
    ("check", "values"),
    [
        (check_count, ["3", None, True, [3], np.ones(2)]),
        (check_fraction, ["0.5", 0.5j, None]),
        (validation.check_boolean, ["false", None, 2, math.nan, np.ones(2)]),
        (check_kind, [None, np.array(["dirac", "dirac"])]),
        (check_table, [np.ones((2, 2))]),
        (validation.check_callable, ["sin"]),
        (validation.check_path, [None, 3]),
        (validation.check_iterable, ["text", 3, np.array(3)]),
        (check_pairs, [None, [["1", "2"]], [[1, 2], [3]], [[1j, 2]], {"a": 1}]),
    ],
)
def test_wrong_type_is_named(check, values):
    for value in values:
        with pytest.raises(TypeError, match="argument") as caught:
            check("argument", value)
        assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    ("check", "values", "message"),
    [
        (check_count, [0, 1.5, 1e7, math.nan, math.inf], "argument must be an integer from 1 to 1,000,000"),
        (check_fraction, [0, 1.1, math.nan], r"argument must be a real number in \(0, 1\]"),
        (validation.check_real, [math.inf], "argument must be a finite real number"),
        (check_kind, ["Majorna"], "unknown argument 'Majorna'; did you mean 'majorana'"),
        (check_kind, ["x"], "choose from dirac, majorana"),
        (check_pairs, [[1, 2], [[1, 2, 3]]], r"argument must have shape \(n, 2\)"),
        (check_pairs, [[[1, 2], [3, math.nan]]], r"argument\[1, 1\] is nan"),
        (check_bytes, [[0.5], [300]], "argument must hold only integers in the range of int8"),
    ],
)
def test_invalid_value_is_named(check, values, message):
    for value in values:
        with pytest.raises(ValueError, match=message):
            check("argument", value)


@pytest.mark.parametrize(
    ("values", "expected"),
    [("", []), ("ab", ["ab"]), (2, [2]), (Path("a"), [Path("a")]), (("a", ""), ["a"]), (np.array(2), [2])],
)
def test_ensure_list(values, expected):
    assert validation.ensure_list(values) == expected
