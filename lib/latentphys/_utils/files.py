"""Atomic writes under one overwrite policy, and read errors that name their file."""

import fcntl
import filecmp
import hashlib
import lzma
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BACKUP_DIGEST_LENGTH = 12


def have_equal_bytes(first: Path, second: Path) -> bool:
    """Return whether two files have identical content."""
    return filecmp.cmp(first, second, shallow=False)


@contextmanager
def write_atomically(
    path: str | Path,
    overwrite: bool = True,
    is_equal: Callable[[Path, Path], bool] = have_equal_bytes,
    *,
    backup_directory: Path | None = None,
    on_backup: Callable[[Path], object] | None = None,
) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds.

    This is the library's only overwrite policy. The new file always gets the name `path`. A symbolic link
    is followed, and a replaced file's permissions are kept. Concurrent writers are serialised, so none of
    them replaces a file that it has not compared.

    Parameters
    ----------
    path : str or Path
        The destination. Missing parent directories are created. The temporary path has the same suffix.
    overwrite : bool, default True
        Whether an existing file with different content may be replaced.
    is_equal : callable, optional
        ``is_equal(existing, new)`` compares the content; an equal file is left untouched. It is not called
        for an unconditional write, which has `overwrite` and no `backup_directory`.
    backup_directory : Path, optional
        A file that is about to be replaced is first copied here, as ``<name>-<content digest><suffixes>``.
    on_backup : callable, optional
        Called with the path of that copy.

    Raises
    ------
    FileExistsError
        If `path` has different content and `overwrite` is false.
    """
    named_path = Path(path).expanduser()
    target = named_path.resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{named_path} is a directory: give the name of a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{uuid.uuid4().hex}{named_path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if overwrite and backup_directory is None:
            _replace_file(temporary, target)
            return
        with _lock_path(target):
            if target.exists():
                if is_equal(named_path, temporary):
                    return
                if not overwrite or backup_directory is None:
                    raise FileExistsError(
                        f"{named_path} exists with other content: choose another name, or remove it"
                    )
                backup = back_up_file(named_path, backup_directory)
                if on_backup is not None:
                    on_backup(backup)
            _replace_file(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def back_up_file(path: Path, backup_directory: Path) -> Path:
    """Copy `path` into `backup_directory` under a name that includes its digest, and return the copy."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:BACKUP_DIGEST_LENGTH]
    stem, dot, suffixes = path.name.partition(".")
    backup = backup_directory / f"{stem}-{digest}{dot}{suffixes}"
    with write_atomically(backup) as temporary:
        shutil.copy2(path, temporary)
    return backup


@contextmanager
def name_file_in_errors(path: str | Path) -> Iterator[None]:
    """Convert the errors that decompressors and h5py raise for a damaged file to a ValueError naming it."""
    try:
        yield
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, OSError) and error.errno is not None:  # from the system, not from the content
            raise
        raise ValueError(f"cannot read {path}: the file is truncated or damaged ({error})") from error


def _replace_file(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.copymode(target, source)
    source.replace(target)


@contextmanager
def _lock_path(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path`, through a lock file that exists only while it is held."""
    lock_path = path.with_name(f".partial-{hashlib.sha256(os.fsencode(path.name)).hexdigest()}.lock")
    while True:
        with lock_path.open("ab") as lock_file:  # on NFS, flock needs a descriptor that is open for writing
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            try:
                is_current = os.path.samestat(os.fstat(lock_file.fileno()), lock_path.stat())
            except FileNotFoundError:
                is_current = False
            if is_current:  # otherwise the previous holder has removed this file: open the new one
                try:
                    yield
                finally:
                    lock_path.unlink()
                return
