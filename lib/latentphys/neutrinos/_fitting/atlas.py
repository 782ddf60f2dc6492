"""The verdict and the predictions of every class of zero patterns."""

from collections.abc import Mapping, Sequence

import pandas as pd

from latentphys import parallel
from latentphys._utils.validation import check_boolean, check_integer, ensure_list

from .._data.loading import DataSource, load_data
from .._data.oscillation_data import OscillationData
from .._data.quantities import Kind, Ordering
from .patterns import pattern_classes
from .ranges import allowed_ranges
from .textures import build_problem, fit_outside_ranges, fit_within_ranges

MAX_ZEROS = 9


def texture_atlas(
    ordering: Ordering | None = None,
    kind: Kind = "dirac",
    data: DataSource = None,
    zeros: int | Sequence[int] = range(MAX_ZEROS + 1),
    seed: int = 0,
    *,
    sigma: float | None = None,
    limits: Mapping[str, float] | None = None,
    fit_excluded: bool = False,
) -> pd.DataFrame:
    """Fit every class of zero patterns, in parallel.

    Parameters
    ----------
    ordering : {"normal", "inverted"}, optional
        The default is that of `data`, and otherwise "normal".
    kind : {"dirac", "majorana"}, default "dirac"
        The kind of mass matrix.
    data : str, Path or OscillationData, optional
        See `load_data`.
    zeros : int or sequence of int, default range(10)
        The numbers of independent zeros of the classes to fit.
    seed, sigma, limits
        As for `fit_texture`.
    fit_excluded : bool, default False
        Whether to find the lowest χ² of the excluded classes too. Otherwise it is NaN.

    Returns
    -------
    DataFrame
        The rows and columns of `pattern_classes`, with ``kind``, ``ordering``, ``viable``, ``chi2`` and the
        entries of `allowed_ranges`. The form of χ² is named in ``.attrs["likelihood"]``.

    Examples
    --------
    >>> from latentphys import neutrinos
    >>> int(neutrinos.texture_atlas(kind="majorana", zeros=5)["viable"].sum())
    0
    """
    data = load_data(data, ordering, sigma, limits)
    zero_counts = [check_integer("zeros", count, 0, MAX_ZEROS) for count in ensure_list(zeros)]
    seed = check_integer("seed", seed)
    fit_excluded = check_boolean("fit_excluded", fit_excluded)
    classes = pattern_classes(kind)
    classes = classes[classes["zeros"].isin(zero_counts)].reset_index(drop=True)
    tasks = [(pattern, kind, data, seed, fit_excluded) for pattern in classes["pattern"]]
    rows = parallel.run(_evaluate_pattern, tasks, "Textures")
    results = pd.DataFrame(rows) if rows else pd.DataFrame({"viable": []})
    atlas = classes.assign(kind=kind, ordering=data.ordering).join(results)
    atlas.attrs["likelihood"] = data.likelihood
    return atlas


def _evaluate_pattern(
    pattern: str, kind: Kind, data: OscillationData, seed: int, fit_excluded: bool
) -> dict[str, bool | float | str]:
    """Return the columns of the atlas for one class."""
    problem, rng = build_problem(pattern, None, kind, data, seed, None, None, None)
    fit = fit_within_ranges(pattern, problem, rng)
    if fit is None and fit_excluded:
        fit = fit_outside_ranges(pattern, problem, None, rng)
    if fit is None:
        return {"viable": False}
    ranges = allowed_ranges(pattern, kind=kind, data=data, seed=seed) if fit.viable else {}
    return {"viable": fit.viable, "chi2": fit.chi2, **ranges}
