"""What a study is to be, checked whole before anything is stored or generated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from pathlib import Path
from typing import Any

from ...engine.canvas.items import Item
from ...engine.canvas.notation import check_text
from ...engine.common.errors import InputError
from ...engine.model.adapter_names import SHIPPED
from .. import rounds
from ..records import StudyKind
from ..storage.schema import Purpose
from .input_files import Exercise, read_exercises, read_outputs
from .starter_items import starter_items
from .system_notation import DEFAULT_SYSTEMS, Generated, ImportedSystem, parse_system

MAX_SYSTEMS = 12
MAX_PAIRS = 500_000
MAX_RATERS_PER_PAIR = 100
MAX_NAME = 80


@dataclass(frozen=True)
class StudyPlan:
    """`left_out` has the ids of the items that were passed over, for having trained an adapter."""

    name: str
    items: Sequence[Item]
    systems: Sequence[Generated | ImportedSystem]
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
    def adapters(self) -> list[str]:
        return _adapters(self.systems)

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
                notices.append(f"Collecting on the adapter {Path(adapter).name}.")
            elif rounds.adapter_hash(adapter) and rounds.read_record(adapter) is None:
                notices.append(
                    f"The adapter {Path(adapter).name} has no {rounds.RECORD}, so items that "
                    "trained it cannot be left out."
                )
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
        if self.purpose == "evaluate" and (seen := _trained_items(self.items, self.systems)):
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
    adapter: str = "starter",
    home: Path | None = None,
    model: str | None = None,
    outputs: Sequence[tuple[str, Path]] = (),
    practice: Path | None = None,
    checks: Path | None = None,
    **design: Any,
) -> StudyPlan:
    """A plan from what a user gives. Without items or systems, it takes the built-in ones.

    Given `home`, systems can name its rounds, and those that collect have by default its latest
    round on `model`. An evaluation leaves out the items that trained any of its adapters.
    """
    if home and purpose == "collect" and (latest := rounds.latest_round(home, model)):
        adapter = str(latest.folder)
    known = rounds.named_adapters(home) if home else {name: name for name in SHIPPED}
    notations = systems if systems or outputs else DEFAULT_SYSTEMS[purpose]
    generated = [_parse_with_names(notation, adapter, known) for notation in notations]
    items = starter_items(purpose) if items is None else items
    seen = _trained_items(items, generated) if purpose == "evaluate" else set()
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
    return [round_.name, "vanilla" if parent == "none" else parent]


def _parse_with_names(notation: str, default: str, known: dict[str, str]) -> Generated:
    """A system named after a round or a shipped adapter has it, and so has `adapter=round-1`."""
    name = notation.partition(":")[0].strip().casefold()
    system = parse_system(notation, known.get(name, default))
    folder = Path(system.options.get("adapter", ""))
    if folder.name in known and folder == Path(folder.name).resolve() and not folder.exists():
        return replace(system, options={**system.options, "adapter": known[folder.name]})
    if rounds.ROUND_NAME.fullmatch(name) and name not in known and "adapter" not in notation:
        raise InputError(f"There is no {name} in this home. Check --home, or give adapter=FOLDER.")
    return system


def _trained_items(
    items: Sequence[Item], systems: Sequence[Generated | ImportedSystem]
) -> set[str]:
    tests = [rounds.trained_on(adapter) for adapter in _adapters(systems)]
    return {item.id for item in items if any(trained(item) for trained in tests)}


def _adapters(systems: Sequence[Generated | ImportedSystem]) -> list[str]:
    named = (s.options.get("adapter") for s in systems if isinstance(s, Generated))
    return [adapter for adapter in dict.fromkeys(named) if adapter not in (None, "none")]
