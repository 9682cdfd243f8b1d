"""What a study still lacks: raters for its pairs, and outputs for its items."""

from typing import Any

from sqlalchemy import bindparam, case, exists, func, select, update
from sqlmodel import Session
from sqlmodel.sql.expression import SelectOfScalar

from ..storage.schema import Assignment, Pair, Rater, Study, StudyItem

_assignment, _pair, _item, _rater = (
    table.__table__.c for table in (Assignment, Pair, StudyItem, Rater)
)
_taken = (
    select(func.count())
    .where(_assignment.pair_id == _pair.id, _rater.id == _assignment.rater_id)
    .where(_assignment.state != "skipped", _assignment.state != "lapsed")
    .where(_rater.kind == "person", ~_rater.excluded)
    .scalar_subquery()
)
_RECOUNT = (
    update(Pair)
    .where(_pair.matchup != "")  # exercises have none, and are never in the queue
    .values(wanted=case((_pair.held, 0), else_=bindparam("places") - _taken))
)
_RECOUNT_ONE = _RECOUNT.where(_pair.id == bindparam("pair"))


def recount(session: Session, study: Study, which_pairs: Any) -> None:
    """Work out again how many raters the pairs want. Judges and the excluded fill no place."""
    session.flush()
    session.connection().execute(_RECOUNT.where(which_pairs), {"places": study.raters_per_pair})


def recount_pair(session: Session, study: Study, pair_id: int) -> None:
    session.flush()
    session.connection().execute(_RECOUNT_ONE, {"places": study.raters_per_pair, "pair": pair_id})


def awaiting_outputs(study: Study) -> SelectOfScalar[StudyItem]:
    paired = exists().where(_pair.item_id == _item.id)
    return SelectOfScalar(StudyItem).where(_item.study_id == study.id, ~paired)
