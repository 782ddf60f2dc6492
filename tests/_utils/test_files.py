import gzip
import lzma
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import h5py
import numpy as np
import pytest

from latentphys._utils.files import name_file_in_errors, write_atomically


def write_text(path, text, **options):
    with write_atomically(path, **options) as temporary:
        temporary.write_text(text)


def read_texts(directory):
    return sorted(file.read_text() for file in directory.rglob("*") if file.is_file())


def test_failed_write_leaves_only_the_old_file(tmp_path):
    write_text(tmp_path / "table.csv", "old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "table.csv") as temporary:
        temporary.write_text("incomplete")
        raise KeyboardInterrupt
    assert read_texts(tmp_path) == ["old"]


def test_different_content_needs_overwrite(tmp_path):
    path = tmp_path / "table.csv"
    write_text(path, "old", overwrite=False)
    write_text(path, "old", overwrite=False)
    with pytest.raises(FileExistsError, match="table.csv"):
        write_text(path, "new", overwrite=False)
    assert read_texts(tmp_path) == ["old"]
    write_text(path, "new", overwrite=True)
    assert read_texts(tmp_path) == ["new"]


def test_different_content_is_backed_up_and_reported(tmp_path):
    path = tmp_path / "table.csv.gz"
    backups = []
    for text in ("first", "first", "second", "third"):
        write_text(path, text, backup_directory=tmp_path / "earlier", on_backup=backups.append)
    assert path.read_text() == "third"
    assert [backup.read_text() for backup in backups] == ["first", "second"]
    assert all(backup.match("earlier/table-*.csv.gz") for backup in backups)


def test_equal_file_is_left_untouched(tmp_path):
    def is_close(existing, new):
        return abs(float(existing.read_text()) - float(new.read_text())) < 0.01

    for text in ("2.269", "2.270"):
        write_text(tmp_path / "Tc", text, is_equal=is_close, backup_directory=tmp_path / "earlier")
    assert read_texts(tmp_path) == ["2.269"]


def test_concurrent_writers_lose_no_content(tmp_path):
    texts = [f"seed {seed:02}" for seed in range(40)]
    with ThreadPoolExecutor(8) as pool:
        options = {"backup_directory": tmp_path / "earlier"}
        list(pool.map(lambda text: write_text(tmp_path / "result", text, **options), texts))
    assert read_texts(tmp_path) == texts


def test_only_one_concurrent_writer_creates_a_protected_file(tmp_path):
    def try_to_write(text):
        with suppress(FileExistsError):
            write_text(tmp_path / "result", text, overwrite=False)
            return text

    with ThreadPoolExecutor(8) as pool:
        written_texts = list(filter(None, pool.map(try_to_write, "abcdefgh")))
    assert len(written_texts) == 1
    assert read_texts(tmp_path) == written_texts


def test_symbolic_link_and_mode_are_kept(tmp_path):
    target = tmp_path / "target.csv"
    target.write_text("old")
    target.chmod(0o640)
    link = tmp_path / "link.csv"
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o640


def test_directory_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError, match=tmp_path.name):
        write_text(tmp_path, "text")


@pytest.mark.parametrize("open_file", [gzip.open, lzma.open])
def test_truncated_compressed_file_is_named(tmp_path, open_file):
    path = tmp_path / "cut"
    with open_file(path, "wb") as file:
        file.write(np.arange(1000).tobytes())
    path.write_bytes(path.read_bytes()[:-20])
    with (
        pytest.raises(ValueError, match="cut: .* truncated"),
        name_file_in_errors(path),
        open_file(path) as file,
    ):
        file.read()


def test_truncated_hdf5_file_is_named(tmp_path):
    path = tmp_path / "cut.h5"
    with h5py.File(path, "w") as file:
        file["spins"] = np.arange(1000)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="cut.h5: .* truncated"), name_file_in_errors(path):
        h5py.File(path)


def test_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError), name_file_in_errors(tmp_path / "absent"):
        (tmp_path / "absent").read_text()
