"""The repair of models that obey only the weak conditions of modular invariance, as printed in papers."""

import warnings

import numpy as np

from latentphys._utils.validation import check_boolean
from latentphys.orbifolds._embedding.brothers import find_brothers
from latentphys.orbifolds._embedding.consistency import (
    NO_REPAIR_ADVICE,
    REPAIR_ADVICE,
    ROW_CONDITIONS,
    build_model_error,
    check_models,
    find_modular_violations,
)
from latentphys.orbifolds._embedding.models import Models, expand_free_rows, resolve_geometry
from latentphys.orbifolds._geometry.geometry import ROW_COUNT, Geometry
from latentphys.orbifolds._geometry.geometry_file import GeometryLike
from latentphys.orbifolds._lattice.e8 import RANK, IntArray, is_in_lattice
from latentphys.orbifolds._spectra.analysis import identify_spectra

MAX_BROTHERS = 32  # compared for one model; only some Z2xZ2, Z2xZ4, Z3xZ3 and Z4xZ4 geometries have more


def _equalise_identified_lines(models: Models, geometry: Geometry) -> Models:
    """Replace each Wilson line by the first one that it is identified with, if they differ by the lattice."""
    first_lines = models.vectors[:, geometry.same_as]
    differences = (models.vectors - first_lines).reshape(-1, ROW_COUNT, 2, RANK)
    is_equivalent = is_in_lattice(differences).all(axis=2, keepdims=True)
    vectors = np.where(is_equivalent, first_lines, models.vectors)
    return Models(vectors, models.labels, models.geometry_name, models.source)


def select_inequivalent_models(vectors: IntArray, geometry: Geometry) -> IntArray:
    """Return the first of the consistent models `vectors` for each ``spectrum_id`` and ``mssm_id``."""
    if len(vectors) <= 1:
        return vectors
    is_repeated = identify_spectra(vectors, geometry).duplicated(["spectrum_id", "mssm_id"])
    return vectors[~is_repeated.to_numpy()]


def label_variants(label: str, count: int) -> list[str]:
    """Return the `count` labels ``label``, ``label_2``, ``label_3``, ..."""
    return [f"{label}_{index + 1}" if index else label for index in range(count)]


def _build_irreparable_error(models: Models, index: int, geometry: Geometry) -> ValueError:
    vectors = expand_free_rows(models.vectors[index : index + 1, geometry.free_rows], geometry)
    _, cause = next(find_modular_violations(vectors, geometry))
    return build_model_error(models, index, cause.replace(REPAIR_ADVICE, NO_REPAIR_ADVICE))


def repair(models: Models, geometry: GeometryLike | None = None, every: bool = False) -> Models:
    """Add lattice vectors to the shifts and Wilson lines until the models are consistent.

    Different repairs of one model are *brother models*, which can differ in their spectra.

    Parameters
    ----------
    models : Models
        Models that satisfy level matching. Identified Wilson lines may differ by a lattice vector.
    geometry : str, pathlib.Path or Geometry, optional
        Their geometry. The default is the one that `models` name.
    every : bool, default False
        Whether to return all inequivalent brothers, also of consistent models. At most 32 are compared.

    Returns
    -------
    Models
        One repair of each model; a consistent model is unchanged. With `every`, the brothers of a model are
        labelled ``name``, ``name_2``, ...

    Raises
    ------
    ValueError
        If no lattice vector repairs a model. The message names the condition and the rows.

    Warns
    -----
    UserWarning
        If the repairs of a model differ in their spectra and `every` is false.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> weak = orbifolds.Models(["V = (1/3, 1/3, -2/3, 0^5)(0^8)", "W1 = W2 = (1, 1, 0^6)(2/3, 1/3^2, 0^5)"])
    >>> orbifolds.check_consistency(orbifolds.repair(weak, "Z3_1_1")).is_consistent.tolist()
    [True]
    """
    geometry = resolve_geometry(models, geometry)
    every = check_boolean("every", every)
    equalised = _equalise_identified_lines(models, geometry)
    check_models(equalised, geometry, ROW_CONDITIONS)

    repaired_vectors, labels, ambiguous_labels = [models.vectors[:0]], [], []
    for index, label in enumerate(models.labels):
        rows = equalised.vectors[index : index + 1, geometry.free_rows]
        brothers = find_brothers(rows, geometry, max_count=1).vectors
        if len(brothers) == 0:
            raise _build_irreparable_error(equalised, index, geometry)
        if every or (brothers[0] != models.vectors[index]).any():
            brothers = select_inequivalent_models(
                find_brothers(rows, geometry, MAX_BROTHERS).vectors, geometry
            )
        if len(brothers) > 1 and not every:
            ambiguous_labels.append(label)
            brothers = brothers[:1]
        repaired_vectors.append(brothers)
        labels += label_variants(label, len(brothers))
    if ambiguous_labels:
        warnings.warn(
            f"the repairs of {len(ambiguous_labels)} of the models, first {ambiguous_labels[0]!r}, differ "
            "in their spectra; repair(models, geometry, every=True) returns all of these brother models",
            stacklevel=2,
        )
    return Models(np.concatenate(repaired_vectors), labels, geometry)
