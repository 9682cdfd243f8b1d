"""The record of every call to an endpoint: its reply, and the tokens that it cost.

A call is entered at its greatest possible cost before it is sent, and corrected when it returns.
So a cap holds across threads and processes, and a call lost to a kill is still counted.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import InputError

LEDGER = "replies.db"

_TABLES = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=FULL;
CREATE TABLE IF NOT EXISTS reply (key TEXT PRIMARY KEY, text TEXT NOT NULL, fault TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS spent (
    account TEXT PRIMARY KEY, input INTEGER NOT NULL, output INTEGER NOT NULL
);
"""
_CHARGE = """
INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT (account)
DO UPDATE SET input = input + excluded.input, output = output + excluded.output
"""


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input + other.input, self.output + other.output)

    def __sub__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input - other.input, self.output - other.output)


@dataclass(frozen=True)
class Budget:
    """Caps on all that an account ever spends. `prices` are for a million tokens in, and out."""

    account: str = ""
    max_tokens: int | None = None
    max_cost: float | None = None
    prices: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.max_cost is not None and not self.prices:
            raise InputError("A cap on the cost needs the model's prices. Give them too.")
        amounts = (self.max_tokens or 0, self.max_cost or 0, *(self.prices or ()))
        if not all(0 <= amount < float("inf") for amount in amounts):
            raise InputError("A cap or a price must be a number of 0 or more.")

    def cost(self, tokens: Tokens) -> float:
        prices = self.prices or (0, 0)
        return (tokens.input * prices[0] + tokens.output * prices[1]) / 1e6

    def allows(self, tokens: Tokens) -> bool:
        return (self.max_tokens is None or tokens.total <= self.max_tokens) and (
            self.max_cost is None or self.cost(tokens) <= self.max_cost
        )

    def describe(self, tokens: Tokens) -> str:
        cost = f", costing {self.cost(tokens):,.2f}" if self.prices else ""
        return f"{tokens.input:,} tokens in and {tokens.output:,} out{cost}"


@dataclass(frozen=True)
class Reply:
    """`fault` says why the text is not a whole answer, if it is not."""

    text: str
    fault: str = ""


class Ledger:
    """Safe to share between threads and processes. With no path, nothing outlives it."""

    def __init__(self, path: Path | None, budget: Budget) -> None:
        self._path, self._budget = path, budget
        self._lock = threading.RLock()
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
        with self._guarded():
            self._database = sqlite3.connect(
                path or ":memory:", timeout=60, check_same_thread=False
            )
            self._database.executescript(_TABLES)

    def reply(self, key: str) -> Reply | None:
        with self._guarded():
            query = "SELECT text, fault FROM reply WHERE key = ?"
            found = self._database.execute(query, (key,)).fetchone()
        return Reply(*found) if found else None

    def spent(self) -> Tokens:
        with self._guarded():
            query = "SELECT input, output FROM spent WHERE account = ?"
            return Tokens(*self._database.execute(query, (self._budget.account,)).fetchone() or ())

    def reserve(self, most: Tokens) -> bool:
        with self._guarded(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if allowed := self._budget.allows(self.spent() + most):
                self._charge(most)
        return allowed

    def settle(self, correction: Tokens, key: str, reply: Reply | None) -> None:
        with self._guarded(), self._database:
            self._charge(correction)
            if reply:
                row = key, reply.text, reply.fault
                self._database.execute("INSERT OR IGNORE INTO reply VALUES (?, ?, ?)", row)

    def close(self) -> None:
        with self._guarded():
            self._database.close()

    def _charge(self, tokens: Tokens) -> None:
        self._database.execute(_CHARGE, (self._budget.account, tokens.input, tokens.output))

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
