"""Whether there is work for a newcomer, and how long it takes, before they spend time on it."""

import math
from statistics import fmean, median
from typing import Any

from sqlalchemy import exists, func
from sqlmodel import Session, col, select

from ..storage.rows import count_rows
from ..storage.schema import Assignment, Pair, Rater, Rating, Study, StudyItem, now
from ..study.design.preview import seconds_for
from ..study.lifecycle import study_rubric
from ..study.loading import with_current_rating
from ..study.pair_queue import awaiting_outputs, most_pairs
from .assignment import LEASE, abandoned
from .plain_rows import change

# The study's own pace is used once it has this many ratings.
_ENOUGH_TIMES = 10
_SAMPLE = 200


def admit(session: Session, study: Study, rater: Rater) -> bool:
    """Let in one who has not begun, if there is work. Later comers cannot take their place."""
    if rater.admitted_at and rater.admitted_at > now() - LEASE:
        return True
    if rater.excluded or not _pairs_on_offer(session, study, rater):
        return False
    change(session, rater, admitted_at=now())
    return True


def work_on_offer(
    session: Session, study: Study, rater: Rater | None = None
) -> dict[str, Any] | None:
    """None where there is none. `most` counts attention checks like any other pair."""
    if study.closed_at or not (pairs := _pairs_on_offer(session, study, rater)):
        return None
    practice, checks = (
        count_rows(session, StudyItem, StudyItem.study_id == study.id, StudyItem.role == role)
        for role in ("practice", "check")
    )
    most = min(pairs + checks, study.pairs_per_rater or pairs + checks)
    return {
        "most": most,
        "practice": practice,
        "minutes": 1 + math.ceil((most + practice) * _seconds_each(session, study) / 60),
        "single": study.design == "single",
        "pass_marks": bool(study.practice_pass or study.check_pass),
    }


def _pairs_on_offer(session: Session, study: Study, rater: Rater | None) -> int:
    if session.exec(awaiting_outputs(study).limit(1)).first():
        return most_pairs(session, study)
    wanting = select(func.count(), func.coalesce(func.sum(Pair.wanted), 0))
    pairs, places = session.exec(wanting.where(Pair.study_id == study.id, Pair.wanted > 0)).one()
    left = count_rows(session, Assignment, abandoned(study))
    if places + left <= _on_their_way(session, study, rater):
        return 0
    return min(pairs + left, most_pairs(session, study))


def _on_their_way(session: Session, study: Study, but: Rater | None) -> int:
    """The raters who were let in, and are still at the instructions or at practice."""
    arrived = exists().where(
        col(Assignment.rater_id) == Rater.id,
        col(StudyItem.id) == Assignment.item_id,
        col(StudyItem.role) == "study",
    )
    lately = col(Rater.admitted_at) > now() - LEASE
    others = (Rater.study_id == study.id, Rater.id != (but and but.id), ~col(Rater.excluded))
    return count_rows(session, Rater, *others, lately, ~arrived)


def _seconds_each(session: Session, study: Study) -> float:
    timed = with_current_rating(Rating.seconds).join(Rater, col(Rater.id) == Assignment.rater_id)
    timed = timed.where(Rater.study_id == study.id, Rater.kind == "person", ~col(Rater.excluded))
    timed = timed.where(Assignment.state == "rated", Rating.seconds > 0).limit(_SAMPLE)
    if len(times := session.connection().execute(timed).scalars().all()) >= _ENOUGH_TIMES:
        return median(times)
    canvases = select(StudyItem.canvas).where(StudyItem.study_id == study.id).limit(_SAMPLE)
    sheets = map(study_rubric(study).sheet_for, session.exec(canvases))
    return fmean(seconds_for(sheet, 1 if study.design == "single" else 2) for sheet in sheets)
