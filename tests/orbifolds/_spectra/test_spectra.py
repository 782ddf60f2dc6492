import collections
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds, paths
from latentphys.orbifolds._lattice.e8 import UNIT
from latentphys.orbifolds._spectra.analysis import ID_COLUMNS
from latentphys.orbifolds._spectra.excitations import build_excitations
from latentphys.orbifolds._spectra.multiplets import is_anomaly_free
from latentphys.orbifolds._spectra.states import compute_massless_states


def get_dimensions(table):
    return table.filter(regex="^(SU|SO|E)")


def format_cartan_name(cartan):
    rank = int(cartan[1:])
    return {"A": f"SU({rank + 1})", "D": f"SO({2 * rank})", "E": cartan}[cartan[0]]


def conjugate_dimensions(group, dimensions):
    real = {"SU(2)": dimensions, "SU(4)": [6], "SU(6)": [20], "SU(8)": [70]}.get(group, [])
    if group.startswith(("SO", "E")):
        real = dimensions[
            ~np.isin(abs(dimensions), {"SO(10)": [16], "SO(14)": [64], "E6": [27]}.get(group, []))
        ]
    return np.where(np.isin(dimensions, [1, *real]), dimensions, -dimensions)


def count_rows(columns, multiplicities):
    return collections.Counter(map(tuple, np.repeat(np.column_stack(columns), multiplicities, axis=0)))


def assert_same_multiplets(table, entry):
    """Match factor by factor, allowing for the order of isomorphic factors and for conjugation."""
    groups = map(format_cartan_name, entry["factors_first_e8"] + entry["factors_second_e8"])
    rows = np.array([[*field["sector"], *field["dims"], field["multiplicity"]] for field in entry["fields"]])
    expected_rows = [rows[:, 0], rows[:, 1]]
    matches = [([table.k, table.l], [name for name in table if name[0] in "SE"])]
    for group, dimensions in zip(groups, rows[:, 2:-1].T, strict=True):
        expected_rows.append(
            np.where(conjugate_dimensions(group, abs(dimensions)) > 0, abs(dimensions), dimensions)
        )
        matches = [
            ([*columns, column], [other for other in remaining if other != name])
            for columns, remaining in matches
            for name in remaining
            if name.startswith(group)
            for column in np.unique(
                [table[name], conjugate_dimensions(group, table[name].to_numpy())], axis=0
            )
            if count_rows([*columns, column], table.multiplicity) == count_rows(expected_rows, rows[:, -1])
        ][:200]
    assert matches and not matches[0][1], (entry["geometry"], entry["label"])


def test_spectra_match_orbifolder(reference, geometry_files, tmp_path):
    assert len(reference["models"]) == 44
    for entry in reference["models"]:
        (tmp_path / "model.txt").write_text(entry["model_text"])
        model, geometry = orbifolds.read_models(tmp_path / "model.txt"), geometry_files[entry["geometry"]]
        actual = orbifolds.classify(model, geometry).iloc[0]
        expected = [entry[name] for name in ("u1_count", "state_count", "su5", "mssm_like")]
        assert [actual.u1_count, actual.state_count, actual.su5, actual.mssm] == expected
        for half, e8 in zip(actual.gauge_group.split(" | "), ("first", "second"), strict=True):
            assert sorted(half.split(" x ")) == (
                sorted(map(format_cartan_name, entry[f"factors_{e8}_e8"])) or ["1"]
            )
        total = compute_massless_states(model.vectors, geometry).momenta.sum(axis=0)
        assert [Fraction(int(x), UNIT) for x in total] == list(map(Fraction, entry["weight_sum"]))
        assert_same_multiplets(orbifolds.spectrum(model, geometry), entry)


def compute_hodge_numbers(geometry):
    vectors = np.zeros((1, 8, 16), np.int32)
    vectors[0, :, :3] = geometry.twists
    table = orbifolds.spectrum(orbifolds.Models(vectors, ["standard"], geometry.name), geometry)
    multiplicities = table.multiplicity * get_dimensions(table).abs().prod(axis=1) // 27
    return [multiplicities[size == table.E6].sum() for size in (27, -27)]


def test_hodge_numbers_of_every_geometry(reference, geometry_files):
    assert {name: compute_hodge_numbers(geometry) for name, geometry in geometry_files.items()} == reference[
        "hodge"
    ]


@pytest.mark.parametrize(
    ("name", "expected"), [("Z3_1_1", [36, 0]), ("Z4_1_1", [31, 7]), ("Z7_1_1", [24, 0])]
)
def test_textbook_hodge_numbers(name, expected):
    assert compute_hodge_numbers(orbifolds.load_geometry(name)) == expected


@pytest.mark.parametrize(
    ("name", "printed"),
    [("Z8-I_1_1", {10: 3, -5: 3 + 5, 5: 5, 1: 3 + 217}), ("Z12-I_1_1", {10: 3, -5: 3 + 4, 5: 4, 1: 3 + 165})],
)
def test_appendix_c_spectra_match_paper(name, printed):
    model = orbifolds.read_models(paths.data("orbifolds", f"{name}_appendix_c.txt"))
    table = orbifolds.spectrum(model, orbifolds.load_geometry(name))
    su5 = table.filter(like="SU(5)").iloc[:, 0]
    multiplicities = table.multiplicity * get_dimensions(table).abs().prod(axis=1) // su5.abs()
    assert multiplicities.groupby(su5).sum().to_dict() == printed


@pytest.mark.parametrize(("short", "kind"), [(s, k) for s in ("Z8", "Z12") for k in ("mssm", "su5")])
def test_published_models_are_in_catalogue(short, kind, published):
    geometry = orbifolds.load_geometry(f"{short}-I_1_1")
    expected_rows = orbifolds.classify(
        orbifolds.read_models(published / f"models/{short}_{kind.upper()}.txt"), geometry
    )
    actual = orbifolds.classify(orbifolds.catalogue(geometry, kind), geometry)
    assert expected_rows[kind].all() and expected_rows.spectrum_id.is_unique
    assert expected_rows[ID_COLUMNS[kind]].isin(actual[ID_COLUMNS[kind]]).all()


def test_published_random_models_are_not_promising(published, z8):
    table = orbifolds.classify(orbifolds.read_models(published / "models/Z8_random.txt"), z8)
    assert table.anomaly_free.all() and not (table.su5 | table.mssm).any()


@pytest.mark.parametrize("kind", ["mssm", "su5"])
@pytest.mark.parametrize("name", ["Z8-I_1_1", "Z12-I_1_1"])
def test_catalogues_are_complete_and_inequivalent(name, kind):
    geometry, models = orbifolds.load_geometry(name), orbifolds.catalogue(name, kind)
    table = orbifolds.classify(models, name)
    counts = pd.read_csv(paths.data("orbifolds", "census.csv"), comment="#", index_col="geometry")
    assert table.spectrum_id.nunique() == counts.loc[name, kind]
    assert table[kind].all() and table[ID_COLUMNS[kind]].is_unique
    origins = orbifolds.provenance(models)
    last, sampler, seed, draw = origins[origins.sampler != "census"].reset_index().iloc[-1]
    drawn = orbifolds.draw_models(geometry, 1, seed, sampler, draw)
    assert np.array_equal(drawn.vectors, models[last].vectors)


def test_oscillators_and_momenta_lie_on_the_mass_shell(z12):
    states, table = (
        compute_massless_states(orbifolds.draw_models(z12, 20).vectors, z12),
        build_excitations(z12),
    )
    eta = z12.elements[table.element_indices[states.excitation_indices]] @ z12.twists / (6 * UNIT) % 1
    m = table.oscillators[states.excitation_indices]
    frequency, delta = (
        (m[..., 0] * eta + m[..., 1] * (1 - eta)).sum(axis=1),
        (eta * (1 - eta)).sum(axis=1) / 2,
    )
    assert m.any() and np.allclose(((states.momenta / UNIT) ** 2).sum(axis=1), 2 * (1 - delta - frequency))


def test_mssm_like_spectrum_has_three_generations(z12):
    for model in orbifolds.catalogue(z12, "mssm")[::60]:
        table = orbifolds.spectrum(model, z12)
        hidden = get_dimensions(table).drop(columns=["SU(3)_C", "SU(2)_L"]).abs().prod(axis=1)
        counts = (
            (table.multiplicity * hidden).groupby([table["SU(3)_C"], table["SU(2)_L"], 6 * table.Y]).sum()
        )
        for colour, weak, y in ((3, 2, 1), (-3, 1, -4), (-3, 1, 2), (1, 2, -3), (1, 1, 6)):
            assert counts[colour, weak, y] - counts.get((-colour if colour != 1 else 1, weak, -y), 0) == 3
        assert r"_{1/6}$" in orbifolds.format_spectrum(table)


@pytest.mark.parametrize("sampler", ["uniform", "compact", "sparse"])
def test_anomalies_cancel_and_group_filter_keeps_promising_models(z8, z12, sampler):
    for geometry in (z8, z12):
        models = orbifolds.draw_models(geometry, 3000, sampler=sampler)
        table = orbifolds.classify(models, geometry)
        assert table.anomaly_free.all()
        assert orbifolds.has_promising_group(models).any(axis=1)[table.su5 | table.mssm].all()


def test_anomaly_check_detects_missing_state(z12):
    states = compute_massless_states(orbifolds.draw_models(z12, 1).vectors, z12)
    assert not is_anomaly_free(states.momenta, states.offsets - [0, 1])[0]


def test_random_search_matches_classification_of_all_draws(z12):
    results = orbifolds.search_models(z12, {"sparse": 8000}, seed=3)
    table = orbifolds.classify(orbifolds.draw_models(z12, 8000, 3, "sparse"), z12)
    for kind, models in results.items():
        assert len(models) > 0
        assert orbifolds.classify(models)[ID_COLUMNS[kind]].tolist() == list(
            table[table[kind]][ID_COLUMNS[kind]].unique()
        )
