"""Load oscillation data from the bundled files or from a user's."""

import lzma
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from latentphys import paths
from latentphys._utils import delimited
from latentphys._utils.validation import check_boolean, check_choice, check_instance, check_real

from . import nufit_file, table_file
from .oscillation_data import OscillationData
from .quantities import ORDERINGS, Ordering

type DataSource = OscillationData | str | Path | None

MAX_SIGMA = 3  # the bundled profiles end shortly after Δχ² = 9
FORMAT_DETECTION_CHARACTERS = 10_000  # a NuFIT file has its first header within these


def load_data(
    path: DataSource = None,
    ordering: Ordering | None = None,
    sigma: float | None = None,
    limits: Mapping[str, float] | None = None,
    *,
    correlated: bool = True,
) -> OscillationData:
    """Load the oscillation data of one mass ordering.

    Parameters
    ----------
    path : str, Path or OscillationData, optional
        A NuFIT release file, plain or ``.xz``; a table in the format of ``data/neutrinos/oscillation.csv``;
        or loaded data, which are copied. The default is the bundled profiles of NuFIT 6.1.
    ordering : {"normal", "inverted"}, optional
        The default is the ordering of a release file or of loaded data, and otherwise "normal".
    sigma : float, optional
        From 1 to 3. Each parameter is allowed where its own Δχ² is below ``sigma**2``. The default is 2, or
        the level of loaded data. A table has only its 2σ ranges.
    limits : dict of str to float, optional
        Upper limits in eV on ``m_sum``, ``m_bb`` and ``m_nu``. They add to those of the data, or replace
        one of the same name. NuFIT's files get KATRIN's limit of 0.45 eV on ``m_nu``.
    correlated : bool, default True
        Whether χ² uses the θ23–δ table of a release file that has one. With False it is the sum of the six
        profiles, as in many published fits.

    Returns
    -------
    OscillationData

    Raises
    ------
    FileNotFoundError
        If `path` names no file.
    ValueError
        If the file is malformed or holds the other ordering. The message names the file and the line.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> data = neutrinos.load_data(ordering="inverted", sigma=3, limits={"m_sum": 0.12})
    >>> data.table.loc["delta_cp", ["low", "high"]].round().tolist()
    [202.0, 347.0]
    >>> data.mass_limits
    {'m_nu': 0.45, 'm_sum': 0.12}
    """
    if ordering is not None:
        check_choice("ordering", ordering, ORDERINGS)
    if sigma is not None:
        sigma = check_real("sigma", sigma, 1, MAX_SIGMA)
    if limits is not None:
        check_instance("limits", limits, Mapping, "a dict such as {'m_sum': 0.12}")
    correlated = check_boolean("correlated", correlated)

    data = _resolve_source(path, ordering or "normal")
    if ordering not in (None, data.ordering):
        raise ValueError(f"ordering is {ordering!r}, but the data are for {data.ordering!r}.")
    if sigma is not None and any(profile.sigma != sigma for profile in data.profiles.values()):
        if data.gaussian_quantities:
            raise ValueError(f"sigma={sigma:g} needs χ² profiles, and a table has only its 2σ ranges.")
        data = nufit_file.cut_profiles(data, sigma)
    mass_limits = data.mass_limits | dict(limits or {})
    m_nu_limit = check_real("limits: the limit on m_nu in eV", mass_limits.pop("m_nu"))
    return replace(
        data,
        table=data.table.copy(),
        m_nu_limit=m_nu_limit,
        limits=mass_limits,
        theta23_delta_table=data.theta23_delta_table if correlated else None,
    )


def _resolve_source(source: DataSource, ordering: Ordering) -> OscillationData:
    if isinstance(source, OscillationData):
        return source
    check_instance(
        "data or path", source, (str, os.PathLike, type(None)), "a path or the result of load_data"
    )
    if not source:
        return _read_file(paths.data("neutrinos", f"nufit61_{ordering}.txt"), ordering)
    return _read_file(paths.find(source, "; data or path must name a file of oscillation data"), ordering)


def _read_file(path: Path, ordering: Ordering) -> OscillationData:
    try:
        with delimited.open_text(path, "rt") as file:
            is_release = nufit_file.CHI2_HEADING in file.read(FORMAT_DETECTION_CHARACTERS)
            if is_release:
                file.seek(0)
                return nufit_file.read_release(file)
        return table_file.read_table(path, ordering)
    except (ValueError, OSError, EOFError, lzma.LZMAError) as error:
        raise ValueError(f"{path}: {error}") from None
