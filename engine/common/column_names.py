"""Which of a file's columns holds what: by `--columns`, by its own name, or by a common one."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from .errors import InputError
from .tables import column_key

# From graftlab's name for a column to the file's. Several files may each have their own.
Columns = Mapping[str, str | Sequence[str]]

log = logging.getLogger(__name__)


def parse_columns(text: str, names: Collection[str] = ()) -> dict[str, list[str]]:
    """Read `prompt=Question,id=No`. With `names`, no other name is allowed."""
    known = {column_key(name): name for name in names}
    columns: dict[str, list[str]] = {}
    for entry in re.split(r",(?=[^,=]+=)", text) if text.strip() else ():
        name, _, column = (part.strip().strip("\"'") for part in entry.partition("="))
        if not name or not column:
            raise InputError(f"Write {entry!r} as NAME=COLUMN, such as prompt=Question.")
        if column_key(name) not in known and column_key(column) in known:
            name, column = column, name
        if known and column_key(name) not in known:
            raise InputError(f"{name!r} is not a name for a column. Use {', '.join(names)}.")
        columns.setdefault(known.get(column_key(name), name), []).append(column)
    return columns


def columns_for(columns: Columns | None, name: str) -> list[str]:
    given = (columns or {}).get(name, ())
    return [given] if isinstance(given, str) else list(given)


def matching(header: Sequence[str], name: str) -> list[str]:
    """The columns of that name, whatever their case, spaces and punctuation."""
    key = column_key(name)
    return [column for column in header if column == name or (key and column_key(column) == key)]


def selected(header: Sequence[str], pattern: str) -> list[str]:
    """The columns of that name, where `*` stands for any text."""
    if "*" not in pattern:
        return matching(header, pattern)
    return [column for column in header if fnmatchcase(column.casefold(), pattern.casefold())]


def listing(header: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in header[:12]) + ", …" * (len(header) > 12)


def find_sources(
    path: Path,
    header: Sequence[str],
    named: Mapping[str, Sequence[str]],
    aliases: Mapping[str, Sequence[str]],
    strict: bool,
) -> dict[str, list[str]]:
    """For each name, the column that the user `named`, or its own, or its one alias that is there.

    A column comes as a list of its spellings, which may vary between the records of a JSON file.
    Unless `strict`, a named column may be absent, as when it is meant for another file.
    """
    sources = {}
    for name, given in named.items():
        if found := next(filter(None, (matching(header, c) for c in [*given, name])), None):
            plain = [column for column in found if column.strip().lower() == name]
            sources[name] = plain or found  # so `_id` does not displace `id`
            if strict and given and not any(matching(header, column) for column in given):
                message = "%s has no column %r, so its %s is the column %r."
                log.warning(message, path, given[0], name, found[0])
        elif given and strict:
            raise InputError(
                f"{path} has no column {given[0]!r} for {name}. It has {listing(header)}. "
                "Correct --columns."
            )
    taken = {column for spellings in sources.values() for column in spellings}
    for name, others in aliases.items():
        found = [c for other in others for c in matching(header, other) if c not in taken]
        if name in sources or not found:
            continue
        if len(set(map(column_key, found))) > 1:
            raise InputError(
                f"{path} has several columns that could be the {name}: {listing(found)}. "
                f"Choose one, as in --columns {name}={found[0]}."
            )
        log.info("%s: took the column %r for the %s.", path, found[0], name)
        sources[name] = found
    return sources
