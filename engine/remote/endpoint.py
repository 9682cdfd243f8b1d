"""A model behind an OpenAI-compatible server, and a question for it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..common.errors import InputError
from .credentials import resolve_url


@dataclass(frozen=True)
class Endpoint:
    """With no `url`, OpenAI's own variables must be set. `timeout` is for a whole call."""

    model: str
    url: str | None = None
    concurrency: int = 4
    timeout: float = 180.0
    reasoning_effort: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise InputError("Name the endpoint's model, such as gpt-4o.")
        if type(self.concurrency) is not int or not 1 <= self.concurrency <= 256:
            raise InputError("The concurrency must be a whole number from 1 to 256.")
        if type(self.timeout) not in (int, float) or not 0 < self.timeout <= 86_400:
            raise InputError("The time-out must be a number of seconds, from above 0 to 86,400.")
        object.__setattr__(self, "url", resolve_url(None if self.url is None else str(self.url)))


@dataclass(frozen=True)
class Query:
    """`schema` asks for JSON of that shape. `raw` sends the prompt with no chat template.

    Queries that are equal share one reply, so give another `seed` to get another.
    """

    prompt: str
    system: str = ""
    max_tokens: int = 512
    temperature: float | None = None
    seed: int = 0
    schema: Mapping[str, Any] | None = None
    raw: bool = False
    stop: tuple[str, ...] = ()

    @property
    def byte_count(self) -> int:
        schema = json.dumps(self.schema) if self.schema else ""
        return len((self.system + self.prompt + schema).encode(errors="replace"))
