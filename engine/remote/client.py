"""The one client for OpenAI-compatible endpoints. Importing this loads no torch.

with Client(Endpoint("gpt-4o"), home / LEDGER) as client:
    for index, outcome in client.ask_all([Ask("Why is the sky blue?")]): ...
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
from .reply_cache import LEDGER, Budget, Ledger, Reply, Tokens
from .transport import CUT_OFF, Ask, Endpoint, NoReplyError, Transport

__all__ = ["LEDGER", "Ask", "Budget", "CapError", "Client", "Endpoint", "Outcome", "Tokens"]

ATTEMPTS = 3  # replies paid for, before an ask is given up
TRIES = 6  # calls made to get one reply
FIRST_WAIT, LONGEST_WAIT = 1.0, 120.0
MAX_UNANSWERED = 8
INVALID = "invalid"

_BYTES_A_TOKEN = 4
_TYPICAL_REASONING = 1_500
log = logging.getLogger(__name__)

# Given an ask's index and a reply's text. Raises ValueError, as InputError is, to refuse it.
Reader = Callable[[int, str], Any]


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
    """Every reply is on disk before it is used, and no ask that has one is sent again."""

    def __init__(
        self, endpoint: Endpoint, cache: Path | None, budget: Budget | None = None
    ) -> None:
        self.endpoint, self.budget = endpoint, budget or Budget()
        self._transport = Transport(endpoint)
        self._ledger = Ledger(cache, self.budget)
        self._turn = threading.Condition()
        self._stop = threading.Event()
        self._in_flight = self._unanswered = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()
        self._ledger.close()

    def spent(self) -> Tokens:
        """By the budget's account, earlier runs included."""
        return self._ledger.spent()

    def estimate(self, asks: Sequence[Ask]) -> tuple[int, Tokens]:
        """The calls that the cache does not answer, and about what they take with no retry."""
        distinct = {self._key(ask, 0): ask for ask in asks}
        due = [ask for key, ask in distinct.items() if not self._ledger.reply(key)]
        thinking = self._transport.reasons * _TYPICAL_REASONING
        return len(due), Tokens(
            sum(ask.size for ask in due) // _BYTES_A_TOKEN,
            sum(ask.max_tokens // 2 + thinking for ask in due),
        )

    def ask_all(
        self, asks: Sequence[Ask], read: Reader = lambda _, text: text, attempts: int = ATTEMPTS
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Each ask's index and outcome, as they arrive. One run at a time on a client.

        A refusal, a cut-off or a reply that `read` refuses is asked again with another seed.
        """
        indices: dict[str, list[int]] = {}
        for index, ask in enumerate(asks):
            indices.setdefault(self._key(ask, 0), []).append(index)
        failures: list[Exception] = []

        def answer(alike: list[int]) -> list[tuple[int, Outcome]]:
            try:
                return [(i, self._answer(asks[i], i, read, attempts)) for i in alike]
            except Exception as error:
                failures.append(error)
                self._stop.set()
                return []

        self._stop.clear()
        self._unanswered = 0
        pool = ThreadPoolExecutor(self.endpoint.concurrency)
        try:
            for done in as_completed([pool.submit(answer, alike) for alike in indices.values()]):
                yield from done.result()
        finally:
            self._stop.set()
            if self._in_flight:
                log.info("Waiting for %d calls that are already paid for.", self._in_flight)
            pool.shutdown(cancel_futures=True)
        if failures:
            raise failures[0]

    def _answer(self, ask: Ask, index: int, read: Reader, attempts: int) -> Outcome:
        outcome = Outcome()
        for attempt in range(attempts):
            key = self._key(ask, attempt)
            try:
                reply = self._ledger.reply(key) or self._call(_reseeded(ask, attempt), key)
            except NoReplyError as error:
                return Outcome(missing=str(error), final=not error.again)
            if not reply.fault:
                try:
                    return Outcome(read(index, reply.text), text=reply.text)
                except (ValueError, RecursionError):
                    pass
            elif reply.fault == CUT_OFF:
                ask = replace(ask, max_tokens=2 * ask.max_tokens)
            outcome = Outcome(missing=reply.fault or INVALID, text=reply.text)
        return outcome

    def _call(self, ask: Ask, key: str) -> Reply:
        for tried in range(TRIES):
            try:
                reply = self._send(ask, key)
            except NoReplyError as error:
                if not error.again:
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

    def _send(self, ask: Ask, key: str) -> Reply:
        most, reply, used = self._transport.most(ask), None, Tokens()
        self._reserve(most)
        try:
            reply, used = self._transport.send(ask, most)
            return reply
        except NoReplyError as error:
            used = most if error.billed else used
            raise
        finally:
            with self._turn:
                self._in_flight -= 1
                self._turn.notify_all()
                self._ledger.settle(used - most, key, reply)

    def _reserve(self, most: Tokens) -> None:
        with self._turn:
            while not self._stop.is_set():
                if self._ledger.reserve(most):
                    self._in_flight += 1
                    return
                if not self._in_flight:
                    raise CapError(
                        f"Stopped at the spending cap, after {self.budget.describe(self.spent())}: "
                        f"the next call could take {self.budget.describe(most)}. "
                        "Raise the cap and run this again."
                    )
                self._turn.wait()  # calls in flight mostly cost less than was set aside
        raise _StoppedError

    def _key(self, ask: Ask, attempt: int) -> str:
        endpoint = self.endpoint
        call = endpoint.url, endpoint.model, endpoint.reasoning_effort, asdict(ask), attempt
        return content_hash(call)


def _reseeded(ask: Ask, attempt: int) -> Ask:
    return replace(ask, seed=ask.seed + attempt * 1_000_003)
