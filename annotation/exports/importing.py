"""Read an exported study back in. It is checked whole before any of it is stored."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError, create_model
from sqlalchemy.exc import IntegrityError
from sqlmodel import col

from ...engine.common.errors import InputError
from ..rating.raters import PSEUDONYM, free_labels, relabelled
from ..storage.events import read_old
from ..storage.rows import TABLES, RowValues, insert_study, references_of
from ..storage.schema import Pair, Study
from ..storage.store import Store
from ..storage.upgrades import ADDED_IN_4, SCHEMA_VERSION
from ..study.creation import check_name_is_free
from ..study.pair_queue import recount
from ..study.planning import check_name
from .consistency import check_tables
from .spooling import Spool, empty_spool
from .table_files import MANIFEST, columns_of, read_rows

MAX_UNZIPPED_BYTES = 8 * 2**30
# The tutorial's study, which scripts/example_study.py made.
EXAMPLE = Path(__file__).parents[1] / "data" / "example"

_TABLE_FILE = re.compile(rf"(?:^|[/\\])tables[/\\]((?:{'|'.join(TABLES)})\.(?:csv|jsonl))\Z")
_STRICTER: dict[Any, Any] = {
    int: Annotated[int, Field(ge=-(2**53), le=2**53)],
    int | None: Annotated[int, Field(ge=-(2**53), le=2**53)] | None,
    float: Annotated[float, Field(ge=0, allow_inf_nan=False)],
    datetime: AwareDatetime,
    datetime | None: AwareDatetime | None,
}

# The columns that each schema version added, with their values for an older export.
_ADDED: dict[int, dict[str, RowValues]] = {
    2: {"pair": {"sample": "random"}},
    3: {
        "study": {"consent": "", "pairs_per_rater": None},
        "rater": {"consented_at": None, "erased_at": None},
    },
    4: ADDED_IN_4,
}


class _Manifest(BaseModel):
    schema_version: int
    row_counts: dict[str, int]


def import_study(store: Store, path: Path, name: str | None = None) -> str:
    """`path` is an export's folder, or a zip of it. Returns the study's name.

    Its raters need new links: an export holds none.
    """
    with empty_spool() as tables:
        with _unzipped(path) as folder:
            _read_tables(folder, tables)
        [study] = tables["study"].values()
        name = name or study["name"]
        check_name(name, "study")
        tables["study"][study["id"]] = study | {"name": name}
        try:
            check_tables(tables)
        except InputError as error:
            raise InputError(f"{path} has been changed since it was exported: {error}") from error
        try:
            with store.write() as session:
                check_name_is_free(session, name)
                rows = {table: of_table.values() for table, of_table in tables.items()}
                stored = session.get_one(Study, insert_study(session, rows))
                recount(session, stored, col(Pair.study_id) == stored.id)
        except IntegrityError as error:
            cause = str(error.orig).partition("\n")[0]
            raise InputError(f"{path} repeats a row ({cause}). Export it again.") from error
    return name


@contextmanager
def _unzipped(path: Path) -> Iterator[Path]:
    """A folder with the zip's tables, at whatever depth it holds them. Errors name the zip."""
    if not path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                _extract_tables(archive, Path(scratch, "tables"))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(
                f"{path} cannot be read as a zip ({error}). Name the folder that "
                "`graftlab study export` wrote, or the zip from the Admin tab."
            ) from error
        try:
            yield Path(scratch)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(path))) from error


def _extract_tables(archive: zipfile.ZipFile, folder: Path) -> None:
    found = [(m[1], i) for i in archive.infolist() if (m := _TABLE_FILE.search(i.filename))]
    if len(dict(found)) < len(found):
        raise zipfile.BadZipFile("it holds several exports")
    if sum(member.file_size for _, member in found) > MAX_UNZIPPED_BYTES:
        raise zipfile.BadZipFile(f"it unpacks to more than {MAX_UNZIPPED_BYTES >> 30} GB")
    folder.mkdir()
    for name, member in found:
        with archive.open(member) as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)


def _read_tables(folder: Path, tables: Spool) -> None:
    candidates = [folder / "tables" / f"study.{format}" for format in ("jsonl", "csv")]
    first = next(filter(Path.is_file, candidates), None)
    if not first:
        raise InputError(
            f"{folder} is not an export: it has no tables/study.csv or tables/study.jsonl. Name "
            "the folder that `graftlab study export` wrote without --release, or a zip of it."
        )
    manifests = [_validate(_Manifest, first, *row) for row in read_rows(first, MANIFEST)]
    if len(manifests) != 1:
        raise InputError(f"{first} must hold one study. Export it again.")
    if (version := manifests[0]["schema_version"]) > SCHEMA_VERSION:
        raise InputError(f"{folder} comes from a later release. Upgrade graftlab.")
    later = [added for since, added in _ADDED.items() if since > version]
    counts = ({"judgement": 0} if version == 1 else {}) | manifests[0]["row_counts"]
    for table, rows in tables.items():
        path, expected, count = first.with_stem(table), counts.get(table), 0
        added = {name: value for new in later for name, value in new.get(table, {}).items()}
        columns = [column for column in columns_of(table) if column.name not in added]
        references = references_of(table).items()
        for number, cells in read_rows(path, columns) if expected != 0 else ():
            row, count = _validate(_row_model(table), path, number, added | cells), count + 1
            for column, target in references:
                if row[column] is not None and row[column] not in tables[target]:
                    raise InputError(
                        f"{path}, row {number} refers to a missing {target}. Export it again."
                    )
            rows[row["id"]] = row
        if not count == len(rows) == expected:
            raise InputError(
                f"{path} has {count:,} rows with {len(rows):,} ids, and was exported "
                f"with {expected}. It was cut off or edited: export it again."
            )
    if version < 4:
        for number, event in tables["event"].items():
            tables["event"][number] = event | read_old(event["action"])
    if version < 3:
        _give_pseudonyms(tables)


def _give_pseudonyms(tables: Spool) -> None:
    """A person's label was then their name."""
    labels = free_labels({rater["label"].casefold() for rater in tables["rater"].values()})
    new_labels = {}
    for number, rater in tables["rater"].items():
        rater["name"] = None
        if rater["kind"] == "person" and not PSEUDONYM.fullmatch(rater["label"]):
            rater["name"], rater["label"] = rater["label"], next(labels)
            new_labels[rater["name"]] = rater["label"]
        tables["rater"][number] = rater
    for number, event in tables["event"].items():
        tables["event"][number] = relabelled(event, new_labels)


@cache
def _row_model(table: str) -> type[BaseModel]:
    kinds = {c.name: TABLES[table].model_fields[c.name].annotation for c in columns_of(table)}
    required: dict[str, Any] = {n: (_STRICTER.get(kind, kind), ...) for n, kind in kinds.items()}
    return create_model(table, **required)


def _validate(model: type[BaseModel], path: Path, number: int, row: RowValues) -> RowValues:
    try:
        return vars(model.model_validate(row))
    except ValidationError as error:
        fault = error.errors()[0]
        where = fault["loc"][0] if fault["loc"] else "text"
        raise InputError(
            f"{path}, row {number}, {where}: {fault['msg'].lower()}. Mend it, or export it again."
        ) from error
