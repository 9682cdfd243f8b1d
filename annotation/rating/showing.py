"""An item, its outputs and its questions, in the form that the pages draw."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from ...engine.canvas.notation import Anchor, Fixed, parse_canvas
from ..rubric import Criterion, Rubric, Sheet

# An output's text, and the offset of each anchor in it where that is known.
MarkedText = tuple[str, list[int] | None]

_CANVASES_KEPT = 1024
_ASPECT_OPTIONS = [("A", "A"), ("B", "B"), ("tie", "Tie")]


def shown_item(prompt: str, canvas: str, outputs: Sequence[MarkedText]) -> dict[str, Any]:
    """The outputs, if there are any, are shown as A and B."""
    parts, anchors = _read_canvas(canvas)
    shown: dict[str, Any] = {"prompt": prompt, "canvas": parts}
    # A mark on one side alone would tell which system leaves its markers out.
    marked = all(marks is not None for _, marks in outputs)
    texts = [_marked(text, marks if marked and marks else [], anchors) for text, marks in outputs]
    return shown | ({"outputs": dict(zip("AB", texts, strict=False))} if outputs else {})


@lru_cache(maxsize=_CANVASES_KEPT)
def sheet_of(rubric: Rubric, canvas: str) -> Sheet:
    return rubric.sheet_for(canvas)


def shown_questions(rubric: Rubric, canvas: str, single: bool = False) -> dict[str, Any]:
    sheet = sheet_of(rubric, canvas)
    return {
        "criteria": [shown_question(criterion) for criterion in sheet.criteria],
        "questions": [shown_question(question) for question in sheet.questions],
        "aspects": [] if single else [shown_question(aspect) for aspect in sheet.aspects],
        "rules": [vars(rule) for rule in sheet.rules],
        "dimensions": sheet.dimensions,
        "question": rubric.question,
    }


@cache
def shown_question(criterion: Criterion) -> dict[str, Any]:
    options = _ASPECT_OPTIONS if criterion.kind == "aspect" else criterion.options
    return vars(criterion) | {"options": [{"value": v, "label": label} for v, label in options]}


@cache
def kinds_asked(rubric: Rubric, single: bool) -> dict[str, bool]:
    """For the instructions, which explain only what a study has."""
    kinds = {one.kind for sheet in rubric.sheets for one in sheet.criteria + sheet.questions}
    asked = {kind: kind in kinds for kind in ("points", "likert", "yes_no")}
    return asked | {"conflict": bool(rubric.keys("conflict")), "choice": not single}


@lru_cache(maxsize=_CANVASES_KEPT)
def _read_canvas(canvas: str) -> tuple[list[dict[str, Any]], list[Anchor]]:
    parsed = parse_canvas(canvas)
    return [_canvas_part(part) for part in parsed.parts], parsed.anchors


def _canvas_part(part: Any) -> dict[str, Any]:
    if isinstance(part, Anchor):
        texts = part.phrases if part.kind == "include" else [part.directive]
        return {"kind": part.kind, "texts": texts}
    return {"kind": "fixed", "texts": [part.text]} if isinstance(part, Fixed) else {"kind": "gap"}


def _marked(text: str, marks: list[int], anchors: list[Anchor]) -> list[dict[str, Any]]:
    """Built from text and marks alone, so that an imported output has the same form as ours."""
    bounds = [*marks, len(text)]
    parts: list[dict[str, Any]] = [{"kind": "text", "text": text[: bounds[0]]}]
    for anchor, start, end in zip(anchors, bounds, bounds[1:], strict=False):
        piece = text[start:end]
        literal = "" if anchor.hidden else anchor.text.strip()
        kept = literal if piece.startswith(literal) else ""
        parts.append({"kind": anchor.kind, "text": kept})
        parts.append({"kind": "text", "text": piece.removeprefix(kept)})
    return parts
