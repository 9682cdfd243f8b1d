"""The database: SQLite in the home folder, or PostgreSQL where a URL names one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import exc
from sqlmodel import Session

from ...engine.common.errors import InputError
from . import postgres, sqlite
from .commits import SharedCommits, StoreError
from .schema import now
from .upgrades import SCHEMA_VERSION, upgrade

DATABASE = "graftlab.db"
# Beside it: the current snapshots that it already contains.
CONTAINED = "snapshots-contained"


class Store:
    """Safe to share between threads, and to open from several processes at once.

    With `local` it is the home's own file, even where a URL is set. A home that cannot be
    written to is read from a scratch copy.
    """

    def __init__(self, home: Path, create: bool = False, local: bool = False) -> None:
        self.home = Path(home)
        self.path = self.home / DATABASE
        self.url = None if local else postgres.configured_url()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        if self.url:
            self._reader, self._writer = postgres.engines(self.url)
        else:
            self._prepare_file(create)
            self._reader, self._writer = sqlite.engines(self.path)
        self._commits, self._frozen = SharedCommits(self._writer), False
        if self.url:
            self._prepare_server(create)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent snapshot. It never blocks a writer."""
        with self._explaining_failure(), Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, which is on disk when the block ends. No other writes meanwhile."""
        if self._scratch:
            raise InputError(
                f"{self.home} is read-only, so nothing can be saved. Check its permissions, or "
                "copy it to a place where you can write."
            )
        with self._explaining_failure(), self._commits.session() as session:
            if self._frozen:
                raise StoreError("The server is stopping. Try again in a moment.")
            yield session

    def freeze(self) -> None:
        """Wait for the writes under way, and refuse all later ones."""
        with self.write():
            self._frozen = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.dispose()
        self._writer.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def _prepare_file(self, create: bool) -> None:
        if not self.path.exists():
            if not create:
                raise InputError(
                    f"There are no studies in {self.home}. Check --home, "
                    "or make one with `graftlab study create`."
                )
            self.home.mkdir(parents=True, exist_ok=True)
            (self.home / CONTAINED).unlink(missing_ok=True)
            self.path.touch(mode=0o600)
        if not all(os.access(place, os.W_OK) for place in (self.home, self.path)):
            self._scratch = tempfile.TemporaryDirectory()
            self.path = Path(self._scratch.name) / DATABASE
            sqlite.copy_read_only(self.home / DATABASE, self.path)
        version = sqlite.schema_version(self.path)
        if 0 < version < SCHEMA_VERSION and not self._scratch:
            kept = backup_path(self.home, f"before-schema-{SCHEMA_VERSION}")
            sqlite.copy_database(self.path, kept)
        if version < SCHEMA_VERSION:
            upgrade(sqlite.upgrader(self.path))

    def _prepare_server(self, create: bool) -> None:
        with self.read() as session:
            version = postgres.schema_version(session.connection())
        if not version and not create:
            raise InputError(
                f"There are no studies in the database that {postgres.VARIABLE} names. Bring one "
                "with `graftlab study move`, or make one with `graftlab study create`."
            )
        self.home.mkdir(parents=True, exist_ok=True)
        if version < SCHEMA_VERSION:
            with self._explaining_failure():
                upgrade(self._writer)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except exc.IntegrityError:
            raise
        except exc.DataError as error:
            raise InputError(f"The database cannot hold this: {_cause(error)}.") from error
        except (exc.DBAPIError, exc.TimeoutError) as error:
            advice = "Check the disk's space and permissions."
            if self.url:
                advice = f"Check the server, and {postgres.VARIABLE}."
            raise StoreError(f"The database failed: {_cause(error)}. {advice}") from error


def has_database(home: Path) -> bool:
    return bool(postgres.configured_url()) or (home / DATABASE).exists()


def backup_path(home: Path, label: str) -> Path:
    return home / "backups" / f"{now():%Y%m%d-%H%M%S-%f}-{label}.db"


def _cause(error: Exception) -> str:
    """Its first line. PostgreSQL's further lines quote the row."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
