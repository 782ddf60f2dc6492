"""The authors' protocol: their floating-point root counts, and the rebuilt training set."""

import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._datasets import published as protocol
from latentphys.orbifolds._lattice.e8 import UNIT

Z12_SECTORS = [1, 2, 3]


@pytest.mark.parametrize("name", ["Z12_MSSM", "Z12_SU5", "Z8_MSSM"])
def test_counts_equal_authors_tables(published, name):
    models = orbifolds.read_models(published / "models" / f"{name}.txt")
    expected = np.loadtxt(published / "features" / f"{name}.published.csv", delimiter=",", skiprows=1)
    table = orbifolds.compute_published_features(models, models.geometry_name)
    np.testing.assert_array_equal(table, expected[:, :-1])


def test_rounding_error_only_removes_roots(z12):
    models = orbifolds.draw_models(z12, 300)
    exact = orbifolds.features(models, z12, Z12_SECTORS)
    rounded = orbifolds.compute_published_features(models, z12)
    assert (rounded <= exact).all(axis=None)
    assert (rounded < exact).mean(axis=None) > 0.5


def test_binary_fractions_have_no_rounding_error(z12):
    """Three times a shift of order 12 is a multiple of 1/8."""
    vectors = 3 * orbifolds.draw_models(z12, 300).vectors
    exact = protocol._count_exactly(vectors, z12)
    assert protocol._recount_in_floating_point(exact, vectors, z12).equals(exact)


def test_other_geometries_are_refused():
    with pytest.raises(ValueError, match="unknown geometry 'Z3_1_1'"):
        orbifolds.compute_published_features(orbifolds.draw_models("Z3_1_1", 2), "Z3_1_1")


def test_representatives_lie_in_alcove_and_keep_exact_features(z12):
    models = orbifolds.draw_models(z12, 300)
    vectors = models.vectors.copy()
    protocol._choose_z12_representatives(vectors, np.random.default_rng(0))
    shifts = vectors[:, 0].reshape(-1, 8)
    assert (shifts @ protocol.ALCOVE_ROOTS.T >= 0).all()
    assert (shifts @ protocol.HIGHEST_ROOT <= 2 * UNIT).all()
    assert not np.array_equal(vectors, models.vectors)
    assert protocol._count_exactly(vectors, z12).equals(orbifolds.features(models, z12, Z12_SECTORS))


def test_encoder_refuses_other_arithmetic(z12, tmp_path):
    models = orbifolds.draw_models(z12, 100)
    exact = orbifolds.features(models, z12, Z12_SECTORS)
    orbifolds.write_features(orbifolds.compute_published_features(models, z12), tmp_path / "rounded.csv")
    rounded = orbifolds.read_features(tmp_path / "rounded.csv")
    for accepted, refused in [(exact, rounded), (rounded, exact)]:
        encoder = orbifolds.train(accepted, epochs=1, dimensions="l_ohe, latent, l_ohe")
        assert encoder.encode(accepted, warn=False).shape == (100, 3)
        with pytest.raises(ValueError, match="floating-point"):
            encoder.encode(refused)


@pytest.mark.slow
def test_dataset_matches_published_facts():
    rounded = orbifolds.load_dataset("published")
    exact = orbifolds.load_dataset("published-exact")
    is_z12 = rounded.L == 1
    assert len(rounded) == 588_235  # the table of the bundled runs
    # The sizes and means of the authors' histograms.
    assert rounded.L.value_counts(sort=False).sort_index().tolist() == pytest.approx([290e3, 300e3], rel=0.01)
    assert rounded[is_z12][["N_1_1", "N_2_1"]].mean().tolist() == pytest.approx([23, 9], abs=0.5)
    assert rounded[~is_z12].equals(exact[~is_z12])
    assert rounded.U1.equals(exact.U1)
    assert (rounded <= exact).all(axis=None)
