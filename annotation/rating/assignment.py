"""Which pair a rater gets next, and on which sides.

The statements are built once, because they run for every submit while others wait their turn.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import product
from random import Random
from typing import Any, get_args

from sqlalchemy import Integer, and_, bindparam, cast, exists, func, insert, select, update
from sqlmodel import Session, col

from ..records import Sample
from ..storage.schema import Assignment, Pair, Rater, State, Study, StudyItem, new_key, now
from ..study.pair_queue import most_pairs, recount, recount_pair
from ..study.system_notation import SEED_RANGE

LEASE = timedelta(minutes=30)
MAX_SIDE_LEAN = 2
MAX_CHECK_SPACING = 10

_assignment, _pair, _item = (table.__table__.c for table in (Assignment, Pair, StudyItem))
_mine = _assignment.rater_id == bindparam("rater")
_of_item = and_(_mine, _assignment.item_id == _pair.item_id)
_unseen = ~exists().where(_of_item)
_offer = select(_pair.id, _pair.item_id, _pair.matchup)

_TRAIL = (
    select(
        _assignment.state,
        _item.role,
        _pair.matchup,
        func.count().label("size"),
        func.sum(cast(_assignment.first_on_left, Integer)).label("first_on_left"),
        func.count(_assignment.draft).label("drafts"),
        func.max(_assignment.key).label("key"),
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
_wanted = (
    _offer.add_columns(_pair.wanted)
    .where(_pair.study_id == bindparam("study"), _pair.wanted > 0)
    .where(_pair.sample == bindparam("sample"))
    .order_by(_pair.wanted, _pair.shuffle)
    .limit(1)
)
_may_meet_again = and_(
    ~exists().where(_of_item, _assignment.pair_id == _pair.id),
    select(func.count()).where(_of_item).scalar_subquery() < bindparam("meetings"),
)
_from_start = and_(_pair.wanted == bindparam("wanted"), _pair.shuffle >= bindparam("start"))
# The head of the queue, and the first from a given place in it.
_OF_NEW_ITEMS, _OF_ANY_ITEM = (
    (_wanted.where(allowed), _wanted.where(allowed, _from_start))
    for allowed in (_unseen, _may_meet_again)
)
# Work that was begun comes back to its rater, even if the pair then has one rating too many.
_RESUMABLE = select(_assignment.key).where(
    _mine,
    _assignment.state == "lapsed",
    _pair.id == _assignment.pair_id,
    (_pair.wanted > 0) | _assignment.draft.is_not(None) | (_pair.matchup == ""),
)
_CONFLICT = select(_assignment.conflict).where(
    _mine, _assignment.item_id == bindparam("item"), _assignment.conflict.is_not(None)
)
_GIVE = insert(Assignment.__table__)
_NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Turn:
    """The assignment to work on, if any. `done` and `most` count checks like any other pair."""

    key: str | None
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
    pairs, quota = most_pairs(session, study), study.pairs_per_rater or math.inf

    held = next((row for row in trail if row.state == "open"), None)
    key = held.key if held else None
    if held and done >= quota and not held.drafts:  # an undone skip has completed their share
        _set_state(session, study, held.key, "lapsed")
        key = None
    elif not held and not rater.excluded and done < quota:
        exercise = next((pair for pair in practice if pair.unseen), None)
        if done:  # or a latecomer to a full study could get a check and nothing else
            exercise = exercise or _due_check(study, rater, checks, done + skipped, pairs)
        if exercise:
            key = _give(session, study, rater, exercise, trail)
        else:
            key = _take_study_pair(session, study, rater, trail)
    return Turn(
        key,
        done,
        most=int(min(pairs + len(checks) - skipped, quota)),
        practice_done=sum(r.size for r in trail if r.role == "practice" and r.state != "open"),
        practice_count=len(practice),
    )


def abandoned(study: Study) -> Any:
    """The condition for the assignments that may be taken back."""
    in_study = exists().where(
        _pair.id == _assignment.pair_id, _pair.study_id == study.id, _pair.matchup != ""
    )
    return and_(_assignment.state == "open", _assignment.touched_at < now() - LEASE, in_study)


def _due_check(study: Study, rater: Rater, checks: list[Any], finished: int, pairs: int) -> Any:
    """One check in each stretch of pairs, at a place that differs from rater to rater."""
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
) -> str | None:
    if any(row.state == "lapsed" for row in trail) and (
        key := session.connection().execute(_RESUMABLE, {"rater": rater.id}).scalar()
    ):
        _set_state(session, study, key, "open")
        return key
    if pair := _next_wanted(session, study, rater, trail):
        key = _give(session, study, rater, pair, trail)
        recount_pair(session, study, pair.id)
        return key
    # Abandoned work is taken back only now that someone has nothing else to do.
    return _take_study_pair(session, study, rater, trail) if _take_back(session, study) else None


def _next_wanted(session: Session, study: Study, rater: Rater, trail: Sequence[Any]) -> Any:
    """Items that the rater has not met come first."""
    if study.meetings == 1:
        queues = [_OF_NEW_ITEMS]
    elif sum(row.size for row in trail if row.role == "study") < study.item_count:
        queues = [_OF_NEW_ITEMS, _OF_ANY_ITEM]
    else:  # to look for a new item would only scan the whole queue
        queues = [_OF_ANY_ITEM]
    who = {"study": study.id, "rater": rater.id, "meetings": study.meetings or _NO_LIMIT}
    for sample, (head, from_start) in product(get_args(Sample), queues):
        among = {**who, "sample": sample}
        if pair := session.connection().execute(head, among).first():
            # From a random place in the queue, or every rater would meet the items in one order.
            among |= {"wanted": pair.wanted, "start": secrets.randbelow(SEED_RANGE)}
            return session.connection().execute(from_start, among).first() or pair
    return None


def _set_state(session: Session, study: Study, key: str, state: State) -> None:
    setting = update(Assignment).where(_assignment.key == key).values(state=state, touched_at=now())
    pair_id = session.connection().execute(setting.returning(_assignment.pair_id)).scalar_one()
    recount_pair(session, study, pair_id)


def _take_back(session: Session, study: Study) -> bool:
    lapsing = update(Assignment).where(abandoned(study)).values(state="lapsed")
    pair_ids = session.connection().execute(lapsing.returning(_assignment.pair_id)).scalars().all()
    if pair_ids:
        recount(session, study, col(Pair.id).in_(pair_ids))
    return bool(pair_ids)


def _give(session: Session, study: Study, rater: Rater, pair: Any, trail: Sequence[Any]) -> str:
    """Sides are a coin toss until they lean too far. Taking turns would be predictable."""
    lean = sum(
        2 * (row.first_on_left or 0) - row.size
        for row in trail
        if row.state == "rated" and row.matchup == pair.matchup
    )
    first_on_left = lean < 0 if abs(lean) >= MAX_SIDE_LEAN else bool(secrets.randbits(1))
    row = {"key": new_key(), "rater_id": rater.id, "item_id": pair.item_id, "pair_id": pair.id}
    row["first_on_left"] = first_on_left or study.design == "single"
    if study.meetings != 1:  # a ConflictScore must come before any of the item's outputs is seen
        earlier = {"rater": rater.id, "item": pair.item_id}
        row["conflict"] = session.connection().execute(_CONFLICT, earlier).scalar()
    session.connection().execute(_GIVE, row)
    return row["key"]
