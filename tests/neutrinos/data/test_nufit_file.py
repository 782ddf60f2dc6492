import lzma
import re

import numpy as np
import pandas as pd
import pytest

from latentphys import neutrinos, paths
from latentphys.neutrinos import QUANTITIES
from latentphys.neutrinos._data import nufit_file
from support.neutrino_formulas import TABLE_1, find_release

BUNDLED_PROFILES = paths.data("neutrinos", "nufit61_inverted.txt")
# The 3σ ranges of sin²θ12, sin²θ23, sin²θ13, δ, Δm²21 and Δm²3ℓ in NuFIT 5.3's own table, with SK data
PUBLISHED_RANGES = {
    "NO": [(0.275, 0.344), (0.411, 0.606), (0.02047, 0.02397), (139, 350), (6.81, 8.03), (2.426, 2.586)],
    "IO": [(0.275, 0.344), (0.412, 0.611), (0.02049, 0.02420), (195, 342), (6.81, 8.03), (-2.566, -2.407)],
}


@pytest.mark.parametrize("ordering", ["normal", "inverted"])
def test_bundled_profiles_reproduce_table_1(ordering):
    computed = neutrinos.load_data(ordering=ordering).table
    printed = neutrinos.load_data(TABLE_1, ordering).table
    last_digit = pd.Series([1e-4, 1e-3, 1e-5, 1, 2e-8, 1e-6], QUANTITIES)
    assert (computed - printed).abs().le(last_digit, axis=0).all(axis=None)


def test_chi2_interpolates_table_and_is_periodic():
    for ordering, delta, expected in [("normal", 0, 5.253), ("inverted", 75, 47.923 - 1.486)]:
        data = neutrinos.load_data(ordering=ordering)
        points = pd.DataFrame([data.table["best"]] * 3).assign(delta_cp=[delta, delta + 360, np.nan])
        np.testing.assert_allclose(data.chi2(points), [expected, expected, 0], atol=1e-9)


def test_disjoint_range_excludes_its_gap():
    data = neutrinos.load_data(sigma=1.3)  # Δχ² is 2.1 at θ23 = 45°, and 1.03 in the second octant
    points = pd.DataFrame([data.table["best"]] * 3).assign(sin2_theta23=[0.47, 0.5, 0.55])
    assert list(data.allows(points)) == [True, False, True]
    assert not neutrinos.fit_texture("C", data=data).viable
    assert neutrinos.fit_texture("C", data=data, sigma=1.5).viable
    sin2_theta23 = neutrinos.allowed_points(data=data, count=200)["sin2_theta23"]
    assert (
        len(sin2_theta23) == 200
        and sin2_theta23.max() > 0.54
        and not sin2_theta23.between(0.496, 0.535).any()
    )
    assert data.allows(neutrinos.draw(500, data=data)).all()


@pytest.mark.parametrize("name", ["fit.txt", "fit.txt.xz"])
def test_release_file_sets_ordering(tmp_path, name):
    text = "### Inverted\n# T13/DCP projection: sin^2(theta13) Delta_CP/deg Delta_chi^2\n0.5 0 3\n\n"
    content = (text + BUNDLED_PROFILES.read_text()).replace("\n", "\r\n").strip().encode()
    (tmp_path / name).write_bytes(lzma.compress(content) if "xz" in name else content)
    assert neutrinos.load_data(tmp_path / name).table.equals(neutrinos.load_data(None, "inverted").table)
    with pytest.raises(ValueError, match="data are for 'inverted'"):
        neutrinos.load_data(tmp_path / name, "normal")


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("fit.txt", BUNDLED_PROFILES.read_bytes().partition(b" -2.480")[0], "dm2_31.*truncated"),
        ("fit.txt", BUNDLED_PROFILES.read_bytes().partition(b" -2.530")[0], "dm2_31.*truncated"),
        ("fit.txt", BUNDLED_PROFILES.read_bytes().partition(b"# DCP")[0], "one χ² profile of delta_cp"),
        ("fit.txt", BUNDLED_PROFILES.read_bytes().replace(b"13.833", b"13.8x3"), r"Line \d+ .*13.8x3"),
        ("fit.txt.xz", lzma.compress(BUNDLED_PROFILES.read_bytes())[:-100], "ended before"),
        ("fit.txt.xz", BUNDLED_PROFILES.read_bytes(), "not supported"),
    ],
    ids=range(6),
)
def test_damaged_release_file_is_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"fit.txt.*{message}"):
        neutrinos.load_data(tmp_path / name)


@pytest.mark.parametrize("ordering", PUBLISHED_RANGES)
def test_release_files_give_published_ranges(ordering):
    table = neutrinos.load_data(find_release(53, ordering), sigma=3).table
    table.loc["dm2_31"] -= (ordering == "IO") * table.loc["dm2_21", "best"]
    ranges = table[["low", "high"]].mul([1, 1, 1, 1, 1e5, 1e3], axis=0)
    np.testing.assert_allclose(ranges, PUBLISHED_RANGES[ordering], rtol=2e-3)


def test_nufit_5_2_disfavours_the_angles_just_above_45_degrees():
    sin2_theta23 = neutrinos.allowed_points("B2", data=find_release(52, "NO"), count=300)["sin2_theta23"]
    assert (
        sin2_theta23.min() < 0.511
        and sin2_theta23.max() > 0.55
        and not sin2_theta23.between(0.512, 0.528).any()
    )


def write_periodic_release(path, last_delta):
    """Write the bundled profiles with an analytic profile of δ, tabulated from -180° to `last_delta`."""
    rows = "".join(
        f"{delta} {5 - 5 * np.cos(np.radians(delta - 240)):.4f}\n"
        for delta in range(-180, last_delta + 1, 30)
    )
    path.write_text(
        re.sub(r"(# DCP.*\n)(?:.*\d.*\n)+", lambda match: match[1] + rows, BUNDLED_PROFILES.read_text())
    )
    return path


@pytest.mark.parametrize("last_delta", [150, 360])
def test_delta_grid_may_exceed_or_omit_the_closing_point(tmp_path, last_delta):
    """NuFIT 2.0 to 4.1 tabulate δ from -180° to 360°."""
    expected = neutrinos.load_data(write_periodic_release(tmp_path / "control.txt", 180))
    actual = neutrinos.load_data(write_periodic_release(tmp_path / "other.txt", last_delta))
    assert expected.table["best"]["delta_cp"] == pytest.approx(240)
    pd.testing.assert_frame_equal(actual.table, expected.table)


def test_delta_profile_truncated_in_allowed_range_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="delta_cp.*truncated"):
        neutrinos.load_data(write_periodic_release(tmp_path / "fit.txt", 0))


def test_blank_lines_and_chunk_boundaries_do_not_end_a_profile(tmp_path, monkeypatch):
    expected = neutrinos.load_data(ordering="inverted").table
    monkeypatch.setattr(nufit_file, "CHUNK_CHARACTERS", 150)
    (tmp_path / "fit.txt").write_text(BUNDLED_PROFILES.read_text().replace("\n", "\n\n"))
    pd.testing.assert_frame_equal(neutrinos.load_data(tmp_path / "fit.txt").table, expected)


def test_incomplete_theta23_delta_table_is_ignored_with_warning(tmp_path):
    table = "sin^2(theta23) Delta_CP/deg Delta_chi^2\n0.5 0 3\n"
    (tmp_path / "fit.txt").write_text(table + BUNDLED_PROFILES.read_text())
    with pytest.warns(UserWarning, match="table of this NuFIT file is incomplete"):
        assert neutrinos.load_data(tmp_path / "fit.txt").likelihood == "sum of profiles"
