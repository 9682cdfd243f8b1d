"""Write a study to a folder: the sheets to analyse, and the tables to import back."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...engine.common.errors import InputError
from ..storage.schema import Study
from ..storage.store import Store
from ..storage.upgrades import SCHEMA_VERSION
from ..study.design.giveaways import why_codes_tell
from ..study.lifecycle import find_study
from .sheets import sheets_of
from .spooling import Spool, empty_spool, read_study
from .table_files import MANIFEST, ExportFormat, columns_of, write_rows

# What would tell a system from its code, or let the Compare tab reproduce an output.
_TELLING = {
    "system": ("recipe", "provenance"),
    "item": ("seed",),
    "output": ("seed", "segments", "token_ids", "details"),
}
_STAGING = ".unfinished-export-"
_BY_SYSTEM = ("system", "system_a", "system_b", "winner")

log = logging.getLogger(__name__)


def export_study(
    store: Store,
    name: str | None,
    folder: Path,
    format: ExportFormat,
    extras: Callable[[Path], object] | None = None,
) -> Study:
    """The folder appears whole or not at all, with any files that `extras` writes into it.

    Until unblinding, systems are codes.
    """
    with staged(folder) as staging:
        with empty_spool() as tables:
            with store.read() as session:
                study = find_study(session, name)
                read_study(session, study, tables)
            withheld = {} if study.unblinded_at else dict.fromkeys(_blind(tables))
            for sheet_name, sheet in sheets_of(tables).items():
                rows = (row | withheld for row in sheet.rows)
                write_rows(staging / f"{sheet_name}.{format}", sheet.columns, rows)
            _write_tables(tables, staging / "tables", format)
        if extras:
            extras(staging)
    return study


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to write. Its files reach the folder only if the block succeeds."""
    leftovers = list(folder.glob(f"{_STAGING}*"))  # of an export that was killed
    if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - set(leftovers)):
        raise InputError(f"{folder} already exists. Name a new or empty folder.")
    for leftover in leftovers:
        shutil.rmtree(leftover)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as scratch:
        yield Path(scratch)
        for written in list(Path(scratch).iterdir()):
            shutil.move(written, folder)


def _write_tables(tables: Spool, folder: Path, format: ExportFormat) -> None:
    folder.mkdir()
    counts = {table: len(rows) for table, rows in tables.items()}
    tables["study"][1] |= {"schema_version": SCHEMA_VERSION, "row_counts": counts}
    for table, rows in tables.items():
        columns = columns_of(table) + (MANIFEST if table == "study" else [])
        write_rows(folder / f"{table}.{format}", [c.name for c in columns], rows.values())


def _blind(tables: Spool) -> Sequence[str]:
    """Returns the sheets' columns that must be left empty too."""
    for table, columns in _TELLING.items():
        for number, row in tables[table].items():
            if row.get("self_naming"):
                row["self_naming"] = "yes"
            tables[table][number] = row | dict.fromkeys(columns)
    systems = list(tables["system"].values())
    if (design := tables["study"][1]["design"]) == "baseline" and len(systems) > 2:
        systems.sort(key=lambda system: system["position"] > 0)  # The pairs show it anyway.
    for position, system in enumerate(systems):
        tables["system"][system["id"]] = system | {"name": system["code"], "position": position}
    logged = {event["kind"] for event in tables["event"].values()}
    if why := why_codes_tell(design, [system["seeds"] for system in systems], logged):
        log.warning("%s The folder `tables` needs the codes for an import: do not open it.", why)
    return _BY_SYSTEM if why else ()
