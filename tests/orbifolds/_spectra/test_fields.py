import json
import re
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._geometry.space_groups import GEOMETRIES
from latentphys.orbifolds._lattice.e8 import UNIT
from latentphys.orbifolds._spectra.fields import fields


def get_charges(table):
    return table.filter(regex=r"^Q\d+$")


def compute_trace(table, *columns):
    return (table.dimension * table[list(columns)].prod(axis=1)).sum()


def get_dynkin_index(group, size):
    """Return twice the index of a level-1 representation, from Slansky's tables; 1 for SU(N)'s N."""
    if size == 1 or group.startswith("E"):
        return {1: 0, 27: 6, 56: 12, 78: 24, 133: 36, 248: 60}[size]
    n = int(re.search(r"\d+", group)[0])
    if group.startswith("SO"):
        return {n * (n - 1) // 2: 2 * (n - 2), 2 ** (n // 2 - 1): 2 ** (n // 2 - 3), n: 2}[size]
    forms = {comb(n, k): comb(n - 2, k - 1) for k in range(1, n // 2 + 1)}
    return {n * n - 1: 2 * n, **forms}[size]


def assert_green_schwarz(table):
    """Assert that every anomaly is that of Q1 with gravity, in the ratios that one axion can cancel."""
    names, t = list(get_charges(table)), table.attrs["generators"]
    vectors = np.array([t[name] for name in names], dtype=object).reshape(-1, 16)
    gram = vectors @ vectors.T
    assert np.array_equal(gram != 0, np.eye(len(names)))
    t_squared = gram[0, 0] if table.attrs["anomalous"] else 0
    q, dimension = get_charges(table).to_numpy(float), table.dimension.to_numpy()
    gravity = np.array([float(12 * t_squared) * (name == "Q1") for name in names])
    scale = np.sqrt(gram.diagonal().astype(float))
    q, gravity = q / scale, gravity / scale
    assert np.allclose(dimension @ q, gravity)
    one = np.einsum("a,bc->abc", gravity, np.eye(len(names))) / 12
    cubic = np.einsum("f,fa,fb,fc->abc", dimension, q, q, q)
    assert np.allclose(cubic, one + one.transpose(1, 0, 2) + one.transpose(2, 1, 0))
    for group in table.filter(regex="^(SU|SO|E)"):
        sizes = table[group].abs().to_numpy()
        weights = dimension // sizes * np.array([get_dynkin_index(group, size) for size in sizes], dtype=int)
        assert np.allclose(weights @ q, gravity / 12), group


def test_traces_match_orbifolder(reference, tmp_path):
    for entry in reference["models"]:
        (tmp_path / "model.txt").write_text(entry["model_text"])
        table = fields(orbifolds.read_models(tmp_path / "model.txt"), entry["geometry"])
        assert get_charges(table).shape[1] == entry["u1_count"]
        assert table.dimension.sum() == entry["state_count"]
        assert len(table) == sum(field["multiplicity"] for field in entry["fields"])
        assert table.attrs["anomalous"] == (entry["trace_anomalous_u1"] != 0)
        if entry["u1_count"]:
            assert float(compute_trace(table, "Q1")) == pytest.approx(entry["trace_anomalous_u1"], rel=1e-5)
        if table.attrs["anomalous"]:
            assert [12 * x for x in table.attrs["generators"]["Q1"]] == list(
                map(Fraction, entry["weight_sum"])
            )


@pytest.mark.parametrize(
    ("names", "count"),
    [(GEOMETRIES[::7], 1), pytest.param(GEOMETRIES, 4, marks=pytest.mark.slow)],
)
def test_anomalies_are_universal(names, count):
    for name in names:
        for sampler in ("sparse", "compact"):
            for model in orbifolds.draw_models(orbifolds.load_geometry(name), count, 3, sampler):
                assert_green_schwarz(fields(model, name))


def test_missing_field_violates_green_schwarz(z12):
    with pytest.raises(AssertionError):
        assert_green_schwarz(fields(orbifolds.draw_models(z12, 1), z12)[:-1])


def test_standard_embedding_of_z3():
    """Three (27, 3) untwisted; a 27 and three oscillator triplets at each of 27 fixed points; no U(1)."""
    table = fields(orbifolds.Models(["1/3 1/3 -2/3" + " 0" * 13, *[[0] * 16] * 7]), "Z3_1_1")
    assert table.attrs == {"anomalous": False, "generators": {}}
    assert table[table.sector == 0].dimension.tolist() == [81] * 3
    twisted = table[table.sector > 0]
    assert twisted.fixed_point.value_counts().to_dict() == dict.fromkeys(range(1, 28), 4)
    assert twisted.translation.nunique() == 27
    assert set(zip(twisted.dimension, twisted.oscillators.map(sum), strict=True)) == {(27, 0), (3, 1)}
    assert twisted.oscillators.nunique() == 4


def test_unbroken_model_has_only_singlets():
    table = fields(orbifolds.Models(np.zeros((8, 16))), "Z3_1_1")  # unbroken E8 x E8 has singlets only
    assert set(table.dimension) == {1} and get_charges(table).empty


@pytest.mark.parametrize("name", ["Z12-I_1_1", "Z2xZ4_1_6", "Z3xZ3_2_3"])
def test_each_field_is_massless_at_its_fixed_point(name):
    geometry = orbifolds.load_geometry(name)
    model = orbifolds.draw_models(geometry, 1, sampler="sparse")
    for field in fields(model, geometry).itertuples():
        element = np.array([field.k, field.l, *field.translation])
        assert (
            6 * element
            == geometry.elements[geometry.get_fixed_point_indices(field.sector)[field.fixed_point - 1]]
        ).all()
        p, eta = np.array(field.highest_weight), element @ geometry.twists * Fraction(1, UNIT) % 1
        number = np.r_[eta, 1 - eta] @ field.oscillators
        assert p @ p == 2 * (1 - eta @ (1 - eta) / 2 - number)
        for half in (p - element @ model.vectors[0] * Fraction(1, UNIT)).reshape(2, 8):
            assert set(half % 1) in ({0}, {Fraction(1, 2)}) and half.sum() % 2 == 0


def test_hypercharge_is_gut_normalised(z12):
    model = orbifolds.catalogue(z12, "mssm")[0]
    table = fields(model, z12)
    y = np.array(table.attrs["generators"]["Y"])
    assert y @ y == Fraction(5, 6)
    assert table.Y.tolist() == table.Q2.tolist() == [y @ p for p in table.highest_weight]
    assert_green_schwarz(table)
    spectrum = orbifolds.spectrum(model, z12)
    counted = table.value_counts(list(spectrum)[:-1]).sort_index().reset_index(name="multiplicity")
    pd.testing.assert_frame_equal(spectrum, counted)
    with pytest.raises(ValueError, match="one model"):
        fields(orbifolds.draw_models(z12, 2), z12)


def test_fields_export_exact_fractions(z12):
    table = fields(orbifolds.catalogue(z12, "mssm")[0])
    assert "Fraction" not in table.to_csv()
    records = json.loads(table[table.k >= 0].to_json(orient="records"))
    assert [Fraction(record["Y"]) for record in records] == table.Y.tolist()
    assert [
        tuple(map(Fraction, record["highest_weight"])) for record in records
    ] == table.highest_weight.tolist()


def test_labels_identify_standard_model_representations(z12):
    table = fields(orbifolds.catalogue(z12, "mssm")[0])
    names = table.label.str.partition("_")[0]
    assert table.label.is_unique
    assert table.groupby(names)[["SU(3)_C", "SU(2)_L", "Y"]].nunique().max(axis=None) == 1
    counts = (table.dimension // (table["SU(3)_C"].abs() * table["SU(2)_L"])).groupby(names).sum()
    for name, conjugate in (("q", "bq"), ("bu", "u"), ("bd", "d"), ("l", "bl"), ("be", "e")):
        assert counts[name] - counts.get(conjugate, 0) == 3


@pytest.mark.parametrize(
    ("shift", "group", "expected"),
    [
        ("(1/3, 1/3, -2/3, 0^5)(0^8)", "E6", {27: "(1,0,0,0,0,0)"}),
        ("(1/3, 1/3, 0^6)(2/3, 0^7)", "E7", {56: "(0,0,0,0,0,1,0)"}),
        ("(1/3, 1/3, 0^6)(2/3, 0^7)", "SO(14)'", {14: "(1,0,0,0,0,0,0)", 64: "(0,0,0,0,0,0,1)"}),
        ("(1/3^4, 2/3, 0^3)(2/3, 0^7)", "SU(9)", {84: "(0,0,1,0,0,0,0,0)"}),
    ],
)
def test_dynkin_labels_match_slansky(shift, group, expected):
    table = fields(orbifolds.Models(shift), "Z3_1_1")
    position = list(table.filter(regex="^(SU|SO|E)")).index(group)
    labels = table.dynkin_labels.str.split().str[position]
    assert {dimension: "".join(set(labels[table[group] == dimension])) for dimension in expected} == expected


def test_so8_representations_are_distinguished():
    models = orbifolds.draw_models("Z6-I_1_1", 300, sampler="sparse")
    has_so8 = orbifolds.classify(models).gauge_group.str.count(r"SO\(8\)") == 1
    kind_counts = []
    for model in models[has_so8][:10]:
        latex = orbifolds.format_spectrum(orbifolds.spectrum(model))
        kind_counts.append(len(set(re.findall(r"mathbf\{8\}_.mathrm\{([vsc])", latex))))
    assert max(kind_counts) == 3


def test_hidden_e8_is_primed_in_either_order(z12):
    model = orbifolds.catalogue(z12, "mssm")[0]
    swapped = orbifolds.Models(np.roll(model.vectors, 8, axis=2), None, z12)
    names = set(orbifolds.spectrum(model))
    assert names == set(orbifolds.spectrum(swapped)) and any("'" in name for name in names)
