"""Write a study to a folder: one sheet of ratings to analyse, and the tables to import back."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...engine.common.errors import InputError
from ..rubric import META_COMMENTARY, OVERALL_SCORE, conflict_criteria, criteria, level_and_move
from ..storage.rows import RowValues, Tables, references_of, study_rows
from ..storage.schema import Study
from ..storage.store import Store
from ..storage.upgrades import SCHEMA_VERSION
from ..study.lifecycle import find_study
from .table_files import MANIFEST, ExportFormat, columns_of, write_rows

# What would tell a system from its code, or let the Compare tab reproduce an output.
_TELLING = {
    "system": ("recipe", "provenance"),
    "item": ("seed",),
    "output": ("seed", "segments", "token_ids", "details"),
}
_STAGING = ".unfinished-export-"
_SCORE_KEYS = [*(criterion.key for criterion in criteria("L1-embed")), META_COMMENTARY]
_SHEET_COLUMNS = [
    *("item", "level", "move", "rater", "rater_kind", "excluded", "system_a", "system_b"),
    *("choice", "winner", "flagged", "comment", "seconds", "revision", "rated_at", "sample"),
    *(criterion.key for criterion in conflict_criteria()),
    *(f"{side}_{key}" for side in "ab" for key in _SCORE_KEYS),
    *("prompt", "canvas", "text_a", "text_b"),
]
_JUDGED_COLUMNS = [
    *("item", "level", "move", "rater", "excluded", "system", "run", "missing", "comment"),
    *(criterion.key for criterion in conflict_criteria()),
    *(*_SCORE_KEYS, OVERALL_SCORE, "prompt", "canvas", "text"),
]


def export_study(store: Store, name: str | None, folder: Path, format: ExportFormat) -> Study:
    """The folder appears whole or not at all. Until unblinding, systems are codes."""
    with store.read() as session:
        study = find_study(session, name)
        tables = study_rows(session, study.id)
    _renumber(tables)
    if not study.unblinded_at:
        _blind(tables)
    counts = {table: len(rows) for table, rows in tables.items()}
    tables["study"][0] |= {"schema_version": SCHEMA_VERSION, "row_counts": counts}
    with staged(folder) as staging:
        (staging / "tables").mkdir()
        write_rows(staging / f"ratings.{format}", _SHEET_COLUMNS, _sheet(tables))
        if tables["judgement"]:
            write_rows(staging / f"judgements.{format}", _JUDGED_COLUMNS, _judged_sheet(tables))
        for table, rows in tables.items():
            columns = columns_of(table) + (MANIFEST if table == "study" else [])
            write_rows(staging / "tables" / f"{table}.{format}", [c.name for c in columns], rows)
    return study


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to write. Its files reach the folder only if the block succeeds."""
    leftovers = list(folder.glob(f"{_STAGING}*"))  # of an export that was killed
    if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - set(leftovers)):
        raise InputError(f"{folder} already exists. Name a new or empty folder.")
    for leftover in leftovers:
        shutil.rmtree(leftover)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as scratch:
        yield Path(scratch)
        for written in list(Path(scratch).iterdir()):
            shutil.move(written, folder)


def _renumber(tables: Tables) -> None:
    """From 1, so that an id tells nothing of when its row was made."""
    tables["output"].sort(key=lambda output: (output["item_id"], output["system_id"] or 0))
    numbers: dict[str, dict[int, int]] = {}
    for table, rows in tables.items():
        numbers[table] = {row["id"]: number for number, row in enumerate(rows, 1)}
        for column, target in {"id": table, **references_of(table)}.items():
            for row in rows:
                row[column] = row[column] and numbers[target][row[column]]


def _blind(tables: Tables) -> None:
    for table, columns in _TELLING.items():
        for row in tables[table]:
            row |= dict.fromkeys(columns)
    for position, system in enumerate(tables["system"]):
        system |= {"name": system["code"], "position": position}
    for output in tables["output"]:
        output["self_naming"] = output["self_naming"] and "yes"


def _sheet(tables: Tables) -> Iterator[RowValues]:
    """One row for each current rating of a study pair, with A and B as that rater saw them."""

    def row(table: str, number: int) -> RowValues:
        return tables[table][number - 1]

    for rating in tables["rating"]:
        assignment = row("assignment", rating["assignment_id"])
        item, pair = row("item", assignment["item_id"]), row("pair", assignment["pair_id"])
        current = assignment["state"] == "rated" and assignment["revision"] == rating["revision"]
        if not current or item["role"] != "study":
            continue
        line = {**rating, **(assignment["conflict"] or {}), "rated_at": rating["created_at"]}
        line |= _about(item, row("rater", assignment["rater_id"])) | {"sample": pair["sample"]}
        order = ("first", "second") if assignment["first_on_left"] else ("second", "first")
        for side, which in zip("ab", order, strict=True):
            output = row("output", pair[f"{which}_id"])
            system = row("system", output["system_id"])["name"]
            scores = rating[f"{which}_scores"] or {}
            line |= {f"system_{side}": system, f"text_{side}": output["text"]}
            line |= {f"{side}_{key}": score for key, score in scores.items()}
            if rating["choice"] == which:
                line |= {"choice": side.upper(), "winner": system}
        yield line


def _judged_sheet(tables: Tables) -> Iterator[RowValues]:
    """One row for each run of a judge on an output, or on an item's ConflictScore."""
    for judged in tables["judgement"]:
        line = judged | (judged["scores"] or {})
        line |= _about(*(tables[table][judged[f"{table}_id"] - 1] for table in ("item", "rater")))
        if judged["output_id"]:
            output = tables["output"][judged["output_id"] - 1]
            system = tables["system"][output["system_id"] - 1]
            line |= {"system": system["name"], "text": output["text"]}
        yield line


def _about(item: RowValues, rater: RowValues) -> RowValues:
    level, move = level_and_move(item["canvas"])
    return {
        **{"item": item["key"], "prompt": item["prompt"], "canvas": item["canvas"]},
        **{"level": level, "move": move},
        **{"rater": rater["label"], "rater_kind": rater["kind"], "excluded": rater["excluded"]},
    }
