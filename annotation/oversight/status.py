"""Where a study stands, and how it was set up. Nothing here ties a system to an output."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlmodel import Session, col

from ...engine.common.plurals import plural
from ...engine.system_specs import describe_system
from ..feedback.preferences import usable_preferences
from ..storage.rows import count_rows
from ..storage.schema import Rater, Study, StudyItem, System
from ..study.lifecycle import can_delete, study_rubric, systems_of
from ..study.overview import progress
from ..study.running.adjudicating import undecided
from .next_step import Host, Situation, next_step, possible_steps
from .previews import untested_round


def study_status(session: Session, study: Study, home: Path, host: Host) -> dict[str, Any]:
    """The study's progress, what can be done with it, and what comes next."""
    made, collects = progress(session, study), study.purpose == "collect"
    able = Rater.study_id == study.id, col(Rater.token_hash).is_not(None), ~col(Rater.excluded)
    now = Situation(
        made,
        host,
        raters=count_rows(session, Rater, *able),
        has_open_link=study.open_link_hash is not None,
        undecided=len(undecided(session, study)) if made.state == "open" and made.pairs_done else 0,
        preferences=usable_preferences(session, study, home) if collects else {},
        round=untested_round(session, study, home) if collects else None,
    )
    return {
        **asdict(made),
        "systems": len(systems_of(session, study)),
        "has_open_link": now.has_open_link,
        "undecided": now.undecided,
        "preferences": now.preferences,
        "round": now.round,
        "can_delete": can_delete(session, study),
        "can_generate": host.can_generate,
        "can_train": now.can_train,
        "steps": possible_steps(now),
        "next": asdict(next_step(now)),
    }


def study_setup(session: Session, study: Study) -> dict[str, Any]:
    """Its systems are in the researcher's own order, with no codes."""
    rubric = study_rubric(study)
    meetings = {None: "any number of times", 1: "once"}.get(
        study.meetings, f"{study.meetings} times"
    )
    sampled = f", {plural(study.pairs_per_item, 'pair')} an item" if study.pairs_per_item else ""
    dimensions = [
        " ".join(filter(None, [f"{name} ({key}):" if rubric.by_level else f"{name}:", note]))
        for (key, name), note in zip(rubric.dimensions.items(), rubric.notes.values(), strict=True)
    ]

    def exercises(role: str, mark: int) -> str:
        count = count_rows(
            session, StudyItem, StudyItem.study_id == study.id, StudyItem.role == role
        )
        return f"{count}, of which a rater must pass {mark}" if mark else str(count or "")

    return {
        "systems": [
            {"name": system.name, "description": _describe(system)}
            for system in systems_of(session, study)
        ],
        "facts": [
            ("Purpose", "To evaluate" if study.purpose == "evaluate" else "To collect preferences"),
            ("Design", f"{study.design}{sampled}. A rater may meet an item {meetings}."),
            ("Raters for each pair", str(study.raters_per_pair)),
            (
                "Rubric",
                "\n".join([rubric.name, *dimensions]) if rubric.scoring else "A choice only",
            ),
            ("Practice pairs", exercises("practice", study.practice_pass)),
            ("Attention checks", exercises("check", study.check_pass)),
            ("Instructions", study.instructions),
        ],
    }


def _describe(system: System) -> str:
    if not system.recipe:
        return "outputs from a file"
    options = system.recipe.get("options", {})
    settings = [f"{k}={v}" for k, v in options.items() if k not in ("adapter", "chat", "endpoint")]
    weights = [describe_system(system.provenance)] if system.provenance else []
    seeds = [plural(system.seeds, "seed")] if system.seeds > 1 else []
    return ", ".join([*weights, *settings, *seeds])
