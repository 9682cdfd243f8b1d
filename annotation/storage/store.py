"""The SQLite database in the home folder: connections, transactions and schema upgrades."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError
from sqlmodel import Session

from graftlab.annotation.storage.commits import SharedCommits, StoreError
from graftlab.annotation.storage.schema import now
from graftlab.engine.errors import InputError

SCHEMA_VERSION = 2
DATABASE = "graftlab.db"
WAIT_SECONDS = 60


class Store:
    """Safe to share between threads, and to open from several processes at once."""

    def __init__(self, home: Path, create: bool = False) -> None:
        self.home = Path(home)
        self.path = self.home / DATABASE
        if not self.path.exists():
            if not create:
                raise InputError(
                    f"There are no studies in {self.home}. Check --home, "
                    "or make one with `graftlab study create`."
                )
            self.home.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        version = schema_version(self.path)
        if 0 < version < SCHEMA_VERSION:
            copy_database(self.path, backup_path(self.home, f"before-schema-{SCHEMA_VERSION}"))
        if version < SCHEMA_VERSION:
            upgrade(self.path)
        self._reader = _connect(self.path, "BEGIN")
        # Taking the write lock first is what keeps two raters from filling one place.
        self._writer = _connect(self.path, "BEGIN IMMEDIATE")
        self._commits = SharedCommits(self._writer)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent snapshot. It never blocks a writer."""
        with self._explaining_failure(), Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, which is on disk when the block ends."""
        with self._explaining_failure(), self._commits.session() as session:
            yield session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.dispose()
        self._writer.dispose()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise StoreError(
                f"The database failed: {error.orig}. Check the disk's space and permissions."
            ) from error


def schema_version(path: Path) -> int:
    """0 for an empty database. Refuses any file that this release cannot open."""
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                return 0
            version = int(database.execute("SELECT version_num FROM alembic_version").fetchone()[0])
    except (sqlite3.DatabaseError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be opened as a graftlab database ({error}). "
            "Check the path and its permissions, or restore a backup."
        ) from error
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this release reads up to "
            f"{SCHEMA_VERSION}. Upgrade graftlab."
        )
    return version


def upgrade(path: Path) -> None:
    """Run the migrations that are due, all in one transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    folder = Path(__file__).parent / "migrations"
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    # A migration may rebuild a table, and dropping the old one must not cascade.
    engine = _connect(path, "BEGIN IMMEDIATE", foreign_keys=False)
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    engine.dispose()


def copy_database(source: Path, target: Path) -> None:
    """A consistent copy, even while either file is in use."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(mode=0o600)
    try:
        with (
            closing(sqlite3.connect(source, timeout=WAIT_SECONDS)) as reading,
            closing(sqlite3.connect(target, timeout=WAIT_SECONDS)) as writing,
        ):
            reading.backup(writing)
    except sqlite3.DatabaseError as error:
        raise StoreError(f"Cannot copy {source} to {target}: {error}.") from error


def backup_path(home: Path, label: str) -> Path:
    return home / "backups" / f"{now():%Y%m%d-%H%M%S-%f}-{label}.db"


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
        database.execute(f"PRAGMA foreign_keys={int(foreign_keys)}")

    @event.listens_for(engine, "begin")
    def start(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine
