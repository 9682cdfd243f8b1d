"""Connections to a SQLite file, and copies of one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from ...engine.common.errors import InputError
from .commits import WAIT_SECONDS, StoreError
from .upgrades import check_version


def engines(path: Path) -> tuple[Engine, Engine]:
    """One to read and one to write. Taking the lock first keeps two raters from one place."""
    return _connect(path, "BEGIN"), _connect(path, "BEGIN IMMEDIATE")


def upgrader(path: Path) -> Engine:
    """A migration may rebuild a table, and dropping the old one must not cascade."""
    return _connect(path, "BEGIN IMMEDIATE", foreign_keys=False)


def schema_version(path: Path) -> int:
    """0 for an empty database. Refuses any file that this release cannot open."""
    try:
        with _open(path) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                return 0
            version = int(database.execute("SELECT version_num FROM alembic_version").fetchone()[0])
    except (sqlite3.DatabaseError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be opened as a graftlab database ({error}). "
            "Check the path and its permissions, or restore a backup."
        ) from error
    return check_version(version, path)


def copy_database(source: Path, target: Path) -> None:
    """A consistent copy, even while either file is in use."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(mode=0o600)
    try:
        with _open(source) as reading, _open(target) as writing:
            reading.backup(writing)
    except sqlite3.DatabaseError as error:
        raise StoreError(f"Cannot copy {source} to {target}: {error}.") from error


def copy_read_only(source: Path, target: Path) -> None:
    """SQLite reads a logged database only where it finds its index file, or can make one."""
    if Path(f"{source}-shm").exists():
        return copy_database(source, target)
    for suffix in ("", "-wal"):
        if Path(f"{source}{suffix}").exists():
            shutil.copyfile(f"{source}{suffix}", f"{target}{suffix}")
    return None


def make_standalone(path: Path) -> None:
    """Fold the log into the file, so that it opens on read-only media."""
    with _open(path) as database:
        database.execute("PRAGMA journal_mode=DELETE")


def empty_log(path: Path) -> None:
    """The log keeps old versions of pages, and so what was just deleted."""
    with _open(path) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def is_sound(path: Path) -> bool:
    try:
        with _open(path) as database:
            return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    except sqlite3.OperationalError as error:  # locked or unreadable, which is not damage
        raise InputError(f"Cannot read {path}: {error}. Nothing was changed.") from error
    except sqlite3.DatabaseError:
        return False


def _open(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=WAIT_SECONDS))


def _connect(path: Path, begin: str, foreign_keys: bool = True) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(database: sqlite3.Connection, _: Any) -> None:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("PRAGMA synchronous=FULL")
        database.execute("PRAGMA fullfsync=ON")  # macOS's plain fsync stops at the drive's cache
        database.execute("PRAGMA secure_delete=ON")  # or an erased rater stays in free pages
        database.execute(f"PRAGMA foreign_keys={int(foreign_keys)}")

    @event.listens_for(engine, "begin")
    def start(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine
