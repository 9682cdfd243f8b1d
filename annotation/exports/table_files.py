"""The tables of an export, and how their rows are written to and read from CSV or JSON Lines."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import JSON, Column, Integer
from sqlmodel import AutoString

from ...engine.common.datafiles import stream_records
from ...engine.common.errors import InputError
from ..storage.rows import TABLES, RowValues

ExportFormat = Literal["csv", "jsonl"]

# Secrets, who the raters are, and what an import works out again.
_LEFT_OUT = {
    *("study.open_link_hash", "study.completion_code", "study.screen_out_code"),
    *("rater.token_hash", "rater.name", "rater.participant"),
    *("study.key", "rater.key", "assignment.key", "pair.wanted"),
}

# The study's row also says what an import must find, so that a cut-off file is noticed.
MANIFEST: list[Column[Any]] = [Column("schema_version", Integer), Column("row_counts", JSON)]

_FORMULA = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")


def columns_of(table: str) -> list[Column[Any]]:
    columns = TABLES[table].__table__.columns
    return [column for column in columns if f"{table}.{column.name}" not in _LEFT_OUT]


def write_rows(path: Path, names: Sequence[str], rows: Iterable[RowValues]) -> int:
    """Returns how many rows there were."""
    as_csv = path.suffix == ".csv"
    encoding = "utf-8-sig" if as_csv else "utf-8"  # Excel needs the mark to read UTF-8
    count = 0
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        if as_csv:
            writer.writerow(map(_to_cell, names))
        for row in rows:
            count += 1
            if as_csv:
                writer.writerow([_to_cell(row.get(name)) for name in names])
            else:
                print(_to_json({name: row.get(name) for name in names}), file=file)
    return count


def read_rows(path: Path, columns: Sequence[Column[Any]]) -> Iterator[tuple[int, RowValues]]:
    """Each row with its number in the file. Values are not yet checked."""
    by_name = {column.name: column for column in columns}
    for number, row in stream_records(path, by_name):
        try:
            if path.suffix == ".csv":
                row = {name: _from_cell(cell, by_name[name]) for name, cell in row.items()}
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, row {number}: a cell is not valid JSON ({error}). Export it again."
            ) from error
        yield number, row


def _to_json(value: Any) -> str:
    # Some readers end a line at these separators, which JSON allows unescaped.
    text = json.dumps(value, ensure_ascii=False, default=datetime.isoformat)
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)


def _to_cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return _to_json(value)
    if isinstance(value, datetime):
        return value.isoformat()
    # A spreadsheet would run such text as a formula. The apostrophe keeps it text.
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _from_cell(cell: Any, column: Column[Any]) -> Any:
    if not isinstance(cell, str):  # The file was saved again as JSON, under its old name.
        return cell
    if not cell and column.nullable:
        return None
    if isinstance(column.type, JSON):
        return json.loads(cell)
    if isinstance(column.type, AutoString):  # free text; the other strings are keywords
        return cell.removeprefix("'")
    return cell.strip().lower().replace(",", ".")
