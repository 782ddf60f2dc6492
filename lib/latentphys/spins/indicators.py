"""The paper's indicators of a transition: averages of the latent parameter and of the reconstruction loss."""

import numpy as np
import pandas as pd

from latentphys._utils.validation import check_instance


def compute_averages(table: pd.DataFrame) -> pd.DataFrame:
    """Average the indicators at each temperature, and rescale them as the caption of Fig. 2 describes.

    Parameters
    ----------
    table : DataFrame
        One row for each sample, with the columns ``temperature``, ``order``, ``latent`` and ``loss``.

    Returns
    -------
    DataFrame
        The means of the absolute values, indexed by temperature. ``latent`` is scaled to equal ``order`` at
        the lowest temperature, and ``loss`` is mapped linearly to equal it at both ends.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys.spins import indicators
    >>> table = pd.DataFrame({"temperature": [1, 3], "order": [-1, 0.1], "latent": [4, 1], "loss": [0, 0.7]})
    >>> indicators.compute_averages(table).latent.tolist()
    [1.0, 0.25]
    """
    check_instance("table", table, pd.DataFrame)
    means = table[["order", "latent", "loss"]].abs().groupby(table.temperature).mean()
    cold = means.iloc[0]
    hot = means.iloc[-1]
    latent = means.latent * cold.order / cold.latent
    loss = cold.order + (means.loss - cold.loss) * (hot.order - cold.order) / (hot.loss - cold.loss)
    return means.assign(latent=latent, loss=loss)


def locate_steepest_change(curve: pd.Series[float]) -> float:
    """Return the midpoint of the two neighbouring temperatures between which a curve changes fastest.

    Parameters
    ----------
    curve : Series
        Values indexed by increasing temperature.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys.spins import indicators
    >>> indicators.locate_steepest_change(pd.Series([1.0, 0.9, 0.1], index=[1, 2, 3]))
    2.5
    """
    check_instance("curve", curve, pd.Series)
    temperatures = curve.index.to_numpy()
    step = np.argmax(abs(np.diff(curve) / np.diff(temperatures)))
    return float(temperatures[step : step + 2].mean())
