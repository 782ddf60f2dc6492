import pickle

import pytest

from latentphys import paths


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Create an empty checkout, with notebooks/ as the working directory."""
    for directory in ("notebooks", "runs"):
        (tmp_path / directory).mkdir()
    monkeypatch.setattr(paths, "ROOT", tmp_path)
    monkeypatch.delenv("LATENTPHYS_OUT")
    monkeypatch.chdir(tmp_path / "notebooks")
    return tmp_path


@pytest.mark.parametrize("directory", [".", "notebooks", "runs"])
def test_find_searches_the_usual_directories(checkout, directory):
    for name in ("T_1.txt", "T_2.txt"):
        (checkout / directory / name).write_text(name)
    (checkout / directory / "T_backup.txt").mkdir()
    assert [file.read_text() for file in paths.find_files("T_*.txt")] == ["T_1.txt", "T_2.txt"]
    assert paths.find("T_1.txt").read_text() == "T_1.txt"
    with pytest.raises(ValueError, match="matches 2 files"):
        paths.find("T_?.txt")


def test_find_prefers_working_directory(checkout):
    for directory in (".", "runs"):
        (checkout / directory / "table.csv").write_text(directory)
    with pytest.raises(ValueError, match="table.csv could be .*runs/table.csv or"):
        paths.find("table.csv")
    (checkout / "notebooks/table.csv").write_text("working directory")
    assert paths.find("table.csv").read_text() == "working directory"


def test_brackets_are_not_wildcards(checkout):
    (checkout / "notebooks/set1.txt").touch()
    with pytest.raises(FileNotFoundError):
        paths.find("set[1].txt")
    (checkout / "runs/set[1].txt").touch()
    assert paths.find("set[1].txt") == paths.find("set[1].*") == checkout / "runs/set[1].txt"


def test_directory_is_refused(checkout):
    with pytest.raises(ValueError, match="runs is a directory"):
        paths.find_files("runs")


def test_missing_file_gives_one_line_with_every_directory(checkout):
    with pytest.raises(FileNotFoundError) as caught:
        paths.find("table.csv")
    error_from_worker = pickle.loads(pickle.dumps(caught.value))
    directories = f"{checkout}/notebooks, {checkout}/runs, {checkout}"
    assert error_from_worker._render_traceback_() == [
        f"FileNotFoundError: there is no file 'table.csv' in {directories}"
    ]


def test_escaped_names_are_distinct_files_of_the_output_directory():
    names = ["a/b", "a%2Fb", "../up", ".hidden", "..", "new\nline", "/absolute", "it's é"]
    files = {paths.get_user_output_path(name).resolve() for name in names}
    assert len(files) == len(names)
    assert {file.parent for file in files} == {paths.output()}


@pytest.mark.parametrize("name", ["", "x" * 201, "/" * 100])
def test_name_of_invalid_length_is_refused(name):
    with pytest.raises(ValueError, match="1 to 200 bytes"):
        paths.escape_file_name(name)
