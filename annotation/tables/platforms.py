"""Make a plain table of what MTurk, Label Studio or Potato exported."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ...engine.common.datafiles import Columns, as_table
from ...engine.common.errors import InputError
from ...engine.common.tables import Table, cell_text, column_key
from .qualtrics import from_qualtrics
from .responses import Responses, Rows, columns_in, leave_out, rows_of

# What `read_table` should look for in a header.
PLATFORM_COLUMNS = ("HITId", "WorkerId", "lead_time", "instance_id", "StartDate", "ResponseId")

_SPELLINGS = {
    column_key(name): name
    for name in (
        *("Answer.taskAnswers", "id", "data", "annotations"),
        *("instance_id", "user", "user_id", "labels", "label_annotations"),
    )
}
_MTURK_KEPT = re.compile("input|answer|hitid|workerid|worktime")
_LABEL_STUDIO_OWN = {
    *("id", "task", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("agreement", "history", "reviews"),
}
_LABEL_STUDIO_VALUES = ("rating", "number", "selected", "choices")
_SCALE = re.compile("^scale_", re.IGNORECASE)
_POTATO_INPUTS = ("slider", "text_box", "select-one")  # These hold a value, and are no option.

log = logging.getLogger(__name__)


def read_responses(source: Path | str, table: Table, named: Columns) -> Responses:
    """A table that no platform exported comes back as it is."""
    try:
        return _from_platform(table, named)
    except InputError as error:
        if str(error).startswith(str(source)):
            raise
        raise InputError(f"{source}: {error}") from error


def _from_platform(table: Table, named: Columns) -> Responses:
    if not (keys := set(map(column_key, table.header))):
        raise InputError("it is empty. It needs rows under a header, or JSON objects.")
    has_parts = any(":::" in name or "." in name for name in table.header)
    convert: Callable[[Rows], Responses]
    if {"responseid", "startdate"} <= keys:
        return from_qualtrics(table, named)
    if {"hitid", "workerid"} <= keys and any(map(_is_mturk_answer, table.header)):
        convert = _from_mturk
    elif {"annotations", "data"} <= keys:
        convert = _from_label_studio_tasks
    elif {"annotationid", "annotator", "leadtime"} <= keys:
        convert = _from_label_studio
    elif "labelannotations" in keys or {"instanceid", "labels", "spans"} <= keys:
        convert = _from_potato_lines
    elif "instanceid" in keys and keys & {"user", "userid"} and has_parts:
        convert = _from_potato
    else:
        return Responses(table)
    header = [_spelled(name, table.header) for name in table.header]
    if not (rows := rows_of(Table(header, table.rows))):
        raise InputError("it has a header but no scores. Export it again once someone has rated.")
    found = convert(rows)
    log.info("Read this as an export of %s.", found.platform)
    return found


def _spelled(name: str, header: list[str]) -> str:
    """As the platform spells it, unless that is another column's name, as `id` beside `_id`."""
    own = _SPELLINGS.get(column_key(name), name)
    return name if own in header else own


def _from_mturk(rows: Rows) -> Responses:
    rows = leave_out(rows, "rejected assignments", _is_rejected)
    for number, row in rows:
        for column in [c for c in row if not _MTURK_KEPT.match(column_key(c))]:
            del row[column]
        if packed := row.pop("Answer.taskAnswers", ""):
            for form in _objects(_parsed(packed, number)):
                row |= _flattened(form, "Answer", ".")
    groups = _groups(filter(_is_mturk_answer, columns_in(rows)), ".", last=True)
    for question, options in groups.items():
        cells = {row.get(column, "").lower() for _, row in rows for column in options}
        if "." in question and len(options) > 1 and cells <= {"true", "false", ""}:
            _join_options(rows, question, options)
    logs = {column for _, row in rows for column, cell in row.items() if cell.startswith('{"')}
    answers = [c for c in columns_in(rows) if _is_mturk_answer(c) and c not in logs]
    return Responses(as_table(rows), "MTurk", "HITId", "WorkerId", answers)


def _is_mturk_answer(column: str) -> bool:
    return column.lower().startswith("answer.")


def _is_rejected(row: dict[str, str]) -> bool:
    """`Reject` is where a requester marks one before uploading the file again."""
    cells = {column_key(column): cell.strip() for column, cell in row.items()}
    return cells.get("assignmentstatus", "").lower() == "rejected" or bool(cells.get("reject"))


def _from_label_studio_tasks(tasks: Rows) -> Responses:
    """The full JSON format, which has a task's annotations inside it."""
    rows: Rows = []
    answers: dict[str, None] = {}
    for number, task in tasks:
        data = {k: v for d in _objects(_parsed(task["data"], number)) for k, v in d.items()}
        for annotation in _objects(_parsed(task["annotations"], number)):
            if annotation.get("was_cancelled"):
                continue
            by = annotation.get("completed_by")
            row = {key: cell_text(value) for key, value in data.items()}
            row["task"] = task.get("id") or str(number)
            row["annotator"] = cell_text(by.get("email") if isinstance(by, dict) else by)
            row["lead_time"] = cell_text(annotation.get("lead_time"))
            results: dict[str, list[dict[str, Any]]] = defaultdict(list)
            for result in _objects(annotation.get("result")):
                results[str(result.get("from_name"))] += _objects(result.get("value"))
            for question, values in results.items():
                if (answer := _label_studio_answer(values)) is not None:
                    row[question], answers[question] = answer, None
                elif len(values) == 1 and isinstance(lines := values[0].get("text"), list):
                    row[question] = "\n".join(map(str, lines))
            rows.append((number, row))
    return Responses(as_table(rows), "Label Studio", "task", "annotator", list(answers))


def _from_label_studio(rows: Rows) -> Responses:
    """CSV or JSON-MIN. There a plain choice is told from the task's data only by its varying."""
    answers = []
    for column in columns_in(rows):
        is_answer, first = False, dict[str, str]()
        for number, row in rows:
            if re.match(rf'\s*\[?\s*\{{\s*"({"|".join(_LABEL_STUDIO_VALUES)})"', row[column]):
                answer = _label_studio_answer(_objects(_parsed(row[column], number)))
                row[column], is_answer = answer or "", True
            is_answer |= first.setdefault(row.get("id", ""), row[column]) != row[column]
        if is_answer and column_key(column) not in _LABEL_STUDIO_OWN:
            answers.append(column)
    return Responses(as_table(rows), "Label Studio", "id", "annotator", answers)


def _label_studio_answer(values: list[dict[str, Any]]) -> str | None:
    """None for what is not one answer about the whole task, such as spans or boxes."""
    found = [value[key] for value in values for key in _LABEL_STUDIO_VALUES if key in value]
    if len(found) != 1:
        return None
    return _joined(map(str, found[0])) if isinstance(found[0], list) else cell_text(found[0])


def _from_potato_lines(rows: Rows) -> Responses:
    if not {"user", "user_id"} & set(columns_in(rows)):
        raise InputError(
            "this is one Potato user's file, which does not name them. Give the file of all "
            "users, which is in the folder above theirs."
        )
    for number, row in rows:
        for labels in _objects(_parsed(row.get("label_annotations") or row.get("labels"), number)):
            for question, options in labels.items():
                for of_question in _objects(options):
                    row |= _flattened(of_question, question, ":::")
    return _from_potato(rows)


def _from_potato(rows: Rows) -> Responses:
    """Potato has a column for each option of a question, and for each row of a grid."""
    rater = "user" if "user" in columns_in(rows) else "user_id"
    rows = leave_out(rows, "survey pages", lambda row: ".html" in row.get("instance_id", ""))
    header = columns_in(rows)
    separator = ":::" if any(":::" in column for column in header) else "."
    answers = []
    for question, options in _groups(header, separator).items():
        options = {c: label for c, label in options.items() if any(r.get(c) for _, r in rows)}
        if not options or question.lower() == "span_annotation" or "_spans" in options.values():
            continue
        values = [{row.get(c, "").lower() for _, row in rows} - {"", "true", "on"} for c in options]
        is_scale = all(_SCALE.sub("", label).isdecimal() for label in options.values())
        is_input = any(label.lower() in _POTATO_INPUTS for label in options.values())
        if is_scale or not (is_input or any(len(of_column) > 1 for of_column in values)):
            _join_options(rows, question, {c: _SCALE.sub("", n) for c, n in options.items()})
            answers.append(question)
            continue
        for column, label in options.items():
            answers.append(question if len(options) == 1 else f"{question}.{label}")
            for _, row in rows:
                row[answers[-1]] = row.pop(column, "")
    return Responses(as_table(rows), "Potato", "instance_id", rater, answers)


def _groups(
    columns: Iterable[str], separator: str, last: bool = False
) -> dict[str, dict[str, str]]:
    """For each question, its columns with the option that each stands for."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        question, found, option = (str.rpartition if last else str.partition)(column, separator)
        if found:
            groups[question][column] = option
    return groups


def _join_options(rows: Rows, question: str, options: dict[str, str]) -> None:
    """One column with what was ticked takes the place of a column for each option."""
    for _, row in rows:
        ticked = [n for c, n in options.items() if row.pop(c, "").lower() not in ("", "false")]
        row[question] = row.get(question) or _joined(ticked)


def _joined(labels: Iterable[str]) -> str:
    return " | ".join(sorted(labels))


def _flattened(values: dict[str, Any], prefix: str, separator: str) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, prefix + separator + key, separator)
        else:
            yield prefix + separator + key, cell_text(value)


def _parsed(cell: str | None, row: int) -> Any:
    try:
        return json.loads(cell or "null")
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"row {row} has a cell whose JSON is damaged. Export the file again."
        ) from error


def _objects(value: Any) -> list[dict[str, Any]]:
    return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, dict)]
