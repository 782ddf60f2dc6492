"""`make_dataset`: new files, completed files, and files that must not be changed."""

import pandas as pd
import pytest

from latentphys import orbifolds


@pytest.fixture
def models(z8):
    return orbifolds.draw_models(z8, 20)


@pytest.fixture
def model_file(models, tmp_path):
    orbifolds.write_models(models, tmp_path / "models.txt")
    return tmp_path / "models.txt"


@pytest.fixture
def table_file(tmp_path):
    return tmp_path / "table.csv"


@pytest.mark.parametrize("stored_count", [0, 7, 20])
@pytest.mark.parametrize("start", [0, 7, 12])
def test_first_rows_are_completed(z8, models, model_file, table_file, stored_count, start):
    expected = orbifolds.features(models, z8, [1, 3])
    orbifolds.write_features(expected[:stored_count], table_file)
    orbifolds.make_dataset(model_file, [(z8, [1, 3])], table_file, start)
    assert orbifolds.read_features(table_file).equals(expected)


def test_new_file_begins_at_start_and_is_not_replaced(z8, models, model_file, table_file):
    table = orbifolds.make_dataset([model_file], [(z8, [1])], table_file, start=15)
    assert table.equals(orbifolds.features(models[15:], z8, [1]))
    with pytest.raises(FileExistsError):
        orbifolds.make_dataset([model_file], [(z8, [3])], table_file, start=15)
    assert orbifolds.read_features(table_file).equals(table)


def test_labels_reach_file_and_successes(z8, models, tmp_path, table_file):
    labels = ["007", "#2", "run 3, seed 4", "NA", "007"]
    orbifolds.write_models(orbifolds.Models(models.vectors[:5], labels, z8), tmp_path / "labelled.txt")
    table = orbifolds.make_dataset(tmp_path / "labelled.txt", [(z8, [1, 3])], table_file, labelled=True)
    pd.testing.assert_frame_equal(orbifolds.read_features(table_file), table)
    assert list(table.index) == labels
    assert list(orbifolds.success(orbifolds.load_encoder("paper"), table).index) == labels


def test_completion_adds_labels_and_never_removes_them(z8, models, model_file, table_file):
    for count, labelled in ((3, False), (3, True), (20, False)):
        orbifolds.write_models(models[:count], model_file, overwrite=True)
        orbifolds.make_dataset(model_file, [(z8, [1])], table_file, labelled=labelled)
    assert list(orbifolds.read_features(table_file).index) == models.labels

    orbifolds.write_models(orbifolds.Models(models.vectors, None, z8), model_file, overwrite=True)
    with pytest.raises(FileExistsError, match="other models or labels"):
        orbifolds.make_dataset(model_file, [(z8, [1])], table_file)


def test_invalid_arguments_write_no_file(z8, model_file, table_file):
    with pytest.raises(ValueError, match="start must be between 0 and 19"):
        orbifolds.make_dataset(model_file, [(z8, [1])], table_file, start=20)
    with pytest.raises(ValueError, match="model_files must name one file for each of the 2 choices"):
        orbifolds.make_dataset(model_file, orbifolds.choose(), table_file)
    with pytest.raises(TypeError, match="choices must be a list of .geometry, sectors. pairs"):
        orbifolds.make_dataset(model_file, ["Z8-I_1_1"], table_file)
    assert not table_file.exists()
