import dataclasses
from fractions import Fraction

import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._embedding.consistency import check_models
from latentphys.orbifolds._lattice.e8 import SIMPLE_ROOTS, UNIT


@pytest.fixture
def saved(z12, tmp_path):
    models, path = orbifolds.draw_models(z12, 3, sampler="compact"), tmp_path / "models.txt"
    orbifolds.write_models(models, path)
    return models, path


@pytest.mark.parametrize("sampler", ["uniform", "compact", "sparse"])
def test_draws_are_consistent_and_seeded(z8, sampler):
    models = orbifolds.draw_models(z8, 5000, 1, sampler)
    check_models(models, z8)
    assert np.array_equal(models.vectors[4000:], orbifolds.draw_models(z8, 1000, 1, sampler, 4000).vectors)
    assert not np.array_equal(models.vectors[:9], orbifolds.draw_models(z8, 9, 2, sampler).vectors)


def test_uniform_sampler_agrees_with_plain_rejection(z12):
    """Redraw whole rows until they pass, as the definition says, and compare the gauge groups."""
    rng = np.random.default_rng(0)

    def draw_rows(count):
        return (rng.integers(24, size=(count, 2, 8)) @ SIMPLE_ROOTS).reshape(count, 16)

    shifts = draw_rows(40_000)  # 24 V
    shifts = shifts[((shifts**2).sum(axis=1) - 4 * 42) % 96 == 0]
    lines = np.zeros_like(shifts)  # 6 W
    pending = np.arange(len(shifts))
    while len(pending):
        lines[pending] = draw_rows(len(pending))
        pending = pending[
            ((lines[pending] ** 2).sum(axis=1) % 24 != 0) | ((lines * shifts)[pending].sum(axis=1) % 96 != 0)
        ]
    vectors = np.zeros((len(shifts), 8, 16), np.int32)
    vectors[:, 0], vectors[:, 6:] = shifts * UNIT // 24, lines[:, None] * UNIT // 6
    rejection_sampled = orbifolds.features(orbifolds.Models(vectors, [""] * len(vectors), z12.name), z12, [1])
    sampled = orbifolds.features(orbifolds.draw_models(z12, 20_000), z12, [1])
    assert (
        abs(rejection_sampled.mean() - sampled.mean()) < 4 * np.hypot(rejection_sampled.sem(), sampled.sem())
    ).all()


def test_models_support_sequence_indexing(z8):
    models = orbifolds.draw_models(z8, 4)
    assert [model.labels[0] for model in models] == models.labels
    assert models[-1].labels == models[[3]].labels == models[3:].labels == ["uniform_0_3"]
    assert np.array_equal(models[np.array([False, True, False, False])].vectors, models.vectors[1:2])


def test_draw_models_rejects_invalid_arguments(z8):
    with pytest.raises(ValueError, match="unknown sampler"):
        orbifolds.draw_models(z8, 1, sampler="Uniform?")
    with pytest.raises(ValueError, match="count must be"):
        orbifolds.draw_models(z8, 10**9)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", ",  ").replace("\n", " \n\n").rstrip(),
        lambda text: text.replace(" ", "\t").replace("\t0\t", "\t0/1\t"),
        lambda text: (
            "Models of 2 May\n" + text.replace("begin model", "BEGIN MODEL").replace("E8xE8", " e8xe8")
        ),
    ],
)
def test_read_models_accepts_file_variants(saved, change):
    models, path = saved
    path.write_bytes(change(path.read_text()).encode())
    loaded = orbifolds.read_models(path)
    assert np.array_equal(loaded.vectors, models.vectors)
    assert (loaded.labels, loaded.geometry_name) == (models.labels, "Z12-I_1_1")


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (14, "", "line 15: the model begun at line 1 is cut off"),
        (42, "", "the model begun at line 29 is cut off"),
        (15, "", "line 16: 'Label:compact_0_1' stands outside"),
        (7, "", "line 14: model 'compact_0_0' has 7 rows"),
        (7, "0 " * 15, "line 7: .* this row has 15"),
        (7, "0 " * 15 + "one", "line 7: 'one' is not a rational number"),
        (7, "0 " * 15 + "1/0", "line 7: '1/0' is not a rational number"),
        (7, "0 " * 15 + "0.333", "line 7: 0.333 is not a multiple"),
        (7, ("0 " * 16 + "\n") * 2, "non-supersymmetric"),
        (4, "Lattice:SO32", "line 4: .*E8xE8, not SO32"),
        (4, "Discrete torsion: 1", "line 4: .*nor a supported section"),
        (17, "SpaceGroup:Geometry/Geometry_Z3_1_1.txt", "line 17: model 'compact_0_1' belongs to Z3_1_1"),
    ],
)
def test_read_models_rejects_damaged_file(saved, line, text, message):
    lines = saved[1].read_text().splitlines()
    lines[line - 1] = text
    saved[1].write_text("\n".join(lines))
    with pytest.raises(ValueError, match=f"models.txt.*{message}"):
        orbifolds.read_models(saved[1])


@pytest.mark.parametrize(
    ("rows", "change", "message"),
    [
        ([6], [UNIT, UNIT], "W6 ≠ W5"),
        ([0], [UNIT // 7, 0], "12 V1 outside the lattice"),
        ([2], [UNIT, 0], "1 W1 outside the lattice"),
        (
            [6, 7],
            [UNIT // 3, UNIT // 3],
            r"breaks modular invariance of Z12-I_1_1: 3 W5·W5 = 56/3 is not even; no lattice vector",
        ),
        ([6, 7], [UNIT, UNIT], r"3 V1·W5 = -?\d.* is not even; orbifolds.repair"),
    ],
)
def test_inconsistent_model_raises_with_condition(saved, z12, rows, change, message):
    models = orbifolds.read_models(saved[1])
    vectors = models.vectors.copy()
    vectors[1, rows, :2] += np.array(change, np.int32)
    with pytest.raises(ValueError, match=f"models.txt: model 'compact_0_1' .*{message}"):
        orbifolds.features(dataclasses.replace(models, vectors=vectors), z12, [1])


def test_model_of_another_geometry_raises(saved, z8):
    with pytest.raises(ValueError, match="'compact_0_0' belongs to the geometry Z12-I_1_1, not Z8-I_1_1"):
        orbifolds.classify(saved[0], z8)


def test_write_models_preserves_existing_file(saved):
    models, path = saved
    orbifolds.write_models(models, path)
    with pytest.raises(FileExistsError):
        orbifolds.write_models(models[:1], path)
    assert len(orbifolds.read_models(path)) == 3


Z3_ROWS = [["1/3", "1/3", "-2/3", *["0"] * 13], *[["0"] * 16] * 7]  # the standard embedding


@pytest.mark.parametrize(
    "rows",
    [
        Z3_ROWS,
        [Z3_ROWS],
        np.array(Z3_ROWS),
        [", ".join(row) for row in Z3_ROWS],
        [[Fraction(word) for word in row] for row in Z3_ROWS],
        [[1 / 3, 1 / 3, -2 / 3, *[0] * 13], *np.zeros((7, 16), int)],
        np.array([[float(Fraction(word)) for word in row] for row in Z3_ROWS], np.float32),
        np.pad([[336, 336, -672]], ((0, 7), (0, 13))),
    ],
)
def test_models_from_rational_vectors(rows):
    models = orbifolds.Models(rows)
    assert models.vectors.dtype == np.int32
    assert np.array_equal(models.vectors, np.pad([[[336, 336, -672]]], ((0, 0), (0, 7), (0, 13))))
    assert orbifolds.features(models, "Z3_1_1", np.int64(1)).N1.tolist() == [78]


def test_models_round_trip_through_floats(z12):
    models = orbifolds.draw_models(z12, 50)
    converted = orbifolds.Models(models.vectors / UNIT, np.array(models.labels), z12)
    assert np.array_equal(converted.vectors, models.vectors)
    assert (converted.labels, converted.geometry_name) == (models.labels, "Z12-I_1_1")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (0.333, "0.333 is not a multiple of 1/1008"),
        (Fraction(1, 5), "1/5 is not a multiple"),
        (float("nan"), "nan is not a multiple"),
        ("1/3+1", "not a rational number"),
        (None, "None is not a number"),
        (336, "looks like a count of 1/1008"),
        (336.0, "looks like a count of 1/1008"),
    ],
)
def test_models_reject_inexact_numbers(value, message):
    with pytest.raises(ValueError, match=f"model 1, W6: .*{message}"):
        orbifolds.Models([*Z3_ROWS[:7], [value, *[0] * 15]])


def test_models_reject_wrong_shapes_and_types():
    for rows in (Z3_ROWS[0], Z3_ROWS[:3], [*Z3_ROWS[:7], [0] * 15], np.zeros((2, 16, 8), int), "models.txt"):
        with pytest.raises(ValueError, match="vectors must hold the rows V1, V2, W1"):
            orbifolds.Models(rows)
    with pytest.raises(ValueError, match="2 labels for 1 models"):
        orbifolds.Models(Z3_ROWS, ["a", "b"])
    with pytest.raises(TypeError, match="models must be Models"):
        orbifolds.features("models.txt", "Z3_1_1", 1)
    with pytest.raises(TypeError, match="geometry must be a name"):
        orbifolds.features(orbifolds.Models(Z3_ROWS), 3, 1)


def test_error_names_offending_value():
    weak = orbifolds.Models(
        [Z3_ROWS[0], Z3_ROWS[1], *["2/3" + " 0" * 8 + " 1/3 1/3 0 0 0 0 0"] * 2, *Z3_ROWS[4:]]
    )
    with pytest.raises(ValueError, match="3 V1·W1 = 2/3 is not even; no lattice vector"):
        orbifolds.features(weak, "Z3_1_1", 1)
    with pytest.raises(ValueError, match=r"3 \(V1·V1 - v1·v1\) = -4/3 is not even"):
        orbifolds.features(orbifolds.Models(["1/3 1/3" + " 0" * 14, *Z3_ROWS[1:]]), "Z3_1_1", 1)
    with pytest.raises(
        ValueError, match=r"3 V1 outside the lattice, with \(1, 0, 0, 0, 0, 0, 0, 0\) in E8 number 1"
    ):
        orbifolds.features(orbifolds.Models(["1/3" + " 0" * 15, *Z3_ROWS[1:]]), "Z3_1_1", 1)


@pytest.mark.parametrize(("name", "message"), [("Z6-II_1_1", "1 V1·W2 = 1/2"), ("Z2xZ2_1_2", "needs W2 = 0")])
def test_wilson_line_of_order_one_is_checked(name, message):
    geometry, vectors = orbifolds.load_geometry(name), np.zeros((8, 16), int)
    vectors[:, :3] = geometry.twists
    vectors[3, :2] = UNIT
    with pytest.raises(ValueError, match=message):
        check_models(orbifolds.Models(vectors), geometry)


def test_fractional_wilson_line_needs_even_norm():
    geometry, vectors = orbifolds.load_geometry("Z2xZ4_2_4"), np.zeros((8, 16), int)
    vectors[:, :3] = geometry.twists
    vectors[[4, 5, 7], 8] = UNIT
    with pytest.raises(ValueError, match="1 W3·W3 = 1 is not even"):
        check_models(orbifolds.Models(vectors), geometry)
    vectors[[4, 5, 7], 9] = UNIT
    check_models(orbifolds.Models(vectors), geometry)


def test_geometry_name_of_models_is_checked(tmp_path):
    path, geometry = tmp_path / "old.txt", orbifolds.load_geometry("Z6-II_1_1")
    orbifolds.write_models(orbifolds.Models(np.pad(geometry.twists, ((0, 0), (0, 13))), "a", geometry), path)
    text = path.read_text()
    path.write_text(text.replace("Z6-II_1_1", "Z6-II_G2xSU3xSU2^2"))
    check_models(orbifolds.read_models(path), geometry)
    check_models(orbifolds.read_models(path), dataclasses.replace(geometry, name="renamed file"))
    other = orbifolds.load_geometry("Z6-II_2_1")
    for wrong in (other, dataclasses.replace(other, name="renamed file")):
        with pytest.raises(ValueError, match="belongs to the geometry Z6-II_1_1, not"):
            check_models(orbifolds.read_models(path), wrong)
    path.write_text(text.replace("Z6-II_1_1", "Z6-II_SU6xSU2"))
    with pytest.raises(ValueError, match="Z6-II_SU6xSU2, not Z6-II_1_1; correct its SpaceGroup"):
        check_models(orbifolds.read_models(path), geometry)


def test_labels_round_trip_or_raise(tmp_path):
    path, labels = tmp_path / "models.txt", ["run3//seed4", "Sánchez: 1"]
    orbifolds.write_models(orbifolds.Models([Z3_ROWS] * 2, labels, "Z3_1_1"), path)
    text = path.read_text("utf-8").replace("seed4", "seed4 // a remark").replace("E8xE8", "E8xE8//another")
    path.write_text(text, "utf-8")
    assert orbifolds.read_models(path).labels == labels
    for encoding, line in (("latin-1", 16), ("utf-16", 1)):
        path.write_text(text, encoding)
        with pytest.raises(ValueError, match=f"models.txt, line {line}: .*save the file as UTF-8"):
            orbifolds.read_models(path)
    with pytest.raises(ValueError, match="could not be read back"):
        orbifolds.write_models(orbifolds.Models(Z3_ROWS, "two\nlines"), tmp_path / "other.txt")


@pytest.mark.parametrize(
    "row",
    [
        "(1/2, 1/2, 1/3, 0^5)(1/3, 0^7)",
        "(1/2,1/2,1/3,0⁵) (1/3,0⁷)'",
        r"V = \left(\tfrac12, \frac{1}{2}, \frac13, 0^{5}\right)\left(\tfrac{1}{3}, 0^7\right)",
        "V_1 = ((1/2)^2, 1/3, 0^5; 1/3, 0^7)",
        "1/6 (3, 3, 2, 0^5)(2, 0^7)",
        "1/6 (3^2, 2, 0^5) 1/3 (1, 0^7)",
        "(  1/2,  1/2,  1/3, 0, 0, 0, 0, 0),  (  1/3, 0, 0, 0, 0, 0, 0, 0)",
    ],
)
def test_models_parse_notation_of_papers(row):
    expected = np.zeros((1, 8, 16), np.int32)
    expected[0, 0, [0, 1, 2, 8]] = 504, 504, 336, 336
    assert np.array_equal(orbifolds.Models(row).vectors, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(1/3, 0^6)(0^9)", "each E8 has 8 coordinates"),
        ("(1/3, 0^7)(0^8", "is not a row"),
        ("(1/3, 0^99999999999)(0^8)", "exponent"),
        ("V = (0^8)(0^8)\nV1 = (0^8)(0^8)", "V1 is given twice"),
        ("V = (0^8)(0^8)\n(0^8)(0^8)", "name all rows or none"),
        ("W = (0^8)(0^8)", "W is not a row"),
        ("(0^8)(0^8)\n(0^8)(0^8)", "must hold the rows"),
    ],
)
def test_models_reject_ambiguous_notation(text, message):
    with pytest.raises(ValueError, match=message):
        orbifolds.Models(text)


def test_printed_model_parses_to_same_vectors(z8, tmp_path):
    for model in orbifolds.draw_models(z8, 10, sampler="sparse"):
        assert np.array_equal(orbifolds.Models(repr(model)).vectors, model.vectors)
    rows = [[Fraction(int(value), UNIT) for value in row] for row in model.vectors[0]]
    lines = [f"( {', '.join(map(str, row[:8]))}),  ( {', '.join(map(str, row[8:]))})" for row in rows]
    (tmp_path / "printout.txt").write_text("\r\n".join(lines))
    assert np.array_equal(orbifolds.read_models(tmp_path / "printout.txt").vectors, model.vectors)
    (tmp_path / "truncated.txt").write_text(lines[0])
    with pytest.raises(ValueError, match="truncated.txt: .*must hold the rows"):
        orbifolds.read_models(tmp_path / "truncated.txt")


def test_small_integers_mean_the_same_in_lists_and_arrays():
    rows = np.pad([[1, -1, 2]], ((0, 7), (0, 13)))
    assert np.array_equal(orbifolds.Models(rows).vectors, orbifolds.Models(rows.tolist()).vectors)


def test_empty_models_round_trip_with_their_origin(tmp_path):
    empty = orbifolds.search_models("Z3_1_1", {"uniform": 10})["mssm"]
    orbifolds.write_models(empty, tmp_path / "none.txt")
    loaded = orbifolds.read_models(tmp_path / "none.txt")
    assert repr(loaded) == repr(empty) and "0 of Z3_1_1) from a search of 10 random draws" in repr(loaded)
    assert orbifolds.classify(loaded).empty and orbifolds.check_consistency(loaded).empty


def test_geometry_defaults_to_that_of_the_models(z8):
    models = orbifolds.draw_models(z8, 3)
    assert orbifolds.features(models).equals(orbifolds.features(models, z8, [1, 3]))
    with pytest.raises(ValueError, match="pass `geometry`"):
        orbifolds.classify(orbifolds.Models(models.vectors))
    with pytest.raises(ValueError, match="one geometry"):
        orbifolds.join_models([models, orbifolds.draw_models("Z3_1_1", 1)])


def test_check_consistency_reports_each_model(z12):
    vectors = orbifolds.draw_models(z12, 5).vectors
    vectors[1, 6, :2] += UNIT
    vectors[3, 0, 0] += UNIT // 7
    models = orbifolds.Models(vectors, None, z12)
    table = orbifolds.check_consistency(models)
    assert table.is_consistent.tolist() == [True, False, True, False, True]
    assert "W6 ≠ W5" in table.violated_condition[1] and "12 V1 outside" in table.violated_condition[3]
    assert orbifolds.classify(models[table.is_consistent]).anomaly_free.all()


def test_check_consistency_separates_published_list(published):
    table = orbifolds.check_consistency(orbifolds.read_models(published / "mssm_lists" / "Z2xZ4_2_4.txt"))
    violations = table.violated_condition[~table.is_consistent]
    assert (len(table), len(violations)) == (320, 167)
    assert violations.str.contains("W3·W3 = .* no lattice vector repairs").all()
