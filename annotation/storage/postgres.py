"""Connections to PostgreSQL. Writers take turns there too, so both engines share every rule."""

import json
import os
from importlib.util import find_spec
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from ...engine.common.errors import InputError
from .commits import WAIT_SECONDS
from .upgrades import check_version

# A variable and not a flag, since other users of a machine can read a command line.
VARIABLE = "GRAFTLAB_DATABASE_URL"

_LOCK = int.from_bytes(b"graftlab")
# All for one transaction, so that a pooler may stand between. A process that hangs loses its turn.
_TAKE_TURN = (
    f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s';"
    f"SET LOCAL idle_in_transaction_session_timeout = '{5 * WAIT_SECONDS}s';"
    "SET LOCAL synchronous_commit = on;"
    f"SELECT pg_advisory_xact_lock({_LOCK})"
)


def configured_url() -> URL | None:
    """No message repeats the URL, which may hold a password."""
    if not (given := os.environ.get(VARIABLE, "").strip()):
        return None
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("postgresql", "postgres") or given.count("@") > 1:
        raise InputError(
            f"Write {VARIABLE} as postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for an @ in "
            "the password. To use SQLite, unset it."
        )
    if not find_spec("psycopg"):
        raise InputError("PostgreSQL needs its driver: pip install 'psycopg[binary]'.")
    return url.set(drivername="postgresql+psycopg")


def engines(url: URL) -> tuple[Engine, Engine]:
    """One to read and one to write. A writer sees all that was committed while it waited."""
    reader, writer = (_connect(url, level) for level in ("REPEATABLE READ", "READ COMMITTED"))

    @event.listens_for(writer, "begin")
    def take_turn(connection: Connection) -> None:
        connection.exec_driver_sql(_TAKE_TURN)

    return reader, writer


def schema_version(connection: Connection) -> int:
    """0 for an empty database. Refuses any that this release cannot use."""
    where = f"The database that {VARIABLE} names"
    advice = "Make one for graftlab alone: createdb --encoding UTF8 --template template0 graftlab."
    if connection.scalar(text("SHOW server_encoding")) != "UTF8":
        raise InputError(f"{where} is not in UTF-8. {advice}")
    if not (tables := set(inspect(connection).get_table_names())):
        return 0
    if not tables >= {"alembic_version", "study", "rating", "saved_item"}:
        raise InputError(f"{where} holds another program's tables. {advice}")
    return check_version(int(connection.scalar(text("SELECT * FROM alembic_version"))), where)


def advance_ids(connection: Connection, table: str, last: int) -> None:
    """A sequence does not notice ids that were given by hand."""
    sequence = "pg_get_serial_sequence(:table, 'id')"
    advance = text(f"SELECT setval({sequence}, greatest(nextval({sequence}), :last))")
    connection.execute(advance, {"table": table, "last": last})


def _connect(url: URL, isolation: str) -> Engine:
    return create_engine(
        url,
        isolation_level=isolation,
        connect_args={"connect_timeout": 10, "client_encoding": "utf8", "prepare_threshold": None},
        json_serializer=_to_json,
        pool_pre_ping=True,
        pool_timeout=WAIT_SECONDS,
        hide_parameters=True,
    )


def _to_json(value: Any) -> str:
    """An item's own fields can hold NaN or Infinity, which PostgreSQL's JSON lacks."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))
