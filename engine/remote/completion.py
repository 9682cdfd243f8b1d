"""Read the body of a completion: its text without the reasoning, its fault, and its cost."""

import re
from dataclasses import dataclass
from typing import Any

from .budget import Tokens
from .endpoint import Query

REFUSED, CUT_OFF, EMPTY = "refused", "cut off", "empty"
STILL_REASONING = f"{CUT_OFF} while reasoning"

_OPENED = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_CLOSED = re.compile(r"\A.*</think>", re.DOTALL)
_CLOSED_AT_LINE_END = re.compile(r"\A.*</think>(?=\s*\n)", re.DOTALL)


@dataclass(frozen=True)
class Completion:
    """`used` is None where the server gave no count that can be believed."""

    text: str
    fault: str
    used: Tokens | None
    reasoned: bool
    only_closed_thinking: bool


def read_completion(body: Any, query: Query, starts_thinking: bool) -> Completion:
    """Raises AttributeError, LookupError or TypeError for a body of another shape."""
    choice = body["choices"][0]
    message = {"content": choice["text"]} if query.raw else choice["message"]
    content = message.get("content") or ""
    whole = content
    if not isinstance(content, str):  # typed parts, of which the others are reasoning
        whole = "".join(part["text"] for part in content if part["type"] == "text")
    text, finish = without_thinking(whole, query), choice.get("finish_reason")
    if finish == "length" and starts_thinking and "</think>" not in whole:
        text = ""
    if finish == "content_filter" or message.get("refusal"):
        fault = REFUSED
    elif finish == "length":
        fault = CUT_OFF if text.strip() else STILL_REASONING
    else:
        fault = "" if text.strip() else EMPTY
    apart = message.get("reasoning") or message.get("reasoning_content")
    reasoned = bool(apart) or text != content or fault == STILL_REASONING
    only_closed = text != whole and not _OPENED.match(whole)
    return Completion(text, fault, _used(body.get("usage"), text), reasoned, only_closed)


def without_thinking(text: str, query: Query) -> str:
    """Where the chat template opens the block, a reply has only the closing tag."""
    may_quote = "think>" in query.system + query.prompt
    return (_CLOSED_AT_LINE_END if may_quote else _CLOSED).sub("", _OPENED.sub("", text))


def _used(usage: Any, text: str) -> Tokens | None:
    def count(name: str) -> int | None:
        value: Any = usage.get(f"{name}_tokens") if isinstance(usage, dict) else None
        return int(value) if type(value) in (int, float) and 0 <= value < 2**31 else None

    read, written = count("prompt"), count("completion")
    if not read or written is None or (text and not written):
        return None
    # Some servers count reasoning only in the total.
    return Tokens(read, max(written, (count("total") or 0) - read))
