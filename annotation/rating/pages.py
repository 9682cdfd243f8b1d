"""Which page a rater sees next: consent, instructions, a pair, or one of the ways to end."""

from typing import Any

from sqlalchemy import bindparam
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from ..storage.schema import Assignment, Output, Pair, Rater, Rating, Study, StudyItem, now
from ..study.lifecycle import study_rubric
from ..study.pair_queue import awaiting_outputs
from .assignment import take_turn
from .blinding import BlindPair
from .crowd import completion_code
from .door import admit, work_on_offer
from .plain_rows import change, plain
from .raters import apply_pass_marks
from .showing import kinds_asked

Page = dict[str, Any]

_assignment, _pair, _item = (table.__table__.c for table in (Assignment, Pair, StudyItem))
_first, _second = (Output.__table__.alias().c for _ in range(2))
_PAIR = select_columns(
    *_assignment, *_item, _first.text, _first.marks, _second.text, _second.marks
).where(
    _assignment.key == bindparam("key"),
    _assignment.rater_id == bindparam("rater"),
    _pair.id == _assignment.pair_id,
    _item.id == _assignment.item_id,
    _first.id == _pair.first_id,
    _second.id == _pair.second_id,
)


def find_pair(session: Session, study: Study, rater: Rater, key: str) -> BlindPair | None:
    if not (row := session.connection().execute(_PAIR, {"key": key, "rater": rater.id}).first()):
        return None
    values = iter(row)
    assignment, item = plain(Assignment, values), plain(StudyItem, values)
    outputs = tuple(zip(values, values, strict=True))
    return BlindPair(study, assignment, item, outputs[: 1 if study.design == "single" else 2])


def saved_rating(session: Session, assignment: Assignment) -> Rating | None:
    """The current version of a rated pair's rating."""
    if assignment.state != "rated":
        return None
    versions = select(Rating).where(Rating.assignment_id == assignment.id)
    return session.exec(versions.where(Rating.revision == assignment.revision)).one()


def must_consent(study: Study, rater: Rater) -> bool:
    return bool(study.consent) and not rater.consented_at


def next_page(session: Session, study: Study, rater: Rater, begin: bool = False) -> Page:
    """`begin` says that the rater has read the instructions."""
    page = _about(study, rater)
    if rater.stopped:
        return _screened_out(study, rater)
    if study.closed_at:
        return _ending(session, study, rater, {**page, "stage": "closed"})
    if must_consent(study, rater):
        work = work_on_offer(session, study, rater)
        if work or rater.started_at:
            return {"stage": "consent", "consent": study.consent, "work": work}
        return _turned_away(study)
    if not rater.started_at:
        if not admit(session, study, rater):
            return page | _turned_away(study)
        if not begin:
            page |= {"stage": "instructions", "anchors": _has_anchors(session, study)}
            return page | {"work": work_on_offer(session, study, rater)}
        change(session, rater, started_at=now())
    return page | _at_work(session, study, rater)


def page_of(session: Session, rater: Rater, pair: BlindPair) -> Page:
    """A pair out of its turn: to edit or, for practice that is done, with its feedback."""
    saved = saved_rating(session, pair.assignment)
    page = _about(pair.study, rater) | {"stage": "edit", "pair": pair.view(saved)}
    if saved and pair.item.role == "practice":
        page |= {"stage": "feedback", "feedback": pair.feedback()}
    return page


def _at_work(session: Session, study: Study, rater: Rater) -> Page:
    turn = take_turn(session, study, rater)
    progress = {"done": turn.done, "most": turn.most}
    if pair := turn.key and find_pair(session, study, rater, turn.key):
        if pair.item.role != "practice":
            return {"stage": "rate", "progress": progress, "pair": pair.view(None)}
        progress = {"done": turn.practice_done, "most": turn.practice_count}
        return {"stage": "practice", "progress": progress, "pair": pair.view(None)}
    wants_more = not rater.excluded and turn.done < turn.most
    if wants_more and session.exec(awaiting_outputs(study).limit(1)).first():
        return {"stage": "waiting", "progress": progress}
    page = {"stage": "finished", "progress": progress, "has_code": bool(study.completion_code)}
    return _ending(session, study, rater, page)


def _ending(session: Session, study: Study, rater: Rater, page: Page) -> Page:
    # A study that has closed, or been unblinded, screens out nobody more.
    if not study.closed_at:
        apply_pass_marks(session, study, rater, finished=True)
    if rater.stopped:
        return _screened_out(study, rater)
    return page | {"code": completion_code(session, study, rater)}


def _screened_out(study: Study, rater: Rater) -> Page:
    return {"stage": "screened_out", "failed": rater.screened_out, "code": study.screen_out_code}


def _turned_away(study: Study) -> Page:
    page = {"stage": "finished", "progress": {"done": 0, "most": 0}, "turned_away": True}
    return page | {"code": None, "has_code": bool(study.completion_code)}


def _about(study: Study, rater: Rater) -> Page:
    """The study's name stays out: it often names the systems."""
    rubric = study_rubric(study)
    return {
        "rater": rater.known_as,
        "kind": study.kind,
        "instructions": study.instructions,
        "dimensions": rubric.dimensions,
        "asks": kinds_asked(rubric, study.design == "single"),
    }


def _has_anchors(session: Session, study: Study) -> bool:
    tagged = select(StudyItem.id).where(StudyItem.study_id == study.id)
    return bool(session.exec(tagged.where(col(StudyItem.canvas).contains("</")).limit(1)).first())
