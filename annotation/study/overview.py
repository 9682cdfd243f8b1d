"""What the experimenter sees of a running study. Nothing here is a result by system."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from math import ceil
from typing import Any

from sqlalchemy import func
from sqlmodel import Session, col, select

from ..storage.rows import count_rows
from ..storage.schema import Assignment, Event, Output, Pair, Rater, Rating, Study, StudyItem
from ..storage.store import Store
from .design.matchups import raters_needed
from .lifecycle import systems_of
from .loading import study_records, with_current_rating
from .pair_queue import awaiting_outputs, planned_per_item
from .rater_stats import disputed_items, rater_stats
from .running.adjudicating import undecided_in
from .running.screening import exercise_results

MAX_LISTED = 200


@dataclass(frozen=True)
class StudyProgress:
    """`ratings` counts up to each pair's quota. `raters_needed` is the fewest who can fill it.

    Dropped pairs are not among `pairs`. `pairs_alike` were dropped for being nearly identical.
    """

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
    design: str
    archived: bool
    stopped: bool
    pairs_dropped: int
    pairs_alike: int


def state_of(study: Study) -> str:
    return "unblinded" if study.unblinded_at else "closed" if study.closed_at else "open"


def progress(session: Session, study: Study) -> StudyProgress:
    systems = [system.id for system in systems_of(session, study)]
    per_item, quota = planned_per_item(session, study), study.raters_per_pair
    of_study = Pair.study_id == study.id, Pair.matchup != ""
    rated = session.exec(
        select(func.count(), quota + func.max(Pair.extra_raters))
        .select_from(Assignment)
        .join(Rater)
        .join(Pair, col(Pair.id) == Assignment.pair_id)
        .where(*of_study, Rater.kind != "judge", ~col(Rater.excluded), Assignment.state == "rated")
        .group_by(col(Assignment.pair_id))
    ).all()
    extras = select(func.sum(Pair.extra_raters), func.max(Pair.extra_raters))
    extras = extras.where(*of_study, Pair.extra_raters > 0).group_by(col(Pair.item_id))
    adjudicated, stored = session.exec(extras).all(), count_rows(session, Pair, *of_study)
    dropped = count_rows(session, Pair, *of_study, Pair.dropped)
    pairs = max(stored, study.item_count * per_item) - dropped
    wanted = pairs * quota + sum(of_item for of_item, _ in adjudicated)
    fewest = raters_needed(per_item, quota, study.meetings)
    for of_item, of_a_pair in adjudicated:
        places = per_item * quota + of_item
        fewest = max(fewest, quota + of_a_pair, ceil(places / (study.meetings or per_item)))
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
        pairs=pairs,
        pairs_done=sum(ratings >= places for ratings, places in rated),
        pairs_held=count_rows(session, Pair, *of_study, Pair.held, ~col(Pair.dropped)),
        outputs_unmarked=count_rows(session, Output, *unmarked),
        ratings=sum(map(min, rated)),
        ratings_wanted=wanted,
        raters_needed=fewest,
        design=study.design,
        archived=study.archived_at is not None,
        stopped=study.generation_stopped and waiting > 0,
        pairs_dropped=dropped,
        pairs_alike=count_rows(session, Pair, *of_study, Pair.dropped, ~col(Pair.held)),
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
    checks, practice = checks_passed(session, study), exercise_results(session, study, "practice")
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
        "crowd": study.model_dump(
            include={"consent", "completion_code", "screen_out_code", "pairs_per_rater"}
        ),
        "undecided": len(undecided_in(records)),
        "raters": [
            {
                **asdict(stats),
                "known_as": raters[stats.rater.id].known_as,
                "has_link": raters[stats.rater.id].token_hash is not None,
                "checks": checks.get(stats.rater.id),
                "practice": practice.get(stats.rater.id),
                "screened_out": stats.rater.screened_out,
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
    held = select(Pair.item_id).where(Pair.study_id == study.id, Pair.held, ~col(Pair.dropped))
    query = (
        select(StudyItem.key, Output.self_naming, Output.text)
        .where(Output.item_id == StudyItem.id, col(StudyItem.id).in_(held))
        .where(Output.self_naming != "")
        .order_by(col(StudyItem.id), col(Output.text))
    )
    return [{"item": key, "words": words, "text": text} for key, words, text in session.exec(query)]


def checks_passed(session: Session, study: Study) -> dict[int, dict[str, int]]:
    return exercise_results(session, study, "check")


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
