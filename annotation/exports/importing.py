"""Read an exported study back in. It is checked whole before any of it is stored."""

from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError, create_model
from sqlalchemy.exc import IntegrityError
from sqlmodel import col

from ...engine.canvas.notation import Level, parse_canvas
from ...engine.common.errors import InputError
from ..rating.raters import PSEUDONYM, free_labels, relabelled
from ..rubric import (
    FREE_TEXT_MOVE,
    OVERALL_SCORE,
    check_conflict,
    check_overall,
    check_scores,
    rubric_of,
)
from ..storage.events import read_old
from ..storage.rows import TABLES, RowValues, insert_study, references_of
from ..storage.schema import Pair, Study
from ..storage.store import Store
from ..storage.upgrades import ADDED_IN_4, SCHEMA_VERSION
from ..study.creation import check_name_is_free
from ..study.pair_queue import recount
from ..study.planning import check_name
from .table_files import MANIFEST, columns_of, read_rows

# By table, then by the id that the export gave the row.
_Tables = dict[str, dict[int, RowValues]]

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


def import_study(store: Store, folder: Path, name: str | None = None) -> str:
    """Returns the study's name. Its raters need new links: an export holds none."""
    tables = _read_tables(folder)
    try:
        _check_links(tables)
        _check_ratings(tables)
        _check_judgements(tables)
    except InputError as error:
        raise InputError(f"{folder} has been changed since it was exported: {error}") from error
    [study] = tables["study"].values()
    study["name"] = name or study["name"]
    check_name(study["name"], "study")
    try:
        with store.write() as session:
            check_name_is_free(session, study["name"])
            in_order = {table: [rows[n] for n in sorted(rows)] for table, rows in tables.items()}
            stored = session.get_one(Study, insert_study(session, in_order))
            recount(session, stored, col(Pair.study_id) == stored.id)
    except IntegrityError as error:
        cause = str(error.orig).partition("\n")[0]
        raise InputError(f"{folder} repeats a row ({cause}). Export it again.") from error
    return study["name"]


def _read_tables(folder: Path) -> _Tables:
    candidates = [folder / "tables" / f"study.{format}" for format in ("jsonl", "csv")]
    first = next(filter(Path.is_file, candidates), None)
    if not first:
        raise InputError(
            f"{folder} is not an export: it has no tables/study.csv or tables/study.jsonl. "
            "Name the folder that `graftlab study export` wrote, unzipped."
        )
    manifests = [_validate(_Manifest, first, *row) for row in read_rows(first, MANIFEST)]
    if len(manifests) != 1:
        raise InputError(f"{first} must hold one study. Export it again.")
    if (version := manifests[0]["schema_version"]) > SCHEMA_VERSION:
        raise InputError(f"{folder} comes from a later release. Upgrade graftlab.")
    later = [added for since, added in _ADDED.items() if since > version]
    counts = ({"judgement": 0} if version == 1 else {}) | manifests[0]["row_counts"]
    tables: _Tables = {}
    for table in TABLES:
        path, expected = first.with_stem(table), counts.get(table)
        added = {name: value for new in later for name, value in new.get(table, {}).items()}
        columns = [column for column in columns_of(table) if column.name not in added]
        found = read_rows(path, columns) if expected != 0 else ()
        rows = [_validate(_row_model(table), path, n, added | row) for n, row in found]
        tables[table] = {row["id"]: row for row in rows}
        if not len(rows) == len(tables[table]) == expected:
            raise InputError(
                f"{path} has {len(rows):,} rows with {len(tables[table]):,} ids, and was exported "
                f"with {expected}. It was cut off or edited: export it again."
            )
    if version < 4:
        for event in tables["event"].values():
            event |= read_old(event["action"])
    if version < 3:
        _give_pseudonyms(tables)
    return tables


def _give_pseudonyms(tables: _Tables) -> None:
    """A person's label was then their name."""
    labels = free_labels({rater["label"].casefold() for rater in tables["rater"].values()})
    for rater in tables["rater"].values():
        rater["name"] = None
        if rater["kind"] == "person" and not PSEUDONYM.fullmatch(rater["label"]):
            rater["name"], rater["label"] = rater["label"], next(labels)
            for event in tables["event"].values():
                event |= relabelled(event, {rater["name"]: rater["label"]})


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


def _check_links(tables: _Tables) -> None:
    for table, rows in tables.items():
        for column, target in references_of(table).items():
            for row in rows.values():
                if row[column] is not None and row[column] not in tables[target]:
                    raise InputError(f"{table} {row['id']} refers to a missing {target}.")
    for pair in tables["pair"].values():
        outputs = [tables["output"][pair[column]] for column in ("first_id", "second_id")]
        systems = {output["system_id"] for output in outputs} - {None}
        wanted = 2 if tables["item"][pair["item_id"]]["role"] == "study" else 0
        if len(systems) != wanted or any(o["item_id"] != pair["item_id"] for o in outputs):
            raise InputError(f"pair {pair['id']} is not two systems' outputs for its item.")
    versions = {(row["assignment_id"], row["revision"]) for row in tables["rating"].values()}
    for row in tables["assignment"].values():
        if row["item_id"] != tables["pair"][row["pair_id"]]["item_id"]:
            raise InputError(f"assignment {row['id']} names an item that is not its pair's.")
        saved = row["revision"] or row["state"] == "rated"
        if saved and (row["id"], row["revision"]) not in versions:
            raise InputError(f"assignment {row['id']} has lost its rating.")


def _check_ratings(tables: _Tables) -> None:
    [study] = tables["study"].values()
    rubrics = {n: rubric_of(parse_canvas(item["canvas"])) for n, item in tables["item"].items()}
    for rating in tables["rating"].values():
        assignment = tables["assignment"][rating["assignment_id"]]
        scored_as = rubrics[assignment["item_id"]] if study["kind"] == "rubric" else None
        counts = assignment["state"] == "rated" and assignment["revision"] == rating["revision"]
        both = rating["first_scores"], rating["second_scores"]
        if scored_as == FREE_TEXT_MOVE and both == (None, None):
            continue
        try:
            if not scored_as and both != (None, None):
                raise InputError("its pair is rated by preference only, and takes no scores.")
            if scored_as and counts:
                for scores in both:
                    _check_gates(scored_as, scores)
                if scored_as[0] == "L2":
                    check_conflict(assignment["conflict"])
        except InputError as error:
            raise InputError(f"rating {rating['id']}: {error}") from error


def _check_judgements(tables: _Tables) -> None:
    [study] = tables["study"].values()
    seen = set()
    for row in tables["judgement"].values():
        rater, item = tables["rater"][row["rater_id"]], tables["item"][row["item_id"]]
        output = tables["output"].get(row["output_id"])
        by_rubric = study["kind"] == "rubric" and (rater["details"] or {}).get("format") == "rubric"
        scored_as = rubric_of(parse_canvas(item["canvas"])) if by_rubric else None
        if scored_as == FREE_TEXT_MOVE and OVERALL_SCORE in (row["scores"] or {}):
            scored_as = None
        fits = output["item_id"] == item["id"] if output else scored_as == ("L2", None)
        which = rater["id"], item["id"], row["output_id"], row["run"]
        try:
            if rater["kind"] != "judge" or item["role"] != "study" or not fits or which in seen:
                raise InputError("it repeats another, or its judge, item and output do not fit.")
            if (row["scores"] is None) != bool(row["missing"]):
                raise InputError("it needs either scores or the reason that they are missing.")
            if not row["missing"]:
                if output and scored_as:
                    _check_gates(scored_as, row["scores"])
                else:
                    (check_overall if output else check_conflict)(row["scores"])
        except InputError as error:
            raise InputError(f"judgement {row['id']}: {error}") from error
        seen.add(which)


def _check_gates(scored_as: tuple[Level, str | None], scores: Any) -> None:
    if not check_scores(*scored_as, scores).items() >= scores.items():
        raise InputError("its scores break the gate or the cap rule.")
