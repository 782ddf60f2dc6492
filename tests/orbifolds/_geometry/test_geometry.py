import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from latentphys import orbifolds
from latentphys.orbifolds._features.source import FeatureSource
from latentphys.orbifolds._geometry.space_groups import GENERATOR_TABLE, GEOMETRIES, parse_affine_map
from latentphys.orbifolds._lattice.e8 import SIXTHS, UNIT

STORED_COLUMNS = json.loads((Path(__file__).parents[1] / "stored" / "columns_1.json").read_text())


def build_affine_matrix(name, element):
    """Return the matrix [[θ^k ω^l, t], [0, 1]] of an element (k, l, t)."""
    theta, omega = (parse_affine_map(GENERATOR_TABLE[name][column]) for column in ("theta", "omega"))
    power = np.linalg.matrix_power
    matrix = power(theta, element[0] // SIXTHS) @ power(omega, element[1] // SIXTHS)
    assert not ((matrix[:6, 6] - element[2:]) % SIXTHS).any(), "not in the space group"
    matrix[:6, 6] = element[2:]
    return matrix


def checksum_local_groups(geometry):
    """Return, for each fixed point, a checksum of all the shifts that decide its feature columns."""
    checksums = []
    for index in range(len(geometry.elements)):
        group = np.zeros((1, 8), dtype=np.int64)
        for element in geometry.get_local_group(index).generators:
            multiples = np.arange(24)[:, None, None] * element
            group = np.unique(geometry.reduce_elements(group + multiples).reshape(-1, 8), axis=0)
        checksums.append(zlib.crc32(str(group.tolist()).encode()))
    return checksums


def test_geometry_counts_match_classification():
    assert len(GEOMETRIES) == 138
    assert sum("x" not in name for name in GEOMETRIES) == 19
    assert sum(name.startswith("Z2xZ2") for name in GEOMETRIES) == 35


def test_elements_match_twists_and_commute_with_centralisers():
    for name in GEOMETRIES:
        geometry = orbifolds.load_geometry(name)
        for element, centraliser in list(zip(geometry.elements, geometry.centralisers, strict=True))[::3]:
            g = build_affine_matrix(name, element)
            angles = 2 * np.pi * element @ geometry.twists / (SIXTHS * UNIT)
            assert np.allclose(np.poly(g[:6, :6]), np.poly(np.exp(1j * np.r_[angles, -angles])))
            displacement = (g - np.eye(7))[:6]
            assert np.linalg.matrix_rank(displacement) == np.linalg.matrix_rank(displacement[:, :6])
            assert all(
                np.array_equal(g @ h, h @ g) for h in (build_affine_matrix(name, h) for h in centraliser)
            )


@pytest.mark.parametrize("name", STORED_COLUMNS)
def test_cyclic_geometries_keep_their_feature_columns(name):
    geometry = orbifolds.load_geometry(name)
    angles = np.pi * geometry.twists[0] / UNIT
    assert geometry.sectors()[1] == round(np.prod(4 * np.sin(angles) ** 2))  # Lefschetz
    columns = (
        f"{FeatureSource.from_geometry(geometry, list(geometry.sectors()))} {checksum_local_groups(geometry)}"
    )
    assert zlib.crc32(columns.encode()) == STORED_COLUMNS[name]


@pytest.mark.parametrize("name", GEOMETRIES)
def test_named_geometry_equals_the_file(name, geometry_files):
    computed, from_file = orbifolds.load_geometry(name), geometry_files[name]
    assert repr(computed) == repr(from_file)
    for field in ("twists", "orders", "same_as"):
        assert np.array_equal(getattr(computed, field), getattr(from_file, field))
    assert np.array_equal(computed.order_gcds, from_file.order_gcds)
    models = orbifolds.draw_models(computed, 40, sampler="sparse")
    assert orbifolds.classify(models, computed).equals(orbifolds.classify(models, from_file))
    sectors = list(computed.sectors())
    columns = [
        sorted(orbifolds.features(models, g, sectors).to_numpy().T.tolist()) for g in (computed, from_file)
    ]
    assert columns[0] == columns[1]


def test_repr_shows_twists_wilson_lines_and_sectors():
    geometry = orbifolds.load_geometry("Z2xZ2_1_2")  # θ moves every point along a torus
    assert [geometry.powers(sector) for sector in geometry.sectors()] == [(0, 0), (0, 1), (1, 1)]
    assert "2 = (1, 1): 8" in repr(geometry)
    printed = repr(orbifolds.load_geometry("Z12-I_1_1"))
    assert "v1 = (1/12, 1/3, -5/12), order 12" in printed and "W5 = W6 of order 3" in printed


@pytest.mark.parametrize("name", ["Z2xZ4_1_6", "z2xz4_1_6", "Z2×Z4 (1, 6)", "Z2xZ4(1,6)"])
def test_load_geometry_accepts_spellings(name):
    geometry = orbifolds.load_geometry(name)
    assert geometry.name == "Z2xZ4_1_6"
    assert orbifolds.load_geometry(geometry) is geometry


def test_every_geometry_file_supports_sampling_and_spectra(geometry_files):
    assert len(geometry_files) == 138
    for geometry in geometry_files.values():
        for sampler in ("uniform", "compact", "sparse"):
            models = orbifolds.draw_models(geometry, 3, sampler=sampler)
            summary = orbifolds.classify(models, geometry)
            assert summary.anomaly_free.all(), (geometry.name, sampler)
        table = orbifolds.features(models, geometry, list(geometry.sectors())[1:2])
        assert table.U1.tolist() == summary.u1_count.tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n").rstrip(),
        lambda text: text.replace(" ", "\t").upper(),
        lambda text: "My geometry\n" + text.replace(" 0 ", ", 0/1, "),
    ],
)
def test_load_geometry_accepts_file_variants(change, published, geometry_files, tmp_path):
    path = tmp_path / "Geometry_Z12-I_1_1.txt"
    path.write_bytes(change((published / "geometry" / path.name).read_text()).encode())
    computed, clean = orbifolds.load_geometry(path), geometry_files["Z12-I_1_1"]
    assert np.array_equal(computed.elements, clean.elements)
    assert FeatureSource.from_geometry(computed, [1, 2, 3, 4]) == FeatureSource.from_geometry(
        clean, [1, 2, 3, 4]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "'end centralizer elements' is missing"),
        (lambda text: text.replace("1/12 1/3", "1/12 x"), "line 12: 'x' is not a rational number"),
        (lambda text: text.replace("1/12 1/3", "1/12 1/4"), "sum to zero"),
        (
            lambda text: text.replace("3 0 0 0 1 -1 0 0 \n", "3 0 0 0 1 -1 0\n", 1),
            "expected 8 numbers, found 7",
        ),
        (lambda text: text.replace("3 0 0 0 1 -1 0 0 \n", "", 1), "each needs one"),
    ],
)
def test_load_geometry_rejects_damaged_file(change, message, published, tmp_path):
    path = tmp_path / "damaged.txt"
    path.write_text(change((published / "geometry" / "Geometry_Z12-I_1_1.txt").read_text()))
    with pytest.raises(ValueError, match=f"damaged.txt: .*{message}"):
        orbifolds.load_geometry(path)


def test_load_geometry_rejects_non_supersymmetric_file(tmp_path):
    path = tmp_path / "witten.txt"
    path.write_text(f"begin constructing elements\nnew sector\n{'0 ' * 9}\nend constructing elements\n")
    with pytest.raises(ValueError, match="witten.txt: line 3: .*non-supersymmetric"):
        orbifolds.load_geometry(path)


def test_unknown_geometry_and_sector_raise(z8):
    with pytest.raises(FileNotFoundError, match="did you mean 'Z8-I_1_1'"):
        orbifolds.load_geometry("Z8-I_1-1")
    with pytest.raises(ValueError, match="Z8-I_1_1 has no sector 8"):
        orbifolds.features(orbifolds.draw_models(z8, 1), z8, [1, 8])
    with pytest.raises(ValueError, match="Z8-I_1_1 has 4, Z12-I_1_1 has 3"):
        orbifolds.choose(["Z8-I_1_1", "Z12-I_1_1"], [1])


@pytest.mark.parametrize("sectors", [[1, 3], [[1, 3]], "[1,3]", "1, 3"])
def test_choose_accepts_sector_notations(sectors):
    ((geometry, chosen),) = orbifolds.choose("Z6-I_2_1", sectors)
    assert (geometry.name, chosen) == ("Z6-I_2_1", [1, 3])


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [("Z3xZ3_1", "Z3xZ3_1_1, Z3xZ3_1_2, Z3xZ3_1_3, Z3xZ3_1_4$"), ("Z4_SU4xSU4", "Z4_1_1, Z4_2_1, Z4_3_1$")],
)
def test_incomplete_name_lists_matching_geometries(name, suggestion):
    with pytest.raises(FileNotFoundError, match=suggestion):
        orbifolds.load_geometry(name)


def test_legacy_z6_name_denotes_the_factorisable_lattice():
    name = orbifolds.load_geometry("Z6-I_G2xG2xSU3").name
    theta = parse_affine_map(GENERATOR_TABLE[name]["theta"])[:6, :6]
    assert not theta[np.kron(np.eye(3), np.ones((2, 2))) == 0].any()
