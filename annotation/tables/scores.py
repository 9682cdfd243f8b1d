"""Read a table of scores, long or wide, into one set for each level and dimension."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...engine.common.column_names import columns_for
from ...engine.common.datafiles import Columns, as_table, read_table
from ...engine.common.errors import InputError
from ...engine.common.tables import Table
from ..agreement.alpha import Metric
from ..agreement.figures import WINNER, Scores, numbered
from .cell_values import decimal_marks, is_error, is_missing, is_number, name_key, plain, to_number
from .columns import ROLES, Layout, find_columns, is_summary
from .platforms import PLATFORM_COLUMNS, read_responses

MAX_SCORES = 2_000_000

log = logging.getLogger(__name__)


class _Entry(NamedTuple):
    """One score. Names are in their `name_key` form, and empty where the table has none."""

    row: int
    column: int
    typed: str
    score: str
    item: str
    annotator: str
    dimension: str
    level: str
    group: str
    system: str


class _RowError(InputError):
    def __init__(self, row: int, reason: str) -> None:
        super().__init__(f"row {row}: {reason}")


class _Names:
    """Takes `Ann`, `ann` and `ANN ` for one name, and shows it as it was first spelled."""

    def __init__(self) -> None:
        self.keys: dict[str, str] = {}
        self.shown: dict[str, str] = {}
        self.merged: dict[str, str] = {}

    def key(self, cell: str) -> str:
        if cell not in self.keys:
            key = self.keys[cell] = name_key(cell)
            if self.shown.setdefault(key, cell.strip()) != cell.strip():
                self.merged[cell.strip()] = self.shown[key]
        return self.keys[cell]


def read_scores(
    path: Path, metric: Metric = "interval", columns: Columns | None = None
) -> list[Scores]:
    """A dimension named winner is nominal, whatever the `metric`."""
    names = [name for of_role in ROLES.values() for name in of_role]
    names += [column for role in columns or () for column in columns_for(columns, role)]
    return _table_scores(path, read_table(path, [*names, *PLATFORM_COLUMNS]), metric, columns or {})


def frame_scores(
    frame: Any, metric: Metric = "interval", columns: Columns | None = None
) -> list[Scores]:
    """The scores of a pandas DataFrame, by the rules for a file."""
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str).astype(object)
    records = frame.where(frame.notna(), None).to_dict("records")
    return _table_scores("The DataFrame", as_table(enumerate(records, 1)), metric, columns or {})


def _table_scores(path: Path | str, table: Table, metric: Metric, named: Columns) -> list[Scores]:
    names = {role: _Names() for role in _Entry._fields[4:]}
    found = read_responses(path, table, named)
    try:
        table, columns = found.table, find_columns(found, named)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    try:
        entries = list(_entries(table, columns, names, metric))
        if columns.spread:
            entries = _score_columns_only(entries, table.header, columns.spread, metric)
        if not entries:
            raise InputError(f"{path} has a header but no scores. Add rows under it.")
        sets = _score_sets(entries, names, metric)
    except _RowError as error:
        raise InputError(f"{path}, {error}") from error
    for role, of_role in names.items():
        for spelling, shown in list(of_role.merged.items())[:3]:
            log.info("Took the %s %r to be %r.", role, spelling, shown)
    return sets


def _metric_of(dimension: str, metric: Metric) -> Metric:
    return "nominal" if dimension == WINNER else metric


def _entries(
    table: Table, columns: Layout, names: dict[str, _Names], metric: Metric
) -> Iterator[_Entry]:
    tidy, sums_up = cache(plain), cache(is_summary)
    needed = [role for role in ("item", "annotator") if role in columns.roles]
    count, unscored, summaries = 0, [], []
    for row, cells in table.rows:
        keys = dict.fromkeys(names, "")
        keys |= {role: names[role].key(cells[index]) for role, index in columns.roles.items()}
        keys["system"] = "\n".join(names["system"].key(cells[index]) for index in columns.systems)
        if sums_up(keys["annotator"] or keys["item"]):
            summaries.append(row)
            continue
        before = count
        for column in columns.scores:
            if columns.spread:
                keys[columns.spread] = names[columns.spread].key(table.header[column])
            score = tidy(cells[column])
            if not is_missing(score, labels=_metric_of(keys["dimension"], metric) == "nominal"):
                count += 1
                yield _Entry(row, column, cells[column], score, **keys)
        if count == before:
            unscored.append(row)
        elif empty := next((role for role in needed if not keys[role]), None):
            raise _RowError(row, f"the {empty} is empty. Fill it in on every row.")
        elif keys["item"] in ("nan", "n/a", "#n/a") or is_error(keys["item"]):
            raise _RowError(row, f"{cells[columns.roles['item']]!r} is not an item. Fill it in.")
        if count > MAX_SCORES:
            raise _RowError(row, f"the limit is {MAX_SCORES:,} scores. Split the table by level.")
    if len(summaries) == 1:
        log.info("Left out row %d, which sums up the others.", *summaries)
    elif summaries:
        log.info("Left out %d rows that sum up others, from row %d.", len(summaries), summaries[0])
    if unscored:
        log.info("Rows with no score: %d, the first being row %d.", len(unscored), unscored[0])


def _score_columns_only(
    entries: list[_Entry], header: list[str], spread: str, metric: Metric
) -> list[_Entry]:
    """Drop a wide table's columns of prose, and say how the rest were read."""
    filled = {entry.column for entry in entries}
    kept = {
        entry.column
        for entry in entries
        if _metric_of(entry.dimension, metric) == "nominal" or is_number(entry.score)
    }
    if len(kept) < (2 if spread == "annotator" else 1):
        kept = filled  # labels, most likely: the message on the first of them will say so
    for columns, message in (
        (kept, f"Read one column for each {spread}: %s."),
        (
            filled - kept,
            "Left out the columns %s, which hold no numbers. Labels need --metric nominal.",
        ),
    ):
        if columns:
            log.info(message, ", ".join(header[column] for column in sorted(columns)))
    return [entry for entry in entries if entry.column in kept]


def _score_sets(entries: list[_Entry], names: dict[str, _Names], metric: Metric) -> list[Scores]:
    cells = defaultdict(list)
    for entry in entries:
        cells[entry.level, entry.dimension].append(entry)
    _check_blanks(cells)
    marks = decimal_marks({entry.score for entry in entries})
    sets = []
    for (level, dimension), of_cell in cells.items():
        _check_repeats(of_cell, names)
        units = numbered([(entry.item, entry.system) for entry in of_cell])[0]
        raters, rater_keys = numbered([entry.annotator for entry in of_cell])
        scores = Scores(
            level=names["level"].shown[level] if level else None,
            dimension=names["dimension"].shown[dimension] if dimension else "score",
            metric=_metric_of(dimension, metric),
            items=len({entry.item for entry in of_cell}),
            units=units,
            groups=numbered([(e.group, "" if e.group else e.item) for e in of_cell])[0],
            raters=raters,
            rater_names=[names["annotator"].shown[key] for key in rater_keys],
            values=_values(of_cell, _metric_of(dimension, metric), marks),
        )
        sets.append(scores)
    return sets


def _check_blanks(cells: dict[tuple[str, str], list[_Entry]]) -> None:
    """Merged cells, or a name typed once above its rows, would split one set into two."""
    levelled = {dimension for level, dimension in cells if level}
    any_dimension = any(dimension for _, dimension in cells)
    for (level, dimension), entries in cells.items():
        if any_dimension and not dimension:
            raise _RowError(entries[0].row, "the dimension is empty. Fill it in on every row.")
        if not level and dimension in levelled:
            raise _RowError(entries[0].row, "the level is empty. Fill it in on every row.")


def _check_repeats(entries: list[_Entry], names: dict[str, _Names]) -> None:
    scored: dict[tuple[str, str, str], _Entry] = {}
    first_of_item: dict[str, _Entry] = {}
    for entry in entries:
        earlier = scored.setdefault((entry.item, entry.system, entry.annotator), entry)
        first = first_of_item.setdefault(entry.item, entry)
        if earlier is entry and first.group == entry.group:
            continue
        item, rater = names["item"].shown[entry.item], names["annotator"].shown[entry.annotator]
        if first.group != entry.group:
            reason = (
                f"the item {item!r} is in another group on row {first.row}. "
                "Give each item one group, and an id that no other item has."
            )
        else:
            reason = (
                f"a duplicate: {rater!r} scored the item {item!r} on row {earlier.row} too. "
                "Remove one, or tell them apart by their item, system, dimension or level."
            )
        raise _RowError(entry.row, reason)


def _values(entries: list[_Entry], metric: Metric, marks: set[str]) -> np.ndarray:
    read: dict[str, float | str] = {}
    for row, _, typed, text, *_ in entries:
        if text in read:
            continue
        try:
            if metric == "nominal" and not is_error(text):
                read[text] = str(to_number(text, marks)) if is_number(text) else text
                if is_missing(text, labels=False):
                    advice = "If it means no score, leave such cells empty."
                    log.info("Took %r, as on row %d, for a label. %s", typed, row, advice)
                continue
            value = read[text] = to_number(text, marks)
            if metric == "ratio" and value < 0:
                raise InputError("is below 0, where a ratio scale ends. Use --metric interval.")
        except InputError as error:
            raise _RowError(row, f"the score {typed[:40]!r} {error}") from error
    values = [read[entry.score] for entry in entries]
    return numbered(values)[0] if metric == "nominal" else np.array(values)
