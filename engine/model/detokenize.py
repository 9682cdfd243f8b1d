"""From a sequence's tokens to what a reader sees. Typed text is copied, never decoded."""

from dataclasses import replace
from itertools import pairwise, takewhile

from ..canvas.generation import Segment
from ..canvas.notation import Anchor, Fixed, Part
from .canvas_tokens import CanvasTokens, is_unspaced, starts_word
from .vocabulary import Vocabulary

# A position's text (None while it is masked) and the step that committed it.
Cell = tuple[str | None, int]

_JOINS_NEXT = "([{“‘/-–—"


def to_segments(
    vocabulary: Vocabulary, layout: CanvasTokens, ids: list[int]
) -> tuple[Segment, ...]:
    parts = zip(layout.canvas.parts, layout.spans, strict=True)
    segments = [_segment(vocabulary, part, ids[span.start : span.stop]) for part, span in parts]
    shown = [i for i, segment in enumerate(segments) if not segment.hidden and segment.text]
    for left, right in pairwise(shown):
        apart = right > left + 1 and any(s.hidden for s in segments[left:right])
        segments[left], segments[right] = _join(segments[left], segments[right], apart)
    for i in shown[:1]:
        segments[i] = _if_generated(segments[i], segments[i].text.lstrip())
    for i in shown[-1:]:
        segments[i] = _if_generated(segments[i], segments[i].text.rstrip())
    return tuple(segments)


def to_cells(
    vocabulary: Vocabulary, gap: range, ids: list[int], committed_at: dict[int, int]
) -> list[Cell]:
    """A gap position by position. A character that spans tokens stands in the last of them."""
    cells: list[Cell] = []
    pending: list[int] = []
    for position in gap:
        token = ids[position]
        is_text = token != vocabulary.mask_id and token not in vocabulary.control_ids
        pending = [*pending, token] if is_text else []
        text = vocabulary.decode(pending)
        if text.endswith("\ufffd"):
            text = ""
        else:
            pending = []
        cells.append((None if token == vocabulary.mask_id else text, committed_at.get(position, 0)))
    return cells


def _segment(vocabulary: Vocabulary, part: Part, ids: list[int]) -> Segment:
    if isinstance(part, Fixed):
        return Segment("fixed", part.text)
    if isinstance(part, Anchor):
        return Segment("anchor", part.text, part.kind, part.hidden)
    closers = {vocabulary.filler_id, *vocabulary.end_ids}
    written = takewhile(lambda token: token not in closers, ids)
    return Segment("generated", vocabulary.decode([t for t in written if t != vocabulary.mask_id]))


def _join(left: Segment, right: Segment, apart: bool) -> tuple[Segment, Segment]:
    """Put one space where two words meet. Only generated text gains or loses it."""
    if left.text.endswith(" ") and right.text.startswith(" "):
        if right.kind == "generated":
            return left, replace(right, text=right.text.lstrip(" "))
        return _if_generated(left, left.text.rstrip(" ")), right
    # Straight after fixed text or another gap, the model may be finishing a word.
    continues = right.kind == "generated" and left.kind != "anchor" and not apart
    last = left.text[-1:]
    open_end = not last or last.isspace() or last in _JOINS_NEXT or is_unspaced(last)
    opens_quote = last == '"' and left.text.count('"') % 2 == 1
    closes_quote = right.kind == "generated" and right.text.startswith('"')
    if continues or open_end or opens_quote or closes_quote or not starts_word(right.text):
        return left, right
    if right.kind == "generated":
        return left, replace(right, text=" " + right.text)
    return _if_generated(left, left.text + " "), right


def _if_generated(segment: Segment, text: str) -> Segment:
    return replace(segment, text=text) if segment.kind == "generated" else segment
