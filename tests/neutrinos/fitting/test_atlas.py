import numpy as np
import pytest

from latentphys import neutrinos
from support.neutrino_formulas import assert_solution


def test_zeros_may_be_one_integer_or_empty():
    assert list(neutrinos.texture_atlas(zeros=np.int64(9))["viable"]) == [False]
    assert neutrinos.texture_atlas(zeros=[]).query("viable == True").empty
    with pytest.raises(ValueError, match="zeros must be an integer from 0 to 9"):
        neutrinos.texture_atlas(zeros="four")


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, ordering, counts",
    [
        ("dirac", "normal", [1, 3, 9, 11, 4]),
        ("dirac", "inverted", [1, 3, 9, 11, 3]),
        ("majorana", "normal", [1, 6, 7]),
        ("majorana", "inverted", [1, 5, 5]),
    ],
)
def test_complete_atlas_has_known_counts_and_nested_ranges(kind, ordering, counts):
    viable = neutrinos.texture_atlas(ordering, kind, seed=1).query("viable").set_index("pattern")
    assert list(viable.groupby("zeros").size()) == counts
    lows = viable.filter(like="_min")
    highs = viable.filter(like="_max")
    for pattern in viable.index:
        assert_solution(
            neutrinos.fit_texture(pattern, ordering, kind), neutrinos.load_data(ordering=ordering)
        )
        zeros = neutrinos.parse_pattern(pattern)
        stricter = [(neutrinos.parse_pattern(other) >= zeros).all() for other in viable.index]
        assert (lows[stricter] >= lows.loc[pattern] - 1e-4).all(axis=None)  # more zeros never widen a range
        assert (highs[stricter] <= highs.loc[pattern] + 1e-4).all(axis=None)


def test_fit_excluded_reports_lowest_chi2():
    atlas = neutrinos.texture_atlas(kind="majorana", zeros=5, fit_excluded=True).set_index("pattern")
    assert atlas["chi2"].between(1000, np.inf, inclusive="neither").all()
    assert atlas["chi2"]["x00/000/000"] == neutrinos.fit_texture("x00/000/000", kind="majorana").chi2
    assert atlas.attrs["likelihood"] == "sum of profiles"
