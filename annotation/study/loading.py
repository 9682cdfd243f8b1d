"""Read a study's records from the store."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import func
from sqlalchemy import select as select_columns
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from ...engine.system_specs import describe_system
from ..judge_ratings import judge_ratings
from ..records import (
    JudgementRecord,
    OutputRecord,
    PairRecord,
    RaterRecord,
    RatingRecord,
    StudyRecords,
)
from ..rubric import META_COMMENTARY, conflict_criteria, criteria, level_and_move
from ..storage.schema import (
    Assignment,
    Judgement,
    Output,
    Pair,
    Rater,
    Rating,
    Study,
    StudyItem,
    System,
)
from ..storage.store import Store
from .lifecycle import find_study, system_labels


def load_records(home: Path, study: str | None = None) -> StudyRecords:
    """`study` may be left out where there is only one. Otherwise InputError lists them."""
    with Store(home) as store, store.read() as session:
        return study_records(session, find_study(session, study))


def study_records(session: Session, study: Study) -> StudyRecords:
    systems = system_labels(session, study)
    everyone = select(Rater).where(Rater.study_id == study.id).order_by(col(Rater.id))
    raters, erased = {}, []
    for rater in session.exec(everyone):
        if rater.erased_at:
            erased.append(bool(study.unblinded_at and rater.erased_at > study.unblinded_at))
        else:
            raters[rater.id] = _rater_record(rater)
    pairs = {pair.id: (pair, turned) for pair, turned in _pairs(session, study, systems)}
    paired = tuple(pair for pair, _ in pairs.values())
    judgements = tuple(_judgements(session, study, raters))
    return StudyRecords(
        name=study.name,
        kind=study.kind,
        systems=tuple(systems.values()),
        unblinded=study.unblinded_at is not None,
        raters=tuple(raters.values()),
        pairs=paired,
        ratings=(*_ratings(session, study, raters, pairs), *judge_ratings(paired, judgements)),
        judgements=judgements,
        erased_raters=len(erased),
        erased_after_unblinding=sum(erased),
        descriptions=_descriptions(session, systems) if study.unblinded_at else {},
    )


def with_current_rating(*columns: Any) -> Any:
    """A query over assignments, each with the latest version of its rating or skip."""
    current = (col(Rating.assignment_id) == Assignment.id) & (
        col(Rating.revision) == Assignment.revision
    )
    return select_columns(*columns).select_from(Assignment).join(Rating, current)


def _descriptions(session: Session, names: dict[int, str]) -> dict[str, str]:
    stored = {name: session.get_one(System, id_).provenance for id_, name in names.items()}
    return {name: describe_system(found) for name, found in stored.items() if found}


def _rater_record(rater: Rater) -> RaterRecord:
    changed = rater.excluded_at_unblinding not in (None, rater.excluded)
    late = changed and rater.excluded, changed and not rater.excluded
    return RaterRecord(rater.id, rater.label, rater.kind, rater.excluded, *late)


def _pairs(
    session: Session, study: Study, systems: dict[int, str]
) -> Iterator[tuple[PairRecord, bool]]:
    """Each pair, and whether it was turned round to follow the order of `systems`."""
    first, second = aliased(Output), aliased(Output)
    outputs: list[Any] = [
        column for o in (first, second) for column in (o.id, o.system_id, func.length(o.text))
    ]
    query = select_columns(
        col(Pair.id),
        col(Pair.item_id),
        col(StudyItem.key),
        col(StudyItem.canvas),
        col(first.text) == second.text,
        col(first.marks).is_not(None) & col(second.marks).is_not(None),
        col(Pair.sample),
        *outputs,
    ).where(
        col(Pair.study_id) == study.id,
        col(StudyItem.id) == Pair.item_id,
        col(StudyItem.role) == "study",
        col(first.id) == Pair.first_id,
        col(second.id) == Pair.second_id,
    )
    order = list(systems)
    skips = with_current_rating(Assignment.item_id).join(
        Rater, col(Rater.id) == Assignment.rater_id
    )
    skips = skips.where(Assignment.state == "skipped", Rating.flagged, ~col(Rater.excluded))
    flagged = set(session.connection().execute(skips.where(Rater.study_id == study.id)).scalars())
    for row in session.connection().execute(query.order_by(col(Pair.id))):
        pair_id, item_id, item, canvas, identical, marked, sample, *both = row
        turned = order.index(both[1]) > order.index(both[4])
        sides = (both[3:], both[:3]) if turned else (both[:3], both[3:])
        one, other = (OutputRecord(id_, systems[system], size) for id_, system, size in sides)
        level, move = level_and_move(canvas)
        traits = identical, marked, item_id in flagged, sample
        yield PairRecord(pair_id, item, level, move, one, other, *traits), turned


def _ratings(
    session: Session,
    study: Study,
    raters: dict[int, RaterRecord],
    pairs: dict[int, tuple[PairRecord, bool]],
) -> Iterator[RatingRecord]:
    query = with_current_rating(
        Assignment.pair_id,
        Assignment.rater_id,
        Assignment.first_on_left,
        Assignment.conflict,
        Rating.choice,
        Rating.first_scores,
        Rating.second_scores,
        Rating.flagged,
        Rating.seconds,
    ).join(Rater, col(Rater.id) == Assignment.rater_id)
    query = query.where(Rater.study_id == study.id, Assignment.state == "rated")
    conflict_keys = [criterion.key for criterion in conflict_criteria()]
    keys = cache(lambda level: [criterion.key for criterion in criteria(level)])
    opposite = {"first": "second", "second": "first"}
    for row in session.connection().execute(query.order_by(Assignment.id)):
        pair_id, rater_id, on_left, conflict, choice, first, second, flagged, seconds = row
        if pair_id not in pairs:  # a practice pair or an attention check
            continue
        pair, turned = pairs[pair_id]
        if turned:
            first, second = second, first
            on_left, choice = not on_left, opposite.get(choice, choice)
        yield RatingRecord(
            pair,
            raters[rater_id],
            on_left,
            choice,
            first and tuple(map(first.__getitem__, keys(pair.level))),
            second and tuple(map(second.__getitem__, keys(pair.level))),
            conflict and tuple(map(conflict.__getitem__, conflict_keys)),
            flagged,
            seconds,
        )


def _judgements(
    session: Session, study: Study, raters: dict[int, RaterRecord]
) -> Iterator[JudgementRecord]:
    columns: list[Any] = [Judgement.rater_id, StudyItem.key, Judgement.output_id, Judgement.run]
    query: Any = select_columns(*columns, col(Judgement.scores), col(Judgement.missing)).where(
        col(StudyItem.id) == Judgement.item_id, col(StudyItem.study_id) == study.id
    )
    # Sorted here, since the two engines order text and nulls differently.
    rows = sorted(session.connection().execute(query), key=lambda r: (r[0], r[1], r[2] or 0, r[3]))
    for rater, item, output, run, scores, missing in rows:
        # Criteria are in the order of their keys.
        points = scores and tuple(scores[key] for key in sorted(scores) if key != META_COMMENTARY)
        yield JudgementRecord(raters[rater], item, output, run, points, missing)
