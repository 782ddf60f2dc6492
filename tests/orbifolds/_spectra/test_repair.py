import warnings

import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._embedding.brothers import compute_torsions
from latentphys.orbifolds._geometry.space_groups import GEOMETRIES
from latentphys.orbifolds._lattice.e8 import E8XE8_ROOTS, SIMPLE_ROOTS, UNIT

ZERO = "0 " * 16


def add_lattice_vectors(models, geometry, seed=0):
    """Return the same gauge embeddings, with random lattice vectors added to all eight rows."""
    lattice_vectors = E8XE8_ROOTS[np.random.default_rng(seed).integers(480, size=(len(models), 8, 3))].sum(
        axis=2
    )
    lattice_vectors[:, geometry.fractional_rows] *= 6
    return orbifolds.Models(models.vectors + lattice_vectors[:, geometry.same_as], models.labels, geometry)


def compute_spectrum_ids(models, geometry):
    return orbifolds.classify(models, geometry).spectrum_id


def test_repaired_model_of_kim_kim_and_kyae_is_mssm_like(z12):
    """JHEP 06 (2007) 034 prints vectors that obey only the weak conditions."""
    shift = "1/4 1/4 1/4 1/4 1/4 5/12 5/12 1/12 1/4 3/4 0 0 0 0 0 0"
    line = "2/3 2/3 2/3 -2/3 -2/3 2/3 0 2/3 0 2/3 2/3 0 0 0 0 0"
    printed = orbifolds.Models([shift, *[ZERO] * 5, line, line], "printed")
    with pytest.raises(ValueError, match="modular invariance"):
        orbifolds.classify(printed, z12)
    with warnings.catch_warnings(action="error"):
        repaired = orbifolds.repair(printed, "Z12-I_1_1")
    row = orbifolds.classify(repaired, z12).iloc[0]
    assert row.mssm and row.anomaly_free and row.gauge_group == "SU(3) x SU(2) | SO(10)"
    assert row.hidden_group == "SO(10)"
    assert repaired.labels == ["printed"] and np.array_equal(repaired.vectors[0, 0], printed.vectors[0, 0])


@pytest.mark.filterwarnings("ignore:the repairs")
@pytest.mark.parametrize("name", GEOMETRIES[::4])
def test_repair_adds_lattice_vectors_and_cancels_anomalies(name):
    geometry = orbifolds.load_geometry(name)
    drawn = orbifolds.draw_models(geometry, 4, sampler="sparse")
    assert np.array_equal(orbifolds.repair(drawn, geometry).vectors, drawn.vectors)
    weak = add_lattice_vectors(drawn, geometry)
    repaired = orbifolds.repair(weak, geometry)
    assert not ((repaired.vectors - weak.vectors).reshape(-1, 8) @ SIMPLE_ROOTS.T % (2 * UNIT)).any()
    before, after = orbifolds.classify(drawn, geometry), orbifolds.classify(repaired, geometry)
    assert after.anomaly_free.all() and after.gauge_group.equals(before.gauge_group)


@pytest.mark.parametrize(
    ("name", "count"), [("Z3_1_1", 1), ("Z12-I_1_1", 1), ("Z8-I_1_1", 2), ("Z4_1_1", 16), ("Z6xZ6_1_1", 6)]
)
def test_repair_finds_all_brothers_from_any_brother(name, count):
    geometry = orbifolds.load_geometry(name)
    assert compute_torsions(geometry).brother_count == count
    drawn, max_count = orbifolds.draw_models(geometry, 30), 0
    for model, weak in zip(drawn, add_lattice_vectors(drawn, geometry), strict=True):
        family = set(compute_spectrum_ids(orbifolds.repair(weak, geometry, every=True), geometry))
        assert compute_spectrum_ids(model, geometry)[0] in family
        assert family == set(compute_spectrum_ids(orbifolds.repair(model, geometry, every=True), geometry))
        max_count = max(max_count, len(family))
    assert count / 2 < max_count <= count  # brothers may share a spectrum


def test_repair_warns_about_inequivalent_brothers(z8):
    weak = add_lattice_vectors(orbifolds.draw_models(z8, 10), z8)
    with pytest.warns(UserWarning, match="differ in their spectra"):
        first = orbifolds.repair(weak, z8)
    every = orbifolds.repair(weak, z8, every=True)
    assert len(every) > len(first) == 10 and compute_spectrum_ids(every, z8).is_unique
    assert len(set(every.labels)) == len(every)


def test_identified_lines_may_differ_by_a_lattice_vector(z12):
    drawn = orbifolds.draw_models(z12, 1)
    vectors = drawn.vectors.copy()
    vectors[0, 7] += E8XE8_ROOTS[5]
    assert np.array_equal(orbifolds.repair(orbifolds.Models(vectors), z12).vectors, drawn.vectors)


def test_irreparable_model_raises_with_condition(z12):
    with pytest.raises(ValueError, match="'bad' breaks .* 12 .V1·V1 - v1·v1. = .* no lattice vector repairs"):
        orbifolds.repair(orbifolds.Models(["1/12 1/12" + " 0" * 14, *[ZERO] * 7], "bad"), z12)
    with pytest.raises(ValueError, match="V1 has order 12"):
        orbifolds.repair(orbifolds.Models(["1/7" + " 0" * 15, *[ZERO] * 7]), z12)
    with pytest.raises(TypeError, match="models must be"):
        orbifolds.repair("models.txt", z12)
    assert len(orbifolds.repair(orbifolds.draw_models(z12, 0), z12)) == 0
