"""The reconstruction accuracy of an encoder, its baselines, and the similarity of latent neighbours."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from latentphys._utils.validation import check_array, check_instance, check_integer
from latentphys.orbifolds._autoencoder.encoder import Encoder
from latentphys.orbifolds._autoencoder.one_hot import UNSEEN
from latentphys.orbifolds._features.tables import split_by_geometry

COUNT_COLUMNS = ["rows", "unseen"]


def success(encoder: Encoder, table: pd.DataFrame, latent: ArrayLike | None = None) -> pd.DataFrame:
    """Determine which cells of a table an encoder reconstructs correctly.

    Parameters
    ----------
    encoder : Encoder
        A trained encoder.
    table : pandas.DataFrame
        Rows that `Encoder.align` accepts.
    latent : array_like, shape (rows, latent), optional
        The points to decode. By default they are ``encoder.encode(table)``.

    Returns
    -------
    pandas.DataFrame of bool
        Whether each decoded cell equals that of `table`. It is False for a value unseen in training. The
        index holds the models' labels if that of `table` does.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 5), "Z8-I_1_1", [1, 3])
    >>> orbifolds.success(orbifolds.load_encoder("digits"), table)["L"].tolist()
    [True, True, True, True, True]
    """
    aligned = check_instance("encoder", encoder, Encoder).align(table)
    if latent is None:
        latent = encoder.encode(aligned, warn=False)
    decoded = encoder.decode(check_array("latent", latent, (len(table), encoder.settings["latent"])))
    is_correct = decoded == aligned.reset_index(drop=True)
    return is_correct.set_axis(table.index) if table.index.name == "label" else is_correct


def accuracy(encoder: Encoder, table: pd.DataFrame) -> pd.DataFrame:
    """Compute the reconstruction accuracy of a table, together with its baselines.

    Parameters
    ----------
    encoder : Encoder
        A trained encoder.
    table : pandas.DataFrame
        Rows that `Encoder.align` accepts. For a validation accuracy, pass ``encoder.held_out(table)``.

    Returns
    -------
    pandas.DataFrame
        A row for each geometry and the row "all", with the columns

        - ``rows``: the number of rows;
        - ``accuracy``: the fraction of the cells that are reconstructed correctly;
        - ``baseline``: that fraction for a constant prediction of the most frequent training values;
        - ``distinct``: the accuracy without the label L, and without the columns that repeat another one
          within their geometry;
        - ``unseen``: the number of cells whose value did not occur in training. These count as incorrect.

    Raises
    ------
    ValueError
        If `table` is empty or does not match the encoder.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> table = orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 100), "Z8-I_1_1", [1, 3])
    >>> scores = orbifolds.accuracy(orbifolds.load_encoder("paper"), table)
    >>> scores.index.tolist(), bool(scores.accuracy["all"] > scores.baseline["all"])
    (['Z8-I_1_1', 'all'], True)
    """
    aligned = check_instance("encoder", encoder, Encoder).align(table)
    if aligned.empty:
        raise ValueError("table must have at least one row")
    scores = pd.DataFrame(
        {name: _score_geometry(encoder, rows) for name, rows in split_by_geometry(aligned).items()}
    ).T
    totals = scores.mul(scores["rows"], axis=0).sum() / len(table)
    totals[COUNT_COLUMNS] = scores[COUNT_COLUMNS].sum()
    scores.loc["all"] = totals
    return scores.astype(dict.fromkeys(COUNT_COLUMNS, int)).rename_axis("geometry")


def _score_geometry(encoder: Encoder, rows: pd.DataFrame) -> dict[str, float]:
    is_correct = success(encoder, rows).to_numpy()
    codes = encoder.compute_codes(rows)
    is_repeated = pd.Series([tuple(column) for _, column in rows.items()]).duplicated().to_numpy()
    is_distinct = ~is_repeated & (rows.columns != "L")
    return {
        "rows": len(rows),
        "accuracy": is_correct.mean(),
        "baseline": (codes == encoder.most_frequent).mean(),
        "distinct": is_correct[:, is_distinct].mean(),
        "unseen": (codes == UNSEEN).sum(),
    }


def neighbour_agreement(latent: ArrayLike, table: pd.DataFrame, neighbours: int = 5) -> float:
    """Compute the fraction of features that a row shares with its nearest neighbours in the latent space.

    Parameters
    ----------
    latent : array_like, shape (rows, latent)
        The coordinates of the rows of `table`. Distances are Euclidean.
    table : pandas.DataFrame
        The features.
    neighbours : int, default 5
        The number of other rows with which each row is compared. It must be below the number of rows.

    Returns
    -------
    float
        The mean over rows, neighbours and columns.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys import orbifolds
    >>> table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 2, 3]})
    >>> orbifolds.neighbour_agreement([[0], [1], [5], [6]], table, neighbours=1)
    0.5
    """
    values = check_instance("table", table, pd.DataFrame).to_numpy()
    points = check_array("latent", latent, (len(table), "latent"))
    neighbour_count = check_integer("neighbours", neighbours, 1, len(table) - 1)
    _, nearest = KDTree(points).query(points, neighbour_count + 1)
    # Among coincident points, a row's own index need not come first, or occur at all.
    is_own_index = np.asarray(nearest) == np.arange(len(points))[:, None]
    other_positions = is_own_index.argsort(axis=1, kind="stable")[:, :neighbour_count]
    neighbour_indices = np.take_along_axis(np.asarray(nearest), other_positions, axis=1)
    return float((values[neighbour_indices] == values[:, None]).mean())
