"""An output in the one form that raters see, whether it was generated here or elsewhere."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Any, Self

from ...engine.canvas.generation import Generation, Segment
from ...engine.canvas.markers import split_at_markers

_PLAIN_NAMES = (
    r"chat-?gpt|gpt-?\d[\w.-]*|openai|anthropic|deepseek|qwen[\d.]*|llada|mmada|smollm\d?"
)
_AMBIGUOUS_NAMES = r"claude|gemini|gemma|llama|mistral|grok|copilot|dream"
_SELF_NAMING = re.compile(
    rf"\b(?:{_PLAIN_NAMES}|(?:{_AMBIGUOUS_NAMES})[ -]?\d[\w.-]*"
    rf"|(?:i am|i['’]m|my name is|this is|as) (?:{_AMBIGUOUS_NAMES})"
    r"|(?:trained|developed|created|made|built) by (?:google|meta|alibaba|microsoft|mistral|xai)"
    r"|(?:i am|i['’]m|my name is) [\w.-]+(?: [\w.-]+)?, an? (?:[\w-]+ ){0,2}"
    r"(?:ai|language model|chat-?bot)"
    r"|(?:i am|i['’]m|as) an? (?:ai|(?:large )?language model))\b",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"\b(?:i am|i['’]m|my name is) $", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    """`marks` holds each anchor's offset in `text`, or None where markers were missing."""

    text: str
    marks: list[int] | None
    segments: list[dict[str, Any]] | None = None
    token_ids: list[int] | None = None
    details: dict[str, Any] | None = None

    @classmethod
    def from_marked_text(cls, text: str, anchor_count: int) -> Self:
        return cls._from_pieces(split_at_markers(text), anchor_count)

    @classmethod
    def from_segments(cls, segments: Sequence[Segment], anchor_count: int) -> Self:
        pieces = [""]
        for segment in segments:
            if segment.kind == "anchor":
                pieces.append("")
            if not segment.hidden:
                pieces[-1] += segment.text
        answer = cls._from_pieces(pieces, anchor_count)
        return replace(answer, segments=[asdict(segment) for segment in segments])

    @classmethod
    def from_generation(cls, generation: Generation, anchor_count: int) -> Self:
        details = generation.to_json()
        del details["text"], details["segments"]
        answer = cls.from_segments(generation.segments, anchor_count)
        return replace(answer, token_ids=list(generation.token_ids) or None, details=details)

    @classmethod
    def _from_pieces(cls, pieces: Sequence[str], anchor_count: int) -> Self:
        """The pieces are what lies between the anchors' places."""
        whole = storable("".join(pieces))
        text = whole.strip()
        if len(pieces) != anchor_count + 1:
            return cls(text, None)
        # Each mark moves up to the next word, so that spacing is the same from every source.
        offsets = accumulate(len(piece) for piece in pieces[:-1])
        return cls(text, [len(text) - len(whole[offset:].strip()) for offset in offsets])


def self_naming(text: str, asked: str, own_names: Iterable[str] = ()) -> str:
    """The words by which `text` may give its model away, unless the item `asked` has them too."""
    found = [match[0] for match in _SELF_NAMING.finditer(text)]
    found += [name for name in own_names if len(name) > 3 and _uses_as_a_name(text, name)]
    return next((words for words in found if words.casefold() not in asked.casefold()), "")


def _uses_as_a_name(text: str, name: str) -> bool:
    """A system called `human` or `base` is not named by every use of that word."""
    for match in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE):
        before = text[max(0, match.start() - 20) : match.start()]
        is_proper = not match[0].islower() and re.search(r"[\w,] $", before)
        if is_proper or re.search(r"[\d_]", name) or _INTRODUCTION.search(before):
            return True
    return False


def storable(text: str) -> str:
    """The text, with U+FFFD for each character that a text file cannot hold."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)
