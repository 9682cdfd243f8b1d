"""A table with a row for each rater and task, and what its source says of the columns."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...engine.common.tables import Table

Rows = list[tuple[int, dict[str, str]]]  # each row's number in the file, and its cells by column

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Responses:
    """`task`, `rater` and `answers` name columns. All are empty for a table of no `platform`."""

    table: Table
    platform: str = ""
    task: str = ""
    rater: str = ""
    answers: Sequence[str] = ()


def rows_of(table: Table) -> Rows:
    return [(number, dict(zip(table.header, cells, strict=True))) for number, cells in table.rows]


def columns_in(rows: Rows) -> list[str]:
    return list(dict.fromkeys(column for _, row in rows for column in row))


def leave_out(rows: Rows, what: str, test: Callable[[dict[str, str]], bool]) -> Rows:
    if numbers := [number for number, row in rows if test(row)]:
        log.info("Left out %s: %d, the first being row %d.", what, len(numbers), numbers[0])
    return [(number, row) for number, row in rows if not test(row)]
