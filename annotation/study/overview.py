"""What the experimenter sees of a running study. Nothing here is a result by system."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from math import ceil, comb
from typing import Any

from sqlalchemy import func
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from ..storage.rows import count_rows
from ..storage.schema import Assignment, Event, Output, Pair, Rater, Rating, Study, StudyItem
from ..storage.store import Store
from .lifecycle import systems_of
from .loading import study_records, with_current_rating
from .pair_queue import awaiting_outputs
from .rater_stats import disputed_items, rater_stats

MAX_LISTED = 200


@dataclass(frozen=True)
class StudyProgress:
    """`ratings` counts up to each pair's quota. `raters_needed` is the fewest who can fill it."""

    name: str
    state: str
    kind: str
    purpose: str
    items: int
    generated: int
    pairs: int
    pairs_done: int
    pairs_held: int
    outputs_unmarked: int
    ratings: int
    ratings_wanted: int
    raters_needed: int


def state_of(study: Study) -> str:
    return "unblinded" if study.unblinded_at else "closed" if study.closed_at else "open"


def progress(session: Session, study: Study) -> StudyProgress:
    systems = [system.id for system in systems_of(session, study)]
    per_item = comb(len(systems), 2)
    quota = study.raters_per_pair
    rated = session.exec(
        select(func.count())
        .select_from(Assignment)
        .join(Rater)
        .join(StudyItem, col(StudyItem.id) == Assignment.item_id)
        .where(Rater.study_id == study.id, Rater.kind == "person", ~col(Rater.excluded))
        .where(Assignment.state == "rated", StudyItem.role == "study")
        .group_by(col(Assignment.pair_id))
    ).all()
    filled = [min(ratings, quota) for ratings in rated]
    wanted, fewest = study.item_count * per_item * quota, per_item * quota
    if study.pairs_per_rater:
        fewest = max(fewest, ceil(wanted / (study.pairs_per_rater - count_checks(session, study))))
    waiting = count_rows(session, StudyItem, awaiting_outputs(study).whereclause)
    unmarked = col(Output.system_id).in_(systems), col(Output.marks).is_(None)
    return StudyProgress(
        name=study.name,
        state=state_of(study),
        kind=study.kind,
        purpose=study.purpose,
        items=study.item_count,
        generated=study.item_count - waiting,
        pairs=study.item_count * per_item,
        pairs_done=filled.count(quota),
        pairs_held=count_rows(session, Pair, Pair.study_id == study.id, Pair.held),
        outputs_unmarked=count_rows(session, Output, *unmarked),
        ratings=sum(filled),
        ratings_wanted=wanted,
        raters_needed=fewest,
    )


def unmarked_items(session: Session, study: Study) -> Sequence[str]:
    """The ids of the items for which a generated system left out a marker."""
    generated = [system.id for system in systems_of(session, study) if system.recipe]
    unmarked = col(Output.system_id).in_(generated), col(Output.marks).is_(None)
    items = col(StudyItem.id).in_(select(Output.item_id).where(*unmarked))
    return session.exec(select(StudyItem.key).where(items).order_by(col(StudyItem.id))).all()


def overview(session: Session, study: Study) -> dict[str, Any]:
    records = study_records(session, study)
    raters = {r.id: r for r in session.exec(select(Rater).where(Rater.study_id == study.id))}
    checks = checks_passed(session, study)
    disputes = disputed_items(records)
    prompts = select(StudyItem.key, StudyItem.prompt).where(
        StudyItem.study_id == study.id,
        StudyItem.role == "study",
        col(StudyItem.key).in_([dispute.item for dispute in disputes]),
    )
    prompt_of = dict(session.exec(prompts).all())
    events = select(Event).where(Event.study_id == study.id).order_by(col(Event.id))
    return {
        "has_open_link": study.open_link_hash is not None,
        "crowd": study.model_dump(include={"consent", "completion_code", "pairs_per_rater"}),
        "raters": [
            {
                **asdict(stats),
                "known_as": raters[stats.rater.id].known_as,
                "has_link": raters[stats.rater.id].token_hash is not None,
                "checks": checks.get(stats.rater.id),
            }
            for stats in rater_stats(records)
        ],
        "disputes": [
            {**asdict(dispute), "prompt": prompt_of[dispute.item]} for dispute in disputes
        ],
        "held": held_outputs(session, study)[:MAX_LISTED],
        "remarks": _remarks(session, study),
        "log": [{"at": e.created_at.isoformat(), "action": e.action} for e in session.exec(events)],
    }


def count_checks(session: Session, study: Study) -> int:
    return count_rows(session, StudyItem, StudyItem.study_id == study.id, StudyItem.role == "check")


def count_saved(store: Store, since: datetime | None = None) -> int:
    """The pairs of every study that a rater has rated or skipped, at any time or `since` one."""
    saved = select(func.count(col(Rating.assignment_id).distinct()))
    with store.read() as session:
        return session.exec(saved.where(Rating.created_at > since) if since else saved).one()


def held_outputs(session: Session, study: Study) -> list[dict[str, str]]:
    held = select(Pair.item_id).where(Pair.study_id == study.id, Pair.held)
    query = (
        select(StudyItem.key, Output.self_naming, Output.text)
        .where(Output.item_id == StudyItem.id, col(StudyItem.id).in_(held))
        .where(Output.self_naming != "")
        .order_by(col(StudyItem.id), col(Output.text))
    )
    return [{"item": key, "words": words, "text": text} for key, words, text in session.exec(query)]


def checks_passed(session: Session, study: Study) -> dict[int, dict[str, int]]:
    """By rater. The first answer counts, and a skipped check is not passed."""
    query = (
        select_columns(
            col(Assignment.rater_id),
            func.count().filter(col(Rating.choice) == StudyItem.answer),
            func.count(),
        )
        .where(col(StudyItem.study_id) == study.id, col(StudyItem.role) == "check")
        .where(col(Assignment.item_id) == StudyItem.id)
        .where(col(Rating.assignment_id) == Assignment.id, col(Rating.revision) == 1)
        .group_by(col(Assignment.rater_id))
    )
    rows = session.connection().execute(query)
    return {rater: {"passed": passed, "seen": seen} for rater, passed, seen in rows}


def _remarks(session: Session, study: Study) -> list[dict[str, Any]]:
    """The latest flags and comments, flags first, with those left on a skip."""
    query = (
        with_current_rating(
            col(StudyItem.key).label("item"),
            col(Rater.label).label("rater"),
            Assignment.state,
            Rating.flagged,
            Rating.comment,
        )
        .join(Rater, col(Rater.id) == Assignment.rater_id)
        .join(StudyItem, col(StudyItem.id) == Assignment.item_id)
        .where(Rater.study_id == study.id, col(Rating.flagged) | (col(Rating.comment) != ""))
        .order_by(col(Rating.flagged).desc(), col(Rating.id).desc())
        .limit(MAX_LISTED)
    )
    return [row._asdict() for row in session.connection().execute(query)]
