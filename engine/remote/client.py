"""The one client for OpenAI-compatible endpoints. Importing this loads no torch.

with Client(Endpoint("gpt-4o"), home / CACHE_FILE) as client:
    for index, outcome in client.ask_all([Query("Why is the sky blue?")]): ...
"""

import logging
import random
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..common.errors import InputError
from ..common.hashing import content_hash
from .budget import Budget, Tokens
from .completion import CUT_OFF, STILL_REASONING, without_thinking
from .dialect import Dialect
from .endpoint import Endpoint, Query
from .reply_cache import Reply, ReplyCache
from .transport import NO_CONNECTION, NOT_A_COMPLETION, ChangedCallError, NoReplyError, Transport

ATTEMPTS = 3  # replies paid for, before a query is given up
TRIES = 6  # calls made to get one reply
UNREADABLE_TRIES = 2  # a body of another shape may be billed, and rarely mends
FIRST_WAIT, LONGEST_WAIT = 1.0, 120.0
MAX_UNANSWERED = 8  # queries in a row with no reply, before the run stops
INVALID = "invalid"
LESS_REASONING = "Give --reasoning-effort none or low; a baseline takes reasoning_effort=none."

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
    `changes` says, by parameter, what was dropped or replaced to suit the server.
    """

    value: Any = None
    missing: str = ""
    text: str = ""
    final: bool = True
    changes: Mapping[str, str] = field(default_factory=dict)


class Client:
    """Every reply is on disk before it is used, and no query that has one is sent again."""

    def __init__(
        self,
        endpoint: Endpoint,
        cache: Path | None,
        budget: Budget | None = None,
        dialect: Dialect | None = None,
    ) -> None:
        self.endpoint, self.budget = endpoint, budget or Budget()
        self._dialect = dialect or Dialect(endpoint)
        self._cache = ReplyCache(cache)
        self._transport = Transport(endpoint, self._dialect)
        self._call_ended = threading.Condition()
        self._stop = threading.Event()
        self._in_flight = self._unanswered = self._unfinished = 0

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
        thinking = self._dialect.reasons * _TYPICAL_REASONING_TOKENS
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
        unfinished = 0

        def answer(equal: list[int]) -> list[tuple[int, Outcome]]:
            try:
                return [(i, self._answer(queries[i], i, read, attempts)) for i in equal]
            except Exception as error:
                failures.append(error)
                self._stop.set()
                return []

        self._stop.clear()
        self._unanswered = self._unfinished = 0
        pool = ThreadPoolExecutor(self.endpoint.concurrency)
        try:
            for done in as_completed([pool.submit(answer, equal) for equal in indices.values()]):
                unfinished += sum(each.missing == STILL_REASONING for _, each in done.result())
                yield from done.result()
        finally:
            self._stop.set()
            if self._in_flight:
                log.info("Waiting for %d calls that are already paid for.", self._in_flight)
            pool.shutdown(cancel_futures=True)
        if failures:
            raise failures[0]
        if unfinished and attempts > 1:
            log.warning("Replies %s: %d. %s", STILL_REASONING, unfinished, LESS_REASONING)

    def _answer(self, query: Query, index: int, read: ReplyParser, attempts: int) -> Outcome:
        outcome = Outcome()
        for attempt in range(attempts):
            key = self._key(query, attempt)
            try:
                reply = self._cache.get(key) or self._call(_reseeded(query, attempt), key)
            except NoReplyError as error:
                return Outcome(missing=str(error), final=not error.retryable)
            text = without_thinking(reply.text, query)  # an earlier release kept some
            if not reply.fault:
                try:
                    return Outcome(read(index, text), text=text, changes=reply.changes)
                except (ValueError, RecursionError):
                    pass
            elif reply.fault.startswith(CUT_OFF):
                query = replace(query, max_tokens=2 * query.max_tokens)
            outcome = Outcome(missing=reply.fault or INVALID, text=text, changes=reply.changes)
        return outcome

    def _call(self, query: Query, key: str) -> Reply:
        tried = 0
        while True:
            try:
                return self._counted(self._send(query, key))
            except ChangedCallError:
                continue  # A dialect has few changes to make, and undoes none.
            except NoReplyError as error:
                if not error.retryable:
                    raise
                tried += 1
                if tried >= (UNREADABLE_TRIES if str(error) == NOT_A_COMPLETION else TRIES):
                    raise self._given_up(error) from None
                backoff = FIRST_WAIT * 2 ** (tried - 1) * random.uniform(0.5, 1)
                self._stop.wait(min(max(backoff, error.wait), LONGEST_WAIT))

    def _counted(self, reply: Reply) -> Reply:
        """Stop a run whose every reply is paid for and holds no answer."""
        self._unanswered = 0
        self._unfinished = self._unfinished + 1 if reply.fault == STILL_REASONING else 0
        if self._unfinished >= MAX_UNANSWERED:
            raise InputError(
                f"{self.endpoint.model} spends all its tokens on reasoning. {LESS_REASONING}"
            )
        return reply

    def _given_up(self, fault: NoReplyError) -> Exception:
        self._unanswered += 1
        if self._unanswered < MAX_UNANSWERED and str(fault) != NO_CONNECTION:
            return fault
        advice = {"HTTP 429": "Lower the concurrency", "timed out": "Raise the time-out"}
        return InputError(
            f"{self.endpoint.url} does not answer ({fault}). "
            f"{advice.get(str(fault), 'Check the address and the server')}, and run this again: "
            "no reply is lost."
        )

    def _send(self, query: Query, key: str) -> Reply:
        call, reply, used = self._dialect.call_for(query), None, Tokens()
        self._reserve(call.most)
        try:
            reply, used = self._transport.send(call)
            return reply
        except NoReplyError as error:
            used = error.cost
            raise
        finally:
            with self._call_ended:
                self._in_flight -= 1
                self._call_ended.notify_all()
                self._cache.settle(self.budget, used - call.most, key, reply)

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
