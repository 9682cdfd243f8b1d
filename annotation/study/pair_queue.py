"""What a study still lacks: raters for its pairs, and outputs for its items."""

from typing import Any

from sqlalchemy import bindparam, case, func, select, update
from sqlmodel import Session
from sqlmodel.sql.expression import SelectOfScalar

from ..storage.schema import Assignment, Output, Pair, Rater, Study, StudyItem, System
from .design.matchups import pairs_per_item

_assignment, _pair, _item, _rater, _output, _system = (
    table.__table__.c for table in (Assignment, Pair, StudyItem, Rater, Output, System)
)
_taken = (
    select(func.count())
    .where(_assignment.pair_id == _pair.id, _rater.id == _assignment.rater_id)
    .where(_assignment.state != "skipped", _assignment.state != "lapsed")
    .where(_rater.kind != "judge", ~_rater.excluded)
    .scalar_subquery()
)
_free: Any = bindparam("places") + _pair.extra_raters - _taken
_RECOUNT = (
    update(Pair)
    .where(_pair.matchup != "")  # exercises have none, and are never in the queue
    .values(wanted=case((_pair.held | _pair.dropped, 0), else_=_free))
)
_RECOUNT_ONE = _RECOUNT.where(_pair.id == bindparam("pair"))
_SEEDS = (
    select(_system.seeds).where(_system.study_id == bindparam("study")).order_by(_system.position)
)


def recount(session: Session, study: Study, which_pairs: Any) -> None:
    """Work out again how many raters the pairs want. Judges and the excluded fill no place."""
    session.flush()
    session.connection().execute(_RECOUNT.where(which_pairs), {"places": study.raters_per_pair})


def recount_pair(session: Session, study: Study, pair_id: int) -> None:
    session.flush()
    session.connection().execute(_RECOUNT_ONE, {"places": study.raters_per_pair, "pair": pair_id})


def planned_per_item(session: Session, study: Study) -> int:
    """The pairs that an item has once it is generated."""
    seeds = session.connection().execute(_SEEDS, {"study": study.id}).scalars().all()
    return pairs_per_item(study.design, seeds, study.pairs_per_item)


def most_pairs(session: Session, study: Study) -> int:
    """The most that one rater can be given, apart from exercises and any share of their own."""
    per_item = 1 if study.meetings == 1 else planned_per_item(session, study)
    return study.item_count * min(study.meetings or per_item, per_item)


def awaiting_outputs(study: Study) -> SelectOfScalar[StudyItem]:
    stored = select(func.count()).where(_output.item_id == _item.id).scalar_subquery()
    wanted = select(func.sum(_system.seeds)).where(_system.study_id == study.id).scalar_subquery()
    of_study = _item.study_id == study.id, _item.role == "study"
    return SelectOfScalar(StudyItem).where(*of_study, stored < wanted)
