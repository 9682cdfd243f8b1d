"""What lets a page stay current without working everything out again."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import func
from sqlmodel import Session, col, select

from ..rating.raters import token_hash
from ..storage.schema import (
    Event,
    Judgement,
    Output,
    Rater,
    Rating,
    SavedItem,
    Stored,
    Study,
)

# Every other change logs an event. Drafts change nothing that the researcher sees.
_GROWING: list[type[Stored]] = [Event, Judgement, Output, Rater, Rating]


def home_version(session: Session) -> list[Any]:
    """Values that differ after any change to a study. Reading them takes no longer as it grows."""
    newest = [session.exec(select(func.max(col(table.id)))).one() for table in _GROWING]
    saved = session.exec(select(func.count(), func.max(col(SavedItem.id)))).one()
    return [*newest, *saved, *session.exec(select(Study.key).order_by(col(Study.id)))]


def working_links(session: Session, study: Study, tokens: Sequence[str]) -> list[dict[str, Any]]:
    """The tokens that now open the study, and whose they are. The open link is nobody's."""
    token_of = {token_hash(token): token for token in tokens}
    links: list[dict[str, Any]] = []
    if token := token_of.get(study.open_link_hash or ""):
        links.append({"token": token, "label": None, "known_as": None})
    for rater in session.exec(select(Rater).filter_by(study_id=study.id).order_by(col(Rater.id))):
        if token := token_of.get(rater.token_hash or ""):
            links.append({"token": token, "label": rater.label, "known_as": rater.known_as})
    return links
