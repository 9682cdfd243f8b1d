"""The canvas that rewrites one span of a text, and keeps the rest."""

import re

from ..common.errors import InputError
from .notation import (
    Anchor,
    Canvas,
    Fixed,
    Gap,
    Part,
    check_text,
    parse_canvas,
    read_parts,
    stray_tag_warning,
)

# For a text that came with no prompt.
DEFAULT_PROMPT = "Write a short passage."

# The starter learned on gaps with 1 to 14 tokens to spare, and on styles and moves of 12 to 40.
_SPARE = 6
_LEAST_FOR_A_STYLE_OR_MOVE, _MOST_FOR_A_STYLE_OR_MOVE = 24, 40
# About one token each. With no tokenizer in it, the canvas is the same for every backbone.
_PIECE = re.compile(r"[A-Za-z]{1,9}|[0-9]{1,3}|\n|\S")


def span_canvas(text: str, start: int, stop: int, anchor: Anchor | None = None) -> Canvas:
    """`text[start:stop]` becomes a gap, under the anchor. An empty span inserts at its place."""
    check_text(text, "text")
    if not (type(start) is type(stop) is int and 0 <= start <= stop <= len(text)):
        raise InputError(
            f"The span must be two whole numbers in order, from 0 to {len(text)}, "
            f"not {start!r} and {stop!r}."
        )
    span = text[start:stop]
    if span.strip():  # White space at its edges belongs to the text around it.
        start, stop = stop - len(span.lstrip()), start + len(span.rstrip())
    # A space belongs to the word after it, so the gap writes its own first one.
    before, after = text[:start].rstrip(" "), text[stop:]
    parts = [Fixed(before), *_refill(_tokens(text[start:stop]), anchor), Fixed(after)]
    canvas = Canvas(tuple(part for part in parts if part != Fixed("")))
    if anchor and anchor.is_empty:
        raise InputError("The anchor is empty. Give it some text, or choose no anchor.")
    if anchor and f"</{anchor.kind}>" in anchor.text.lower():
        raise InputError(f"The anchor cannot hold </{anchor.kind}>. Remove that from its text.")
    return parse_canvas(str(canvas))


def read_anchor(notation: str) -> Anchor:
    """One anchor in the canvas notation. Text with no tag is a literal."""
    check_text(notation, "anchor")
    parts = read_parts(notation.strip())
    if len(parts) == 1 and isinstance(parts[0], Anchor):
        return parts[0]
    if all(isinstance(part, Fixed) for part in parts) and not stray_tag_warning(notation):
        return Anchor("literal", "".join(part.text for part in parts if isinstance(part, Fixed)))
    raise InputError(
        f"{notation!r} is not one anchor. Write one such as <style>haunting</style>, or "
        "<literal>text to keep</literal>."
    )


def _refill(tokens: int, anchor: Anchor | None) -> list[Part]:
    if anchor is None:
        return [Gap(tokens + _SPARE)]
    if anchor.kind == "literal":
        either_side = Gap(max(tokens - _tokens(anchor.text), 0) // 2 + _SPARE)
        return [either_side, anchor, either_side]
    if anchor.kind == "include":
        return [anchor, Gap(max(tokens, _tokens(anchor.text) + _SPARE) + _SPARE)]
    size = min(max(tokens + _SPARE, _LEAST_FOR_A_STYLE_OR_MOVE), _MOST_FOR_A_STYLE_OR_MOVE)
    return [anchor, Gap(size)]


def _tokens(text: str) -> int:
    return len(_PIECE.findall(text))
