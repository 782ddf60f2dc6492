import zlib

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds, paths
from latentphys.orbifolds._embedding.single_e8 import enumerate_embeddings, estimate_embedding_count
from latentphys.orbifolds._search import census, symmetries


def assert_contains_every_draw(spectra, geometry, draws):
    for sampler in ("uniform", "compact", "sparse"):
        drawn = orbifolds.classify(orbifolds.draw_models(geometry, draws, 7, sampler), geometry)
        assert drawn.spectrum_id.isin(spectra.spectrum_id).all()
        for kind in ("mssm", "su5"):
            assert drawn[drawn[kind]].spectrum_id.isin(spectra[spectra[kind]].spectrum_id).all()


@pytest.mark.parametrize("name", ["Z6-I_1_1", "Z2xZ6-II_1_1", "Z3xZ3_2_4", "Z4xZ4_4_2", "Z2xZ2_2_6"])
def test_census_contains_every_draw(name):
    geometry = orbifolds.load_geometry(name)
    table, spectra = orbifolds.classify(orbifolds.all_models(name), geometry), orbifolds.all_spectra(name)
    assert table.spectrum_id.is_unique and table.anomaly_free.all()
    assert table[list(spectra)].equals(spectra)
    assert_contains_every_draw(spectra, geometry, 3000)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Z8-I_1_1", "Z12-I_1_1"])
def test_census_matches_bundled_counts_and_catalogues(name):
    geometry, spectra = orbifolds.load_geometry(name), orbifolds.all_spectra(name)
    counts = pd.read_csv(paths.data("orbifolds", "census.csv"), comment="#", index_col="geometry")
    assert [len(spectra), spectra.mssm.sum(), spectra.su5.sum()] == counts.loc[name].tolist()
    assert_contains_every_draw(spectra, geometry, 50_000)
    for kind in ("mssm", "su5"):
        column = "mssm_id" if kind == "mssm" else "spectrum_id"
        bundled = orbifolds.classify(orbifolds.catalogue(name, kind))
        assert set(bundled[column]) == set(orbifolds.all_spectra(name, kind)[column])


def test_census_is_cached_and_independent_of_workers(monkeypatch):
    monkeypatch.setattr(census, "MODELS_PER_TASK", 1000)
    monkeypatch.setenv("LATENTPHYS_JOBS", "2")
    first = orbifolds.all_models("Z6-I_2_1")
    monkeypatch.setenv("LATENTPHYS_JOBS", "1")
    monkeypatch.setattr(census, "identify_spectra", None)  # so a second run can only read the cache
    assert np.array_equal(orbifolds.all_models("Z6-I_2_1").vectors, first.vectors)


@pytest.mark.slow
def test_cluster_gives_same_census(monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(census, "MODELS_PER_TASK", 1000)
    local_result = orbifolds.all_models("Z6-I_1_1")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        monkeypatch.setenv("LATENTPHYS_SCHEDULER", cluster.scheduler_address)
        monkeypatch.setenv("LATENTPHYS_CACHE", str(tmp_path / "empty"))
        monkeypatch.setattr(census, "identify_spectra", None)  # only the workers can classify
        assert np.array_equal(orbifolds.all_models("Z6-I_1_1").vectors, local_result.vectors)


@pytest.mark.parametrize(
    "name", ["Z6-II_1_1", "Z8-II_1_1", "Z2xZ2_1_1", "Z2xZ4_1_1", "Z3xZ3_1_1", "Z2xZ4_2_4"]
)
def test_large_census_is_refused_before_enumeration(name, monkeypatch):
    monkeypatch.setattr(census, "enumerate_embeddings", None)
    with pytest.raises(ValueError, match=f"{name} has no census"):
        orbifolds.all_models(name)


@pytest.mark.parametrize("name", ["Z6-I_1_1", "Z8-I_1_1"])
def test_embedding_count_estimate_is_accurate(name):
    geometry = orbifolds.load_geometry(name)
    assert estimate_embedding_count(geometry) == pytest.approx(
        len(enumerate_embeddings(geometry).rows), rel=0.15
    )


def test_skipping_symmetric_pairs_loses_no_spectrum(monkeypatch):
    def count_pairs():
        return sum(task.partner_counts.sum() for task in census._build_tasks(geometry))

    geometry = orbifolds.load_geometry("Z6-I_1_1")
    spectra, pair_count = orbifolds.all_spectra(geometry), count_pairs()
    elements, permutations = symmetries.find_symmetries(geometry)
    monkeypatch.setattr(symmetries, "find_symmetries", lambda _: (elements, permutations[:1]))
    assert count_pairs() > 3 * pair_count
    assert set(orbifolds.all_spectra(geometry).spectrum_id) == set(spectra.spectrum_id)


def test_census_order_is_stable():
    """Bundled datasets depend on the order of the census and on its random lattice vectors."""
    assert zlib.crc32(orbifolds.all_models("Z6-I_1_1").vectors.tobytes()) == 1548528639


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("Z2xZ4_1_6", 82), ("Z2xZ4_8_1", 966)])
def test_census_contains_published_list(name, count, published):
    identifiers = orbifolds.all_spectra(name, "mssm").mssm_id
    table = orbifolds.classify(orbifolds.read_models(published / "mssm_lists" / f"{name}.txt"))
    assert len(identifiers) == count and table.mssm_id.isin(identifiers).all()


def test_catalogue_rejects_other_geometries():
    with pytest.raises(ValueError, match="search_models"):
        orbifolds.catalogue("Z6-I_1_1", "mssm")
