"""`train` and `train_each`: learning, splits, keys, saved files and invalid options."""

import inspect
import typing

import numpy as np
import pandas as pd
import pytest

from latentphys import orbifolds, paths
from latentphys._training import loop
from latentphys._utils import digests, memory
from latentphys.orbifolds._autoencoder import settings


@pytest.fixture(scope="module")
def categorical_table():
    """Five columns of four types, determined by three independent variables with five values each."""
    a, b, c = np.random.default_rng(0).integers(5, size=(3, 1500))
    colours = np.array(list("rgbyk"))
    return pd.DataFrame({"colour": colours[a], "twice": 2 * a, "b": b / 2, "odd": b % 2 > 0, 7: c})


@pytest.mark.parametrize(("recipe", "seed"), [*(("paper", seed) for seed in range(4)), ("digits", 0)])
def test_any_categorical_table_is_learned(recipe, seed, categorical_table, small_network, tmp_path):
    table = categorical_table
    options = {
        "paper": small_network | {"epochs": 20},  # each of the seeds 0 to 11 then reaches at least 0.78
        "digits": {"epochs": 8, "width": 32, "batch_size": 64, "learning_rate": 0.01},
    }
    encoder = orbifolds.train(table, recipe, seed=seed, **options[recipe])
    scores = orbifolds.accuracy(encoder, encoder.held_out(table)).loc["all"]
    assert scores.accuracy > 0.75
    assert scores.baseline < 0.4

    encoder.save(tmp_path / "encoder.npz")
    latent = orbifolds.load_encoder(tmp_path / "encoder.npz").encode(table[table.columns[::-1]])
    assert np.array_equal(latent, encoder.encode(table))
    assert (encoder.decode(latent) == table).to_numpy().mean() > 0.75


def test_best_epoch_is_kept(dataset, encoder):
    accuracy = orbifolds.accuracy(encoder, encoder.held_out(dataset)).accuracy["all"]
    assert accuracy == pytest.approx(encoder.history.validation_accuracy.max())


def test_seed_determines_history(dataset, encoder, small_network):
    assert orbifolds.train(dataset, epochs=3, **small_network).history.equals(encoder.history)
    assert not orbifolds.train(dataset, epochs=3, seed=1, **small_network).history.equals(encoder.history)


@pytest.mark.parametrize(
    ("initialisation", "key", "loss"),
    [
        (
            "pytorch",
            "d310ca9ec9863513",
            2.3669125,
        ),  # the key and the loss of release 0.2.0, which had no choice
        ("he", "4ddfc2457e8d23ad", 2.3674685),
        ("shifted", "79424cec4c1f5a3d", 2.3756671),
        (None, "36a565397fa67400", 2.4744706),  # the digit encoder of release 0.2.0
    ],
)
def test_key_and_loss_are_unchanged(initialisation, key, loss, small_network, stored_directory):
    """If a loss changes, RECIPE_VERSION must be incremented, which changes every key."""
    table = orbifolds.read_features(stored_directory / "features_1.csv")
    options = small_network if initialisation else {"recipe": "digits", "width": 8}
    encoder = orbifolds.train(table, epochs=4, precision="float64", initialisation=initialisation, **options)
    assert encoder.settings["key"].startswith(key)
    assert encoder.history.validation_loss.iloc[-1] == pytest.approx(loss, rel=1e-5)


def test_defaults_are_shifted_weights_and_content_split(encoder):
    assert (encoder.settings["initialisation"], encoder.settings["split"]) == ("shifted", "content")


def test_content_split_keeps_equal_rows_in_one_set(categorical_table, small_network):
    encoder = orbifolds.train(categorical_table, epochs=1, **small_network)
    validation = encoder.held_out(categorical_table)
    training = categorical_table.drop(validation.index)
    assert validation.merge(training).empty


def test_random_split_has_exact_size_and_ignores_content(categorical_table, small_network):
    def select_validation_rows(seed):
        options = small_network | {"split": "random", "train_set": 0.6}
        encoder = orbifolds.train(categorical_table, epochs=1, seed=seed, **options)
        validation = encoder.held_out(categorical_table)
        accuracy = orbifolds.accuracy(encoder, validation).accuracy["all"]
        assert accuracy == pytest.approx(encoder.history.validation_accuracy.max())
        return validation

    validation = select_validation_rows(0)
    assert len(validation) == 600
    assert not validation.merge(categorical_table.drop(validation.index)).empty
    assert not validation.index.equals(select_validation_rows(1).index)


def test_random_split_is_defined_for_its_table_only(dataset, small_network, tmp_path):
    encoder = orbifolds.train(dataset, epochs=1, split="random", **small_network)
    encoder.save(tmp_path / "encoder.npz")
    orbifolds.write_features(dataset, tmp_path / "table.csv")
    loaded_table = orbifolds.read_features(tmp_path / "table.csv")
    validation = orbifolds.load_encoder(tmp_path / "encoder.npz").held_out(loaded_table)
    assert validation.index.equals(encoder.held_out(dataset).index)
    for other_table in (dataset[1:], dataset[::-1], dataset.assign(U1=5)):
        with pytest.raises(ValueError, match='split="random" .* table has other rows'):
            encoder.held_out(other_table)


def test_train_each_equals_train(dataset, encoder, small_network):
    configurations = {
        "paper": small_network,
        "same": small_network | {"latent": 3},
        "digits": {"recipe": "digits", "width": 8},
    }
    losses = orbifolds.train_each(dataset, configurations, epochs=3).groupby("configuration").loss.agg(list)
    assert losses["paper"] == losses["same"] == encoder.history.loss.tolist()
    assert losses["digits"] != losses["paper"]


def test_train_each_saves_every_encoder_despite_cached_histories(dataset, small_network, tmp_path):
    configurations = {"a": {}, "same": {}, "b": {"latent": 2}}
    options = small_network | {"seeds": 2, "epochs": 1}
    expected = orbifolds.train_each(dataset, configurations, **options)
    histories = orbifolds.train_each(dataset, configurations, folder=tmp_path, label="run", **options)
    assert histories.equals(expected)
    expected_names = {f"run_{name}_seed{seed}_best.npz" for name in configurations for seed in (0, 1)}
    assert {path.name for path in tmp_path.iterdir()} == expected_names
    saved_settings = orbifolds.load_encoder(tmp_path / "run_b_seed1_best.npz").settings
    assert (saved_settings["latent"], saved_settings["seed"]) == (2, 1)


def test_signatures_agree_with_settings():
    parameters = inspect.signature(orbifolds.train).parameters
    each_parameters = inspect.signature(orbifolds.train_each).parameters
    assert all(each_parameters[name].default == parameter.default for name, parameter in parameters.items())
    assert set(settings.VALIDATORS) == set(parameters) - {
        "table",
        "recipe",
        "folder",
        "label",
        "save_each_epoch",
    }
    for name, default in (settings.COMMON_DEFAULTS | settings.RUN_DEFAULTS).items():
        assert parameters[name].default == default
    assert typing.get_args(settings.Optimiser) == orbifolds.OPTIMISERS


def test_checkpoints_and_saved_results_survive_library_edits(
    dataset, encoder, small_network, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = small_network | {"epochs": 3, "folder": tmp_path, "label": "mine"}
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(orbifolds.Encoder, "save", interrupt)
        orbifolds.train(dataset, **options)
    histories = orbifolds.train_each(dataset, {"other": {"seed": 1}}, epochs=1, **small_network)

    monkeypatch.setattr(digests, "compute_code_digest", lambda module: "edited")
    monkeypatch.setattr(loop.Trainer, "_run_epoch", None)  # no epoch may run again
    equal_table = dataset.astype(int).set_axis(dataset.index + 1)
    for table in (dataset, equal_table):  # first resumed, then loaded
        assert orbifolds.train(table, batch_size=np.int64(32), **options).history.equals(encoder.history)
    assert orbifolds.train_each(dataset, {"other": {"seed": 1}}, epochs=1, **small_network).equals(histories)
    assert not list(paths.cache().glob("*.checkpoint.npz"))

    with pytest.raises(FileExistsError):
        orbifolds.train(dataset[1:], **options)
    monkeypatch.setattr(settings, "RECIPE_VERSION", 0)
    with pytest.raises(FileExistsError):
        orbifolds.train(dataset, **options)


def test_unwritable_cache_does_not_lose_result(dataset, encoder, small_network, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LATENTPHYS_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.warns(UserWarning, match="results are not cached"):
        history = orbifolds.train(dataset, epochs=3, **small_network).history
    assert history.equals(encoder.history)


def test_saved_encoders_stay_in_output_directory_and_are_not_replaced(dataset, small_network, tmp_path):
    options = small_network | {"folder": tmp_path / "out", "label": "../it's mine", "save_each_epoch": 2}
    history = orbifolds.train(dataset, epochs=4, **options).history
    files = sorted(tmp_path.rglob("*mine*"))
    assert [file.stem.rpartition("_")[2] for file in files] == ["best", "epoch2", "epoch4"]
    assert {file.parent for file in files} == {tmp_path / "out"}
    assert orbifolds.train(dataset, epochs=4, **options).history.equals(history)
    with pytest.raises(FileExistsError, match="another training"):
        orbifolds.train(dataset, epochs=5, **options)

    second_epoch = orbifolds.load_encoder(files[1])
    accuracy = orbifolds.accuracy(second_epoch, second_epoch.held_out(dataset)).accuracy["all"]
    assert accuracy == pytest.approx(history.validation_accuracy[1])


def test_digit_encoder_assigns_distinct_cells_to_distinct_blocks(dataset):
    encoder = orbifolds.train(dataset, "digits", epochs=12, width=16, batch_size=64)
    rows = dataset[orbifolds.in_training(dataset)]
    cells = np.vstack(np.divmod(encoder.encode(rows), 32))
    blocks = np.vstack([rows.iloc[:, 1:19:2], rows.iloc[:, 2:19:2]])
    cell_count, block_count, pair_count = (
        len(np.unique(array, axis=0)) for array in (cells, blocks, np.hstack([cells, blocks]))
    )
    assert cell_count == block_count == pair_count > 500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "vae"}, "unknown recipe"),
        ({"batchsize": 8}, "(?i)did you mean 'batch_size'"),
        ({"activation": "relu"}, "unknown activation 'relu'; did you mean 'ReLU'"),
        ({"initialisation": "xavier"}, "unknown initialisation"),
        ({"split": "hash"}, "unknown split"),
        ({"seed": None}, "seed must be an integer"),
        ({"epochs": -1}, "epochs must be an integer"),
        ({"train_set": 1.0}, "train_set must"),
        ({"dropout": float("nan")}, "dropout must"),
        ({"latent": 0}, "latent must"),
        ({"recipe": "digits", "latent": 65}, "latent must"),
        (
            {"recipe": "digits", "initialisation": "he"},
            "initialisation is not an option of the recipe 'digits'",
        ),
        ({"save_each_epoch": 2}, "save_each_epoch needs a folder"),
    ],
)
def test_invalid_option_is_named(dataset, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        orbifolds.train(dataset, **options)
    with pytest.raises(ValueError, match=message):
        orbifolds.train_each(dataset, {"invalid": options})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((5, 2)), "table must be of type DataFrame"),
        (pd.DataFrame(), "table must have rows and columns"),
        (pd.DataFrame({"a": [1, 2, None]}), "column 'a' of table has no value in row 2"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "table repeats the column 'a'"),
        (pd.DataFrame({"a": [1] * 9}), "too few distinct rows"),
        (pd.DataFrame({"x": np.linspace(0, 1, 20_000)}), "is 'x' categorical"),
    ],
)
def test_invalid_table_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        orbifolds.train(table)


def test_wide_table_beyond_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 10**9)
    table = pd.DataFrame(np.zeros((3000, 100), int)).assign(identifier=range(3000))
    with pytest.raises(ValueError, match="101 columns .* 'identifier' would need"):
        orbifolds.train(table)
