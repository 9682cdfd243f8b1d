"""A study that is not stored yet: its size, its cost, and one pair as a rater will see it."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlmodel import Session, select

from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ..rating.showing import MarkedText, shown_item, shown_questions
from ..reporting.study_size import Assumptions, plan_size, what_it_finds
from ..rounds import list_rounds
from ..storage.schema import Study, System
from ..study.design.preview import preview
from ..study.planning import StudyPlan, against_parent, as_collected, plan_study
from ..study.system_notation import ImportedSystem

HOURLY_PAY = Assumptions.hourly_pay

_NOT_YET: MarkedText = ("(This output is still to be generated.)", None)


def plan_preview(plan: StudyPlan, hourly_pay: float | None) -> dict[str, Any]:
    found, single = preview(plan), plan.design == "single"
    item, systems = plan.items[0], plan.systems[: 1 if single else 2]
    answers = [s.answers[item.id] if isinstance(s, ImportedSystem) else None for s in systems]
    outputs = [(answer.text, answer.marks) if answer else _NOT_YET for answer in answers]
    return {
        **asdict(found),
        "basis": found.lines()[-1],
        "finds": _what_it_finds(plan),
        "cost": None if hourly_pay is None else found.hours * hourly_pay,
        "generates": not all(isinstance(system, ImportedSystem) for system in plan.systems),
        "pair": shown_item(item.prompt, item.canvas, outputs)
        | shown_questions(plan.rated_by, item.canvas, single),
    }


def _what_it_finds(plan: StudyPlan) -> str:
    """Empty where the study tests no difference."""
    asked = Assumptions(
        items=len(plan.items),
        systems=len(plan.systems),
        rubric=plan.rated_by,
        design=plan.design,
        pairs_per_item=plan.pairs_per_item,
        raters_per_pair=plan.raters_per_pair,
    )
    if plan.purpose == "evaluate":
        with suppress(InputError):  # There are too few items or systems.
            return what_it_finds(plan_size(asked))
    return ""


def untested_round(session: Session, study: Study, home: Path) -> dict[str, Any] | None:
    """The latest round that the study trained, if no study evaluates it yet, and what one costs."""
    if not (trained := [found for found in list_rounds(home) if found.study == study.name]):
        return None
    round_ = trained[-1]
    evaluated = session.exec(select(System.provenance).join(Study).filter_by(purpose="evaluate"))
    if round_.adapter.hash in [(found or {}).get("adapter_hash") for found in evaluated]:
        return None
    try:
        systems, asked = against_parent(home, round_.number), as_collected(home, round_.number)
        plan = plan_study(round_.name, systems=systems, home=home, model=round_.base_model, **asked)
    except InputError:  # Its parent is gone, or it has seen every built-in item.
        return None
    size = preview(plan)
    offer = (
        f"Test {round_.name} blind against {systems[1]}: {plural(size.items, 'item')} and "
        f"{plural(size.ratings, 'rating')}, about {size.hours:,.1f} hours. At {HOURLY_PAY:g} an "
        f"hour, that costs {size.hours * HOURLY_PAY:,.0f}."
    )
    about = {"number": round_.number, "name": round_.name, "parent": systems[1]}
    return about | {"study": study.name, "offer": offer}
