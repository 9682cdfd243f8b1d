"""Move a study between the home's SQLite file and PostgreSQL, blind and with its links."""

from pathlib import Path

from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError
from sqlmodel import col

from ...engine.common.errors import InputError
from ..storage.postgres import VARIABLE, configured_url
from ..storage.rows import insert_study, study_rows
from ..storage.schema import Study
from ..storage.store import Store, backup_path
from ..study.lifecycle import find_study, log_event, study_names
from .backups import back_up


def move_study(home: Path, name: str | None, to_sqlite: bool = False) -> tuple[str, Path]:
    """Returns the study's name, and the backup of the database that it left.

    It leaves, so that a server still on that database refuses ratings and does not strand them.
    """
    if not configured_url():
        raise InputError(f"Set {VARIABLE} to postgresql://USER:PASSWORD@HOST/DATABASE first.")
    place = "SQLite" if to_sqlite else "PostgreSQL"
    with (
        Store(home, local=not to_sqlite) as source,
        Store(home, create=True, local=to_sqlite) as target,
        source.write() as leaving,
    ):
        study = find_study(leaving, name)
        try:
            with target.write() as arriving:
                if study.name in study_names(arriving):
                    raise InputError(f"{place} already has {study.name}, so nothing was moved.")
                kept = back_up(source, backup_path(home, "before-move"), adapters=False)
                moved = insert_study(arriving, study_rows(leaving, study.id))
                log_event(arriving, arriving.get_one(Study, moved), "moved", place)
        except IntegrityError as error:
            raise InputError(f"{place} already has its links, so nothing was moved.") from error
        leaving.execute(delete(Study).where(col(Study.id) == study.id))
    return study.name, kept
