"""What a study is to be, checked whole before anything is stored or generated."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from pathlib import Path
from typing import Any

from graftlab.annotation.records import StudyKind
from graftlab.annotation.schema import Purpose
from graftlab.annotation.starter_items import starter_items
from graftlab.annotation.study_files import Exercise, read_exercises, read_outputs
from graftlab.annotation.systems import DEFAULT_SYSTEMS, Generated, Imported, parse_system
from graftlab.engine.canvas import check_text
from graftlab.engine.errors import InputError
from graftlab.engine.items import Item

MAX_SYSTEMS = 12
MAX_PAIRS = 500_000
MAX_RATERS_PER_PAIR = 100
MAX_NAME = 80


@dataclass(frozen=True)
class StudyPlan:
    name: str
    items: Sequence[Item]
    systems: Sequence[Generated | Imported]
    kind: StudyKind = "rubric"
    purpose: Purpose = "evaluate"
    raters_per_pair: int = 3
    instructions: str = ""
    practice: Sequence[Exercise] = ()
    checks: Sequence[Exercise] = ()

    def __post_init__(self) -> None:
        check_name(self.name, "study")
        check_text(self.instructions, "instruction text")
        if not 1 <= self.raters_per_pair <= MAX_RATERS_PER_PAIR:
            raise InputError(f"A pair can have 1 to {MAX_RATERS_PER_PAIR} raters.")
        self._check_systems()
        self._check_items()

    def _check_systems(self) -> None:
        if not 2 <= len(self.systems) <= MAX_SYSTEMS:
            raise InputError(
                f"A study compares 2 to {MAX_SYSTEMS} systems, and this has {len(self.systems)}."
            )
        for system in self.systems:
            check_name(system.name, "system")
        for one, other in combinations(self.systems, 2):
            if one.name.casefold() == other.name.casefold():
                raise InputError(f"Two systems are named {one.name!r}. Rename one.")
            if one.recipe and one.recipe == other.recipe:
                raise InputError(
                    f"{one.name!r} and {other.name!r} would give the same outputs. "
                    f"Change a setting of one, as in {other.name}:seed=1."
                )

    def _check_items(self) -> None:
        pairs = len(self.items) * comb(len(self.systems), 2)
        if not 1 <= pairs <= MAX_PAIRS:
            raise InputError(f"A study has 1 to {MAX_PAIRS:,} pairs, and this has {pairs:,}.")
        barred = "train" if self.purpose == "evaluate" else "test"
        for item in self.items:
            if str(item.extra.get("split")).strip().lower() == barred:
                raise InputError(
                    f"Item {item.id!r} is of the {barred} split, which a study to {self.purpose} "
                    "may not use. Take such items out, or change the study's purpose."
                )
        asked = {(item.prompt, item.canvas) for item in self.items}
        exercises = [exercise.item for exercise in (*self.practice, *self.checks)]
        for item in exercises:
            if (item.prompt, item.canvas) in asked:
                raise InputError(
                    f"The practice pair or check {item.id!r} repeats another item, so a rater "
                    "would see it twice. Give it a prompt of its own."
                )
            asked.add((item.prompt, item.canvas))
        for item in (*self.items, *exercises):
            if "\0" in item.id + item.prompt + item.canvas:
                raise InputError(f"Item {item.id!r} holds a NUL character. Remove it.")


def check_name(name: str, of: str) -> None:
    if not name or name != name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InputError(
            f"A {of} needs a name of 1 to {MAX_NAME} characters, on one line, "
            "with no space at either end."
        )


def plan_study(
    name: str,
    items: Sequence[Item] | None = None,
    *,
    purpose: Purpose = "evaluate",
    limit: int | None = None,
    systems: Sequence[str] = (),
    adapter: str = "starter",
    outputs: Sequence[tuple[str, Path]] = (),
    practice: Path | None = None,
    checks: Path | None = None,
    **design: Any,
) -> StudyPlan:
    """A plan from what a user gives. Without items or systems, it takes the built-in ones."""
    items = (starter_items(purpose) if items is None else items)[:limit]
    notations = systems if systems or outputs else DEFAULT_SYSTEMS[purpose]
    generated = [parse_system(notation, adapter) for notation in notations]
    imported = [Imported(system, read_outputs(path, items)) for system, path in outputs]
    return StudyPlan(
        name,
        items,
        [*generated, *imported],
        purpose=purpose,
        practice=read_exercises(practice) if practice else (),
        checks=read_exercises(checks) if checks else (),
        **design,
    )
