import gzip
import lzma
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from latentphys._utils import delimited


@pytest.fixture(params=[7, delimited.BLOCK_SIZE], ids=["small blocks", "one block"])
def read(request, tmp_path, monkeypatch):
    """Return a function that reads a table. Its result must not depend on the block size."""
    monkeypatch.setattr(delimited, "BLOCK_SIZE", request.param)

    def read_content(content, has_header=True, name="table.txt", text=False):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        is_header = (lambda words: "mass" in words) if has_header else None
        return delimited.read_table(tmp_path / name, is_header, "header with mass", 1000, text)

    return read_content


@pytest.mark.parametrize(
    ("content", "line_numbers"),
    [
        ("mass,charge\n1.5,-1\n2,0\n", [2, 3]),
        ("\ufeffmass;charge;\r\n1,5;−1;\r\n;;\r\n2;0;", [2, 4]),
        ("Run 3, May\n\nmass\tcharge\n# light\n1.5\t-1\n\n2\t0\n", [5, 7]),
        ("mass\tcharge\t\n1,5\t-1\t\n\t\t\n2\t0\t\n", [2, 4]),
        ("# mass charge\n1.5e0   -1\n  \n  2 0  \n", [2, 4]),
        ('"mass", "charge"\r"1.5", -1\r"# a, b",\r2, 0\r', [2, 4]),
        ("mass | charge\n1.5 | -1\n2 | 0\n", [2, 3]),
    ],
)
def test_every_dialect_gives_the_same_cells_with_their_line_numbers(read, content, line_numbers):
    table = read(content)
    assert table.to_dict("list") == {"mass": [1.5, 2], "charge": [-1, 0]}
    assert table.index.tolist() == line_numbers


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"header": "16 16"}, {"fmt": "%d"}])
def test_output_of_savetxt_is_read(tmp_path, read, options):
    values = np.random.default_rng(0).integers(-1, 2, (4, 3))
    np.savetxt(tmp_path / "saved", values, **options)
    content = (tmp_path / "saved").read_bytes()
    assert np.array_equal(read(content, has_header=False), values)
    assert np.array_equal(read(gzip.compress(content), has_header=False, name="table.gz"), values)


@pytest.mark.parametrize("quote", ["", '"'])
def test_numbers_are_exact_at_the_limits_of_each_dtype(read, quote):
    for value in [127, 128, -128, -129, 2**15, 2**31 - 1, -(2**31), 2**31, 2**40, 0.1 + 0.2, 1e300]:
        table = read(f"mass,charge\n1,1\n2,2\n3,3\n{quote}{value!r}{quote},4\n")
        assert table.mass.tolist() == [1, 2, 3, value]


def test_empty_and_invalid_cells_are_kept_for_the_caller(read):
    table = read("mass,charge,spin\n1,,0\n2,nan\n3,x,0\n")
    assert table.isna().to_numpy().tolist() == [[False, True, False], [False, False, True], [False] * 3]
    assert table.charge.tolist()[1:] == ["nan", "x"]


def test_header_without_rows_gives_an_empty_table(read):
    assert read("mass,charge\n").to_dict("list") == {"mass": [], "charge": []}


def test_text_option_keeps_strings(read):
    assert read("mass;name\n1,50;007\n", text=True).to_dict("list") == {"mass": ["1.50"], "name": ["007"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "found no header with mass"),
        ("mass,charge\n1,2\n".encode("utf-16"), "UTF-8"),
        ("mass,charge\n1,2\n\n1,2,3\n", "line 4 has more cells"),
        ("title\nmass,charge\n1,2\n1,2,3,4\n", "line 4 has more cells than the 2 of line 2"),
        ("mass,charge\n1,2,3,4\n5,6,7,8\n", "line 2 has more cells"),
        ("mass,charge\n0,2,3,\n1,6,7,\n", "line 2 has more cells"),
        ('mass,charge\n1,2\n3,"4\n5,6\n', "line 3 opens a quotation mark"),
        ("mass\n" + "1\n" * 500, "limited to 1,000 bytes"),
    ],
)
def test_invalid_file_is_explained(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("content", [b"mass\n" + b"1\n" * 5000, b"mass\n" + b"1" * 5000, b"x" * 5000])
def test_limit_applies_to_the_decompressed_text(read, content):
    with pytest.raises(ValueError, match="limited to"):
        read(gzip.compress(content), name="table.gz")


@pytest.mark.parametrize(("name", "compress"), [("cut.gz", gzip.compress), ("cut.xz", lzma.compress)])
def test_truncated_file_is_named(read, name, compress):
    with pytest.raises(ValueError, match=f"{name}: the file is truncated"):
        read(compress(b"mass\n" + b"1\n" * 100)[:-10], name=name)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#NAME?", "#REF!"])
def test_error_value_of_a_spreadsheet_is_no_comment(read, cell):
    masses = read(f"mass,charge\n{cell},1\n# NOTE: light\n2,0\n").mass
    assert masses.astype(str).tolist() == [cell, "2"]


@pytest.mark.parametrize("separator", [",", ";"])
def test_labels_survive_a_round_trip(read, separator):
    labels = [
        "=1+1",
        "'=1+1",
        "@a",
        "-x",
        "-1",
        "'a",
        "007",
        "a,1",
        "a−b",
        "two\n# lines",
        'a "b"',
        "#1",
        "NA",
    ]
    table = pd.DataFrame({"mass": range(len(labels)), "label": labels})
    content = delimited.escape_formulas(table).to_csv(index=False, sep=separator)
    loaded = read(content, text="label")
    assert loaded.to_dict("list") == table.to_dict("list")
    assert loaded.index[-1] == len(content.splitlines())


def test_escape_formulas_covers_cells_index_and_header():
    table = pd.DataFrame({"=a": ["=1+1", "="], "b": [-1.5, 2]}, pd.Index(["+x", "-3"], name="@c"))
    assert delimited.escape_formulas(table).to_csv() == "'@c,'=a,b\n'+x,'=1+1,-1.5\n-3,=,2.0\n"
    assert table.iloc[0, 0] == "=1+1"


@pytest.mark.parametrize(
    ("row", "text"),
    [
        (",".join(["8", "20", "10", "240"] * 6), False),
        (",".join(["8", "20", "10", "240"] * 6) + ",sparse_0_123456", "label"),
        (" ".join(["1", "-1"] * 512), False),
        (" ".join(["2.25"] + ["1", "0"] * 128), False),
        (" ".join(["-0.123456"] * 256), False),
    ],
    ids=["features", "labelled features", "spins", "temperature and spins", "angles"],
)
def test_memory_is_proportional_to_the_file(tmp_path, monkeypatch, row, text):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 50_000)  # scaled down with the file
    header = "mass," * row.count(",") + "label\n" if "," in row else ""
    path = tmp_path / "table.txt"
    path.write_text(header + f"{row}\n" * (3_000_000 // len(row)))
    tracemalloc.start()
    try:
        delimited.read_table(path, bool if header else None, "table", 4 * 10**9, text)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < delimited.MEMORY_FACTOR * path.stat().st_size
