"""A study as plain rows: how they refer to each other, and how they are read and put in bulk."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import func, insert, select
from sqlmodel import Session, col

from . import schema
from .postgres import advance_ids

BATCH = 1000  # rows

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
    query = select(table.__table__).order_by(col(table.id)).execution_options(yield_per=BATCH)
    for batch in session.connection().execute(query).partitions():
        yield [row._asdict() for row in batch]


def count_rows(session: Session, table: type[schema.Stored], *conditions: Any) -> int:
    return session.scalar(select(func.count()).select_from(table).where(*conditions)) or 0


def study_conditions(study_id: int) -> dict[str, Any]:
    """For each table, the condition that a row is the study's."""
    belongs: dict[str, Any] = {"study": col(schema.Study.id) == study_id}
    for table, model in list(TABLES.items())[1:]:
        column, owner = next(iter(references_of(table).items()))
        owners = select(col(TABLES[owner].id)).where(belongs[owner])
        belongs[table] = model.__table__.c[column].in_(owners)
    return belongs


def study_rows(session: Session, study_id: int) -> Tables:
    belongs = study_conditions(study_id)
    return {table: select_rows(session, model, belongs[table]) for table, model in TABLES.items()}


class Renumbering:
    """Gives a study's rows new ids, table by table in the order of `TABLES`."""

    def __init__(self) -> None:
        referred_to = {target for table in TABLES for target in references_of(table).values()}
        self.ids: dict[str, dict[int, int]] = {table: {} for table in referred_to}

    def rows(self, table: str, rows: Iterable[RowValues], first: int) -> Iterator[RowValues]:
        references = references_of(table).items()
        for number, row in enumerate(rows, first):
            if table in self.ids:
                self.ids[table][row["id"]] = number
            yield row | {"id": number} | {c: self.ids[to].get(row[c]) for c, to in references}


def insert_study(session: Session, tables: Mapping[str, Iterable[RowValues]]) -> int:
    """Store the rows under new ids, in their order, a batch at a time. Returns the study's."""
    renumbering = Renumbering()
    for table, model in TABLES.items():
        last = session.scalar(select(func.max(model.id))) or 0
        rows = renumbering.rows(table, tables[table], last + 1)
        while batch := list(islice(rows, BATCH)):
            insert_numbered(session, model, batch)
    [study_id] = renumbering.ids["study"].values()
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
