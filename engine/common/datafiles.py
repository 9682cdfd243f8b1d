"""The one reader of data files: CSV, TSV, xlsx, JSON, JSON Lines and Parquet.

A file's format is told from its first bytes, because uploads and pipes have no telling name.
"""

import json
import logging
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from .column_names import Columns, columns_for, find_sources
from .column_names import parse_columns as parse_columns
from .errors import InputError
from .json_records import DECODER, Record, json_records
from .tables import Table, cell_text, column_key, text_table, workbook_table
from .textfiles import MAX_BYTES, read_bytes, read_text

FILE_KINDS = "CSV, TSV, xlsx, JSON, JSON Lines or Parquet"
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".parquet")
STREAM_FROM_BYTES = 8 * 2**20

Records = Iterator[tuple[int, Record]]

_JSON_START = re.compile(r"""[\s\[]*(\{\s*(["'}]|\Z)|\])|\s*\[[\s\[]*("|\Z)""")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ROW_NUMBERS = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # as R and pandas save them


def read_records(
    path: Path,
    columns: Columns | None = None,
    names: Collection[str] = (),
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    nested: Collection[str] = (),
    strict: bool = True,
) -> list[tuple[int, Record]]:
    """Each record, with the line or row that it starts on.

    The caller's `names` become the keys of the columns that `find_sources` gives them, and other
    keys are in lower case. A table's cells are text, but those of the `nested` names hold JSON.
    """
    names, aliases = list(dict.fromkeys([*names, *nested])), aliases or {}
    named = {n: columns_for(columns, n) for n in names or columns or ()}
    others = [other for of_name in (*named.values(), *aliases.values()) for other in of_name]
    found = list(_as_records(path, _open(path, [*names, *others]), names))
    if not found:
        raise InputError(f"{path} is empty. It needs rows under a header, or JSON objects.")
    header = list(dict.fromkeys(key for _, record in found for key in record))
    sources = find_sources(path, header, named, aliases, strict)
    keys = {column: [name for name in sources if column in sources[name]] for column in header}
    for column in header:
        key = column.strip().lower()
        if not keys[column] and not _ROW_NUMBERS.fullmatch(key):
            keys[column] = [f"original_{key}" if key in sources else key]
    for index, (number, record) in enumerate(found):
        record = {key: value for column, value in record.items() for key in keys[column]}
        with located(path, number):
            record |= {name: _from_json(record[name], name) for name in nested if name in record}
        found[index] = number, record
    return found


def stream_records(path: Path, names: Collection[str]) -> Records:
    """The `names` of each record, one record at a time. A large file must be text in UTF-8."""
    known = {column_key(name): name for name in names}
    name_of = cache(lambda column: known.get(column_key(column)))
    for number, record in _as_records(path, _open(path, names, stream=True), names):
        yield number, {name: value for key, value in record.items() if (name := name_of(key))}


def read_table(path: Path, names: Collection[str]) -> Table:
    """Any of the formats as rows of text, under the header that has most of the `names`."""
    found = _open(path, names)
    return found if isinstance(found, Table) else as_table(found)


def as_table(records: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    """Lists and objects become JSON in their cells, as they are in a CSV file."""
    records = list(records)
    header = list(dict.fromkeys(key for _, record in records for key in record))

    def text(value: Any) -> str:
        return (
            json.dumps(value, default=str) if isinstance(value, dict | list) else cell_text(value)
        )

    rows = ((number, [text(record.get(key)) for key in header]) for number, record in records)
    return Table([name.strip() for name in header], rows)


@contextmanager
def located(path: Path, number: int) -> Iterator[None]:
    """Put a record's place before the message of an error about it."""
    try:
        yield
    except InputError as error:
        unit = "row" if path.suffix.lower() in (".xlsx", ".parquet") else "line"
        raise InputError(f"{path}, {unit} {number}: {error}") from error


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """What this thread logs meanwhile, for a page whose user never sees the log."""
    notes: list[str] = []
    thread, logger = threading.get_ident(), logging.getLogger("graftlab")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and record.levelno >= logging.INFO:
                notes.append(record.getMessage())

    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(collector := Collector())
    try:
        yield notes
    finally:
        logger.removeHandler(collector)


def _open(path: Path, names: Iterable[str], stream: bool = False) -> Table | Records:
    keys = set(map(column_key, names))
    lines: Callable[[], Iterator[str]]
    if stream and path.is_file() and path.stat().st_size > STREAM_FROM_BYTES:
        lines = partial(_utf8_lines, path)
        text = next(lines())
    else:
        data = read_bytes(path)
        if data.startswith(b"PK\x03\x04"):
            return workbook_table(path, data, keys)
        if data.startswith(b"PAR1") and b"\0" in data:
            return _parquet_records(path, data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is an old or encrypted workbook. Save it as xlsx or CSV.")
        text = read_text(path, data)
        lines = partial(_lines, text)
    if _JSON_START.match(text) or path.suffix.lower() in (".json", ".jsonl"):
        return json_records(path, lines(), keys)
    return text_table(path, lines, keys)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _utf8_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is too large for any encoding but UTF-8. Save it so.") from error


def _parquet_records(path: Path, data: bytes) -> Records:
    import pyarrow.parquet  # slow to import

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        rows = file.read().to_pylist()
    except (ValueError, OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Save it again.") from error
    # Dates, decimals and NaN become what a JSON file would hold.
    return enumerate(DECODER.decode(json.dumps(rows, default=str)), 1)


def _as_records(path: Path, found: Table | Records, names: Iterable[str]) -> Records:
    if not isinstance(found, Table):
        return found
    keys = [column_key(column) for column in found.header]
    if twice := next((name for name in names if keys.count(column_key(name)) > 1), None):
        raise InputError(f"{path}: two columns are named {twice}. Rename or remove one.")
    return ((n, dict(zip(found.header, cells, strict=True))) for n, cells in found.rows)


def _from_json(value: Any, name: str) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.strip() else None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'"{name}" must hold JSON, with double quotes. Mend or remove it.'
        ) from error
