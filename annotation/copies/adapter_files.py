"""The home's rounds and adapters inside a backup, in a table that the live database lacks."""

import filecmp
import logging
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...engine.common.errors import InputError
from ...engine.model.adapter_names import ROUND_NAME, home_adapters
from ..storage.commits import StoreError
from ..storage.store import backup_path

_PART_BYTES = 8 * 2**20
# A folder and a file, neither hidden, so that no backup can write anywhere else.
_PLACE = re.compile(r"(rounds|adapters)(/[^./\\\0][^/\\\0]*){2}")

log = logging.getLogger(__name__)


def adapter_folders(home: Path) -> list[str]:
    """Of each whole adapter, from the home: `rounds/round-1` or `adapters/NAME`."""
    return [
        f"rounds/{name}" if ROUND_NAME.fullmatch(name) else name for name in home_adapters(home)
    ]


def files_in(home: Path, folder: str) -> list[Path]:
    """Its subfolders, which hold checkpoints, are left out."""
    paths = sorted((home / folder).iterdir())
    return [path for path in paths if path.is_file() and _PLACE.fullmatch(f"{folder}/{path.name}")]


def pack(home: Path, backup: Path, only: str | None = None) -> None:
    """Add the files of every adapter, or of the one in the folder `only`."""
    parts = _parts(home, [only] if only else adapter_folders(home))
    try:
        with closing(sqlite3.connect(backup)) as database, database:
            database.execute("DROP TABLE IF EXISTS home_file")
            database.execute("CREATE TABLE home_file (path TEXT NOT NULL, part BLOB NOT NULL)")
            database.executemany("INSERT INTO home_file VALUES (?, ?)", parts)
    except sqlite3.DatabaseError as error:
        raise StoreError(f"Cannot write {backup}: {error}. Check the disk's space.") from error


@contextmanager
def unpacking(backup: Path, home: Path) -> Iterator[None]:
    """Write the files out first, and put them in their places only if the block succeeds."""
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".restoring-", dir=home) as scratch:
        folders = _write_out(backup, Path(scratch))
        yield
        aside = backup_path(home, "before-restore").with_suffix("")
        for folder in folders:
            _put_in_place(Path(scratch) / folder, home / folder, aside / folder)


def add_missing(backup: Path, home: Path) -> None:
    """Take in the backup's adapters, but never in the place of one that the home has."""
    with tempfile.TemporaryDirectory(prefix=".restoring-", dir=home) as scratch:
        for folder in _write_out(backup, Path(scratch)):
            restored, place = Path(scratch) / folder, home / folder
            if not place.exists():
                place.parent.mkdir(exist_ok=True)
                shutil.move(restored, place)
            elif not _is_alike(restored, place):
                log.warning("%s has another %s, which is left out.", backup.name, place.name)


def _parts(home: Path, folders: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for folder in folders:
        for path in files_in(home, folder):
            with path.open("rb") as file:
                yield f"{folder}/{path.name}", file.read(_PART_BYTES)
                while part := file.read(_PART_BYTES):
                    yield f"{folder}/{path.name}", part


def _is_alike(restored: Path, place: Path) -> bool:
    names = [file.name for file in restored.iterdir()]
    return filecmp.cmpfiles(restored, place, names, shallow=False)[0] == names


def _write_out(backup: Path, scratch: Path) -> set[Path]:
    folders: set[Path] = set()
    with closing(sqlite3.connect(backup)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'home_file'").fetchone():
            return folders
        for place, part in database.execute("SELECT path, part FROM home_file ORDER BY rowid"):
            if not (_PLACE.fullmatch(str(place)) and isinstance(part, bytes)):
                raise InputError(
                    f"The backup holds {place!r}, which is no adapter's file, so nothing was "
                    "changed. Use a file from `graftlab study backup`."
                )
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            with (scratch / place).open("ab") as file:
                file.write(part)
            folders.add(Path(place).parent)
    return folders


def _put_in_place(restored: Path, place: Path, aside: Path) -> None:
    if place.exists():
        if _is_alike(restored, place):
            return
        aside.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(place, aside)
        log.warning("The backup has another %s. The home's is kept in %s", place.name, aside)
    place.parent.mkdir(exist_ok=True)
    shutil.move(restored, place)
