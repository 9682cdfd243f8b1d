"""What paid raters need: consent, a share of the work, a code, and a record to pay by."""

from typing import Any

from sqlalchemy import func
from sqlmodel import Session, col, select

from ...engine.canvas.notation import check_text
from ...engine.common.errors import InputError
from ...engine.common.textfiles import with_newlines
from ..storage.events import EventKind
from ..storage.schema import Assignment, Rater, Rating, Study, StudyItem
from ..storage.store import Store
from ..study.answers import storable
from ..study.lifecycle import find_study, log_event
from ..study.loading import with_current_rating
from ..study.overview import checks_passed, count_checks
from ..study.planning import MAX_PAIRS

MAX_CODE = 300
ROSTER_COLUMNS = [
    *("rater", "name", "participant", "pairs", "minutes"),
    *("checks_passed", "checks_seen", "excluded", "consented_at"),
]
_CODES: dict[str, tuple[str, EventKind, EventKind]] = {
    "completion_code": ("completion code", "set_code", "removed_code"),
    "screen_out_code": ("screen-out code", "set_screen_out_code", "removed_screen_out_code"),
}


def set_crowd(
    store: Store,
    name: str | None,
    consent: str | None = None,
    completion_code: str | None = None,
    pairs_per_rater: int | None = None,
    screen_out_code: str | None = None,
) -> Study:
    """None leaves a setting as it is. "" or 0 takes it away."""
    with store.write() as session:
        study = find_study(session, name)
        if consent is not None:
            _set_consent(session, study, storable(with_newlines(consent).strip()))
        if completion_code is not None:
            _set_code(session, study, "completion_code", completion_code)
        if screen_out_code is not None:
            _set_code(session, study, "screen_out_code", screen_out_code)
        if study.completion_code and study.completion_code == study.screen_out_code:
            raise InputError("The screen-out code is the completion code. Give each its own.")
        if pairs_per_rater is not None:
            _set_pairs_per_rater(session, study, pairs_per_rater or None)
    return study


def completion_code(session: Session, study: Study, rater: Rater) -> str | None:
    """For a rater who can do no more.

    It is earned by a rating, or by beginning a study that then has no work left. One who has only
    skipped has not earned it.
    """
    if not study.completion_code:
        return None
    theirs = select(Assignment.state).join(StudyItem).where(Assignment.rater_id == rater.id)
    states = set(session.exec(theirs.where(StudyItem.role != "practice").distinct()))
    let_down = rater.admitted_at and rater.started_at and not rater.excluded
    earned = "rated" in states or (let_down and "skipped" not in states)
    return study.completion_code if earned else None


def roster(session: Session, study: Study) -> list[dict[str, Any]]:
    """Who each pseudonym is, and what they did. `pairs` counts checks; `minutes` practice too."""
    rated = (col(Assignment.state) == "rated") & (col(StudyItem.role) != "practice")
    work = (
        with_current_rating(
            Assignment.rater_id, func.count().filter(rated), func.sum(Rating.seconds)
        )
        .join(StudyItem, col(StudyItem.id) == Assignment.item_id)
        .where(StudyItem.study_id == study.id)
        .group_by(Assignment.rater_id)
    )
    done = {who: (pairs, seconds) for who, pairs, seconds in session.connection().execute(work)}
    checks, rows = checks_passed(session, study), []
    people = select(Rater).where(Rater.study_id == study.id, Rater.kind != "judge")
    for rater in session.exec(people.where(col(Rater.erased_at).is_(None)).order_by(col(Rater.id))):
        pairs, seconds = done.get(rater.id, (0, 0.0))
        check = checks.get(rater.id, {"passed": 0, "seen": 0})
        values = [rater.label, rater.name, rater.participant, pairs, round(seconds / 60, 1)]
        values += [check["passed"], check["seen"], rater.excluded, rater.consented_at]
        rows.append(dict(zip(ROSTER_COLUMNS, values, strict=True)))
    return rows


def _set_consent(session: Session, study: Study, text: str) -> None:
    if text == study.consent:
        return
    check_text(text, "consent text")
    agreed = select(Rater.id).where(
        Rater.study_id == study.id, col(Rater.consented_at).is_not(None)
    )
    if session.exec(agreed).first():
        raise InputError("Raters have agreed to the consent text, so it stays. Make a new study.")
    study.consent = text
    log_event(session, study, "set_consent" if text else "removed_consent")


def _set_code(session: Session, study: Study, column: str, given: str) -> None:
    name, was_set, was_removed = _CODES[column]
    code = given.strip() or None
    if code and (len(code) > MAX_CODE or not code.isprintable()):
        raise InputError(f"A {name} has up to {MAX_CODE} characters, on one line.")
    if code != getattr(study, column):
        setattr(study, column, code)
        log_event(session, study, was_set if code else was_removed)


def _set_pairs_per_rater(session: Session, study: Study, pairs: int | None) -> None:
    fewest = count_checks(session, study) + 1
    if pairs is not None and not fewest <= pairs <= MAX_PAIRS:
        raise InputError(
            f"Give each rater {fewest} to {MAX_PAIRS:,} pairs, the attention checks among them."
        )
    if pairs != study.pairs_per_rater:
        study.pairs_per_rater = pairs
        log_event(session, study, "set_pairs_per_rater", pairs or "no limit")
