"""Using an encoder: alignment of tables, the validation rows, scores, and stored encoders."""

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds


def draw_features(geometry, sectors, count):
    return orbifolds.features(orbifolds.draw_models(geometry, count), geometry, sectors)


def test_table_of_one_geometry_gets_its_label(dataset, encoder, z12):
    table = draw_features(z12, [1, 2, 3], 400)
    assert encoder.align(table).equals(dataset[400:].reset_index(drop=True).astype({"L": int}))
    joined = orbifolds.join_features([table, table[:1]])
    assert set(encoder.align(joined).L) == {1}


def test_mismatched_table_is_refused(dataset, encoder, z8):
    with pytest.raises(ValueError, match=r"fixed points \[Z8-I_1_1 V1.* 5V1"):
        encoder.encode(draw_features(z8, [1, 5], 2))
    with pytest.raises(ValueError, match=r"lacks \['N_8_1', 'N_8_2'\]"):
        encoder.encode(dataset.drop(columns=["N_8_1", "N_8_2"]))
    with pytest.raises(ValueError, match=r"latent must have shape \(rows, 3\)"):
        encoder.decode(np.zeros((2, 4)))


def test_encoder_of_one_geometry_refuses_other(dataset, small_network):
    encoder = orbifolds.train(dataset[dataset.L == 1], epochs=1, **small_network)
    with pytest.raises(ValueError, match=r"fixed points \[Z8-I_1_1"):
        encoder.encode(dataset)


def test_other_arithmetic_is_refused_with_name_of_right_function(encoder, z12, small_network):
    models = orbifolds.draw_models(z12, 50)
    rounded_table = orbifolds.compute_published_features(models, z12)
    with pytest.raises(ValueError, match="trained on exact features; use orbifolds.features"):
        encoder.encode(rounded_table)

    rounded_encoder = orbifolds.train(rounded_table, epochs=1, **small_network)
    assert rounded_encoder.encode(rounded_table, warn=False).shape == (50, 3)
    exact_table = orbifolds.features(models, z12, [1, 2, 3])
    for geometry in ((), "Z12-I_1_1"):
        with pytest.raises(ValueError, match="holds exact features.* orbifolds.compute_published_features"):
            rounded_encoder.align(exact_table, geometry)


@pytest.mark.parametrize("name", ["paper", "digits"])
def test_label_without_recorded_geometry_is_verified(name, dataset, tmp_path):
    encoder = orbifolds.load_encoder(name)
    z12_rows = dataset[dataset.L == 1]
    expected = encoder.encode(z12_rows, warn=False)
    relabelled = orbifolds.join_features([z12_rows])
    assert set(relabelled.L) == {0}
    assert np.array_equal(encoder.encode(relabelled, warn=False), expected)
    with pytest.raises(ValueError, match="the table records"):
        encoder.align(relabelled, "Z8-I_1_1")

    orbifolds.write_features(relabelled, tmp_path / "z12.csv")
    unrecorded = pd.read_csv(tmp_path / "z12.csv", comment="#")
    with pytest.raises(ValueError, match="rows with L = 0: .* encoder.align"):
        encoder.encode(unrecorded)
    for table in (encoder.align(unrecorded, "Z12-I_1_1"), unrecorded.assign(L=1)):
        assert np.array_equal(encoder.encode(table, warn=False), expected)

    other_geometry = draw_features("Z8-II_1_1", [1], 50).assign(L=0)
    other_geometry.attrs.clear()
    with pytest.raises(ValueError, match="cannot determine the geometry"):
        encoder.encode(other_geometry)


def test_published_z8_table_passes_verification(published):
    table = orbifolds.read_features(published / "features/Z8_MSSM.published.csv")
    assert orbifolds.accuracy(orbifolds.load_encoder("paper"), table).accuracy["Z8-I_1_1"] > 0.6


def test_unseen_value_is_reported_and_incorrect(dataset, encoder):
    rows = dataset[orbifolds.in_training(dataset)][:5].assign(N1=239)
    with pytest.warns(UserWarning, match="unseen in training.*'N1': 5") as caught:
        encoder.encode(rows)
    assert caught[0].filename == __file__
    assert not orbifolds.success(encoder, rows).N1.any()
    assert orbifolds.accuracy(encoder, rows).unseen["all"] == 5


@pytest.mark.parametrize("split", ["content", "random"])
@pytest.mark.parametrize(
    ("training_dtype", "dtype"),
    [
        (int, float),
        (float, int),
        (np.int8, np.int64),
        (float, np.float32),
        (int, object),
        (object, float),
        (int, "Int64"),
    ],
)
def test_held_out_does_not_depend_on_dtype(training_dtype, dtype, split, small_network):
    table = pd.DataFrame(np.random.default_rng(0).integers(-4, 5, size=(300, 3)))
    encoder = orbifolds.train(table.astype(training_dtype), epochs=1, split=split, **small_network)
    expected_index = encoder.held_out(table.astype(training_dtype)).index
    assert 60 < len(expected_index) < 140
    assert encoder.held_out(table.astype(dtype)).index.equals(expected_index)


def test_held_out_of_feature_table_equals_complement_of_in_training(dataset, encoder):
    expected_index = dataset.index[~orbifolds.in_training(dataset)]
    assert np.array_equal(orbifolds.in_training(dataset.astype(float)), orbifolds.in_training(dataset))
    assert encoder.held_out(dataset.astype(float)).index.equals(expected_index)


@pytest.mark.parametrize("recipe", ["paper", "digits"])
def test_stored_encoder_of_format_1_reproduces_its_accuracy(recipe, stored_directory):
    encoder = orbifolds.load_encoder(stored_directory / f"encoder_{recipe}_1.npz")
    table = encoder.held_out(orbifolds.read_features(stored_directory / "features_1.csv"))
    expected = encoder.history.validation_accuracy.max()
    assert orbifolds.accuracy(encoder, table).accuracy["all"] == pytest.approx(expected)


def test_bundled_encoders_reconstruct_new_models():
    tables = [
        orbifolds.features(orbifolds.draw_models(geometry, 13_000, 7, "sparse"), geometry, sectors)
        for geometry, sectors in orbifolds.choose()
    ]
    digit_encoder = orbifolds.load_encoder("digits")
    table = orbifolds.balanced(digit_encoder.held_out(orbifolds.join_features(tables)), 8000)
    latent = digit_encoder.encode(table, warn=False)
    assert np.isin(latent, np.arange(1024)).all()
    assert orbifolds.success(digit_encoder, table, latent).to_numpy().mean() > 0.92
    assert orbifolds.neighbour_agreement(latent, table) > 0.4
    assert orbifolds.success(orbifolds.load_encoder("paper"), table).to_numpy().mean() > 0.55


def test_neighbour_agreement_excludes_own_row():
    table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 2, 3]})
    latent = np.array([[0], [0], [5], [6]])
    assert orbifolds.neighbour_agreement(latent, table, neighbours=1) == 0.5
    with pytest.raises(ValueError, match="neighbours must be an integer from 1 to 3"):
        orbifolds.neighbour_agreement(latent, table)
