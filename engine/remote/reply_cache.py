"""The SQLite file that keeps an endpoint's replies, and the tokens that each account has spent.

The two share a file so that a reply and its cost are saved in one transaction.
"""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import InputError
from .budget import Budget, Tokens

CACHE_FILE = "replies.db"

_TABLES = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=FULL;
CREATE TABLE IF NOT EXISTS reply (key TEXT PRIMARY KEY, text TEXT NOT NULL, fault TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS changed (key TEXT PRIMARY KEY, changes TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS spent (
    account TEXT PRIMARY KEY, input INTEGER NOT NULL, output INTEGER NOT NULL
);
"""
_CHARGE = """
INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT (account)
DO UPDATE SET input = input + excluded.input, output = output + excluded.output
"""


@dataclass(frozen=True)
class Reply:
    """`fault` says why the text is not a whole answer, and `changes` what was not sent as asked."""

    text: str
    fault: str = ""
    changes: Mapping[str, str] = field(default_factory=dict)


class ReplyCache:
    """Safe to share between threads and processes. With no path, it is kept in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.RLock()
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
        with self._guarded():
            self._database = sqlite3.connect(
                path or ":memory:", timeout=60, check_same_thread=False
            )
            self._database.executescript(_TABLES)

    def get(self, key: str) -> Reply | None:
        with self._guarded():
            query = (
                "SELECT text, fault, changes FROM reply LEFT JOIN changed USING (key) WHERE key = ?"
            )
            found = self._database.execute(query, (key,)).fetchone()
        return Reply(found[0], found[1], json.loads(found[2] or "{}")) if found else None

    def put(self, key: str, reply: Reply) -> None:
        with self._guarded(), self._database:
            row = key, reply.text, reply.fault
            self._database.execute("INSERT OR IGNORE INTO reply VALUES (?, ?, ?)", row)
            if reply.changes:
                changed = key, json.dumps(reply.changes)
                self._database.execute("INSERT OR IGNORE INTO changed VALUES (?, ?)", changed)

    def spent(self, budget: Budget) -> Tokens:
        with self._guarded():
            query = "SELECT input, output FROM spent WHERE account = ?"
            return Tokens(*self._database.execute(query, (budget.account,)).fetchone() or ())

    def reserve(self, budget: Budget, most: Tokens) -> bool:
        """Charge the most that a call can cost before it is sent, if the budget allows that.

        So a cap holds across threads and processes, and a call lost to a kill is still counted.
        """
        with self._guarded(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if allowed := budget.allows(self.spent(budget) + most):
                self._charge(budget, most)
        return allowed

    def settle(self, budget: Budget, correction: Tokens, key: str, reply: Reply | None) -> None:
        """Correct a reserved charge to what the call cost, and keep its reply."""
        with self._guarded(), self._database:
            self._charge(budget, correction)
            if reply:
                self.put(key, reply)

    def close(self) -> None:
        with self._guarded():
            self._database.close()

    def _charge(self, budget: Budget, tokens: Tokens) -> None:
        self._database.execute(_CHARGE, (budget.account, tokens.input, tokens.output))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The cache of replies, {self._path}, failed: {error}. "
                "Check the disk's space, or move the file away to start a new one."
            ) from error
