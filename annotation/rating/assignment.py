"""Which pair a rater gets next, and on which sides.

The statements are built once, because they run for every submit while others wait their turn.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from random import Random
from typing import Any, get_args

from sqlalchemy import Integer, bindparam, cast, exists, func, insert, select, update
from sqlmodel import Session, col

from ..records import Sample
from ..storage.schema import Assignment, Pair, Rater, Study, StudyItem, now
from ..study.pair_queue import recount, recount_pair
from ..study.system_notation import SEED_RANGE

LEASE = timedelta(minutes=30)
MAX_SIDE_LEAN = 2
MAX_CHECK_SPACING = 10

_assignment, _pair, _item = (table.__table__.c for table in (Assignment, Pair, StudyItem))
_mine = _assignment.rater_id == bindparam("rater")
_unseen = ~exists().where(_mine, _assignment.item_id == _pair.item_id)
_offer = select(_pair.id, _pair.item_id, _pair.matchup)

_TRAIL = (
    select(
        _assignment.state,
        _item.role,
        _pair.matchup,
        func.count().label("size"),
        func.sum(cast(_assignment.first_on_left, Integer)).label("first_on_left"),
        func.max(_assignment.id).label("latest"),
    )
    .where(_mine, _pair.id == _assignment.pair_id, _item.id == _assignment.item_id)
    .group_by(_assignment.state, _item.role, _pair.matchup)
)
_EXERCISES = (
    _offer.add_columns(_item.role, _unseen.label("unseen"))
    .where(_item.study_id == bindparam("study"), _pair.item_id == _item.id)
    .where((_item.role == "practice") | (_item.role == "check"))
    .order_by(_pair.id)
)
# Started pairs come first, so that a study stopped early still has overlap to measure.
_NEXT = (
    _offer.add_columns(_pair.wanted)
    .where(_pair.study_id == bindparam("study"), _pair.wanted > 0, _unseen)
    .where(_pair.sample == bindparam("sample"))
    .order_by(_pair.wanted, _pair.shuffle)
    .limit(1)
)
_NEXT_FROM = _NEXT.where(_pair.wanted == bindparam("wanted"), _pair.shuffle >= bindparam("start"))
_RESUMABLE = select(_assignment.id, _assignment.pair_id).where(
    _mine, _assignment.state == "lapsed", _pair.id == _assignment.pair_id, _pair.wanted > 0
)
_GIVE = insert(Assignment).returning(_assignment.id)


@dataclass(frozen=True)
class Turn:
    """The assignment to work on, if any. `done` and `most` count checks like any other pair."""

    assignment_id: int | None
    done: int
    most: int
    practice_done: int
    practice_count: int


def take_turn(session: Session, study: Study, rater: Rater) -> Turn:
    """The rater's open assignment, or a new one. Call it in a write transaction."""
    session.flush()
    who = {"study": study.id, "rater": rater.id}
    trail = session.connection().execute(_TRAIL, who).all()
    exercises = session.connection().execute(_EXERCISES, who).all()
    practice = [pair for pair in exercises if pair.role == "practice"]
    checks = [pair for pair in exercises if pair.role == "check"]
    counted = [row for row in trail if row.role != "practice"]
    done = sum(row.size for row in counted if row.state == "rated")
    skipped = sum(row.size for row in counted if row.state == "skipped")

    assignment_id = next((row.latest for row in trail if row.state == "open"), None)
    quota = study.pairs_per_rater or math.inf
    if assignment_id is None and not rater.excluded and done < quota:
        exercise = next((pair for pair in practice if pair.unseen), None)
        if done:  # or a latecomer to a full study could get a check and nothing else
            exercise = exercise or _due_check(study, rater, checks, done + skipped)
        if exercise:
            assignment_id = _give(session, rater, exercise, trail)
        else:
            assignment_id = _take_study_pair(session, study, rater, trail)
    return Turn(
        assignment_id,
        done,
        most=int(min(study.item_count + len(checks) - skipped, quota)),
        practice_done=sum(r.size for r in trail if r.role == "practice" and r.state != "open"),
        practice_count=len(practice),
    )


def _due_check(study: Study, rater: Rater, checks: list[Any], finished: int) -> Any:
    """One check in each stretch of pairs, at a place that differs from rater to rater."""
    pairs = study.item_count
    if study.pairs_per_rater:
        pairs = min(pairs, study.pairs_per_rater - len(checks))
    for index, check in enumerate(checks):
        if check.unseen:
            spacing = max(1, min(MAX_CHECK_SPACING, pairs // len(checks)))
            place = Random(f"{study.created_at} {rater.label} {index}").randrange(spacing)
            return check if finished >= index * (spacing + 1) + place else None
    return None


def _take_study_pair(
    session: Session, study: Study, rater: Rater, trail: Sequence[Any]
) -> int | None:
    who = {"study": study.id, "rater": rater.id}
    if any(row.state == "lapsed" for row in trail) and (
        resumed := session.connection().execute(_RESUMABLE, who).first()
    ):
        assignment = session.get_one(Assignment, resumed.id)
        assignment.state, assignment.touched_at = "open", now()
        recount_pair(session, study, resumed.pair_id)
        return resumed.id
    for sample in get_args(Sample):
        among = {**who, "sample": sample}
        if pair := session.connection().execute(_NEXT, among).first():
            # From a random place in the queue, or every rater would meet the items in one order.
            among |= {"wanted": pair.wanted, "start": secrets.randbelow(SEED_RANGE)}
            pair = session.connection().execute(_NEXT_FROM, among).first() or pair
            assignment_id = _give(session, rater, pair, trail)
            recount_pair(session, study, pair.id)
            return assignment_id
    # Abandoned work is taken back only now that someone has nothing else to do.
    return _take_study_pair(session, study, rater, trail) if _take_back(session, study) else None


def _take_back(session: Session, study: Study) -> bool:
    in_study = exists().where(
        _pair.id == _assignment.pair_id, _pair.study_id == study.id, _pair.matchup != ""
    )
    abandoned = update(Assignment).where(
        _assignment.state == "open", _assignment.touched_at < now() - LEASE, in_study
    )
    lapsing = abandoned.values(state="lapsed").returning(_assignment.pair_id)
    pair_ids = session.connection().execute(lapsing).scalars().all()
    if pair_ids:
        recount(session, study, col(Pair.id).in_(pair_ids))
    return bool(pair_ids)


def _give(session: Session, rater: Rater, pair: Any, trail: Sequence[Any]) -> int:
    """Sides are a coin toss until they lean too far. Taking turns would be predictable."""
    lean = sum(
        2 * row.first_on_left - row.size
        for row in trail
        if row.state == "rated" and row.matchup == pair.matchup
    )
    first_on_left = lean < 0 if abs(lean) >= MAX_SIDE_LEAN else bool(secrets.randbits(1))
    row = {
        "rater_id": rater.id,
        "item_id": pair.item_id,
        "pair_id": pair.id,
        "first_on_left": first_on_left,
    }
    return session.connection().execute(_GIVE, row).scalar_one()
