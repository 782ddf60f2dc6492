from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._features.columns import get_e8_swap_permutation
from latentphys.orbifolds._features.row_hash import hash_rows
from latentphys.orbifolds._features.source import FeatureSource, get_sources, match_source_rows, set_sources

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def table(z12):
    return orbifolds.features(orbifolds.draw_models(z12, 5), z12, [1, 2, 3])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("_", ""),
        lambda text: text.replace(",", ", ").lower(),
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", ";\r\n"),
        lambda text: "Z12 models, May\n\n" + text.replace(",", "\t").replace("\n", "\n\n").rstrip(),
        lambda text: text.replace(",", "  "),
        lambda text: text + "," * 18 + "\n",
        lambda text: "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.splitlines())),
    ],
)
def test_read_features_accepts_file_variants(table, change, tmp_path):
    (tmp_path / "table.csv").write_bytes(change(table.to_csv(index=False)).encode())
    pd.testing.assert_frame_equal(orbifolds.read_features(tmp_path / "table.csv"), table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-3], "line 6: N_3_2_2 must be an integer up to 240, found nothing"),
        (lambda text: text[:-3] + "x\n", "line 6: N_3_2_2 .* found 'x'"),
        (lambda text: text[:-3] + "2.5\n", "line 6: N_3_2_2 .* found '2.5'"),
        (lambda text: text[:-1] + ",1\n", "line 6 has more cells than the 19 of line 1"),
        (lambda text: text[:-1] + ",1,1\n", "line 6"),
        (lambda text: text.replace("U1", "U1,L"), "20 names for rows of 19 values"),
        (lambda text: text.replace("N_3_2_2", "N_3_2_1"), "repeats N_3_2_1"),
        (lambda text: text.partition("\n")[2], "found no header"),
        (lambda text: "# latentphys features 3\n" + text, "newer latentphys"),
    ],
)
def test_read_features_rejects_damaged_file(table, change, message, tmp_path):
    (tmp_path / "table.csv").write_text(change(table.to_csv(index=False)))
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        orbifolds.read_features(tmp_path / "table.csv")


LABELS = ["007", "#2", "run 3, seed 4", "NA", "007"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_labels_pass_through_files_features_and_scores(z12, tmp_path, separator):
    models = orbifolds.Models(orbifolds.draw_models(z12, 5).vectors, LABELS, z12)
    orbifolds.write_models(models, tmp_path / "models.txt")
    table = orbifolds.make_dataset(
        tmp_path / "models.txt", [(z12, [1, 2, 3])], tmp_path / "table.csv", labelled=True
    )
    pd.testing.assert_frame_equal(orbifolds.read_features(tmp_path / "table.csv"), table)
    assert list(table.index) == LABELS
    assert list(orbifolds.success(orbifolds.load_encoder("paper"), table).index) == LABELS
    assert list(orbifolds.join_features([table, table]).index) == 2 * LABELS
    table.assign(Label=LABELS).to_csv(tmp_path / "sheet.csv", sep=separator, index=False)
    assert orbifolds.read_features(tmp_path / "sheet.csv").equals(table)


def test_table_without_labels_uses_format_1(table, tmp_path):
    orbifolds.write_features(table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().startswith("# latentphys features 1 |")


def test_stored_format_2_opens():
    table = orbifolds.read_features(STORED / "features_2.csv")
    assert list(table.index) == ["first", "run 2, seed 4"] and table.shape == (2, 19)
    assert table.attrs["sources"][0].startswith("Z12-I_1_1")


def test_read_features_rejects_non_utf8_label(table, tmp_path):
    table.assign(label="modèle").to_csv(tmp_path / "table.csv", index=False, encoding="latin-1")
    with pytest.raises(ValueError, match="line 2: the label is not UTF-8"):
        orbifolds.read_features(tmp_path / "table.csv")


def test_read_features_reads_published_tables(published):
    def read(name):
        return orbifolds.read_features(published / "features" / f"{name}.csv")

    assert read("Z8_random.published").equals(read("Z8_random.exact"))
    assert np.array_equal(read("Z8_MSSM.published").drop(columns="L"), read("Z8_MSSM.exact"))
    assert (read("Z12_MSSM.published").drop(columns="L") == read("Z12_MSSM.exact")).to_numpy().mean() < 0.3
    with pytest.raises(ValueError, match="line 1: the header repeats N_1_3_1, .* one too many"):
        read("Z12_SU5.published")


def test_stored_format_1_opens_with_same_split(dataset):
    stored = orbifolds.read_features(STORED / "features_1.csv")
    assert stored.attrs == dataset.attrs
    assert stored.iloc[[0, -1], [0, 1, 2, -1]].to_numpy().tolist() == [[11, 4, 12, 0], [8, 16, 8, 1]]
    # Stored encoders rely on the split to know which rows they never saw.
    assert np.flatnonzero(~orbifolds.in_training(stored)).tolist() == [
        0,
        1,
        10,
        12,
        13,
        14,
        17,
        19,
        20,
        26,
        29,
    ]


def test_split_keeps_repeated_and_exchanged_rows_together(dataset):
    exchanged = dataset.iloc[:, get_e8_swap_permutation(list(dataset))].set_axis(dataset.columns, axis=1)
    assert (
        exchanged.N1.equals(dataset.N2)
        and exchanged.N_8_2.equals(dataset.N_8_1)
        and exchanged.U1.equals(dataset.U1)
    )
    both = pd.concat([dataset, exchanged.astype(int), dataset], ignore_index=True)
    training = orbifolds.in_training(both, 0.6)
    assert both[training].merge(both[~training]).empty
    assert np.array_equal(training, np.tile(orbifolds.in_training(dataset, 0.6), 3))
    assert training.mean() == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("sectors", [1, "1", "[1]", [1], (1,), [[1]], np.array([1])])
def test_choose_accepts_sector_types(sectors):
    ((geometry, chosen),) = orbifolds.choose("Z6-II_1_1", sectors)
    assert (geometry.name, list(chosen)) == ("Z6-II_1_1", [1])


@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "table.csv.xz"])
def test_write_features_round_trips_and_is_idempotent(table, name, tmp_path):
    for _ in range(2):
        orbifolds.write_features(table, tmp_path / name)
    read = orbifolds.read_features(tmp_path / name)
    assert read.equals(table) and read.attrs == table.attrs
    assert pd.read_csv(tmp_path / name, comment="#").shape == table.shape
    with pytest.raises(FileExistsError):
        orbifolds.write_features(table[1:], tmp_path / name)


def test_read_features_reads_numpy_savetxt(table, tmp_path):
    np.savetxt(tmp_path / "table.csv", table, delimiter=",", header=",".join(table))
    assert orbifolds.read_features(tmp_path / "table.csv").equals(table)


def test_column_of_notes_is_skipped_and_numeric_one_is_named(table, tmp_path):
    table.assign(note="x").to_csv(tmp_path / "notes.csv", index=False)
    with pytest.warns(UserWarning, match="skipped the columns .'note'."):
        assert orbifolds.read_features(tmp_path / "notes.csv").equals(table)
    table.assign(geometry=1).to_csv(tmp_path / "numbers.csv", index=False)
    with pytest.raises(ValueError, match="the header has GEOMETRY beside"):
        orbifolds.read_features(tmp_path / "numbers.csv")


def test_floating_point_source_round_trips_and_differs_from_exact(table, z12, tmp_path):
    exact = FeatureSource.from_geometry(z12, [1, 2, 3])
    rounded = FeatureSource.from_geometry(z12, [1, 2, 3], floating_point=True)
    assert str(rounded) == f"{exact} floating-point" and get_sources(table) == [exact]
    set_sources(table, [rounded])
    orbifolds.write_features(table, tmp_path / "table.csv")
    loaded = orbifolds.read_features(tmp_path / "table.csv")
    assert get_sources(loaded) == [rounded]
    with pytest.raises(ValueError, match="floating-point"):
        match_source_rows(loaded, exact)
    assert FeatureSource.parse("my geometry V1(3)") == FeatureSource("my geometry", ("V1(3)",))


def test_row_hash_reproduces_pandas_3_1():
    """The expected values are those of pandas 3.1.2, which split the tables of the first encoders."""
    table = pd.DataFrame(
        {
            "integer": np.array([-1, 0, 7], np.int16),
            "float": [-0.0, np.nan, 2.5],
            "boolean": [True, False, True],
            "string": ["", "é" * 9, None],
            "category": pd.Categorical([3, None, 5]),
            "nullable": pd.array([1, None, 3], "Int64"),
            "mixed": [1, "a", 2.5],
        }
    )
    assert hash_rows(table).tolist() == [543650526151407292, 16353410748742468747, 13410665828494226747]
