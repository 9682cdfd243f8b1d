"""Everything a rater can do. Each function takes their token, and returns the page to show.

A change names the version of the pair that it builds on, and is stored only if that is the latest.
The reply's `outcome` says what was done. Where it is "stale", nothing was, and the reply has the
pair as it stands. A repeat of a change that was stored has the same outcome, and changes nothing.
"""

from typing import Any

from sqlalchemy import insert, update
from sqlmodel import Session, col

from ...engine.common.errors import InputError
from ..storage.schema import Assignment, Rater, Rating, StudyItem, now
from ..storage.store import Store
from ..study.answers import storable
from ..study.loading import with_current_rating
from ..study.pair_queue import recount_pair
from .blinding import BlindPair
from .door import work_on_offer
from .entries import RatingForm, answers_in
from .joining import study_of_open_link
from .pages import Page, find_pair, must_consent, next_page, page_of, saved_rating
from .plain_rows import change
from .raters import apply_pass_marks, identify

_ADD_RATING = insert(Rating.__table__)


def current(store: Store, token: str, begin: bool = False, consent: bool = False) -> Page:
    """Where the rater is now. `begin` says that they have read the instructions."""
    with store.read() as session:
        if study := study_of_open_link(session, token):
            page = {"stage": "join", "closed": bool(study.closed_at), "consent": study.consent}
            return page | {"work": work_on_offer(session, study)}
    with store.write() as session:
        rater, study = identify(session, token)
        if consent and must_consent(study, rater):
            change(session, rater, consented_at=now())
        return next_page(session, study, rater, begin)


def revisit(store: Store, token: str, key: str) -> Page:
    """Any pair that the rater has had. To save one that was skipped undoes the skip."""
    with store.read() as session:
        return page_of(session, *_open_pair(session, token, storable(key)))


def history(store: Store, token: str) -> Page:
    """The pairs that the rater can go back to, newest first."""
    with store.read() as session:
        rater, study = identify(session, token)
        query = with_current_rating(Assignment, StudyItem, Rating).where(
            Assignment.rater_id == rater.id,
            StudyItem.id == Assignment.item_id,
            StudyItem.role != "practice",
        )
        listed: Page = {"rated": []}
        for assignment, item, rating in session.execute(query.order_by(col(Assignment.id).desc())):
            line = _summary(BlindPair(study, assignment, item, ()), rating)
            listed.setdefault(assignment.state, []).append(line)
        return listed


def save_draft(store: Store, token: str, entry: RatingForm) -> Page:
    with store.write() as session:
        rater, pair = _open_pair(session, token, entry.key)
        if entry.version is None and entry.revision != pair.assignment.revision:
            return {"saved": False}  # it was overtaken by its own submit
        if _is_stale(pair, entry):
            return _refusal(session, rater, pair, entry) | {"saved": False}
        # A pair that has only been looked at is not begun, and may go to someone else.
        begun = pair.assignment.state == "rated" or answers_in(entry.model_dump()) != answers_in({})
        _change(session, pair, draft=entry if begun else None)
        return {"saved": True} | _receipt("drafted", pair, entry)


def discard(store: Store, token: str, entry: RatingForm) -> Page:
    """Drop the draft of an edit, so that the saved rating stands."""
    with store.write() as session:
        rater, pair = _open_pair(session, token, entry.key)
        if pair.assignment.state != "rated":
            raise InputError("Only changes to a saved rating can be discarded.")
        if pair.assignment.draft:
            if _is_stale(pair, entry):
                return _refusal(session, rater, pair, entry)
            _change(session, pair, draft=None)
        return next_page(session, pair.study, rater) | _receipt("discarded", pair, entry)


def lock_conflict(store: Store, token: str, entry: RatingForm) -> Page:
    """Fix the ConflictScore for good, which releases the outputs."""
    with store.write() as session:
        rater, pair = _open_pair(session, token, entry.key)
        if pair.needs_conflict and not _is_stale(pair, entry):
            _lock(session, pair, entry)
        elif entry.version is not None and (pair.needs_conflict or not _holds(pair, entry)):
            return _refusal(session, rater, pair, entry)
        if pair.assignment.state == "skipped" and entry.version is not None:
            return page_of(session, rater, pair) | _receipt("locked", pair, entry)
        return next_page(session, pair.study, rater) | _receipt("locked", pair, entry)


def submit(store: Store, token: str, entry: RatingForm) -> Page:
    """Store a rating or an edit. Work that comes after its pair was taken back is still kept."""
    with store.write() as session:
        rater, pair = _open_pair(session, token, entry.key)
        judgement = pair.judgement_in(entry)
        saved = saved_rating(session, pair.assignment)
        repeat = saved and _content(entry, judgement).items() <= saved.model_dump().items()
        if _is_stale(pair, entry):
            if not repeat:
                return _refusal(session, rater, pair, entry)
        elif repeat:
            _change(session, pair, draft=None)
        else:
            _store(session, rater, pair, entry, judgement)
        if pair.item.role == "practice":
            return page_of(session, rater, pair) | _receipt("saved", pair, entry)
        return next_page(session, pair.study, rater) | _receipt("saved", pair, entry)


def skip(store: Store, token: str, entry: RatingForm) -> Page:
    """Give the pair back for someone else. The flag and the comment count, and the draft stays."""
    with store.write() as session:
        rater, pair = _open_pair(session, token, entry.key)
        state = pair.assignment.state
        repeat = state == "skipped" and _holds(pair, entry)
        if state == "rated" or _is_stale(pair, entry):
            if entry.version is not None and not repeat:
                return _refusal(session, rater, pair, entry)
        elif not repeat:
            _store(session, rater, pair, entry, judgement={})
        return next_page(session, pair.study, rater) | _receipt("skipped", pair, entry)


def _open_pair(session: Session, token: str, key: str) -> tuple[Rater, BlindPair]:
    rater, study = identify(session, token)
    if study.closed_at:
        raise InputError("This study has closed, so nothing more can be saved. Reload the page.")
    if not (pair := find_pair(session, study, rater, key)):
        raise InputError("This pair is no longer yours. Reload the page.")
    return rater, pair


def _is_stale(pair: BlindPair, entry: RatingForm) -> bool:
    assignment = pair.assignment
    if entry.version is not None:
        return entry.version != assignment.version
    # A caller with no version may change its own rating, but not undo an edit that it never saw.
    began_earlier = "revision" in entry.model_fields_set and entry.revision < assignment.revision
    return began_earlier and assignment.state == "rated" and assignment.revision > 1


def _holds(pair: BlindPair, entry: RatingForm) -> bool:
    """Whether the server's draft has just these answers."""
    return answers_in(pair.entry(None)) == answers_in(entry.model_dump())


def _refusal(session: Session, rater: Rater, pair: BlindPair, entry: RatingForm) -> Page:
    if entry.version is None:  # such a caller takes any reply for a receipt
        raise InputError("This rating was changed in another tab or on another device. Reload.")
    return page_of(session, rater, pair) | {"outcome": "stale"}


def _receipt(outcome: str, pair: BlindPair, entry: RatingForm) -> Page:
    return {} if entry.version is None else {"outcome": outcome, "version": pair.assignment.version}


def _change(session: Session, pair: BlindPair, draft: RatingForm | None, **columns: Any) -> None:
    """Every change by the rater passes here, and makes a new version."""
    revision = columns.get("revision", pair.assignment.revision)
    columns["draft"] = draft and draft.model_dump() | {"revision": revision}
    change(
        session, pair.assignment, version=pair.assignment.version + 1, touched_at=now(), **columns
    )


def _lock(session: Session, pair: BlindPair, entry: RatingForm) -> None:
    """For every meeting with the item, since the rater is about to see its outputs."""
    conflict = pair.sheet.check_conflict(entry.conflict)
    _change(session, pair, entry, conflict=conflict)
    meetings = update(Assignment).where(
        col(Assignment.rater_id) == pair.assignment.rater_id,
        col(Assignment.item_id) == pair.item.id,
        col(Assignment.conflict).is_(None),
    )
    session.connection().execute(meetings.values(conflict=conflict, version=Assignment.version + 1))


def _store(
    session: Session, rater: Rater, pair: BlindPair, entry: RatingForm, judgement: dict[str, Any]
) -> None:
    """With no judgement it is a skip, which keeps the draft."""
    assignment, revision = pair.assignment, pair.assignment.revision + 1
    # The page counts active time, which cannot exceed the time that has passed.
    elapsed = max(0.0, (now() - assignment.created_at).total_seconds())
    rating = {"assignment_id": assignment.id, "revision": revision, **_content(entry, judgement)}
    rating["seconds"] = round(min(entry.seconds, elapsed), 1)
    session.connection().execute(_ADD_RATING, rating)
    keeps_its_place = judgement and assignment.state in ("open", "rated")
    state, draft = ("rated", None) if judgement else ("skipped", entry)
    _change(session, pair, draft, state=state, revision=revision)
    if not keeps_its_place:
        recount_pair(session, pair.study, assignment.pair_id)
    if pair.item.role != "study":
        apply_pass_marks(session, pair.study, rater)


def _content(entry: RatingForm, judgement: dict[str, Any]) -> dict[str, Any]:
    return judgement | {"flagged": entry.flagged, "comment": entry.comment}


def _summary(pair: BlindPair, rating: Rating) -> Page:
    line = {"key": pair.assignment.key, "prompt": pair.item.prompt[:120], "flagged": rating.flagged}
    if pair.assignment.state != "rated":
        return line
    entered, criteria = pair.as_entered(rating), pair.sheet.criteria
    sides = entered["scores"].items()
    totals = {side: sum(got[c.key] for c in criteria) for side, got in sides if got and criteria}
    unsaved = answers_in(pair.entry(rating)) != answers_in(pair.form_of(rating))
    return line | {"choice": entered["choice"], "totals": totals, "unsaved": unsaved}
