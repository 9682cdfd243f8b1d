"""Raters and their links. Only a link's hash is stored, so no file can give one away."""

import hashlib
import secrets
from collections.abc import Sequence
from itertools import count

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from graftlab.annotation.rating.assignment import recount
from graftlab.annotation.storage.schema import Assignment, Pair, Rater, Study
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.lifecycle import find_study, record
from graftlab.annotation.study.planning import check_name
from graftlab.engine.errors import InputError

MAX_RATERS = 5_000

_BY_TOKEN = select(Rater, Study).join(Study).where(Rater.token_hash == bindparam("hash"))


class AccessError(InputError):
    """The link or the secret is not a valid one."""


def invite(
    store: Store, name: str | None, labels: Sequence[str] = (), unnamed: int = 0
) -> dict[str, str]:
    """Add the named raters and `unnamed` numbered ones. Returns each one's token, by label."""
    with store.write() as session:
        study = find_study(session, name)
        taken = _labels(session, study, adding=len(labels) + unnamed)
        for label in labels:
            if label.casefold() in taken:
                raise InputError(
                    f"{study.name} already has a rater named {label!r}. "
                    "Choose another name, or renew that rater's link."
                )
            taken.add(label.casefold())
        free = (label for n in count(1) if (label := f"rater-{n}") not in taken)
        everyone = [*labels, *(next(free) for _ in range(unnamed))]
        return {label: _add_rater(session, study, label) for label in everyone}


def set_link(store: Store, name: str | None, label: str | None, active: bool) -> str | None:
    """Replace or revoke a rater's link or, given no label, the study's open link."""
    token = secrets.token_urlsafe(24) if active else None
    with store.write() as session:
        study = find_study(session, name)
        if label is None:
            study.open_link_hash = _hash(token) if token else None
        else:
            rater = _find_rater(session, study, label)
            if rater.kind == "judge":
                raise InputError(f"{rater.label} is a judge model, which needs no link.")
            rater.token_hash = _hash(token) if token else None
        link = "open link" if label is None else f"link for {label}"
        record(session, study, f"Made a new {link}" if active else f"Revoked the {link}")
    return token


def join(store: Store, open_token: str, typed_name: str) -> str:
    """Make a new rater from the open link, even where the name is taken. Returns the token."""
    typed_name = " ".join(typed_name.split())
    with store.write() as session:
        study = study_of_open_link(session, open_token)
        if not study:
            raise AccessError("This link no longer works. Ask for a new one.")
        if study.closed_at:
            raise InputError("This study is closed.")
        check_name(typed_name, "rater")
        taken = _labels(session, study, adding=1)
        stem = typed_name[:70].strip()
        labels = (typed_name if n == 1 else f"{stem} ({n})" for n in count(1))
        return _add_rater(session, study, next(x for x in labels if x.casefold() not in taken))


def set_excluded(store: Store, name: str | None, label: str, excluded: bool) -> None:
    """An excluded rater's work is kept but not counted, and their pairs go to others."""
    with store.write() as session:
        study = find_study(session, name)
        rater = _find_rater(session, study, label)
        if rater.excluded != excluded:
            rater.excluded = excluded
            theirs = select(Assignment.pair_id).where(Assignment.rater_id == rater.id)
            recount(session, study, col(Pair.id).in_(theirs))
            record(session, study, f"{'Excluded' if excluded else 'Included'} {rater.label}")


def identify(session: Session, token: str) -> tuple[Rater, Study]:
    found = session.exec(_BY_TOKEN, params={"hash": _hash(token)}).first()
    if not found:
        raise AccessError("This link does not work. Check that it is whole, or ask for a new one.")
    return found


def study_of_open_link(session: Session, token: str) -> Study | None:
    return session.exec(select(Study).where(Study.open_link_hash == _hash(token))).first()


def link_to(base_url: str, token: str) -> str:
    """The token follows a #, which browsers send to no server and so to no log."""
    return f"{base_url.rstrip('/')}/rate#{token}"


def _labels(session: Session, study: Study, adding: int) -> set[str]:
    labels = session.exec(select(Rater.label).where(Rater.study_id == study.id)).all()
    if len(labels) + adding > MAX_RATERS:
        raise InputError(f"A study can have at most {MAX_RATERS:,} raters.")
    return {label.casefold() for label in labels}


def _add_rater(session: Session, study: Study, label: str) -> str:
    check_name(label, "rater")
    token = secrets.token_urlsafe(24)
    session.add(Rater(study_id=study.id, label=label, token_hash=_hash(token)))
    return token


def _find_rater(session: Session, study: Study, label: str) -> Rater:
    raters = session.exec(select(Rater).where(Rater.study_id == study.id))
    rater = next((r for r in raters if r.label.casefold() == label.casefold()), None)
    if not rater:
        raise InputError(f"{study.name} has no rater named {label!r}. Check the spelling.")
    return rater


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
