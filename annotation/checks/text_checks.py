"""Automatic checks that need no model. None says whether an answer is true or good."""

import re
from collections.abc import Sequence

from ...engine.canvas.generation import Segment, visible_text
from ...engine.canvas.notation import Anchor, Canvas, Gap
from . import prose

Values = dict[str, float]

_NEW_TURN = re.compile(r"\b(Question|Answer|Q|A) ?\d*:")
_FINISHED = re.compile(r"[.!?…。！？．।॥؟۔։።။។།][\"'”’“»)\]）」』*_]*\s*$")


def text_checks(canvas: Canvas, segments: Sequence[Segment]) -> Values:
    """A check that does not apply to the canvas is left out."""
    written = prose.written(segments)
    leaks = bool(prose.TAG.search(written)) or any(_echoes(written, a) for a in canvas.anchors)
    may_ask = any(a.name == "rhetorical question" or a.kind == "style" for a in canvas.anchors)
    drifts = bool(_NEW_TURN.search(written)) or ("?" in written and not may_ask)
    values = {
        "one_answer": bool(prose.words(written)) and not (leaks or drifts),
        "tag_leak": leaks,
        "repetition": _repeated_trigrams(visible_text(segments)),
        "empty_gap": _has_empty_gap(canvas, segments),
        "truncated": not _FINISHED.search(visible_text(segments)),
    }
    if asked := [absent for absent in missing_phrases(canvas, segments) if absent is not None]:
        values["phrases"] = not any(asked)
    return {name: float(value) for name, value in values.items()}


def after_anchors(canvas: Canvas, segments: Sequence[Segment]) -> list[tuple[Anchor, str]]:
    """Each anchor with the prose that it governs: all the prose, if its place is not marked."""
    passages = prose.passages(segments)
    if len(passages) != len(canvas.anchors):
        passages = [prose.written(segments)] * len(canvas.anchors)
    pairs = zip(canvas.anchors, passages, strict=True)
    return [(anchor, prose.without_echo(passage, anchor)) for anchor, passage in pairs]


def missing_phrases(canvas: Canvas, segments: Sequence[Segment]) -> list[list[str] | None]:
    """For each anchor, the phrases or literal text that the answer lacks. None if it names none."""
    places = [i for i, segment in enumerate(segments) if segment.kind == "anchor"]
    if len(places) != len(canvas.anchors):
        places = [0] * len(canvas.anchors)
    missing: list[list[str] | None] = []
    for anchor, place in zip(canvas.anchors, places, strict=True):
        if anchor.kind == "include":
            after = prose.without_echo(prose.written(segments[place:]), anchor)
            missing.append([p for p in anchor.phrases if not prose.find_phrase(after, p)])
        elif anchor.kind == "literal":
            missing.append([] if anchor.text.strip() in visible_text(segments) else [anchor.text])
        else:
            missing.append(None)
    return missing


def _has_empty_gap(canvas: Canvas, segments: Sequence[Segment]) -> bool:
    """Whether nothing was written before, between or after anchors, where the canvas has a gap."""
    wanted, written = [False], [False]
    for part in canvas.parts:
        wanted += [False] * isinstance(part, Anchor)
        wanted[-1] |= isinstance(part, Gap) and part.tokens > 0
    for segment in segments:
        written += [False] * (segment.kind == "anchor")
        written[-1] |= segment.kind == "generated" and bool(segment.text.strip())
    if len(wanted) != len(written):  # the anchors' places are not marked
        return not any(written)
    return any(gap and not text for gap, text in zip(wanted, written, strict=True))


def _echoes(text: str, anchor: Anchor) -> bool:
    if anchor.kind == "include":
        return bool(prose.include_echo(anchor).search(text))
    return anchor.hidden and bool(prose.directive_echoes(text, anchor))


def _repeated_trigrams(text: str) -> float:
    words = prose.words(text)
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0
