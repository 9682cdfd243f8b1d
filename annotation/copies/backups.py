"""Copy the database and the adapters to a SQLite file, and put them back, even while serving."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import delete
from sqlmodel import Session

from ...engine.common.errors import InputError
from ..storage import sqlite
from ..storage.postgres import configured_url
from ..storage.rows import TABLES, insert_numbered, row_batches
from ..storage.schema import SavedItem, Stored
from ..storage.store import DATABASE, Store, backup_path, has_database
from . import adapter_files
from .adapter_snapshots import add_those_beside

_EVERY_TABLE: list[type[Stored]] = [*TABLES.values(), SavedItem]


def back_up(store: Store, target: Path | None = None, adapters: bool = True) -> Path:
    """With `adapters`, the file also holds the home's rounds and adapters."""
    if not target and not os.access(store.home, os.W_OK):
        raise InputError(f"{store.home} is read-only. Name a file elsewhere for the backup.")
    target = target or backup_path(store.home, "backup")
    if target.exists():
        raise InputError(f"{target} already exists. Name a new file.")
    # A copy that was cut short must never pass for a backup.
    partial = target.with_name(f"{target.name}.partial")
    try:
        _copy_database(store, partial)
        sqlite.make_standalone(partial)
        if adapters:
            adapter_files.pack(store.home, partial)
        return partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)


def restore(home: Path, backup: Path) -> Path | None:
    """Replace the home's database, and add the adapters. Returns where the old database is kept.

    One write spans the keeping and the replacing, so every rating is in one or the other.
    """
    with opened(backup) as copy, adapter_files.unpacking(copy.path, home):
        kept = None if configured_url() else _move_aside_if_unusable(home)
        existed = has_database(home)
        with Store(home, create=True) as store, store.write() as live, copy.read() as rows:
            if existed:
                kept = back_up(store, backup_path(home, "before-restore"), adapters=False)
            _replace_rows(live, rows)
    add_those_beside(backup, home)
    return kept


def check_backup(backup: Path) -> None:
    if not backup.is_file() or not sqlite.schema_version(backup):
        raise InputError(f"{backup} is not a backup. Name a file from `graftlab study backup`.")
    if not sqlite.is_sound(backup):
        raise InputError(f"{backup} is damaged, so nothing was changed. Try an earlier backup.")


@contextmanager
def opened(backup: Path) -> Iterator[Store]:
    """A scratch copy of it, checked and upgraded."""
    check_backup(backup)
    with tempfile.TemporaryDirectory() as scratch:
        sqlite.copy_database(backup, Path(scratch) / DATABASE)
        with Store(Path(scratch), local=True) as copy:
            yield copy


def _copy_database(store: Store, target: Path) -> None:
    if not store.url:
        return sqlite.copy_database(store.path, target)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Store(Path(scratch), create=True, local=True) as copy,
    ):
        with store.read() as source, copy.write() as session:
            _replace_rows(session, source)
        return sqlite.copy_database(copy.path, target)


def _replace_rows(target: Session, source: Session) -> None:
    for table in reversed(_EVERY_TABLE):
        target.execute(delete(table))
    for table in _EVERY_TABLE:
        for rows in row_batches(source, table):
            insert_numbered(target, table, rows)


def _move_aside_if_unusable(home: Path) -> Path | None:
    """A file that is damaged, or of a later release, cannot be written, so it is kept as it is."""
    live = home / DATABASE
    if not live.exists():
        return None
    if sqlite.is_sound(live):
        with suppress(InputError):
            sqlite.schema_version(live)
            return None
    kept = backup_path(home, "before-restore")
    kept.parent.mkdir(exist_ok=True)
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{live}{suffix}")).exists():
            part.rename(f"{kept}{suffix}")
    return kept
