"""What a study is to be, checked whole before anything is stored or generated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import comb
from pathlib import Path
from typing import Any, Literal, get_args

from ...engine.canvas.items import Item
from ...engine.canvas.notation import check_text
from ...engine.common.datafiles import Columns
from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ...engine.model.adapter_names import (
    NONE,
    RECORD,
    STARTER,
    AdapterName,
    describe_adapter,
    find_adapter,
    vanilla_adapter,
)
from ...engine.system_specs import EngineSpec, LocalSpec, SystemSpec, to_recipe
from .. import rounds
from ..records import Design, StudyKind
from ..rubric import Rubric, paper_rubric, stored_rubric
from ..storage.schema import Purpose
from ..storage.store import Store, has_database
from .design.exercises import check_exercise, pass_mark
from .design.matchups import pairs_per_item, raters_needed
from .design.rubric_files import with_directives
from .design.subsets import draw_items
from .input_files import Exercise, read_exercises, read_outputs
from .lifecycle import all_studies, check_name, systems_of
from .shortfalls import left_out_items, output_shortfalls, rubric_shortfalls
from .starter_items import starter_items
from .system_notation import (
    DEFAULT_SYSTEMS,
    VANILLA,
    ImportedSystem,
    local_systems,
    parse_system,
    with_adapters,
)

MAX_SYSTEMS = 50
MAX_PAIRS = 500_000
MAX_RATERS_PER_PAIR = 100
MAX_CANDIDATES = 10


@dataclass(frozen=True)
class StudyPlan:
    """`left_out` has the ids of the items that were passed over, for having trained an adapter.

    `meetings` is how often a rater may meet one item, and None for no limit. A pass mark counts
    right answers. With `candidates`, each of two systems answers that often, and the two answers
    that differ most are kept.
    """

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
    rubric: Rubric = field(default_factory=paper_rubric)
    design: Design = "all-pairs"
    pairs_per_item: int | None = None
    meetings: int | None = 1
    candidates: int = 1
    practice_pass: int = 0
    check_pass: int = 0
    sampling: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "study")
        check_text(self.instructions, "instruction text")
        if not 1 <= self.raters_per_pair <= MAX_RATERS_PER_PAIR:
            raise InputError(f"A pair can have 1 to {MAX_RATERS_PER_PAIR} raters.")
        self._check_systems()
        self._check_design()
        self._check_items()
        for exercise in (*self.practice, *self.checks):
            check_exercise(exercise, self.rated_by.sheet_for(exercise.item.canvas), self.design)

    @property
    def rated_by(self) -> Rubric:
        return stored_rubric(self.rubric.text, self.kind)

    @property
    def per_item(self) -> int:
        """The pairs that each item gets."""
        seeds = [system.seeds for system in self.systems]
        return pairs_per_item(self.design, seeds, self.pairs_per_item)

    @property
    def adapters(self) -> list[AdapterName]:
        return _adapters(self.systems)

    @property
    def model(self) -> str | None:
        """The backbone that its local systems share, if any do."""
        return next((s.model for s in local_systems(self.systems) if not s.engine), None)

    def notices(self) -> list[str]:
        """What the experimenter should know of the items and adapters that the study took."""
        notices = list(left_out_items(self.left_out))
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
        notices += rubric_shortfalls(self.items, self.rated_by)
        if imported := [system for system in self.systems if isinstance(system, ImportedSystem)]:
            collecting = self.purpose == "collect"
            notices += output_shortfalls(self.items, imported, collecting, self.design)
        return [*notices, *self._design_notices()]

    def _design_notices(self) -> Iterator[str]:
        needed = raters_needed(self.per_item, self.raters_per_pair, self.meetings)
        seeds = {system.seeds for system in self.systems}
        if needed > self.raters_per_pair:
            unit = "outputs" if self.design == "single" else "pairs"
            yield (
                f"An item has {self.per_item:,} {unit} "
                f"and a rater gets at most {self.meetings} of them, so this needs "
                f"{needed:,} raters. With --meetings all, {self.raters_per_pair} can do it."
            )
        if self.design == "baseline" and self.meetings != 1 and len(self.systems) > 2:
            yield (
                "A rater who meets an item again sees the baseline's output again, and may learn "
                "which it is. The sampled and single designs give less away."
            )
        if self.design in ("all-pairs", "baseline") and self.meetings != 1 and len(seeds) > 1:
            yield (
                "A rater who meets an item again sees the outputs of a system with fewer seeds "
                "more often, and may learn which they are. Give every system as many seeds."
            )
        if self.design == "sampled" and len(self.items) * self.per_item < 2 * len(self.systems) - 3:
            yield "There may be too few pairs to rank all the systems. Raise --pairs-per-item."
        if self.design == "single" and (aspects := self.rated_by.keys("aspects")):
            yield f"Aspects compare two outputs, so these are not asked: {', '.join(aspects)}."
        if self.design == "single" and self.purpose == "collect":
            yield "The single design makes no choices, and so gives nothing to train on."
        for what, flag, mark, exercises in (
            ("practice pairs", "--practice-pass", self.practice_pass, self.practice),
            ("attention checks", "--check-pass", self.check_pass, self.checks),
        ):
            if mark:
                yield (
                    f"A rater must get {mark} of the {len(exercises)} {what} right, or is stopped "
                    "and not counted."
                )
            elif exercises:
                yield (
                    f"The {what} have no pass mark, so a rater who fails them all goes on, and "
                    f"counts until you exclude them. To stop such a rater, set {flag} 50%."
                )

    def _check_design(self) -> None:
        if self.design not in get_args(Design):
            raise InputError(f"The design is one of {', '.join(get_args(Design))}.")
        most = comb(len(self.systems), 2)
        if self.design == "sampled" and not 1 <= (self.pairs_per_item or 0) <= most:
            raise InputError(f"With these systems, --pairs-per-item can be 1 to {most}.")
        if self.design != "sampled" and self.pairs_per_item is not None:
            raise InputError("--pairs-per-item belongs to --design sampled. Add that, or drop it.")
        if self.meetings is not None and not 1 <= self.meetings <= MAX_PAIRS:
            raise InputError(f"A rater can meet an item 1 to {MAX_PAIRS:,} times, or 'all'.")
        if not 1 <= self.candidates <= MAX_CANDIDATES:
            raise InputError(f"A system can have 1 to {MAX_CANDIDATES} candidates.")
        if self.candidates > 1 and not _can_choose(self.systems, self.purpose, self.design):
            raise InputError(
                "--candidates is for a study to collect, of two systems with one seed each on one "
                "backbone. Choosing among an evaluation's outputs would bias it."
            )
        if self.design == "single":
            rubric = self.rated_by
            if bare := [i.id for i in self.items if not rubric.sheet_for(i.canvas).scored]:
                raise InputError(
                    f"The single design has no choice to make, and the rubric asks nothing else of "
                    f"{plural(len(bare), 'item')}, such as {bare[0]!r}. Use --kind rubric with a "
                    "--rubric that fits them, such as likert."
                )

    def _check_systems(self) -> None:
        fewest = 1 if self.design == "single" else 2
        if not fewest <= len(self.systems) <= MAX_SYSTEMS:
            raise InputError(
                f"A study compares 2 to {MAX_SYSTEMS} systems, and this has {len(self.systems)}. "
                "Only the single design can do with one."
            )
        for system in self.systems:
            check_name(system.name, "system")
        for one, other in combinations(self.systems, 2):
            if one.name.casefold() == other.name.casefold():
                raise InputError(f"Two systems are named {one.name!r}. Rename one.")
            if recipe_of(one) and recipe_of(one) == recipe_of(other):
                raise twins_error(one.name, other.name)

    def _check_items(self) -> None:
        pairs = len(self.items) * self.per_item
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


def plan_study(
    name: str,
    items: Sequence[Item] | None = None,
    *,
    purpose: Purpose = "evaluate",
    limit: int | None = None,
    sample: int | None = None,
    stratify: Sequence[str] = ("level",),
    sample_seed: int = 0,
    systems: Sequence[str] = (),
    adapter: str = STARTER,
    home: Path | None = None,
    model: str | None = None,
    precision: EngineSpec | None = None,
    outputs: Sequence[tuple[str, Path]] = (),
    columns: Columns | None = None,
    rubric: Rubric | None = None,
    design: Design = "all-pairs",
    pairs_per_item: int | None = None,
    meetings: int | Literal["all"] | None = None,
    candidates: int | None = None,
    practice: Path | None = None,
    checks: Path | None = None,
    practice_pass: int | str | None = None,
    check_pass: int | str | None = None,
    **settings: Any,
) -> StudyPlan:
    """A plan from what a user gives. Without items or systems, it takes the built-in ones.

    Given `home`, systems can name its rounds, and those that collect have by default its latest
    round on `model`. Without `model`, the adapters imply one. An evaluation leaves out the items
    that trained any of its adapters.
    """
    if home and purpose == "collect" and (latest := rounds.latest_round(home, model)):
        adapter = latest.adapter.name
    notations = systems if systems or outputs else DEFAULT_SYSTEMS[purpose]
    generated = with_adapters(list(map(parse_system, notations)), model, home, adapter, precision)
    rubric = rubric or paper_rubric()
    items = with_directives(starter_items(purpose) if items is None else items, rubric)
    kept, left_out = unseen_items(items, generated, purpose, limit)
    sampling = None
    if sample is not None:
        sampling = {"of": len(kept), "by": list(stratify), "seed": sample_seed}
        kept = draw_items(kept, sample, stratify, sample_seed)
    everyone: list[SystemSpec | ImportedSystem] = [*generated]
    everyone += (ImportedSystem(n, read_outputs(path, kept, columns, items)) for n, path in outputs)
    if design == "sampled" and pairs_per_item is None:  # each system about once an item
        pairs_per_item = len(everyone) // 2
    if meetings is None:
        meetings = "all" if design == "single" else 1
    trials, traps = (_exercises(path, columns, rubric) for path in (practice, checks))
    return StudyPlan(
        name,
        kept,
        everyone,
        purpose=purpose,
        practice=trials,
        checks=traps,
        left_out=left_out,
        rubric=rubric,
        design=design,
        pairs_per_item=pairs_per_item,
        meetings=None if meetings == "all" else meetings,
        candidates=candidates or (2 if _can_choose(everyone, purpose, design) else 1),
        practice_pass=pass_mark(practice_pass, len(trials), "practice pairs"),
        check_pass=pass_mark(check_pass, len(traps), "attention checks"),
        sampling=sampling,
        **settings,
    )


def unseen_items(
    items: Sequence[Item],
    systems: Sequence[SystemSpec | ImportedSystem],
    purpose: Purpose,
    limit: int | None,
) -> tuple[list[Item], list[str]]:
    """The first `limit` that may evaluate the systems, and the ids of those passed over."""
    seen = rounds.trained_items(items, _adapters(systems)) if purpose == "evaluate" else set()
    if seen and len(seen) == len(items):
        raise InputError(
            "Every item trained one of the study's adapters, so none can evaluate it. "
            "Use items of the test split."
        )
    kept = [item for item in items if item.id not in seen][:limit]
    passed = items[: items.index(kept[-1])] if len(kept) == limit else items
    return kept, [item.id for item in passed if item.id in seen]


def against_parent(home: Path, number: int | None) -> list[str]:
    """The systems of a round's study, which is by default the latest round's."""
    round_ = rounds.find_round(home, number)
    try:
        parent = rounds.find_parent(home, round_)
    except InputError:
        if not (folder := _folder_in_a_study(home, round_)):
            raise
        parent = f"parent:adapter={folder}"
    if parent == NONE == vanilla_adapter(round_.base_model):
        parent = VANILLA
    return [round_.name, parent]


def as_collected(home: Path, number: int | None) -> dict[str, Any]:
    """The kind and rubric of the study that trained a round, to ask the same in testing it."""
    if not (name := rounds.find_round(home, number).study) or not has_database(home):
        return {}
    with Store(home) as store, store.read() as session:
        study = next((study for study in all_studies(session) if study.name == name), None)
    return {"kind": study.kind, "rubric": stored_rubric(study.rubric)} if study else {}


def twins_error(one: str, other: str) -> InputError:
    return InputError(
        f"{one!r} and {other!r} would give the same outputs. "
        f"Change a setting of one, as in {other}:seed=1."
    )


def recipe_of(system: SystemSpec | ImportedSystem) -> dict[str, Any] | None:
    return None if isinstance(system, ImportedSystem) else to_recipe(system)


def _adapters(systems: Sequence[SystemSpec | ImportedSystem]) -> list[AdapterName]:
    named = dict.fromkeys(system.adapter_name for system in local_systems(systems))
    return [adapter for adapter in named if adapter.folder]


def _folder_in_a_study(home: Path, round_: rounds.Round) -> str | None:
    """A parent from outside the home is still where the study that collected on it found it."""
    if not has_database(home):
        return None
    with Store(home) as store, store.read() as session:
        systems = [s for study in all_studies(session) for s in systems_of(session, study)]
    folders = (system.recipe["options"].get("adapter", "") for system in systems if system.recipe)
    for folder in dict.fromkeys(name for name in folders if Path(name).is_absolute()):
        if find_adapter(folder, round_.base_model).hash == round_.parent["hash"]:
            return folder
    return None


def _can_choose(
    systems: Sequence[SystemSpec | ImportedSystem], purpose: Purpose, design: Design
) -> bool:
    plain = [isinstance(s, LocalSpec) and not s.engine and s.seeds == 1 for s in systems]
    return purpose == "collect" and design != "single" and plain == [True, True]


def _exercises(path: Path | None, columns: Columns | None, rubric: Rubric) -> list[Exercise]:
    exercises = read_exercises(path, columns) if path else []
    items = with_directives([exercise.item for exercise in exercises], rubric)
    return [replace(e, item=item) for e, item in zip(exercises, items, strict=True)]
