"""Find the records of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .errors import InputError
from .tables import column_key
from .textfiles import with_newlines

Record = dict[str, Any]

_START_OF_VALUE = re.compile(r"[^\s,\ufeff]")  # Files that were joined keep their byte-order marks.
# Python writes NaN for no value. Infinity stays a word, so that it is never read as a number.
DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else word)


def json_records(
    path: Path, lines: Iterable[str], keys: Collection[str]
) -> Iterator[tuple[int, Record]]:
    """Each object, with the line that it starts on. `keys` tell a record from what wraps many."""
    values = _line_values(path, iter(lines))
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0][1], dict):
        first = [(first[0][0], record) for record in _unwrapped(first[0][1], keys)]
    for line, value in chain(first, values):
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: each line must be one JSON object, in braces.")
        yield line, value


def _line_values(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """One line at a time, so that JSON Lines needs little memory, until a line is no object."""
    for number, line in enumerate(lines, 1):
        try:
            value = DECODER.decode(line)
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            yield number, value
        elif line.strip():
            yield from _values(path, with_newlines("".join([line, *lines])), number)


def _values(path: Path, text: str, line: int, in_array: bool = False) -> Iterator[tuple[int, Any]]:
    """An array must be valid as a whole. Its values are then read again, to learn their lines."""
    start, end = 0, 0
    while found := _START_OF_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {line}: this is not valid JSON ({getattr(error, 'msg', error)}). "
                "The file must hold one JSON object on each line, or one whole array. "
                "Check that it is not cut off."
            ) from error
        if isinstance(value, list) and not in_array:
            yield from _values(path, text[start + 1 : end - 1], line, in_array=True)
        else:
            yield line, value


def _unwrapped(whole: Record, keys: Collection[str]) -> list[Any]:
    """The records of `{"data": [...]}`, or of columns as pandas saves them, or the one record."""
    columns = list(whole.values())
    if columns and all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        if all(map(str.isdecimal, columns[0])):
            return [{name: cells[row] for name, cells in whole.items()} for row in columns[0]]
    elif keys and not any(column_key(name) in keys for name in whole):
        lists = [c for c in columns if isinstance(c, list) and c and isinstance(c[0], dict)]
        if len(lists) == 1:
            return lists[0]
    return [whole]
