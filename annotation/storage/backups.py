"""Copy the whole database, and put a copy back. Both are safe while the server runs."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from graftlab.annotation.storage.store import (
    DATABASE,
    Store,
    backup_path,
    copy_database,
    schema_version,
)
from graftlab.engine.errors import InputError


def back_up(store: Store, target: Path | None = None) -> Path:
    target = target or backup_path(store.home, "backup")
    if target.exists():
        raise InputError(f"{target} already exists. Name a new file.")
    # A copy that was cut short must never pass for a backup.
    partial = target.with_name(f"{target.name}.partial")
    try:
        copy_database(store.path, partial)
        with closing(sqlite3.connect(partial)) as database:
            database.execute("PRAGMA journal_mode=DELETE")  # so that it opens on read-only media
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)
    return target


def restore(home: Path, backup: Path) -> Path | None:
    """Replace the home's database. Returns where the one that it replaced was kept."""
    live = home / DATABASE
    if not backup.is_file() or not schema_version(backup):
        raise InputError(f"{backup} is not a backup. Name a file from `graftlab study backup`.")
    if not _is_sound(backup):
        raise InputError(f"{backup} is damaged, so nothing was changed. Try an earlier backup.")
    with tempfile.TemporaryDirectory() as scratch:
        copy_database(backup, Path(scratch) / DATABASE)
        with Store(Path(scratch)) as upgraded:
            kept = _set_aside(live) if live.exists() else None
            copy_database(upgraded.path, live)
    return kept


def _set_aside(live: Path) -> Path:
    kept = backup_path(live.parent, "before-restore")
    if _is_sound(live):
        copy_database(live, kept)
        return kept
    # SQLite may refuse to read or overwrite a damaged file, so it is moved as it is.
    kept.parent.mkdir(exist_ok=True)
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{live}{suffix}")).exists():
            part.rename(f"{kept}{suffix}")
    return kept


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    except sqlite3.OperationalError as error:  # locked or unreadable, which is not damage
        raise InputError(f"Cannot read {path}: {error}. Nothing was changed.") from error
    except sqlite3.DatabaseError:
        return False
