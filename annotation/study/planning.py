"""What a study is to be, checked whole before anything is stored or generated."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from pathlib import Path
from typing import Any

from ...engine.canvas.items import Item
from ...engine.canvas.notation import check_text
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import (
    NONE,
    RECORD,
    STARTER,
    AdapterName,
    describe_adapter,
    vanilla_adapter,
)
from ...engine.system_specs import SystemSpec, to_recipe
from .. import rounds
from ..records import StudyKind
from ..storage.schema import Purpose
from .input_files import Exercise, read_exercises, read_outputs
from .shortfalls import output_shortfalls, rubric_shortfalls
from .starter_items import starter_items
from .system_notation import (
    DEFAULT_SYSTEMS,
    VANILLA,
    ImportedSystem,
    local_systems,
    parse_system,
    with_adapters,
)

MAX_SYSTEMS = 12
MAX_PAIRS = 500_000
MAX_RATERS_PER_PAIR = 100
MAX_NAME = 80


@dataclass(frozen=True)
class StudyPlan:
    """`left_out` has the ids of the items that were passed over, for having trained an adapter."""

    name: str
    items: Sequence[Item]
    systems: Sequence[SystemSpec | ImportedSystem]
    kind: StudyKind = "rubric"
    purpose: Purpose = "evaluate"
    raters_per_pair: int = 3
    instructions: str = ""
    practice: Sequence[Exercise] = ()
    checks: Sequence[Exercise] = ()
    left_out: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_name(self.name, "study")
        check_text(self.instructions, "instruction text")
        if not 1 <= self.raters_per_pair <= MAX_RATERS_PER_PAIR:
            raise InputError(f"A pair can have 1 to {MAX_RATERS_PER_PAIR} raters.")
        self._check_systems()
        self._check_items()

    @property
    def adapters(self) -> list[AdapterName]:
        return _adapters(self.systems)

    @property
    def model(self) -> str | None:
        """The backbone of its local systems, if it has any."""
        return next((system.model for system in local_systems(self.systems)), None)

    def notices(self) -> list[str]:
        """What the experimenter should know of the items and adapters that the study took."""
        notices = []
        if self.left_out:
            examples = ", ".join(map(repr, self.left_out[:3]))
            notices.append(
                f"Items left out because they trained one of the study's adapters: "
                f"{len(self.left_out)}, such as {examples}."
            )
        for adapter in self.adapters:
            if self.purpose == "collect":
                notices.append(f"Collecting on the adapter {adapter.short_name}.")
            elif adapter.hash and adapter.read_record() is None:
                notices.append(
                    f"The adapter {adapter.short_name} has no {RECORD}, so items that trained it "
                    "cannot be left out."
                )
        notices += [
            f"{system.name} is {system.model} with {describe_adapter(system.adapter)}."
            for system in local_systems(self.systems)
            if system.name.casefold() == VANILLA
        ]
        if self.kind == "rubric":
            notices += rubric_shortfalls(self.items)
        if imported := [system for system in self.systems if isinstance(system, ImportedSystem)]:
            notices += output_shortfalls(self.items, imported, self.purpose == "collect")
        return notices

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
            if recipe_of(one) and recipe_of(one) == recipe_of(other):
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
        if self.purpose == "evaluate" and (seen := rounds.trained_items(self.items, self.adapters)):
            raise InputError(
                f"Item {min(seen)!r} trained one of the study's adapters, so it cannot evaluate "
                "it. Take such items out."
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
    adapter: str = STARTER,
    home: Path | None = None,
    model: str | None = None,
    outputs: Sequence[tuple[str, Path]] = (),
    practice: Path | None = None,
    checks: Path | None = None,
    **design: Any,
) -> StudyPlan:
    """A plan from what a user gives. Without items or systems, it takes the built-in ones.

    Given `home`, systems can name its rounds, and those that collect have by default its latest
    round on `model`. Without `model`, the adapters imply one. An evaluation leaves out the items
    that trained any of its adapters.
    """
    if home and purpose == "collect" and (latest := rounds.latest_round(home, model)):
        adapter = latest.adapter.name
    notations = systems if systems or outputs else DEFAULT_SYSTEMS[purpose]
    generated = with_adapters(list(map(parse_system, notations)), model, home, adapter)
    items = starter_items(purpose) if items is None else items
    seen = rounds.trained_items(items, _adapters(generated)) if purpose == "evaluate" else set()
    if seen and len(seen) == len(items):
        raise InputError(
            "Every item trained one of the study's adapters, so none can evaluate it. "
            "Use items of the test split."
        )
    kept = [item for item in items if item.id not in seen][:limit]
    passed = items[: items.index(kept[-1])] if len(kept) == limit else items
    imported = [ImportedSystem(system, read_outputs(path, kept)) for system, path in outputs]
    return StudyPlan(
        name,
        kept,
        [*generated, *imported],
        purpose=purpose,
        practice=read_exercises(practice) if practice else (),
        checks=read_exercises(checks) if checks else (),
        left_out=[item.id for item in passed if item.id in seen],
        **design,
    )


def against_parent(home: Path, number: int | None) -> list[str]:
    """The systems of a round's study, which is by default the latest round's."""
    round_ = rounds.find_round(home, number)
    parent = rounds.find_parent(home, round_)
    if parent == NONE == vanilla_adapter(round_.base_model):
        parent = VANILLA
    return [round_.name, parent]


def recipe_of(system: SystemSpec | ImportedSystem) -> dict[str, Any] | None:
    return None if isinstance(system, ImportedSystem) else to_recipe(system)


def _adapters(systems: Sequence[SystemSpec | ImportedSystem]) -> list[AdapterName]:
    named = dict.fromkeys(system.adapter_name for system in local_systems(systems))
    return [adapter for adapter in named if adapter.folder]
