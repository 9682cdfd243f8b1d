"""Read a study's records from the store."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
from ..rubric import OVERALL_SCORE, Criterion
from ..storage.rows import count_rows
from ..storage.schema import (
    Assignment,
    Event,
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
from .lifecycle import find_study, study_rubric, system_labels, systems_of

# The first and the last id of the items to read.
_Span = tuple[int, int]

_OPPOSITE: dict[Any, Any] = {"first": "second", "second": "first"}
_OPPOSITE |= {same: same for same in ("tie", "both_bad", None)}


def load_records(home: Path, study: str | None = None) -> StudyRecords:
    """`study` may be left out where there is only one. Otherwise InputError lists them."""
    with Store(home) as store, store.read() as session:
        return study_records(session, find_study(session, study))


def records_in_parts(
    session: Session, study: Study, items_each: int = 2000
) -> Iterator[StudyRecords]:
    """The records of one run of items after another, so that no large study is held whole."""
    of_study = select(StudyItem.id).filter_by(study_id=study.id, role="study")
    ids = session.exec(of_study.order_by(col(StudyItem.id))).all()
    for start in range(0, len(ids), items_each):
        yield study_records(session, study, (ids[start], ids[start : start + items_each][-1]))


def study_records(session: Session, study: Study, span: _Span = (0, 2**31 - 1)) -> StudyRecords:
    systems = system_labels(session, study)
    everyone = select(Rater).where(Rater.study_id == study.id).order_by(col(Rater.id))
    raters, erased = {}, []
    for rater in session.exec(everyone):
        if rater.erased_at:
            erased.append(bool(study.unblinded_at and rater.erased_at > study.unblinded_at))
        else:
            raters[rater.id] = _rater_record(rater)
    pairs = {pair.id: (pair, turned) for pair, turned in _pairs(session, study, systems, span)}
    paired = tuple(pair for pair, _ in pairs.values())
    judgements = tuple(_judgements(session, study, raters, span))
    items = select(StudyItem.key, StudyItem.extra).filter_by(study_id=study.id, role="study")
    items = items.where(col(StudyItem.id).between(*span)).order_by(col(StudyItem.id))
    by_role = select(StudyItem.role, func.count()).where(StudyItem.study_id == study.id)
    roles = dict(session.exec(by_role.group_by(StudyItem.role)).all())
    seeds = {system.id: system.seeds for system in systems_of(session, study)}
    return StudyRecords(
        name=study.name,
        kind=study.kind,
        systems=tuple(systems.values()),
        unblinded=study.unblinded_at is not None,
        raters=tuple(raters.values()),
        pairs=paired,
        ratings=(
            *_ratings(session, study, raters, pairs, span),
            *judge_ratings(paired, judgements),
        ),
        judgements=judgements,
        erased_raters=len(erased),
        erased_after_unblinding=sum(erased),
        descriptions=_descriptions(session, systems) if study.unblinded_at else {},
        design=study.design,
        rubric=study_rubric(study),
        raters_per_pair=study.raters_per_pair,
        pairs_per_item=study.pairs_per_item,
        meetings=study.meetings,
        seeds={label: seeds[id_] for id_, label in systems.items()},
        item_fields={key: dict(extra or {}) for key, extra in session.exec(items)},
        instructions=study.instructions,
        practice=roles.get("practice", 0),
        checks=roles.get("check", 0),
        practice_pass=study.practice_pass,
        check_pass=study.check_pass,
        sampling=study.sampling,
        dropped_pairs=count_rows(session, Pair, Pair.study_id == study.id, Pair.dropped),
        logged=frozenset(session.exec(select(Event.kind).filter_by(study_id=study.id))),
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
    failure = rater.screened_out if rater.stopped else ""
    return RaterRecord(rater.id, rater.label, rater.kind, rater.excluded, *late, failure)


def _pairs(
    session: Session, study: Study, systems: dict[int, str], span: _Span
) -> Iterator[tuple[PairRecord, bool]]:
    """Each pair, and whether it was turned round to follow the order of `systems`."""
    first, second = aliased(Output), aliased(Output)
    outputs: list[Any] = [
        column
        for o in (first, second)
        for column in (o.id, o.system_id, func.length(o.text), o.draw)
    ]
    query = select_columns(
        col(Pair.id),
        col(Pair.item_id),
        col(StudyItem.key),
        col(StudyItem.canvas),
        col(first.text) == second.text,
        col(first.marks).is_not(None) & col(second.marks).is_not(None),
        col(Pair.sample),
        col(Pair.extra_raters),
        *outputs,
    ).where(
        col(Pair.study_id) == study.id,
        col(Pair.item_id).between(*span),
        ~col(Pair.dropped),
        col(StudyItem.id) == Pair.item_id,
        col(StudyItem.role) == "study",
        col(first.id) == Pair.first_id,
        col(second.id) == Pair.second_id,
    )
    order, rubric = {id_: place for place, id_ in enumerate(systems)}, study_rubric(study)
    skips = with_current_rating(Assignment.item_id).join(
        Rater, col(Rater.id) == Assignment.rater_id
    )
    skips = skips.where(Assignment.state == "skipped", Rating.flagged, ~col(Rater.excluded))
    flagged = set(session.connection().execute(skips.where(Rater.study_id == study.id)).scalars())
    for row in session.connection().execute(query.order_by(col(Pair.id))):
        pair_id, item_id, item, canvas, same_text, marked, sample, extra, *both = row
        turned = order[both[1]] > order[both[5]]
        sides = (both[4:], both[:4]) if turned else (both[:4], both[4:])
        one, other = (OutputRecord(id_, systems[system], *rest) for id_, system, *rest in sides)
        level, move = rubric.level_and_move(canvas)
        mixes = rubric.sheet_for(canvas) is not rubric.sheet(level, move)
        traits = same_text and one != other, marked, item_id in flagged, sample, extra, mixes
        yield PairRecord(pair_id, item, level, move, one, other, *traits, rubric), turned


def _ratings(
    session: Session,
    study: Study,
    raters: dict[int, RaterRecord],
    pairs: dict[int, tuple[PairRecord, bool]],
    span: _Span,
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
        Rating.aspects,
    ).join(Rater, col(Rater.id) == Assignment.rater_id)
    query = query.where(Rater.study_id == study.id, Assignment.state == "rated")
    query = query.where(col(Assignment.item_id).between(*span))
    seated = Counter[int]()
    for row in session.connection().execute(query.order_by(Assignment.id)):
        pair_id, rater_id, on_left, conflict, choice, first, second, flagged, seconds, aspects = row
        if pair_id not in pairs:  # a practice pair or an attention check
            continue
        pair, turned = pairs[pair_id]
        sheet, aspects = pair.sheet, aspects or {}
        if turned:
            first, second = second, first
            on_left, choice = on_left if on_left is None else not on_left, _OPPOSITE[choice]
            aspects = {key: _OPPOSITE[chosen] for key, chosen in aspects.items()}
        counts = not raters[rater_id].excluded
        seated[pair_id] += counts
        further = bool(pair.extra_raters) and seated[pair_id] > study.raters_per_pair
        answered = [first, second][: len(pair.outputs)] if first and sheet.questions else []
        yield RatingRecord(
            pair,
            raters[rater_id],
            None if pair.single else on_left,
            choice,
            _in_order(first, sheet.criteria),
            _in_order(second, sheet.criteria),
            _in_order(conflict, sheet.conflict),
            flagged,
            seconds,
            answers=tuple(_picked(side, sheet.questions) for side in answered),
            aspects=aspects,
            adjudicates=counts and further,
        )


def _judgements(
    session: Session, study: Study, raters: dict[int, RaterRecord], span: _Span
) -> Iterator[JudgementRecord]:
    columns: list[Any] = [Judgement.rater_id, StudyItem.key, Judgement.output_id, Judgement.run]
    columns += [Judgement.scores, Judgement.missing, StudyItem.canvas]
    query: Any = select_columns(*columns).where(
        col(StudyItem.id) == Judgement.item_id,
        col(StudyItem.study_id) == study.id,
        col(StudyItem.id).between(*span),
    )
    rubric = study_rubric(study)
    # Sorted here, since the two engines order text and nulls differently.
    rows = sorted(session.connection().execute(query), key=lambda r: (r[0], r[1], r[2] or 0, r[3]))
    for rater, item, output, run, scores, missing, canvas in rows:
        sheet, scores = rubric.sheet_for(canvas), scores or {}
        overall = OVERALL_SCORE in scores
        asked = sheet.conflict if output is None else sheet.criteria
        points = (scores[OVERALL_SCORE],) if overall else _in_order(scores, asked)
        answers = _picked(scores, sheet.questions + sheet.aspects)
        yield JudgementRecord(raters[rater], item, output, run, points, missing, overall, answers)


def _in_order(
    scores: Mapping[str, float] | None, asked: Sequence[Criterion]
) -> tuple[float, ...] | None:
    return tuple([scores[criterion.key] for criterion in asked]) if scores and asked else None


def _picked(scores: Mapping[str, float], asked: Sequence[Criterion]) -> dict[str, float]:
    return {criterion.key: scores[criterion.key] for criterion in asked if criterion.key in scores}
