"""The conditions of an MSSM-like spectrum, its hypercharges and its identifier."""

import gzip
import itertools
import re
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._lattice.e8 import ROOTS, UNIT
from latentphys.orbifolds._spectra.promising import count_vector_like_matter

# Two SU(3) labels, the SU(2) label, and the hypercharge
FAMILY = [(1, 0, 1, 1 / 6), (0, 1, 0, -2 / 3), (0, 1, 0, 1 / 3), (0, 0, 1, -1 / 2), (0, 0, 0, 1)]
HIGGS, SINGLETS = [(0, 0, 1, 1 / 2), (0, 0, 1, -1 / 2)], 3 * [(0, 0, 0, 0)]
TRIPLETS = [(1, 0, 0, -1 / 3), (0, 1, 0, 1 / 3)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (3 * FAMILY + HIGGS + SINGLETS, (1, 0)),
        (3 * FAMILY + 2 * HIGGS + SINGLETS + TRIPLETS, (2, 2)),
        (3 * FAMILY + SINGLETS, (0, 0)),
        (3 * FAMILY + HIGGS + SINGLETS[1:], (0, 0)),
        (2 * FAMILY + HIGGS + SINGLETS, (0, 0)),
        (4 * FAMILY + HIGGS + SINGLETS, (0, 0)),
        (3 * FAMILY + HIGGS + SINGLETS + TRIPLETS[:1], (0, 0)),
        (3 * FAMILY + HIGGS + SINGLETS + [(0, 0, 1, 0)], (0, 0)),
    ],
)
def test_mssm_conditions_and_counts(fields, expected):
    e = np.eye(8, dtype=np.int64)
    roots = [ROOTS.tolist().index(list(2 * (e[i] - e[i + 1]))) for i in (0, 1, 3)]
    hypercharge = 12 * e[7]
    axes = np.vstack([ROOTS[roots] / 2, hypercharge / 12])
    momenta = np.rint(UNIT * np.array(fields) @ np.linalg.pinv(axes).T).astype(np.int16)
    assert count_vector_like_matter(momenta, *roots, hypercharge) == expected


def read_published_list(published, name):
    return orbifolds.read_models(published / "mssm_lists" / f"{name}.txt")


def count_multiplets(table):
    """Return the multiplicities by |SU(3) dimension|, SU(2) dimension and |Y|, with hidden dimensions."""
    counts = Counter()
    for colour, weak, y, dimension in table[["SU(3)_C", "SU(2)_L", "Y", "dimension"]].to_numpy():
        counts[abs(colour), weak, abs(y)] += dimension // (abs(colour) * weak)
    return counts


def test_hypercharges_and_counts_match_orbifolder(published):
    models = read_published_list(published, "Z2xZ4_1_1_first100")
    with gzip.open(published / "mssm_lists" / "Z2xZ4_1_1_first100.output.txt.gz", "rt") as file:
        reports = file.read().split("Analyzing vev-configuration")[1:]
    table = orbifolds.classify(models)
    assert table.hypercharge_count.tolist() == [report.count("Hypercharge generator") for report in reports]
    assert table.hypercharge_count.max() > 1

    pattern = r"(\d+) \( *-?(\d+), *(\d+)\)_l +U\(1\) : \( *-?([\d/]+)\)"
    for index in [*range(10), *np.flatnonzero(table.hypercharge_count > 1)]:
        expected = Counter()
        for count, colour, weak, y in re.findall(pattern, reports[index]):
            expected[int(colour), int(weak), Fraction(y)] += int(count)
        choices = range(table.hypercharge_count[index])
        counts = [count_multiplets(orbifolds.fields(models[index], hypercharge=choice)) for choice in choices]
        assert expected in counts
        higgs_pairs = (counts[0][1, 2, Fraction(1, 2)] - 3) // 2
        exotic_count = counts[0].total() - 15 - 2 * higgs_pairs - counts[0][1, 1, 0]
        assert (table.higgs_pairs[index], table.exotic_count[index]) == (higgs_pairs, exotic_count)


def test_mssm_id_separates_models_with_equal_spectrum_id(published):
    table = orbifolds.classify(read_published_list(published, "Z2xZ4_8_1"))
    assert table.spectrum_id[18] == table.spectrum_id[847] and table.mssm_id[18] != table.mssm_id[847]
    assert (table.spectrum_id.nunique(), table.mssm_id.nunique()) == (829, 865)


def list_hidden_orders(model):
    """Return the table of multiplets for each hypercharge and each order of the hidden factors."""
    tables = set()
    for hypercharge in range(len(orbifolds.list_hypercharges(model))):
        fields = orbifolds.fields(model, hypercharge=hypercharge)
        factors = [name for name in fields if name.startswith(("SU(", "SO(", "E"))]
        hidden_factors = [name for name in factors if name not in ("SU(3)_C", "SU(2)_L")]
        for order in itertools.permutations(hidden_factors):
            rows = fields[["SU(3)_C", "SU(2)_L", "Y", *order]].abs().itertuples(index=False, name=None)
            tables.add(frozenset(Counter(rows).items()))
    return tables


@pytest.mark.parametrize(("first", "second", "is_equivalent"), [(195, 302, False), (841, 863, True)])
def test_mssm_id_agrees_with_exhaustive_comparison(published, first, second, is_equivalent):
    """The first pair has six hidden SU(2) factors, and colour refinement alone does not separate it."""
    models = read_published_list(published, "Z2xZ4_8_1")[[first, second]]
    assert (list_hidden_orders(models[0]) == list_hidden_orders(models[1])) == is_equivalent
    assert (orbifolds.classify(models).mssm_id.nunique() == 1) == is_equivalent


def test_mssm_columns_do_not_depend_on_frame(z12):
    models = orbifolds.catalogue(z12, "mssm")
    vectors = np.roll(models.vectors, 8, axis=2).reshape(-1, 8, 2, 8)
    rng = np.random.default_rng(0)
    for _ in range(20):
        roots = ROOTS[rng.integers(240, size=(len(models), 1, 2))]
        vectors = vectors - (vectors * roots).sum(axis=3, keepdims=True, dtype=np.int32) * roots // 4
    table = orbifolds.classify(models)
    transformed = orbifolds.classify(orbifolds.Models(vectors.reshape(-1, 8, 16), None, z12))
    assert transformed.drop(columns="gauge_group").equals(table.drop(columns="gauge_group"))
    assert table.hypercharge_count.max() > 1


def test_every_hypercharge_can_be_chosen(z12):
    models = orbifolds.catalogue(z12, "mssm")
    model = models[orbifolds.classify(models).hypercharge_count == 2][0]
    hypercharges = orbifolds.list_hypercharges(model)
    assert hypercharges.higgs_pairs.is_monotonic_increasing and hypercharges.generator.is_unique
    for index, generator in hypercharges.generator.items():
        assert orbifolds.fields(model, hypercharge=index).attrs["generators"]["Y"] == generator
    with pytest.raises(ValueError, match="no hypercharge 2: the model has 2"):
        orbifolds.spectrum(model, hypercharge=2)


def test_other_models_have_no_mssm_properties(z12):
    models = orbifolds.draw_models(z12, 5)
    table = orbifolds.classify(models)
    assert not table[["mssm", "mssm_id", "hypercharge_count"]].any(axis=None)
    assert table[["hidden_group", "higgs_pairs", "exotic_count"]].isna().all(axis=None)
    assert orbifolds.list_hypercharges(models[0]).empty
    with pytest.raises(ValueError, match="is not MSSM-like"):
        orbifolds.fields(models[0], hypercharge=1)
