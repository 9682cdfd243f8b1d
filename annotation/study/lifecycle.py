"""A study's life after it is made: finding, closing, unblinding, renaming and deleting it."""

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
from .pair_queue import awaiting_outputs, recount

MAX_NAME = 80


def all_studies(session: Session) -> Sequence[Study]:
    return session.exec(select(Study).order_by(col(Study.id))).all()


def study_names(session: Session) -> list[str]:
    return list(session.exec(select(Study.name).order_by(col(Study.id))))


def find_study(session: Session, name: str | None) -> Study:
    """The named study or, given None, the only one that is not archived."""
    if not (studies := all_studies(session)):
        raise InputError("There are no studies yet. Make one with `graftlab study create`.")
    matches = [study for study in studies if name in (None, study.name)]
    matches = [study for study in matches if not study.archived_at] or matches
    if len(matches) != 1:
        problem = "Name a study" if name is None else f"There is no study named {name!r}"
        raise InputError(f"{problem}. The studies are: {', '.join(s.name for s in studies)}.")
    return matches[0]


def find_open_study(session: Session, name: str | None) -> Study:
    """For a change that gives raters more to do."""
    study = find_study(session, name)
    if study.unblinded_at:
        raise InputError(f"{study.name} is unblinded, so its rating is over. Make a new study.")
    if study.closed_at:
        raise InputError(f"{study.name} is closed. Reopen it first, with `graftlab study reopen`.")
    return study


def check_name(name: str, of: str) -> None:
    if not name or name != name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InputError(
            f"A {of} needs a name of 1 to {MAX_NAME} characters, on one line, "
            "with no space at either end."
        )


def check_name_is_free(session: Session, name: str) -> None:
    if name in study_names(session):
        raise InputError(f"There is already a study named {name!r}. Choose another name.")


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
    """Closing also stops its generation. Reopening takes it out of the archive."""
    with store.write() as session:
        study = find_study(session, name)
        _set_closed(session, study, closed)
    return study


def set_archived(store: Store, name: str | None, archived: bool) -> Study:
    """An archived study is closed, and left out of lists. Nothing of it is lost."""
    with store.write() as session:
        study = find_study(session, name)
        if archived:
            _set_closed(session, study, True)
        _set_archived(session, study, archived)
    return study


def set_generating(store: Store, name: str | None, generating: bool) -> Study:
    """With False, whichever process is generating its outputs stops after its batch."""
    with store.write() as session:
        study = find_study(session, name)
        _set_generating(session, study, generating)
    return study


def rename_study(store: Store, name: str | None, new_name: str) -> None:
    """Raters' links do not hold the name, and so keep working."""
    check_name(new_name, "study")
    with store.write() as session:
        study = find_study(session, name)
        if new_name != study.name:
            check_name_is_free(session, new_name)
            log_event(session, study, "renamed", study.name)
            study.name = new_name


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
    _settle_held(store, name, item_key, "released_item", held=False)


def drop_held(store: Store, name: str | None, item_key: str) -> None:
    """Leave an item's held pairs out of the study for good. Its other pairs stay."""
    _settle_held(store, name, item_key, "dropped_item", dropped=True)


def can_delete(session: Session, study: Study) -> bool:
    """Only a study that nobody has rated can be deleted."""
    work = select(Assignment.id).join(Rater).where(Rater.study_id == study.id)
    judged = select(Judgement.id).join(Rater).where(Rater.study_id == study.id)
    rated = work.where(Assignment.state == "rated")
    return not (session.exec(rated.limit(1)).first() or session.exec(judged.limit(1)).first())


def delete_study(store: Store, name: str | None) -> None:
    with store.write() as session:
        study = find_study(session, name)
        if not can_delete(session, study):
            raise InputError(f"{study.name} has ratings, so it cannot be deleted. Archive it.")
        session.execute(delete(Study).where(col(Study.id) == study.id))


def _set_closed(session: Session, study: Study, closed: bool) -> None:
    if closed == bool(study.closed_at):
        return
    if study.unblinded_at:
        raise InputError(f"{study.name} is unblinded, so it cannot reopen. Make a new study.")
    study.closed_at = now() if closed else None
    log_event(session, study, "closed" if closed else "reopened")
    if closed:
        _set_generating(session, study, False)
    else:
        _set_archived(session, study, False)


def _set_archived(session: Session, study: Study, archived: bool) -> None:
    if archived != bool(study.archived_at):
        study.archived_at = now() if archived else None
        log_event(session, study, "archived" if archived else "unarchived")


def _set_generating(session: Session, study: Study, generating: bool) -> None:
    is_due = generating or session.exec(awaiting_outputs(study).limit(1)).first()
    if is_due and generating == study.generation_stopped:
        study.generation_stopped = not generating
        log_event(session, study, "resumed_generating" if generating else "stopped_generating")


def _settle_held(
    store: Store, name: str | None, item_key: str, event: EventKind, **change: bool
) -> None:
    with store.write() as session:
        study = find_study(session, name)
        items = select(StudyItem.id).filter_by(study_id=study.id, key=item_key)
        pairs = col(Pair.item_id).in_(items)
        held = pairs & col(Pair.held) & ~col(Pair.dropped)
        if not session.exec(select(Pair.id).where(held)).first():
            raise InputError(f"No pair of the item {item_key!r} is held. Check its id.")
        session.execute(update(Pair).where(held).values(change))
        recount(session, study, pairs)
        log_event(session, study, event, item_key)
