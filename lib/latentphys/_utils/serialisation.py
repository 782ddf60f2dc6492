"""Convert values to a JSON structure and a list of arrays, and back, without pickles.

Numbers, strings, None and lists represent themselves. Any other value is a JSON object with a single key,
its tag. An array is ``{"array": index}``, and a composite value is ``{tag: [component, ...]}``.
"""

import dataclasses
import enum
import hashlib
import json
import pkgutil
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentphys._utils.stored_classes import STORED_CLASSES

DIGEST_LENGTH = 32
LIBRARY_PREFIX = "latentphys."
# A subclass of one of these is stored as the base class. A memory map loses only its link to the file.
BASE_CLASSES = (int, float, complex, str, list, dict, Fraction, np.ndarray, pd.DataFrame, pd.Series)
EXACT_CLASSES = frozenset({*BASE_CLASSES, bool, np.memmap})

type Composite = tuple[str, list[Any]]
"""The tag of a value, and the arguments from which the builder of that tag reconstructs it."""


class Encoded(NamedTuple):
    """A value as a structure of JSON types, and the arrays to which that structure refers by index."""

    structure: Any
    arrays: list[NDArray[Any]]


def encode_value(value: object, exact: bool = False) -> Encoded:
    """Encode `value`, without copying its contiguous arrays.

    Raises TypeError for an unsupported type. With `exact`, it also does so for a value that would be
    decoded with the same content but other behaviour, such as an instance of a subclass of dict.
    """
    arrays: list[NDArray[Any]] = []
    return Encoded(_encode_node(value, arrays, exact), arrays)


def decode_value(structure: Any, get_array: Callable[[int], NDArray[Any]]) -> Any:
    """Reconstruct a value from its structure, calling `get_array` with the index of each array."""
    if isinstance(structure, list):
        return [decode_value(item, get_array) for item in structure]
    if not isinstance(structure, dict):
        return structure
    ((tag, content),) = structure.items()
    if tag == "array":
        return get_array(content)
    if tag == "scalar":
        return get_array(content)[()]
    return _BUILDERS[tag](*decode_value(content, get_array))


def hash_encoded(encoded: Encoded) -> str:
    """Return a hexadecimal digest. Saved encoders are named by it, so it must never change."""
    digest = hashlib.sha256(json.dumps(encoded.structure).encode())
    for array in encoded.arrays:
        digest.update(f"{array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:DIGEST_LENGTH]


def is_named_tuple(cls: type) -> bool:
    """Return whether `cls` was made by `typing.NamedTuple` or `collections.namedtuple`."""
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def _encode_node(value: object, arrays: list[NDArray[Any]], exact: bool) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if _is_library_class(type(value)):
        tag, components = _split_library_object(value)
        return {tag: _encode_node(components, arrays, exact)}
    _check_representable(value, exact)
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        arrays.append(np.asarray(value, order="C"))
        return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return [_encode_node(item, arrays, exact) for item in value]
    tag, components = _split_composite(value)
    return {tag: _encode_node(components, arrays, exact)}


def _check_representable(value: object, exact: bool) -> None:
    """Raise TypeError if encoding would lose content or, with `exact`, any other property of `value`."""
    name = type(value).__name__
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.isMaskedArray(value):
        raise TypeError(f"cannot store a {name}: store its data and its mask as two arrays")
    if isinstance(value, np.ndarray | np.generic) and value.dtype.hasobject and value.dtype != object:
        raise TypeError(f"cannot store an array of dtype {value.dtype}, which would need a pickle")
    if not exact or isinstance(value, np.generic):
        return
    if isinstance(value, BASE_CLASSES) and type(value) not in EXACT_CLASSES:
        raise TypeError(f"a {name} would be stored as its base class")
    if isinstance(value, pd.Index) and getattr(value, "freq", None) is not None:
        raise TypeError(f"a {name} would be stored without its frequency")
    if isinstance(value, pd.MultiIndex) and value.nlevels == 1:
        raise TypeError("a MultiIndex of one level would be stored as an Index")


def _split_composite(value: object) -> Composite:
    if type(value) is tuple:
        return "tuple", list(value)
    if isinstance(value, dict):
        return "dict", [list(pair) for pair in value.items()]
    if isinstance(value, complex):
        return "complex", [value.real, value.imag]
    if isinstance(value, Fraction):
        return "fraction", [int(value.numerator), int(value.denominator)]
    if isinstance(value, np.ndarray):
        return "objects", [value.ravel().tolist(), value.shape]
    return _split_pandas_object(value)


def _split_pandas_object(value: object) -> Composite:
    if isinstance(value, pd.DataFrame):
        columns = [_get_values(column) for _, column in value.items()]
        return "frame", [columns, value.index, value.columns, *([value.attrs] if value.attrs else [])]
    if isinstance(value, pd.Series):
        return "series", [
            _get_values(value),
            value.index,
            value.name,
            *([value.attrs] if value.attrs else []),
        ]
    if isinstance(value, pd.RangeIndex):
        return "range", [value.start, value.stop, value.step, value.name]
    if isinstance(value, pd.Index):
        levels = [_get_values(value.get_level_values(level)) for level in range(value.nlevels)]
        return "index", [levels, list(value.names)]
    if isinstance(value, pd.Categorical):
        return "categorical", [value.codes, value.categories, value.ordered]
    if isinstance(value, pd.api.extensions.ExtensionArray):
        items = value.to_numpy(object, na_value=None).tolist()  # type: ignore[arg-type]
        return "extension", [items, str(value.dtype)]
    raise TypeError(f"cannot store a {type(value).__name__}: use containers, scalars, arrays or tables")


def _get_values(column: pd.Series[Any] | pd.Index[Any]) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _is_library_class(cls: object) -> bool:
    """Return whether `cls` is a dataclass, a named tuple or an enumeration that latentphys defines."""
    if not (isinstance(cls, type) and cls.__module__.startswith(LIBRARY_PREFIX)):
        return False
    return issubclass(cls, enum.Enum) or is_named_tuple(cls) or dataclasses.is_dataclass(cls)


def _split_library_object(value: Any) -> Composite:
    if isinstance(value, enum.Enum):
        arguments = {"value": value.value}
    elif is_named_tuple(type(value)):
        arguments = value._asdict()
    else:
        arguments = {
            field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init
        }
    module_name, class_name = _get_class_tag(type(value)).split(":")
    return "dataclass", [module_name, class_name, arguments]


def _get_class_tag(cls: type) -> str:
    for tag, location in STORED_CLASSES.items():
        if location.endswith(f":{cls.__name__}") and pkgutil.resolve_name(location) is cls:
            return tag
    return f"{cls.__module__}:{cls.__name__}"


def _build_library_object(module_name: str, class_name: str, arguments: dict[str, Any]) -> Any:
    tag = f"{module_name}:{class_name}"
    is_importable = tag.startswith(LIBRARY_PREFIX) and "__" not in tag  # importing __main__ would run it
    cls: Any = pkgutil.resolve_name(STORED_CLASSES.get(tag, tag)) if is_importable else None
    if not _is_library_class(cls):
        raise ValueError(f"{module_name}.{class_name} is not a latentphys dataclass")
    return cls(**arguments)


def _build_frame(
    columns: list[Any], index: pd.Index[Any], names: pd.Index[Any], attrs: dict[Any, Any] | None = None
) -> pd.DataFrame:
    # Columns are keyed by position, because names and index labels may repeat.
    series = {
        position: pd.Series(values, dtype=values.dtype, copy=False) for position, values in enumerate(columns)
    }
    frame = pd.DataFrame(series, index=range(len(index)), copy=True)
    frame = frame.set_axis(index).set_axis(names, axis=1)
    frame.attrs = attrs or {}
    return frame


def _build_series(
    values: Any, index: pd.Index[Any], name: Any, attrs: dict[Any, Any] | None = None
) -> pd.Series[Any]:
    series: pd.Series[Any] = pd.Series(values, index, values.dtype, name, copy=True)
    series.attrs = attrs or {}
    return series


def _build_index(levels: list[Any], names: list[Any]) -> Any:
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0], dtype=levels[0].dtype, name=names[0], tupleize_cols=False)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "dataclass": _build_library_object,
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "complex": complex,
    "fraction": Fraction,
    "objects": lambda items, shape: np.fromiter(items, object).reshape(shape),
    "frame": _build_frame,
    "series": _build_series,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "index": _build_index,
    "categorical": lambda codes, categories, ordered: pd.Categorical.from_codes(
        codes.copy(), categories, ordered
    ),
    "extension": pd.array,
}
