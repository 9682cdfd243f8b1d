"""Becoming a rater through a study's open link: by a typed name, or a crowd platform's id."""

import hmac
import re
from itertools import count

from sqlalchemy import func
from sqlmodel import Session, select

from ...engine.common.errors import InputError
from ..storage.schema import Rater, Study, now
from ..storage.store import Store
from ..study.planning import check_name
from .raters import PSEUDONYM, AccessError, free_labels, new_token, taken_names, token_hash

# Not a placeholder such as {{%PROLIFIC_PID%}}, which would make one rater of everybody.
_PARTICIPANT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,79}")


def join(
    store: Store,
    open_token: str,
    typed_name: str = "",
    participant: str | None = None,
    consent: bool = False,
) -> str | None:
    """Returns the rater's token, or None where they must consent first. Then nothing is stored.

    A name always makes a new rater. A participant who comes back is the same one.
    """
    if participant is not None and not _PARTICIPANT.fullmatch(participant):
        raise InputError("This link has no valid participant id. Open it from your platform.")
    with store.write() as session:
        if not (study := study_of_open_link(session, open_token)):
            raise AccessError("This link no longer works. Ask for a new one.")
        rater = _returning(session, study, participant) if participant else None
        if not rater:
            if study.closed_at:
                raise InputError("This study is closed.")
            if study.consent and not consent:
                return None
            rater = _newcomer(session, study, typed_name, participant)
        token = _participant_token(open_token, participant) if participant else new_token()
        rater.token_hash = token_hash(token)
        session.add(rater)
    return token


def study_of_open_link(session: Session, token: str) -> Study | None:
    return session.exec(select(Study).where(Study.open_link_hash == token_hash(token))).first()


def _returning(session: Session, study: Study, participant: str) -> Rater | None:
    same = func.lower(Rater.participant) == participant.lower()
    rater = session.exec(select(Rater).where(Rater.study_id == study.id, same)).first()
    if rater and not rater.token_hash:
        raise AccessError("Your access to this study has ended.")
    return rater


def _newcomer(session: Session, study: Study, typed_name: str, participant: str | None) -> Rater:
    taken = taken_names(session, study, adding=1)
    rater = Rater(study_id=study.id, label=next(free_labels(taken)), participant=participant)
    rater.consented_at = now() if study.consent else None
    if not participant:
        check_name(name := " ".join(typed_name.split()), "rater")
        names = (name if n == 1 else f"{name[:70].strip()} ({n})" for n in count(1))
        rater.name = next(x for x in names if not (x.casefold() in taken or PSEUDONYM.fullmatch(x)))
    return rater


def _participant_token(open_token: str, participant: str) -> str:
    """The same every time, so that opening the link again does not end a page that is open."""
    return hmac.new(open_token.encode(), participant.lower().encode(), "sha256").hexdigest()[:48]
