"""Read a file of ratings made elsewhere into rows under graftlab's names for their columns."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...engine.canvas.items import ID_ALIASES
from ...engine.common.column_names import Columns, columns_for, listing, selected
from ...engine.common.datafiles import located, read_table
from ...engine.common.errors import InputError
from ...engine.common.tables import Table, column_key
from ..rubric import Rubric
from .cell_values import name_key
from .columns import ROLES
from .platforms import PLATFORM_COLUMNS, read_responses
from .responses import Responses, Rows, columns_in, rows_of

_SYSTEM, _TEXT = ("system", "model"), ("text", "output", "response")
_SIDES = {"a": ("a", "1", "left"), "b": ("b", "2", "right")}
_WHO_AND_WHAT: dict[str, Sequence[str]] = {
    "rater": ROLES["annotator"],
    "item": ID_ALIASES,
    "prompt": ("question", "instruction"),
    "task": ("id", "instance_id"),
    "system": _SYSTEM,
    "text": _TEXT,
    **{
        f"{words[0]}_{side}": [word + ending for word in words for ending in endings]
        for words in (_SYSTEM, _TEXT)
        for side, endings in _SIDES.items()
    },
}
_OTHERS: dict[str, Sequence[str]] = {
    "choice": ("winner", "preference", "preferred"),
    "dimension": ROLES["dimension"],
    "score": ROLES["score"],
    "comment": ("comments",),
    "seconds": ("WorkTimeInSeconds", "lead_time"),
    # These are in graftlab's own sheet of ratings.
    **dict.fromkeys(("flagged", "excluded", "rater_kind", "sides_known"), ()),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RatingRows:
    """`sources` has the file's column for each name in the rows."""

    rows: Rows
    sources: dict[str, str]
    header: Sequence[str]


def read_rating_rows(
    path: Path, rubric: Rubric, single: bool, columns: Columns, tasks: Path | None = None
) -> RatingRows:
    """An answer is under `choice` or `choice_KEY`, or under its key after `a_`, `b_` or `of_`."""
    answers = _answer_names(rubric, single)
    names = {**_WHO_AND_WHAT, **_OTHERS, **answers}
    if single:
        names |= {name: [*names[name], f"{name}_a"] for name in ("system", "text")}
    named = _named(columns, names)
    known = [*names, *(c for group in (*names.values(), *named.values()) for c in group)]
    found = read_responses(path, read_table(path, [*known, *PLATFORM_COLUMNS]), columns)
    rows = rows_of(found.table)
    if found.platform:
        named = {"rater": [found.rater]} | named
    if tasks:
        [key] = _sources(path, columns_in(rows), {"task": [found.task or "task"]}, {}).values()
        _join_tasks(path, rows, key, tasks, read_table(tasks, known))
    header = columns_in(rows)
    if not header:
        raise InputError(f"{path} has a header but no ratings. Add rows under it.")
    # These platforms number the tasks themselves, so such an id is no item's.
    own_id = found.task if found.platform in ("MTurk", "Label Studio") else None
    given = {c for of_name in named.values() for c in of_name}
    sources = _sources(path, [c for c in header if c != own_id or c in given], named, names)
    _take_lone_answer(found, sources, rubric)
    if taken := [f"{n.removeprefix('of_')}={c}" for n, c in sources.items() if not n.endswith(c)]:
        log.info("Took the columns %s.", ", ".join(taken))
    rows = [(n, {name: row.get(c, "") for name, c in sources.items()}) for n, row in rows]
    if {"dimension", "score"} <= sources.keys():
        rows = _widened(path, rows, {"choice": _OTHERS["choice"], **answers})
        sources |= {name: sources["score"] for name in columns_in(rows) if name not in sources}
    return RatingRows(rows, sources, header)


def _answer_names(rubric: Rubric, single: bool) -> dict[str, Sequence[str]]:
    names: dict[str, Sequence[str]] = {f"choice_{key}": [key] for key in rubric.keys("aspects")}
    names |= {f"of_{key}": [key] for key in rubric.keys("conflict")}
    for key in (*rubric.keys("criteria"), *rubric.keys("questions")):
        names[f"of_{key}"] = [key, f"a_{key}"] if single else [key]
        for side, endings in () if single else _SIDES.items():
            names[f"{side}_{key}"] = [key + ending for ending in endings]
    return names


def _named(columns: Columns, names: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """`task` is left to the readers of the platforms."""
    ours = {column_key(name.removeprefix("of_")): name for name in names}
    ours |= {column_key(n.removeprefix("choice_")): n for n in names if n.startswith("choice_")}
    ours |= {"annotator": "rater", "winner": "choice"}
    if unknown := [name for name in columns if column_key(name) not in ours]:
        allowed = ", ".join(name.removeprefix("of_") for name in names)
        raise InputError(f"{unknown[0]!r} is not a name for a column. Use one of {allowed}.")
    return {ours[column_key(n)]: columns_for(columns, n) for n in columns if n != "task"}


def _sources(
    path: Path,
    header: Sequence[str],
    named: Mapping[str, Sequence[str]],
    names: Mapping[str, Sequence[str]],
) -> dict[str, str]:
    """The column that the user named, or else the first with a name that fits."""
    sources = {}
    for name, patterns in named.items():
        found = [column for pattern in patterns for column in selected(header, pattern)]
        if len(found) != 1:
            raise InputError(
                f"{path} has {len(found) or 'no'} columns named {patterns[0]!r}. "
                f"It has {listing(header)}. Name one with --columns."
            )
        sources[name] = found[0]
    # MTurk puts Input. or Answer. before a name, and Potato the name of a grid.
    keys = {c: column_key(c.rpartition(".")[2]) for c in header if c not in sources.values()}
    for name, others in names.items():
        wanted = map(column_key, [name, *others])
        found = next(filter(None, ([c for c in keys if keys[c] == key] for key in wanted)), [])
        if len(found) > 1 and name not in sources:
            raise InputError(
                f"{path} has several columns that could be the same thing: {listing(found)}. "
                f"Choose one, as in --columns {name.removeprefix('of_')}={found[0]}."
            )
        if found:
            sources.setdefault(name, found[0])
    return sources


def _take_lone_answer(found: Responses, sources: dict[str, str], rubric: Rubric) -> None:
    """Where the study asks one thing and the file has one answer, its name does not matter."""
    asked = [f"of_{key}" for key in rubric.keys("criteria")] or ["choice"]
    given = found.answers or [sources[n] for n in ["score"] if n in sources]
    is_free = len(given) == 1 and (given[0] not in sources.values() or "score" in sources)
    if len(asked) == 1 and is_free and "dimension" not in sources:
        sources.setdefault(asked[0], given[0])


def _join_tasks(path: Path, rows: Rows, key: str, tasks: Path, table: Table) -> None:
    """Give each row the fields of its task. Tasks with no ids are numbered from 1."""
    ids = next(
        (c for name in ("task", "id", "instance_id") for c in selected(table.header, name)), ""
    )
    by_id: dict[str, dict[str, str]] = {}
    for place, (number, task) in enumerate(rows_of(table), 1):
        with located(tasks, number):
            if by_id.setdefault(name_key(task.pop(ids) if ids else str(place)), task) is not task:
                raise InputError("an earlier task has this id too. Give each its own.")
    for number, row in rows:
        with located(path, number):
            if name_key(row[key]) not in by_id:
                raise InputError(f"the task {row[key]!r} is not in {tasks}. Add it there.")
        row |= by_id[name_key(row[key])] | {c: cell for c, cell in row.items() if cell}


def _widened(path: Path, rows: Rows, answers: Mapping[str, Sequence[str]]) -> Rows:
    """One row for each rating, from one for each of its scores."""
    names = {column_key(n): name for name, others in answers.items() for n in (name, *others)}
    ratings: dict[tuple[str, ...], tuple[int, dict[str, str]]] = {}
    for number, row in rows:
        dimension, score = row.pop("dimension"), row.pop("score")
        which = tuple(name_key(row.get(name, "")) for name in _WHO_AND_WHAT)
        rating = ratings.setdefault(which, (number, row))[1]
        with located(path, number):
            if not (name := names.get(column_key(dimension))):
                raise InputError(
                    f"the study does not ask for {dimension!r}. Use its rubric's keys."
                )
            if name in rating:
                raise InputError(f"an earlier row has this rating's {dimension} too. Remove one.")
        rating[name] = score
    return list(ratings.values())
