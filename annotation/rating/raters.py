"""Raters and their links. Only a link's hash is stored, so no file can give one away."""

import hashlib
import re
import secrets
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count

from sqlalchemy import bindparam, delete
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from ...engine.common.errors import InputError
from ..storage.events import OF_A_RATER, event_values
from ..storage.rows import RowValues
from ..storage.schema import Assignment, Pair, Rater, Study, now
from ..storage.sqlite import empty_log
from ..storage.store import Store
from ..study.lifecycle import find_study, log_event
from ..study.pair_queue import recount
from ..study.planning import check_name
from ..study.running.screening import screen
from .plain_rows import change, plain

MAX_RATERS = 5_000
PSEUDONYM = re.compile(r"rater-[0-9]+", re.IGNORECASE)

_rater, _study = Rater.__table__.c, Study.__table__.c
_BY_TOKEN = select_columns(*_rater, *_study).where(
    _rater.token_hash == bindparam("hash"), _study.id == _rater.study_id
)


class AccessError(InputError):
    """The link or the secret is not a valid one."""


def invite(
    store: Store,
    name: str | None,
    names: Sequence[str] = (),
    unnamed: int = 0,
    scripted: bool = False,
) -> dict[str, str]:
    """Add the named raters and `unnamed` others. Returns each one's token, by name or label."""
    with store.write() as session:
        study = find_study(session, name)
        taken = taken_names(session, study, adding=len(names) + unnamed)
        for given in names:
            check_name(given, "rater")
            if given.casefold() in taken:
                raise InputError(
                    f"{study.name} already has a rater named {given!r}. "
                    "Choose another name, or renew that rater's link."
                )
            taken.add(given.casefold())
        labels, tokens = free_labels(taken), {}
        for wanted in [*names, *[None] * unnamed]:
            if wanted and PSEUDONYM.fullmatch(wanted):
                rater = Rater(study_id=study.id, label=wanted.lower())
            else:
                rater = Rater(study_id=study.id, label=next(labels), name=wanted)
            rater.kind = "scripted" if scripted else "person"
            tokens[rater.known_as] = token = new_token()
            rater.token_hash = token_hash(token)
            session.add(rater)
        return tokens


def set_link(store: Store, name: str | None, label: str | None, active: bool) -> str | None:
    """Replace or revoke a rater's link or, given no label, the study's open link."""
    token = new_token() if active else None
    with store.write() as session:
        study = find_study(session, name)
        if label is None:
            study.open_link_hash = token_hash(token) if token else None
            log_event(session, study, "renewed_open_link" if active else "revoked_open_link")
        else:
            rater = _find_rater(session, study, label)
            if rater.kind == "judge":
                raise InputError(f"{rater.label} is a judge model, which needs no link.")
            rater.token_hash = token_hash(token) if token else None
            log_event(session, study, "renewed_link" if active else "revoked_link", rater.label)
    return token


def set_excluded(store: Store, name: str | None, label: str, excluded: bool) -> None:
    """An excluded rater's work is kept but not counted, and their pairs go to others."""
    with store.write() as session:
        study = find_study(session, name)
        rater = _find_rater(session, study, label)
        if rater.excluded != excluded:
            rater.excluded = excluded
            theirs = select(Assignment.pair_id).where(Assignment.rater_id == rater.id)
            recount(session, study, col(Pair.id).in_(theirs))
            log_event(session, study, "excluded" if excluded else "included", rater.label)


def mark_scripted(store: Store, name: str | None, label: str) -> None:
    """Record that a program held this rater's link. No report then counts them as a person."""
    with store.write() as session:
        study = find_study(session, name)
        rater = _find_rater(session, study, label)
        if rater.kind == "judge":
            raise InputError(f"{rater.label} is a judge model, and is never counted as a person.")
        if rater.kind == "person":
            rater.kind = "scripted"
            log_event(session, study, "marked_scripted", rater.label)


def erase(store: Store, name: str | None, label: str) -> str:
    """Delete who a person is and all that they entered. Returns the pseudonym, which remains."""
    with store.write() as session:
        study = find_study(session, name)
        rater = _find_rater(session, study, label)
        if rater.kind == "judge":
            raise InputError(f"{rater.label} is a judge model. Exclude it in the Admin tab.")
        forget(session, study, rater)
        log_event(session, study, "erased", rater.label)
    if not store.url:
        empty_log(store.path)
    return rater.label


def forget(session: Session, study: Study, rater: Rater) -> None:
    work = delete(Assignment).where(col(Assignment.rater_id) == rater.id)
    pair_ids = session.scalars(work.returning(col(Assignment.pair_id))).all()
    rater.name = rater.participant = rater.token_hash = None
    rater.started_at = rater.consented_at = rater.admitted_at = None
    rater.erased_at = now()
    recount(session, study, col(Pair.id).in_(pair_ids))


def identify(session: Session, token: str) -> tuple[Rater, Study]:
    """Both are plain rows."""
    found = session.connection().execute(_BY_TOKEN, {"hash": token_hash(token)}).first()
    if not found:
        raise AccessError("This link does not work. Check that it is whole, or ask for a new one.")
    values = iter(found)
    return plain(Rater, values), plain(Study, values)


def apply_pass_marks(session: Session, study: Study, rater: Rater, finished: bool = False) -> None:
    """Stop a rater, given as a plain row, who can no longer reach a pass mark."""
    stored = session.get_one(Rater, rater.id)
    if screen(session, study, stored, finished):
        change(session, rater, screened_out=stored.screened_out, excluded=True)


def link_to(base_url: str, token: str) -> str:
    """The token follows a #, which browsers send to no server and so to no log."""
    return f"{base_url.rstrip('/')}/rate#{token}"


def taken_names(session: Session, study: Study, adding: int) -> set[str]:
    """Every label, name and participant id, in lower case. Refuses to pass `MAX_RATERS`."""
    query = select(Rater.label, Rater.name, Rater.participant).where(Rater.study_id == study.id)
    raters = session.exec(query).all()
    if len(raters) + adding > MAX_RATERS:
        raise InputError(f"A study can have at most {MAX_RATERS:,} raters.")
    return {text.casefold() for rater in raters for text in rater if text}


def free_labels(taken: Container[str]) -> Iterator[str]:
    return (label for n in count(1) if (label := f"rater-{n}") not in taken)


def relabelled(event: RowValues, labels: Mapping[str, str]) -> RowValues:
    """The event, with the rater that it is about under their new label, if they have one."""
    if event["kind"] in OF_A_RATER and event["subject"] in labels:
        return event | event_values(event["kind"], labels[event["subject"]])
    return event


def new_token() -> str:
    return secrets.token_urlsafe(24)


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _find_rater(session: Session, study: Study, given: str) -> Rater:
    """By label first, which is unique, then by name or participant id."""
    present = select(Rater).where(Rater.study_id == study.id, col(Rater.erased_at).is_(None))
    raters, wanted = session.exec(present).all(), given.strip().casefold()
    found = [rater for rater in raters if rater.label.casefold() == wanted]
    found = found or [rater for rater in raters if rater.known_as.casefold() == wanted]
    if not found:
        raise InputError(f"{study.name} has no rater named {given!r}. Check the spelling.")
    if len(found) > 1:
        raise InputError(f"{given!r} is {' and '.join(r.label for r in found)}. Name one of them.")
    return found[0]
