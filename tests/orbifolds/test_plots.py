import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from latentphys.orbifolds import histories, plots

INVALID_MATHTEXT = "$a^$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("geometry_count", "axis_count", "panel_count"), [(1, 1, 1), (2, 2, 1), (3, 3, 3), (2, 6, 6)]
)
def test_latent_space_accepts_any_geometries_and_axes(geometry_count, axis_count, panel_count):
    highlights, *backgrounds = np.random.default_rng(0).normal(size=(geometry_count + 1, 30, axis_count))
    background = {f"_{index}": points for index, points in enumerate(backgrounds)}
    figure = plots.latent_space(background, {INVALID_MATHTEXT: highlights})
    figure.draw_without_rendering()
    assert [len(ax.collections) for ax in figure.axes] == [geometry_count + 1] * panel_count
    assert [text.get_text() for text in figure.legends[0].texts[:geometry_count]] == list(background)


def test_latent_space_refuses_sets_with_different_axes():
    with pytest.raises(ValueError, match=r"stars\['mine'\] must have shape \(n, 3\)"):
        plots.latent_space({"all": np.eye(3)}, stars={"mine": np.eye(2)})


def test_overlapping_point_labels_are_omitted():
    points = np.array([[0.0, 0], [1, 1], [1, 1.001], [0, 1]])
    labels = {"mine": [INVALID_MATHTEXT, "b", "c", "d"]}
    figure = plots.latent_space({"all": points}, {"mine": points}, labels=labels)
    figure.draw_without_rendering()
    assert [text.get_text() for text in figure.axes[0].texts] == [INVALID_MATHTEXT, "b", "d"]


def test_names_are_drawn_literally():
    run = histories.load_bundled_histories("15").replace({"configuration": {"digits": INVALID_MATHTEXT}})
    curves = plots.learning_curves({INVALID_MATHTEXT: run})
    statistics = plots.feature_statistics({INVALID_MATHTEXT: pd.DataFrame({INVALID_MATHTEXT: [True]})})
    comparison = plots.plot_configurations(run, [[INVALID_MATHTEXT]], ["train_loss"])
    for figure in (curves, statistics, comparison):
        figure.draw_without_rendering()
    texts = [
        curves.axes[0].title,
        statistics.axes[0].title,
        statistics.axes[1].get_xticklabels()[0],
        comparison.axes[0].get_legend().texts[0],
    ]
    assert {text.get_text() for text in texts} == {r"\$a^\$"}


def test_feature_statistics_shows_percentages_of_models_and_features():
    successes = pd.DataFrame({"a": [True, True, True, False], "b": [True, False, False, False]})
    count_ax, feature_ax = plots.feature_statistics({"": successes}).axes
    assert [bar.get_height() for bar in count_ax.patches] == [25, 50, 25]
    assert [bar.get_height() for bar in feature_ax.patches] == [75, 25]
