"""Users' arrays as `Samples`, and the files that `Samples.save` writes."""

from pathlib import Path

import numpy as np
import pytest

from latentphys import spins

STORED = Path(__file__).with_name("stored")
RNG = np.random.default_rng(0)
SPINS = RNG.choice(np.int8([-1, 1]), (12, 4, 4))
T = np.repeat([1.0, 3.0, 2.0], 4)


def encode_samples(samples):
    return samples.coding.encode(samples.configurations)


def compute_overlaps(samples):
    rows = encode_samples(samples)
    return rows @ rows.T


@pytest.mark.parametrize(
    "values",
    [
        SPINS,
        SPINS > 0,
        (SPINS > 0).astype(np.uint8),
        (SPINS > 0) * np.uint8(255),
        SPINS / 2,
        np.float32(0.1) * SPINS,
        (SPINS + 3) // 2,
        SPINS.reshape(12, -1).tolist(),
    ],
)
def test_any_two_values_are_spins(values):
    assert np.array_equal(encode_samples(spins.Samples(values, T)), SPINS.reshape(12, -1))


def test_angles_vectors_and_complex_numbers_have_equal_overlaps():
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (12, 5, 5))
    angles[0, 0, 0] = 0
    expected = np.cos(angles[:, None] - angles).sum(axis=(2, 3))
    for samples in (
        spins.Samples(angles, T, "angles"),
        spins.Samples(angles % (2 * np.pi), T, "angles"),
        spins.Samples(np.exp(1j * angles), T),
        spins.Samples(1.5 * np.stack([np.cos(angles), np.sin(angles)], axis=1), T),
    ):
        np.testing.assert_allclose(compute_overlaps(samples), expected, atol=1e-4)


@pytest.mark.parametrize(
    "angles", [RNG.normal(1, 0.2, (12, 400)), np.pi / 3 * RNG.integers(-1, 2, (12, 9)), np.pi * (SPINS > 0)]
)
def test_cold_and_discrete_angles_are_radians(angles):
    rows = encode_samples(spins.Samples(angles, T, "angles"))
    np.testing.assert_allclose(rows[:, 0], np.cos(angles.reshape(12, -1)[:, 0]), atol=1e-6)


def test_potts_labels_have_no_order_and_no_origin():
    labels = np.random.default_rng(0).integers(3, size=(12, 5, 5))
    expected = ((labels[:, None] == labels) - 1 / 3).sum(axis=(2, 3))
    for samples in (
        spins.Samples(labels, T, "potts"),
        spins.Samples(np.array([7.0, -1, 2])[labels], T, "potts"),
        spins.Samples(np.eye(3)[labels], T),
    ):
        np.testing.assert_allclose(compute_overlaps(samples), expected, atol=1e-4)


def test_temperatures_may_be_one_number_a_column_or_a_grid():
    assert spins.Samples(SPINS, 2).temperatures.tolist() == [2] * 12
    for samples in (
        spins.Samples(SPINS, T[:, None]),
        spins.Samples(SPINS.reshape(3, 4, 4, 4), T.reshape(3, 4)),
    ):
        assert np.array_equal(samples.configurations, SPINS)
        assert np.array_equal(samples.temperatures, T)


def test_scan_has_one_temperature_for_each_row():
    scan = spins.Samples(np.tile(SPINS, (5, 1, 1)).reshape(3, 20, 4, 4), [1, 2, 3])
    assert scan.configurations.shape == (60, 4, 4)
    assert np.array_equal(scan.temperatures, np.repeat([1, 2, 3], 20))
    two_layers = spins.Samples(SPINS.reshape(6, 2, 4, 4), range(6))
    assert len(two_layers) == 6


def test_indexing_keeps_the_shape_and_the_labels():
    samples = spins.Samples(SPINS, T, realisations=list("aabbccddeeff"), control="h")
    for index in (4, np.int64(4), -8, slice(4, 5), np.arange(12) == 4):
        subset = samples[index]
        assert np.array_equal(subset.configurations, SPINS[4:5])
        assert (subset.temperatures.tolist(), subset.realisations.tolist(), subset.control) == (
            [3],
            ["c"],
            "h",
        )
    assert len(list(samples)) == 12
    assert spins.Samples(np.ones((6, 20, 4, 4)), [1, 1, 2, 2, 3, 3])[::2].configurations.shape == (
        3,
        20,
        4,
        4,
    )


def insert_empty_configurations():
    configurations = np.tile(SPINS, (200, 1, 1))
    configurations[1001:1011] = 0
    return configurations


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((SPINS, T[:-1]), "unequal lengths: 12 configurations, temperatures of shape .11,."),
        ((np.where(np.arange(12)[:, None, None] == 5, np.nan, SPINS), T), "configuration 5 holds NaN"),
        ((SPINS, np.where(T == 3, np.nan, T)), "number 4 is NaN"),
        ((SPINS.ravel(), T), "one axis"),
        ((SPINS, "warm"), "temperatures must be numbers"),
        ((SPINS, np.stack([T, T], axis=1)), "shape .12, 2."),
        *(
            ((np.packbits(SPINS.reshape(12, -1) > 0, 1), T, kind), "unpackbits")
            for kind in ("spins", "potts", "fields")
        ),
        ((RNG.integers(3, size=(12, 9)), T, "fields"), "symmetric about 0"),
        ((SPINS.astype(str), T), "must be numbers"),
        ((SPINS, T, "clock"), "unknown kind"),
        ((RNG.integers(3, size=(12, 9)), T), 'kind="angles", "potts"'),
        ((RNG.uniform(0, 6.28, (12, 900)), T), 'kind="angles", "potts"'),
        ((insert_empty_configurations(), 2.0), "configuration 1001 deviates"),
        ((RNG.uniform(0, 360, (12, 9)), T, "angles"), "degrees"),
        ((RNG.integers(256, size=(12, 9), dtype=np.uint8), T, "angles"), "Scale them to radians"),
        ((RNG.integers(6, size=(12, 9)), T, "angles"), "period=6"),
        ((RNG.uniform(0, 1, (12, 90)), T, "angles"), "turns"),
        ((RNG.integers(6, size=(12, 90)) / 6, T, "angles"), "turns"),
        ((RNG.random((12, 9)), T, "potts"), "labels"),
        ((SPINS, T, "spins", [1, 2]), "realisations"),
        ((SPINS, T, "spins", None, 3), "control"),
    ],
)
def test_invalid_arrays_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        encode_samples(spins.Samples(*arguments))


def test_save_keeps_every_field(tmp_path):
    spins.Samples(SPINS + 1, T, "potts", np.arange(12) // 2, "beta").save(tmp_path / "own.npz")
    loaded = spins.load_samples(tmp_path / "own.npz")
    assert np.array_equal(loaded.configurations, SPINS + 1)
    assert np.array_equal(loaded.realisations, np.arange(12) // 2)
    assert (loaded.kind, loaded.control) == ("potts", "beta")


def test_arguments_replace_stored_values(tmp_path):
    spins.Samples(SPINS, T).save(tmp_path / "own.npz")
    samples = spins.load_samples(tmp_path / "own.npz", 1 / T, "potts", control="beta")
    assert np.array_equal(samples.temperatures, 1 / T)
    assert (samples.kind, samples.control) == ("potts", "beta")


def test_save_overwrites_only_on_request(tmp_path):
    path = tmp_path / "my samples.npz"
    samples = spins.Samples(SPINS, T)
    samples.save(path)
    samples.save(path)
    with pytest.raises(FileExistsError):
        samples[:4].save(path)
    assert len(spins.load_samples(path)) == 12
    samples[:4].save(path, overwrite=True)
    assert len(spins.load_samples(path)) == 4
    assert list(tmp_path.iterdir()) == [path]


def test_format_1_opens():
    samples = spins.load_samples(STORED / "samples_format_1.npz")
    assert samples.configurations.tolist() == [[[0, 1], [2, 0]], [[1, 1], [1, 2]]]
    assert (samples.temperatures.tolist(), samples.kind) == ([1.5, 0.5], "potts")
