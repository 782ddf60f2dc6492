import matplotlib.pyplot as plt
import pandas as pd
import pytest

from latentphys.neutrinos import plots

POINTS = pd.DataFrame({"chi2": [1.0, 3.0, 2.0], "x": [10, 30, 20], "m_sum": [0.1, 0.3, 0.2]})


def test_points_of_lower_chi2_are_drawn_last():
    figure = plots.plot_allowed_region(POINTS, [("x", "m_sum")])
    ax = figure.axes[0]
    assert ax.collections[0].get_offsets()[:, 0].tolist() == [30, 20, 10]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", plots.LABELS["m_sum"])
    plt.close(figure)


@pytest.mark.parametrize(
    "points, pairs, message",
    [
        (POINTS[:0], None, "points must have rows"),
        (POINTS, ("x", "m_sum"), "pairs must be a list of pairs"),
        (POINTS, [("x", "msum")], "did you mean 'm_sum'"),
    ],
)
def test_invalid_arguments_are_rejected(points, pairs, message):
    with pytest.raises(ValueError, match=message):
        plots.plot_allowed_region(points, pairs)
