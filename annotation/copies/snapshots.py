"""Keep a SQLite database safe on a disk that is wiped: restore it at the start, then copy it."""

import hashlib
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ...engine.common.errors import InputError
from ..storage.postgres import VARIABLE, configured_url
from ..storage.rows import count_rows
from ..storage.schema import SavedItem, Stored, Study, now
from ..storage.store import CONTAINED, Store
from .adapter_files import add_missing
from .adapter_snapshots import exchange_adapters
from .backups import back_up, check_backup, opened, restore
from .destinations import CURRENT, OLDER, UNMERGED, Destination, is_stamped, new_name
from .merging import merge

# Between looks for another server's snapshot, whose raters' links fail until it is taken in.
_LOOK_SECONDS = 30

log = logging.getLogger(__name__)


class Snapshots:
    """`safe_until` is when the destination last held all that the database did."""

    def __init__(self, store: Store, destination: Destination, minutes: float) -> None:
        if configured_url():
            raise InputError(f"Snapshots are for SQLite. Leave them off, or unset {VARIABLE}.")
        self.destination, self.minutes = destination, minutes
        self.safe_until: datetime = now()
        self.problem = ""
        self.unmerged: list[str] = []
        self._store, self._lock = store, threading.Lock()
        self._contained: set[str] = set()
        self._digest, self._had_studies = "", False

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Raises at the start, rather than serve without the ratings that a snapshot holds."""
        self._restore()
        stop = threading.Event()
        threading.Thread(target=self._repeat, args=(stop,), name="snapshots", daemon=True).start()
        self.attempt()
        try:
            yield
        finally:
            stop.set()
            # A rating that comes after the last snapshot gets no receipt, so its page keeps it.
            self._run(self._look, self._store.freeze, self._save, self._exchange_adapters)

    def attempt(self) -> None:
        """Take in others' snapshots, then save any change. A failure is left in `problem`."""
        self._run(self._look, self._save, self._exchange_adapters)

    def _run(self, *steps: Callable[[], None]) -> None:
        with self._lock:
            faults = []
            for step in steps:
                try:
                    step()
                except (InputError, OSError) as error:
                    faults.append(str(error))
                except Exception:  # the next attempt must still be made
                    log.exception("A snapshot failed.")
                    faults.append("The server's log has the cause.")
            if faults and faults[0] != self.problem:
                log.error("Snapshots: %s", faults[0])
            self.problem = faults[0] if faults else ""

    def _repeat(self, stop: threading.Event) -> None:
        due = time.monotonic() + 60 * self.minutes

        def save_if_due() -> None:
            nonlocal due
            if time.monotonic() >= due or self.problem or self._has_brought_in():
                due = time.monotonic() + 60 * self.minutes
                self._save()
                self._exchange_adapters()

        while not stop.wait(min(_LOOK_SECONDS, max(0, due - time.monotonic()))):
            self._run(self._look, save_if_due)

    def _restore(self) -> None:
        record = self._store.home / CONTAINED
        if self._count(Study) or self._count(SavedItem):
            self._contained = set(record.read_text("utf-8").splitlines() if record.exists() else ())
            return
        names = list(filter(is_stamped, self.destination.names()))
        # A mount that was cut off can have moved the last one without storing the next.
        if not (found := _in(CURRENT, names) or _in(OLDER, names)):
            return
        with self._fetched(found[-1]) as file:
            if empty := restore(self._store.home, file):
                empty.unlink()
        log.info("Restored %s from %s.", found[-1], self.destination)
        self._remember({found[-1]})
        self._had_studies = bool(self._count(Study))
        if found[-1].startswith(CURRENT):
            with self._copy() as (_, digest):
                self._digest = digest

    def _look(self) -> None:
        names = self.destination.names()
        self.unmerged = _in(UNMERGED, names)
        # Only a server's file never changes under its name.
        self._contained = set(filter(is_stamped, self._contained))
        unseen = [name for name in _in(CURRENT, names) if name not in self._contained]
        for name in unseen:
            with self._fetched(name) as file, opened(file) as other:
                aside = f"{UNMERGED}/{file.name}"
                if (unplaced := merge(self._store, other)) and aside not in names:
                    log.warning("Ratings not taken in: %d. They are in %s.", unplaced, aside)
                    self.destination.put(file, aside, ())
                    self.unmerged.append(aside)
                add_missing(file, self._store.home)
            self._remember(self._contained | {name})

    def _save(self) -> None:
        began, names = now(), _in(CURRENT, self.destination.names())
        has_studies = bool(self._count(Study))
        # An empty database never takes a snapshot's place.
        if has_studies or (self._count(SavedItem) and not self._had_studies):
            with self._copy() as (file, digest):
                if digest != self._digest or not names or self._has_brought_in():
                    name, replaced = new_name(), [old for old in names if old in self._contained]
                    self._remember(self._contained | {name})  # it may arrive, though this fails
                    self.destination.put(file, name, replaced)
                    self._remember({name})
            self._digest, self._had_studies = digest, has_studies
        self.safe_until = began

    def _exchange_adapters(self) -> None:
        """After the ratings, so that a large or damaged adapter costs none of them."""
        exchange_adapters(self._store.home, self.destination)

    def _has_brought_in(self) -> bool:
        return not all(map(is_stamped, self._contained))

    @contextmanager
    def _copy(self) -> Iterator[tuple[Path, str]]:
        with tempfile.TemporaryDirectory() as scratch:
            file = back_up(self._store, Path(scratch) / "snapshot.db", adapters=False)
            check_backup(file)
            with file.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
            yield file, digest

    @contextmanager
    def _fetched(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            file = self.destination.fetch(name, Path(scratch))
            try:
                check_backup(file)
            except InputError as error:
                fault = str(error).replace(str(file), f"{self.destination}/{name}")
                raise InputError(
                    f"{fault} To go on, put an earlier snapshot in its place."
                ) from error
            yield file

    def _remember(self, contained: set[str]) -> None:
        self._contained = contained
        (self._store.home / CONTAINED).write_text("\n".join(sorted(contained)), "utf-8")

    def _count(self, table: type[Stored]) -> int:
        with self._store.read() as session:
            return count_rows(session, table)


def _in(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(f"{folder}/")]
