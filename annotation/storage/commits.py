"""Writers take turns, and those that arrive together share one flush to disk.

A flush takes longer than a rating does, so fifty raters must not wait for fifty of them.
"""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from sqlalchemy import Connection, Engine
from sqlmodel import Session

MAX_SHARING = 16
WAIT_SECONDS = 60


class StoreError(OSError):
    """The database could not be read or written. Nothing was changed."""


class SharedCommits:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._turn = threading.Lock()  # SQLite's own waiting sleeps, and is unfair
        self._waiting: deque[None] = deque()  # a counter that needs no lock
        self._connection: Connection | None = None
        self._receipts: list[Future[None]] = []

    @contextmanager
    def session(self) -> Iterator[Session]:
        """The block ends only once its work is on disk. If it raises, only its work is undone."""
        receipt: Future[None] = Future()
        self._waiting.append(None)
        with self._turn:
            self._waiting.pop()
            connection = self._connection = self._connection or self._engine.connect()
            self._receipts.append(receipt)
            try:
                if not connection.in_transaction():
                    connection.begin()
                session = Session(
                    connection, join_transaction_mode="create_savepoint", expire_on_commit=False
                )
                with session, session.begin():
                    yield session
            finally:
                full = len(self._receipts) >= MAX_SHARING
                if full or not self._waiting or not _is_intact(connection):
                    self._commit(connection)
        receipt.result()

    def _commit(self, connection: Connection) -> None:
        receipts, self._receipts, self._connection = self._receipts, [], None
        try:
            with connection:
                if not _is_intact(connection):
                    raise StoreError("The database undid this write. Check its disk's space.")
                connection.commit()
        except BaseException as error:
            for receipt in receipts:
                receipt.set_exception(error)
        else:
            for receipt in receipts:
                receipt.set_result(None)


def _is_intact(connection: Connection) -> bool:
    """Some failures undo the whole transaction, and a commit would then succeed."""
    driver = None if connection.invalidated else connection.connection.driver_connection
    if driver is None:
        return False
    if connection.dialect.name == "postgresql":
        return driver.info.transaction_status.name == "INTRANS"
    return driver.in_transaction
