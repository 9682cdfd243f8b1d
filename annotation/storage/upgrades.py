"""The schema's version, and the migrations that lead to it."""

from pathlib import Path

from sqlalchemy import Engine

from ...engine.common.errors import InputError

SCHEMA_VERSION = 4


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
