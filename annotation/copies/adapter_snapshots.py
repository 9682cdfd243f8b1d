"""Keep a home's rounds and adapters beside its snapshots, in a file each, sent once."""

import logging
import sqlite3
import tempfile
from pathlib import Path
from urllib.parse import quote

from ...engine.common.errors import InputError
from ...engine.common.hashing import content_hash
from ...engine.model.adapter_names import file_hash
from .adapter_files import adapter_folders, add_missing, files_in, pack
from .destinations import ADAPTERS, CURRENT, OLDER, UNMERGED, Destination

# The files that this home has taken in, so that an adapter deleted here does not come back.
_SEEN = ".adapter-snapshots"

log = logging.getLogger(__name__)


def exchange_adapters(home: Path, destination: Destination) -> None:
    """Send the adapters that the destination lacks, and fetch those that the home never had."""
    stored = [name for name in destination.names() if name.startswith(f"{ADAPTERS}/")]
    record = home / _SEEN
    seen = set(record.read_text("utf-8").split() if record.exists() else ())
    own = {_name_of(home, folder): folder for folder in adapter_folders(home)}
    damaged = []
    for name in sorted(own.keys() - stored | set(stored) - seen):
        with tempfile.TemporaryDirectory() as scratch:
            if name not in stored:
                pack(home, file := Path(scratch) / "adapter.db", own[name])
                destination.put(file, name, [old for old in stored if _stem(old) == _stem(name)])
            elif _stem(name) not in map(_stem, own):
                try:
                    add_missing(destination.fetch(name, Path(scratch)), home)
                except sqlite3.DatabaseError:
                    damaged.append(name)
                    continue
        seen.add(name)
        record.write_text("\n".join(sorted(seen)), "utf-8")
    if damaged:
        raise InputError(
            f"{destination}/{damaged[0]} is damaged. Remove it, or put it there again."
        )


def add_those_beside(snapshot: Path, home: Path) -> None:
    """For a snapshot that is restored by hand from its place. It holds no adapters itself."""
    folder = snapshot.absolute().parent
    if folder.name not in (CURRENT, OLDER, UNMERGED):
        return
    for file in sorted((folder.parent / ADAPTERS).glob("*.db")):
        try:
            add_missing(file, home)
        except sqlite3.DatabaseError:
            log.warning("%s is damaged, and is left out.", file)


def _name_of(home: Path, folder: str) -> str:
    """Such as `adapters/rounds.round-1.0123456789abcdef.db`, which changes with its files."""
    digest = content_hash([(file.name, file_hash(file)) for file in files_in(home, folder)])
    return f"{ADAPTERS}/{quote(folder.replace('/', '.'))}.{digest[:16]}.db"


def _stem(name: str) -> str:
    return name.rsplit(".", 2)[0]
