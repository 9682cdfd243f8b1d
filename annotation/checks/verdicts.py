"""The automatic checks on one answer, anchor by anchor, for a page to show beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...engine.canvas.generation import Segment
from ...engine.canvas.notation import Canvas
from . import prose
from .model_checks import RECOGNISED
from .text_checks import after_anchors, missing_phrases

# From a recogniser's task and a passage, the name of its style or move.
Recognise = Callable[[str, str], str]


@dataclass(frozen=True)
class Verdict:
    """`followed` is None for a style or move in free text, and where there is no recogniser."""

    followed: bool | None
    missing: list[str] = field(default_factory=list)
    read_as: str | None = None


def verdicts(
    canvas: Canvas, segments: Sequence[Segment], recognise: Recognise | None
) -> list[Verdict]:
    """One for each anchor, by the rules that the reports count."""
    found, missing = [], missing_phrases(canvas, segments)
    for (anchor, passage), absent in zip(after_anchors(canvas, segments), missing, strict=True):
        if absent is not None:
            found.append(Verdict(not absent, missing=absent))
        elif anchor.name and recognise:
            name = recognise(RECOGNISED[anchor.kind][0], passage)
            found.append(Verdict(name == anchor.name, read_as=name))
        else:
            found.append(Verdict(None))
    return found


def included_spans(canvas: Canvas, segments: Sequence[Segment]) -> list[list[prose.Span]]:
    """For each segment, where it holds the phrases that count for an include anchor before it."""
    anchors = zip(canvas.anchors, missing_phrases(canvas, segments), strict=True)
    held: list[str] = []
    spans = []
    for segment in segments:
        if segment.kind == "anchor":
            anchor, absent = next(anchors)
            if anchor.kind == "include":
                held += [phrase for phrase in anchor.phrases if phrase not in (absent or ())]
        own = segment.text if segment.kind == "generated" else ""
        spans.append(sorted({span for phrase in held for span in prose.find_phrase(own, phrase)}))
    return spans
