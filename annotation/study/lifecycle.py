"""A study's life after it is made: finding, closing, unblinding and deleting it."""

from collections.abc import Sequence

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from ...engine.common.errors import InputError
from ..rubric import Rubric, stored_rubric
from ..storage.events import EventKind, event_values
from ..storage.schema import (
    Assignment,
    Event,
    Judgement,
    Pair,
    Rater,
    Study,
    StudyItem,
    System,
    now,
)
from ..storage.store import Store
from .pair_queue import recount


def all_studies(session: Session) -> Sequence[Study]:
    return session.exec(select(Study).order_by(col(Study.id))).all()


def study_names(session: Session) -> list[str]:
    return list(session.exec(select(Study.name).order_by(col(Study.id))))


def find_study(session: Session, name: str | None) -> Study:
    """The named study or, given None, the only one."""
    if not (studies := all_studies(session)):
        raise InputError("There are no studies yet. Make one with `graftlab study create`.")
    matches = [study for study in studies if name in (None, study.name)]
    if len(matches) != 1:
        problem = "Name a study" if name is None else f"There is no study named {name!r}"
        raise InputError(f"{problem}. The studies are: {', '.join(s.name for s in studies)}.")
    return matches[0]


def study_rubric(study: Study) -> Rubric:
    return stored_rubric(study.rubric, study.kind)


def systems_of(session: Session, study: Study) -> Sequence[System]:
    """In the experimenter's order, which tells nothing of their codes."""
    systems = select(System).where(System.study_id == study.id)
    return session.exec(systems.order_by(col(System.position))).all()


def system_labels(session: Session, study: Study) -> dict[int, str]:
    """By id: names in the experimenter's order once unblinded, and until then codes."""
    systems = systems_of(session, study)
    if study.unblinded_at:
        return {s.id: s.name for s in systems}
    return {s.id: s.code for s in sorted(systems, key=lambda system: system.id)}


def log_event(session: Session, study: Study, kind: EventKind, subject: object = "") -> None:
    session.add(Event(study_id=study.id, **event_values(kind, subject)))


def set_closed(store: Store, name: str | None, closed: bool) -> Study:
    with store.write() as session:
        study = find_study(session, name)
        if closed != bool(study.closed_at):
            if study.unblinded_at:
                raise InputError(
                    f"{study.name} is unblinded, so it cannot reopen. Make a new study."
                )
            study.closed_at = now() if closed else None
            log_event(session, study, "closed" if closed else "reopened")
    return study


def unblind(store: Store, name: str | None) -> None:
    with store.write() as session:
        study = find_study(session, name)
        if study.unblinded_at:
            return
        if not study.closed_at:
            raise InputError(
                f"{study.name} is still open, and unblinding ends rating for good. "
                "Close it first, with `graftlab study close`."
            )
        study.unblinded_at = now()
        raters = update(Rater).where(col(Rater.study_id) == study.id)
        session.execute(raters.values(excluded_at_unblinding=Rater.excluded))
        log_event(session, study, "unblinded")


def release(store: Store, name: str | None, item_key: str) -> None:
    """Let raters see an item's pairs that were held because an output may name its model."""
    with store.write() as session:
        study = find_study(session, name)
        items = select(StudyItem.id).where(
            StudyItem.study_id == study.id, StudyItem.key == item_key
        )
        pairs = col(Pair.item_id).in_(items)
        if not session.exec(select(Pair.id).where(pairs, Pair.held)).first():
            raise InputError(f"No pair of the item {item_key!r} is held. Check its id.")
        session.execute(update(Pair).where(pairs).values(held=False))
        recount(session, study, pairs)
        log_event(session, study, "released_item", item_key)


def delete_study(store: Store, name: str | None) -> None:
    """Only a study that nobody has rated can be deleted."""
    with store.write() as session:
        study = find_study(session, name)
        work = select(Assignment.id).join(Rater).where(Rater.study_id == study.id)
        judged = select(Judgement.id).join(Rater).where(Rater.study_id == study.id)
        rated = work.where(Assignment.state == "rated")
        if session.exec(rated).first() or session.exec(judged).first():
            raise InputError(f"{study.name} has ratings, so it cannot be deleted. Close it.")
        session.execute(delete(Study).where(col(Study.id) == study.id))
