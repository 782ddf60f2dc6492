import dataclasses

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._features.row_hash import hash_rows
from latentphys.orbifolds._lattice.e8 import ROOTS

PUBLISHED = [
    ("Z8_MSSM", "Z8-I_1_1", [1, 3]),
    ("Z8_SU5", "Z8-I_1_1", [1, 3]),
    ("Z8_random", "Z8-I_1_1", [1, 3, 5]),
    ("Z12_MSSM", "Z12-I_1_1", [1, 2, 3]),
    ("Z12_SU5", "Z12-I_1_1", [1, 2, 3]),
]


@pytest.mark.parametrize(("stem", "name", "sectors"), PUBLISHED)
def test_features_match_exact_reference(stem, name, sectors, published, geometry_files):
    models = orbifolds.read_models(published / "models" / f"{stem}.txt")
    exact = pd.read_csv(published / "features" / f"{stem}.exact.csv")
    for geometry in (orbifolds.load_geometry(name), geometry_files[name]):
        pd.testing.assert_frame_equal(orbifolds.features(models, geometry, sectors), exact, check_dtype=False)


def test_standard_embedding_of_z3():
    geometry, vectors = orbifolds.load_geometry("Z3_1_1"), np.zeros((1, 8, 16), np.int32)
    vectors[0, 0, :3] = geometry.twists[0]
    table = orbifolds.features(orbifolds.Models(vectors, ["standard"], geometry.name), geometry, [1])
    assert table.iloc[0].tolist() == [0, *[72 + 6, 240] * 28]  # E6 x SU(3) x E8 everywhere


@pytest.mark.parametrize("name", ["Z8-I_1_1", "Z12-I_1_1", "Z6-II_1_1", "Z7_1_1"])
def test_results_are_invariant_under_weyl_group_and_e8_exchange(name):
    geometry, rng = orbifolds.load_geometry(name), np.random.default_rng(0)
    models = orbifolds.draw_models(geometry, 300, sampler="sparse")
    e8_vectors = models.vectors.reshape(-1, 8, 2, 8)
    for _ in range(6):
        roots = ROOTS[rng.integers(240, size=(300, 1, 2))]
        e8_vectors = e8_vectors - (e8_vectors * roots).sum(axis=3, keepdims=True, dtype=np.int32) * roots // 4
    reflected = dataclasses.replace(models, vectors=e8_vectors.reshape(-1, 8, 16))
    swapped = dataclasses.replace(models, vectors=e8_vectors[:, :, ::-1].reshape(-1, 8, 16))
    assert (reflected.vectors != models.vectors).any(axis=(1, 2)).mean() > 0.9
    table, summary = orbifolds.features(models, geometry, [1, 2]), orbifolds.classify(models, geometry)
    assert orbifolds.features(reflected, geometry, [1, 2]).equals(table)
    assert orbifolds.classify(reflected, geometry).equals(summary)
    assert np.array_equal(hash_rows(orbifolds.features(swapped, geometry, [1, 2])), hash_rows(table))
    assert orbifolds.classify(swapped, geometry).iloc[:, 1:].equals(summary.iloc[:, 1:])


@pytest.mark.parametrize(
    ("name", "sectors", "size"),
    [
        ("Z6-I_1_1", [1, 2, 3], None),
        pytest.param("Z8-I_1_1", [1, 3], 464_467, marks=pytest.mark.slow),
        pytest.param("Z12-I_1_1", [1, 2, 3], 3_733_786, marks=pytest.mark.slow),
    ],
)
def test_all_features_contains_every_draw(name, sectors, size):
    geometry = orbifolds.load_geometry(name)
    landscape = orbifolds.all_features(geometry, sectors)
    assert not landscape.duplicated().any()
    assert size is None or len(landscape) == size
    for sampler in ("uniform", "compact", "sparse"):
        drawn = orbifolds.features(
            orbifolds.draw_models(geometry, 20_000, sampler=sampler), geometry, sectors
        )
        assert len(drawn.merge(landscape)) == len(drawn)


def test_all_features_rejects_large_geometry():
    with pytest.raises(ValueError, match="Z3_1_1 has .* embeddings in one E8"):
        orbifolds.all_features(orbifolds.load_geometry("Z3_1_1"), [1])


def test_all_features_rejects_non_cyclic_geometry(geometry_files):
    with pytest.raises(ValueError, match="cyclic"):
        orbifolds.all_features(geometry_files["Z2xZ2_1_1"], [1])
