"""A study as plain rows: how they refer to each other, and how they are read and put in bulk."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import func, insert, select
from sqlmodel import Session, col

from . import schema
from .postgres import advance_ids

RowValues = dict[str, Any]
Tables = dict[str, list[RowValues]]

# Each refers only to tables before it.
TABLES: dict[str, type[schema.Stored]] = {
    "study": schema.Study,
    "system": schema.System,
    "item": schema.StudyItem,
    "output": schema.Output,
    "pair": schema.Pair,
    "rater": schema.Rater,
    "assignment": schema.Assignment,
    "rating": schema.Rating,
    "judgement": schema.Judgement,
    "event": schema.Event,
}


def references_of(table: str) -> dict[str, str]:
    """The table that each referring column points to."""
    columns = TABLES[table].__table__.columns
    return {c.name: key.column.table.name for c in columns for key in c.foreign_keys}


def select_rows(session: Session, table: type[schema.Stored], *conditions: Any) -> list[RowValues]:
    query = select(table.__table__).where(*conditions).order_by(col(table.id))
    return [row._asdict() for row in session.connection().execute(query)]


def row_batches(session: Session, table: type[schema.Stored]) -> Iterator[list[RowValues]]:
    """Every row, in the order of their ids, without holding them all in memory."""
    query = select(table.__table__).order_by(col(table.id)).execution_options(yield_per=1000)
    for batch in session.connection().execute(query).partitions():
        yield [row._asdict() for row in batch]


def count_rows(session: Session, table: type[schema.Stored], *conditions: Any) -> int:
    return session.scalar(select(func.count()).select_from(table).where(*conditions)) or 0


def study_rows(session: Session, study_id: int) -> Tables:
    belongs: dict[str, Any] = {"study": col(schema.Study.id) == study_id}
    for table, model in list(TABLES.items())[1:]:
        column, owner = next(iter(references_of(table).items()))
        owners = select(col(TABLES[owner].id)).where(belongs[owner])
        belongs[table] = model.__table__.c[column].in_(owners)
    return {table: select_rows(session, model, belongs[table]) for table, model in TABLES.items()}


def insert_study(session: Session, tables: Tables) -> int:
    """Store the rows under new ids, in their order. Returns the study's."""
    ids: dict[str, dict[int, int]] = {}
    for table, model in TABLES.items():
        references = references_of(table).items()
        rows: list[RowValues] = [
            row | {column: ids[target].get(row[column]) for column, target in references}
            for row in tables[table]
        ]
        new_ids = insert_rows(session, model, rows)
        ids[table] = {row["id"]: new for row, new in zip(rows, new_ids, strict=True)}
    [study_id] = ids["study"].values()
    return study_id


def insert_rows(
    session: Session, table: type[schema.Stored], rows: Iterable[RowValues]
) -> list[int]:
    """Insert in bulk, and return the new ids in order. Every row must have the same keys."""
    start = session.scalar(select(func.max(table.id))) or 0
    numbered = [{**row, "id": start + offset} for offset, row in enumerate(rows, 1)]
    insert_numbered(session, table, numbered)
    return [row["id"] for row in numbered]


def insert_numbered(session: Session, table: type[schema.Stored], rows: list[RowValues]) -> None:
    """The rows have their ids, in rising order."""
    if not rows:
        return
    connection = session.connection()
    connection.execute(insert(table), rows)
    if connection.dialect.name == "postgresql":
        advance_ids(connection, table.__table__.name, rows[-1]["id"])
