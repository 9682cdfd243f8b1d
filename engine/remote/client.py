"""The one client for OpenAI-compatible endpoints. Importing this loads no torch.

with Client(Endpoint("gpt-4o"), home / CACHE_FILE) as client:
    for index, outcome in client.ask_all([Query("Why is the sky blue?")]): ...
"""

import logging
import random
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..common.errors import InputError
from ..common.hashing import content_hash
from .budget import Budget, Tokens
from .reply_cache import Reply, ReplyCache
from .transport import CUT_OFF, Endpoint, NoReplyError, Query, Transport

ATTEMPTS = 3  # replies paid for, before a query is given up
TRIES = 6  # calls made to get one reply
FIRST_WAIT, LONGEST_WAIT = 1.0, 120.0
MAX_UNANSWERED = 8  # queries in a row with no reply, before the run stops
INVALID = "invalid"

_BYTES_PER_TOKEN = 4
_TYPICAL_REASONING_TOKENS = 1_500
log = logging.getLogger(__name__)

# Given a query's index and a reply's text. Raises ValueError, as InputError is, to refuse it.
ReplyParser = Callable[[int, str], Any]


class CapError(InputError):
    """The next call could have passed the spending cap."""


class _StoppedError(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    """`value` is what was read, or None with the reason in `missing`. `text` is the last reply.

    `final` is False where the server gave no reply, so that a later run may get one.
    """

    value: Any = None
    missing: str = ""
    text: str = ""
    final: bool = True


class Client:
    """Every reply is on disk before it is used, and no query that has one is sent again."""

    def __init__(
        self, endpoint: Endpoint, cache: Path | None, budget: Budget | None = None
    ) -> None:
        self.endpoint, self.budget = endpoint, budget or Budget()
        self._transport = Transport(endpoint)
        self._cache = ReplyCache(cache)
        self._call_ended = threading.Condition()
        self._stop = threading.Event()
        self._in_flight = self._unanswered = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()
        self._cache.close()

    def spent(self) -> Tokens:
        """What the budget's account has spent, in earlier runs too."""
        return self._cache.spent(self.budget)

    def estimate(self, queries: Sequence[Query]) -> tuple[int, Tokens]:
        """The calls that the cache does not answer, and about what they take with no retry."""
        distinct = {self._key(query, 0): query for query in queries}
        uncached = [query for key, query in distinct.items() if not self._cache.get(key)]
        thinking = self._transport.is_reasoning_model * _TYPICAL_REASONING_TOKENS
        return len(uncached), Tokens(
            sum(query.byte_count for query in uncached) // _BYTES_PER_TOKEN,
            sum(query.max_tokens // 2 + thinking for query in uncached),
        )

    def ask_all(
        self,
        queries: Sequence[Query],
        read: ReplyParser = lambda _, text: text,
        attempts: int = ATTEMPTS,
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Each query's index and outcome, as they arrive. One run at a time on a client.

        A refusal, a cut-off or a reply that `read` refuses is asked again with another seed.
        """
        indices: dict[str, list[int]] = {}
        for index, query in enumerate(queries):
            indices.setdefault(self._key(query, 0), []).append(index)
        failures: list[Exception] = []

        def answer(equal: list[int]) -> list[tuple[int, Outcome]]:
            try:
                return [(i, self._answer(queries[i], i, read, attempts)) for i in equal]
            except Exception as error:
                failures.append(error)
                self._stop.set()
                return []

        self._stop.clear()
        self._unanswered = 0
        pool = ThreadPoolExecutor(self.endpoint.concurrency)
        try:
            for done in as_completed([pool.submit(answer, equal) for equal in indices.values()]):
                yield from done.result()
        finally:
            self._stop.set()
            if self._in_flight:
                log.info("Waiting for %d calls that are already paid for.", self._in_flight)
            pool.shutdown(cancel_futures=True)
        if failures:
            raise failures[0]

    def _answer(self, query: Query, index: int, read: ReplyParser, attempts: int) -> Outcome:
        outcome = Outcome()
        for attempt in range(attempts):
            key = self._key(query, attempt)
            try:
                reply = self._cache.get(key) or self._call(_reseeded(query, attempt), key)
            except NoReplyError as error:
                return Outcome(missing=str(error), final=not error.retryable)
            if not reply.fault:
                try:
                    return Outcome(read(index, reply.text), text=reply.text)
                except (ValueError, RecursionError):
                    pass
            elif reply.fault == CUT_OFF:
                query = replace(query, max_tokens=2 * query.max_tokens)
            outcome = Outcome(missing=reply.fault or INVALID, text=reply.text)
        return outcome

    def _call(self, query: Query, key: str) -> Reply:
        for tried in range(TRIES):
            try:
                reply = self._send(query, key)
            except NoReplyError as error:
                if not error.retryable:
                    raise
                fault = error
                if tried < TRIES - 1:
                    backoff = FIRST_WAIT * 2**tried * random.uniform(0.5, 1)
                    self._stop.wait(min(max(backoff, error.wait), LONGEST_WAIT))
            else:
                self._unanswered = 0
                return reply
        self._unanswered += 1
        if self._unanswered >= MAX_UNANSWERED or str(fault) == "no connection":
            raise InputError(
                f"{self.endpoint.url} does not answer ({fault}). Check the address and the "
                "server, or lower the concurrency, and run this again: no reply is lost."
            )
        raise fault

    def _send(self, query: Query, key: str) -> Reply:
        most, reply, used = self._transport.most_tokens(query), None, Tokens()
        self._reserve(most)
        try:
            reply, used = self._transport.send(query, most)
            return reply
        except NoReplyError as error:
            used = most if error.billed else used
            raise
        finally:
            with self._call_ended:
                self._in_flight -= 1
                self._call_ended.notify_all()
                self._cache.settle(self.budget, used - most, key, reply)

    def _reserve(self, most: Tokens) -> None:
        with self._call_ended:
            while not self._stop.is_set():
                if self._cache.reserve(self.budget, most):
                    self._in_flight += 1
                    return
                if not self._in_flight:
                    raise CapError(
                        f"Stopped at the spending cap, after {self.budget.describe(self.spent())}: "
                        f"the next call could take {self.budget.describe(most)}. "
                        "Raise the cap and run this again."
                    )
                self._call_ended.wait()  # calls in flight mostly cost less than was set aside
        raise _StoppedError

    def _key(self, query: Query, attempt: int) -> str:
        endpoint = self.endpoint
        call = endpoint.url, endpoint.model, endpoint.reasoning_effort, asdict(query), attempt
        return content_hash(call)


def _reseeded(query: Query, attempt: int) -> Query:
    return replace(query, seed=query.seed + attempt * 1_000_003)
