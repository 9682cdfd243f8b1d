"""A study's rows in scratch files, so that a large study needs little memory."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import IO

from sqlalchemy import func, select
from sqlmodel import Session, col

from ..storage.rows import BATCH, TABLES, Renumbering, RowValues, study_conditions
from ..storage.schema import Output, Study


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
    belongs, renumbering = study_conditions(study.id), Renumbering()
    for table, model in TABLES.items():
        query = select(model.__table__).where(belongs[table]).execution_options(yield_per=BATCH)
        if model is Output:
            system = func.coalesce(Output.system_id, 0)
            query = query.order_by(col(Output.item_id), system, col(Output.draw))
        found = session.connection().execute(query.order_by(col(model.id)))
        for row in renumbering.rows(table, (row._asdict() for row in found), 1):
            spool[table][row["id"]] = row
