"""Training sets from random draws and from the census."""

import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._features.row_hash import hash_rows


def compute_catalogue_features(kind):
    return [
        orbifolds.features(orbifolds.catalogue(geometry, kind), geometry, sectors)
        for geometry, sectors in orbifolds.choose()
    ]


def test_default_dataset_is_balanced_and_has_no_promising_row():
    table = orbifolds.load_dataset(draws=3000)
    assert table.shape[1] == 20
    assert len(table) > 4000
    assert table.L.value_counts().tolist() == [len(table) // 2] * 2
    for kind in ("mssm", "su5"):
        promising = orbifolds.join_features(compute_catalogue_features(kind))
        assert not np.isin(hash_rows(table), hash_rows(promising)).any()


def test_promising_rows_of_one_geometry_are_removed_from_joined_table(z12):
    z8_table, z12_table = compute_catalogue_features("mssm")
    joined = orbifolds.join_features([z8_table, z12_table])
    remaining = orbifolds.without_promising(joined, z12, [1, 2, 3])
    assert remaining.equals(joined[joined.L == 0])
    assert remaining.attrs == joined.attrs
    assert orbifolds.without_promising(remaining, "Z8-I_1_1", [1, 3]).empty
    assert orbifolds.without_promising(orbifolds.join_features([z12_table]), z12, [1, 2, 3]).empty


def test_geometry_without_catalogue_has_dataset():
    assert len(orbifolds.inequivalent_dataset(orbifolds.choose("Z6-I_1_1", 1), 200)) > 100


def test_survey_beyond_memory_is_refused(z8):
    with pytest.raises(ValueError, match="draws=1,000,000,000,000 would need"):
        orbifolds.survey(z8, [1, 3], 10**12)


def test_census_dataset_continues_with_larger_geometry():
    choices = orbifolds.choose(["Z6-I_1_1", "Z6-I_2_1"], 1)
    larger_count, smaller_count = (
        (~orbifolds.all_spectra(geometry)[["su5", "mssm"]].any(axis=1)).sum() for geometry, _ in choices
    )
    assert larger_count > smaller_count + 5
    table = orbifolds.census_dataset(choices)
    assert table.L.value_counts().tolist() == [larger_count, smaller_count]
    assert orbifolds.census_dataset(choices, 100).L.value_counts().tolist() == [50, 50]
    uneven = orbifolds.census_dataset(choices, 2 * smaller_count + 5)
    assert uneven.L.value_counts().tolist() == [smaller_count + 5, smaller_count]

    landscape = orbifolds.join_features([orbifolds.all_features(*choices[0])])
    assert table.attrs["sources"][:1] == landscape.attrs["sources"]
    assert len(table[table.L == 0].merge(landscape)) == larger_count
    assert table.N1.mean() == pytest.approx(table.N2.mean(), rel=0.05)  # the order of the E8s is random


def test_unknown_dataset_error_lists_names():
    with pytest.raises(FileNotFoundError, match="datasetname must be a file or one of .*'published'"):
        orbifolds.load_dataset("publised")
