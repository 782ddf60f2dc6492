import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

from latentphys import neutrinos
from latentphys.neutrinos import QUANTITIES
from support.neutrino_formulas import TABLE_1, find_release

NON_PERIODIC = [name for name in QUANTITIES if name != "delta_cp"]


def compute_profile(data, name, values):
    """Return χ² with one quantity varied and the others at their best fit."""
    points = pd.DataFrame([data.table["best"]] * len(values))
    return data.chi2(points.assign(**{name: values}))


@pytest.fixture(scope="module")
def release():
    return neutrinos.load_data(find_release(53, "NO"), sigma=3)


@pytest.mark.parametrize("ordering", ["normal", "inverted"])
@pytest.mark.parametrize("name", NON_PERIODIC)
def test_chi2_rises_monotonically_beyond_allowed_range(ordering, name):
    data = neutrinos.load_data(ordering=ordering, sigma=3)
    low, high = data.table.loc[name, ["low", "high"]]
    distances = (high - low) * np.geomspace(1e-4, 1e3, 2000)
    for values in (low - distances, high + distances):
        chi2 = compute_profile(data, name, values)
        assert chi2[0] == pytest.approx(9, abs=0.05)
        assert (np.diff(chi2) > 0).all()


def test_grossly_excluded_point_has_large_chi2():
    assert neutrinos.load_data().chi2(np.array([0.5, 0.47, 0.1, 207, 7.537e-5, 1e-2])) > 100**2


def cut_at_three_sigma(text):
    """Return the one-dimensional projections of a release file, without the outer rows beyond Δχ² = 9."""
    blocks = []
    for header, body in re.findall(r"^( \S+ Delta_chi\^2\n)((?: +[-+\d].*\n)+)", text, re.MULTILINE):
        rows = np.loadtxt(body.splitlines())
        inside = np.flatnonzero(rows[:, 1] - rows[:, 1].min() < 9)
        kept = rows if "Delta_CP" in header else rows[inside[0] - 1 : inside[-1] + 2]
        blocks.append(header + "".join(f"{x} {chi2}\n" for x, chi2 in kept))
    return "\n".join(blocks)


@pytest.mark.parametrize("ordering", ["NO", "IO"])
def test_release_cut_at_three_sigma_follows_whole_file(tmp_path, ordering):
    path = find_release(53, ordering)
    (tmp_path / "cut.txt").write_text(cut_at_three_sigma(path.read_text()[-100_000:]))
    whole = neutrinos.load_data(path, sigma=3, correlated=False)
    cut = neutrinos.load_data(tmp_path / "cut.txt", sigma=3)
    for name in NON_PERIODIC:
        low, high = whole.table.loc[name, ["low", "high"]]
        values = np.linspace(low - 2 * (high - low), high + 2 * (high - low), 500).clip(max=1)
        expected = np.sqrt(compute_profile(whole, name, values))
        actual = np.sqrt(compute_profile(cut, name, values))
        assert actual[expected < 3] == pytest.approx(expected[expected < 3], abs=0.01)
        assert actual[expected < 6] == pytest.approx(expected[expected < 6], rel=0.1, abs=0.01)
        assert (actual[expected >= 6] > 5.4).all()


def test_chi2_rises_beyond_a_table_that_ends_on_a_downward_slope(release):
    chi2 = compute_profile(release, "dm2_21", np.geomspace(1e-3, 1, 50))
    assert chi2[0] > 150 and (np.diff(chi2) > 0).all()


def test_chi2_interpolates_theta23_delta_table(release):
    """The rows are (sin²θ23, δ, Δχ²) in NuFIT 5.3."""
    for sin2_theta23, delta, expected in [(0.25, -175, 435.8095), (0.75, 175, 323.7445)]:
        points = pd.DataFrame([release.table["best"]] * 2)
        points = points.assign(sin2_theta23=sin2_theta23, delta_cp=[delta, delta + 360])
        assert release.chi2(points) == pytest.approx(expected, abs=0.05)
    beyond_table = compute_profile(release, "sin2_theta23", np.linspace(0.7, 1, 300))
    assert (np.diff(beyond_table) > 0).all()


def test_gradient_with_theta23_delta_table_matches_finite_differences(release):
    likelihood = release.build_likelihood()
    values = np.random.default_rng(0).normal(likelihood.best, 8 * likelihood.errors, (200, 6))
    for index, step in enumerate(np.diag(1e-5 * likelihood.errors)):
        differences = likelihood.compute_terms(values + step) - likelihood.compute_terms(values - step)
        actual = likelihood.expand_terms(values).slopes[:, index] * step[index]
        assert actual == pytest.approx(differences.sum(axis=1) / 2, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize(
    "name, uncorrelated, correlated", [("A1", 0.05, 0.05), ("A2", 3.05, 6.00), ("B2", 2.66, 4.65)]
)
def test_theta23_delta_table_changes_lowest_chi2(release, name, uncorrelated, correlated):
    """The independent values let the spline of θ12 undershoot by 0.04, which the library clips."""
    fit = neutrinos.fit_texture(name, data=release)
    assert fit.likelihood == "profiles and θ23–δ table"
    assert fit.chi2 == pytest.approx(correlated, abs=0.05)
    fit = neutrinos.fit_texture(name, data=neutrinos.load_data(release, correlated=False))
    assert fit.likelihood == "sum of profiles"
    assert fit.chi2 == pytest.approx(uncorrelated, abs=0.05)


def test_edited_row_replaces_its_profile_and_the_table(release):
    table = release.table.copy()
    table.loc["delta_cp"] = [10, 20, 20, -30, 50]
    edited = dataclasses.replace(release, table=table)
    assert edited.likelihood == "sum of profiles, with Gaussian errors for delta_cp"
    assert compute_profile(edited, "delta_cp", [50]) == pytest.approx(4)
    assert neutrinos.load_data(TABLE_1).likelihood == "Gaussian errors"
