"""Pass marks: which practice pairs and checks a rater got right, and when that stops them."""

from collections import defaultdict
from typing import Any

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from ...records import Failure
from ...rubric import Sheet
from ...storage.rows import count_rows
from ...storage.schema import Assignment, Pair, Rater, Rating, Role, Study, StudyItem
from ..lifecycle import log_event, study_rubric
from ..pair_queue import recount

# Of a criterion's range: how far a single output's score may be from the one expected.
TOLERANCE = 0.25


def screen(session: Session, study: Study, rater: Rater, finished: bool = False) -> bool:
    """Exclude the rater once a pass mark is out of their reach. Returns whether they are stopped.

    A skip can be undone, so it is a miss only when they have `finished`. A rater is screened out
    once: if the experimenter includes them again, that stands.
    """
    marks: list[tuple[Role, Failure, int]] = [
        ("practice", "practice", study.practice_pass),
        ("check", "checks", study.check_pass),
    ]
    for role, failure, mark in marks:
        if not mark or rater.screened_out:
            continue
        outcomes = _outcomes(session, study, role, Assignment.rater_id == rater.id)[rater.id]
        misses = outcomes.count(False) + (outcomes.count(None) if finished else 0)
        total = count_rows(
            session, StudyItem, StudyItem.study_id == study.id, StudyItem.role == role
        )
        if total - misses < mark:
            rater.screened_out, rater.excluded = failure, True
            session.add(rater)
            theirs = select(Assignment.pair_id).where(Assignment.rater_id == rater.id)
            recount(session, study, col(Pair.id).in_(theirs))
            log_event(session, study, "screened_out", rater.label)
    return rater.stopped


def exercise_results(session: Session, study: Study, role: Role) -> dict[int, dict[str, int]]:
    """By rater. A skipped exercise is seen, and not passed."""
    found = _outcomes(session, study, role).items()
    return {rater: {"passed": each.count(True), "seen": len(each)} for rater, each in found}


def _outcomes(
    session: Session, study: Study, role: Role, *conditions: Any
) -> dict[int, list[bool | None]]:
    """By rater: whether their first answer to each exercise was right, or None for a skip."""
    session.flush()
    columns: list[Any] = [Assignment.rater_id, Assignment.item_id, Rating.choice]
    columns += [Rating.first_scores, StudyItem.answer, StudyItem.expected, StudyItem.canvas]
    query = select_columns(*columns).where(
        col(StudyItem.study_id) == study.id,
        col(StudyItem.role) == role,
        col(Assignment.item_id) == StudyItem.id,
        col(Rating.assignment_id) == Assignment.id,
        *conditions,
    )
    first: dict[tuple[int, int], bool | None] = {}
    for row in session.connection().execute(query.order_by(col(Rating.revision))):
        if first.get(which := (row.rater_id, row.item_id)) is None:
            first[which] = _is_right(row, study_rubric(study).sheet_for(row.canvas))
    outcomes = defaultdict(list)
    for (rater, _), outcome in first.items():
        outcomes[rater].append(outcome)
    return outcomes


def _is_right(row: Any, sheet: Sheet) -> bool | None:
    """A pair goes by its choice, and a single output by its scores."""
    if row.answer:
        return row.choice and row.choice == row.answer
    if not row.first_scores:
        return None
    expected = (row.expected or {}).get("first", {})
    return all(
        abs(row.first_scores[c.key] - expected[c.key]) <= TOLERANCE * (c.points - c.least)
        for c in sheet.criteria + sheet.questions
        if c.key in expected
    )
