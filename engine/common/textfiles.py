"""Read text files as people save them, and write them whole."""

import json
import logging
from pathlib import Path

from .errors import InputError

MAX_BYTES = 512 * 2**20

log = logging.getLogger(__name__)


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_text(path: Path, data: bytes | None = None) -> str:
    """The file's text, with its line ends as they are. A note on its encoding is logged.

    Pass the `data` if it was read already: a pipe can be read only once.
    """
    text, note = decode_text(read_bytes(path) if data is None else data, path)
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
