"""The parameters that a server takes, as far as its model's name and its refusals have shown."""

import logging
import re
import threading
from dataclasses import dataclass
from typing import Any

from .budget import Tokens
from .endpoint import Endpoint, Query

# Reasoning counts against the limit of a reply, and is paid for as output.
REASONING_TOKENS = 8_000
DROPPED = "dropped"

_TEMPLATE_TOKENS = 200
_RENAMED = "replaced by max_completion_tokens"
_ANY_JSON = "replaced by json_object"
_JOINED = "joined to the user's message"
_REASONING_MODEL = re.compile(r"(?:^|/)(?:gpt-[5-9](?!.*-chat)|o[1-9](?:-|$))", re.IGNORECASE)
_OF_REASONING_MODELS = {"max_tokens": _RENAMED, "temperature": DROPPED, "stop": DROPPED}
# How a refusal names each parameter.
_NAMED = {
    "max_tokens": r"\bmax_(completion_)?tokens\b",
    "response_format": r"response.?format|json.?(schema|object|mode)|structured output",
    "reasoning_effort": r"reasoning.?effort|support (thinking|reasoning)",
    "seed": r"\bseed\b",
    "temperature": r"\btemperature\b",
    "stop": r"\bstop\b",
    "system": r"\bsystem\W+(role|message|prompt)|role\b.{0,30}\bsystem\b|developer instruction",
}
_CONTEXT = re.compile(r"(?:context length (?:is|of)(?: only)?|max_new_tokens. must be <=) (\d+)")
_CEILING = re.compile(r"max_\w*tokens.*?(?:at most|or equal to|<=|\[1,) `?(\d+)")
_BAD_VALUE = re.compile(r"values? |one of|should be")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    """`most` is the most that it can cost. `changes` says how it differs from its query."""

    query: Query
    body: dict[str, Any]
    most: Tokens
    changes: dict[str, str]


class Dialect:
    """Safe to share between threads, and between the clients of one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._lock = endpoint, threading.Lock()
        self._by_name = _OF_REASONING_MODELS if _REASONING_MODEL.search(endpoint.model) else {}
        self._expected = bool(self._by_name) or endpoint.reasoning_effort not in (None, "none")
        self._learnt: dict[str, str] = {}
        self._told = set(self._by_name.items())
        self._context: int | None = None
        self._ceiling: int | None = None
        self.reasons = self._expected
        # Its chat template opens the <think> block, so that a reply has only the closing tag.
        self.starts_thinking = False

    def call_for(self, query: Query) -> Call:
        with self._lock:
            known = self._learnt | ({} if query.raw else self._by_name)
        limit, resized = self._limit(query)
        wanted = {
            "seed": query.seed % 2**31,
            "max_tokens": limit,
            "temperature": query.temperature,
            "stop": query.stop or None,
            "reasoning_effort": None if query.raw else self._endpoint.reasoning_effort,
            "response_format": _format(query, known.get("response_format")),
            "system": None if query.raw else query.system or None,
        }
        wanted = {name: value for name, value in wanted.items() if value is not None}
        changes = {name: known[name] for name in wanted if name in known}
        body = {name: value for name, value in wanted.items() if changes.get(name) != DROPPED}
        if "max_tokens" in changes:
            body["max_completion_tokens"] = body.pop("max_tokens")
        body.pop("system", None)
        body |= {"model": self._endpoint.model, **_text(query, joined="system" in changes)}
        # A token is at least one byte long.
        most = Tokens(query.byte_count + _TEMPLATE_TOKENS, limit)
        return Call(query, body, most, changes | resized)

    def learn_size(self, complaint: str) -> bool:
        """Whether the refusal states the model's context, or its longest reply."""
        if context := _CONTEXT.search(complaint):
            self._context = min(int(context[1]), self._context or int(context[1]))
        elif ceiling := _CEILING.search(complaint):
            self._ceiling = min(int(ceiling[1]), self._ceiling or int(ceiling[1]))
        return bool(context or ceiling)

    def learn_refusal(self, call: Call, complaint: str) -> None:
        """Drop or replace the first parameter that the call had and the complaint names."""
        model = re.escape(self._endpoint.model.lower())
        complaint = re.sub(rf"(?<!\w){model}(?!\w)", "", complaint)  # such as seed-oss
        if "max_completion_tokens" in call.body and "max_completion_tokens" in complaint:
            self._by_name = {k: v for k, v in self._by_name.items() if k != "max_tokens"}
            return
        sent = {*call.body, *(["system"] if len(call.body.get("messages", ())) > 1 else ())}
        named = (name for name in _NAMED if name in sent and re.search(_NAMED[name], complaint))
        name = next(named, None)
        if name is None or (name == "reasoning_effort" and _BAD_VALUE.search(complaint)):
            return  # A mistyped effort is the user's to mend.
        change = {"max_tokens": _RENAMED, "system": _JOINED}.get(name, DROPPED)
        if name == "response_format" and name not in call.changes:
            change = _ANY_JSON
        with self._lock:
            if self._learnt.get(name) != DROPPED:
                self._learnt[name] = change
            self.reasons |= change == _RENAMED  # a reasoning model under another name

    def tell(self, call: Call) -> None:
        """Say each change once, when a reply has shown that it works."""
        with self._lock:
            news = sorted(call.changes.items() - self._told)
            self._told.update(news)
        for name, change in news:
            log.warning("To suit %s, %s is %s.", self._endpoint.model, name, change)

    def _limit(self, query: Query) -> tuple[int, dict[str, str]]:
        limit = asked = query.max_tokens + self.reasons * REASONING_TOKENS
        if self._context:
            # Three bytes a token is cautious, so the server may still judge a modest limit.
            room = self._context - query.byte_count // 3 - _TEMPLATE_TOKENS
            limit = min(limit, max(room, min(query.max_tokens, self._context // 4)))
        limit = min(limit, self._ceiling or limit)
        if limit < asked:
            return limit, {"reply_limit": "lowered to what the server allows"}
        if self.reasons and not self._expected:
            return limit, {"reply_limit": f"raised by {REASONING_TOKENS:,} tokens for reasoning"}
        return limit, {}


def _text(query: Query, joined: bool) -> dict[str, Any]:
    if query.raw:
        return {"prompt": query.system + query.prompt}
    turns = [("system", query.system), ("user", query.prompt)]
    if joined:
        turns = [("user", f"{query.system}\n\n{query.prompt}")]
    return {"messages": [{"role": role, "content": text} for role, text in turns if text]}


def _format(query: Query, change: str | None) -> dict[str, Any] | None:
    if not query.schema:
        return None
    if change:
        return {"type": "json_object"}
    shape = {"name": "reply", "strict": True, "schema": query.schema}
    return {"type": "json_schema", "json_schema": shape}
