"""Rows as plain objects, for the calls that a whole crowd makes at once.

To load, track and flush them through the ORM took half of a save's time. A plain row has its
table's columns and properties. It belongs to no session, and only `change` alters it.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Update, bindparam, update
from sqlmodel import Session

from ..storage.schema import Stored

Row = TypeVar("Row", bound=Stored)


def plain(table: type[Row], values: Iterator[Any]) -> Row:
    """Takes the table's columns from the front of `values`, the rest of a selected row."""
    row = _class_of(table)()
    vars(row).update(zip(table.__table__.c.keys(), values, strict=False))
    return row


def change(session: Session, row: Stored, **values: Any) -> None:
    session.connection().execute(_update_of(type(row)), {"row_id": row.id, **values})
    vars(row).update(values)


@cache
def _class_of(table: type[Stored]) -> type:
    def refuse(row: Any, name: str, _: Any) -> None:
        raise AttributeError(f"setting {name} would store nothing: use change()")

    properties = {name: one for name, one in vars(table).items() if isinstance(one, property)}
    return type(
        table.__name__, (), {"__table__": table.__table__, "__setattr__": refuse} | properties
    )


@cache
def _update_of(kind: type[Stored]) -> Update:
    return update(kind.__table__).where(kind.__table__.c.id == bindparam("row_id"))
