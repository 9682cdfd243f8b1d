"""Store ratings that were made elsewhere, as if their raters had made them here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from ...engine.common.datafiles import Columns, located
from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ..rating.raters import PSEUDONYM, free_labels, taken_names
from ..storage.rows import insert_rows
from ..storage.schema import Assignment, Pair, Rater, Rating, Study, now
from ..storage.store import Store
from ..study.lifecycle import find_study, log_event, study_rubric
from ..study.loading import with_current_rating
from ..study.pair_queue import recount
from .cell_values import name_key
from .rating_entries import Entry, EntryReader
from .rating_rows import read_rating_rows
from .rating_targets import Targets

_ANSWERS = ("choice", "first_scores", "second_scores", "aspects")


@dataclass(frozen=True)
class Imported:
    """`present` counts ratings that an earlier import stored. `left_out` has rows by reason."""

    ratings: int
    raters: int
    present: int
    left_out: dict[str, list[int]]
    dry_run: bool = False

    def __str__(self) -> str:
        verb = "Would import" if self.dry_run else "Imported"
        lines = [f"{verb} {plural(self.ratings, 'rating')} by {plural(self.raters, 'rater')}."]
        lines += [f"Already in the study: {self.present}."] * bool(self.present)
        return " ".join(lines + _left_out(self.left_out))


def import_ratings(
    store: Store,
    name: str | None,
    path: Path,
    columns: Columns | None = None,
    *,
    tasks: Path | None = None,
    scripted: bool = False,
    dry_run: bool = False,
) -> Imported:
    """Stores all of the file's ratings or none. `tasks` is the file that the platform was given."""
    with store.read() as session:
        study = find_study(session, name)
        targets = Targets(session, study)
    if not targets.pairs:
        raise InputError(f"{study.name} has no outputs yet. Import once they are generated.")
    single = study.design == "single"
    rows = read_rating_rows(path, study_rubric(study), single, columns or {}, tasks)
    reader = EntryReader(path, rows, targets, single)
    entries = [replace(entry, scripted=entry.scripted or scripted) for entry in reader.entries()]
    if not entries:
        reasons = " ".join(_left_out(reader.left_out))
        raise InputError(f"{path} has no rating that fits {study.name}. {reasons}")
    with store.read() if dry_run else store.write() as session:
        study = find_study(session, study.name)
        raters = _raters_for(session, study, path, entries)
        fresh = _not_yet_stored(session, study, path, entries, raters)
        if fresh and not dry_run:
            _store(session, study, fresh, raters)
    count = len({name_key(entry.rater) for entry in fresh})
    return Imported(len(fresh), count, len(entries) - len(fresh), dict(reader.left_out), dry_run)


def _left_out(rows: dict[str, list[int]]) -> list[str]:
    return [f"Left out {why}: {len(of)}, from row {min(of)}." for why, of in rows.items()]


def _raters_for(
    session: Session, study: Study, path: Path, entries: Sequence[Entry]
) -> dict[str, Rater]:
    """By the key of their name in the file, which is kept as their participant id."""
    present = session.exec(select(Rater).where(Rater.study_id == study.id)).all()
    raters = {name_key(r.known_as): r for r in present if r.name or r.participant}
    new = {name_key(e.rater): e for e in reversed(entries) if name_key(e.rater) not in raters}
    taken = taken_names(session, study, adding=len(new))
    own_labels = {key for key in new if PSEUDONYM.fullmatch(key) and key not in taken}
    labels = free_labels(taken | own_labels)
    for key, entry in sorted(new.items(), key=lambda found: found[1].row):
        raters[key] = Rater(
            study_id=study.id,
            label=key if key in own_labels else next(labels),
            kind="scripted" if entry.scripted else "person",
            participant=entry.rater,
            started_at=now(),
            excluded_at_unblinding=False if study.unblinded_at else None,
        )
    for entry in entries:
        with located(path, entry.row):
            if entry.scripted and raters[name_key(entry.rater)].kind == "person":
                raise InputError(f"{entry.rater!r} is a person in this study. Use another name.")
    return raters


def _not_yet_stored(
    session: Session, study: Study, path: Path, entries: Sequence[Entry], raters: dict[str, Rater]
) -> list[Entry]:
    """A file that has grown can be imported again. A stored rating is never replaced."""
    ours = col(Assignment.rater_id).in_(select(Rater.id).where(Rater.study_id == study.id))
    keys = col(Assignment.rater_id), col(Assignment.pair_id)
    run = session.connection().execute
    stored: dict[Any, Any] = dict.fromkeys(map(tuple, run(select(*keys).where(ours))), ())
    rated = with_current_rating(*keys, *(getattr(Rating, name) for name in _ANSWERS))
    stored |= {row[:2]: row[2:] for row in run(rated.where(ours, Assignment.state == "rated"))}
    fresh = []
    for entry in entries:
        earlier = stored.get((raters[name_key(entry.rater)].id, entry.target.pair))
        if earlier is None:
            fresh.append(entry)
        elif earlier != tuple(getattr(entry, name) for name in _ANSWERS):
            with located(path, entry.row):
                raise InputError(
                    f"the study has other answers by {entry.rater!r} for this. If it is someone "
                    "else, rename them in the file. To replace their work, erase the rater first."
                )
    return fresh


def _store(session: Session, study: Study, entries: list[Entry], raters: dict[str, Rater]) -> None:
    session.add_all(raters.values())
    session.flush()
    assignments = (
        {"rater_id": raters[name_key(entry.rater)].id, "state": "rated", "revision": 1}
        | {"item_id": entry.target.item, "pair_id": entry.target.pair}
        | {"first_on_left": entry.first_on_left, "conflict": entry.conflict}
        for entry in entries
    )
    ratings = (
        {"assignment_id": number, "revision": 1}
        | {name: getattr(entry, name) for name in (*_ANSWERS, "flagged", "comment", "seconds")}
        for number, entry in zip(
            insert_rows(session, Assignment, assignments), entries, strict=True
        )
    )
    insert_rows(session, Rating, ratings)
    recount(session, study, col(Pair.study_id) == study.id)
    log_event(session, study, "imported_ratings", len(entries))
