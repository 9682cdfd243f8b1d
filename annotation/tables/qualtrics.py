"""Turn a Qualtrics export, with a row for each respondent, into a row for each of their tasks."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ...engine.common.column_names import columns_for, listing, matching, selected
from ...engine.common.datafiles import Columns, as_table
from ...engine.common.errors import InputError
from ...engine.common.tables import Table, column_key
from .responses import Responses, Rows, leave_out, rows_of

_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|response(id|set)"
    r"|recipient.*|external(data)?reference|location.*|distributionchannel|userlanguage|name"
    r"|emailaddress"
)
_NO_ANSWER = re.compile(r"Q_|.*_(TEXT|DO|DO_.*|(First|Last) Click|Page Submit|Click Count)$")
_RATERS = ("PROLIFIC_PID", "workerId", "participant_id", "participant", "ResponseId")
_NOT_REAL = re.compile(r"1|2|8|9|12|17|.*(preview|test|spam).*", re.IGNORECASE)

# For each column that is read, its task and its question.
_Layout = dict[str, tuple[str, str]]

log = logging.getLogger(__name__)


def from_qualtrics(table: Table, named: Columns) -> Responses:
    header = table.header
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"two columns are named {twice[0][:30]!r}. Rename or remove one.")
    rows = rows_of(table)
    started, status = matching(header, "StartDate")[0], next(iter(matching(header, "Status")), "")
    # Under the names come the questions' wording and Qualtrics's own ids. Neither has a date.
    wording = rows[0][1] if rows and not re.search(r"\d", rows[0][1][started]) else {}
    rows = [(n, row) for n, row in rows if row is not wording and "ImportId" not in row[started]]
    rows = leave_out(
        rows, "previews and spam", lambda r: bool(_NOT_REAL.fullmatch(r.get(status, "")))
    )
    given = [*columns_for(named, "annotator"), *columns_for(named, "rater")]
    rater = next((found for name in given or _RATERS for found in matching(header, name)), None)
    if not rater:
        raise InputError(f"it has no column {given[0]!r} for the raters. Correct --columns.")
    questions = [c for c in header if c and c != rater and not _OWN.fullmatch(column_key(c))]
    questions = [column for column in questions if not _NO_ANSWER.match(column)]
    chosen = [c for pattern in columns_for(named, "task") for c in selected(questions, pattern)]
    layout = _layout(chosen or questions, wording) or {c: (c, "score") for c in chosen}
    if not layout:
        raise InputError(
            "it is not clear which columns of this Qualtrics export are the things rated. "
            "Name them, with * for any text, as in --columns 'task=Q*'."
        )
    column, (task, question) = next(iter(layout.items()))
    log.info(
        "Read this as an export of Qualtrics, with the raters in %r. The column %r, for one, is "
        "the answer to %r for the task %r.",
        *(rater, column, question, task),
    )
    if others := [column for column in questions if column not in layout]:
        log.info("Left out the columns %s, which belong to no task.", listing(others))
    answers = list(dict.fromkeys(question for _, question in layout.values()))
    if not (long := _by_task(rows, layout, rater)):
        raise InputError("it has a header but no scores. Export it again once someone has rated.")
    return Responses(as_table(long), "Qualtrics", "task", rater, answers)


def _layout(columns: Sequence[str], wording: Mapping[str, str]) -> _Layout:
    """By the first rule that finds one question asked about several things."""
    looped = {c: (m[1], m[2]) for c in columns if (m := re.fullmatch(r"(\d+)_(.+)", c))}
    tagged = _repeated({c: (m[1], m[2]) for c in columns if (m := re.fullmatch(r"(.+)_(.+)", c))})
    tasks, questions = ({parts[n] for parts in tagged.values()} for n in (0, 1))
    if len(questions) > len(tasks) and all(map(str.isdecimal, questions)):
        # A grid for each question, with the things rated as its rows.
        tagged = {column: (row, grid) for column, (grid, row) in tagged.items()}
    starts = {c: re.split(r"\n| - ", wording.get(c, "").strip())[0].strip() for c in columns}
    return looped or tagged or _repeated({c: (c, start) for c, start in starts.items() if start})


def _repeated(layout: _Layout) -> _Layout:
    asked = Counter(question for _, question in layout.values())
    return {column: parts for column, parts in layout.items() if asked[parts[1]] > 1}


def _by_task(rows: Rows, layout: _Layout, rater: str) -> Rows:
    long: Rows = []
    for number, row in rows:
        tasks: dict[str, dict[str, str]] = {}
        for column, (task, question) in layout.items():
            if row[column].strip() not in ("", "-99"):  # the code for seen but not answered
                tasks.setdefault(task, {"task": task, rater: row[rater]})[question] = row[column]
        long += [(number, cells) for cells in tasks.values()]
    return long
