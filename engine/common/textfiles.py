"""Read text and JSON files as people save them, and write them whole."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import InputError

MAX_BYTES = 512 * 2**20

_START_OF_VALUE = re.compile(r"[^\s,\ufeff]")  # Files that were joined keep their byte-order marks.
log = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    """The file's text, with its line ends as they are. A note on its encoding is logged."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
        text, note = decode_text(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if note:
        log.warning("%s", note)
    return text


def decode_text(data: bytes, name: str | Path) -> tuple[str, str]:
    """The text from UTF-8, UTF-16, UTF-32 or Windows-1252, and for the last a note to show."""
    from bs4 import UnicodeDammit  # slow to import

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It takes an empty file for damaged.
    # This tries them in order. A statistical detector misreads short files, even in UTF-8.
    read = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"])
    text, encoding = (read.unicode_markup or "").lstrip("\ufeff"), str(read.original_encoding)
    is_listed = encoding.startswith(("utf-", "cp1252")) and not read.contains_replacement_characters
    if text and (not is_listed or "\0" in text):
        raise InputError(f"{name} is not a text file that can be read. Save it as UTF-8.")
    return text, _encoding_note(name, text) if text and encoding == "cp1252" else ""


def with_newlines(text: str) -> str:
    """Windows' and the old Macintosh's line ends become plain newlines."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_records(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file or a JSON array, each with the line it starts on."""
    records = []
    for line, record in _json_values(path, with_newlines(read_text(path))):
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line}: each line must be one JSON object, in braces.")
        records.append((line, {key.strip().lower(): value for key, value in record.items()}))
    if not records:
        raise InputError(f"{path} is empty. It needs one JSON object on each line.")
    return records


def write_text(path: Path, text: str) -> None:
    """Replace the file in one step, so that a failure leaves the old one as it was."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text, encoding="utf-8", newline="\n")
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error.strerror}. Check the path.") from error


def _encoding_note(name: str | Path, text: str) -> str:
    """Quotes the first line that is not ASCII, since only such a line can have been misread."""
    lines = enumerate(with_newlines(text).split("\n"), 1)
    number, line = next(((n, line) for n, line in lines if not line.isascii()), (1, ""))
    start = max(0, next((i for i, char in enumerate(line) if not char.isascii()), 0) - 40)
    return (
        f"{name} is not Unicode, so it was read as Windows-1252. Line {number} reads "
        f"{line[start : start + 100]!r}. If that is garbled, save the file as UTF-8."
    )


def _json_values(
    path: Path, text: str, line: int = 1, in_array: bool = False
) -> Iterator[tuple[int, Any]]:
    """An array must be valid as a whole. Its values are then read again, to learn their lines."""
    decoder, start, end = json.JSONDecoder(), 0, 0
    while found := _START_OF_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {line}: this is not valid JSON ({error}). The file must hold one "
                "JSON object on each line, or one whole array. Check that it is not cut off."
            ) from error
        if isinstance(value, list) and not in_array:
            yield from _json_values(path, text[start + 1 : end - 1], line, in_array=True)
        else:
            yield line, value
