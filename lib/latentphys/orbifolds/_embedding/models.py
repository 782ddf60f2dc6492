"""The container of orbifold models."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from latentphys._utils.validation import ArgumentTypeError, check_instance
from latentphys.orbifolds._embedding.notation import format_model, has_row_name, parse_model, parse_row
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, ROW_NAMES, Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry, suggest_geometry
from latentphys.orbifolds._geometry.space_groups import GEOMETRIES, normalise_geometry_name
from latentphys.orbifolds._lattice.e8 import DIMENSION, UNIT, IntArray
from latentphys.orbifolds._lattice.rationals import MAX_COORDINATE, MIN_STORED_COORDINATE, convert_coordinate

BATCH_SIZE = 4096  # models whose temporary arrays fit in the processor's cache
BYTES_PER_MODEL = 600  # its vectors and its label
MODEL_SHAPE = (ROW_COUNT, DIMENSION)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Models:
    """Gauge embeddings of one geometry, each given by its shifts V1, V2 and Wilson lines W1 ... W6.

    ``len``, iteration and indexing work as for a NumPy array, and every index gives `Models` again. Printing
    a single model shows its vectors.

    Parameters
    ----------
    vectors : str or array_like, shape (8, 16) or (n, 8, 16)
        The eight rows of one model or of several. A number is a Fraction, an integer, a float or a string
        such as ``"1/3"``. A row may be one string, also as papers print it:
        ``"(1/2, 1/2, 1/3, 0^5)(1/3, 0^7)"``. A model may be one string with a row on each line, as the
        orbifolder prints it. If the rows are named, as in ``"W5 = W6 = ..."``, the others are zero. A NumPy
        array of integers is in units of 1/1008, unless all entries are below 42, which no such model has.
    labels : str or iterable of str, optional
        One label for each model. The default is ``Model_1``, ``Model_2``, ...
    geometry_name : str or Geometry, optional
        The geometry. If it is one of `GEOMETRIES`, functions of these models need no `geometry` argument.
    source : str, optional
        The origin of the models, such as a file name. Error messages and empty results show it.

    Attributes
    ----------
    vectors : numpy.ndarray of int32, shape (n, 8, 16)
        The rows in units of 1/1008.
    labels : list of str
    geometry_name : str
    source : str

    Raises
    ------
    ValueError
        If a shape is wrong, a number is not a multiple of 1/1008, or the labels are too many or too few.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.Models("V = (1/3, 1/3, -2/3, 0^5)(0^8)", "standard", "Z3_1_1")
    Models(1 of Z3_1_1) 'standard':
      V1 = (1/3, 1/3, -2/3, 0, 0, 0, 0, 0)(0, 0, 0, 0, 0, 0, 0, 0)
    """

    vectors: IntArray
    labels: list[str]
    geometry_name: str
    source: str

    def __init__(
        self,
        vectors: Any,
        labels: str | Iterable[str] | None = None,
        geometry_name: str | Geometry = "",
        source: str = "",
    ) -> None:
        vectors = _convert_vectors(vectors)
        if labels is None:
            labels = [f"Model_{index + 1}" for index in range(len(vectors))]
        if not isinstance(labels, Iterable):
            raise ArgumentTypeError(f"labels must be a string or a list of strings, not {labels!r:.60}")
        labels = [labels] if isinstance(labels, str) else list(map(str, labels))
        if len(labels) != len(vectors):
            raise ValueError(f"got {len(labels)} labels for {len(vectors)} models")
        if isinstance(geometry_name, Geometry):
            geometry_name = geometry_name.name
        else:
            check_instance("geometry_name", geometry_name, (str, Path), "a name or a Geometry")
            geometry_name = normalise_geometry_name(str(geometry_name))
        source = str(check_instance("source", source, (str, Path), "a string"))
        vars(self).update(vectors=vectors, labels=labels, geometry_name=geometry_name, source=source)

    def __len__(self) -> int:
        """Return the number of models."""
        return len(self.labels)

    def __getitem__(self, index: Any) -> Models:
        """Return the models at an integer, a slice, an array of indices or a Boolean mask."""
        if isinstance(index, slice):
            return Models(self.vectors[index], self.labels[index], self.geometry_name, self.source)
        is_scalar = isinstance(index, int | np.integer)
        indices = [range(len(self))[index]] if is_scalar else np.arange(len(self))[index]
        labels = [self.labels[i] for i in indices]
        return Models(self.vectors[indices], labels, self.geometry_name, self.source)

    def __iter__(self) -> Iterator[Models]:
        """Yield each model as `Models` of length 1."""
        return (self[index : index + 1] for index in range(len(self)))

    def __repr__(self) -> str:
        """Return the count and the geometry, with the vectors of a single model or the origin of none."""
        summary = f"Models({len(self):,} of {self.geometry_name or 'any geometry'})"
        if len(self) == 1:
            return "\n  ".join([f"{summary} {self.labels[0]!r}:", *format_model(self.vectors[0])])
        return f"{summary} from {self.source}" if self.source and len(self) == 0 else summary

    def split_batches(self, size: int = BATCH_SIZE) -> list[Models]:
        """Return consecutive slices of at most `size` models. No models give one empty slice."""
        return [self[start : start + size] for start in range(0, max(len(self), 1), size)]


def _convert_vectors(vectors: Any) -> IntArray:
    """Return the argument `vectors` of `Models` with shape (n, 8, 16), in units of 1/UNIT."""
    if isinstance(vectors, np.ndarray) and vectors.dtype.kind in "iu":
        return _convert_integer_array(_reshape_models(vectors))
    try:
        nested_lists = (
            parse_model(vectors.splitlines()) if isinstance(vectors, str) else _parse_strings(vectors)
        )
    except ValueError as error:
        raise ValueError(f"vectors: {error}") from None
    numbers = _reshape_models(np.array(nested_lists, dtype=object))
    converted = np.empty(numbers.shape, np.int32)
    for (model, row, column), value in np.ndenumerate(numbers):
        try:
            converted[model, row, column] = convert_coordinate(value)
        except ValueError as error:
            raise ValueError(f"vectors, model {model + 1}, {ROW_NAMES[row]}: {error}") from None
    return converted


def _convert_integer_array(vectors: IntArray) -> IntArray:
    if vectors.dtype != np.int32 and (abs(vectors) > MAX_COORDINATE * UNIT).any():
        raise ValueError(f"vectors: a coordinate is beyond the limit of {MAX_COORDINATE}")
    vectors = vectors.astype(np.int32, copy=False)
    # The first model usually decides, which spares a pass over all of them.
    if any(abs(part).max(initial=0) >= MIN_STORED_COORDINATE for part in (vectors[:1], vectors)):
        return vectors
    return vectors * UNIT if vectors.any() else vectors


def _reshape_models(array: np.ndarray) -> np.ndarray:
    if array.shape == (0,):
        return array.reshape(0, *MODEL_SHAPE)
    if MODEL_SHAPE not in (array.shape, array.shape[1:]):
        raise ValueError(
            f"vectors must hold the rows {', '.join(ROW_NAMES)} of each model, unused ones as zeros, "
            f"with {DIMENSION} numbers in every row; got the shape {array.shape}"
        )
    return array.reshape(-1, *MODEL_SHAPE)


def _parse_strings(value: Any) -> Any:
    """Return nested lists in which each string of a row or of a model is replaced by its entries."""
    if isinstance(value, str):
        if "\n" in value.strip() or has_row_name(value):
            return parse_model(value.splitlines())
        entries = parse_row(value)
        return entries if len(entries) > 1 else value
    if not np.iterable(value):
        return value
    items = list(value)
    if any(isinstance(item, str) and "\n" not in item.strip() and has_row_name(item) for item in items):
        return parse_model(map(str, items))
    return [_parse_strings(item) for item in items]


def check_models_type(models: object, name: str = "models") -> Models:
    """Return the argument `name` if it is `Models`, and raise TypeError otherwise."""
    return check_instance(name, models, Models, "Models, as from read_models(path)")


def resolve_geometry(models: Models, geometry: GeometryLike | None) -> Geometry:
    """Return `geometry`, or the geometry that `models` name if it is None."""
    check_models_type(models)
    if geometry is not None:
        return load_geometry(geometry)
    if not models.geometry_name:
        raise ValueError("these models do not name their geometry, so pass `geometry`, such as 'Z8-I_1_1'")
    if models.geometry_name not in GEOMETRIES:
        raise ValueError(
            f"the geometry {models.geometry_name} of these models is not in orbifolds.GEOMETRIES; pass its "
            f"file as `geometry`, or correct their SpaceGroup: {suggest_geometry(models.geometry_name)}"
        )
    return load_geometry(models.geometry_name)


def join_models(model_lists: Sequence[Models]) -> Models:
    """Concatenate models of one geometry.

    Parameters
    ----------
    model_lists : sequence of Models
        At least one entry. Those that name a geometry must name the same one.

    Returns
    -------
    Models
        All models in order, with their labels.

    Raises
    ------
    TypeError
        If `model_lists` is not a non-empty sequence of `Models`.
    ValueError
        If the geometries differ.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.join_models([orbifolds.draw_models("Z3_1_1", 2), orbifolds.draw_models("Z3_1_1", 3, 1)])
    Models(5 of Z3_1_1)
    """
    if not isinstance(model_lists, Sequence) or not model_lists:
        raise TypeError(f"model_lists must be a non-empty list of Models, not {model_lists!r:.60}")
    for index, models in enumerate(model_lists):
        check_models_type(models, f"model_lists[{index}]")
    names = list(dict.fromkeys(models.geometry_name for models in model_lists if models.geometry_name))
    if len({normalise_geometry_name(name) for name in names}) > 1:
        raise ValueError(f"model_lists must belong to one geometry, not to {' and '.join(names)}")
    vectors = np.concatenate([models.vectors for models in model_lists])
    labels = [label for models in model_lists for label in models.labels]
    return Models(vectors, labels, names[0] if names else "")


def expand_free_rows(free_vectors: IntArray, geometry: Geometry) -> IntArray:
    """Return all eight rows, shape (n, 8, 16), of models given by their free rows, shape (n, free, 16)."""
    vectors = np.zeros((len(free_vectors), *MODEL_SHAPE), np.int32)
    vectors[:, geometry.free_rows] = free_vectors
    return vectors.take(geometry.same_as, axis=1)
