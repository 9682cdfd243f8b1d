"""Readers for the files that go into a study: outside outputs, practice pairs and checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...engine.canvas.generation import Segment
from ...engine.canvas.items import Item, read_items
from ...engine.canvas.markers import MARKER
from ...engine.canvas.notation import check_text, parse_canvas
from ...engine.common.errors import InputError
from ...engine.common.textfiles import read_records
from ..records import Choice
from .answers import Answer

_ANSWERS: dict[str, Choice] = {"a": "first", "b": "second", "tie": "tie", "bothbad": "both_bad"}


@dataclass(frozen=True)
class Exercise:
    """A pair whose right choice is known: for practice, or to check attention."""

    item: Item
    first: Answer
    second: Answer
    answer: Choice
    explanation: str = ""


def read_outputs(path: Path, items: Sequence[Item]) -> dict[str, Answer]:
    """One answer for each of the items. Lines for other items are passed over."""
    canvases = {item.id: item.canvas for item in items}
    answers: dict[str, Answer] = {}
    lines: dict[str, int] = {}
    for line, record in read_records(path):
        try:
            item_id = str(record.pop("id", ""))
            if not item_id:
                raise InputError('"id" is missing. Give the id of the item that this answers.')
            if item_id in lines:
                raise InputError(f"the id {item_id!r} is on line {lines[item_id]} too. Remove one.")
            lines[item_id] = line
            if item_id in canvases:
                answers[item_id] = _to_answer(record, len(parse_canvas(canvases[item_id]).anchors))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    if missing := [item_id for item_id in canvases if item_id not in answers]:
        raise InputError(
            f"{path} has no output for {len(missing)} of the {len(canvases)} items, such as "
            f"{missing[0]!r}. Add them, or take those items out of the study."
        )
    return answers


def read_exercises(path: Path) -> list[Exercise]:
    exercises = []
    for item in read_items(path):
        try:
            exercises.append(_to_exercise(item))
        except InputError as error:
            raise InputError(f"{path}, item {item.id!r}: {error}") from error
    return exercises


def _to_answer(record: dict[str, Any], anchor_count: int) -> Answer:
    segments = record.pop("segments", None)
    if segments is None:
        answer = Answer.from_marked_text(_text_in(record, "text"), anchor_count)
    else:
        record.pop("text", None)
        answer = Answer.from_segments(_to_segments(segments), anchor_count)
    return replace(answer, details=record or None)


def _to_segments(records: Any) -> list[Segment]:
    try:
        segments = [Segment(**record) for record in records]
        check_text("".join(segment.text for segment in segments), "output")
    except TypeError as error:
        raise InputError(
            '"segments" is not as `graftlab generate` prints it. '
            f'Remove it, and give "text" with {MARKER} at each anchor.'
        ) from error
    return segments


def _to_exercise(item: Item) -> Exercise:
    extra = dict(item.extra)
    anchor_count = len(parse_canvas(item.canvas).anchors)
    first, second = (Answer.from_marked_text(_text_in(extra, side), anchor_count) for side in "ab")
    answer = _ANSWERS.get(re.sub(r"[\s_-]", "", str(extra.pop("answer", ""))).lower())
    if not answer:
        raise InputError('"answer" must be "a", "b", "tie" or "both bad".')
    explanation = _text_in(extra, "explanation") if extra.get("explanation") else ""
    return Exercise(replace(item, extra=extra), first, second, answer, explanation)


def _text_in(record: dict[str, Any], name: str) -> str:
    if name not in record:
        raise InputError(f'"{name}" is missing. It holds an output, with {MARKER} at each anchor.')
    check_text(record[name], f'"{name}" field')
    return record.pop(name)
