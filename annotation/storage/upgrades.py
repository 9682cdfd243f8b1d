"""The schema's version, and the migrations that lead to it."""

from pathlib import Path
from typing import Any

from sqlalchemy import Engine

from ...engine.common.errors import InputError

SCHEMA_VERSION = 4

# By table: the columns that version 4 added, with their values for an older export.
ADDED_IN_4: dict[str, dict[str, Any]] = {
    "study": {
        **{"rubric": "", "design": "all-pairs", "pairs_per_item": None, "meetings": 1},
        **{"practice_pass": 0, "check_pass": 0, "sampling": None, "screen_out_code": None},
        **{"archived_at": None, "generation_stopped": False, "candidates": 1},
    },
    "system": {"seeds": 1},
    "item": {"expected": None},
    "output": {"draw": 0},
    "pair": {"extra_raters": 0, "dropped": False},
    "rater": {"screened_out": "", "admitted_at": None},
    "assignment": {"version": 0},
    "rating": {"aspects": None},
    "event": {"kind": "other", "subject": ""},
}


def check_version(version: int, where: object) -> int:
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{where} has schema version {version}, and this release reads up to "
            f"{SCHEMA_VERSION}. Upgrade graftlab."
        )
    return version


def upgrade(writer: Engine) -> None:
    """Run the migrations that are due, all in one transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    folder = Path(__file__).parent / "migrations"
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    with writer.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    writer.dispose()
