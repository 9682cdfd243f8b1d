"""An autoregressive baseline: a chat model behind an OpenAI-compatible endpoint, as a system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from ..canvas.generation import Generation, Request
from ..canvas.items import check_prompt
from ..canvas.notation import parse_canvas
from ..common.errors import InputError
from .chat_prompt import chat_prompt, words_in
from .chat_reply import to_generation
from .client import Client, Outcome
from .reply_cache import CACHE_FILE
from .transport import CUT_OFF, Endpoint, Query

# Raised whenever the prompt or the tidying changes, so that no study mixes two versions.
PROMPT_VERSION = 1
TEXT_OPTIONS = ("chat", "endpoint", "reasoning_effort")

_PASSED_ON = [field.name for field in fields(Endpoint) if field.name not in ("model", "url")]
_OPTIONS = ["chat", "endpoint", "temperature", "max_tokens", *_PASSED_ON]


@dataclass(frozen=True)
class ChatSystem:
    """With no `max_tokens`, a reply has room for several times the canvas."""

    endpoint: Endpoint
    home: Path | None = None
    temperature: float = 0.7
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if type(self.temperature) not in (int, float) or not 0 <= self.temperature <= 2:
            raise InputError("A chat system's temperature must be a number from 0 to 2.")
        if self.max_tokens is not None and not (
            type(self.max_tokens) is int and self.max_tokens > 0
        ):
            raise InputError("A chat system's max_tokens must be a whole number of 1 or more.")

    @classmethod
    def from_options(cls, options: Mapping[str, Any], home: Path | None = None) -> Self:
        if unknown := set(options) - set(_OPTIONS):
            raise InputError(
                f"A chat system has no setting {min(unknown)!r}. It takes {', '.join(_OPTIONS)} "
                "and seed. Its key comes from the environment."
            )
        passed_on = {name: options[name] for name in _PASSED_ON if name in options}
        own = {name: options[name] for name in ("temperature", "max_tokens") if name in options}
        return cls(Endpoint(options["chat"], options.get("endpoint"), **passed_on), home, **own)

    def provenance(self) -> dict[str, Any]:
        settings = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "reasoning_effort": self.endpoint.reasoning_effort,
        }
        return {
            "model": self.endpoint.model,
            "endpoint": self.endpoint.url,
            "prompt_version": PROMPT_VERSION,
            "settings": settings,
        }

    def check(self, request: Request) -> None:
        check_prompt(request.prompt)
        parse_canvas(request.canvas)

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        """Only a reply with no text is asked again: other systems get no second chance."""
        queries = [self._query(request) for request in requests]
        with Client(self.endpoint, self.home / CACHE_FILE if self.home else None) as client:
            outcomes = dict(client.ask_all(queries, attempts=1))
            blank = [i for i, outcome in outcomes.items() if outcome.final and not outcome.text]
            again = client.ask_all([queries[index] for index in blank])
            outcomes |= {blank[index]: outcome for index, outcome in again}
        return [self._generation(request, outcomes[i]) for i, request in enumerate(requests)]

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
        if outcome.missing == CUT_OFF and not outcome.text:
            raise InputError(
                f"{self.endpoint.model} spent all its tokens on reasoning. "
                "Give the system more, as with max_tokens=4000, in a new study."
            )
        made = to_generation(outcome.text, parse_canvas(request.canvas))
        fault = (f"The reply was {outcome.missing}.",) if outcome.missing else ()
        return replace(made, notices=fault + made.notices)
