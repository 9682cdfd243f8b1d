"""Read text and JSON files as people save them, and write them whole."""

import codecs
import json
from pathlib import Path
from typing import Any

from .errors import InputError

MAX_BYTES = 512 * 2**20


def read_text(path: Path) -> str:
    """The file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252. Line ends are kept."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff")
    raise InputError(f"{path} is not a text file that can be read. Save it as UTF-8.")


def with_newlines(text: str) -> str:
    """Windows' and the old Macintosh's line ends become plain newlines."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_records(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file or a JSON array, each with the line it starts on."""
    text = with_newlines(read_text(path))
    decoder = json.JSONDecoder()
    records: list[tuple[int, dict[str, Any]]] = []
    position, counted, line = 0, 0, 1
    while position < len(text):
        if text[position].isspace() or text[position] in "[],\ufeff":
            position += 1
            continue
        line += text.count("\n", counted, position)
        counted = position
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {line}: this is not valid JSON ({getattr(error, 'msg', error)}). "
                "Each line must be one JSON object."
            ) from error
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


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    if data.startswith(codecs.BOM_UTF8):
        return ["utf-8"]
    head = data[:2000]
    if head.count(0) > len(head) / 4:
        return ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
    return ["utf-8", "cp1252"]
