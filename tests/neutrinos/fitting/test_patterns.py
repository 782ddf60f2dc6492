import numpy as np
import pytest

from latentphys import neutrinos


def test_pattern_classes_partition_all_patterns():
    dirac = neutrinos.pattern_classes()
    majorana = neutrinos.pattern_classes("majorana")
    assert list(dirac.groupby("zeros").size()) == [1, 3, 9, 20, 27, 27, 20, 9, 3, 1]
    assert dirac["members"].sum() == 512
    assert list(majorana.groupby("zeros").size()) == [1, 6, 15, 20, 15, 6, 1]
    assert neutrinos.pattern_class(neutrinos.parse_pattern("X00 / 0X0 / XXX")) == "xxx/x00/0x0"


def test_survival_needs_small_entries_and_empty_lines_are_detected():
    zeros = np.array([neutrinos.parse_pattern(p) for p in ["xxx/x00/0x0", "xxx/xxx/000", "x0x/x0x/x0x"]])
    matrix = neutrinos.fit_texture("xxx/x00/0x0").matrix
    assert list(neutrinos.survives(matrix + 0.01 * zeros[0], zeros)) == [True, False, False]
    assert list(neutrinos.has_empty_line(zeros)) == [False, True, True]


@pytest.mark.parametrize(
    "zeros", [None, np.ones((2, 2), bool), np.ones((2, 3, 3), bool), np.full((3, 3), 0.5)]
)
def test_survives_rejects_invalid_zeros(zeros):
    with pytest.raises(ValueError, match="zeros"):
        neutrinos.survives(np.ones((3, 3, 3)), zeros)


def test_symmetric_pattern_needs_kind():
    with pytest.raises(ValueError, match="symmetric.*kind='majorana' or kind='dirac'"):
        neutrinos.fit_texture("00x/0xx/xxx", "inverted")
    assert neutrinos.fit_texture("00x/0xx/xxx", "inverted", "dirac").viable
    assert not neutrinos.fit_texture("00x/0xx/xxx", "inverted", "majorana").viable
