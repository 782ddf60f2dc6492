"""Orbifolds. The C++ orbifolder and the authors' notebooks are not on PyPI, so the baselines are ours."""

import os
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np

from harness import Case
from latentphys import orbifolds
from latentphys.orbifolds._embedding.single_e8 import enumerate_embeddings
from latentphys.orbifolds._lattice.e8 import ROOTS, SIXTHS, UNIT

Z8, Z12 = orbifolds.choose()


def prepare_classification(geometry):
    return lambda count: lambda: orbifolds.classify(orbifolds.draw_models(geometry, count), geometry)


def write_model_file(count):
    orbifolds.write_models(orbifolds.draw_models(Z12[0], count), "models.txt")
    return Path("models.txt")


def prepare_features(count):
    models = write_model_file(count)

    def run():
        orbifolds.make_dataset(models, [Z12], "table.csv")
        Path("table.csv").unlink()

    return run


def prepare_numpy_features(count):
    """Count only the roots, one model at a time, by NumPy products with a tolerance for integrality."""
    models, (geometry, sectors) = write_model_file(count), Z12
    element_lists = [
        geometry.centralisers[i] / SIXTHS for i in [0, *geometry.get_fixed_point_indices(sectors)]
    ]

    def run():
        rows = []
        for block in models.read_text().split("Wilsonlines:")[1:]:
            vectors = np.array([float(Fraction(word)) for word in block.split()[:128]]).reshape(8, 16)
            products = [(elements @ vectors).reshape(-1, 2, 8) @ ROOTS.T / 2 for elements in element_lists]
            rows.append(np.ravel([(abs(p - p.round()) < 1e-6).all(axis=0).sum(axis=1) for p in products]))
        np.savetxt("table.csv", rows, "%d", ",")

    return run


def prepare_landscape(name):
    return lambda: orbifolds.all_features(
        orbifolds.load_geometry(name), [1, 2, 3] if "12" in name else [1, 3]
    )


def prepare_census(name):
    def run():
        with tempfile.TemporaryDirectory() as os.environ["LATENTPHYS_CACHE"]:  # finished tasks are cached
            enumerate_embeddings.cache_clear()
            orbifolds.all_models(name)

    return run


def prepare_nearest_models(rows):
    table = orbifolds.features(orbifolds.draw_models(Z12[0], rows), *Z12)
    return lambda: orbifolds.nearest_models(table, every=False)


def prepare_exhaustive_comparison(rows):
    """Compare each row with the whole landscape, which gives the nearest features but no model."""
    table = orbifolds.features(orbifolds.draw_models(Z12[0], rows), *Z12).to_numpy()

    def run():
        possible = orbifolds.all_features(*Z12).to_numpy()
        return [(possible != row).sum(axis=1).argmin() for row in table]

    return run


def prepare_repair(count):
    vectors = orbifolds.draw_models(Z12[0], count).vectors
    vectors[:, 6:, :2] += UNIT
    return lambda: orbifolds.repair(orbifolds.Models(vectors), Z12[0])


def prepare_random_search(draws):
    seeds = iter(range(100))  # a new seed for each call, since finished searches are cached
    return lambda: orbifolds.search_models(Z12[0], {"sparse": draws}, next(seeds))


def build_unit_options(unit):
    return {"unit": unit, "work": lambda size: size, "work_unit": unit}


CASES = [
    Case(
        "Draw and classify, Z8-I",
        (100, 30_000, 300_000),
        prepare_classification(Z8[0]),
        **build_unit_options("models"),
    ),
    Case(
        "Draw and classify, Z12-I",
        (100, 30_000, 300_000),
        prepare_classification(Z12[0]),
        **build_unit_options("models"),
    ),
    Case(
        "Model file to feature CSV",
        (500, 126_000, 1_260_000),
        prepare_features,
        prepare_numpy_features,
        "NumPy loop",
        peer_limit=2000,
        **build_unit_options("models"),
    ),
    Case("Complete landscape", ("Z6-I_1_1", "Z8-I_1_1", "Z12-I_1_1"), prepare_landscape),
    Case("Census", ("Z6-I_1_1", "Z8-I_2_1"), prepare_census),
    Case(
        "Nearest models, Z12-I",
        (1, 300),
        prepare_nearest_models,
        prepare_exhaustive_comparison,
        "full comparison",
        peer_limit=30,
        **build_unit_options("rows"),
    ),
    Case("Repair, Z12-I", (1, 10_000), prepare_repair, **build_unit_options("models")),
    Case(
        "Search for promising models",
        (1000, 50_000, 500_000),
        prepare_random_search,
        **build_unit_options("draws"),
    ),
]
