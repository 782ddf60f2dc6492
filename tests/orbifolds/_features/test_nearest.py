import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds


@pytest.mark.parametrize(("name", "sectors"), [("Z8-I_1_1", [1, 3]), ("Z12-I_1_1", [1, 2, 3])])
def test_nearest_model_reproduces_existing_features(name, sectors):
    geometry = orbifolds.load_geometry(name)
    table = orbifolds.features(orbifolds.draw_models(geometry, 12, sampler="sparse"), geometry, sectors)
    assert orbifolds.features(orbifolds.nearest_models(table, every=False), geometry, sectors).equals(table)
    assert len(orbifolds.nearest_models(table.iloc[0], name, sectors, count=3, every=False)) == 3


def test_nearest_models_match_exhaustive_comparison():
    geometry, sectors = orbifolds.load_geometry("Z6-I_1_1"), [1, 2]
    landscape = orbifolds.all_features(geometry, sectors)
    targets = landscape.apply(
        lambda column: column.sample(5, random_state=sum(map(ord, column.name))).to_numpy()
    )
    nearest = orbifolds.features(
        orbifolds.nearest_models(targets, geometry, sectors, 4, every=False), geometry, sectors
    )
    for row, neighbours in zip(targets.to_numpy(), nearest.to_numpy().reshape(5, 4, -1), strict=True):
        assert (neighbours != row).sum(axis=1).tolist() == sorted((landscape.to_numpy() != row).sum(axis=1))[
            :4
        ]
        assert len(np.unique(neighbours, axis=0)) == 4


def test_decoded_point_gives_similar_model(z8):
    encoder = orbifolds.load_encoder("digits")
    table = orbifolds.features(orbifolds.catalogue(z8, "mssm")[:20], z8, [1, 3])
    nearest = orbifolds.nearest_models(encoder.decode(encoder.encode(table)), every=False)
    assert (orbifolds.features(nearest, z8, [1, 3]) == table).mean(axis=None) > 0.95


def test_nearest_models_rejects_invalid_tables(dataset, z8):
    with pytest.raises(ValueError, match="one label L"):
        orbifolds.nearest_models(dataset)
    with pytest.raises(ValueError, match="was computed for the fixed points"):
        orbifolds.nearest_models(dataset[:1], z8, [1])
    with pytest.raises(ValueError, match="19 features"):
        orbifolds.nearest_models(dataset[:1].drop(columns="U1"))
    with pytest.raises(ValueError, match="name it"):
        orbifolds.nearest_models(pd.DataFrame(dataset[:1].to_dict()))
    assert len(orbifolds.nearest_models(dataset[:0], z8)) == 0


@pytest.mark.parametrize("name", ["Z8-I_1_1", "Z12-I_1_1"])
def test_nearest_models_include_every_model_with_the_features(name):
    models = orbifolds.catalogue(name, "mssm")[::40]
    table = orbifolds.features(models)
    nearest = orbifolds.nearest_models(table)
    rows = [int(label.split("_")[1]) for label in nearest.labels]
    assert np.array_equal(orbifolds.features(nearest), table.iloc[rows])
    identifiers = set(zip(rows, orbifolds.classify(nearest).mssm_id, strict=True))
    assert identifiers >= set(enumerate(orbifolds.classify(models).mssm_id))
    assert len(set(nearest.labels)) == len(nearest) > len(models)
