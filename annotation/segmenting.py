"""Cut a stored text back into the parts of its canvas, by the places of its anchors."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ..engine.canvas.generation import Segment
from ..engine.canvas.notation import Anchor, Canvas, Fixed, Gap, Part


def segments_from_marks(text: str, marks: list[int], canvas: Canvas) -> tuple[Segment, ...] | None:
    """One segment for each part, or None where typed text is not in its place."""
    starts = [i for i, part in enumerate(canvas.parts) if isinstance(part, Anchor)]
    # A space belongs to the word after it, which a hidden anchor's mark points at.
    cuts = [
        len(text[:mark].rstrip(" ")) if anchor.hidden else mark
        for anchor, mark in zip(canvas.anchors, marks, strict=True)
    ]
    segments: list[Segment] = []
    runs = pairwise([0, *starts, len(canvas.parts)])
    for (first, last), (start, end) in zip(runs, pairwise([0, *cuts, len(text)]), strict=True):
        if (cut := _cut(text[start:end], canvas.parts[first:last])) is None:
            return None
        segments += cut
    return tuple(segments)


def _cut(text: str, parts: Sequence[Part]) -> list[Segment] | None:
    """What lies between two typed texts goes to the first gap between them."""
    segments = [_unfilled(part) for part in parts]
    gap = None
    for index, part in enumerate(parts):
        if isinstance(part, Gap):
            gap = index if gap is None and part.tokens else gap
        elif not segments[index].hidden:
            found = _find(part.text, text, gap is not None, index == len(parts) - 1)
            if not found or (gap is None and text[: found.start()].strip()):
                return None
            if gap is not None:
                segments[gap] = Segment("generated", text[: found.start()])
            text, gap = text[found.end() :], None
    if gap is not None:
        segments[gap] = Segment("generated", text)
    return None if gap is None and text.strip() else segments


def _find(typed: str, text: str, after_gap: bool, last: bool) -> re.Match[str] | None:
    if after_gap and not typed.strip():  # spacing alone would match at the gap's very start
        if last:
            return re.search(rf"(?:{re.escape(typed)}| *)\Z", text)
        if typed in text:
            return re.search(re.escape(typed), text)
    # Typed text may have lost its outer spaces, or stand in for the model's.
    before, after = (" *" if end == " " else "" for end in (typed[0], typed[-1]))
    return re.search(before + re.escape(typed.strip()) + after, text)


def _unfilled(part: Part) -> Segment:
    if isinstance(part, Anchor):
        return Segment("anchor", part.text, part.kind, part.hidden)
    return Segment("fixed", part.text) if isinstance(part, Fixed) else Segment("generated", "")
