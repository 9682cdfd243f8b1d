"""Everything a rater can do. Each function takes their token, and returns the page to show."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy import bindparam
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from ...engine.common.errors import InputError
from ..rubric import DIMENSIONS, check_conflict, check_scores
from ..storage.schema import Assignment, Output, Pair, Rater, Rating, Study, StudyItem, now
from ..storage.store import Store
from ..study.answers import storable
from ..study.pair_queue import awaiting_outputs, recount_pair
from .assignment import take_turn
from .blinding import BlindPair, Side
from .crowd import completion_code
from .joining import study_of_open_link
from .raters import identify

MAX_COMMENT = 5_000

Page = dict[str, Any]
_Scores = Annotated[dict[Annotated[str, Field(max_length=20)], int], Field(max_length=20)]


class RatingForm(BaseModel):
    """The form as the rater has filled it in so far. `revision` is the one that it began from."""

    model_config = ConfigDict(strict=True, extra="forbid")

    key: Annotated[str, Field(max_length=64), AfterValidator(storable)]
    revision: int = 0
    conflict: _Scores = {}
    scores: dict[Literal["A", "B"], _Scores] = {}
    choice: Side | None = None
    flagged: bool = False
    comment: Annotated[str, Field(max_length=MAX_COMMENT), AfterValidator(storable)] = ""
    seconds: float = Field(0.0, ge=0, allow_inf_nan=False)


_first, _second = aliased(Output), aliased(Output)
_PAIRS = select(Assignment, StudyItem, _first, _second).where(
    Pair.id == Assignment.pair_id,
    StudyItem.id == Assignment.item_id,
    _first.id == Pair.first_id,
    _second.id == Pair.second_id,
)
_BY_ID = _PAIRS.where(Assignment.id == bindparam("id"))
_BY_KEY = _PAIRS.where(Assignment.key == bindparam("key"), Assignment.rater_id == bindparam("who"))


def current(store: Store, token: str, begin: bool = False, consent: bool = False) -> Page:
    """Where the rater is now. `begin` says that they have read the instructions."""
    with store.write() as session:
        if study := study_of_open_link(session, token):
            return {"stage": "join", "closed": bool(study.closed_at), "consent": study.consent}
        rater, study = identify(session, token)
        if consent and _must_consent(study, rater):
            rater.consented_at = now()
        if begin and not rater.started_at and not _must_consent(study, rater):
            rater.started_at = now()
        return _next_page(session, study, rater)


def revisit(store: Store, token: str, key: str) -> Page:
    with store.read() as session:
        rater, study, pair = _open_pair(session, token, storable(key))
        if pair.assignment.state != "rated" or pair.item.role == "practice":
            raise InputError("Only a pair that you have rated can be edited.")
        saved = _saved(session, pair.assignment)
        return {**_about(study, rater), "stage": "edit", "pair": pair.view(saved)}


def history(store: Store, token: str) -> Page:
    """The pairs that the rater can go back to, newest first."""
    with store.read() as session:
        rater, _ = identify(session, token)
        rated = (
            select(Assignment.key, StudyItem.prompt)
            .where(Assignment.rater_id == rater.id, Assignment.state == "rated")
            .where(StudyItem.id == Assignment.item_id, StudyItem.role != "practice")
            .order_by(col(Assignment.id).desc())
        )
        return {"rated": [{"key": key, "prompt": text[:120]} for key, text in session.exec(rated)]}


def save_draft(store: Store, token: str, entry: RatingForm) -> Page:
    with store.write() as session:
        _, _, pair = _open_pair(session, token, entry.key)
        # A draft that was overtaken by its own submit must not come back.
        if entry.revision == pair.assignment.revision:
            pair.assignment.draft, pair.assignment.touched_at = entry.model_dump(), now()
    return {"saved": True}


def lock_conflict(store: Store, token: str, entry: RatingForm) -> Page:
    """Fix the ConflictScore for good, which releases the outputs."""
    with store.write() as session:
        rater, study, pair = _open_pair(session, token, entry.key)
        if pair.needs_conflict:
            pair.assignment.conflict = check_conflict(entry.conflict)
            pair.assignment.draft, pair.assignment.touched_at = entry.model_dump(), now()
        return _next_page(session, study, rater)


def submit(store: Store, token: str, entry: RatingForm) -> Page:
    """Store a rating or an edit. A repeat changes nothing, and late work is still kept."""
    with store.write() as session:
        rater, study, pair = _open_pair(session, token, entry.key)
        if pair.needs_conflict:
            raise InputError("Give the ConflictScore first.")
        if entry.choice is None:
            raise InputError("Choose A, B, a tie or both bad.")
        rating = _to_rating(pair, entry)
        rating.choice = pair.choices()[entry.choice]
        if scored_as := pair.scored_as:
            scores = (check_scores(*scored_as, entry.scores.get(side)) for side in ("A", "B"))
            rating.first_scores, rating.second_scores = pair.swap(*scores)
        _store(session, pair, rating, "rated")
        if pair.item.role == "practice":
            feedback = {"answer": pair.side_of(pair.item.answer), "why": pair.item.explanation}
            page = {"stage": "feedback", "pair": pair.view(rating), "feedback": feedback}
            return {**_about(study, rater), **page}
        return _next_page(session, study, rater)


def skip(store: Store, token: str, entry: RatingForm) -> Page:
    """Give the pair back for someone else, keeping the flag and the comment."""
    with store.write() as session:
        rater, study, pair = _open_pair(session, token, entry.key)
        if pair.assignment.state != "rated":
            _store(session, pair, _to_rating(pair, entry), "skipped")
        return _next_page(session, study, rater)


def _open_pair(session: Session, token: str, key: str) -> tuple[Rater, Study, BlindPair]:
    rater, study = identify(session, token)
    if study.closed_at:
        raise InputError("This study has closed, so nothing more can be saved. Reload the page.")
    found = session.exec(_BY_KEY, params={"key": key, "who": rater.id}).first()
    if not found:
        raise InputError("This pair is no longer yours. Reload the page.")
    return rater, study, BlindPair(study, *found)


def _to_rating(pair: BlindPair, entry: RatingForm) -> Rating:
    # The page counts active time, which cannot exceed the time that has passed.
    elapsed = max(0.0, (now() - pair.assignment.created_at).total_seconds())
    return Rating(
        assignment_id=pair.assignment.id,
        revision=pair.assignment.revision + 1,
        flagged=entry.flagged,
        comment=entry.comment,
        seconds=round(min(entry.seconds, elapsed), 1),
    )


def _store(
    session: Session, pair: BlindPair, rating: Rating, state: Literal["rated", "skipped"]
) -> None:
    assignment = pair.assignment
    saved = _saved(session, assignment)
    content = {"choice", "first_scores", "second_scores", "flagged", "comment"}
    if not saved or saved.model_dump(include=content) != rating.model_dump(include=content):
        session.add(rating)
        assignment.revision = rating.revision
    keeps_its_place = state == "rated" and assignment.state in ("open", "rated")
    assignment.state, assignment.draft, assignment.touched_at = state, None, now()
    if not keeps_its_place:
        recount_pair(session, pair.study, assignment.pair_id)


def _saved(session: Session, assignment: Assignment) -> Rating | None:
    if not assignment.revision:
        return None
    versions = select(Rating).where(Rating.assignment_id == assignment.id)
    return session.exec(versions.where(Rating.revision == assignment.revision)).one()


def _about(study: Study, rater: Rater) -> Page:
    """The study's name stays out: it often names the systems."""
    return {
        "rater": rater.known_as,
        "kind": study.kind,
        "instructions": study.instructions,
        "dimensions": DIMENSIONS,
    }


def _must_consent(study: Study, rater: Rater) -> bool:
    return bool(study.consent) and not rater.consented_at


def _next_page(session: Session, study: Study, rater: Rater) -> Page:
    page = _about(study, rater)
    if study.closed_at:
        return {**page, "stage": "closed", "code": completion_code(session, study, rater)}
    if _must_consent(study, rater):
        return {"stage": "consent", "consent": study.consent}
    if not rater.started_at:
        return {**page, "stage": "instructions"}
    turn = take_turn(session, study, rater)
    page["progress"] = {"done": turn.done, "most": turn.most}
    if turn.assignment_id is None:
        wants_more = not rater.excluded and turn.done < turn.most
        if wants_more and session.exec(awaiting_outputs(study).limit(1)).first():
            return {**page, "stage": "waiting"}
        code = completion_code(session, study, rater)
        return {**page, "stage": "finished", "code": code, "has_code": bool(study.completion_code)}
    pair = BlindPair(study, *session.exec(_BY_ID, params={"id": turn.assignment_id}).one())
    if pair.item.role == "practice":
        page["progress"] = {"done": turn.practice_done, "most": turn.practice_count}
    stage = "practice" if pair.item.role == "practice" else "rate"
    return {**page, "stage": stage, "pair": pair.view(None)}
