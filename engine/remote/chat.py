"""An autoregressive baseline: a chat model behind an OpenAI-compatible endpoint, as a system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..canvas.generation import Generation, Request
from ..canvas.items import check_prompt
from ..canvas.notation import parse_canvas
from ..common.errors import InputError
from .budget import Budget
from .chat_prompt import chat_prompt, words_in
from .chat_reply import to_generation
from .client import Client, Outcome
from .completion import CUT_OFF
from .dialect import DROPPED, Dialect
from .endpoint import Endpoint, Query
from .reply_cache import CACHE_FILE
from .transport import TOO_LONG

# Raised whenever the prompt or the tidying changes, so that no study mixes two versions.
PROMPT_VERSION = 1
TEXT_OPTIONS = ("chat", "endpoint", "reasoning_effort")

_PASSED_ON = [each.name for each in fields(Endpoint) if each.name not in ("model", "url")]
_OPTIONS = ["chat", "endpoint", "temperature", "max_tokens", *_PASSED_ON]


@dataclass(frozen=True)
class ChatSystem:
    """With no `max_tokens`, a reply has room for several times the canvas."""

    endpoint: Endpoint
    home: Path | None = None
    temperature: float = 0.7
    max_tokens: int | None = None
    budget: Budget = field(default_factory=Budget)
    _changes: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    def __post_init__(self) -> None:
        if type(self.temperature) not in (int, float) or not 0 <= self.temperature <= 2:
            raise InputError("A chat system's temperature must be a number from 0 to 2.")
        if self.max_tokens is not None and not (
            type(self.max_tokens) is int and self.max_tokens > 0
        ):
            raise InputError("A chat system's max_tokens must be a whole number of 1 or more.")

    @classmethod
    def from_options(
        cls, options: Mapping[str, Any], home: Path | None = None, budget: Budget | None = None
    ) -> Self:
        if unknown := set(options) - set(_OPTIONS):
            raise InputError(
                f"A chat system has no setting {min(unknown)!r}. It takes {', '.join(_OPTIONS)} "
                "and seed. Its key comes from the environment."
            )
        passed_on = {name: options[name] for name in _PASSED_ON if name in options}
        own = {name: options[name] for name in ("temperature", "max_tokens") if name in options}
        endpoint = Endpoint(options["chat"], options.get("endpoint"), **passed_on)
        return cls(endpoint, home, budget=budget or Budget(), **own)

    def provenance(self) -> dict[str, Any]:
        """It grows as replies show what the server refuses: see `with_changes`."""
        settings = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "reasoning_effort": self.endpoint.reasoning_effort,
        }
        described = {
            "model": self.endpoint.model,
            "endpoint": self.endpoint.url,
            "prompt_version": PROMPT_VERSION,
            "settings": settings,
        }
        foreseen = Dialect(self.endpoint).call_for(Query("", temperature=self.temperature)).changes
        return with_changes(described, foreseen | self._changes)

    def check(self, request: Request) -> None:
        check_prompt(request.prompt)
        parse_canvas(request.canvas)

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        """Only a reply with no text is asked again: other systems get no second chance."""
        queries = [self._query(request) for request in requests]
        cache = self.home / CACHE_FILE if self.home else None
        with Client(self.endpoint, cache, self.budget, self._dialect) as client:
            outcomes = dict(client.ask_all(queries, attempts=1))
            blank = [i for i, outcome in outcomes.items() if outcome.final and not outcome.text]
            again = client.ask_all([queries[index] for index in blank])
            outcomes |= {blank[index]: outcome for index, outcome in again}
        for outcome in outcomes.values():
            self._changes.update(outcome.changes)
        return [self._generation(request, outcomes[i]) for i, request in enumerate(requests)]

    @cached_property
    def _dialect(self) -> Dialect:
        return Dialect(self.endpoint)

    def _query(self, request: Request) -> Query:
        canvas = parse_canvas(request.canvas)
        return Query(
            chat_prompt(request.prompt, canvas),
            max_tokens=self.max_tokens or 4 * words_in(*canvas.parts) + 64,
            temperature=self.temperature,
            seed=request.seed,
        )

    def _generation(self, request: Request, outcome: Outcome) -> Generation:
        """A refusal is the model's answer. A fault of the server or of the settings is not."""
        if not outcome.final:
            raise InputError(
                f"{self.endpoint.url} gave no reply ({outcome.missing}). "
                "Check the server, and resume: no reply is lost."
            )
        if outcome.missing == TOO_LONG:
            raise InputError(
                f"{self.endpoint.url} finds an item too long for {self.endpoint.model}. "
                "Give the server a longer context, and resume: no reply is lost."
            )
        if outcome.missing.startswith(CUT_OFF) and not outcome.text:
            raise InputError(
                f"{self.endpoint.model} spent all its tokens on reasoning. "
                "In a new study, give the system reasoning_effort=none, or more max_tokens."
            )
        made = to_generation(outcome.text, parse_canvas(request.canvas))
        fault = (f"The reply was {outcome.missing}.",) if outcome.missing else ()
        return replace(made, notices=fault + made.notices)


def with_changes(provenance: Mapping[str, Any], changes: Mapping[str, str]) -> dict[str, Any]:
    """A chat system's provenance with these changes added, and no setting that was not sent."""
    if not (changes := {**provenance.get("changes", {}), **changes}):
        return dict(provenance)
    settings = provenance["settings"].items()
    sent = {name: None if changes.get(name) == DROPPED else value for name, value in settings}
    return {**provenance, "settings": sent, "changes": changes}
