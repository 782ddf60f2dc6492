import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds, paths
from latentphys.orbifolds._embedding.consistency import check_models
from latentphys.orbifolds._embedding.row_proposals import VISIBLE_FIELDS
from latentphys.orbifolds._embedding.sampling import apply_moves
from latentphys.orbifolds._lattice.e8 import ROOTS, UNIT
from latentphys.orbifolds._search import guided, search
from latentphys.orbifolds._search.fingerprints import compute_fingerprints
from latentphys.orbifolds._search.search import merge_searches
from latentphys.orbifolds._spectra.analysis import ID_COLUMNS


def collect_identifiers(models, kind="mssm"):
    return set(orbifolds.classify(models)[ID_COLUMNS[kind]])


def are_results_equal(first, second):
    return all(
        first[kind].labels == second[kind].labels
        and np.array_equal(first[kind].vectors, second[kind].vectors)
        for kind in ("mssm", "su5")
    )


@pytest.mark.parametrize("name", ["Z6-II_1_1", "Z2xZ4_2_4", "Z3xZ6_2_2"])
def test_results_are_consistent_promising_and_inequivalent(name):
    results = orbifolds.search_models(name, 16_000)
    assert sum(map(len, results.values())) > 0
    for kind, models in results.items():
        table = orbifolds.classify(models, name)
        assert table[kind].all() and table.anomaly_free.all() and table[ID_COLUMNS[kind]].is_unique


def test_guided_search_exceeds_random_draws_within_census(z12):
    results = orbifolds.search_models(z12, 20_000)["mssm"]
    assert len(results) > 3 * len(orbifolds.search_models(z12, {"sparse": 20_000})["mssm"]) > 0
    assert collect_identifiers(results) <= collect_identifiers(orbifolds.catalogue(z12, "mssm"))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "census"), [("Z8-I_1_1", 263), ("Z12-I_1_1", 599)])
def test_long_search_finds_most_of_census(name, census):
    assert 0.95 * census <= len(orbifolds.search_models(name, 600_000)["mssm"]) <= census


@pytest.mark.parametrize(("name", "off"), [("Z2xZ2_5_5", ()), ("Z3_1_1", [1, 3, 5])])
def test_search_is_empty_without_promising_models(name, off):
    """The first has no fixed points and so no chiral matter; Z3 alone breaks E8 to neither group."""
    assert [len(models) for models in orbifolds.search_models(name, 9000, off=off).values()] == [0, 0]


def test_results_depend_on_the_seed_alone(z12, tmp_path, monkeypatch):
    def search_uncached(count, seed, jobs):
        monkeypatch.setenv("LATENTPHYS_CACHE", str(tmp_path / f"{count} {seed} {jobs}"))
        monkeypatch.setenv("LATENTPHYS_JOBS", str(jobs))
        return orbifolds.search_models(z12, count, seed)

    short, other, long = (
        search_uncached(7000, 1, 1),
        search_uncached(14_000, 2, 1),
        search_uncached(14_000, 1, 1),
    )
    assert are_results_equal(
        orbifolds.search_models(z12, 7000, 1), short
    )  # read from the longer search's checkpoint
    assert are_results_equal(search_uncached(14_000, 1, 3), long) and not are_results_equal(other, long)


def test_interrupted_search_resumes(z12, tmp_path, monkeypatch):
    expected, rounds, propose = orbifolds.search_models(z12, 16_000), [], guided._propose_batch

    def record_batch(vectors, moves, indices, *arguments):
        rounds.append(indices[0])
        if len(rounds) == 12:
            raise KeyboardInterrupt
        return propose(vectors, moves, indices, *arguments)

    monkeypatch.setenv("LATENTPHYS_CACHE", str(tmp_path))
    monkeypatch.setenv("LATENTPHYS_JOBS", "1")
    monkeypatch.setattr(search, "CHECKPOINT_INTERVAL", 4000)
    monkeypatch.setattr(guided, "_propose_batch", record_batch)
    with pytest.raises(KeyboardInterrupt):
        orbifolds.search_models(z12, 16_000)
    assert are_results_equal(orbifolds.search_models(z12, 16_000), expected) and min(rounds[12:]) >= 8000


def test_uncacheable_search_runs_with_warning(z12, monkeypatch):
    def raise_uncacheable(*_):
        raise search.UncacheableError("latentphys was edited")

    expected = orbifolds.search_models(z12, 4000)
    monkeypatch.setattr(search, "compute_key", raise_uncacheable)
    with pytest.warns(UserWarning, match="no checkpoint, because latentphys was edited"):
        assert are_results_equal(orbifolds.search_models(z12, 4000), expected)


def test_search_varies_start_models(z12):
    start_models = orbifolds.catalogue(z12, "mssm")[:3]
    results = orbifolds.search_models(z12, 4000, start=start_models)["mssm"]
    assert results.labels[:3] == start_models.labels
    assert len(results) > 3 + 2 * len(orbifolds.search_models(z12, 4000)["mssm"])
    unpromising = orbifolds.draw_models(z12, 2)
    assert not set(unpromising.labels) & set(
        orbifolds.search_models(z12, 4000, start=unpromising)["mssm"].labels
    )


@pytest.mark.parametrize("name", ["Z12-I_1_1", "Z2xZ4_8_1"])
def test_search_keeps_shift(name):
    model = orbifolds.search_models(name, 8000)["mssm"][0]
    results = orbifolds.search_models(name, 8000, shift=model, start=model)["mssm"]
    assert len(results) > 1 and (results.vectors[:, :2] == model.vectors[0, :2]).all()
    assert len(collect_identifiers(results)) == len(results)


def test_off_applies_to_identified_wilson_lines(z8):
    results = orbifolds.search_models(z8, 12_000, off=np.int64(2))
    vectors = np.concatenate([models.vectors for models in results.values()])
    assert not vectors[:, 2:6].any() and vectors[:, 6].any()


def test_merge_keeps_each_identifier_once(z12):
    first, second = (orbifolds.search_models(z12, 12_000, seed) for seed in (1, 2))
    for kind, models in merge_searches([first, second, first], "Z12-I_1_1").items():
        assert (
            len(models)
            == len(collect_identifiers(first[kind], kind) | collect_identifiers(second[kind], kind))
            > len(first[kind])
        )
    with pytest.raises(ValueError, match="belongs to the geometry Z8"):
        merge_searches(
            [first, {"mssm": orbifolds.catalogue(orbifolds.load_geometry("Z8-I_1_1"), "mssm")}], z12
        )


def test_moves_are_consistent_and_preserve_standard_model(z12):
    parents = orbifolds.catalogue(z12, "mssm").vectors[:300]
    visible = guided.classify_candidates(parents, np.arange(300), z12).query("kind == 0")
    visible = visible[list(VISIBLE_FIELDS)].to_numpy()
    all_moves = search._build_problem(z12, 0, orbifolds.Models([]), None, ()).list_moves()[:-1]
    moves = np.random.default_rng(0).choice(all_moves, 300)
    for name, values in zip(VISIBLE_FIELDS, visible.T, strict=True):
        moves[name] = values
    children = apply_moves(parents, moves, z12, 0, "sparse", 0)
    is_model = children.any(axis=(1, 2))
    assert is_model.mean() > 0.5 and (children != parents).any(axis=(1, 2))[is_model].mean() > 0.7
    check_models(orbifolds.Models(children[is_model], None, z12), z12)
    visible_vectors = children.reshape(-1, 8, 2, 8)[np.arange(300), :, visible[:, 0]]
    assert not (visible_vectors @ ROOTS[visible[:, 1:]].swapaxes(1, 2) % (2 * UNIT)).any()


@pytest.mark.parametrize("name", ["Z3xZ6_2_1", "Z2xZ4_2_4", "Z4xZ4_1_2", "Z6-II_1_1"])
def test_coupled_moves_change_several_rows_consistently(name):
    geometry = orbifolds.load_geometry(name)
    all_moves = search._build_problem(geometry, 0, orbifolds.Models([]), None, ()).list_moves()[:-1]
    moves = np.random.default_rng(0).choice(all_moves, 2000)
    moves["visible_e8"] = -1
    parents = orbifolds.draw_models(geometry, len(moves), sampler="compact").vectors
    children = apply_moves(parents, moves, geometry, 0, "sparse", 0)
    is_model = children.any(axis=(1, 2))
    check_models(orbifolds.Models(children[is_model], None, geometry), geometry)
    changed_row_counts = (children != parents)[:, geometry.free_rows].any(axis=2).sum(axis=1)
    is_coupled = moves["first_coupled_row"] == 0
    assert changed_row_counts[is_model & ~is_coupled].max() == 1
    assert (changed_row_counts[is_model & is_coupled] > 1).mean() > 0.3


@pytest.mark.slow
def test_search_finds_most_of_published_list(published):
    expected = collect_identifiers(orbifolds.read_models(published / "mssm_lists" / "Z2xZ4_8_1.txt"))
    identifiers = collect_identifiers(orbifolds.search_models("Z2xZ4_8_1", 300_000)["mssm"])
    assert len(identifiers & expected) > 0.9 * len(expected)


def test_fingerprints_are_invariant_under_reflection_and_e8_exchange(z8):
    vectors = orbifolds.draw_models(z8, 200).vectors
    root = np.pad(ROOTS[77], (0, 8))
    reflected = (vectors - (vectors @ root)[..., None] * root // 4).astype(np.int32)
    before, after = (compute_fingerprints(models, z8) for models in (vectors, np.roll(reflected, 8, axis=2)))
    assert np.array_equal(before, after[:, [1, 0, 2]]) and len(set(before[:, 2])) > 190


def test_arguments_accept_numpy_and_float_numbers(z8):
    drawn = orbifolds.draw_models("z8-i_1_1", 1e2, np.uint8(3), start=np.float32(5))
    assert drawn.labels[0] == "uniform_3_5"
    assert np.array_equal(drawn.vectors, orbifolds.draw_models(z8, 105, 3).vectors[5:])
    for typed, unpromising in ((4e3, 4000), ({"sparse": 4e3}, {"sparse": 4000})):
        assert are_results_equal(
            orbifolds.search_models(z8.name, typed, np.int32(1)), orbifolds.search_models(z8, unpromising, 1)
        )
    assert orbifolds.provenance(orbifolds.Models(drawn.vectors[:2], ["mine", "guided_0_7"])).draw[1] == 7


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"draws": 0}, "draws"),
        ({"draws": 2.5}, "draws"),
        ({"draws": "100"}, "draws"),
        ({"draws": 1e11}, "draws"),
        ({"draws": {"sparse": -1}}, "sparse"),
        ({"draws": {"sparse": 9}, "off": 1}, "`off`"),
        ({"seed": None}, "seed"),
        ({"off": [0]}, "`off`"),
        ({"start": "models.txt"}, "`start`"),
        ({"shift": orbifolds.draw_models("Z8-I_1_1", 2)}, "`shift`"),
        ({"start": orbifolds.draw_models("Z8-I_1_1", 1), "off": 5}, "uniform_0_0"),
        ({"start": orbifolds.draw_models("Z12-I_1_1", 1)}, "Z12-I_1_1"),
    ],
)
def test_invalid_argument_is_named(z8, arguments, named):
    with pytest.raises((TypeError, ValueError), match=named):
        orbifolds.search_models(z8, **{"draws": 100, **arguments})


def test_bundled_atlas_models_match_counts():
    counts = pd.read_csv(paths.data("orbifolds", "atlas", "counts.csv"), index_col="geometry")
    assert list(counts.index) == list(orbifolds.GEOMETRIES)
    for name, row in counts[counts.mssm + counts.su5 > 0].iterrows():
        table = orbifolds.classify(
            orbifolds.read_models(paths.data("orbifolds", "atlas", f"{name}.txt")), name
        )
        assert table.mssm[: min(row.mssm, 5)].all() and table.su5[min(row.mssm, 5) :].all()
        assert len(table) == min(row.mssm, 5) + min(row.su5, 2)


def test_search_reproduces_bundled_atlas():
    growth = pd.read_csv(paths.data("orbifolds", "atlas", "growth.csv"), index_col=["geometry", "candidates"])
    results = orbifolds.search_models("Z2xZ4_1_1", 20_000)
    assert [len(models) for models in results.values()] == growth.loc["Z2xZ4_1_1", 20_000].tolist()


def test_complete_counts_of_atlas_equal_census_table():
    counts = pd.read_csv(paths.data("orbifolds", "atlas", "counts.csv"), index_col="geometry")
    census = pd.read_csv(paths.data("orbifolds", "census.csv"), comment="#", index_col="geometry")
    counts = counts.loc[census.index]
    assert counts.complete.all() and counts.mssm_spectra.equals(census.mssm) and counts.su5.equals(census.su5)


def test_merge_keeps_models_that_differ_only_in_hypercharges(z8):
    models = orbifolds.catalogue(z8, "mssm")
    assert orbifolds.classify(models).spectrum_id.nunique() < len(models)
    assert merge_searches([{"mssm": models}])["mssm"].labels == models.labels


def test_condition_steers_search():
    def has_hidden_so10(table):
        return table.hidden_group == "SO(10) x SU(2)"

    unconditioned = orbifolds.search_models("Z2xZ4_1_1", 50_000)["mssm"]
    filtered_count = has_hidden_so10(orbifolds.classify(unconditioned)).sum()
    table = orbifolds.classify(orbifolds.search_models("Z2xZ4_1_1", 50_000, where=has_hidden_so10)["mssm"])
    assert has_hidden_so10(table).all() and table.mssm_id.is_unique
    assert len(table) > 2 * filtered_count > 0


def test_condition_filters_random_draws_and_is_part_of_checkpoint(z12):
    table = orbifolds.classify(orbifolds.search_models(z12, {"sparse": 8000})["mssm"])
    limit = int(table.exotic_count.median())
    selected = orbifolds.search_models(z12, {"sparse": 8000}, where=lambda table: table.exotic_count <= limit)
    assert len(selected["mssm"]) == (table.exotic_count <= limit).sum() < len(table)
    assert len(orbifolds.search_models(z12, 4000, where=lambda table: table.higgs_pairs > 0)["mssm"]) > 0
    assert len(orbifolds.search_models(z12, 4000, where=lambda table: table.higgs_pairs < 0)["mssm"]) == 0


@pytest.mark.parametrize("where", ["higgs_pairs == 1", lambda table: table.higgs_pairs, lambda table: True])
def test_invalid_condition_is_named(z12, where):
    with pytest.raises(ValueError, match="where"):
        orbifolds.search_models(z12, 8000, where=where)
