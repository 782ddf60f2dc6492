import collections
import dataclasses
import enum
import json
import pkgutil
import typing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from latentphys import storage
from latentphys._utils.serialisation import decode_value, encode_value
from latentphys._utils.stored_classes import STORED_CLASSES
from latentphys.claims import Claim
from support.comparison import assert_identical

STORED = Path(__file__).parent / "stored"


def create_example():
    """Return the content of stored/format_1.npz, apart from its Claim."""
    table = pd.DataFrame({"T": [1.5, np.nan], "n": np.int8([1, -1]), "name": ["SU(5)", "é"]})
    table["phase"] = pd.Categorical(["hot", "cold"], ["cold", "hot"], ordered=True)
    return {
        "plain": [None, True, 2**70, 0.1, "text", (1, [2]), 1 + 2j, Fraction(1, 3)],
        (1, 2): np.arange(6, dtype=np.float32).reshape(2, 3),
        "scalar": np.int16(7),
        "table": table,
        "indexed": table.set_index(["name", "n"]),
        "series": table["T"],
    }


def create_table_with_attributes():
    table = pd.DataFrame({"a": [1]})
    table.attrs["sources"] = ["Z8-I_1_1"]
    return table


def find_class_tags(node):
    """Return the tags of all library objects in an encoded structure."""
    if isinstance(node, dict):
        own_tags = {":".join(node["dataclass"][:2])} if "dataclass" in node else set()
        return own_tags | find_class_tags(list(node.values()))
    return set().union(*map(find_class_tags, node)) if isinstance(node, list) else set()


def test_format_1_opens():
    content = storage.load(STORED / "format_1.npz", "example")
    claim = content.pop("claim")
    assert_identical(content, create_example())
    assert isinstance(claim, Claim)
    assert (claim.statement, claim.printed, claim.ours) == ("Tc", 2.269, 2.27)


@pytest.mark.parametrize("path", sorted(STORED.glob("dataclasses_1/*.npz")), ids=lambda path: path.stem)
def test_dataclass_of_release_0_2_opens_whole_and_keeps_its_tag(path):
    with np.load(path) as members:
        structure = json.loads(members["header"].tobytes())["value"]
        module_name, class_name, encoded_fields = structure["dataclass"]
        stored_fields = decode_value(encoded_fields, lambda index: members[str(index)])
    tag = f"{module_name}:{class_name}"

    instance = storage.load(path, "example")
    assert type(instance) is pkgutil.resolve_name(STORED_CLASSES[tag])
    for name, stored_value in stored_fields.items():
        value = getattr(instance, name)
        assert_identical(value.value if isinstance(value, enum.Enum) else value, stored_value)

    # A class without a fixed tag would be named by its module, and its files would break when it moves.
    assert tag in find_class_tags(encode_value(instance).structure) <= STORED_CLASSES.keys()


def test_digest_equals_that_of_release_0_2():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (60, 4)), columns=list("abcd"))
    value = [table, np.arange(3.0), {"a": (1, 2.5, "x")}]
    assert storage.compute_digest(value) == "f50d66aee810fbdee07d294c1e12d8ef"


@pytest.mark.parametrize(
    "value",
    [
        create_example(),
        create_table_with_attributes(),
        create_table_with_attributes()["a"],
        pd.DataFrame(),
        pd.DataFrame(index=["a", "b"]),
        pd.DataFrame([[1, 2.5]], columns=["same", "same"]),
        pd.DataFrame({"a": [(1, 2), None], "b": pd.array([1, None], "Int64"), "c": ["x", None]}, [3, 3]),
        pd.DataFrame({"a": [1, 1], "b": [2.0, 4.0]}).groupby("a").agg(["mean", "std"]),
        np.array([[1, "a"]], object),
        np.asfortranarray(np.eye(3, 2)),
        np.array(3.0),
        [float("inf"), float("nan"), {}, ()],
    ],
)
def test_round_trip(tmp_path, value):
    storage.save(tmp_path / "value", "test", value)
    assert_identical(storage.load(tmp_path / "value", "test"), value)


def test_library_enums_and_named_tuples_round_trip(tmp_path, monkeypatch):
    nature_type = enum.StrEnum("Nature", ["CONTINUOUS"], module="latentphys.storage")
    estimate_type = typing.NamedTuple("Estimate", [("value", float), ("nature", nature_type)])  # noqa: UP014
    estimate_type.__module__ = "latentphys.storage"
    for cls in (nature_type, estimate_type):
        monkeypatch.setattr(storage, cls.__name__, cls, raising=False)
    estimate = estimate_type(2.27, nature_type.CONTINUOUS)
    storage.save(tmp_path / "value", "test", estimate)
    assert_identical(storage.load(tmp_path / "value", "test"), estimate)


def test_subclass_is_stored_as_its_base_class(tmp_path):
    storage.save(tmp_path / "value", "test", collections.OrderedDict(a=1))
    assert_identical(storage.load(tmp_path / "value", "test"), {"a": 1})


@pytest.mark.parametrize(
    "value",
    [
        [print],
        np.ma.array([1, 2], mask=[0, 1]),
        np.zeros(1, [("label", object)]),
        dataclasses.make_dataclass("Foreign", [])(),
    ],
)
def test_value_that_would_need_a_pickle_or_lose_content_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="value: cannot store"):
        storage.save(tmp_path / "value.npz", "test", value)
    assert not list(tmp_path.iterdir())


def test_different_content_is_replaced_only_on_request(tmp_path):
    stored_file = tmp_path / "stored.npz"
    storage.save(stored_file, "test", np.arange(3))
    storage.save(stored_file, "test", np.arange(3), compress=False)
    foreign_file = tmp_path / "foreign.npz"
    foreign_file.write_text("not an archive")

    for path in (stored_file, foreign_file):
        with pytest.raises(FileExistsError, match=path.name):
            storage.save(path, "test", np.arange(1, 4))
    assert storage.load(stored_file, "test").tolist() == [0, 1, 2]
    assert foreign_file.read_text() == "not an archive"

    storage.save(stored_file, "test", 5, overwrite=True)
    assert storage.load(stored_file, "test") == 5
    assert set(tmp_path.iterdir()) == {stored_file, foreign_file}


def test_damaged_file_is_not_taken_for_equal_content(tmp_path):
    path = tmp_path / "value.npz"
    value = np.full(10, 7, np.uint8)
    storage.save(path, "test", value, compress=False)
    path.write_bytes(path.read_bytes().replace(value.tobytes(), bytes(10)))
    with pytest.raises(FileExistsError):
        storage.save(path, "test", value)


@pytest.mark.parametrize("compress", [True, False])
def test_damage_is_reported_or_harmless(tmp_path, compress):
    path = tmp_path / "damaged.npz"
    value = {"a": np.arange(40.0)}
    storage.save(path, "test", value, compress=compress)
    content = path.read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="damaged.npz"):
            storage.load(path, "test")
    for index in range(len(content)):
        corrupted = bytearray(content)
        corrupted[index] ^= 0x55
        path.write_bytes(corrupted)
        if (loaded := storage.load_entry(path, "test")) is not None:
            assert_identical(loaded, value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": storage.FORMAT + 1}, "newer latentphys"),
        ({"kind": "samples"}, "holds samples"),
        ({"value": {"array": 0}}, "allow_pickle"),
        ({"value": {"dataclass": ["pathlib", "Path", {"dict": []}]}}, "not a latentphys dataclass"),
        ({"value": {"dataclass": ["latentphys.paths", "Path", {"dict": []}]}}, "not a latentphys dataclass"),
        ({"value": {"dataclass": ["latentphys.__main__", "A", {"dict": []}]}}, "not a latentphys dataclass"),
    ],
)
def test_foreign_file_is_refused(tmp_path, change, message):
    header = json.dumps({"format": 1, "kind": "encoder", "value": 0} | change).encode()
    np.savez(tmp_path / "foreign.npz", header=np.frombuffer(header, np.uint8), **{"0": np.array([{}])})
    with pytest.raises(ValueError, match=message):
        storage.load(tmp_path / "foreign.npz", "encoder")
