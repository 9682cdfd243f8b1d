"""What a plan would make, and what it asks of people. Nothing is stored or loaded."""

from dataclasses import dataclass
from statistics import fmean

from ....engine.common.plurals import plural
from ....engine.system_specs import ChatSpec, SystemSpec, describe_system
from ...records import Design
from ...rubric import Sheet
from ..planning import StudyPlan
from ..system_notation import ImportedSystem
from .matchups import raters_needed

# Assumed, not measured: seconds to read the prompt, to read an output, and to give one answer.
_PROMPT, _OUTPUT, _ANSWER = 15, 20, 4


@dataclass(frozen=True)
class Preview:
    """`hours` are all raters' together, with their practice and checks."""

    name: str
    design: Design
    rubric: str
    items: int
    systems: list[dict[str, str]]
    pairs: int
    ratings: int
    raters_needed: int
    hours: float
    minutes_each: float
    warnings: list[str]

    def lines(self) -> list[str]:
        unit = "output" if self.design == "single" else "pair"
        return [
            f"{self.name}: {plural(self.items, 'item')}, design {self.design}, "
            f"rubric: {self.rubric}.",
            *(f"  {system['name']}: {system['description']}" for system in self.systems),
            f"{plural(self.pairs, unit)} and {plural(self.ratings, 'rating')}, by at least "
            f"{plural(self.raters_needed, 'rater')}.",
            f"About {self.hours:,.1f} hours in all, or {self.minutes_each:,.0f} minutes a rater, "
            f"assuming {_PROMPT} s for a prompt, {_OUTPUT} s for an output and {_ANSWER} s for "
            "each answer.",
        ]


def preview(plan: StudyPlan) -> Preview:
    rubric, outputs = plan.rated_by, 1 if plan.design == "single" else 2
    pairs = len(plan.items) * plan.per_item
    raters = raters_needed(plan.per_item, plan.raters_per_pair, plan.meetings)
    each = fmean(seconds_for(rubric.sheet_for(item.canvas), outputs) for item in plan.items)
    exercises = (rubric.sheet_for(e.item.canvas) for e in (*plan.practice, *plan.checks))
    seconds = pairs * plan.raters_per_pair * each
    seconds += raters * sum(seconds_for(sheet, outputs) for sheet in exercises)
    return Preview(
        name=plan.name,
        design=plan.design,
        rubric=rubric.name if rubric.scoring else "a choice alone",
        items=len(plan.items),
        systems=[{"name": s.name, "description": _describe(s)} for s in plan.systems],
        pairs=pairs,
        ratings=pairs * plan.raters_per_pair,
        raters_needed=raters,
        hours=round(seconds / 3600, 2),
        minutes_each=round(seconds / 60 / raters, 1),
        warnings=plan.notices(),
    )


def seconds_for(sheet: Sheet, outputs: int = 2) -> float:
    """The time that one rating is assumed to take."""
    choices = 1 + len(sheet.aspects) if outputs == 2 else 0
    answers = outputs * len(sheet.criteria + sheet.questions) + len(sheet.conflict) + choices
    return _PROMPT + outputs * _OUTPUT + answers * _ANSWER


def _describe(system: SystemSpec | ImportedSystem) -> str:
    if isinstance(system, ImportedSystem):
        return "outputs from a file"
    if isinstance(system, ChatSpec):
        parts = [describe_system({"model": system.options["chat"], "endpoint": ""})]
    else:
        parts = [describe_system({"model": system.model, "adapter": system.adapter})]
        parts += [f"{key}={value}" for key, value in system.settings.items()]
    parts += [f"seed={system.seed_offset}"] if system.seed_offset else []
    return ", ".join(parts + ([f"{system.seeds} seeds"] if system.seeds > 1 else []))
