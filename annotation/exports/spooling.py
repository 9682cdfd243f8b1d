"""A study's rows in scratch files, so that a large study needs little memory."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import IO, Any

from sqlalchemy import func, select
from sqlmodel import Session, col

from ..storage.rows import TABLES, RowValues, insert_numbered, references_of
from ..storage.schema import Output, Study

_BATCH = 1000
_REFERRED_TO = {target for table in TABLES for target in references_of(table).values()}


class SpooledRows(Mapping[int, RowValues]):
    """One table's rows by id, in the order of their ids. Set a row again to change it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._end = file, 0
        self._places: dict[int, int] = {}

    def __setitem__(self, number: int, row: RowValues) -> None:
        if self._file.tell() != self._end:
            self._file.seek(self._end)
        self._places[number] = self._end
        self._end += self._file.write(pickle.dumps(row))

    def __getitem__(self, number: int) -> RowValues:
        self._file.seek(self._places[number])
        return pickle.load(self._file)

    def __contains__(self, number: object) -> bool:
        return number in self._places

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._places))

    def __len__(self) -> int:
        return len(self._places)


Spool = dict[str, SpooledRows]


@contextmanager
def empty_spool() -> Iterator[Spool]:
    with ExitStack() as files:
        spool = {t: SpooledRows(files.enter_context(tempfile.TemporaryFile())) for t in TABLES}
        yield spool
        spool.clear()


def read_study(session: Session, study: Study, spool: Spool) -> None:
    """Rows are numbered from 1, so that an id tells nothing of when its row was made."""
    belongs: dict[str, Any] = {"study": col(Study.id) == study.id}
    numbers: dict[str, dict[int, int]] = {table: {} for table in _REFERRED_TO}
    for table, model in TABLES.items():
        references = references_of(table)
        if references:
            column, owner = next(iter(references.items()))
            owners = select(col(TABLES[owner].id)).where(belongs[owner])
            belongs[table] = model.__table__.c[column].in_(owners)
        query = select(model.__table__).where(belongs[table]).execution_options(yield_per=_BATCH)
        if model is Output:
            system = func.coalesce(Output.system_id, 0)
            query = query.order_by(col(Output.item_id), system, col(Output.draw))
        rows = session.connection().execute(query.order_by(col(model.id)))
        for number, row in enumerate(rows, 1):
            spool[table][number] = _renumbered(row._asdict(), number, table, references, numbers)


def insert_study(session: Session, spool: Spool) -> int:
    """Store the rows under new ids, in their order. Returns the study's."""
    numbers: dict[str, dict[int, int]] = {table: {} for table in _REFERRED_TO}
    for table, model in TABLES.items():
        start, references = session.scalar(select(func.max(model.id))) or 0, references_of(table)
        rows = enumerate(spool[table].values(), start + 1)
        while batch := list(islice(rows, _BATCH)):
            renumbered = [_renumbered(row, n, table, references, numbers) for n, row in batch]
            insert_numbered(session, model, renumbered)
    [study_id] = numbers["study"].values()
    return study_id


def _renumbered(
    row: RowValues,
    number: int,
    table: str,
    references: Mapping[str, str],
    numbers: dict[str, dict[int, int]],
) -> RowValues:
    """The row under its new id, which is noted in `numbers` for the rows that refer to it."""
    if table in numbers:
        numbers[table][row["id"]] = number
    return row | {"id": number} | {c: numbers[to].get(row[c]) for c, to in references.items()}
