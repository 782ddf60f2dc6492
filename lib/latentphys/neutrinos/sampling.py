"""Random initialisation of the parameters of a Dirac mass matrix (Sec. 3)."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from latentphys._utils.validation import check_choice, check_integer, check_real

from ._data.loading import DataSource, load_data
from ._data.profiles import Profile
from ._data.quantities import QUANTITIES, FloatArray
from .mixing import ROTATION

Cut = Literal["range", "2sigma", "none"]

MAX_COUNT = 5_000_000  # about 0.5 GB
FIXED_QUANTITIES = ("sin2_theta13", "dm2_31")  # the paper keeps these at their best fit
PHYSICAL_RANGES = {"sin2_theta12": (0, 1), "sin2_theta23": (0, 1), "dm2_21": (0, np.inf)}


def draw(
    count: int, seed: int = 0, data: DataSource = None, cut: Cut = "range", mass_max: float = 0.1
) -> pd.DataFrame:
    """Draw random parameters of Dirac mass matrices, as in Sec. 3 of the paper.

    θ13 and Δm²31 are fixed at their best fit. The other four oscillation parameters are Gaussian, with the
    smaller of their two errors. The angles of V^R are uniform on [0°, 90°] and its phases on [-180°, 180°].
    For one seed, a longer draw starts with the rows of a shorter one.

    Parameters
    ----------
    count : int
        The number of rows, at most 5,000,000.
    seed : int, default 0
        The seed of the random generator.
    data : str, Path or OscillationData, optional
        See `load_data`. For inverted ordering, pass ``load_data(path, "inverted")``.
    cut : {"range", "2sigma", "none"}, default "range"
        Truncate each Gaussian to the allowed interval around the best fit, to two standard deviations, or
        only to its physical range.
    mass_max : float, default 0.1
        The lightest mass is uniform on [0, `mass_max`], in eV.

    Returns
    -------
    DataFrame
        The columns `QUANTITIES`, `ROTATION` (degrees) and ``m_lightest`` (eV), as `mass_matrices` takes them.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> neutrinos.draw(100, seed=1).shape
    (100, 13)
    """
    count = check_integer("count", count, 1, MAX_COUNT)
    seed = check_integer("seed", seed)
    check_choice("cut", cut, get_args(Cut))
    mass_max = check_real("mass_max", mass_max, 0)
    profiles = load_data(data).profiles

    names = [*QUANTITIES, *ROTATION, "m_lightest"]
    columns = np.random.default_rng(seed).random((count, len(names)))
    uniform = dict(zip(names, columns.T, strict=True))  # views, which are transformed in place
    for name, profile in profiles.items():
        uniform[name][:] = _transform_to_gaussian(uniform[name], name, profile, cut)
    for angle in ROTATION[:3]:
        uniform[angle] *= 90
    for phase in ROTATION[3:]:
        uniform[phase][:] = 360 * uniform[phase] - 180
    uniform["m_lightest"] *= mass_max
    return pd.DataFrame(columns, columns=names)


def _transform_to_gaussian(uniform: FloatArray, name: str, profile: Profile, cut: Cut) -> FloatArray:
    """Map uniform variates to the truncated Gaussian of one quantity, by its quantile function."""
    best = profile.summary.best
    if name in FIXED_QUANTITIES:
        return np.full(len(uniform), best)
    sigma = min(profile.summary.minus, profile.summary.plus)
    if cut == "range":
        ends = next(interval for interval in profile.intervals if interval[1] >= best)
    else:
        half_width = 2 * sigma if cut == "2sigma" else np.inf
        ends = np.clip([best - half_width, best + half_width], *PHYSICAL_RANGES.get(name, (-np.inf, np.inf)))
    lower_quantile, upper_quantile = ndtr((ends - best) / sigma)
    values: FloatArray = best + sigma * ndtri(lower_quantile + (upper_quantile - lower_quantile) * uniform)
    return values
