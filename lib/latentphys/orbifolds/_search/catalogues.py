"""The bundled catalogues of promising models."""

from typing import Literal, get_args

from latentphys import paths
from latentphys._utils.validation import check_choice
from latentphys.orbifolds._embedding.model_file import read_models
from latentphys.orbifolds._embedding.models import Models
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry
from latentphys.orbifolds._geometry.space_groups import normalise_geometry_name

PromisingKind = Literal["mssm", "su5"]
PROMISING_KINDS: tuple[PromisingKind, ...] = get_args(PromisingKind)
CATALOGUED_GEOMETRIES = ("Z8-I_1_1", "Z12-I_1_1")


def catalogue(geometry: GeometryLike, kind: PromisingKind) -> Models:
    """Return all inequivalent MSSM-like or SU(5) models of one of the paper's two geometries.

    Parameters
    ----------
    geometry : str, pathlib.Path or Geometry
        Z8-I_1_1 or Z12-I_1_1. For other geometries, use `all_models` or `search_models`.
    kind : {"mssm", "su5"}
        One model for each ``mssm_id``, or one SU(5) model for each ``spectrum_id``; see `classify`.

    Returns
    -------
    Models
        The models. `provenance` gives the random draw behind each one that does not come from the census.

    Raises
    ------
    ValueError
        If `kind` is unknown, or `geometry` has no catalogue.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> print(orbifolds.classify(orbifolds.catalogue("Z8-I_1_1", "mssm")).mssm_id.is_unique)
    True
    """
    kind = check_choice("kind", kind, PROMISING_KINDS)
    name = normalise_geometry_name(load_geometry(geometry).name)
    if name not in CATALOGUED_GEOMETRIES:
        catalogued = " and ".join(CATALOGUED_GEOMETRIES)
        raise ValueError(f"only {catalogued} have catalogues; for the geometry {name}, use search_models")
    return read_models(paths.data("orbifolds", f"{name}_{kind}.txt"))
