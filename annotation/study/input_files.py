"""Readers for the files that go into a study: outside outputs, practice pairs and checks."""

import logging
import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...engine.canvas.generation import Segment
from ...engine.canvas.items import ID_ALIASES, Item, id_text, read_items
from ...engine.canvas.markers import MARKER
from ...engine.canvas.notation import check_text, parse_canvas
from ...engine.common.datafiles import Columns, located, read_records
from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ...engine.common.tables import cell_text, column_key
from ..records import Choice
from .answers import Answer

_ANSWERS: dict[str, Choice] = {"a": "first", "b": "second", "tie": "tie", "bothbad": "both_bad"}
_ALIASES = {"id": ID_ALIASES, "text": ("output", "response", "completion", "generation", "answer")}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exercise:
    """A pair whose right choice is known: for practice, or to check attention.

    In the single design it has one output and no choice. Expected scores are in the item's fields.
    """

    item: Item
    first: Answer
    second: Answer | None
    answer: Choice | None
    explanation: str = ""


def read_outputs(
    path: Path,
    items: Sequence[Item],
    columns: Columns | None = None,
    listed: Sequence[Item] | None = None,
    by_order: bool = True,
) -> dict[str, Answer]:
    """One answer for each of the items. Rows for other items are passed over.

    `listed` is the whole item file, of which `items` may be a part. A file with no ids follows it,
    unless it may not be matched `by_order`.
    """
    listed, names = listed or items, ("id", "prompt", "text")
    records = read_records(
        path, columns, names, aliases=_ALIASES, nested=["segments"], strict=False
    )
    if not any("id" in record for _, record in records):
        ids = _ids_by_column(path, records, listed) or _ids_by_order(
            path, records, listed, by_order
        )
        for (_, record), item_id in zip(records, ids, strict=True):
            record["id"] = item_id
    canvases = {item.id: item.canvas for item in items}
    prompts = {item.id: _words(item.prompt) for item in listed}
    known_prompts = set(prompts.values())
    answers: dict[str, Answer] = {}
    lines: dict[str, int] = {}
    for line, record in records:
        with located(path, line):
            item_id, prompt = id_text(record.pop("id", None)), _words(record.get("prompt"))
            if item_id not in prompts:
                item_id = re.sub(r"(?<=\d)[.,]00?$", "", item_id)  # as pandas may save a number
            if item_id in lines:
                raise InputError(f"the id {item_id!r} is on line {lines[item_id]} too. Remove one.")
            lines[item_id] = line
            if item_id not in canvases:
                continue
            if prompt != prompts[item_id] and prompt in known_prompts:
                raise InputError(
                    f"this would answer the item {item_id!r}, but has another item's prompt. "
                    "Give the outputs the same ids as the items."
                )
            answers[item_id] = _to_answer(record, len(parse_canvas(canvases[item_id]).anchors))
    if "0" in lines and lines.keys() == {str(n) for n in range(len(listed))} != prompts.keys():
        raise InputError(f"{path} counts its ids from 0, and the items do not. Make them the same.")
    if missing := [item_id for item_id in canvases if item_id not in answers]:
        raise InputError(
            f"{path} has no output for {len(missing)} of the {len(canvases)} items, such as "
            f"{missing[0]!r}. Add them, or take those items out of the study."
        )
    if not any(answer.text for answer in answers.values()):
        log.warning("Every output in %s is empty. Check its column of text.", path)
    return answers


def read_exercises(path: Path, columns: Columns | None = None) -> list[Exercise]:
    exercises = []
    for item in read_items(path, columns, names=("a", "b", "answer", "explanation"), strict=False):
        try:
            exercises.append(_to_exercise(item))
        except InputError as error:
            raise InputError(f"{path}, item {item.id!r}: {error}") from error
    return exercises


def _ids_by_column(
    path: Path, records: Sequence[tuple[int, dict[str, Any]]], items: Sequence[Item]
) -> list[str]:
    """By a column that tells the items apart, such as the prompt. Empty if there is none."""
    fields = [{"id": item.id, "prompt": item.prompt, **item.extra} for item in items]
    for column in records[0][1]:
        cells = [_words(record.get(column)) for _, record in records]
        for field in (column, "id", "prompt"):
            ids = {_words(of_item.get(field)): of_item["id"] for of_item in fields}
            # Small numbers under another name may be scores that only happen to fit.
            is_telling = field == column or not all(map(str.isdecimal, cells))
            is_key = len(ids) == len(items) and len(set(cells)) == len(cells) and "" not in ids
            if column != "text" and is_telling and is_key and ids.keys() >= set(cells):
                log.info("%s has no ids, so the column %r matches it to the items.", path, column)
                return [ids[cell] for cell in cells]
    return []


def _ids_by_order(path: Path, records: Sized, items: Sequence[Item], allowed: bool) -> list[str]:
    problem = f"it has {plural(len(records), 'output')} for {plural(len(items), 'item')}"
    if not allowed or len(records) != len(items):
        raise InputError(
            f"{path} has no ids, and {problem if allowed else 'the items have no one order'}. "
            "Add a column named id or prompt, or name one with --columns id=COLUMN."
        )
    log.warning("%s has no ids, so its rows answer the items in their order.", path)
    return [item.id for item in items]


def _words(value: Any) -> str:
    return " ".join(cell_text(value).split())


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
    fields, anchors = dict(item.extra), len(parse_canvas(item.canvas).anchors)
    first = Answer.from_marked_text(_text_in(fields, "a"), anchors)
    answer, second = column_key(cell_text(fields.pop("answer", None))), None
    if answer or fields.get("b"):
        second = Answer.from_marked_text(_text_in(fields, "b"), anchors)
        if answer not in _ANSWERS:
            raise InputError('"answer" must be "a", "b", "tie" or "both bad".')
    explanation = _text_in(fields, "explanation") if fields.get("explanation") else ""
    return Exercise(replace(item, extra=fields), first, second, _ANSWERS.get(answer), explanation)


def _text_in(record: dict[str, Any], name: str) -> str:
    if name not in record:
        raise InputError(
            f'"{name}" is missing. It holds an output, with {MARKER} at each anchor. '
            f"If its column has another name, pass --columns {name}=COLUMN."
        )
    if record[name] is None:
        raise InputError(f'"{name}" must be text, and is null. Write "" for an empty answer.')
    check_text(record[name], f'"{name}" field')
    return record.pop(name)
